"""The ledger of a capture with a timeline: each kind's time, divided as far as the capture allows."""

from collections import Counter, defaultdict
from functools import partial
from typing import Protocol

import numpy as np

from gpuwhy.analysis.gpu.device_work import DeviceWork
from gpuwhy.analysis.gpu.kernel_metrics import Measured
from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.ledger import causes
from gpuwhy.analysis.ledger.branches import MAX_CHILDREN, Branch, largest
from gpuwhy.analysis.ledger.kinds import ByThread, Kinds
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.analysis.operators.kernels import KernelFacts
from gpuwhy.analysis.threads.host_code import supported_breakdown
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.analysis.threads.pipeline import Pipeline
from gpuwhy.model.arrays import Ints, groups, sum_by
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.ledger import EntryKind, Support, joined
from gpuwhy.model.meaning import KernelCategory, Role
from gpuwhy.model.records import replace
from gpuwhy.model.report import HostSource, Location
from gpuwhy.model.trace import WorkKind
from gpuwhy.model.units import apportioned
from gpuwhy.model.wait_words import awaited


class Finder(Protocol):
    """Finds lines of the user's code."""

    def of_kernels(self, work: Ints) -> Location | None: ...

    def of_name(self, name: str) -> Location | None: ...


class Branches:
    def __init__(
        self,
        kinds: Kinds,
        waits: Waits,
        kernels: KernelFacts,
        pipeline: Pipeline,
        nesting: Nesting,
        loop: Iterations | None,
        focus: Selection,
        gpu: DeviceWork,
        finder: Finder | None,
        measured: Measured,
    ) -> None:
        self._measured = measured.by_name
        self._kinds, self._waits, self._kernels, self._pipeline = kinds, waits, kernels, pipeline
        self._nesting, self._focus, self._gpu, self._finder = nesting, focus, gpu, finder
        self._trace, self._steps = nesting.trace, loop.marker.ranges if loop else None

    def _of_work(self, rows: Ints, name: int | None = None) -> Support:
        work = self._trace.work
        rows = rows if name is None else rows[work.name[rows] == name]
        return Support(Intervals.of(work.start[rows], work.end[rows]), work=rows)

    def _by_name(self, rows: Ints) -> list[Branch]:
        work, trace = self._trace.work, self._trace
        totals = sum_by(work.name[rows], work.duration[rows], len(trace.names))
        longest = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)].tolist()
        return [
            Branch(
                trace.meaning.label(trace.names[name]),
                int(totals[name]),
                causes.branches(self._measured.get(trace.names[name]), int(totals[name])),
                place=self._finder.of_kernels(rows[work.name[rows] == name])
                if self._finder and rank < MAX_CHILDREN
                else None,
                support=partial(self._of_work, rows, name),
            )
            for rank, name in enumerate(longest)
        ]

    def _by_category(self, rows: Ints) -> list[Branch]:
        """Kernels of no known category stand by themselves, as do all if they are of one."""
        found, categories = [], list(groups(self._kernels.category[rows]))
        for category, at in categories:
            kernels = self._by_name(rows[at])
            if category == KernelCategory.OTHER or len(categories) == 1:
                found += kernels
            else:
                name = KernelCategory(category).name.lower()
                found.append(
                    Branch(
                        name,
                        sum(each.total_ns for each in kernels),
                        kernels,
                        None,
                        partial(self._of_work, rows[at]),
                    )
                )
        return found

    def _in_threads(self, by_thread: ByThread) -> list[Branch]:
        totals, parents = Counter[str](), dict[str, str]()
        supports = defaultdict(list)
        for part, support in supported_breakdown(
            self._nesting, self._pipeline, by_thread, self._focus.span, self._steps
        ):
            name = f"waiting for {awaited(part.name)}" if part.source == HostSource.WAIT else part.name
            totals[name] += part.total_ns
            supports[name].append(support)
            is_line = part.source == HostSource.LINE
            parents[name] = f"{part.parent} ({name})" if is_line else name
        return [
            Branch(
                name,
                ns,
                place=self._finder.of_name(parents[name]) if self._finder and rank < MAX_CHILDREN else None,
                support=partial(joined, supports[name]),
            )
            for rank, (name, ns) in enumerate(totals.most_common())
        ]

    def _in_first_calls(self, spans: Intervals) -> list[Branch]:
        calls, rows = self._trace.calls, np.flatnonzero(self._waits.is_startup)
        found = [
            _of_spans(
                self._trace.names[name], Intervals.of(calls.start[rows[at]], calls.end[rows[at]]) & spans
            )
            for name, at in groups(calls.name[rows])
        ]
        return [*found, _of_spans("loading and set-up outside CUDA calls", spans - self._waits.startup)]

    def _in_compilers(self, spans: Intervals) -> list[Branch]:
        ranges, is_compiling = self._trace.ranges, self._trace.ranges.has(Role.COMPILING)
        is_inner = (
            self._nesting.nearest(is_compiling)[self._nesting.parent] >= 0 if is_compiling.any() else False
        )
        rows = np.flatnonzero(is_compiling & ~(is_inner & (self._nesting.parent >= 0)))
        return [
            Branch(
                self._trace.names[name],
                int(spans.covered(ranges.start[rows[at]], ranges.end[rows[at]]).sum()),
                support=partial(
                    Support, Intervals.of(ranges.start[rows[at]], ranges.end[rows[at]]), rows[at]
                ),
            )
            for name, at in groups(ranges.name[rows])
        ]

    def _unnamed(self, kind: EntryKind, spans: Intervals) -> list[Branch]:
        activity, gpu = self._waits.activity, self._gpu
        match kind:
            case EntryKind.KERNEL:
                return self._by_category(gpu.kernels)
            case EntryKind.COMMUNICATION:
                return self._by_name(np.flatnonzero(gpu.rows & activity.is_communication))
            case EntryKind.COPY:
                is_copy = ~activity.is_kernel & (activity.work.kind != WorkKind.MEMSET)
                return self._by_name(np.setdiff1d(np.flatnonzero(gpu.rows & is_copy), gpu.peer_copies))
            case EntryKind.STARTUP:
                return self._in_first_calls(spans)
        return self._in_compilers(spans)

    def of(self, kind: EntryKind) -> list[Branch]:
        found = []
        for name, spans in self._kinds.parts[kind].items():
            if name:
                found.append(_of_spans(name, spans))
            else:
                found += _scaled(self._unnamed(kind, spans), spans.total) or [_of_spans(kind, spans)]
        by_thread = self._kinds.by_thread(kind)
        return found + (self._in_threads(by_thread) if by_thread else [])


def _of_spans(name: str, spans: Intervals) -> Branch:
    return Branch(name, spans.total, support=partial(Support, spans))


def _scaled(branches: list[Branch], total_ns: int) -> list[Branch]:
    """Work on several streams overlaps, so each part gets its share of the time that they fill together."""
    ranked = largest(branches)
    times = apportioned([each.total_ns for each in ranked], total_ns)
    return [replace(each, total_ns=ns) for each, ns in zip(ranked, times, strict=True)]
