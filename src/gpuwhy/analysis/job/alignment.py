"""Set the ranks of a job beside each other: align their clocks on collectives, and find who arrives last."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpuwhy.analysis.job.rank_summary import RankSummary
from gpuwhy.analysis.verdict import host_in_words
from gpuwhy.model.arrays import Ints, sum_by
from gpuwhy.model.ranks import Rank
from gpuwhy.model.report import LABELS
from gpuwhy.model.units import SECOND, duration, short_kernel_name

MIN_SHARE = 0.05  # of the time, that the others spend waiting
LAST_IN = 0.6  # the share of all waiting that one rank must cause
MAX_SPREAD = 0.25  # how far apart the ends of one collective may lie, as a share of its length or its period


def numbered(found: dict[str, RankSummary]) -> list[tuple[int, str, RankSummary]]:
    """By the ranks that the files give; else by "rank" and a number in their names; else in their natural order."""
    paths = sorted(
        found,
        key=lambda path: [
            (len(part), part) if part.isdigit() else (99, part) for part in re.split(r"(\d+)", path)
        ],
    )
    named = [re.findall(r"(?i)rank[-_ ]?(\d{1,9})", re.split(r"[\\/]", path)[-1]) for path in paths]
    choices: list[list[Any]] = [
        [found[path].rank for path in paths],
        [int(each[0]) if each else None for each in named],
    ]
    numbers = next(
        (each for each in choices if None not in each and len(set(each)) == len(each)), range(len(paths))
    )
    return sorted(
        ((number, path, found[path]) for number, path in zip(numbers, paths, strict=True)),
        key=lambda each: each[0],
    )


@dataclass(frozen=True)
class Straggler:
    position: int
    waited_ns: int  # by the median rank
    saving_ns: int  # if it arrived with the last but one
    collectives: int
    last_in: int


class Job:
    def __init__(self, found: dict[str, RankSummary]) -> None:
        self.entries = numbered(found)
        self.summaries = [summary for _, _, summary in self.entries]
        self.members, start, end = self._matched()
        self.offsets = np.zeros(len(self.members), np.int64)
        self.arrival = start[:, :0]
        if start.size:
            # A collective ends on every rank at once, so the usual difference between ends is that of the clocks.
            self.offsets = np.median(end - end[0], axis=1).astype(np.int64)
            first = self.summaries[self.members[0]].window
            spread = np.median(np.abs(end - self.offsets[:, None] - end[0]))
            if spread > MAX_SPREAD * max(np.median(end - start), np.ptp(end[0]) / end.shape[1]):
                self.members, self.offsets = [], self.offsets[:0]
            else:
                self.arrival = (start - self.offsets[:, None])[
                    :, (end[0] > first.start_ns) & (start[0] < first.end_ns)
                ]

    def _matched(self) -> tuple[list[int], Ints, Ints]:
        """The ranks that share the commonest counts of collectives, with a row of starts and of ends for each."""
        names = {name for each in self.summaries for name in each.collectives}
        # A send and its receive involve two ranks only, so they serve only when there is nothing else.
        names = {name for name in names if "SendRecv" not in name} or names
        counts = [
            tuple((name, each.collectives[name].count) for name in sorted(names & each.collectives.keys()))
            for each in self.summaries
        ]
        usual, ranks = next(iter(Counter(filter(None, counts)).most_common(1)), ((), 0))
        members = [at for at, each in enumerate(counts) if each == usual and ranks > 1]
        rows = [
            [
                [time for name, _ in usual for time in getattr(self.summaries[at].collectives[name], edge)]
                for at in members
            ]
            for edge in ("start", "end")
        ]
        start, end = np.array(rows, np.int64).reshape(2, len(members), -1 if members else 0)
        return members, start, end

    @cached_property
    def _last(self) -> tuple[Ints, Ints, Ints]:
        """For each collective: who came last, and how long after the median of the others, and after their last."""
        if not self.arrival.size:
            return (np.empty(0, np.int64),) * 3
        ordered = np.sort(self.arrival, axis=0)
        return (
            self.arrival.argmax(axis=0),
            ordered[-1] - np.median(ordered[:-1], axis=0).astype(np.int64),
            ordered[-1] - ordered[-2],
        )

    @cached_property
    def straggler(self) -> Straggler | None:
        who, behind, gap = self._last
        if not len(who):
            return None
        caused = sum_by(who, behind, len(self.members))
        worst = int(caused.argmax())
        if caused[worst] < max(
            LAST_IN * caused.sum(), MIN_SHARE * self.summaries[self.members[worst]].window.length_ns, 1
        ):
            return None
        return Straggler(
            self.members[worst],
            int(caused[worst]),
            int(gap[who == worst].sum()),
            len(who),
            int((who == worst).sum()),
        )

    @property
    def focus(self) -> int:
        """The rank to look at: the straggler, else the one that communicates least, and so waits least."""
        if self.straggler:
            return self.straggler.position
        return min(
            range(len(self.summaries)),
            key=lambda at: (not self.summaries[at].kernels, self.summaries[at].communication_ns or 0),
        )

    def rows(self) -> list[Rank]:
        who, behind, _ = self._last
        late, last = sum_by(who, behind, len(self.members)), np.bincount(who, minlength=len(self.members))
        slots, found = {at: slot for slot, at in enumerate(self.members)}, []
        for at, (number, path, each) in enumerate(self.entries):
            slot, length_ns = slots.get(at), each.window.length_ns
            offset_ns = (
                None
                if slot is None
                else int(self.offsets[slot]) + each.epoch_ns - self.summaries[self.members[0]].epoch_ns
            )
            row = Rank(
                rank=number,
                path=path,
                device=each.device,
                length_ns=length_ns,
                time=each.time,
                iterations=each.iterations,
                iteration_ns=round(length_ns / each.iterations) if each.iterations else None,
                communication_ns=each.communication_ns,
                exposed_communication_ns=each.time.get("communication"),
                clock_offset_ns=offset_ns if offset_ns is None or abs(offset_ns) < 2**62 else None,
                late_ns=None if slot is None else int(late[slot]),
                last_count=None if slot is None else int(last[slot]),
            )
            found.append(row)
        return found

    def _excess(self, position: int, values: Callable[[RankSummary], dict[Any, int]]) -> tuple[Any, float]:
        """What this rank has the most more of than the median rank, for each iteration."""
        others = [
            (values(each), each.iterations or 1) for at, each in enumerate(self.summaries) if at != position
        ]
        own = self.summaries[position]
        excess = {
            key: ns / (own.iterations or 1) - float(np.median([each.get(key, 0) / n for each, n in others]))
            for key, ns in values(own).items()
        }
        return max(excess.items(), key=lambda item: item[1], default=(None, 0.0))

    def doing(self, position: int) -> str:
        """What a rank spends its extra time on."""
        label, ns = self._excess(
            position, lambda each: {k: v for k, v in each.time.items() if k != "communication"}
        )
        words = f"{duration(ns)} more than they do on {LABELS[label]}"
        if label == "compute":
            name, most = self._excess(position, lambda each: each.steady_kernels)
            return words + (
                f", {duration(most)} of it in {short_kernel_name(name)}" if name and most > 0 else ""
            )
        if label == "host":
            share, most = self._excess(
                position, lambda each: {replace(h, total_ns=0): h.total_ns for h in each.host}
            )
            return words + (
                f", {duration(most)} of it in {host_in_words(share)}"
                if share and host_in_words(share) and most > 0
                else ""
            )
        return words


def _total(values: Iterable[int | None]) -> int | None:
    listed = list(values)
    return None if None in listed else sum(each or 0 for each in listed)


def summed(tables: Iterable[list[Any]]) -> list[Any]:
    """One table for all ranks. A median cannot be had from theirs."""
    by_name = defaultdict(list)
    for row in (row for table in tables for row in table):
        by_name[getattr(row, "name", None), getattr(row, "kind", None), getattr(row, "domain", None)].append(
            row
        )
    found = []
    for rows in by_name.values():
        added = (
            "count",
            "total_ns",
            "gpu_ns",
            "waited_for_gpu_ns",
            "bytes",
            "pageable_count",
            "pinned_count",
        )
        row = replace(
            rows[0],
            median_ns=None,
            **{key: _total(getattr(each, key) for each in rows) for key in added if hasattr(rows[0], key)},
        )
        if hasattr(row, "mean_ns"):
            extremes = {
                key: pick((v for e in rows if (v := getattr(e, key)) is not None), default=None)
                for key, pick in (("min_ns", min), ("max_ns", max))
            }
            found.append(replace(row, mean_ns=round(row.total_ns / row.count), **extremes))
        else:
            found.append(
                replace(
                    row,
                    bytes_per_second=row.bytes * SECOND / row.total_ns
                    if row.bytes and row.total_ns
                    else None,
                )
            )
    return sorted(found, key=lambda row: -(row.total_ns or 0))
