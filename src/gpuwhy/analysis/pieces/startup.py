"""Judge once, for the whole of a long run, which calls paid for one-time initialisation."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from gpuwhy.analysis.gpu.startup import first_steady, payers
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.model.arrays import Mask
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.pieces import Tally
from gpuwhy.model.startup import CallId, Usage

Key = TypeVar("Key")


def _joined(parts: Iterable[dict[Key, int]], keep: Callable[[int, int], int]) -> dict[Key, int]:
    found: dict[Key, int] = {}
    for part in parts:
        for key, value in part.items():
            found[key] = keep(found.get(key, value), value)
    return found


def _joined_usage(parts: list[Usage]) -> Usage:
    times: dict[str, Counter[int]] = defaultdict(Counter)
    for part in parts:
        for name, counts in part.times.items():
            times[name].update(counts)
    return Usage(
        first_use=_joined((part.first_use for part in parts), min),
        last_use=_joined((part.last_use for part in parts), max),
        first_work=min(part.first_work for part in parts),
        first_launch=_joined((part.first_launch for part in parts), min),
        times=dict(times),
        devices=sorted({device for part in parts for device in part.devices}),
    )


def _are_steady(calls: list[CallId], loop: Iterations | None) -> Mask:
    first = first_steady(loop) if loop else 0
    steady = Intervals.of(loop.host_start[first:], loop.host_end[first:]) if loop else Intervals()
    return steady.holds(np.array([call.start_ns for call in calls], np.int64))


def startup_of(tallies: Sequence[Tally], main: Iterations | None) -> list[CallId]:
    """A piece knows if a call is in some loop, but not if that is the run's main one, or past its warm-up."""
    found = [call for tally in tallies for call in tally.suspects.certain]
    inits = [call for tally in tallies for call in tally.suspects.in_loop]
    found += [call for call, is_steady in zip(inits, _are_steady(inits, main), strict=True) if not is_steady]
    slow = [call for tally in tallies for call in tally.suspects.slow]
    steady = _are_steady([call.id for call in slow], main).tolist()
    slow = [call._replace(in_loop=call.in_loop and each) for call, each in zip(slow, steady, strict=True)]
    return found + payers(slow, _joined_usage([tally.usage for tally in tallies]))


def wrong_guesses(tallies: Sequence[Tally], startup: list[CallId]) -> list[int]:
    """The pieces that judged a call which touches them otherwise than the whole run does."""
    starts, ends = [tally.window.start_ns for tally in tallies], [tally.window.end_ns for tally in tallies]

    def touched(call: CallId) -> range:
        return range(bisect_right(ends, call.start_ns), bisect_right(starts, call.end_ns))

    judged = {(at, call) for call in startup for at in touched(call)}
    guessed = {
        (at, call) for at, tally in enumerate(tallies) for call in tally.startup if at in touched(call)
    }
    return sorted({at for at, _ in judged ^ guessed})
