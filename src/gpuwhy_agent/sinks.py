"""Where ranges go so that they share the clock of the CUDA events."""

from typing import Optional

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
