"""A recipe's own three levels, on a file with its own headers."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from datasets import Dataset

from exist_ensemble import ExistError, evaluate, load, train
from exist_ensemble.ensemble.held_out import HeldOut
from exist_ensemble.ensemble.vote import Answers, Rule, decide
from exist_ensemble.recipe import load_recipe
from tests.conftest import json_lines
from tests.tiny import KEYWORDS, keyword_rows, write_rows

GROUPS = {"early, loud": ["alpha", "bravo"], "late": ["delta", "echo", "golf"]}
TASKS = {
    "flag": {"labels": [0, 1]},
    "group": {"labels": list(GROUPS), "under": {"task": "flag", "label": 1}},
    "word": {"labels": GROUPS, "refines": "group"},
}
OWN = {"tasks": TASKS, "columns": {"text": "What was said"}, "where": {"part": "train"}}
HEADER = ["What was said", "Flag", "Group", "Word", "part"]


def rows(count, part, seed=0):
    for *_, text, task1, category in keyword_rows(count, seed=seed):
        word = KEYWORDS[category]
        group = next((name for name, words in GROUPS.items() if word in words), "")
        yield [text, int(task1 == "sexist"), group, word if group else "none", part]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    every = [*rows(200, "train"), *rows(30, "test", seed=1)]
    return write_rows(tmp_path_factory.mktemp("own") / "own.csv", every, HEADER)


@pytest.fixture(scope="module")
def own_recipe(tmp_path_factory, joint_recipe):
    path = tmp_path_factory.mktemp("own") / "own.yaml"
    path.write_text(
        joint_recipe.read_text() + "".join(f"{k}: {json.dumps(v)}\n" for k, v in OWN.items())
    )
    return path


@pytest.fixture(scope="module")
def own_run(tmp_path_factory, file, own_recipe):
    return train(pd.read_csv(file), recipe=own_recipe, run=tmp_path_factory.mktemp("run"))


def test_three_levels_are_learned_and_scored(command, own_run, own_recipe, file, tmp_path):
    out, chosen = tmp_path / "a.xlsx", ("--where", "part=test")
    assert (
        command("predict", file, "--run", own_run, "--out", out, *chosen, "--keep-columns")[0] == 0
    )
    table = pd.read_excel(out)
    assert list(table)[-5:] == ["What was said", "input_Flag", "input_Group", "input_Word", "part"]
    assert len(table) == 60
    arguments = ("evaluate", out, "--gold", file, *chosen, "--json", "--recipe", own_recipe)
    scores = json.loads(command(*arguments)[1])
    assert scores["flag"]["macro_f1"] > 0.95
    assert min(scores[task]["macro_f1_under_parent"] for task in ("group", "word")) > 0.9


def test_without_the_recipe_a_task_has_the_labels_that_it_scores():
    said = [{"mood": "up", "mood_scores": {"up": 0.6, "down": 0.4}}] * 2
    assert evaluate(said, [{"Mood": "UP"}, {"Mood": "down"}])["mood"]["accuracy"] == 0.5


def test_a_level_is_scored_where_it_truly_applies_even_if_its_parent_missed(own_recipe):
    said = [{"group": "none", "group_scores": {"none": 0.7, "early, loud": 0.1, "late": 0.2}}] * 3
    gold = [{"group": "late"}, {"group": "none"}, {"group": "early, loud"}]
    scores = evaluate(said, gold, recipe=own_recipe)["group"]
    assert scores["macro_f1_under_parent"] == pytest.approx((0 + 2 / 3) / 2)


def test_a_fine_label_stays_within_the_coarse_one(own_recipe):
    scores = {"flag": [0.1, 0.9], "group": [0.6, 0.4], "word": [0.1, 0.2, 0.7, 0, 0]}
    tasks = list(load_recipe(own_recipe).definitions.values())
    answers = decide(
        tasks, 1, lambda t, _: Answers(np.argmax([scores[t.name]], 1), np.array([scores[t.name]]))
    )
    assert answers["word"].by_row(tasks[2])[0].label == "bravo"


@pytest.mark.parametrize(("majority", "label"), [(False, "alpha"), (True, "bravo")])
def test_a_rare_label_keeps_its_threshold_within_the_coarse_one(own_recipe, majority, label):
    scores = {"flag": [0.1, 0.9], "group": [0.6, 0.4], "word": [0.1, 0.2, 0.7, 0, 0]}
    tasks = list(load_recipe(own_recipe).definitions.values())
    rules = dict.fromkeys(scores, Rule(majority=majority))
    rules["word"] = Rule(majority=majority, thresholds=(0.1, 0.3, 0.2, 0.2, 0.2))
    by_voter = {name: {"only": np.array([own])} for name, own in scores.items()}
    answers = HeldOut(np.array(["en"]), {}, by_voter, tasks).answers(rules)
    assert answers["word"].by_row(tasks[2])[0].label == label


@pytest.mark.parametrize("kind", [list, pd.DataFrame, Dataset.from_list])
def test_python_takes_tables(own_run, kind):
    posts = [
        {"What was said": "golf golf", "lang": "es"},
        {"What was said": "the zero zero", "lang": None},
    ]
    predictions = load(own_run).predict(kind(posts))
    assert [(p.language, p.labels["word"]) for p in predictions] == [("es", "golf"), ("en", "none")]


@pytest.mark.parametrize(
    "given", [b"golf golf\nzero zero\n", b'{"text": "golf golf"}\n{"text": "zero"}']
)
def test_standard_input(command, own_run, monkeypatch, tmp_path, given):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(given)))
    (tmp_path / "printed").write_text(command("predict", "-", "--run", own_run)[1])
    assert [row["flag"] for row in json_lines(tmp_path / "printed")] == ["1", "0"]


def test_labels_that_contradict_each_other_are_refused(own_recipe, tmp_path):
    file = write_rows(tmp_path / "a.csv", [["a", 1, "late", "alpha", "train"]], HEADER)
    with pytest.raises(ExistError, match="line 2: word is 'alpha', but group is 'late'"):
        train(file, recipe=own_recipe, run=tmp_path / "run")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("flag.labels", [True, False], "Quote it"),
        ("flag.labels", ["a", "A"], "all different"),
        ("group.under.label", 2, "under.label '2'"),
        ("group.under.task", "word", "listed earlier"),
        ("word.labels", {"late": ["a", "b"]}, "labels under each of"),
        ("group.multi_label", True, "could not hold 'early, loud'"),
        ("text", {"labels": ["a", "b"]}, "a column of that name"),
        ("other", {}, "needs its labels"),
    ],
)
def test_a_bad_declaration_is_named(own_recipe, key, value, message):
    with pytest.raises(ExistError, match=message):
        load_recipe(own_recipe, {f"tasks.{key}": value})
