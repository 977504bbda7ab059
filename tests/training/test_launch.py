"""`accelerate launch` with two CPU processes on loopback."""

import json
import os
import re
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

from exist_ensemble import evaluate
from exist_ensemble.inference.files import predict_file
from tests.conftest import run_process


def launch(*arguments, machines=1, module="exist_ensemble"):
    """The log of two processes on one machine, or of one on each of two."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def machine(rank):
        return run_process(
            *(sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu"),
            *("--num_processes", 2, "--num_machines", machines, "--machine_rank", rank),
            *("--main_process_ip", "127.0.0.1", "--main_process_port", port),
            *("-m", module, *arguments),
            env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        ).stderr

    with ThreadPoolExecutor(machines) as pool:
        return "".join(pool.map(machine, range(machines)))


def members(run):
    return json.loads((run / "run.json").read_text())["members"]


def accuracy(run, gold, tmp_path):
    [predictions] = predict_file(gold, run, tmp_path / "answers.csv", team=None)
    return evaluate(predictions, gold)["task1"]["accuracy"]


def test_each_process_trains_whole_members(run, train_file, test_file, recipe, tmp_path):
    log = launch("train", train_file, "--recipe", recipe, "--run", tmp_path / "run")
    assert "Process 0 trains 4 members, whole" in log
    assert "Process 1 trains 4 members, whole" in log
    paths = [member["path"] for member in members(tmp_path / "run")]
    assert paths == [member["path"] for member in members(run)]
    assert sorted(re.findall(r"(\S+): kept epoch", log)) == sorted(paths)
    assert accuracy(tmp_path / "run", test_file, tmp_path) > 0.95


def test_two_machines_train_one_member_data_parallel(english_file, recipe, tmp_path):
    run = tmp_path / "run"
    settings = ["tasks.task1.seeds=[1]", "validation_share=0.205", "training.num_train_epochs=10"]
    options = [part for setting in settings for part in ("--set", setting)]
    arguments = ("train", english_file, "--recipe", recipe, "--run", run, "--task", "task1")
    log = launch(*arguments, *options, machines=2)
    assert log.count("1 members, data-parallel") == 2
    [member] = members(run)
    assert member["validation"]["validation_rows"] == 41
    for epoch in member["validation"]["history"]:  # of 41 rows, not the 42 that even out two shares
        assert abs(epoch["accuracy"] * 41 - round(epoch["accuracy"] * 41)) < 1e-9
    assert accuracy(run, english_file, tmp_path) > 0.95


def test_prediction_uses_both_processes_and_equals_ones(run, test_file, tmp_path):
    log = launch("predict", test_file, "--run", run, "--out", tmp_path / "two.jsonl")
    shares = [int(rows) for rows in re.findall(r"predicted (\d+) of 300 rows", log)]
    assert len(shares) == 2
    assert sum(shares) == 300
    assert min(shares) > 0
    single = os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    command = (sys.executable, "-m", "exist_ensemble", "predict", test_file, "--run", run)
    run_process(*command, "--out", tmp_path / "one.jsonl", env=single)
    assert (tmp_path / "two.jsonl").read_text() == (tmp_path / "one.jsonl").read_text()


def test_each_process_keeps_to_its_own_gpu(english_file, recipe, tmp_path):
    launch(english_file, recipe, tmp_path, module="tests.launched_on_cards")
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    for rank, found in enumerate((first, second)):
        assert found["backends"] == ["nccl"]
        assert (found["selected"], found["devices"]) == ([rank], [f"cuda:{rank}"])
        assert found["given to workers"] == [str(rank)]
        assert found["predicted"]
    assert first["scores"] == second["scores"]
    assert [len(members(tmp_path / run)) for run in ("whole", "together")] == [2, 1]
