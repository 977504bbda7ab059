"""On real clusters, which the tests start on loopback."""

import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pyarrow.parquet as pq
import pytest

from tests.conftest import COMMAND, run_process
from tests.tiny import keyword_rows, write_rows

DEADLY = """
import os, sys
from exist_ensemble.engines import cluster, output

folder = output.OutputFolder(sys.argv[1])
with folder.opened(), cluster.connected():
    list(cluster.mapped(os._exit, [("checking deadly.csv", 1)], folder.attempting))
"""
WANTING_A_GPU = """
from exist_ensemble.engines import cluster, pool

with cluster.connected() as may_grow:
    gpus = [pool.pool(9, lambda: wants, may_grow).gpus for wants in (False, True)]
print(*gpus)
"""


@pytest.fixture(scope="module")
def environment():
    with TemporaryDirectory() as folder:  # pytest's own are too long for a socket's path
        usual = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        yield usual | {"RAY_TMPDIR": folder, "OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def two_nodes(environment):
    """The cluster's process, and the environment that joins it."""
    own = environment | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    with started(sys.executable, Path(__file__).with_name("two_nodes.py"), env=own) as cluster:
        address = cluster.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield cluster, own | {"RAY_ADDRESS": address}


@contextmanager
def started(*command, **options):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([*map(str, command)], text=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()


def wait_for(condition, process):
    deadline = time.monotonic() + 600
    while not (found := condition()):
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def descendants(process):
    """Each with its command line, in which Ray's workers say what they are."""
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            yield child, " ".join(child.cmdline())


def written(out):
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in out.glob("part-*")}


def test_a_local_cluster_stays_on_loopback_and_answers_as_one_process(
    command, environment, saved, tmp_path
):
    for name, digit in (("a", 1), ("b", 2)):
        rows = f"{digit}.1E+18,Good morning to you all\n{digit}.2E+18,Hoy llueve mucho\n"
        saved(f"id,text\n{rows}", f"posts/{name}.csv")
    posts, out, hosts, programs = tmp_path / "posts", tmp_path / "out", set(), set()
    arguments = ["predict", posts, "--engine", "ray", "--out", out]
    with started(*COMMAND, *arguments, env=environment, stderr=subprocess.PIPE) as driver:
        wait_for(lambda: [*out.glob(".partial/*.attempt")] or written(out), driver)
        for child, line in [(psutil.Process(driver.pid), ""), *descendants(driver)]:
            programs.add(line)
            with suppress(psutil.Error):
                hosts |= {end.ip for c in child.net_connections() for end in c[3:5] if end}
        printed, said = driver.communicate()
    assert (driver.returncode, printed) == (0, f"{out}\n")
    assert hosts
    assert all(ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts), hosts
    assert any("raylet" in line for line in programs)
    assert not any("dashboard.py" in line for line in programs)
    said = re.sub(r"(.*has constructor arguments in the object store|predicting: ).*\n", "", said)
    assert command("predict", posts, "--out", tmp_path / "one.parquet")[2].startswith(said)
    assert "were rounded" in said
    ours, one = pq.read_table(out), pq.read_table(tmp_path / "one.parquet")
    assert ours.schema == one.schema
    assert ours.select(["id", "language"]) == one.select(["id", "language"])


def test_no_row_is_lost_or_doubled_when_a_worker_and_then_the_driver_are_killed(
    command, two_nodes, words_run, tmp_path
):
    cluster, environment = two_nodes
    rows, posts, out = keyword_rows(2600), tmp_path / "posts", tmp_path / "out"
    posts.mkdir()
    write_rows(posts / "00.tsv", rows[:4200])  # of two shards
    for index in range(50):
        write_rows(posts / f"{index + 1:02}.tsv", rows[4200 + 20 * index :][:20])
    common = ["predict", posts, "--run", words_run, "--column", "id="]
    arguments = [*COMMAND, *common, "--engine", "ray", "--out", out]
    with started(*arguments, env=environment) as driver:
        wait_for(lambda: written(out), driver)
        workers = [child for child, line in descendants(cluster) if "_Working" in line]
        assert workers
        for worker in workers:
            worker.kill()
        before = len(written(out))
        wait_for(lambda: len(written(out)) > before + 2, driver)
        driver.kill()
    finished = written(out)
    assert len(finished) < 52
    assert "only some of its answers" in command("estimate", out)[2]
    assert "Kept the answers" in run_process(*arguments, env=environment).stderr
    assert finished.items() < written(out).items()
    assert command(*common, "--out", tmp_path / "one.parquet")[0] == 0
    assert pq.read_table(out) == pq.read_table(tmp_path / "one.parquet")


def test_a_file_that_kills_its_checking_task_stops_the_job_and_is_named(two_nodes, tmp_path):
    command = [sys.executable, "-c", DEADLY, tmp_path]
    done = subprocess.run(command, env=two_nodes[1], capture_output=True, text=True, timeout=600)
    assert "5 workers died while checking deadly.csv" in done.stderr


def test_a_gpu_node_is_started_for_a_run_that_can_use_one(two_nodes):
    assert run_process(sys.executable, "-c", WANTING_A_GPU, env=two_nodes[1]).stdout == "0 1\n"
