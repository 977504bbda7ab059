"""The baseline for training: what a competent user of the Trainer would write.

It has mixed precision, dynamic padding, a fused optimiser and the best epoch's weights, and it
freezes the layers that the recipe does. It trains one member after another.

Usage: python -m benchmarks.speed.trainer_script MEMBERS.json POSTS.jsonl OUT
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from datasets import Dataset
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
    set_seed,
)


def train_member(member: dict, posts: list[dict], out: Path) -> None:
    task = member["task"]
    posts = [p for p in posts if p["language"] == member["language"]]
    posts = [p for p in posts if task == "task1" or p["task1"] == "sexist"]
    labels = sorted({post[task] for post in posts})
    set_seed(member["seed"])
    tokenizer = AutoTokenizer.from_pretrained(member["backbone"])
    model = AutoModelForSequenceClassification.from_pretrained(
        member["backbone"],
        id2label=dict(enumerate(labels)),
        ignore_mismatched_sizes=True,
        use_kernels=False,  # which a GPU would download
    )
    if top := member["trained_layers"]:
        model.base_model.embeddings.requires_grad_(False)
        model.base_model.encoder.layer[:-top].requires_grad_(False)
    tokens = tokenizer([post["text"] for post in posts], truncation=True)
    rows = Dataset.from_dict({**tokens, "label": [labels.index(post[task]) for post in posts]})
    parts = rows.train_test_split(member["validation_share"], seed=member["seed"])
    with TemporaryDirectory() as checkpoints:
        arguments = TrainingArguments(
            checkpoints,
            eval_strategy="epoch",
            save_strategy="best",
            save_only_model=True,
            load_best_model_at_end=True,
            metric_for_best_model="accuracy",
            disable_tqdm=True,
            **member["arguments"],
        )
        trainer = Trainer(
            model=model,
            args=arguments,
            train_dataset=parts["train"],
            eval_dataset=parts["test"],
            processing_class=tokenizer,
            compute_metrics=lambda e: {"accuracy": (e[0].argmax(-1) == e[1]).mean()},
        )
        trainer.train()
        trainer.save_model(str(out / member["path"]))


if __name__ == "__main__":
    members, posts, out = map(Path, sys.argv[1:])
    rows = [json.loads(line) for line in posts.read_bytes().splitlines()]
    for member in json.loads(members.read_bytes()):
        train_member(member, rows, out)
