"""Lay out a run's ranges, calls and GPU work as one table of events."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.gpu.occupancy import occupancy
from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.threads.call_tree import MAX_DEPTH, Paths, paths
from gpuwhy.analysis.threads.nesting import Nesting, depths
from gpuwhy.analysis.threads.range_times import RangeTimes
from gpuwhy.analysis.timeline.lanes import stacked
from gpuwhy.model.arrays import Ints, compact, group_order, groups, no_ints, pick, runs, sum_by
from gpuwhy.model.grouping import Groups
from gpuwhy.model.meaning import ALLOCS, COPIES, FREES, SYNCS, CallKind, Role
from gpuwhy.model.records import replace
from gpuwhy.model.report import Window
from gpuwhy.model.timeline import Category, Events, Series, Shape, Timeline, Track
from gpuwhy.model.trace import Memory, RangeKind, Trace, unpack_dims

_OF_CALL_KINDS = {
    Category.LAUNCH: [CallKind.LAUNCH],
    Category.TRANSFER_CALL: [*COPIES, CallKind.MEMSET, CallKind.PREFETCH],
    Category.ALLOCATION: [*ALLOCS, *FREES, CallKind.POOL],
    Category.WAIT: [*SYNCS, CallKind.POLL],
}
_PYTHON_LIBRARIES = "Python libraries"


class EventIds(Struct, frozen=True, eq=False):
    """For each row of the Trace's tables its position among the events, or -1 if it lies outside the window."""

    ranges: Ints
    calls: Ints
    work: Ints
    os_calls: Ints

    def spread(self, columns: Sequence[Any], count: int, missing: Any) -> Any:
        """A column of the events, from one for ranges, one for calls, and so on."""
        found: Any = np.full(count + 1, missing, np.bool_ if isinstance(missing, bool) else np.int32)
        for ids, values in zip((self.ranges, self.calls, self.work), columns, strict=False):
            found[ids] = values
        return found[:-1]


def device_owner(trace: Trace, device: int) -> int:
    return len(trace.threads) + device


def thread_title(trace: Trace, position: int) -> str:
    thread = trace.threads[position]
    process = trace.processes[thread.process]
    owner = f"process {process.pid}" if process.rank is None else f"rank {process.rank}"
    title = f"Thread {thread.tid}" if thread.tid else "All threads"
    return (
        title
        + (f" ({thread.name})" if thread.name else "")
        + (f", {owner}" if len(trace.processes) > 1 else "")
    )


def threads_by_importance(nesting: Nesting, device: int | None) -> list[int]:
    """Those that launch the most work on the chosen GPU first, then those with the most in them."""
    trace, activity, count = nesting.trace, nesting.activity, len(nesting.trace.threads)
    launches = np.bincount(
        trace.calls.thread[activity.launches_kernel & (activity.call_device == device)], minlength=count
    )
    for helper, owner in nesting.works_for.items():
        launches[owner] += launches[helper] + 1
    sizes = [
        np.bincount(table.thread, minlength=count) for table in (trace.os_calls, trace.ranges, trace.calls)
    ]
    return np.lexsort([-each for each in (*sizes, launches)]).tolist()


def _range_categories(nesting: Nesting) -> Ints:
    ranges, category = nesting.ranges, np.full(len(nesting.ranges), Category.FUNCTION, np.int8)
    category[ranges.library >= 0] = Category.OPERATOR
    category[ranges.has(Role.LIBRARY_CODE)] = Category.LIBRARY
    category[nesting.loops & (category == Category.FUNCTION)] = Category.LOOP
    category[ranges.kind == RangeKind.MARK] = Category.MARK
    return category


def _shapes(activity: Activity) -> tuple[list[Shape], Ints]:
    trace = activity.trace
    work, names = trace.work, ("grid", "block", "registers", "shared_bytes", "size_bytes", "memory")
    columns = [*(getattr(work, name) for name in names), activity.device]
    groups = Groups(*columns)
    unique = zip(*(groups.shared(each).tolist() for each in columns), strict=True)
    shapes = []
    for grid, block, registers, shared, size, memory, device in unique:
        dims = [tuple(map(int, unpack_dims(each))) if each else None for each in (grid, block)]
        found = dims[1] and occupancy(trace.devices[device], int(np.prod(dims[1])), registers, shared)
        known = [value if value >= 0 else None for value in (registers, shared, size)]
        fill, limit = (found.share, found.limit) if found else (None, None)
        kind = Memory(memory).name.lower() if memory else None
        shapes.append(Shape(dims[0], dims[1], known[0], known[1], fill, limit, known[2], kind))
    return shapes, groups.of_row.astype(np.uint32)


