"""What each hand-written CPU kernel gains on a whole training, in processor seconds.

Each job trains one member on the bundled sample, with the kernel and with torch's own in turn.
"""

import json
import time
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import typer
from torch.nn.utils.rnn import PackedSequence

import exist_ensemble
from benchmarks.hardware import hardware
from exist_ensemble.data.posts import SAMPLES
from exist_ensemble.tasks import ENSEMBLE

MODELS = "exist_ensemble.models"
JOBS = {
    "dropout": (
        "cpu",
        {"backbones.es": None, "tasks.task2": None, "tasks.task1.seeds": [1]},
        f"{MODELS}.transformer.fitting.use_byte_dropout",
        lambda model, device: None,
    ),
    "lstm": (
        "finegrained",
        {"adaptation": None, "tasks.finegrained.seeds": [1], "training.num_train_epochs": 4},
        f"{MODELS}.finegrained.hierarchy.lstm_states",
        lambda lstm, inputs, sizes: lstm(PackedSequence(inputs, sizes))[0].data,
    ),
}


def seconds(recipe: str, overrides: dict, file: Path | None) -> float:
    with TemporaryDirectory() as run:
        start = time.process_time()
        exist_ensemble.train(file, run=run, recipe=recipe, overrides=overrides)
        return time.process_time() - start


def main(rounds: int = 2) -> None:
    result = hardware()
    with TemporaryDirectory() as folder:
        lines = (SAMPLES[ENSEMBLE] / "train.tsv").read_text("utf-8").splitlines(keepends=True)
        (english := Path(folder, "en.tsv")).write_text(
            "".join(line for line in lines if "\tes\t" not in line), "utf-8"
        )
        for name, (recipe, overrides, kernel, torchs_own) in JOBS.items():
            file, times = english if name == "dropout" else None, [0.0, 0.0]
            seconds(recipe, overrides | {"training.max_steps": 1}, file)  # imports and caches
            for side in (0, 1) * rounds:
                with patch(kernel, torchs_own) if side else nullcontext():
                    times[side] += seconds(recipe, overrides, file)
            result[name] = {"times_as_fast": round(times[1] / times[0], 2)}
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    typer.run(main)
