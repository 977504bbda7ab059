import random

import pytest
import yaml

import exist_ensemble
from exist_ensemble.inference.files import predict_file
from tests.tiny import FILLERS, MARKERS, account_rows, save_backbone, write_rows

COLUMNS = ["post", "labels"]
TASK = "tasks.finegrained"
OFF = dict.fromkeys(["topic_p", "cl_pred", "s_det", "l_cor", "l_unc"])
PLAIN = {"adaptation": None, f"{TASK}.seeds": [1]} | {f"{TASK}.{key}": None for key in OFF}


def scores(run, gold, tmp_path):
    [predictions] = predict_file(gold, run, tmp_path / "answers.csv", team=None)
    return exist_ensemble.evaluate(predictions, gold)["finegrained"]


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("finegrained")


@pytest.fixture(scope="package")
def accounts(folder):
    return write_rows(folder / "train.tsv", account_rows(200), COLUMNS)


@pytest.fixture(scope="package")
def gold(folder):
    return write_rows(folder / "test.tsv", account_rows(80, seed=1), COLUMNS)


@pytest.fixture(scope="package")
def options(folder):
    """`train`'s arguments for a tiny recipe with adaptation and every auxiliary task and loss."""
    task = {
        "seeds": [1, 2],
        "labels": list(MARKERS),
        "hierarchy": {"lstm_size": 16, "attention_size": 16, "dropout": 0.1},
        **dict.fromkeys(OFF, True),
        "topic_p": {"topics": 3, "epochs": 2},
        "s_det": {"keywords": ["they"]},
    }
    values = {
        "backbones": {"en": str(save_backbone(folder / "backbone", masked=True))},
        "adaptation": {"training": {"num_train_epochs": 2, "learning_rate": 0.001}},
        "tasks": {"finegrained": task},
        "training": {
            "num_train_epochs": 6,
            "learning_rate": 0.01,
            "per_device_train_batch_size": 16,
            "metric_for_best_model": "macro_f1",
        },
    }
    (folder / "recipe.yaml").write_text(yaml.safe_dump(values))
    rng = random.Random(0)
    general = [[" ".join(["they walked", *rng.sample(FILLERS["en"], 5)])] for _ in range(60)]
    unlabelled = [row[:1] for row in account_rows(150, seed=2)]
    return {
        "recipe": folder / "recipe.yaml",
        "unlabelled": write_rows(folder / "unlabelled.tsv", unlabelled, ["post"]),
        "negatives": write_rows(folder / "negatives.tsv", general, ["post"]),
    }


@pytest.fixture(scope="package")
def fine_run(folder, accounts, options):
    return exist_ensemble.train(accounts, run=folder / "run", **options)
