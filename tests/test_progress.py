import logging
import sys

from exist_ensemble import progress
from tests.conftest import run_process


def test_without_a_terminal_progress_is_logged_now_and_then(monkeypatch, caplog):
    clock = iter(range(0, 10_000, 20))
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    with caplog.at_level(logging.INFO), progress.progress_bar() as bar:
        task = bar.add_task("frozen layers", total=4)
        for _ in range(4):
            bar.advance(task)
    assert [text.partition(",")[0] for text in caplog.messages] == [
        "frozen layers: 50%",
        "frozen layers: 100%",
    ]


def test_a_program_that_has_not_set_logging_up_sees_its_training(tmp_path):
    members = {"members": {"words": {"backbone": "tf-idf", "languages": ["en", "es"]}}}
    script = "import exist_ensemble, sys\n"
    script += f"exist_ensemble.train(run=sys.argv[1], recipe='student', overrides={members})"
    assert "words/seed-1: kept epoch" in run_process(sys.executable, "-c", script, tmp_path).stderr
