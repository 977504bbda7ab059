"""A server in a process of its own, on loopback."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def running(*module: str, folder: Path | None = None) -> Iterator[subprocess.Popen]:
    """The process has its `port`. Python looks for the module in `folder` first."""
    command, env = [sys.executable, "-m", *module], os.environ | {"EXIST_API_TOKEN": ""}
    options = {"stderr": subprocess.PIPE, "text": True, "env": env, "cwd": folder}
    with subprocess.Popen(command, **options) as process:
        try:
            said = ""
            while not (line := process.stderr.readline()).startswith("Serving on "):
                said += line
                if not line:
                    raise RuntimeError(f"{module[0]} did not start:\n{said}")
            process.port = int(line.rpartition(":")[2])
            yield process
        finally:
            process.kill()
