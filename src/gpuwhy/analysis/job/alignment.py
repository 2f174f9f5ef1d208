"""Set the ranks of a job beside each other: align their clocks on collectives, and find who arrives last."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gpuwhy.analysis.job.matching import matched
from gpuwhy.analysis.job.rank_summary import RankSummary
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints, sum_by
from gpuwhy.model.explanations import Alignment, JobFacts, Member, RankExcess, Straggler
from gpuwhy.model.ranks import Rank
from gpuwhy.model.records import replace
from gpuwhy.model.units import share

LAST_IN = 0.6  # the share of all waiting that one rank must cause


def _natural(path: str) -> list[tuple[int, str]]:
    return [(len(part), part) if part.isdigit() else (99, part) for part in re.split(r"(\d+)", path)]


def named_rank(path: str) -> int | None:
    """In the file's name, or else in its folder's."""
    found = re.findall(r"(?i)rank[-_ ]?(\d{1,9})", "/".join(re.split(r"[\\/]", path)[:-3:-1]))
    return int(found[0]) if found else None


def numbered(found: dict[str, RankSummary], failed: Sequence[str] = ()) -> list[tuple[int, str, RankSummary]]:
    """By the ranks that the files give; else by those in their names; else in their order, where a failed one counts.

    Of several files of one rank, as from several cycles of a profiler, the first is taken.
    """
    everything = sorted([*found, *failed], key=_natural)
    paths = [path for path in everything if path in found]
    choices: list[list[Any]] = [[found[path].rank for path in paths], list(map(named_rank, paths))]
    usable = [each for each in choices if None not in each and len(set(each)) >= min(len(each), 2)]
    in_order = [at for at, path in enumerate(everything) if path in found]
    numbers = max(usable, key=lambda each: len(set(each)), default=in_order)
    first = dict(zip(reversed(numbers), reversed(paths), strict=True))
    return [(number, path, found[path]) for number, path in sorted(first.items())]


class Job:
    """Each entry is a rank's number, its file, and its summary. The GPUs of one capture are a job too."""

    def __init__(
        self, entries: list[tuple[int, str, RankSummary]], member: Member, unused: Sequence[str] = ()
    ) -> None:
        self.entries, self._member, self.unused = entries, member, unused
        self.summaries = [summary for _, _, summary in self.entries]
        is_one_file = len({path for _, path, _ in entries}) == 1
        self._groups, self._offsets = matched(self.summaries, has_one_clock=is_one_file)
        self.members = sorted({at for group in self._groups for at in group.members})

    @cached_property
    def _last(self) -> tuple[Ints, Ints, Ints]:
        """For each collective: who came last, and how long after the median of the others, and after their last."""
        parts = [np.empty((3, 0), np.int64)]
        for group in self._groups:
            ordered, who = (
                np.sort(group.arrival, axis=0),
                np.array(group.members)[group.arrival.argmax(axis=0)],
            )
            if len(who):
                usual = np.median(ordered[:-1], axis=0).astype(np.int64)
                parts.append(np.array([who, ordered[-1] - usual, ordered[-1] - ordered[-2]]))
        who, behind, gap = np.hstack(parts)
        return who, behind, gap

    @cached_property
    def _late(self) -> int | None:
        """The straggler's position."""
        who, behind, _ = self._last
        caused = sum_by(who, behind, len(self.summaries))
        worst = int(caused.argmax())
        length_ns = self.summaries[worst].window.length_ns
        return worst if caused[worst] >= max(LAST_IN * caused.sum(), shares.SMALL * length_ns, 1) else None

    def _latest_arrivals(self, position: int) -> list[int]:
        """When this member began the collectives at which it was furthest behind the others, by its own clock."""
        found: list[tuple[int, int]] = []
        for group in (each for each in self._groups if position in each.members):
            row = group.members.index(position)
            behind = group.arrival[row] - np.median(np.delete(group.arrival, row, axis=0), axis=0)
            found += [
                (int(behind[at]), int(group.start[row, at])) for at in np.argsort(-behind)[: shares.MANY]
            ]
        most_ns = max((ns for ns, _ in found), default=0)
        return sorted(start for ns, start in found if ns >= shares.HALF * most_ns)

    def _straggler(self) -> Straggler | None:
        if self._late is None:
            return None
        who, behind, gap = self._last
        last, position = who == self._late, self._late
        number, _, summary = self.entries[position]
        return Straggler(
            number=number,
            waited_ns=min(int(behind[last].sum()), summary.window.length_ns),
            saving_ns=min(int(gap[last].sum()), summary.window.length_ns),
            collectives=sum(each.arrival.shape[1] for each in self._groups if position in each.members),
            last_in=int(last.sum()),
            length_ns=summary.window.length_ns,
            iterations=summary.iterations,
            excess=self._spends_more_on(position),
            latest_ns=self._latest_arrivals(position),
        )

    @cached_property
    def facts(self) -> JobFacts:
        alignment = Alignment.ALIGNED
        if not self.members:
            has_any = any(each.collectives for each in self.summaries)
            alignment = Alignment.UNMATCHED if has_any else Alignment.NO_COLLECTIVES
        exposed = [share(each.time.get("communication", 0), each.window.length_ns) for each in self.summaries]
        return JobFacts(
            self._member, len(self.entries), alignment, float(np.median(exposed)), self._straggler()
        )

    @property
    def derived_groups(self) -> list[list[int]] | None:
        """The ranks of each group that was told from its collectives. None if the traces name all their groups."""
        if all(calls.names_group for each in self.summaries for calls in each.collectives.values()):
            return None
        return [[self.entries[at][0] for at in group.members] for group in self._groups if group.is_derived]

    @property
    def unaligned(self) -> list[int]:
        """The ranks whose collectives differ from the rest."""
        members = set(self.members)
        return [entry[0] for at, entry in enumerate(self.entries) if members and at not in members]

    @property
    def focus(self) -> int:
        """The rank to look at: the straggler, else the one that communicates least, and so waits least."""
        if self._late is not None:
            return self._late
        return min(
            range(len(self.summaries)),
            key=lambda at: (not self.summaries[at].steady_kernels, self.summaries[at].communication_ns or 0),
        )

    def rows(self) -> list[Rank]:
        who, behind, _ = self._last
        late, last = sum_by(who, behind, len(self.entries)), np.bincount(who, minlength=len(self.entries))
        members, first, found = set(self.members), self.summaries[min(self._offsets, default=0)], []
        for at, (number, path, each) in enumerate(self.entries):
            length_ns = each.window.length_ns
            offset_ns = self._offsets[at] + each.epoch_ns - first.epoch_ns if at in self._offsets else None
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
                late_ns=int(late[at]) if at in members else None,
                last_count=int(last[at]) if at in members else None,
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

    def _spends_more_on(self, position: int) -> RankExcess:
        label, ns = self._excess(
            position, lambda each: {k: v for k, v in each.time.items() if k != "communication"}
        )
        kernel = host = None
        part_ns = 0.0
        if label == "compute":
            kernel, part_ns = self._excess(position, lambda each: each.steady_kernels)
        elif label == "host":
            host, part_ns = self._excess(
                position, lambda each: {replace(h, total_ns=0): h.total_ns for h in each.host}
            )
        return RankExcess(label, round(ns), kernel, host, round(min(part_ns, ns)))
