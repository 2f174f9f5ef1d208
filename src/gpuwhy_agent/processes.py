"""The processes of one run. They are known by a variable that they inherit, so daemons count too."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from typing import Any, List, Optional, Set

from gpuwhy_agent import runs, tools
from gpuwhy_agent.startup import ARCHIVE, RUN_VARIABLE

_PROFILERS = ("nsys", "nvprof", "ncu", "Qdstrm", "nv-nsight")
GRACE_S = 5.0


def of_run(folder: str) -> List[int]:
    marker = f"\0{RUN_VARIABLE}={folder}\0"
    pids = [name for name in os.listdir("/proc") if name.isdigit()] if os.path.isdir("/proc") else []
    return [int(pid) for pid in pids if marker in "\0" + tools.text_of(f"/proc/{pid}/environ")]


def of_program(folder: str) -> List[int]:
    return [pid for pid in of_run(folder) if not tools.text_of(f"/proc/{pid}/comm").startswith(_PROFILERS)]


def end_all(folder: str, first: "Optional[subprocess.Popen[Any]]" = None) -> None:
    """Ask, and then force."""

    def left() -> Set[int]:
        return {*of_run(folder), *([first.pid] if first and first.poll() is None else [])}

    for number in (signal.SIGTERM, getattr(signal, "SIGKILL", signal.SIGTERM)):
        for pid in left():
            with contextlib.suppress(OSError):
                os.kill(pid, number)
        deadline = time.monotonic() + GRACE_S
        while left() and time.monotonic() < deadline:
            time.sleep(0.05)


def end_orphans(folder: str) -> None:
    """The program first, so that its profiler can write what it has. Until then the run cannot be fetched."""
    with contextlib.suppress(OSError), open(os.path.join(folder, runs.SUPERVISOR), "w") as file:
        file.write(str(os.getpid()))
    for pid in of_program(folder):
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGTERM)
    deadline = time.monotonic() + 2 * GRACE_S
    while of_run(folder) and time.monotonic() < deadline:
        time.sleep(0.1)
    end_all(folder)
    os.remove(os.path.join(folder, runs.SUPERVISOR))


class Guard:
    """A process that ends the run if we die without dismissing it, as after `kill -9`."""

    _CODE = (
        "import os, sys\n"
        "if not os.read(0, 1):\n"
        "    sys.path.insert(0, sys.argv[1]); from gpuwhy_agent import processes; processes.end_orphans(sys.argv[2])"
    )

    def __init__(self, folder: str) -> None:
        command = [sys.executable, "-I", "-S", "-c", self._CODE, os.path.join(folder, ARCHIVE), folder]
        nowhere = subprocess.DEVNULL
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True
        )

    def dismiss(self) -> None:
        self._process.communicate(b".")
