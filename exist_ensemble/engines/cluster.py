"""Joining or starting a Ray cluster, and two Ray Data pipelines."""

import logging
import math
import os
import pickle
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from typing import Any
from unittest.mock import patch

from exist_ensemble.engines.pool import Pool
from exist_ensemble.errors import ExistError, first_line
from exist_ensemble.progress import progress_bar

_OBJECT_STORE_BYTES = 2**30
_MOST_TASKS = 2000  # more files than this share tasks

Task = tuple[str, Any]
"""What is being done, as a message would say it, and what it is done to."""
Attempting = Callable[[str], AbstractContextManager[None]]
"""It surrounds each task and bounds its retries, of which Ray Data would make any number."""
_Row = dict[str, Any]


@contextmanager
def connected() -> Iterator[bool]:
    """To the cluster in RAY_ADDRESS, and then it yields True, or to one that ends with it."""
    address = os.environ.get("RAY_ADDRESS") or "local"
    if "://" in address:
        raise ExistError(
            "RAY_ADDRESS should be HOST:PORT or auto, since Ray Data runs on the cluster itself. "
            "Give the command on one of its nodes, or through `ray job submit`."
        )
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Or Ray exchanges 127.0.0.1 for the machine's outside address, on Linux too. It is read at
    # import. A driver that joins a cluster takes its node's address, whatever this says.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    if address == "local":
        os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"  # it would install the packages anew
        os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112 (as one process, not last in line)
        # Or any user of this machine could run code on the cluster.
        os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    else:  # one attempt, where Ray would try a wrong address for a quarter of an hour
        os.environ.setdefault("RAY_gcs_server_port_wait_time_s", "1")
    import ray.data

    try:
        _init(address)
        _configure()
        with redirect_stdout(sys.stderr):  # where Ray would tell of a lost node
            yield address != "local"
    except ray.exceptions.RayError as error:
        cause = first_line(getattr(error, "cause", None) or error)
        raise ExistError(
            f"Ray stopped the job: {cause}", "Repeat the command; it continues where it stopped."
        ) from error
    finally:
        ray.shutdown()


def without_api_server() -> Any:
    """Even with no dashboard and no usage statistics, that process asks the clouds' metadata
    addresses where it runs. Ray has no option to leave it out, and prediction needs none of it."""
    return patch("ray._private.node.Node.start_api_server")


def mapped(
    function: Callable[[Any], Any], tasks: Sequence[Task], attempting: Attempting
) -> Iterator[Any]:
    """In order, so that the first file's error is the one that is raised."""
    dataset = _dataset(tasks)
    dataset.context.execution_options.preserve_order = True
    dataset = dataset.map(partial(_call, function, attempting))
    with progress_bar() as bar:
        yield from bar.track(_results(dataset), len(tasks), description="reading")


def piped(
    tasks: Sequence[Task],
    read: Callable[[Any], Iterable[Task]],
    worker: Callable[[Any], Any],
    pool: Pool,
    attempting: Attempting,
) -> Iterator[Any]:
    """`worker`'s result for all that `read` yields for each task, in any order."""
    from ray.data import ActorPoolStrategy

    # Readers are actors too: on a full node, Ray would start a new process for every task.
    readers = min(len(tasks), math.ceil(pool.workers / 2))
    dataset = _dataset(tasks).flat_map(
        _Reading,
        fn_constructor_args=[read, attempting],
        compute=ActorPoolStrategy(size=readers, max_tasks_in_flight_per_actor=1),
        num_cpus=0,  # the workers hold every core, and would wait for ever
    )
    dataset = dataset.map(
        _Working,
        fn_constructor_args=[worker, attempting, pool.threads],
        compute=ActorPoolStrategy(
            min_size=pool.workers, max_size=pool.most_workers, max_tasks_in_flight_per_actor=1
        ),
        num_cpus=pool.threads,
        num_gpus=pool.gpus,
    )
    return _results(dataset)


def _init(address: str) -> None:
    import ray

    own: dict[str, Any] = {
        "include_dashboard": False,
        "object_store_memory": _OBJECT_STORE_BYTES,
        "resources": {"TPU": 0},  # or a machine that has one asks Google's metadata server
    }
    options = own if address == "local" else {}
    try:
        with without_api_server() if options else nullcontext():
            ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False, **options)
    except Exception as error:  # some of Ray's are of no narrower class
        action = "start a local cluster" if options else f"join RAY_ADDRESS={address}"
        raise ExistError(f"Ray cannot {action}: {first_line(error)}") from error


def _configure() -> None:
    from ray.data import DataContext

    context = DataContext.get_current()
    context.target_max_block_size = 1  # so that each shard goes its own way as soon as it is read
    context.autoscaling_config.actor_pool_util_upscaling_threshold = 1  # one task is a full load
    context.execution_no_progress_timeout_s = -1  # one large file may take hours to check
    context.max_consecutive_actor_init_deaths = 5  # as when a node is lost while workers start
    context.issue_detectors_config.detectors = []  # they need the API server
    context.enable_progress_bars = context.print_on_execution_start = False
    for handler in logging.getLogger("ray.data").handlers:
        if handler.name == "console":  # its log files still have everything
            handler.setLevel(logging.CRITICAL)


@dataclass
class _Reading:
    read: Callable[[Any], Iterable[Task]]
    attempting: Attempting

    def __call__(self, row: _Row) -> Iterator[_Row]:
        try:
            with self.attempting(row["action"]):
                yield from starmap(_row, self.read(_value(row)))
        except ExistError as error:
            yield _row(row["action"], error)


class _Working:
    def __init__(self, worker: Callable[[Any], Any], attempting: Attempting, threads: int) -> None:
        os.environ["OMP_NUM_THREADS"] = str(threads)  # for torch, which is imported later
        self._call = partial(_call, worker, attempting)

    def __call__(self, row: _Row) -> _Row:
        return self._call(row)


def _call(function: Callable[[Any], Any], attempting: Attempting, row: _Row) -> _Row:
    try:
        with attempting(row["action"]):
            return _row(row["action"], function(_value(row)))
    except ExistError as error:
        return _row(row["action"], error)


def _row(action: str, value: object) -> _Row:
    """A user's error travels as a value, since Ray would wrap it in its own."""
    return {
        "action": action.encode(errors="backslashreplace").decode(),
        "value": pickle.dumps(value),
    }


def _value(row: _Row) -> Any:
    if isinstance(value := pickle.loads(row["value"]), ExistError):
        raise value
    return value


def _dataset(tasks: Sequence[Task]) -> Any:
    import ray.data

    rows = [*starmap(_row, tasks)]
    return ray.data.from_items(rows, override_num_blocks=min(len(rows), _MOST_TASKS))


def _results(dataset: Any) -> Iterator[Any]:
    for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        yield from map(_value, batch.to_pylist())
