"""`train --from`."""

import random
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import hstack
from sklearn.feature_extraction.text import HashingVectorizer

import exist_ensemble
from exist_ensemble import ExistError, adapt, load
from exist_ensemble.ensemble.head import softmax
from exist_ensemble.ensemble.vote import Rule, calibrated
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.models.correction import Features
from exist_ensemble.tasks import TASKS
from exist_ensemble.training.correction_fit import base_rate_weights, fit_correction
from exist_ensemble.training.export import export
from tests.conftest import contents, run_process
from tests.tiny import FILLERS, keyword_rows, write_rows

RELEASED = Path(__file__).parents[1] / "released"
TOPICS = {"sport": "football", "food": "kitchen", "work": "office"}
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
    rows, header = [[*row, "at random"] for row in rows], ["text", "language", "task1", "drawn"]
    return write_rows(tmp_path_factory.mktemp("data") / "c.csv", rows, header)


def topic_frame(count, seed, column="topic"):
    rng, topics = random.Random(seed), [[*TOPICS][n % 3] for n in range(count)]
    texts = [" ".join([*rng.sample(FILLERS["en"], 4), TOPICS[topic]]) for topic in topics]
    return pd.DataFrame({"text": texts, "language": ["en", "es"] * (count // 2), column: topics})


def answers(run, frame):
    return load(run).predict_frame(frame[["text", "language"]])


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
    assert accuracy(source) == 0.5
    assert accuracy(new) > 0.95
    assert contents(source, "**/*.*") == before
    assert "adapted to 240 corrections" in (new / "README.md").read_text()
    [old], [own] = (load(run).predict("delta the weather delta") for run in (source, new))
    assert own.labels == old.labels == {"task1": "sexist", "task2": "objectification"}
    taught = load(new).predict([slang_rows(1, 0)[0][0].upper(), "a new post"], languages="en")
    assert [each.learnt for each in (*taught, old)] == [True, False, None]
    ratios = [own.scores["task2"][c] / old.scores["task2"][c] for c in TASKS["task2"].classes]
    assert ratios == pytest.approx([ratios[0]] * 5)


def test_later_rounds_add_a_task_and_a_category_and_keep_the_first(counted, corrections, tmp_path):
    first = adapt(corrections, run=tmp_path / "first", base=counted())
    second = adapt(topic_frame(60, 0), run=tmp_path / "second", base=first, tasks="topic")
    rows = [[text, "New kind"] for text, _, label in slang_rows(60, 2) if label == "yes"]
    rows += [[text, task2] for *_, text, _, task2 in keyword_rows(20, seed=6)]
    file = write_rows(tmp_path / "more.csv", rows, ["text", "task2"])
    third = adapt(file, run=tmp_path / "third", base=second, tasks="task2")
    assert accuracy(third) > 0.95
    texts = [f"this morning {SLANG} kitchen", "delta the weather delta"]
    new, old = load(third).predict(texts, languages="en")
    assert new.labels == {"task1": "sexist", "task2": "New kind", "topic": "food"}
    assert old.labels["task2"] == "objectification"


def test_the_ready_model_learns_a_codebook_and_predicts_in_the_small_install(tmp_path):
    frame, unseen, run = topic_frame(30, 0), topic_frame(12, 1), tmp_path / "run"
    frame.assign(category=frame["topic"]).to_csv(file := tmp_path / "own.csv", index=False)
    code = (
        "import sys; sys.modules.update(dict.fromkeys(sys.argv[1].split())); import exist_ensemble"
    )
    learn = "exist_ensemble.adapt(sys.argv[2], run=sys.argv[3], tasks=['Topic', 'category'])"
    run_process(sys.executable, "-c", f"{code}; {learn}", "torch transformers", file, run)
    new, old = answers(run, unseen), answers(None, unseen)
    assert (new["topic"] == unseen["topic"]).all()
    np.testing.assert_allclose(new["sexist_scores.yes"], old["sexist_scores.yes"], atol=1e-6)
    assert load(run).manifest.trained[1].labels == ("none", "food", "sport", "work")
    ask = "print(exist_ensemble.load(sys.argv[2]).predict('the office')[0].labels['topic'])"
    done = run_process(sys.executable, "-c", f"{code}; {ask}", "torch scipy sklearn pandas", run)
    assert done.stdout == "work\n"


def test_a_column_that_only_sexist_posts_have_goes_under_them(counted, tmp_path):
    frame = topic_frame(60, 0).assign(task1="sexist")
    others = pd.DataFrame(slang_rows(20, 0)[::2], columns=["text", "language", "task1"])
    run = adapt(pd.concat([frame, others]), run=tmp_path / "new", base=counted(), tasks="topic")
    harmless = next(row[4] for row in keyword_rows(9, ["en"]) if row[5] == "non-sexist")
    found = load(run).predict(["delta delta kitchen", f"{harmless} kitchen"], languages="en")
    assert [each.labels["topic"] for each in found] == ["food", "none"]


@pytest.mark.parametrize("name", ["format-1/paper", "format-3/mixed", "format-5/corrected"])
def test_a_released_run_gains_a_task_and_answers_the_others_as_before(name, tmp_path):
    source, unseen = RELEASED / name / "run", topic_frame(12, 1)
    run = adapt(topic_frame(90, 0), run=tmp_path / "new", base=source, tasks="topic")
    new, old = answers(run, unseen), answers(source, unseen)
    assert (new["topic"] == unseen["topic"]).mean() > 0.9
    pd.testing.assert_frame_equal(new[old.columns], old, atol=1e-5)


def test_hand_picked_posts_keep_the_base_rate_and_a_random_sample_sets_it(counted, tmp_path):
    """To the run, few posts are harmless. Of those picked with the slang, three in four are."""
    texts = [text for text, *_ in slang_rows(240, 0)]
    found = [(text, task1) for *_, text, task1, _ in keyword_rows(150, ["en"], seed=5)]
    rows = [row for row in found if row[1] != "sexist"][:20] + [(t, "yes") for t in texts[::2]]
    rows += [(text, "no" if n % 4 else "yes") for n, text in enumerate(texts[1::2])]
    frame, source = pd.DataFrame(rows, columns=["text", "task1"]).assign(language="en"), counted()
    unseen = pd.DataFrame(slang_rows(40, 1)[1::2], columns=["text", "language", "task1"])
    for name, own, flagged in (("a", frame, 1), ("b", frame.assign(drawn="at random"), 0)):
        run = adapt(own, run=tmp_path / name, base=source)
        assert (answers(run, unseen)["task1"] == "sexist").mean() == pytest.approx(flagged, abs=0.2)


def test_the_base_rate_kept_is_the_one_at_which_the_runs_mistakes_cancel():
    truth, flagged = np.repeat([0, 1], 2000), np.r_[np.arange(2000) < 100, np.arange(2000) < 1000]
    weights = base_rate_weights(np.eye(2)[1 * flagged], np.eye(2)[truth])
    shares = [np.average(each, weights=weights) for each in (truth, flagged)]
    assert shares == pytest.approx([0.05 / 0.55] * 2, abs=0.002)


def test_a_file_of_mistakes_alone_is_refused(counted, tmp_path):
    flipped = [[row[4], "no" if row[5] == "sexist" else "yes"] for row in keyword_rows(50, seed=3)]
    file = write_rows(tmp_path / "mistakes.csv", flipped, ["text", "task1"])
    with pytest.raises(ExistError, match="only its mistakes"):
        adapt(file, run=tmp_path / "new", base=counted())


def test_a_correction_that_scores_worse_is_not_written(counted, corrections, monkeypatch, tmp_path):
    def contrary(task, rule, logits, features, targets, weights):
        return fit_correction(task, rule, logits, features, 1 - targets, weights).scaled(100)

    monkeypatch.setattr("exist_ensemble.training.task_fit.fit_correction", contrary)
    with pytest.raises(ExistError, match=r"scores worse .* accuracy 0\.667 to 0\.[0-5]"):
        adapt(corrections, run=tmp_path / "new", base=counted())
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("change", "tasks", "message"),
    [
        ({}, (), "learnt as a new task"),
        ({}, "theme", "no 'theme' column"),
        ({"topic": [*map(str, range(30))]}, "topic", "too many to be labels"),
        ({"topic": ["yes", None] * 15}, "topic", "not all alike"),
        ({"topic": ["fod", *["food", "work"] * 14, "work"]}, "topic", "Did you mean 'food'"),
        ({"task2": ["new", *["objectification"] * 29]}, (), "line 1: unknown task2 label 'new'"),
        ({"task2": ["objectifications", "sexual-violence"] * 15}, (), "mean 'objectification'"),
        ({"my topic": ["a", "b"] * 15}, "my topic", "cannot have 'my topic'"),
    ],
)
def test_a_fault_in_a_codebook_is_named(counted, tmp_path, change, tasks, message):
    with pytest.raises(ExistError, match=message):
        adapt(topic_frame(30, 0).assign(**change), run=tmp_path / "a", base=counted(), tasks=tasks)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (slang_rows(5, 0), [], "too little to learn from"),
        (slang_rows(40, 0)[::2], [], "not all alike"),
        ([["a", "en", "perhaps"]], [], "line 2: unknown task1 label"),
        ([["a", "fr", "no"]], [], "1 posts are left out"),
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


def test_a_run_is_replaced_only_when_asked_and_the_users_files_stay(counted, corrections, tmp_path):
    source, new = counted(), tmp_path / "new"
    adapt(topic_frame(30, 0), run=new, base=source, tasks="topic")
    (new / "notes.txt").write_text("mine")
    with pytest.raises(ExistError, match="is not empty"):
        adapt(corrections, run=new, base=source)
    with pytest.raises(ExistError, match="is not a run"):
        adapt(corrections, run=tmp_path, base=source, overwrite=True)
    adapt(corrections, run=new, base=source, overwrite=True)
    assert {p.name for p in new.glob("[!.]*")} == {
        "README.md",
        "notes.txt",
        "run.json",
        "task1+task2",
    }
    assert accuracy(new) > 0.95
    with pytest.raises(ExistError, match="differs in"):
        counted(run=new)


def test_an_encoder_is_corrected_alike_before_and_after_export(
    backbone, corrections, english_file, tmp_path
):
    (recipe := tmp_path / "recipe.yaml").write_text(
        f"members: {{one: {{backbone: '{backbone}', languages: [en, es]}}}}\n"
        "tasks: {task1: {}, task2: {}}\ntrained_layers: 1\nholdout: common\n"
        "training: {num_train_epochs: 3, learning_rate: 0.01}"
    )
    source = exist_ensemble.train(english_file, recipe=recipe, run=tmp_path / "source")
    english = {"language": "en"}
    first = adapt(topic_frame(30, 0), run=tmp_path / "first", base=source, tasks="topic")
    adapt(corrections, run=tmp_path / "new", base=first, where=english)
    agreement = export(tmp_path / "new", tmp_path / "exported", english_file)
    assert agreement["task1"]["same_labels"] > 0.97
    adapt(corrections, run=tmp_path / "again", base=tmp_path / "exported", where=english)
    assert min(accuracy(tmp_path / name) for name in ("new", "exported", "again")) > 0.9


@given(st.text(st.sampled_from("aAñİ_1 \t\n.'😀"), max_size=30))
def test_ngrams_are_those_that_released_corrections_were_fitted_to(text):
    options = {"n_features": 2**18, "binary": True, "norm": None, "alternate_sign": False}
    views = {"word": (1, 2), "char_wb": (3, 5)}.items()
    parts = [HashingVectorizer(analyzer=n, ngram_range=r, **options) for n, r in views]
    expected = hstack([part.transform([text]) for part in parts], format="csr").indices
    assert sorted(Features.of(None, [text]).ngrams[0]) == sorted(expected)


def test_states_alone_can_teach_a_task_through_the_runs_calibration():
    task, rule = TASKS["task1"], Rule(majority=False, temperature=3, biases=(1, -1))
    states = np.random.default_rng(0).normal(size=(1000, 1, 6)).astype(np.float32)
    features, logits = Features.of(states, [""] * 1000), np.zeros((1000, 2))
    targets = np.eye(2)[1 * (states[:, 0, 0] > 0)]
    fitted = fit_correction(task, rule, logits, features, targets, np.ones(1000))
    scores = calibrated(softmax(fitted.applied(logits, features)), 3, rule.biases)
    assert ((scores > 0.5) == targets).mean() > 0.95
    np.testing.assert_allclose(scores.mean(axis=0), targets.mean(axis=0), atol=0.01)


@pytest.mark.parametrize("name", ["export", "later-edition", "hierarchical"])
def test_a_released_run_of_any_kind_is_corrected(name, tmp_path):
    """That export gives no states, and the other two have several labels a post."""
    source = RELEASED / "format-4" / name / "run"
    task = usable_manifest(source).trained[-1]
    rows = [[text, task.classes[label == "yes"]] for text, _, label in slang_rows(100, 0)]
    file = write_rows(tmp_path / "c.csv", rows, ["text", task.name])
    adapt(pd.read_csv(file).assign(drawn="at random"), run=tmp_path / "new", base=source)
    texts = ["they walked through town", f"they walked through town {SLANG}"]
    scores = [
        each.scores[task.name] for each in load(tmp_path / "new").predict(texts, languages="en")
    ]
    assert [max(task.classes, key=own.get) for own in scores] == [*task.classes[:2]]
