import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from exist_ensemble import ExistError, estimate, sample
from tests.shares.conftest import covers

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_python_gives_what_the_commands_give(estimated, posts, sheet):
    answers = pd.read_csv(posts.path)
    drawn = sample(answers, size=200)
    labelled = drawn.assign(sexist=drawn["id"].map(posts.label))
    expected = estimated(posts.path, "--gold", sheet("--size", 200), "--by", "forum")
    pd.testing.assert_frame_equal(
        estimate(answers, gold=labelled, by="forum"), pd.DataFrame(expected)
    )
    with pytest.raises(ExistError, match="pass time="):
        estimate(answers, gold=labelled, trend=True)


def test_without_ids_the_index_follows_a_post_through_a_sort(posts):
    answers = pd.read_csv(posts.path).drop(columns="id")
    drawn = sample(answers, size=200, where={"forum": "big"})
    drawn["sexist"] = posts.truth[drawn.index]
    found = estimate(answers.sort_values("posted"), drawn, where={"forum": ["big"]})
    assert covers(found.iloc[0], posts.truth[posts.forums == "big"].mean())


def test_the_notebook_goes_from_an_export_to_a_figure(monkeypatch, tmp_path):
    monkeypatch.chdir(shutil.copytree(EXAMPLES, tmp_path / "examples"))
    monkeypatch.setenv("MPLBACKEND", "agg")
    cells, names = json.loads(Path("study.ipynb").read_bytes())["cells"], {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        exec("".join(cell["source"]), names)
    truth = (pd.read_csv("forum-labels.csv")["sexist"] == "yes").mean()
    assert covers(names["shares"].iloc[0], truth)
    assert Path("shares.pdf").read_bytes().startswith(b"%PDF")
    assert Path("runs/mine/run.json").exists()
