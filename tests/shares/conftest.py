from datetime import date, timedelta
from functools import partial

import numpy as np
import pytest
from scipy.special import expit

from tests.tiny import write_rows

HEADER = ["id", "language", "sexist", "sexist_scores.no", "sexist_scores.yes", "category"]
HEADER += [*(f"category_scores.{label}" for label in ("none", "threats", "Prejudiced talk"))]
HEADER += ["text", "Forum", "posted"]
FORUMS = {"big": (0.8, 0.05), "hostile": (0.15, 0.5), "calm": (0.045, 0), "tiny": (0.005, 0.2)}


class Collection:
    """Posts whose labels are known, and the answers of a model that flags too many."""

    def __init__(self, folder, size=2000):
        random, (sizes, shares) = np.random.default_rng(0), np.array([*FORUMS.values()]).T
        forums = random.choice(len(FORUMS), size, p=sizes)
        self.folder, self.forums = folder, np.array([*FORUMS])[forums]
        self.truth = random.random(size) < shares[forums]
        self.scores = expit(1.5 * random.normal(size=size) + 3.5 * self.truth - 1).round(6)
        self.rows = [
            [
                *(f"p{n}", "en", "yes" if p > 0.5 else "no", 1 - p, p),
                *("threats" if p > 0.5 else "none", 1 - p, 0.7 * p, 0.3 * p),
                *(f"post number {n}", self.forums[n], str(date(2024, 1, 1) + timedelta(n % 90))),
            ]
            for n, p in enumerate(self.scores.tolist())
        ]
        self.path = write_rows(folder / "answers.csv", self.rows, HEADER)

    def label(self, id_):
        return "yes" if self.truth[int(id_[1:])] else "no"

    def gold(self, path, numbers):
        return write_rows(path, [[f"p{n}", self.label(f"p{n}")] for n in numbers], ["id", "sexist"])


@pytest.fixture(scope="session")
def posts(tmp_path_factory):
    return Collection(tmp_path_factory.mktemp("collection"))


@pytest.fixture
def sheet(command, posts, tmp_path):
    def call(*options, label=None, rows=None, name="s.xlsx", answers=posts.path):
        assert command("sample", answers, "--out", tmp_path / name, *options)[0] == 0
        return fill(tmp_path / name, label or (lambda id_: {"sexist": posts.label(id_)}), rows)

    return call


@pytest.fixture
def estimated(as_json):
    return partial(as_json, "estimate")


def at_random(size, among=2000):
    return np.random.default_rng(1).permutation(among)[:size]


def covers(item, share):
    return item["low"] <= round(share, 6) <= item["high"]


def fill(path, label, rows=None):
    """Label the first rows of a workbook, as a person would."""
    from openpyxl import load_workbook

    book = load_workbook(path)
    header, *lines = book["Posts"].rows
    names = [cell.value for cell in header]
    for line in lines[:rows]:
        for column, value in label(line[0].value).items():
            line[names.index(column)].value = value
    book.save(path)
    return path
