"""An object store and two Ray nodes, in network namespaces that reach only each other."""

import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import STDOUT

from exist_ensemble.engines.cluster import without_api_server

ADDRESSES = {"store": "10.77.0.1", "head": "10.77.0.2", "second": "10.77.0.3"}
S3, METRICS = f"{ADDRESSES['store']}:8333", f"{ADDRESSES['store']}:9327"

_STARTED = "The node has started."


@dataclass(frozen=True)
class Hosts:
    folder: Path
    """For their data and logs. The namespaces are named after it."""

    def command(self, host: str, *words: object) -> list[str]:
        return ["ip", "netns", "exec", self._name(host), *map(str, words)]

    def processes(self, host: str) -> list[int]:
        return [*map(int, _ip(f"netns pids {self._name(host)}").split())]

    def lose(self, host: str) -> None:
        """Its link goes first, so that the others hear nothing, as when a machine loses power."""
        _ip(f"-n {self._name(host)} link set eth0 down")
        self._stop(host)

    @contextmanager
    def connected(self) -> Iterator[None]:
        made, store = [], self._name("store")
        try:
            for host, address in ADDRESSES.items():
                _ip(f"netns add {(name := self._name(host))}")
                made.append(host)
                if host == "store":
                    _ip(f"-n {store} link add eth0 type bridge")
                else:
                    _ip(f"-n {store} link add {host} type veth peer name eth0 netns {name}")
                    _ip(f"-n {store} link set {host} master eth0 up")
                _ip(f"-n {name} address add {address}/24 dev eth0")
                _ip(f"-n {name} link set eth0 up")
                _ip(f"-n {name} link set lo up")
            yield
        finally:
            for host in made:
                self._stop(host)
                _ip(f"netns delete {self._name(host)}")

    def start_store(self, weed: str) -> None:
        (data := self.folder / "store").mkdir()
        options = f"""-ip={ADDRESSES["store"]} -dir={data} -s3 -metricsPort={METRICS[-4:]}
            -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=40
            -filer.localSocket={data}/filer.sock -s3.localSocket={data}/s3.sock"""
        self._start("store", weed, "server", *options.split())

    def start_node(self, host: str) -> None:
        node = self._start(host, sys.executable, "-m", __name__, host)
        log = self.folder / f"{host}.log"
        wait_for(lambda: node.poll() is not None or _STARTED in log.read_text())
        if node.poll() is not None:
            raise RuntimeError(log.read_text())

    def environment(self) -> dict[str, str]:
        """With keys of its own, and nothing that would look for a cloud or report to anyone."""
        usual = ("PATH", "PYTHONPATH", "HOME", "LANG")
        return {name: os.environ[name] for name in usual if name in os.environ} | {
            "AWS_ACCESS_KEY_ID": secrets.token_hex(8),
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(),
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "RAY_ADDRESS": f"{ADDRESSES['head']}:6379",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or it looks for a route to the outside
            "RAY_TMPDIR": str(self.folder),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_raylet_start_wait_time_s": "300",  # on a busy machine
            "RAY_agent_register_timeout_ms": "300000",
            "RAY_worker_niceness": "0",
            "OMP_NUM_THREADS": "1",
            "PYTHONUNBUFFERED": "1",
        }

    def _start(self, host: str, *words: object) -> subprocess.Popen[bytes]:
        with (self.folder / f"{host}.log").open("w") as log:
            return subprocess.Popen(self.command(host, *words), stdout=log, stderr=STDOUT)

    def _stop(self, host: str) -> None:
        while processes := self.processes(host):
            for process in processes:
                with suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)

    def _name(self, host: str) -> str:
        return f"{self.folder.name}-{host}"


def run_node(host: str) -> None:
    """As `ray start --block`, but with no process that asks a cloud's metadata server."""
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    role = (
        {"gcs_server_port": 6379} if host == "head" else {"gcs_address": os.getenv("RAY_ADDRESS")}
    )
    size = {"num_cpus": 1, "object_store_memory": 2**28, "resources": {"TPU": 0}}
    options = RayParams(node_ip_address=ADDRESSES[host], include_dashboard=False, **role, **size)
    with without_api_server():
        Node(options, head=host == "head")
    print(_STARTED)
    signal.pause()


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 600
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.5)


def _ip(words: str) -> str:
    return subprocess.check_output(["ip", *words.split()], text=True)


if __name__ == "__main__":
    run_node(sys.argv[1])
