import json
import shutil
from pathlib import Path

import pytest

import exist_ensemble
from exist_ensemble.scoring import bootstrap
from tests import counting
from tests.experiments.conftest import noisy_rows
from tests.tiny import KEYWORDS, write_rows

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture(autouse=True)
def _few_resamples(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 100)


@pytest.fixture
def trained(counted, counting_recipe, noisy_file, tmp_path, monkeypatch):
    """A run in the working folder. A weak one has learned from two of the keywords alone."""
    monkeypatch.chdir(tmp_path)

    def train(name, overrides=None, weak=False):
        with monkeypatch.context() as patch:
            if weak:
                blind = dict.fromkeys(KEYWORDS, "unseen") | dict(list(KEYWORDS.items())[:2])
                patch.setattr(counting, "KEYWORDS", blind)
            return str(counted(overrides, file=noisy_file, run=name))

    return train


def recorded(run):
    return json.loads(Path(run, "run.json").read_text())["parts"]["ensemble"]["validation"]


@pytest.mark.parametrize("holdout", ["common", 3])
def test_runs_are_ranked_on_their_held_out_rows(as_json, trained, holdout):
    fitted = {"holdout": holdout, "vote": {"method": "weighted", "tune_thresholds": True}}
    runs = trained("weak", fitted, weak=True), trained("good", fitted), trained("same", fitted)
    found = as_json("compare", *runs)["task2"]
    assert [(r["rank"], r["run"]) for r in found["runs"]] == [(1, "good"), (1, "same"), (3, "weak")]
    for entry in found["runs"]:
        own, score = recorded(entry["run"])["task2"], entry["score"]
        assert score["low"] < score["value"] == pytest.approx(own["macro_f1"])
        assert found["rows"] == own["rows"]
        files = Path(entry["run"]).glob("task*/*/*/*")
        assert entry["size_bytes"] == sum(file.stat().st_size for file in files)
        seconds = json.loads(Path(entry["run"], "seconds.json").read_text()).values()
        assert entry["training_seconds"] == pytest.approx(sum(seconds))
    tie, gap, _ = found["pairs"]
    assert (tie["difference"], tie["p_holm"]) == ({"value": 0, "low": 0, "high": 0}, 1)
    assert gap["difference"]["low"] > 0
    assert gap["p_holm"] == pytest.approx(3 * gap["p"])
    assert gap["p_holm"] < 0.01


def test_members_with_their_own_splits_answer_the_rows_that_they_held_out(as_json, trained):
    own = {"holdout": "own", "members.keywords.tasks": "task1", "tasks.task2": None}
    found = as_json("compare", trained("a", own), trained("b", own, weak=True))["task1"]
    for entry in found["runs"]:
        [file] = Path(entry["run"]).glob("task1/*/*/validation.json")
        member = json.loads(file.read_text())
        assert entry["scores"]["accuracy"] == pytest.approx(member["accuracy"])
        assert found["rows"] == member["validation_rows"]


def test_a_child_with_its_own_split_is_scored_where_it_applies(as_json, run):
    found, members = as_json("compare", run, run)["task2"], run.glob("task2/*/*/validation.json")
    scores = [json.loads(file.read_text()) for file in members]
    assert found["rows"] == sum(each["validation_rows"] for each in scores) == 40
    mean = sum(each["accuracy"] for each in scores) / 2
    assert found["runs"][0]["scores"]["accuracy"] == pytest.approx(mean)


def test_the_later_editions_are_ranked_by_icm(as_json, later_run, tweets):
    for gold in ([], ["--gold", tweets]):
        for task in as_json("compare", later_run, later_run, *gold).values():
            assert task["metric"] == "icm"
            [baseline], [best] = task["baseline"].values(), task["published"]
            assert baseline["icm_norm"] < task["runs"][0]["scores"]["icm_norm"]
            assert "another set" in best
            assert task["runs"][0]["scores"]["icm_soft_norm"] > 0.3


def test_other_holdouts_need_gold_and_then_agree_with_evaluate(
    as_json, command, refusal, trained, tmp_path
):
    runs = trained("a"), trained("b", {"validation_share": 0.3}, weak=True)
    assert "The holdouts of a and b differ" in refusal("compare", *runs)
    gold = write_rows(tmp_path / "gold.tsv", noisy_rows(60, seed=5))
    found = as_json("compare", *runs, "--gold", gold)
    for run in runs:
        command("predict", gold, "--run", run, "--out", f"{run}.jsonl")
    of_files = as_json("compare", "a.jsonl", "b.jsonl", "--gold", gold)
    for task, scores in exist_ensemble.evaluate("a.jsonl", gold, against="b.jsonl").items():
        for own in (found[task], of_files[task]):
            assert own["runs"][0]["score"]["value"] == scores["macro_f1"]
            expected = pytest.approx(scores["difference"]["macro_f1"], abs=1e-4)
            assert own["pairs"][0]["difference"] == expected
    assert "Compare runs with runs" in refusal("compare", "a", "b.jsonl", "--gold", gold)


def test_a_released_run_has_a_size_and_no_time(as_json, refusal, test_file):
    runs = [RELEASED / "format-1" / "paper" / "run", RELEASED / "format-2" / "two-parts" / "run"]
    assert "has no record of its held-out rows. Give --gold" in refusal("compare", *runs)
    for entry in as_json("compare", *runs, "--gold", test_file)["task1"]["runs"]:
        assert entry["training_seconds"] is None
        assert entry["size_bytes"] > 10_000


def test_training_again_restores_the_labels(as_json, refusal, trained):
    runs = trained("a"), trained("b")
    shutil.rmtree("a/held-out")
    Path("a/seconds.json").write_text("{")
    assert "repeat its training command" in refusal("compare", *runs)
    trained("a")
    assert as_json("compare", *runs)["task1"]["runs"][0]["training_seconds"] is None


def test_names_stay_text(command, trained):
    runs = trained(r"lr_5% & {x}\input^~$#--"), trained("a|*b* <i>[c](d)", weak=True)
    status, out, _ = command("compare", *runs, "--out", "t.md", "--out", "t.TEX", "--task", "task1")
    assert status == 0
    assert "p is corrected for 1 comparison." in out
    assert all(name in out for name in runs)
    assert r"| a\|\*b\* \<i\>\[c\](d) | 0." in Path("t.md").read_text()
    latex = r"& lr\_5\% \& \{x\}\textbackslash{}input\textasciicircum{}\textasciitilde{}\$\#-{}- &"
    assert latex in Path("t.TEX").read_text()
    assert "| System | Accuracy | Macro-F1 |" in Path("t.md").read_text()
    assert "Majority class (" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "two runs or more"),
        (["nowhere"], "nowhere is not a run"),
        (["ready"], "is answered by all"),
        (["a", "--metric", "f1"], "has no metric 'f1'"),
        (["a", "--task", "task3"], "Not all answer 'task3'"),
        (["a", "--out", "table.pdf"], "ends in '.md', '.tex'"),
        (["a", "--where", "split=test"], "apply to --gold"),
        (["a", "--gold", "golds"], "Give them first: --gold POSTS --gold golds"),
        (["a", "--gold", "posts.csv"], "has no labels for 'task1', 'task2'"),
    ],
)
def test_refusals(refusal, trained, saved, arguments, message):
    saved("text\nhello\n")
    saved("[]", "golds/task1_gold_hard.json")
    assert message in refusal("compare", trained("a"), *arguments)
