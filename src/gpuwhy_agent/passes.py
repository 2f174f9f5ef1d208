"""Mark each pass of an outermost loop, so that a script without functions has iterations."""

import threading
from time import perf_counter
from typing import Dict, Optional

from gpuwhy_agent.tracker import TRACKER

REVIEW_EVERY = 256
MIN_PASS_S = 100e-6  # a mark costs about 2% of this


class Passes:
    """Those of one run of a loop, in one frame."""

    def __init__(self, name: str, frame: int) -> None:
        self.name, self.frame, self.is_over, self.log = name, frame, False, TRACKER.log
        self._count, self._since = 0, perf_counter()

    def mark(self) -> None:
        log = TRACKER.active_log()
        self._count += 1
        if self._count % REVIEW_EVERY == 0:
            self.is_over = perf_counter() - self._since < REVIEW_EVERY * MIN_PASS_S
            self._since = perf_counter()
        if log:
            log.note_pass(self.name, self.is_over)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.loops: Dict[str, Passes] = {}


_THREAD = _Thread()


def of_thread() -> Dict[str, Passes]:
    return _THREAD.loops


def begin(name: str, frame: int) -> Optional[Passes]:
    """A thread enters its main loop once. A loop that it enters again is part of an iteration, and has no marks."""
    earlier = _THREAD.loops.get(name)
    if earlier and earlier.log is TRACKER.log:
        earlier.is_over |= earlier.frame == frame  # in another frame, the first run may still be going on
        return None
    _THREAD.loops[name] = Passes(name, frame)
    return _THREAD.loops[name]
