"""Time one command, and take its peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Result(NamedTuple):
    seconds: float
    gigabytes: float  # of the largest process

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 3 else 1}f} s, {self.gigabytes:.2f} GB"


class FailedError(Exception):
    pass


def measure(command: list[str], env: dict[str, str] | None = None) -> Result:
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=os.environ | (env or {})
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0)
        said = output.read()
    if status or b"ERROR:" in said or b"SKIPPED" in said:
        raise FailedError(f"{command[0]} failed: {said[-500:].decode(errors='replace')}")
    return Result(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)
