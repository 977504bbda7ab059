import gc
import random

import pytest
import yaml

from tests.tiny import KEYWORDS, keyword_rows, write_rows


def noisy_rows(per_language, seed=0):
    """A third of the posts have lost their keywords, so that no model is always right."""
    rng, rows = random.Random(seed), keyword_rows(per_language, seed=seed)
    for row in rng.sample(rows, len(rows) // 3):
        row[4] = " ".join(word for word in row[4].split() if word not in KEYWORDS.values())
    return rows


@pytest.fixture(scope="session")
def noisy_file(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("data") / "noisy.tsv", noisy_rows(150))


@pytest.fixture
def counting_recipe(counted, saved, monkeypatch):
    monkeypatch.setattr(gc, "collect", lambda: 0)  # which takes far longer than these members
    values = {
        "members": {"keywords": {"backbone": "counting", "languages": ["en", "es"]}},
        "tasks": {"task1": {}, "task2": {}},
        "holdout": "common",
        "vote": {"method": "mean"},
    }
    return saved(yaml.safe_dump(values), "counting.yaml")


@pytest.fixture
def encoder_recipe(backbone, saved):
    values = {
        "backbones": {"en": str(backbone)},
        "tasks": {"task1": {}},
        "trained_layers": 1,
        "holdout": "common",
        "training": {"num_train_epochs": 2, "learning_rate": 0.01, "bf16": False},
    }
    return saved(yaml.safe_dump(values), "encoder.yaml")


def interrupt_at(number, calls):
    def hook(_):
        if len(calls) == number:
            raise KeyboardInterrupt

    return hook
