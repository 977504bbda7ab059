"""Real worker processes."""

import json
import re
import subprocess
from dataclasses import replace

import psutil
import pytest
import torch

from exist_ensemble import ExistError, train
from exist_ensemble.data.splits.sources import Sources
from exist_ensemble.models import kind_of
from exist_ensemble.recipe import load_recipe
from exist_ensemble.training import schedule
from exist_ensemble.training.hardware import Device, Hardware, find_hardware
from exist_ensemble.training.job import Job
from exist_ensemble.training.plan import plan_group
from exist_ensemble.training.pool import Pool
from tests.accelerator import fake_cards
from tests.conftest import COMMAND, contents
from tests.training.scripted import Scripted

CARD = Device(16e9, "0")


@pytest.fixture
def pooled(english_file, recipe, tmp_path):
    """Run a scripted job for each name, and give each one's tries."""
    split = plan_group(Sources(english_file), load_recipe(recipe), ["task1"]).splits[0]

    def call(devices, workers, **scripts):
        jobs = []
        for name, script in scripts.items():
            member = replace(split.member, spec=replace(split.member.spec, name=name))
            kind = Scripted(name, tmp_path, **{"acts": ["finish"]} | script)
            jobs.append(Job(kind, None, replace(split, member=member), None, only_prepares=True))
        Pool(devices, workers, threads=1).run(jobs)
        return {name: tries(tmp_path, name) for name in scripts}

    return call


def tries(folder, name):
    return [json.loads(path.read_text()) for path in sorted(folder.glob(f"{name}-*.json"))]


def test_a_card_gets_as_many_workers_as_its_memory_holds(pooled, monkeypatch, caplog):
    monkeypatch.setenv("WORLD_SIZE", "4")
    usual = {"memory": 6e9, "waits_for": 3}
    found = pooled([CARD, Device(8e9, "GPU-b")], 8, a=usual, b=usual, c=usual, d=usual)
    [a], [b], [c], [d] = found.values()
    assert [each["CUDA_VISIBLE_DEVICES"] for each in (a, b, c)] == ["0", "GPU-b", "0"]
    assert len({a["pid"], b["pid"], c["pid"], d["pid"]}) == 3
    assert d["WORLD_SIZE"] is None
    assert caplog.text.count("Every worker says this.") == 1
    assert not any(psutil.pid_exists(each["pid"]) for each in (a, b, c))


def test_a_worker_that_runs_out_of_memory_is_repeated_with_fewer_beside_it(pooled, caplog):
    greedy = {"acts": ["fill the card", "finish"], "waits_for": 2}
    found = pooled([CARD], 2, greedy=greedy, other={"waits_for": 2}, later={})
    assert [len(own) for own in found.values()] == [2, 1, 1]
    assert found["greedy"][1]["beside"] == []
    assert "ran out of memory. Resuming it with at most 0 beside it." in caplog.text


@pytest.mark.parametrize(
    ("act", "error", "message", "count"),
    [
        ("fill the card", ExistError, "too little memory to train .* Halve training", 2),
        ("die", ExistError, "keeps ending with status -9", 3),
        ("refuse", ExistError, "^That cannot be learned.$", 1),
        ("crash", RuntimeError, r"(?s)scripted\.py.*KeyError: 'a bug'", 1),
    ],
)
def test_a_member_that_keeps_failing_ends_the_training(
    pooled, tmp_path, act, error, message, count
):
    with pytest.raises(error, match=message):
        pooled([CARD, Device(16e9, "1")], 2, bad={"acts": [act]}, long={"acts": ["hang"]})
    assert len(tries(tmp_path, "bad")) == count
    assert not [
        each for each in psutil.Process().children() if "training.worker" in str(each.cmdline())
    ]


def test_the_run_is_one_processes_even_if_workers_and_then_their_parent_are_killed(
    run, train_file, recipe, tmp_path, monkeypatch
):
    monkeypatch.setenv("EXIST_WORKERS", "2")
    command = [*map(str, [*COMMAND, "train", train_file, "--recipe", recipe, "--run", tmp_path])]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(re.match(r"\S+ epoch 2/", line) for line in process.stderr)
            for worker in psutil.Process(process.pid).children():
                worker.kill()
            assert any("status -9. Resuming it." in line for line in process.stderr)
            assert any("resuming after epoch" in line for line in process.stderr)
            assert any("kept epoch" in line for line in process.stderr)
            workers = psutil.Process(process.pid).children()
        finally:
            process.kill()
        process.stderr.read()  # which ends only when the workers have
    assert len(workers) == 2
    assert contents(train(train_file, recipe=recipe, run=tmp_path)) == contents(run)


@pytest.mark.parametrize(
    ("hardware", "asked", "workers", "threads"),
    [
        (Hardware([Device(1e12)], 2, 2), "", 2, 1),
        (Hardware([Device(1e12)], 32, 32), "", 8, 4),
        (Hardware([Device(1e12)], 32, 32), "3", 3, 4),
        (Hardware([CARD, CARD], 4, 4), "1", 1, 1),  # or the Trainer would take both cards
    ],
)
def test_threads_follow_from_the_members_and_not_from_the_workers(
    train_file, recipe, tmp_path, monkeypatch, hardware, asked, workers, threads
):
    def stop(_, *sizes):
        raise KeyboardInterrupt(*sizes)

    monkeypatch.setenv("EXIST_WORKERS", asked)
    monkeypatch.setattr(schedule, "_WORTH_WORKERS", 0)
    monkeypatch.setattr(schedule, "find_hardware", lambda _: hardware)
    monkeypatch.setattr(schedule, "Pool", stop)
    with pytest.raises(KeyboardInterrupt) as stopped:
        train(train_file, recipe=recipe, run=tmp_path)
    assert stopped.value.args == (workers, threads)


def test_the_visible_cards_keep_their_names_and_stay_unopened(recipe, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, GPU-b")
    with fake_cards(count=2) as cards:
        hardware = find_hardware(load_recipe(recipe))
    assert [device.card for device in hardware.devices] == ["3", "GPU-b"]
    assert not cards.selected


def test_each_member_of_the_gpu_recipe_fits_a_16_gb_card(train_file, backbone):
    """XLM-R large is the largest, with 24 layers of 12.6 million weights, and 250,002 tokens."""
    settings = {f"members.{n}.backbone": backbone for n in ("mpnet", "roberta", "xlm-roberta")}
    plan = plan_group(Sources(train_file), load_recipe("gpu", settings), ["task1"])
    split = replace(plan.splits[-1], training=dict.fromkeys(range(14_000)))
    kind = kind_of(split.member.spec, plan.group.recipe)
    sizes = {"layers": 24, "width": 1024, "layer_weights": 12.6e6, "embedding_weights": 257e6}
    kind.backbone = replace(kind.backbone, **sizes)
    kind.backbone.tokenizer.model_max_length = plan.group.recipe.max_length
    adams_least = 24 * 12.6e6 * 4 * torch.float32.itemsize
    assert adams_least < kind.training_memory(split) < 12e9


def test_a_wrong_number_of_workers_is_refused(train_file, recipe, tmp_path, monkeypatch):
    monkeypatch.setenv("EXIST_WORKERS", "all")
    with pytest.raises(ExistError, match="EXIST_WORKERS should be a whole number"):
        train(train_file, recipe=recipe, run=tmp_path / "run")
    assert not (tmp_path / "run").exists()
