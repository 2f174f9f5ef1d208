"""Run torch.profiler in bounded memory, and put ranges in its trace so that they share the clock of the CUDA events.

The profiler holds every event until it stops, and does not say how many it has. So whenever the process has grown by
a step, the trace so far is written out. Its size tells whether the growth was the profiler's or the program's.
"""

import contextlib
import os
import sys
import warnings
from typing import Any, List, Tuple

from gpuwhy_agent.hostlog import HostLog

STEP_BYTES = 128 << 20
MAX_TRACE_BYTES = 256 << 20
_open = open  # a program's tests may put a mock in its place


def _resident_bytes() -> int:
    """Without mapped files, such as CUDA's libraries."""
    try:
        with _open("/proc/self/statm") as file:
            _, resident, of_files = map(int, file.read().split()[:3])
    except OSError:
        return 0
    return (resident - of_files) * os.sysconf("SC_PAGE_SIZE")


def is_at_rest() -> bool:
    """A profiler cannot start or stop during a backward pass, or while a CUDA graph is captured."""
    torch: Any = sys.modules["torch"]
    if getattr(torch._C, "_current_graph_task_id", lambda: -1)() != -1:
        return False
    return not (torch.cuda.is_initialized() and getattr(torch.cuda, "is_current_stream_capturing", bool)())


class TorchSink:
    """It must be started and stopped by one thread, and sees only that thread's ranges."""

    def __init__(self, folder: str, memory: bool) -> None:
        self._torch: Any = sys.modules["torch"]
        self._path = os.path.join(folder, f"torch-{os.getpid()}")
        self._open: List[Tuple[str, Any]] = []
        self._pieces = self._written_bytes = 0
        self._first_bytes, self._is_on = _resident_bytes(), False
        __import__("torch.profiler")
        self._options = {"record_shapes": True, "profile_memory": memory}
        with contextlib.suppress(
            AttributeError, TypeError
        ):  # older versions do not record what a sync waits for
            experimental = self._torch._C._profiler._ExperimentalConfig(enable_cuda_sync_events=True)
            self._options["experimental_config"] = experimental
        self._start()
        _open(self._path + ".busy", "w").close()

    def _start(self) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they are no part of the program's output
            self._profiler = self._torch.profiler.profile(**self._options)
            self._profiler.__enter__()
        # A program that keeps growing by itself is interrupted less and less often.
        now_bytes = _resident_bytes()
        own_growth = now_bytes - self._first_bytes if self._written_bytes < STEP_BYTES // 8 else 0
        self._limit_bytes, self._is_on = now_bytes + max(STEP_BYTES, own_growth), True

    def _write(self) -> None:
        while self._open:
            self.pop()
        profiler, self._profiler, self._is_on = self._profiler, None, False
        profiler.__exit__(None, None, None)
        profiler.export_chrome_trace(self._path + ".part")
        self._written_bytes += os.path.getsize(self._path + ".part")
        self._pieces += 1
        os.replace(self._path + ".part", f"{self._path}-{self._pieces}.json")

    def push(self, name: str) -> None:
        if self._is_on:
            function = self._torch.autograd.profiler.record_function(name)
            function.__enter__()
            self._open.append((name, function))

    def pop(self) -> None:
        if self._open:
            self._open.pop()[1].__exit__(None, None, None)

    def has_grown(self) -> bool:
        return _resident_bytes() > self._limit_bytes

    def write_and_go_on(self, log: HostLog) -> bool:
        """Returns False, and stays stopped, once the trace is as large as it may be."""
        names, began = [name for name, _ in self._open], log.now()
        self._write()
        if self._written_bytes > MAX_TRACE_BYTES:
            return False
        self._start()
        for name in names:
            self.push(name)
        log.note("R", log.thread(), began, log.now())
        return True

    def close(self) -> None:
        """The supervisor waits for the files that mark our state."""
        with contextlib.suppress(OSError):
            os.replace(self._path + ".busy", self._path + ".writing")
        try:
            if self._is_on:
                self._write()
        finally:
            with contextlib.suppress(OSError):
                os.remove(self._path + ".writing")
