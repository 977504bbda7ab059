import json

import numpy as np
import pandas as pd
import pytest

from exist_ensemble import ExistError
from exist_ensemble.data.files.vectors import read_embeddings, read_probabilities
from exist_ensemble.tasks import tasks_on

VECTORS = {"07": [0.5, -1.0], "8": [2.0, 0.001]}
TASK1, TASK2, TASK3 = tasks_on("videos").values()


def as_lists(vectors):
    return {id_: pytest.approx(vector.tolist()) for id_, vector in vectors.items()}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,0,1\n07,0.5,-1\n8,2,1e-3\n"),
        ("a.csv", ",id_EXIST,lang,task1,0,1\n0,07,es,1,0.5,-1\n1,8,en,0,2,0.001\n"),
        ("a.csv", "Vectors\r\n\r\nY;ID;X\r\n-1;07;0,5\r\n0,001;8;2\r\n"),
        ("a.csv", 'id,video,clip\n07,a.mp4,"[0.5, -1]"\n8,b.mp4,"[2.\n 1.e-03]"\n'),
        ("a.json", json.dumps(VECTORS)),
        ("a.json", json.dumps({id_: {"clip": vector} for id_, vector in VECTORS.items()})),
        ("a.jsonl", '{"id": "07", "v": [[0.5, -1]]}\n{"id": 8, "v": [[2, 0.001]]}\n'),
        ("a.csv", "id,note,x,y\n07,seen,0.5,-1\n8.0,,2,0.001\n"),
    ],
    ids=range(8),
)
def test_embeddings_as_people_write_them(saved, name, content):
    assert as_lists(read_embeddings([saved(content, name)])) == VECTORS


def test_embeddings_from_numpy_and_parquet(tmp_path):
    np.savez(tmp_path / "a.npz", ids=[*VECTORS], vectors=np.array([*VECTORS.values()], "f"))
    np.savez(tmp_path / "b.npz", **{id_: [vector] for id_, vector in VECTORS.items()})
    pd.DataFrame({"id": [*VECTORS], "v": [*VECTORS.values()]}).to_parquet(tmp_path / "c.parquet")
    for file in tmp_path.iterdir():
        assert as_lists(read_embeddings([file])) == VECTORS


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (["a,b\n1,2\n"], "no 'id' column"),
        (["id\n1\n"], "expected some finite numbers"),
        (["id,a\n1,\n2,3\n"], "line 2: expected numbers under 'a'"),
        (["id,a\n1,2\n2,nan\n"], "id 2: expected 1 finite numbers"),
        (["id,a\n1,2\n1,2\n"], "duplicate id"),
        (["id,a\n1,[1 2]\n2,[1]\n"], "id 2: expected 2 finite numbers.*found 1"),
        (["id,a\n1,[1 ... 2]\n"], "expected numbers"),
        (["id,a\n1,2\n", "id,b\n2,2\n"], "differ in 'a', 'b'"),
        (["id,a\n1,2\n", "id,a\n1,3\n"], "other numbers than an earlier file"),
    ],
)
def test_bad_embeddings_are_named(saved, contents, message):
    with pytest.raises(ExistError, match=message):
        read_embeddings([saved(content, f"{n}.csv") for n, content in enumerate(contents)])


def test_nothing_is_unpickled(tmp_path, saved):
    np.savez(tmp_path / "a.npz", ids=np.array(["1"], object), vectors=[[1]])
    for file in (tmp_path / "a.npz", saved("text", "b.npz"), saved("", "c.pt")):
        with pytest.raises(ExistError, match=r"numpy\.savez"):
            read_embeddings([file])


@pytest.mark.parametrize(
    ("task", "name", "content", "wanted"),
    [
        (TASK1, "a.csv", "id,yes\n1,0.75\n", [0.25, 0.75]),
        (TASK1, "a.csv", "id;YES;NO\n1;0,75;0,25\n", [0.25, 0.75]),
        (TASK1, "a.csv", "id,task1_scores.NO,task1_scores.YES\n1,0.25,0.75\n", [0.25, 0.75]),
        (TASK2, "a.csv", "id,NO,DIRECT,JUDGEMENTAL\n1,0.6,0.1,0.3\n", [0.25, 0.75]),
        (TASK2, "a.csv", "id,DIRECT,JUDGEMENTAL\n1,0.25,0.75\n", [0.25, 0.75]),
        (TASK2, "a.json", '{"1": {"task2_scores": {"NO": 1}}}', [0.5, 0.5]),
        (
            TASK3,
            "task3_3_soft_us_1",
            '[{"id": "1", "value": {"NO": 0.5, "OBJECTIFICATION": 0.4, "SEXUAL-VIOLENCE": 0.6}}]',
            [0, 0, 0.8, 1, 0],
        ),
    ],
    ids=range(7),
)
def test_probabilities_are_those_under_the_parent(saved, task, name, content, wanted):
    assert as_lists(read_probabilities([saved(content, name)], task, "videos")) == {"1": wanted}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,task1\n1,YES\n", "no probabilities for task1"),
        ("id,YES\n1,3.2\n", "from 0 to 1"),
        ("id,task1_scores.YES\n1,0.7\n", "sum to 1"),
    ],
)
def test_bad_probabilities_are_named(saved, content, message):
    with pytest.raises(ExistError, match=message):
        read_probabilities([saved(content)], TASK1, "videos")