def iterations(activity: Activity, loop: Iterations | None) -> tuple[Ints, Ints, Ints]:
    """For ranges, calls and work, as the report's windows assign them."""
    trace, ranges = activity.trace, activity.trace.ranges
    if loop is None:
        return np.array(-1), np.array(-1), np.array(-1)

    def by_time(start: Ints, edges: Ints) -> Ints:
        at = np.searchsorted(np.maximum.accumulate(edges), start, side="right") - 1
        return np.where(at < len(loop), at, -1)

    host = np.append(
        np.minimum(loop.host_start, np.append(loop.host_start[:1], loop.host_end[:-1])), loop.host_end.max()
    )
    of_call = np.where(loop.threads[trace.calls.thread], loop.of_call, by_time(trace.calls.start, host))
    unlinked = by_time(trace.work.start, np.append(loop.begin, loop.done[-1]))
    unlinked[loop.breaks.holds(trace.work.start)] = -1
    return (
        np.where(loop.host_breaks.holds(ranges.start), -1, by_time(ranges.start, host)),
        of_call,
        np.where(activity.launcher >= 0, pick(of_call, activity.launcher), unlinked),
    )


def _unsorted(
    nesting: Nesting, waits: Waits, times: RangeTimes, loop: Iterations | None, tree: Paths, shape: Ints
) -> list[Events]:
    """Ranges, calls, work, OS calls, overheads and tasks. Parents and links are positions in them all."""
    trace, activity = nesting.trace, nesting.activity
    ranges, calls, work = trace.ranges, trace.calls, trace.work
    of_kind = np.full(len(CallKind), Category.OTHER_CALL, np.int8)
    for category, kinds in _OF_CALL_KINDS.items():
        of_kind[kinds] = category
    iteration, awaited = (
        iterations(activity, loop),
        np.where(waits.waited_ns > 0, waits.blockers.of_call, -1),
    )
    kernel = np.where(activity.is_communication, Category.COMMUNICATION, Category.KERNEL)
    others = (
        (trace.os_calls, Category.OS_CALL),
        (trace.overheads, Category.PROFILER),
        (trace.tasks, Category.ACCELERATOR),
    )
    return [
        Events(
            *(ranges.start, ranges.end, ranges.name, _range_categories(nesting)),
            parent=nesting.parent,
            iteration=iteration[0],
            node=tree.of_range,
            overlap_ns=compact((ranges.duration - tree.range_ns) * (tree.of_range >= 0)),
            gpu_ns=times.gpu_ns,
            waited_ns=times.waited_ns,
        ),
        Events(
            *(calls.start, calls.end, calls.name, of_kind[activity.kind]),
            parent=np.where(activity.is_outer, nesting.around_call, activity.outer + len(ranges)),
            link=np.where(awaited < 0, -1, awaited + len(ranges) + len(calls)),
            iteration=iteration[1],
            node=tree.of_call,
            overlap_ns=compact(calls.duration - tree.call_ns),
            gpu_ns=activity.launched_ns,
            waited_ns=waits.waited_ns,
        ),
        Events(
            *(work.start, work.end, work.name, np.where(activity.is_kernel, kernel, Category.TRANSFER)),
            parent=np.where(activity.launcher < 0, -1, activity.launcher + len(ranges)),
            iteration=iteration[2],
            shape=shape,
        ),
        *(Events(table.start, table.end, table.name, np.array(category)) for table, category in others),
    ]


class _Rows(NamedTuple):
    owner: int
    group: str
    title: str
    events: Ints
    depths: Ints | None = None
    is_minor: bool = False


