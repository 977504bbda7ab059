import tracemalloc
from functools import partial

import pytest
import torch

from exist_ensemble import ExistError, evaluate, load
from exist_ensemble.inference import loop
from exist_ensemble.inference.files import Options, predict_file
from exist_ensemble.models.transformer.layers import FrozenLayers, TrainableLayers
from tests import counting
from tests.conftest import json_lines
from tests.tiny import keyword_rows, write_rows


def test_a_repeated_text_is_answered_once(counted):
    first, other, again = load(counted()).predict(["alpha @a", "zero", "alpha  @b"], languages="en")
    assert sorted(counting.texts_read()) == ["alpha @user", "zero"]
    assert first == again != other


@pytest.mark.parametrize("trained", ["run", "mixed_run"])
def test_labels_alone_equal_those_that_come_with_scores(trained, request, test_file, tmp_path):
    run, out = request.getfixturevalue(trained), tmp_path / "a.jsonl"
    full = json_lines(*predict_file(test_file, run, out, None))
    alone = json_lines(*predict_file(test_file, run, out, None, Options(labels_only=True)))
    assert alone == [{k: v for k, v in row.items() if "_scores" not in k} for row in full]


def test_frozen_layers_run_once_for_all_the_members_of_a_backbone(run, monkeypatch):
    calls, forward = [], FrozenLayers.forward
    monkeypatch.setattr(
        FrozenLayers, "forward", lambda *given: calls.append(given[0]) or forward(*given)
    )
    load(run).predict(["alpha alpha", "alpha alpha"], languages=["en", "es"])
    assert len(calls) == 2  # for eight members
    assert calls[0] is calls[1]


@pytest.mark.parametrize("threshold", [None, 0.9])
def test_a_stopped_prediction_continues(counted, test_file, tmp_path, monkeypatch, threshold):
    monkeypatch.setattr(loop, "CHUNK_ROWS", 100)
    run, out, options = counted(), tmp_path / "out" / "a.csv", Options(threshold)
    whole = predict_file(test_file, run, tmp_path / "whole.csv", None, options)[0].read_text()
    every = len(counting.texts_read())

    def stop_in_the_last_chunk(_):
        if len(counting.texts_read()) >= every + 200:
            raise KeyboardInterrupt

    counting.hooks["tokenise"] = stop_in_the_last_chunk
    with pytest.raises(KeyboardInterrupt):
        predict_file(test_file, run, out, None)
    assert [path.name for path in out.parent.iterdir()] == [".a.csv.partial"]
    counting.hooks.clear()
    counting.calls.clear()
    predict_file(test_file, run, out, None, options)
    # Another threshold gives other answers.
    assert len(counting.texts_read()) == (every if threshold else 100)
    assert [path.read_text() for path in out.parent.iterdir()] == [whole]


def test_a_fault_in_the_last_row_is_found_before_any_work(counted, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHUNK_ROWS", 4)
    file = write_rows(tmp_path / "a.tsv", [*keyword_rows(9, ["en"]), ["a", "b"]])
    with pytest.raises(ExistError, match="line 11: expected 7 cells"):
        predict_file(file, counted(), tmp_path / "a.csv", None)
    assert not counting.texts_read()
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(("name", "team"), [("a.csv", None), ("out", "us")])
def test_a_second_prediction_into_one_output_is_refused(counted, test_file, tmp_path, name, team):
    predict = partial(predict_file, test_file, counted(), tmp_path / name, team)

    def second(_):
        with pytest.raises(ExistError, match="Another prediction is writing"):
            predict()

    counting.hooks["tokenise"] = second
    assert evaluate(predict()[0], test_file)["task1"]["accuracy"] == 1


def test_an_output_keeps_its_mode_and_a_link_is_written_through(counted, test_file, tmp_path):
    (real := tmp_path / "real.csv").touch(0o640)
    (link := tmp_path / "link.csv").symlink_to(real)
    predict_file(test_file, counted(), link, None)
    assert link.is_symlink()
    assert (len(real.read_text().splitlines()), real.stat().st_mode & 0o777) == (301, 0o640)


def test_the_longest_name_works_and_a_longer_one_gets_a_message(counted, test_file, tmp_path):
    assert predict_file(test_file, counted(), tmp_path / f"{'a' * 251}.csv", None)[0].exists()
    with pytest.raises(ExistError, match="File name too long"):
        predict_file(test_file, counted(), tmp_path / f"{'a' * 252}.csv", None)


def test_rows_are_not_kept_in_memory(run, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHUNK_ROWS", 50)
    monkeypatch.setattr("exist_ensemble.reading._SAMPLE_BYTES", 4096)
    peaks = []
    for rows in (50, 600, 1600):  # the first pays for the imports, and the second for the head
        posts = [["en", "alpha", f"{n:04}" * 1500] for n in range(rows)]
        file = write_rows(tmp_path / "a.tsv", posts, ["language", "text", "notes"])
        tracemalloc.start()
        predict_file(file, run, tmp_path / "a.jsonl", None, Options(keep_columns=True))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 2e6  # the file grows by 6e6


def test_a_batch_that_fills_the_device_is_halved(run, monkeypatch):
    texts, forward = [row[4] for row in keyword_rows(40, ["en"], seed=3)], TrainableLayers.forward
    wanted, room = [p.labels for p in load(run).predict(texts)], [7]

    def cramped(network, inputs, mask):
        if len(inputs) > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return forward(network, inputs, mask)

    monkeypatch.setattr(TrainableLayers, "forward", cramped)
    assert [p.labels for p in load(run).predict(texts)] == wanted
    room[0] = 0
    with pytest.raises(ExistError, match="even one text"):
        load(run).predict(texts)
