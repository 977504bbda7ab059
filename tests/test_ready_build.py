"""What the ready model learns from."""

import re
from itertools import combinations

import pandas as pd
import pytest

from exist_ensemble import load, train
from exist_ensemble.data.text.normalise import wording
from exist_ensemble.report.behaviour import BEHAVIOUR_FILE
from ready import sources, targets

SPLITS = ("train", "dev", "test")


@pytest.fixture(scope="module")
def written():
    return {split: sources.written(split) for split in SPLITS}


def test_no_written_family_is_split_and_no_tested_text_is_learnt(written):
    for one, other in combinations(written.values(), 2):
        assert not {*one.family} & {*other.family}
    assert set(written["test"].language) == {"en", "es"}
    tested = [*written["test"].text, *pd.read_csv(BEHAVIOUR_FILE, sep="\t").text]
    learnt = [*written["train"].text, *written["dev"].text]
    assert not {*map(wording, tested)} & {*map(wording, learnt)}


def test_a_written_post_has_a_category_only_if_it_is_sexist(written):
    labels = {*pd.concat(written.values())[["sexist", "category"]].itertuples(False, None)}
    assert labels == {("no", "none"), *(("yes", name) for name in sources.CATEGORIES)}


def test_the_grades_hold_no_text_and_each_post_once():
    _, *lines = targets.GRADES_FILE.read_text(encoding="utf-8").splitlines()
    assert all(re.fullmatch(r"[0-9a-f]{12}\t\d\t[tdap]?", line) for line in lines)
    assert len({line[:12] for line in lines}) == len(lines) > 40_000
    assert targets.key("abc") == "ba7816bf8f01"  # the start of SHA-256's own example


def test_only_graded_posts_are_learnt_and_a_key_of_digits_stays_text(tmp_path):
    digits = next(text for text in map(str, range(9999)) if targets.key(text).isdecimal())
    (file := tmp_path / "grades.tsv").write_text(
        f"key\tgrade\tletter\n{targets.key(digits)}\t0\t\n"
    )
    found = targets.graded(pd.DataFrame({"text": ["unread", digits]}), file)
    assert found[["text", "grade", "letter"]].to_numpy().tolist() == [[digits, 0, ""]]


@pytest.mark.parametrize(
    ("sexist", "category", "grade", "letter", "expected"),
    [
        (None, None, 6, "d", [1 / 3, 0, 2 / 3, 0, 0]),
        (None, None, 1, "", [8 / 9, *[1 / 36] * 4]),
        ("yes", "threats", 3, "a", [0.4 * 2 / 3, 0.6 + 0.4 / 3, 0, 0, 0]),
        ("no", "none", 9, "p", [0.608, 0, 0, 0, 0.392]),
        ("yes", None, 3, "a", [0.4 * 2 / 3, 0, 0, 0.6 + 0.4 / 3, 0]),
        ("no", None, 3, "a", [0.6 + 0.4 * 2 / 3, 0, 0, 0.4 / 3, 0]),
    ],
)
def test_a_target_mixes_the_annotators_and_the_teacher(sexist, category, grade, letter, expected):
    post = {"sexist": sexist, "category": category, "grade": grade, "letter": letter}
    row = targets.with_teacher(pd.DataFrame([post | {"text": "", "language": "en"}])).iloc[0]
    assert [*row.category_scores.values()] == pytest.approx(expected, abs=1e-4)
    assert row.sexist_scores["yes"] == pytest.approx(1 - expected[0], abs=1e-4)


def test_plainly_harmless_posts_come_once_and_a_spanish_grade_counts_for_more(monkeypatch):
    monkeypatch.setattr(targets, "graded", lambda posts: posts)
    columns = ["text", "language", "sexist", "category", "grade", "letter"]
    real = [
        ("plain", "es", None, None, 0, ""),
        ("labelled", "en", "no", "none", 0, ""),
        ("doubtful", "en", None, None, 4, "a"),
        ("dudoso", "es", None, None, 4, "a"),
    ]
    written = pd.DataFrame([{"text": "written", "language": "en", "category": "threats"}])
    rows = targets.training_rows(pd.DataFrame(real, columns=columns), written)
    assert rows.text.value_counts().to_dict() == {"plain": 1} | dict.fromkeys(
        ("labelled", "doubtful", "dudoso", "written"), 3
    )
    yes = {row.text: row.sexist_scores["yes"] for row in rows.itertuples()}
    assert yes["plain"] < 0.01 < yes["doubtful"] < 0.5 < yes["dudoso"] < yes["written"]


def test_only_a_harmless_training_posts_spans_are_taken_for_harmless(tmp_path):
    long = " ".join(f"This is sentence number {n} of a long post." for n in range(12))
    posts = [
        (long, "Nonmisogynistic", "train"),
        ("A short one.", "Nonmisogynistic", "train"),
        (long.replace("long", "hateful"), "Misogynistic", "train"),
        ("A tested one.", "Nonmisogynistic", "test"),
    ]
    (tmp_path / "reddit").mkdir()
    pd.DataFrame(posts, columns=["text", "label", "split"]).to_csv(tmp_path / "reddit/posts.csv")
    short, *spans = (found := sources.harmless(tmp_path)).text
    assert (short, {*found.category}) == ("A short one.", {"none"})
    assert len(spans) > 1
    assert all(span in long for span in spans)


def test_the_large_recipe_learns_such_rows_on_stand_ins(written, backbone, tmp_path):
    rows = targets.smoothed(written["dev"].sample(120, random_state=0))
    rows.to_json(file := tmp_path / "training.jsonl", orient="records", lines=True)
    overrides = {f"members.{name}.backbone": backbone for name in ("roberta", "xlm-roberta")}
    overrides |= {"training.max_steps": 2}
    run = train(file, recipe="ready-large", run=tmp_path / "run", overrides=overrides)
    (ours,), (readys,) = (load(each).predict(["Buenos días a todas."]) for each in (run, None))
    assert {task: [*own] for task, own in ours.scores.items()} == {
        task: [*own] for task, own in readys.scores.items()
    }
