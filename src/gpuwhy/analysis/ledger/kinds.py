"""Give each nanosecond of the subject one kind."""

import numpy as np

from gpuwhy.analysis.gpu.device_work import DeviceWork
from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.analysis.threads.main_thread import main_thread
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.analysis.threads.pipeline import Pipeline
from gpuwhy.model.arrays import Ints
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.ledger import EntryKind
from gpuwhy.model.meaning import CODECS, CallKind, Purpose, Role, WaitReason
from gpuwhy.model.report import ACCELERATOR, IDLE_LABELS
from gpuwhy.model.trace import Content, OverheadKind, WorkKind

ByThread = dict[int, Intervals]
BLOCKED = [reason for reason in WaitReason if reason not in (WaitReason.NONE, WaitReason.CORE)]


class Kinds:
    """`parts` holds each kind's time by the name of its cause. That of `running` and `blocked` is by thread."""

    def __init__(
        self,
        waits: Waits,
        nesting: Nesting,
        pipeline: Pipeline,
        loop: Iterations | None,
        focus: Selection,
        gpu: DeviceWork,
    ) -> None:
        self.parts: dict[EntryKind, dict[str, Intervals]] = {kind: {} for kind in EntryKind}
        self.running: ByThread = {}
        self.blocked: ByThread = {}
        self._pipeline, self._nesting = pipeline, nesting
        self._left = {"host": focus.span}  # what no cause has yet, by the partition's label if there is one
        if nesting.trace.collected_metrics:
            return
        if nesting.trace.holds(Content.GPU_WORK):
            self._around_gpu(waits, focus, gpu)
        else:
            self._without_gpu(waits, nesting, loop)

    def _add(self, kind: EntryKind, name: str, spans: Intervals) -> None:
        if len(spans):
            self.parts[kind][name] = self.parts[kind].get(name, Intervals()) | spans

    def _take(self, kind: EntryKind, name: str, spans: Intervals, *labels: str) -> None:
        """What is left of the spans, under these labels or under any. What comes first keeps its time."""
        for label in labels or list(self._left):
            self._add(kind, name, taken := spans & self._left[label])
            self._left[label] -= taken

    def _take_rest(self, kind: EntryKind, name: str, label: str) -> None:
        self._add(kind, name, self._left.get(label, Intervals()))
        self._left[label] = Intervals()

    def _take_threads(self, by_thread: ByThread) -> None:
        states, ranges = self._pipeline.states, self._pipeline.trace.ranges
        is_collection = self._nesting.with_purpose(Purpose.COLLECTING)
        for thread, spans in by_thread.items():  # no two threads share any time
            stalls = states.stalls(thread)
            self._take(
                EntryKind.ACCELERATOR, "a video decoder or encoder", spans & stalls.spans(*CODECS), "host"
            )
            rows = states.rows("ranges", thread)
            pauses = ranges.take(rows[is_collection[rows]])
            self._take(
                EntryKind.HOST, "garbage collection", spans & Intervals.of(pauses.start, pauses.end), "host"
            )
            own = spans & self._left["host"]
            rows = rows[ranges.roles[rows] & Role.LOADS_IN_WORKERS > 0]
            collecting = Intervals.of(ranges.start[rows], ranges.end[rows])
            self.blocked[thread] = own & (stalls.spans(*BLOCKED) | collecting)
            self.running[thread] = own - self.blocked[thread]

    def _around_gpu(self, waits: Waits, focus: Selection, gpu: DeviceWork) -> None:
        activity, partition = waits.activity, focus.partition
        self._left = {label: spans & focus.span for label, spans in partition.labels.items()}
        self._take_rest(EntryKind.KERNEL, "", "compute")
        self._take_rest(EntryKind.COMMUNICATION, "", "communication")
        setting = activity.spans_of((activity.work.kind == WorkKind.MEMSET) & gpu.on_device)
        self._take(EntryKind.MEMSET, "memset", setting, "copy")
        self._take(EntryKind.COMMUNICATION, "copies between GPUs", activity.spans_of(gpu.peer_copies), "copy")
        self._take_rest(EntryKind.COPY, "", "copy")
        self._take_rest(EntryKind.ACCELERATOR, ACCELERATOR, ACCELERATOR)
        self._take(EntryKind.UNKNOWN, "work from before the capture", partition.lead_in)
        self._take(EntryKind.UNKNOWN, "work whose records were lost", waits.losses.unseen, "unknown")
        self._take_rest(EntryKind.PROFILER, "profiler", "profiler")
        self._take(EntryKind.COMPILE, "", waits.compiling, "startup")
        self._take_rest(EntryKind.STARTUP, "", "startup")
        self._take(EntryKind.COPY, "page faults", gpu.between_faults)
        self._take_rest(EntryKind.COPY, IDLE_LABELS["copy_staging"], "copy_staging")
        closing = activity.calls.take(activity.of_kind([CallKind.SHUTDOWN]))
        unloading = Intervals.of(closing.start, closing.end)
        self._take(EntryKind.HOST, "unloading modules and closing contexts", unloading, "allocation")
        self._take_rest(EntryKind.HOST, IDLE_LABELS["allocation"], "allocation")
        self._take(EntryKind.HOST, "a host function in the stream", waits.host_functions)
        for label in ("launch", "sync"):
            self._take_rest(EntryKind.LAUNCH, IDLE_LABELS[label], label)
        mpi = activity.trace.ranges.take(self._nesting.with_purpose(Purpose.MPI))
        self._take(EntryKind.COMMUNICATION, "MPI calls", Intervals.of(mpi.start, mpi.end), "host")
        self._take(EntryKind.LAUNCH, "short gaps between launches", gpu.short_gaps, "host", "queued")
        self._take_rest(EntryKind.UNKNOWN, IDLE_LABELS["queued"], "queued")
        self._take_threads(partition.host_by_thread)
        self._take_rest(EntryKind.UNKNOWN, IDLE_LABELS["unknown"], "unknown")

    def _without_gpu(self, waits: Waits, nesting: Nesting, loop: Iterations | None) -> None:
        """The time is that of the thread that sets the pace. In a CUDA call it may be waiting for unrecorded work."""
        activity, stage = waits.activity, self._pipeline.slowest
        thread = stage.workers[0].thread if stage else main_thread(nesting, loop)
        if thread is None:
            thread = max(
                activity.calls_of_thread,
                key=lambda each: _count(activity.calls_of_thread[each]),
                default=None,
            )
        if thread is None:
            trace = nesting.trace
            seen = np.append(trace.lines.thread, trace.os_calls.thread[trace.os_calls.caller >= 0])
            if not len(seen):
                return
            thread = int(np.bincount(seen).argmax())
        part = activity.calls_of_thread.get(thread, slice(0, 0))
        self._take(EntryKind.PROFILER, "profiler", activity.overhead(OverheadKind.PROFILER, thread))
        self._take(EntryKind.COMPILE, "", waits.compiling)
        self._take(EntryKind.STARTUP, "", waits.startup)
        in_calls = Intervals.of(activity.calls.start[part], activity.calls.end[part])
        self._take(EntryKind.UNKNOWN, "CUDA calls whose work was not recorded", in_calls)
        self._take_threads({thread: self._left["host"]})

    def by_thread(self, kind: EntryKind) -> ByThread:
        return {EntryKind.HOST: self.running, EntryKind.WAIT: self.blocked}.get(kind, {})

    def _pieces(self, kind: EntryKind) -> list[Intervals]:
        return [*self.parts[kind].values(), *self.by_thread(kind).values()]

    def spans(self, kind: EntryKind) -> Intervals:
        return Intervals.union(self._pieces(kind))

    def between(self, kind: EntryKind, edges: Ints) -> Ints:
        """The kind's time from each edge to the next."""
        times = (each.covered(edges[:-1], edges[1:]) for each in self._pieces(kind))
        return sum(times, np.zeros(len(edges) - 1, np.int64))


def _count(rows: slice) -> int:
    return rows.stop - rows.start
