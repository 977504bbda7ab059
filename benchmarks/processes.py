"""Time a whole Python process, from its start to its exit."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float
    """Its peak resident memory."""
    output: str


def measure(module: str, *arguments: object) -> Measured:
    start = time.perf_counter()
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return Measured(time.perf_counter() - start, usage.ru_maxrss / 1024, output)
