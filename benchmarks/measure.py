"""Time one command, and take its peak memory."""

import os
import subprocess
import sys
import tempfile
from typing import NamedTuple


class Result(NamedTuple):
    seconds: float
    gigabytes: float  # of the largest process, or of all together if that was watched

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 3 else 1}f} s, {self.gigabytes:.2f} GB"


class FailedError(Exception):
    pass


# A child's peak starts at its parent's size, so a small process starts the command.
_LAUNCHER = '''
import _thread, os, sys, time
together = 0

def words(path):
    with open(path) as file:
        return file.read().split()

def watch():
    """A page that several processes share counts once."""
    global together
    while True:
        time.sleep(0.05)
        try:
            if workers := words(f"/proc/{pid}/task/{pid}/children"):
                usages = [words(f"/proc/{each}/smaps_rollup") for each in (pid, *workers)]
                together = max(together, sum(int(each[each.index("Pss:") + 1]) for each in usages))
        except (OSError, ValueError):
            pass

began = time.perf_counter()
pid = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
if sys.argv[1] == "True":
    _thread.start_new_thread(watch, ())
_, status, usage = os.wait4(pid, 0)
print("", status, time.perf_counter() - began, max(usage.ru_maxrss, together))
'''


def measure(command: list[str], env: dict[str, str] | None = None, watch_workers: bool = False) -> Result:
    """Watching takes some CPU time from the command."""
    with tempfile.TemporaryFile() as output:
        subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, str(watch_workers), *command],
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
