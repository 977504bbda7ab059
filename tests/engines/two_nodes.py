"""A cluster of two nodes on loopback. It prints its address, and lasts until its input closes."""

import os
import sys

os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}

from ray.cluster_utils import Cluster

from exist_ensemble.engines.cluster import without_api_server

with without_api_server():
    cluster = Cluster()
    for _ in range(2):
        cluster.add_node(num_cpus=1, include_dashboard=False, resources={"TPU": 0})
print(cluster.address, flush=True)  # noqa: T201
sys.stdin.read()
cluster.shutdown()
