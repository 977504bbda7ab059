"""A cluster of two nodes on loopback, whose autoscaler can start a third that claims a GPU.

It prints its address, and lasts until its input closes.
"""

import json
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
os.environ["RAY_raylet_start_wait_time_s"] = "300"  # noqa: SIM112 (on a busy machine)
os.environ["RAY_FAKE_CLUSTER"] = "1"  # the autoscaler's nodes are processes of this machine

import psutil
from ray.autoscaler._private.fake_multi_node import node_provider as fake
from ray.cluster_utils import Cluster

from exist_ensemble.engines.cluster import without_api_server

with socket.create_server(("127.0.0.1", 0)) as free:
    port = free.getsockname()[1]
config = {
    "cluster_name": "tests",
    "max_workers": 1,
    "provider": {
        "type": "external",
        "module": f"{fake.__name__}.FakeMultiNodeProvider",
        "gcs_address": f"127.0.0.1:{port}",
        "head_node_id": fake.FAKE_HEAD_NODE_ID,
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
    },
    "head_node_type": fake.FAKE_HEAD_NODE_TYPE,
    "available_node_types": {
        fake.FAKE_HEAD_NODE_TYPE: {"resources": {"CPU": 1}, "node_config": {}, "max_workers": 0},
        # With no CPU, so that nothing but the wish for a GPU starts it.
        "gpu": {"resources": {"CPU": 0, "GPU": 1, "TPU": 0}, "node_config": {}, "max_workers": 1},
    },
    "auth": {},
    "file_mounts": {},
    "cluster_synced_files": [],
    "idle_timeout_minutes": 5,
    "worker_start_ray_commands": [],
    "worker_setup_commands": [],
}
(file := Path(os.environ["RAY_TMPDIR"], "autoscaler.json")).write_text(json.dumps(config))
node = {"num_cpus": 1, "include_dashboard": False, "resources": {"TPU": 0}}
head_id = dict.fromkeys(
    ("RAY_OVERRIDE_NODE_ID_FOR_TESTING", "RAY_CLOUD_INSTANCE_ID"), fake.FAKE_HEAD_NODE_ID
)
with without_api_server():
    cluster = Cluster()
    cluster.add_node(**node, gcs_server_port=port, autoscaling_config=str(file), env_vars=head_id)
    cluster.add_node(**node)
print(cluster.address, flush=True)  # noqa: T201
sys.stdin.read()
started = psutil.Process().children(recursive=True)
cluster.shutdown()
for process in started:  # the autoscaler leaves its own
    with suppress(psutil.Error):
        process.kill()
