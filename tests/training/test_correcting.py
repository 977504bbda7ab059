"""`train --from`."""

import random
from pathlib import Path

import numpy as np
import pytest

import exist_ensemble
from exist_ensemble import ExistError, load
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.ensemble.head import Head
from exist_ensemble.ensemble.vote import Rule, calibrated
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.models.correction import Features, Prior, corrected, fit_correction
from exist_ensemble.tasks import LATER_TASKS, TASKS
from exist_ensemble.training.change import change_of, log_change
from exist_ensemble.training.correcting import correct_run
from exist_ensemble.training.export import export
from tests.conftest import contents
from tests.tiny import FILLERS, keyword_rows, write_rows

SLANG = "wxyzzy"


def slang_rows(count, seed):
    """Text, language and task 1. A new word, which no run has met, makes a post sexist."""
    rng, rows = random.Random(seed), []
    for n in range(count):
        words = [*rng.sample(FILLERS["en"], 5), *[SLANG] * (n % 2)]
        rows.append([" ".join(words), "en", "yes" if n % 2 else "no"])
    return rows


@pytest.fixture(scope="module")
def corrections(tmp_path_factory):
    old = [[text, language, task1] for *_, language, text, task1, _ in keyword_rows(40, seed=5)]
    rows = [*slang_rows(160, 0), *old, ["not labelled yet", "en", ""]]
    return write_rows(
        tmp_path_factory.mktemp("data") / "c.csv", rows, ["text", "language", "task1"]
    )


def accuracy(run):
    texts, _, labels = zip(*slang_rows(60, 1), strict=True)
    answers = [each.labels["task1"] for each in load(run).predict(texts, languages="en")]
    return np.mean(np.equal(answers, "sexist") == np.equal(labels, "yes"))


def test_yes_or_no_corrections_teach_a_run_and_its_categories_survive(
    command, counted, corrections, tmp_path
):
    source, new = counted(), tmp_path / "new"
    before = contents(source, "**/*.*")
    status, out, err = command("train", corrections, "--from", source, "--run", new)
    assert (status, out) == (0, f"{new}\n")
    assert "task1: on 240 corrections, each held out in turn: accuracy 0.667 to " in err
    assert "Warning" not in err
    assert accuracy(source) == 0.5
    assert accuracy(new) > 0.95
    assert contents(source, "**/*.*") == before
    assert "adapted to 240 corrections" in (new / "README.md").read_text()
    [old], [own] = (load(run).predict("delta the weather delta") for run in (source, new))
    assert own.labels == old.labels == {"task1": "sexist", "task2": "objectification"}
    ratios = [own.scores["task2"][c] / old.scores["task2"][c] for c in TASKS["task2"].classes]
    assert ratios == pytest.approx([ratios[0]] * 5)


def test_a_second_round_teaches_a_category_and_keeps_the_first(counted, corrections, tmp_path):
    correct_run(corrections, counted(), tmp_path / "first", ReadOptions())
    rows = [[text, "sexual-violence"] for text, _, label in slang_rows(60, 2) if label == "yes"]
    rows += [[text, task2] for *_, text, _, task2 in keyword_rows(20, seed=6)]
    file = write_rows(tmp_path / "more.csv", rows, ["text", "task2"])
    changes = correct_run(file, tmp_path / "first", tmp_path / "second", ReadOptions())
    assert changes["task2"].gain["accuracy"]["low"] > 0
    assert accuracy(tmp_path / "second") > 0.95
    [answer] = load(tmp_path / "second").predict(f"this morning {SLANG}", languages="en")
    assert answer.labels["task2"] == "sexual-violence"


def test_a_file_of_mistakes_alone_is_warned_of(command, counted, tmp_path):
    rows, source = keyword_rows(50, seed=3), counted()
    flipped = [[row[4], "no" if row[5] == "sexist" else "yes"] for row in rows]
    file = write_rows(tmp_path / "mistakes.csv", flipped, ["text", "task1"])
    assert (
        "only its mistakes" in command("train", file, "--from", source, "--run", tmp_path / "a")[2]
    )


