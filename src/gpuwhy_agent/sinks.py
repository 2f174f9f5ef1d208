"""Where ranges go so that they share the clock of the CUDA events."""

import contextlib
import os
import sys
from typing import Any, List, Optional

from gpuwhy_agent import nvtx


class NvtxSink:
    def __init__(self, functions: nvtx.Functions, trigger: Optional[str]) -> None:
        self._push, self.pop = functions
        self._trigger = trigger

    def push(self, name: str) -> None:
        if self._trigger and is_called(name, self._trigger):
            # nsys starts at a range with exactly the given name, and ours carry their file and line.
            self._push(self._trigger.encode("utf-8", "replace"))
            self.pop()
            self._trigger = None
        self._push(name.encode("utf-8", "replace"))


def is_called(name: str, wanted: str) -> bool:
    """Whether an instrumented range is that function or method."""
    return name.startswith(wanted + " (") or f".{wanted} (" in name


class ProfilerGate:
    """Starts a profiler that was told to wait: at once, or after some occurrences of a range."""

    def __init__(self, name: Optional[str], skip: int) -> None:
        self._name, self._left, self._is_open = name, skip + 1 if name else 0, False
        try:
            import ctypes

            self._start = ctypes.CDLL("libcuda.so.1").cuProfilerStart
        except (ImportError, OSError):  # no driver, and so nothing to measure
            self._is_open = True

    def passed(self, name: str) -> None:
        if self._left and self._name and (name == self._name or is_called(name, self._name)):
            self._left -= 1
        self.open_if_due()

    def open_if_due(self) -> None:
        """The driver refuses on a thread that has no context yet, so this is tried until it works."""
        if not (self._is_open or self._left):
            self._is_open = self._start() == 0


class TorchSink:
    """torch.profiler, which must be started and stopped by one thread, and sees only that thread's ranges."""

    def __init__(self, folder: str, memory: bool) -> None:
        self._torch: Any = sys.modules["torch"]
        self._path = os.path.join(folder, f"torch-{os.getpid()}")
        self._open: List[Any] = []
        __import__("torch.profiler")
        options = {"record_shapes": True, "profile_memory": memory}
        with contextlib.suppress(
            AttributeError, TypeError
        ):  # older versions do not record what a sync waits for
            options["experimental_config"] = self._torch._C._profiler._ExperimentalConfig(
                enable_cuda_sync_events=True
            )
        self._profiler = self._torch.profiler.profile(**options)
        open(self._path + ".busy", "w").close()
        self._profiler.__enter__()

    def push(self, name: str) -> None:
        self._open.append(self._torch.autograd.profiler.record_function(name))
        self._open[-1].__enter__()

    def pop(self) -> None:
        if self._open:
            self._open.pop().__exit__(None, None, None)

    def close(self) -> None:
        try:
            while self._open:
                self.pop()
            self._profiler.__exit__(None, None, None)
            self._profiler.export_chrome_trace(self._path + ".part")
            os.replace(self._path + ".part", self._path + ".json")
        finally:
            with contextlib.suppress(OSError):
                os.remove(self._path + ".busy")
