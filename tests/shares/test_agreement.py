import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from exist_ensemble.shares.reliability import reliability
from tests.shares.conftest import fill
from tests.tiny import write_rows


def test_alpha_is_that_of_krippendorffs_worked_example():
    """From "Computing Krippendorff's alpha-reliability" (2011): four coders, with gaps."""
    coders = ["123321412..", "1233224125.", ".3332342251", "12332441251"]
    codes = np.array([[-1 if cell == "." else int(cell) for cell in own] for own in coders]).T
    found = reliability(codes)
    assert (found.alpha, found.kappa) == (pytest.approx(0.743, abs=5e-4), None)


def test_alphas_interval_covers_the_truth():
    random, chance = np.random.default_rng(0), 2 * 0.18 * 0.82  # 0.1 is true, and 0.1 slips
    found = [
        reliability(1 * ((random.random((150, 1)) < 0.1) ^ (random.random((150, 2)) < 0.1)))
        for _ in range(200)
    ]
    assert np.mean([each.low <= 1 - 0.18 / chance <= each.high for each in found]) > 0.92


def test_two_coders_are_compared_and_their_settled_labels_estimated(
    command, estimated, refusal, posts, sheet, tmp_path
):
    def careless(id_):
        return {"sexist": "Y" if (posts.label(id_) == "yes") != id_.endswith("0") else "n"}

    first, second = sheet("--size", 200), sheet("--size", 200, label=careless, name="ben.xlsx")
    out = tmp_path / "disputed.xlsx"
    [(task, found)] = json.loads(
        command("agreement", first, second, "--json", "--out", out)[1]
    ).items()
    own, other = pd.read_excel(first)["sexist"] == "yes", pd.read_excel(second)["sexist"] == "Y"
    assert (task, [*found]) == ("sexist", ["posts", "agreement", "kappa", "alpha", "low", "high"])
    expected = [200, (own == other).mean(), cohen_kappa_score(own, other)]
    assert [*found.values()][:3] == pytest.approx(expected, abs=1e-6)
    assert f"Posts to settle: {(own != other).sum()}." in command("agreement", first, second)[1]

    both = ("--gold", first, "--gold", second)
    assert "Settle it" in refusal("estimate", posts.path, *both)
    fill(out, lambda id_: {"sexist": posts.label(id_)})
    assert estimated(posts.path, *both, "--gold", out) == estimated(posts.path, "--gold", first)
    assert "coders' own files" in refusal("estimate", posts.path, "--gold", out)
    assert "would be lost" in refusal("agreement", first, second, "--out", out)


@pytest.mark.parametrize(
    ("rows", "message"),
    [([[1, "other", "no"]], "another text"), ([[2, "a", "no"]], "no id in common")],
)
def test_labels_for_other_posts_are_refused(refusal, tmp_path, rows, message):
    header = ["id", "text", "sexist"]
    first = write_rows(tmp_path / "a.csv", [[1, "a", "yes"]], header)
    assert message in refusal("agreement", first, write_rows(tmp_path / "b.csv", rows, header))
    assert "different files" in refusal("agreement", first, first)
