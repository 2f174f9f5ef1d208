"""Mark each pass of an outermost loop, so that a script without functions has iterations."""

import threading
from functools import partial
from time import perf_counter
from typing import Any, Callable, Dict, List

from gpuwhy_agent.tracker import TRACKER

REVIEW_EVERY = 256
MIN_PASS_S = 100e-6  # a mark costs about 2% of this


class Passes(Dict[str, Callable[[], Any]]):
    """By a loop's name, what it calls at the start of each pass."""

    def __init__(self) -> None:
        super().__init__()
        self._entered = threading.local()

    def __missing__(self, name: str) -> Callable[[], Any]:
        return self.setdefault(name, partial(self._mark, name, [0, perf_counter()]))

    def is_first(self, name: str) -> bool:
        """A thread enters its main loop once. A loop that it enters again is part of an iteration."""
        entered = vars(self._entered)
        is_new, entered[name] = entered.get(name) is not TRACKER.log, TRACKER.log
        return is_new

    def _mark(self, name: str, since: List[Any]) -> None:
        log = TRACKER.active_log()
        if log:
            log.begin_pass(name)
        since[0] += 1
        if since[0] == REVIEW_EVERY:
            if perf_counter() - since[1] < REVIEW_EVERY * MIN_PASS_S:
                self[name] = int  # no Python frame runs for that
            since[:] = 0, perf_counter()
