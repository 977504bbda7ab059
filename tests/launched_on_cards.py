"""One process of a launch on two fake cards: train in both ways, predict, and say what it used."""

import json
import sys
from pathlib import Path

import torch

from exist_ensemble import load, train
from exist_ensemble.processes import this_process
from exist_ensemble.training import pool
from tests.accelerator import fake_cards


def main(file, recipe, folder):
    def over_gloo(backend, **options):
        backends.append(backend)
        join("gloo", **options)

    def worker(environment, inbox):
        """A worker's own cards are not faked, so it trains on the CPU."""
        given.add(environment["CUDA_VISIBLE_DEVICES"])
        return start(environment | {"CUDA_VISIBLE_DEVICES": ""}, inbox)

    start, given, pool.Worker = pool.Worker, set(), worker
    join, backends = torch.distributed.init_process_group, []
    gather = torch.distributed.all_gather_single
    # NCCL compares only the sizes, and gloo the shapes too.
    torch.distributed.all_gather_single = lambda out, own: gather(out, own.flatten())
    torch.distributed.init_process_group = over_gloo
    settings = {
        "backbones.es": None,
        "tasks.task2": None,
        "training.num_train_epochs": 2,
        "training.per_device_train_batch_size": 80,
    }
    with fake_cards(count=2) as cards:
        for name, seeds in (("whole", [1, 2]), ("together", [1])):
            overrides = settings | {"tasks.task1.seeds": seeds}
            train(file, recipe=recipe, run=folder / name, overrides=overrides)
        trained = cards.products.total()
        answers = load(folder / "whole").predict([f"alpha {n}" for n in range(600)], languages="en")
        found = {
            "backends": backends,
            "given to workers": sorted(given),
            "selected": sorted(cards.selected),
            "devices": sorted({key[0] for key in cards.products}),
            "predicted": cards.products.total() > trained,
            "scores": [answer.scores["task1"]["sexist"] for answer in answers],
        }
        (folder / f"{this_process().index}.json").write_text(json.dumps(found))
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
