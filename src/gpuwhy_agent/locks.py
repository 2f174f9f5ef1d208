"""From Python 3.12: the waits for a lock, from the lines and calls that sys.monitoring reports.

Python does not say which object a `with` enters, or whether an acquire succeeded. So a wait is timed first, and
written when the lock is released.
"""

import threading
from types import BuiltinMethodType, FrameType, FunctionType, MethodType
from typing import Any, Dict, Optional, Set, Tuple

from gpuwhy_agent import concurrency, handoffs, outline
from gpuwhy_agent.tracker import TRACKER

Wait = Tuple[int, int]  # its start and end


class _Thread(threading.local):
    def __init__(self) -> None:
        self.entering: Optional[Tuple[int, int]] = None  # the line of a `with`, and when it was reached
        self.by_line: Dict[Tuple[int, int], Wait] = {}  # by the id of the code, and the line of its `with`
        self.by_lock: Dict[int, Wait] = {}


_THREAD = _Thread()


class Withs:
    """The `with` statements of one function that may take a lock."""

    def __init__(self, lines: Set[int], flow: outline.Flow) -> None:
        self._after = {line: flow.leaving(range(line, line + 1)) for line in lines}
        self.lines = lines.union(*self._after.values())

    def forget(self, line: int) -> None:
        self._after.pop(line, None)
        self.lines = set(self._after).union(*self._after.values())

    def reach(self, line: int, frame: FrameType) -> None:
        log, entering = TRACKER.active_log(), _THREAD.entering
        if log and entering and line in self._after.get(entering[0], ()):
            _THREAD.by_line[id(frame.f_code), entering[0]] = entering[1], log.now()
        _THREAD.entering = (line, log.now()) if log and line in self._after else None


def _method(function: Any, first: Any) -> Tuple[str, Any]:
    """The name of what is called, and its object."""
    if type(function) in (BuiltinMethodType, MethodType):
        return getattr(function, "__name__", ""), function.__self__
    return (function.__name__, first) if type(function) in (FunctionType, type(str.join)) else ("", None)


def follow_call(withs: Optional[Withs], function: Any, first: Any, frame: FrameType) -> bool:
    """Returns whether this place takes or releases a lock that is recorded."""
    name, owner = _method(function, first)
    channel = concurrency.lock_channel(owner) if name in ("acquire", "release", "__exit__") else None
    if channel is None:
        if withs and name == "__exit__":
            withs.forget(frame.f_lineno)
        return False
    log = TRACKER.active_log()
    if log and name == "acquire":
        _THREAD.by_lock[channel] = log.now(), 0
    elif log:
        wait = _THREAD.by_line.pop((id(frame.f_code), frame.f_lineno), None) or _THREAD.by_lock.pop(
            channel, None
        )
        if wait:
            log.handoff(log.thread(), wait[0], max(wait), handoffs.ACQUIRE, channel, 0, 0)
        handoffs.instant(handoffs.RELEASE, channel)
    return True


def on_return(_: Any, __: int, function: Any, first: Any) -> None:
    name, owner = _method(function, first)
    channel, log = concurrency.lock_channel(owner) if name == "acquire" else None, TRACKER.log
    if log and channel is not None and channel in _THREAD.by_lock:
        _THREAD.by_lock[channel] = _THREAD.by_lock[channel][0], log.now()
