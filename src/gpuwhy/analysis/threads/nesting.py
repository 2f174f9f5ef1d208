"""Which range lies inside which, and which ranges lie around each call."""

import re
from functools import cached_property
from typing import Any

import numpy as np

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.model.arrays import FOREVER, Ints, Mask, pick, prefix_sums, runs
from gpuwhy.model.trace import RangeKind

_LIBRARY_DOMAIN = re.compile(
    r"(?i)tensorrt|nccl|cccl|thrust|dali|rmm|raft|^cub$|^lib|^cu(dnn|blas|df|ml|fft|sparse|solver)"
)
_TENSORRT_RANGE = re.compile(r"ExecutionContext::|myelin")


_LOOP = re.compile(r"(?i)(?<![a-z])loop(?![a-z])")
_INSTRUMENTED = re.compile(r" \(.+:\d+\)$")


def is_loop(name: str) -> bool:
    """Our instrumentation names a loop by its keyword. Any other range is one if it says so."""
    return bool(
        re.match(r"(async )?(for|while|do) ", name)
        or (_LOOP.search(name[:300]) and not _INSTRUMENTED.search(name[:2000]))
    )


def without_place(name: str) -> str:
    """A range's name less the file and line that our instrumentation adds."""
    return _INSTRUMENTED.sub("", name[:2000])


def depths(parent: Ints) -> Ints:
    depth, above = (parent >= 0).astype(np.int32), parent.copy()
    rows = np.flatnonzero(above >= 0)
    while len(rows):
        depth[rows] += depth[above[rows]]
        above[rows] = above[above[rows]]
        rows = rows[above[rows] >= 0]
    return depth


def family(name: str) -> str:
    """A range's name less its counter, so that "step 7" and "step 8" are one thing."""
    counter = re.search(
        r"(?i)(?:#|\b(?:step|iter|iteration|frame|batch|epoch|request)[ _:=#(\[]*)(\d+)", name
    )
    return name[: counter.start(1)] + "N" + name[counter.end(1) :] if counter else name


def _enclosing(end: Ints) -> Ints:
    """For spans in order of start, the nearest earlier one that ends no sooner, or -1."""
    parent = np.arange(-1, len(end) - 1, dtype=np.int32)
    parent[1:][end[1:] > np.maximum.accumulate(end)[:-1]] = -1
    padded = np.append(end, FOREVER)
    open_rows = np.flatnonzero(padded[parent] < end)
    while len(open_rows):
        parent[open_rows] = parent[parent[open_rows]]
        open_rows = open_rows[padded[parent[open_rows]] < end[open_rows]]
    return parent


