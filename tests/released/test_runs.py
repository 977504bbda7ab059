"""Runs that released commits wrote still give the answers that those commits gave."""

import json
import shutil
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pytest
import yaml

from exist_ensemble import load, train
from exist_ensemble.inference import members
from exist_ensemble.inference.inputs import inputs_for
from exist_ensemble.recipe import load_recipe

HERE = Path(__file__).parent
TRAINED = [
    "format-1/paper",
    "format-2/hierarchical",
    "format-2/two-parts",
    "format-3/fine-tuned",
    "format-3/folds",
    "format-3/mixed",
    "format-4/hierarchical",
    "format-4/later-edition",
    "format-4/mixed",
    "format-4/own-tasks",
    "format-5/augmented",
    "format-6/videos",
    "format-7/two-parts",
]
EXPORTS = ["format-4/export", "format-5/export", "format-7/export"]
RUNS = [*TRAINED, *EXPORTS, "format-5/corrected", "format-6/first-pass"]
RECIPES = [f"{name}/recipe.yaml" for name in TRAINED]
RECIPES += ["recipes/adaptation.yaml", "recipes/declared.yaml"]


def read(path):
    return json.loads(path.read_bytes())


def as_then(model, rows):
    """Those commits cut a text to the members' limit, where it is now read in parts."""
    texts = rows if "id" in rows[0] else [row["text"] for row in rows]
    predict = partial(model.predict, texts, languages=[row["language"] for row in rows])
    with patch.object(members, "inputs_for", lambda *a, **_: inputs_for(*a[:2], False, True)):
        cut = predict()
    is_cut = [any("truncated" in note for note in each.notes) for each in cut]
    return [
        then if is_cut[n] else now for n, (then, now) in enumerate(zip(cut, predict(), strict=True))
    ]


def assert_answers(run, name, labels=True):
    expected = read(HERE / name / "expected.json")
    tolerance = 0.02 if name in EXPORTS else 1e-4
    model = load(run, first_pass=name.endswith("first-pass"))
    predictions = as_then(model, expected)
    for prediction, row in zip(predictions, expected, strict=True):
        assert prediction.language == row["language"]
        assert not labels or prediction.labels == row["labels"], row["text"]
        assert list(prediction.scores) == list(row["scores"])
        for task in model.manifest.trained:
            ours, theirs = prediction.scores[task.name], row["scores"][task.name]
            assert list(ours) == list(theirs)
            if task.first_class and row["labels"][task.parent.task] != task.parent.label:
                ours, theirs = (ruled_out(task, each) for each in (ours, theirs))
            assert ours == pytest.approx(theirs, abs=tolerance), row["text"]


def ruled_out(task, scores):
    """There, those commits shared the classes' scores out evenly, without asking the members."""
    return scores[task.parent.otherwise], 0 if task.multi_label else sum(scores.values())


def member_files(run):
    """Each file's time as well as its content, since training again could give the same bytes."""
    folders = [run / member["path"] for member in read(run / "run.json")["members"]]
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}


def test_every_run_is_listed_under_its_format():
    runs = {path.parent for path in HERE.glob("format-*/*/run")}
    assert runs == {HERE / name for name in RUNS}
    for folder in runs:
        assert folder.parent.name == f"format-{read(folder / 'run/run.json')['format_version']}"


@pytest.mark.parametrize("name", RUNS)
def test_a_run_gives_its_scores(name):
    assert_answers(HERE / name / "run", name)


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_loads(name):
    written = yaml.safe_load((HERE / name).read_bytes())
    assert list(load_recipe(HERE / name).tasks) == list(written["tasks"])


def test_a_declared_hierarchy_keeps_its_meaning():
    declared = load_recipe(HERE / "recipes/declared.yaml").definitions["label_vector"]
    assert (declared.parent.label, declared.refines.within[2]) == ("sexist", "2. derogation")


@pytest.mark.parametrize("name", TRAINED)
def test_training_again_keeps_the_members(name, tmp_path, monkeypatch):
    """It is refused unless recipe and data match the saved ones. No backbone is there to train."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(HERE / "data", "data")
    run = shutil.copytree(HERE / name / "run", tmp_path / "run")
    before = member_files(run)
    assert before
    train(**read(HERE / name / "inputs.json"), recipe=HERE / name / "recipe.yaml", run=run)
    assert member_files(run) == before
    # Training fits the thresholds anew, and format 2 placed them by an earlier rule.
    assert_answers(run, name, labels=name != "format-2/two-parts")
