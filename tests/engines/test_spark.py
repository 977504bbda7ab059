import os
import re
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import exist_ensemble
from tests.conftest import run_process

MANUAL = Path(__file__).parents[2] / "docs/deploying.md"
ON_LOOPBACK = {
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_LOCAL_HOSTNAME": "localhost",
    "PYSPARK_SUBMIT_ARGS": "--master local[1] --conf spark.ui.enabled=false pyspark-shell",
    "PYSPARK_PYTHON": sys.executable,
}


@pytest.mark.spark
def test_the_manuals_example_runs_on_a_local_spark(tmp_path):
    pytest.importorskip("pyspark")
    texts = ["Women belong in the kitchen.", "Hoy hace muy buen tiempo.", None]
    (tmp_path / "posts").mkdir()
    pq.write_table(pa.table({"id": [7, 8, 9], "text": texts}), tmp_path / "posts/0.parquet")
    [example] = re.findall(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    (script := tmp_path / "example.py").write_text(example)
    run_process(sys.executable, script, cwd=tmp_path, env=os.environ | ON_LOOPBACK)
    expected = exist_ensemble.load().predict([text or "" for text in texts])
    assert pq.read_table(tmp_path / "answers").to_pydict() == {
        "id": ["7", "8", "9"],
        "sexist": [each.labels["sexist"] for each in expected],
        "score": pytest.approx([*(each.scores["sexist"]["yes"] for each in expected[:2]), None]),
    }
