"""Where a diagnosis points: lines of the user's code, and events on the timeline."""

from collections import Counter
from functools import cached_property

import numpy as np

from gpuwhy.analysis.activity import per_name
from gpuwhy.analysis.run import Run
from gpuwhy.findings.rule import Diagnosis
from gpuwhy.model.arrays import Ints, pick, sum_by
from gpuwhy.model.report import Event, Location
from gpuwhy.source.frames import user_location

MAX_LOCATIONS = 5
MAX_EVENTS = 10


class Places:
    def __init__(self, run: Run) -> None:
        self.run = run

    @cached_property
    def of_range(self) -> tuple[list[Location], Ints]:
        """The known locations, and for each range the innermost one at or above it, or -1."""
        trace, known = self.run.trace, dict[Location, int]()

        def number(text: str) -> int:
            location = user_location(text)
            return -1 if location is None else known.setdefault(location, len(known))

        ranges = trace.ranges
        own = per_name(trace, np.where(ranges.stack >= 0, ranges.stack, ranges.name), number, np.int32)
        return list(known), pick(own, self.run.nesting.nearest(own >= 0)) if known else own

    def locations(self, diagnosis: Diagnosis) -> list[Location]:
        known, of_range = self.of_range
        if not known:
            return []
        run, around = self.run, self.run.nesting.around_call
        ranges = np.concatenate(
            [diagnosis.ranges, around[diagnosis.calls], pick(around, run.activity.launcher[diagnosis.work])]
        )
        durations = (
            run.trace.ranges.duration[diagnosis.ranges],
            run.calls.duration[diagnosis.calls],
            run.work.duration[diagnosis.work],
        )
        totals = sum_by(pick(of_range, ranges), np.concatenate(durations), len(known) + 1)[:-1]
        ranked = Counter(dict(zip(known, totals.tolist(), strict=True))).most_common(MAX_LOCATIONS)
        return [location for location, total in ranked if total]

    def events(self, diagnosis: Diagnosis) -> list[Event]:
        """The longest few of the evidence."""
        run, idle, found = self.run, diagnosis.idle, []
        for kind, table, rows in (("call", run.calls, diagnosis.calls), ("work", run.work, diagnosis.work)):
            for row in rows[_longest(table.duration[rows])].tolist():
                found.append(
                    Event(kind, run.names[table.name[row]], int(table.start[row]), int(table.end[row]))
                )
        found += [
            Event("idle", "GPU idle", int(idle.start[at]), int(idle.end[at])) for at in _longest(idle.lengths)
        ]
        return sorted(found, key=lambda event: (event.start_ns - event.end_ns, event.start_ns))[:MAX_EVENTS]


def _longest(durations: Ints) -> Ints:
    if len(durations) <= MAX_EVENTS:
        return np.arange(len(durations))
    return np.flatnonzero(durations >= np.partition(durations, -MAX_EVENTS)[-MAX_EVENTS])[:MAX_EVENTS]
