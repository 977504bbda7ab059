"""The `paper` recipe on one device, beside a plain Trainer script and `pipeline()`, with a profile.

It needs no network: the encoder has BERT-base's shape and random weights, and the posts are made
up, with the number and lengths of EXIST 2021's. All eight members are trained and predicted. The
plain script trains one seed of each task and language, and its time counts for the other seeds.
"""

import json
import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import torch
import typer
from transformers import BertConfig, BertModel, BertTokenizer, set_seed

import exist_ensemble
from benchmarks.hardware import hardware
from benchmarks.plain_trainer import train_plainly
from benchmarks.prediction.pipeline_script import predict_plainly
from exist_ensemble.data.sources import Sources
from exist_ensemble.inference.files import predict_file
from exist_ensemble.recipe import load_recipe
from exist_ensemble.tasks import TASKS
from exist_ensemble.training.plan import plan_ensemble

TINY: dict[str, Any] = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
PROFILED_STEPS = 20


def main(
    epochs: Annotated[int, typer.Option(min=1, help="The paper trains for 10.")] = 2,
    tiny: Annotated[bool, typer.Option(help="A small encoder and few posts, for a CPU.")] = False,
) -> None:
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")  # the plain Trainer would take them all
    if not (tiny or torch.cuda.is_available()):
        raise typer.BadParameter("torch sees no CUDA device. Try the command with --tiny.")
    with TemporaryDirectory() as name:
        work, sizes = Path(name), (80, 40) if tiny else (6977, 4368)
        config = BertConfig(**TINY, intermediate_size=64, vocab_size=500) if tiny else BertConfig()
        words = _save_backbone(config, backbone := work / "backbone")
        train, test = (_write_posts(work / f"{count}.jsonl", count, words) for count in sizes)
        settings = {"backbones": dict.fromkeys(["en", "es"], str(backbone))}
        whole = {**settings, "training.num_train_epochs": epochs}
        one = {**settings, "backbones.es": None, "tasks": {"task1": {"seeds": [1]}}}
        english = [row for row in map(json.loads, train.open()) if row["language"] == "en"]

        def briefly(steps: int) -> None:
            overrides = {**one, "training.max_steps": steps}
            exist_ensemble.train(
                english, run=work / f"{steps}", recipe="paper", overrides=overrides
            )

        def predict(out: str) -> None:
            predict_file(test, work / "run", work / out, team="team")

        briefly(1)  # so that neither side is timed importing, or starting the device
        ours = partial(exist_ensemble.train, train, run=work / "run", recipe="paper")
        plan = plan_ensemble(Sources(train), load_recipe("paper", whole), list(TASKS))
        splits = {(split.member.serves, split.member.spec.name): split for split in plan.splits}
        seeds = Counter((split.member.serves, split.member.spec.name) for split in plan.splits)
        plain = partial(train_plainly, plan.rows, num_train_epochs=epochs)
        result = {
            "shape": {"tiny": tiny, "epochs": epochs, "members": len(plan.splits), "posts": sizes},
            "training": _compared(
                _seconds(partial(ours, overrides=whole)),
                sum(seeds[key] * _seconds(partial(plain, split)) for key, split in splits.items()),
            ),
            "prediction": _compared(
                _seconds(partial(predict, "timed")),
                _seconds(partial(predict_plainly, work / "run", test, 1)),
            ),
        }
        print(json.dumps(hardware() | result, indent=2), flush=True)
        _profile("One member's training", partial(briefly, 2 if tiny else PROFILED_STEPS))
        _profile("Prediction", partial(predict, "profiled"))


def _save_backbone(config: BertConfig, folder: Path) -> list[str]:
    """Returns its words, each of which is one token."""
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    words = [f"w{number}" for number in range(config.vocab_size - len(special))]
    vocabulary = {token: number for number, token in enumerate([*special, *words])}
    limit = config.max_position_embeddings
    BertTokenizer(vocabulary, model_max_length=limit).save_pretrained(folder)
    set_seed(0)
    BertModel(config).save_pretrained(folder)
    return words


def _write_posts(path: Path, count: int, words: list[str]) -> Path:
    """Half are sexist. A post's first word gives its label away, so the vote has work to do."""
    random, labels = np.random.default_rng(count), TASKS["task2"].labels
    # A mean of 48 tokens and a 99th percentile of 125, with the two special ones.
    lengths = random.lognormal(np.log(40), 0.48, count).astype(int)
    with path.open("w") as file:
        for row, length in enumerate(lengths):
            label = max(0, row // 2 % 10 - 4)
            post = {
                "id": row + 1,
                "language": ("en", "es")[row % 2],
                "text": " ".join(words[n] for n in [label, *random.choice(len(words), length)]),
                "task1": "sexist" if label else "non-sexist",
                "task2": labels[label],
            }
            print(json.dumps(post), file=file)
    return path


def _seconds(work: Callable[[], object]) -> float:
    """Each piece of work ends by reading its results, which waits for the device."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _compared(ours: float, plain: float) -> dict[str, float]:
    figures = {"seconds": ours, "plain_seconds": plain, "speedup": plain / ours}
    return {name: round(value, 2) for name, value in figures.items()}


def _profile(title: str, work: Callable[[], object]) -> None:
    """A device time far below the whole says that the card waits for Python."""
    with torch.profiler.profile() as profile:
        seconds = _seconds(work)
    order = f"self_{'device' if torch.cuda.is_available() else 'cpu'}_time_total"
    table = profile.key_averages().table(sort_by=order, row_limit=12, max_name_column_width=40)
    print(f"{title}, {seconds:.1f} s in all:\n{table}", file=sys.stderr)


if __name__ == "__main__":
    typer.run(main)
