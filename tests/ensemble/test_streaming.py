import tracemalloc

import pytest
import torch

from exist_ensemble import ExistError, load
from exist_ensemble.ensemble import predictor
from exist_ensemble.ensemble.predict_file import Options, predict_file
from exist_ensemble.ensemble.voters import Voters
from exist_ensemble.members.layers import Lower, Upper
from tests.conftest import json_lines
from tests.tiny import keyword_rows, write_rows


@pytest.fixture
def heard(monkeypatch):
    """Every text that members are asked about."""
    texts, hear = [], Voters.hear
    monkeypatch.setattr(Voters, "hear", lambda *given: texts.extend(given[2]) or hear(*given))
    return texts


def test_a_repeated_text_is_answered_once(run, heard):
    first, other, again = load(run).predict(["alpha @a", "zero", "alpha  @b"], languages="en")
    assert sorted(heard) == ["alpha @user", "zero"]
    assert first == again != other


@pytest.mark.parametrize("trained", ["run", "mixed_run"])
def test_labels_alone_equal_those_that_come_with_scores(trained, request, test_file, tmp_path):
    run, out = request.getfixturevalue(trained), tmp_path / "a.jsonl"
    full = json_lines(*predict_file(test_file, run, out, None))
    alone = json_lines(*predict_file(test_file, run, out, None, Options(labels_only=True)))
    assert alone == [{k: v for k, v in row.items() if "_scores" not in k} for row in full]


def test_frozen_layers_run_once_for_all_the_members_of_a_backbone(run, monkeypatch):
    calls, forward = [], Lower.forward
    monkeypatch.setattr(Lower, "forward", lambda *given: calls.append(given[0]) or forward(*given))
    load(run).predict(["alpha alpha", "alpha alpha"], languages=["en", "es"])
    assert len(calls) == 2  # for eight members
    assert calls[0] is calls[1]


@pytest.mark.parametrize("threshold", [None, 0.9])
def test_a_stopped_prediction_continues(run, test_file, tmp_path, monkeypatch, heard, threshold):
    monkeypatch.setattr(predictor, "CHUNK_ROWS", 100)
    out, options = tmp_path / "out" / "a.csv", Options(threshold)
    whole = predict_file(test_file, run, tmp_path / "whole.csv", None, options)[0].read_text()
    every, hear = len(heard), Voters.hear

    def stop_in_the_last_chunk(*given):
        if len(heard) >= every + 200:
            raise KeyboardInterrupt
        return hear(*given)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Voters, "hear", stop_in_the_last_chunk)
        predict_file(test_file, run, out, None)
    assert [path.name for path in out.parent.iterdir()] == [".a.csv.partial"]
    heard.clear()
    predict_file(test_file, run, out, None, options)
    assert len(heard) == (every if threshold else 100)  # another threshold gives other answers
    assert [path.read_text() for path in out.parent.iterdir()] == [whole]


def test_a_fault_in_the_last_row_is_found_before_any_work(run, tmp_path, monkeypatch, heard):
    monkeypatch.setattr(predictor, "CHUNK_ROWS", 4)
    file = write_rows(tmp_path / "a.tsv", keyword_rows(9, ["en"]) + keyword_rows(10, ["fr"])[-1:])
    with pytest.raises(ExistError, match="line 11: the language 'fr'"):
        predict_file(file, run, tmp_path / "a.csv", None)
    assert not heard


def test_rows_are_not_kept_in_memory(run, tmp_path, monkeypatch):
    monkeypatch.setattr(predictor, "CHUNK_ROWS", 50)
    monkeypatch.setattr("exist_ensemble.files._SAMPLE_BYTES", 4096)
    peaks = []
    for rows in (50, 100, 1000):  # the first pays for the imports
        posts = [["en", "alpha", str(n) * 2000] for n in range(rows)]
        file = write_rows(tmp_path / "a.tsv", posts, ["language", "text", "notes"])
        tracemalloc.start()
        predict_file(file, run, tmp_path / "a.jsonl", None, Options(keep_columns=True))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 2e6  # the file is 6e6


def test_a_batch_that_fills_the_device_is_halved(run, monkeypatch):
    texts, forward = [row[4] for row in keyword_rows(40, ["en"], seed=3)], Upper.forward
    wanted, room = [p.labels for p in load(run).predict(texts)], [7]

    def cramped(network, inputs, mask):
        if len(inputs) > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return forward(network, inputs, mask)

    monkeypatch.setattr(Upper, "forward", cramped)
    assert [p.labels for p in load(run).predict(texts)] == wanted
    room[0] = 0
    with pytest.raises(ExistError, match="even one text"):
        load(run).predict(texts)
