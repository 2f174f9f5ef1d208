"""The processes of one run. They are known by a variable that they inherit, so daemons count too."""

import contextlib
import os
import signal
import subprocess
import time
from typing import Any, List

from gpuwhy_agent import tools
from gpuwhy_agent.startup import RUN_VARIABLE

_PROFILERS = ("nsys", "nvprof", "ncu", "Qdstrm", "nv-nsight")
GRACE_S = 5.0


def of_run(folder: str) -> List[int]:
    marker = f"\0{RUN_VARIABLE}={folder}\0"
    pids = [name for name in os.listdir("/proc") if name.isdigit()] if os.path.isdir("/proc") else []
    return [int(pid) for pid in pids if marker in "\0" + tools.text_of(f"/proc/{pid}/environ")]


def of_program(folder: str) -> List[int]:
    return [pid for pid in of_run(folder) if not tools.text_of(f"/proc/{pid}/comm").startswith(_PROFILERS)]


def end_all(folder: str, first: "subprocess.Popen[Any]") -> None:
    """Ask, and then force."""
    for number in (signal.SIGTERM, getattr(signal, "SIGKILL", signal.SIGTERM)):
        for pid in {*of_run(folder), *([first.pid] if first.poll() is None else [])}:
            with contextlib.suppress(OSError):
                os.kill(pid, number)
        deadline = time.monotonic() + GRACE_S
        while (first.poll() is None or of_run(folder)) and time.monotonic() < deadline:
            time.sleep(0.05)