class Nesting:
    def __init__(self, activity: Activity) -> None:
        self.activity, self.trace, self.ranges = activity, activity.trace, activity.trace.ranges
        ranges, calls = self.ranges, activity.calls
        self.ranges_of_thread = dict(runs(ranges.thread))
        self.parent: Ints = np.full(len(ranges), -1, np.int32)
        self.around_call: Ints = np.full(len(calls), -1, np.int32)
        self.nests: Mask = ranges.kind != RangeKind.MARK
        for thread, part in self.ranges_of_thread.items():
            rows = np.flatnonzero(self.nests[part]) + part.start
            self.parent[rows] = pick(rows, _enclosing(ranges.end[rows]))
            if made := activity.calls_of_thread.get(thread):
                begun = pick(rows, np.searchsorted(ranges.start[rows], calls.start[made], side="right") - 1)
                self.around_call[made] = self._climb(begun, (calls.start[made] + calls.end[made] + 1) // 2)

    def _climb(self, rows: Ints, until: Ints) -> Ints:
        """From each range, the first one up its chain that lasts until then."""
        end = self.ranges.end
        short = np.flatnonzero((end[rows] < until) & (rows >= 0))
        while len(short):
            rows[short] = self.parent[rows[short]]
            short = short[(end[rows[short]] < until[short]) & (rows[short] >= 0)]
        return rows

    def nearest(self, wanted: Mask) -> Ints:
        """For each range, itself or its nearest ancestor that is wanted, or -1."""
        if wanted.all() or not wanted.any():
            return np.where(wanted, np.arange(len(wanted), dtype=np.int32), np.int32(-1))
        found = np.append(np.where(wanted, np.arange(len(wanted), dtype=np.int32), self.parent), np.int32(-1))
        settled = np.append(wanted, True)
        unsettled = np.flatnonzero(~settled[found])
        while len(unsettled):
            found[unsettled] = found[found[unsettled]]
            unsettled = unsettled[~settled[found[unsettled]]]
        return found[:-1]

    def outermost(self, wanted: Mask) -> Ints:
        """For each range, the outermost wanted range at or above it, or -1."""
        return self.nearest(wanted & (pick(self.nearest(wanted), self.parent) < 0))

    @cached_property
    def families(self) -> tuple[list[str], Ints]:
        """The distinct families, and each range's."""
        known: dict[str, int] = {}
        of_range = self.trace.per_name(
            self.ranges.name, lambda n: known.setdefault(family(n), len(known)), np.int32
        )
        return list(known), of_range

    @cached_property
    def loops(self) -> Mask:
        by_user = (self.ranges.kind == RangeKind.USER) | (self.ranges.kind == RangeKind.ASYNC)
        return by_user & self.trace.per_name(self.ranges.name, is_loop)

    @cached_property
    def libraries(self) -> tuple[list[str], Ints]:
        """The libraries that left ranges, and for each range the library that it belongs to, or -1."""
        trace, ranges = self.trace, self.ranges
        known: dict[str, int] = {}
        library = np.full(len(ranges), -1, np.int32)
        in_domain = ranges.domain >= 0

        def of_domain(name: str) -> int:
            is_library = _LIBRARY_DOMAIN.search(name) or name == "OpenACC"
            return known.setdefault(name, len(known)) if is_library else -1

        library[in_domain] = trace.per_name(ranges.domain[in_domain], of_domain, np.int32)
        by_name = {
            "PyTorch": ranges.kind == RangeKind.OPERATOR,
            "TensorRT": (library < 0) & trace.per_name(ranges.name, lambda n: bool(_TENSORRT_RANGE.match(n))),
        }
        for name, rows in by_name.items():
            library[rows] = known.setdefault(name, len(known))
        return list(known), library

    @cached_property
    def library_around_call(self) -> Ints:
        """For each call, the outermost library range around it, or -1."""
        return pick(self.outermost(self.libraries[1] >= 0), self.around_call)

    @cached_property
    def works_for(self) -> dict[int, int]:
        """PyTorch runs a backward pass on its own thread, while the thread that asked for it waits."""
        activity, ranges = self.activity, self.ranges
        operators = np.flatnonzero(ranges.kind == RangeKind.OPERATOR)
        is_backward = self.trace.per_name(
            ranges.name[operators], lambda n: "Backward" in n or "autograd::" in n
        )
        backward = np.bincount(
            ranges.thread[operators[is_backward & (self.parent[operators] < 0)]], minlength=1
        )
        roots = np.bincount(ranges.thread[self.nests & (self.parent < 0)], minlength=len(backward))
        helpers = set(np.flatnonzero(2 * backward > roots[: len(backward)]).tolist())
        helpers |= {
            at for at, thread in enumerate(self.trace.threads) if thread.name.startswith("pt_autograd")
        }
        busiest: dict[int, int] = {}
        for thread, part in sorted(
            activity.calls_of_thread.items(), key=lambda t: activity.launches_kernel[t[1]].sum()
        ):
            if thread not in helpers and activity.launches_kernel[part].any():
                busiest[int(activity.thread_process[thread])] = thread
        owners = {helper: busiest.get(int(activity.thread_process[helper])) for helper in helpers}
        return {helper: owner for helper, owner in owners.items() if owner is not None}

    @cached_property
    def _call_spans(self) -> list[tuple[slice, Ints, Ints]]:
        """For the ranges of each thread, the rows of the calls that begin inside them."""
        calls, ranges, spans = self.activity.calls, self.ranges, []
        for thread, made in self.activity.calls_of_thread.items():
            for owner in {thread, self.works_for.get(thread, thread)}:
                if part := self.ranges_of_thread.get(owner):
                    edges = (
                        np.searchsorted(calls.start[made], each[part]) + made.start
                        for each in (ranges.start, ranges.end)
                    )
                    low, high = (each.astype(np.int32) for each in edges)
                    spans.append((part, low, high))
        return spans

    def sum_of_calls(self, values: Any) -> Ints:
        """For each range, the sum of a value over the calls made inside it."""
        before, sums = prefix_sums(values), np.zeros(len(self.ranges), np.int64)
        for part, low, high in self._call_spans:
            sums[part] += before[high] - before[low]
        return sums
