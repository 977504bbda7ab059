"""One card: the paper's eight members, a profile, and the CUDA tests.

It needs no network: the encoder has BERT-base's shape and random weights, and the posts are made
up, with the number and lengths of EXIST 2021's. Each part is printed as soon as it is known.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import torch
import typer
from transformers import BertConfig, BertModel, BertTokenizer, set_seed

import exist_ensemble
from benchmarks.hardware import half_precision, hardware
from benchmarks.speed.compare import compare
from exist_ensemble.tasks import TASKS

TINY: dict[str, Any] = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
PROFILED_STEPS = 20
CUDA_TESTS = Path(__file__).parents[2] / "tests/models/test_cuda.py"


def main(
    epochs: Annotated[
        int | None, typer.Option(min=1, help="4 with bf16, or else 1. The paper has 10.")
    ] = None,
    tiny: Annotated[bool, typer.Option(help="A small encoder and few posts, for a CPU.")] = False,
) -> None:
    if not (tiny or torch.cuda.is_available()):
        raise typer.BadParameter("torch sees no CUDA device. Try the command with --tiny.")
    if torch.cuda.device_count() > 1:
        raise typer.BadParameter("It measures one card. Choose it with CUDA_VISIBLE_DEVICES.")
    os.environ["HF_HUB_OFFLINE"] = "1"
    epochs = epochs or (4 if half_precision() == "bfloat16" and not tiny else 1)
    with TemporaryDirectory() as name:
        work, sizes = Path(name), (200, 40) if tiny else (6977, 4368)
        config = BertConfig(**TINY, intermediate_size=64, vocab_size=500) if tiny else BertConfig()
        words = _save_backbone(config, backbone := work / "backbone")
        train, test = (_write_posts(work / f"{count}.jsonl", count, words) for count in sizes)
        settings = [f"backbones.{language}={backbone}" for language in ("en", "es")]
        times = compare(
            train, test, "paper", [*settings, f"training.num_train_epochs={epochs}"], work
        )
        shape = {"tiny": tiny, "epochs": epochs, "posts": sizes}
        print(json.dumps(hardware() | shape | times, indent=2), flush=True)

        rows, posts = ([*map(json.loads, file.read_bytes().splitlines())] for file in (train, test))
        one = {"backbones": {"en": str(backbone)}, "tasks": {"task1": {"seeds": [1]}}}
        brief = {"recipe": "paper", "overrides": one | {"training.max_steps": PROFILED_STEPS}}
        english, model = rows[::2], exist_ensemble.load(work / "run")
        _profile("Training", lambda: exist_ensemble.train(english, run=work / "brief", **brief))
        model.predict(posts[:100])  # loads the members
        _profile("Prediction", lambda: model.predict(posts[100:] or posts))
    sys.exit(subprocess.run([sys.executable, "-m", "pytest", "-q", CUDA_TESTS]).returncode)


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


def _profile(title: str, work: Callable[[], object]) -> None:
    """A device time far below the whole says that the card waits for Python."""
    with torch.profiler.profile() as profile:
        start = time.perf_counter()
        work()
        seconds = time.perf_counter() - start
    order = f"self_{'device' if torch.cuda.is_available() else 'cpu'}_time_total"
    table = profile.key_averages().table(sort_by=order, row_limit=12, max_name_column_width=40)
    print(f"{title}, {seconds:.1f} s in all:\n{table}", flush=True)


if __name__ == "__main__":
    typer.run(main)