def test_a_loss_is_warned_of(caplog):
    gold = np.array([0, 1] * 20 + [-1])
    worse = np.where(np.arange(41) < 10, 1, gold)
    log_change("task1", change := change_of(TASKS["task1"], gold, gold, worse), Path("old"))
    assert (change.rows, change.gain["accuracy"]["value"]) == (40, -0.125)
    assert "a loss in accuracy and macro-F1" in caplog.text


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (slang_rows(5, 0), [], "too little to learn from"),
        (slang_rows(40, 0)[::2], [], "not all alike"),
        ([["a", "en", "perhaps"]], [], "line 2: unknown task1 label"),
        ([["a", "fr", "no"]], [], "line 2: the language 'fr'"),
        (slang_rows(40, 0), ["--recipe", "cpu"], "--from takes"),
    ],
)
def test_bad_corrections_leave_no_run(command, counted, tmp_path, rows, options, message):
    file = write_rows(tmp_path / "bad.csv", rows, ["text", "language", "task1"])
    status, _, err = command(
        "train", file, "--from", counted(), "--run", tmp_path / "new", *options
    )
    assert (status, (tmp_path / "new").exists()) == (2, False)
    assert message in err


def test_no_run_is_overwritten(counted, corrections, tmp_path):
    with pytest.raises(ExistError, match="is not empty"):
        correct_run(corrections, source := counted(), source, ReadOptions())
    correct_run(corrections, source, tmp_path / "new", ReadOptions())
    with pytest.raises(ExistError, match="differs in"):
        counted(run=tmp_path / "new")


def test_an_encoder_is_corrected_alike_before_and_after_export(
    backbone, corrections, english_file, tmp_path
):
    (recipe := tmp_path / "recipe.yaml").write_text(
        f"members: {{one: {{backbone: '{backbone}', languages: [en, es]}}}}\n"
        "tasks: {task1: {}, task2: {}}\ntrained_layers: 1\nholdout: common\n"
        "training: {num_train_epochs: 3, learning_rate: 0.01}"
    )
    source = exist_ensemble.train(english_file, recipe=recipe, run=tmp_path / "source")
    english = ReadOptions(where={"language": ["en"]})
    correct_run(corrections, source, tmp_path / "new", english)
    agreement = export(tmp_path / "new", tmp_path / "exported", english_file)
    assert agreement["task1"]["same_labels"] > 0.97
    correct_run(corrections, tmp_path / "exported", tmp_path / "again", english)
    assert min(accuracy(tmp_path / name) for name in ("new", "exported", "again")) > 0.9


@pytest.mark.parametrize("tasks", [TASKS, LATER_TASKS])
def test_states_alone_can_teach_a_task_and_the_others_are_untouched(tasks):
    head, rng = Head(tuple(tasks.values())), np.random.default_rng(0)
    states = rng.normal(size=(600, 1, 6)).astype(np.float32)
    features = Features.of(np.zeros((600, len(head.classes))), states, [""] * 600)
    for task in head.tasks:
        own = states[:, 0, : len(task.classes)]
        targets = own > 0 if task.multi_label else own == own.max(axis=1, keepdims=True)
        fitted = fit_correction(head, task, Rule(majority=False), features, 1.0 * targets, Prior())
        old, new = (
            head.probabilities(each.logits)
            for each in (features, corrected(head, {task.name: fitted}, features))
        )
        assert ((head.for_task(task, new) > 0.5) == targets).mean() > 0.9
        for other in {*head.tasks} - {task}:
            np.testing.assert_allclose(head.for_task(other, new), head.for_task(other, old))


def test_the_runs_calibration_is_allowed_for():
    head, rule = Head((TASKS["task1"],)), Rule(majority=False, temperature=3, biases=(1, -1))
    features, targets = Features.of(np.zeros((1000, 2)), None, [""] * 1000), np.eye(2)[[0, 1] * 500]
    fitted = fit_correction(head, head.tasks[0], rule, features, targets, Prior())
    scores = head.probabilities(corrected(head, {"task1": fitted}, features).logits)
    np.testing.assert_allclose(calibrated(scores, 3, rule.biases), 0.5, atol=0.01)


@pytest.mark.parametrize("name", ["export", "later-edition", "hierarchical"])
def test_a_released_run_of_any_kind_is_corrected(name, tmp_path):
    """That export gives no states, and the other two have several labels a post."""
    source = Path(__file__).parents[1] / "released/format-4" / name / "run"
    task = usable_manifest(source).trained[-1]
    rows = [[text, task.classes[label == "yes"]] for text, _, label in slang_rows(100, 0)]
    file = write_rows(tmp_path / "c.csv", rows, ["text", task.name])
    correct_run(file, source, tmp_path / "new", ReadOptions())
    texts = ["they walked through town", f"they walked through town {SLANG}"]
    answers = load(tmp_path / "new").predict(texts, languages="en")
    scores = [answer.scores[task.name] for answer in answers]
    assert [max(task.classes, key=own.get) for own in scores] == [*task.classes[:2]]
