"""Time one command, and take its peak memory."""

import os
import subprocess
import sys
import tempfile
from typing import NamedTuple


class Result(NamedTuple):
    seconds: float
    gigabytes: float  # of the largest process

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 3 else 1}f} s, {self.gigabytes:.2f} GB"


class FailedError(Exception):
    pass


# A child's peak starts at its parent's size, so a small process starts the command.
_LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", status, time.perf_counter() - began, usage.ru_maxrss)
"""


def measure(command: list[str], env: dict[str, str] | None = None) -> Result:
    with tempfile.TemporaryFile() as output:
        subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=os.environ | (env or {}),
            check=True,
        )
        output.seek(0)
        said, status, seconds, peak = output.read().rsplit(b" ", 3)
    if int(status) or b"ERROR:" in said or b"SKIPPED" in said:
        raise FailedError(f"{command[0]} failed: {said[-500:].decode(errors='replace')}")
    return Result(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e9)
