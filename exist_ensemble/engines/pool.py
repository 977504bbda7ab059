"""How many workers a cluster has room for, and asking its autoscaler for a GPU."""

import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from exist_ensemble.progress import log

MOST_THREADS = 4  # a worker reads and routes on one thread, so more would wait for it

# In seconds. An autoscaler looks at what is asked for every five.
_UNTIL_LAUNCH, _UNTIL_NODE = 30, 30 * 60


@dataclass(frozen=True)
class Pool:
    workers: int
    threads: int
    gpus: int
    """Each worker's, like the threads."""
    most_workers: int
    """Should the cluster grow."""


def pool(shards: int, uses_gpu: Callable[[], bool], may_grow: bool) -> Pool:
    on_gpus = (_has_gpu() or may_grow) and uses_gpu() and (_has_gpu() or _gets_gpu())
    nodes = _nodes()
    return pool_on(nodes, shards, on_gpus and any(node.get("GPU") for node in nodes))


def pool_on(nodes: Sequence[Mapping[str, float]], shards: int, on_gpus: bool) -> Pool:
    """A worker for each GPU, or else as many as leave no core idle."""
    sizes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes]
    if on_gpus:
        threads = max(1, min(MOST_THREADS, *(cpus // gpus for cpus, gpus in sizes if gpus)))
    else:
        threads = max(n for n in range(1, MOST_THREADS + 1) if not any(c % n for c, _ in sizes))
    if (given := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(given):
        threads = min(int(given), max(1, *(cpus for cpus, gpus in sizes if gpus or not on_gpus)))
    room = sum(min(cpus // threads, gpus if on_gpus else cpus) for cpus, gpus in sizes)
    return Pool(max(1, min(room, shards)), threads, int(on_gpus), shards)


def _nodes() -> list[dict[str, float]]:
    import ray

    return [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]


def _has_gpu() -> bool:
    return any(node.get("GPU") for node in _nodes())


def _gets_gpu() -> bool:
    """Ray does not say which nodes its autoscaler could start, so one can only ask and wait."""
    from ray.util import placement_group, remove_placement_group

    log.info("No node has a GPU. Asking the cluster for one.")
    request, start = placement_group([{"GPU": 1}]), time.monotonic()
    deadline = start + _UNTIL_LAUNCH
    try:
        while not _has_gpu() and time.monotonic() < min(deadline, start + _UNTIL_NODE):
            if _is_launching():
                deadline = time.monotonic() + _UNTIL_LAUNCH
            time.sleep(1)
    finally:
        remove_placement_group(request)
    if not (has_gpu := _has_gpu()):
        log.info("None came, so the workers use CPUs.")
    return has_gpu


def _is_launching() -> bool:
    """Each of Ray's two autoscalers reports in its own place."""
    import ray
    from ray.autoscaler.v2.sdk import get_cluster_status
    from ray.experimental.internal_kv import _internal_kv_get

    first = json.loads(_internal_kv_get("__autoscaling_status") or "{}").get("autoscaler_report")
    status = first or vars(get_cluster_status(ray.get_runtime_context().gcs_address))
    return bool(status.get("pending_launches") or status.get("pending_nodes"))
