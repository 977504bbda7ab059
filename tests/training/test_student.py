"""`distil` and `export`."""

import json
import shutil
import sys
from threading import get_ident

import onnxruntime
import pytest

from exist_ensemble import ExistError, evaluate, load, train
from exist_ensemble.inference.files import predict_file
from exist_ensemble.training.export import export
from tests import counting
from tests.conftest import COMMAND, run_process
from tests.tiny import keyword_rows, write_rows


@pytest.fixture
def distil(command, backbone, tmp_path):
    def call(teacher, *arguments, out="student"):
        settings = [f"members.student.backbone={backbone}", "members.student.layers=1"]
        settings += ["training.learning_rate=0.01", "training.num_train_epochs=6"]
        options = [part for setting in settings for part in ("--set", setting)]
        return command("distil", "--run", teacher, "--out", tmp_path / out, *arguments, *options)

    return call


@pytest.fixture(scope="module")
def exported(mixed_run, test_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("exported")
    return out, export(mixed_run, out, test_file)


def test_a_student_learns_from_texts_alone(counted, test_file, tmp_path, distil):
    run = counted()
    texts = [row[4] for row in keyword_rows(200) + keyword_rows(3, seed=1)]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    arguments = (run, tmp_path / "texts.txt", "--without", test_file)
    status, _, log = distil(*arguments)
    assert status == 0
    assert "Leaving out 6 rows" in log
    student = tmp_path / "student"
    config = json.loads((student / "task1+task2/student/seed-1/config.json").read_text())
    assert config["num_hidden_layers"] == 1
    assert "agreement with that run" in (student / "README.md").read_text()
    scores = evaluate(*predict_file(test_file, student, tmp_path / "a.csv", None), test_file)
    assert scores["task1"]["accuracy"] > 0.95
    assert scores["task2"]["macro_f1"] > 0.7  # chance is 0.17
    counting.calls.clear()
    assert "Keeping 1 finished" in distil(*arguments)[2]
    assert not counting.texts_read()  # the teacher is not asked again


def test_a_student_has_its_teachers_tasks(later_run, tweets, tmp_path, distil):
    assert distil(later_run, tweets)[0] == 0
    [prediction] = load(tmp_path / "student").predict("bravo the weather was nice bravo")
    assert prediction.labels["task3"] == ["STEREOTYPING-DOMINANCE"]


def test_a_student_cannot_replace_its_teacher(run, train_file, distil):
    assert "is the teacher's folder" in distil(run, train_file, "--overwrite", out=run)[2]


def test_an_export_agrees_with_its_source(exported, mixed_run):
    out, agreement = exported
    assert min(task["same_labels"] for task in agreement.values()) > 0.97
    assert 0 < agreement["task1"]["mean_score_gap"] < 0.03
    assert len(list(out.rglob("frozen.onnx"))) == 2  # for three members with frozen layers
    assert not list(out.rglob("model.safetensors"))
    assert not any(b"site-packages" in path.read_bytes() for path in out.rglob("*.onnx"))
    texts = ["", "delta " * 100, "zero the weather was nice zero"]
    ours, theirs = (load(run).predict(texts, languages="en") for run in (out, mixed_run))
    assert [p.labels for p in ours[1:]] == [p.labels for p in theirs[1:]]


def test_an_export_answers_alike_on_any_number_of_threads(exported, monkeypatch):
    texts, answers, threads = [row[4] for row in keyword_rows(200, ["en"], seed=5)], [], set()
    run = onnxruntime.InferenceSession.run
    monkeypatch.setattr(
        onnxruntime.InferenceSession, "run", lambda *given: threads.add(get_ident()) or run(*given)
    )
    for count in (1, 3):
        monkeypatch.setenv("OMP_NUM_THREADS", str(count))
        answers.append(load(exported[0]).predict(texts, languages="en"))
        assert (len(threads) > 1) == (count > 1)
    assert answers[0] == answers[1]


def test_an_export_predicts_without_torch(exported):
    arguments = ("predict", "--run", exported[0], "--text", "echo the weather was nice echo")
    done = run_process(sys.executable, "-X", "importtime", *COMMAND[1:], *arguments)
    assert "task2: sexual-violence" in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"torch", "transformers"}


def test_an_export_is_not_overwritten_or_trained(exported, mixed_run, mixed_recipe, train_file):
    with pytest.raises(ExistError, match="is not empty"):
        export(mixed_run, exported[0], None)
    with pytest.raises(ExistError, match="already an export"):
        export(exported[0], exported[0] / "again", None)
    with pytest.raises(ExistError, match="being exported"):
        train(train_file, recipe=mixed_recipe, run=exported[0])


def test_a_damaged_graph_is_named(exported, tmp_path):
    copy = shutil.copytree(exported[0], tmp_path / "copy")
    (copy / "task1/binary/seed-1/model.onnx").write_bytes(b"cut")
    with pytest.raises(ExistError, match="binary/seed-1 is damaged"):
        predict_file(
            write_rows(tmp_path / "a.tsv", keyword_rows(2)), copy, tmp_path / "a.csv", None
        )