def _track_rows(nesting: Nesting, chosen: int | None, parts: list[Events]) -> Iterator[_Rows]:
    trace, activity, category = nesting.trace, nesting.activity, parts[0].category
    _, calls_at, work_at, os_at, overhead_at, tasks_at = np.cumsum([0, *map(len, parts[:-1])]).tolist()
    floats = trace.ranges.kind == RangeKind.ASYNC
    kinds = {
        "Functions": ((category == Category.FUNCTION) | (category == Category.OPERATOR)) & ~floats,
        "Loops": (category == Category.LOOP) & ~floats,
        "Start/end ranges": floats,
        "Marks": category == Category.MARK,
        _PYTHON_LIBRARIES: category == Category.LIBRARY,
    }
    depth = np.zeros(len(category), np.int32)
    for title in ("Functions", "Loops", _PYTHON_LIBRARIES):
        if (mask := kinds[title]).any():
            depth[mask] = np.minimum(depths(pick(nesting.nearest(mask), nesting.parent))[mask], MAX_DEPTH)
    by_thread = [
        dict(runs(table.thread)) for table in (trace.ranges, trace.calls, trace.os_calls, trace.overheads)
    ]

    def of_thread(thread: int, is_first: bool) -> Iterator[_Rows]:
        group = thread_title(trace, thread)
        ranges, calls, os_calls, overheads = (np.r_[each.get(thread, slice(0, 0))] for each in by_thread)
        minor = not is_first and not activity.launches_kernel[calls].any()
        for title, mask in kinds.items():
            rows = ranges[mask[ranges]]
            if len(rows) or (is_first and title in ("Functions", "Loops")):
                yield _Rows(thread, group, title, rows, depth[rows], minor or title == _PYTHON_LIBRARIES)
        if len(calls) or is_first:
            yield _Rows(
                thread,
                group,
                "CPU overhead",
                calls + calls_at,
                (~activity.is_outer[calls]).astype(np.int32),
                minor,
            )
        for title, rows in (("OS calls", os_calls + os_at), ("Profiler", overheads + overhead_at)):
            if len(rows):
                yield _Rows(thread, group, title, rows, None, minor or title == "Profiler")

    order = threads_by_importance(nesting, chosen)
    ahead = [thread for thread in order if thread == order[0] or nesting.works_for.get(thread) == order[0]]
    for thread in ahead:
        yield from of_thread(thread, thread == order[0])
    streams = activity.work_of_stream
    for device in sorted(activity.busy, key=lambda each: each != chosen):
        label = trace.devices[device].label
        mine = [at for at in streams if at < len(trace.streams) and trace.streams[at].device == device]
        shared = len({trace.streams[at].process for at in mine}) > 1
        busy_ns = {at: int(trace.work.duration[streams[at]].sum()) for at in mine}
        for at in sorted(mine, key=lambda each: -busy_ns[each]):
            stream = trace.streams[at]
            owner = f", process {trace.processes[stream.process].pid}" if shared else ""
            yield _Rows(
                device_owner(trace, device),
                label,
                f"Stream {stream.id}{owner}",
                streams[at] + work_at,
                None,
                200 * busy_ns[at] < max(busy_ns.values()),
            )
        moved = streams.get(len(trace.streams), no_ints())
        if len(moved := moved[activity.device[moved] == device]):
            yield _Rows(device_owner(trace, device), label, "Unified memory", moved + work_at)
    for engine, rows in groups(trace.tasks.engine):
        yield _Rows(
            device_owner(trace, len(trace.devices)), "Accelerators", trace.names[engine], rows + tasks_at
        )
    for thread in order:
        if thread not in ahead:
            yield from of_thread(thread, False)


def timeline(
    nesting: Nesting,
    waits: Waits,
    times: RangeTimes,
    loop: Iterations | None,
    device: int | None,
    window: Window | None = None,
) -> tuple[Timeline, EventIds]:
    """With a window, only the events that touch it."""
    trace = nesting.trace
    tree, (shapes, shape) = paths(nesting), _shapes(nesting.activity)
    parts = _unsorted(nesting, waits, times, loop, tree, shape)
    events, tracks, lanes = Events.concat(parts), [], 0
    inside = None if window is None else (events.end >= window.start_ns) & (events.start <= window.end_ns)
    lane = np.full(len(events), -1, np.int32)
    for owner, group, title, rows, depth, minor in _track_rows(nesting, device, parts):
        depth = np.zeros(len(rows), np.int32) if depth is None else depth
        if inside is not None:
            rows, depth = rows[inside[rows]], depth[inside[rows]]
        own, nested = stacked(events.start[rows], events.end[rows], depth)
        lane[rows] = own + lanes
        tracks.append(Track(owner, group, title, lanes, nested, int(own.max(initial=-1)) + 1, minor))
        lanes += tracks[-1].lanes
    edges = np.cumsum([len(each) for each in parts[:4]])
    del parts
    events = replace(events, lane=lane)
    if inside is not None:
        unseen = np.flatnonzero(~inside & (events.node >= 0) & (events.parent >= 0))
        counted_ns = events.duration[unseen] - events.overlap_ns[unseen]
        events = replace(events, unseen_ns=sum_by(events.parent[unseen], counted_ns, len(events)))
    order = group_order(lane + 1)[np.count_nonzero(lane < 0) :]
    position = np.full(len(events) + 1, -1, np.int32)
    position[order] = np.arange(len(order))
    events = events.take(order)
    counters = trace.counters
    found = Timeline(
        trace.names,
        replace(events, parent=position[events.parent], link=position[events.link]),
        tracks,
        shapes,
        tree.parent,
        tree.name,
        [
            Series(trace.names[name], counters.start[at], counters.value[at])
            for name, at in groups(counters.name)
        ],
    )
    return found, EventIds(*np.split(position, edges)[:4])
