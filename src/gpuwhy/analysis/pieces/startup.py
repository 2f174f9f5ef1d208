"""Judge once, for the whole of a long run, which calls paid for one-time initialisation."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from gpuwhy.analysis.gpu.startup import payers
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.model.arrays import Mask
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.pieces import Tally
from gpuwhy.model.report import Window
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
    first = max(loop.warmup, 1) if loop else 0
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


def touching(calls: Iterable[CallId], window: Window) -> set[CallId]:
    return {call for call in calls if call.start_ns < window.end_ns and call.end_ns >= window.start_ns}
