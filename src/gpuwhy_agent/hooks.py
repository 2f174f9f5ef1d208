"""What rewritten code calls. The program has this module as the builtin `rewrite.HOOKS`."""

import builtins
import itertools
import sys
from sys import _getframe
from types import FunctionType
from typing import Any, Callable, Dict, Iterable, Iterator, Set

from gpuwhy_agent import concurrency, originals, passes, rewrite
from gpuwhy_agent.tracker import TRACKER

folded, enter, leave = TRACKER.folded, TRACKER.enter, TRACKER.leave
iter = builtins.iter  # the program calls it, so that no frame of ours comes before its __iter__
untimed: Set[str] = (
    set()
)  # places that enter something other than a lock, or a lock that is too busy to record

_rests: Dict[int, Any] = {}  # by frame, what a loop that has stopped marking its passes has left to do
_SLOT = type(map.__iter__)


def install() -> None:
    vars(builtins)[rewrite.HOOKS] = sys.modules[__name__]
    vars(builtins).setdefault(rewrite.COMPILING, None)
    TRACKER.on_fold = originals.restore_named


def defines(name: str) -> Callable[[FunctionType], FunctionType]:
    return lambda function: originals.keep_track(name, function)


def timed(place: str, thing: Any) -> Any:
    lock = concurrency.timed_lock(thing)
    if lock is None:
        untimed.add(place)
    return lock or thing


def begin_loop(name: str) -> None:
    frame = id(_getframe(1))
    _rests.pop(frame, None)  # an interrupt can have left one, in an earlier frame at this address
    passes.begin(name, frame)


def mark(name: str) -> None:
    passes.of_thread()[name].mark()


def _is_marked(name: str, frame: int) -> bool:
    own = passes.of_thread().get(name)
    return own is not None and own.frame == frame and not own.is_over


def goes_on(name: str) -> bool:
    """Whether a `while` loop marks its next pass."""
    frame = id(_getframe(1))
    if _is_marked(name, frame):
        return True
    _rests[frame] = True
    return False


def items(name: str, iterator: Iterator[Any]) -> Iterator[Any]:
    """Those whose passes a `for` loop marks. `map` fetches them, so no frame of ours comes before __next__."""
    frame = id(_getframe(1))

    def turns() -> Iterator[Iterator[Any]]:
        while _is_marked(name, frame):
            yield iterator
        # A loop calls __iter__ first. Written in Python, that can be missing, or start again from the beginning.
        is_native = type(getattr(type(iterator), "__iter__", None)) is _SLOT
        _rests[frame] = iterator if is_native else map(next, itertools.repeat(iterator))

    return map(next, turns())


def rest() -> Iterable[Any]:
    return _rests.pop(id(_getframe(1)), ())
