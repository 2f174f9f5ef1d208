"""The parts of one run's analysis, each worked out once, when it is first wanted.

Only what puts answers together holds a Run. Every step of the analysis, and every rule, is given the parts
that it needs.
"""

from functools import cached_property

from gpuwhy.analysis.board.gauges import Gauges
from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.gpu.api_calls import ApiCalls
from gpuwhy.analysis.gpu.blockers import Blockers
from gpuwhy.analysis.gpu.device_work import DeviceWork
from gpuwhy.analysis.gpu.kernel_metrics import Measured
from gpuwhy.analysis.gpu.partition import Partition, partition
from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.health.overhead import tracing_ns
from gpuwhy.analysis.job.rank_summary import RankSummary, summarise
from gpuwhy.analysis.latency.detection import parts_of
from gpuwhy.analysis.latency.served import ServedRequests
from gpuwhy.analysis.latency.thread_activity import ThreadActivity
from gpuwhy.analysis.ledger import branches, requests, summary
from gpuwhy.analysis.ledger.kinds import Kinds
from gpuwhy.analysis.ledger.timeline import Branches, Finder
from gpuwhy.analysis.loops.discovery import MAIN_LOOP, LoopChoice, Loops, find_loops
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.loops.phases import Phases, earlier_work_end
from gpuwhy.analysis.loops.pipelined import of_pipeline
from gpuwhy.analysis.loops.windows import Selection, Windows
from gpuwhy.analysis.operators.dla import possible_dla_ns
from gpuwhy.analysis.operators.kernels import KernelFacts
from gpuwhy.analysis.operators.networks import Networks, networks
from gpuwhy.analysis.operators.workload import Workload
from gpuwhy.analysis.replay.predict import Replayer
from gpuwhy.analysis.summary import totals
from gpuwhy.analysis.threads.budget import Budget
from gpuwhy.analysis.threads.call_tree import Paths, arranged, node_totals, paths
from gpuwhy.analysis.threads.elements import Elements
from gpuwhy.analysis.threads.host_code import host_breakdown
from gpuwhy.analysis.threads.host_time import HostTime
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.analysis.threads.pipeline import Pipeline
from gpuwhy.analysis.threads.range_times import RangeTimes
from gpuwhy.analysis.threads.stalls import ThreadStates
from gpuwhy.analysis.timeline.layout import timeline
from gpuwhy.model import shares
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.explanations import JobFacts
from gpuwhy.model.ledger import EntryKind, Ledger
from gpuwhy.model.parallel import side_by_side
from gpuwhy.model.report import HostShare, TreeNode, Window
from gpuwhy.model.scale import Scale
from gpuwhy.model.timeline import Timeline
from gpuwhy.model.trace import Content, RangeKind, Requests, Trace


class Run:
    def __init__(
        self,
        activity: Activity,
        device: int | None = None,
        choice: LoopChoice = MAIN_LOOP,
        job: JobFacts | None = None,
    ) -> None:
        """`device` is a GPU's id. `job` is what is known of the job that this run is a part of."""
        self.activity, self.job = activity, job
        self.trace: Trace = activity.trace
        self.device = activity.busiest_device
        if device is not None:
            ids = [each.id for each in self.trace.devices]
            if device not in ids:
                raise GpuwhyError(
                    f"There is no GPU {device} in this capture. It has: {', '.join(map(str, ids)) or 'none'}."
                )
            self.device = ids.index(device)
        choice.check()
        self.given_iterations, self._choice = choice.iterations, choice
        self._partitions: dict[int | None, Partition] = {}

    def prepare(self, with_tree: bool = False) -> None:
        """Work out what every command needs, on two threads. The second has time to spare for the call tree."""
        side_by_side(lambda: self.nesting, lambda: (self.activity.window, self.blockers))
        side_by_side(lambda: self._marked_loop, lambda: with_tree and self.tree)
        times = self.range_times
        side_by_side(lambda: self.focus, lambda: times.gpu_ns)
        _ = self.budget

    @cached_property
    def nesting(self) -> Nesting:
        return Nesting(self.activity)

    @cached_property
    def tree(self) -> Paths:
        return paths(self.nesting)

    @cached_property
    def _requests(self) -> Requests:
        return parts_of(self.trace)

    @property
    def is_about_requests(self) -> bool:
        """Without GPU work, a server's only loop is the arrival of its requests, which says nothing about it."""
        return len(self._requests) > 0 and not self.trace.holds(Content.GPU_WORK)

    @cached_property
    def elements(self) -> Elements | None:
        """None where a pipeline only feeds the program's own loop, or is fed by it."""
        found = Elements(flow.elements) if (flow := self.trace.flow) and flow.elements else None
        is_at_an_end = found and (found.is_source_paced or found.pace_setter.is_sink)
        return None if is_at_an_end and self.has_own_work and not self.trace.meaning.elements else found

    @property
    def has_own_work(self) -> bool:
        """Beside GStreamer's."""
        return (
            self.trace.holds(Content.GPU_WORK)
            or len(self.trace.passes) >= shares.MANY
            or self.is_about_requests
        )

    @property
    def is_about_elements(self) -> bool:
        """GStreamer's own times say more than its threads' waits, or than a script's wait for it to end."""
        return self.elements is not None and not self.has_own_work

    @cached_property
    def thread_activity(self) -> ThreadActivity:
        return ThreadActivity(self.nesting, self.pipeline.states, self.waits)

    @cached_property
    def served(self) -> ServedRequests | None:
        return ServedRequests(self.thread_activity, self._requests) if len(self._requests) else None

    @cached_property
    def _marked(self) -> Loops:
        if (self.is_about_requests or self.is_about_elements) and not self.is_loop_chosen:
            return Loops([], None)
        device = self.device if self.trace.holds(Content.GPU_WORK) else None
        return find_loops(self.nesting, device, self._choice)

    @cached_property
    def _marked_loop(self) -> Iterations | None:
        number = self._choice.number
        is_marked = number is not None and (self.trace.holds(Content.CUDA) or len(self._marked.all) > 1)
        return self._marked.numbered(number) if number and is_marked else self._marked.main

    @cached_property
    def blockers(self) -> Blockers:
        return Blockers(self.activity)

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.nesting, ThreadStates(self.nesting, self.blockers), self._marked_loop)

    @cached_property
    def loops(self) -> Loops:
        marked, (count, marker, number, *_) = self._marked, self._choice
        if self.is_about_requests or self.is_about_elements:
            return marked
        if self.trace.holds(Content.CUDA) or count or marker is not None or (number and len(marked.all) > 1):
            return marked
        loop = of_pipeline(self.pipeline, marked.main)
        return Loops([loop], loop) if loop and loop is not marked.main else marked

    @cached_property
    def loop(self) -> Iterations | None:
        """The one that the answers are about."""
        return self.loops.main if self._choice.number is None else self.loops.numbered(self._choice.number)

    @property
    def is_loop_chosen(self) -> bool:
        return self._choice._replace(likely=None) != MAIN_LOOP

    def _with(self, choice: LoopChoice) -> "Run":
        device = None if self.device is None else self.trace.devices[self.device].id
        return Run(self.activity, device, choice, self.job)

    def about(self, number: int) -> "Run":
        """The same run, with answers about the loop of that number."""
        return self._with(self._choice._replace(number=number))

    def like(self, other: "Run") -> "Run":
        """The same run, cut into passes as the other is if that explains it nearly as well."""
        own, wanted = (run.loop.marker.sign if run.loop else None for run in (self, other))
        is_open = own and wanted and not (self.is_loop_chosen or other.is_loop_chosen)
        return self._with(LoopChoice(likely=wanted)) if is_open and own != wanted else self

    @cached_property
    def phases(self) -> Phases:
        partition, has_gpu_work = self.partition(self.device), self.trace.holds(Content.GPU_WORK)
        earlier_until = earlier_work_end(self.activity, self.loops, partition)
        return Phases(self.activity.window, self.loops, self.loop, partition, earlier_until, has_gpu_work)

    @cached_property
    def budget(self) -> Budget:
        return Budget(self.pipeline, self.focus, len(self.loop) if self.loop else 0)

    @cached_property
    def waits(self) -> Waits:
        return Waits(self.blockers, self.loops.main)

    def partition(self, device: int | None) -> Partition:
        if device not in self._partitions:
            self._partitions[device] = partition(self.waits, device)
        return self._partitions[device]

    @cached_property
    def windows(self) -> Windows:
        is_chosen = self._choice.number is not None or self._choice.marker is not None
        is_subject = is_chosen or self.loops.stands_for_run(self.activity.window.length_ns)
        return Windows(self.activity, self.loop, self.partition(self.device), is_subject)

    @property
    def focus(self) -> Selection:
        return self.windows.focus

    @cached_property
    def scale(self) -> Scale:
        return self.focus.scale(self.loop)

    @property
    def has_timing(self) -> bool:
        """Whether the GPU's work is on record, with the program's own times."""
        return self.device in self.activity.busy and not self.trace.collected_metrics

    @cached_property
    def passes(self) -> int | None:
        """How many iterations there were, even where only a summary tells."""
        return len(self.loop) if self.loop else totals.iteration_count(self.trace, self.given_iterations)[0]

    @cached_property
    def range_times(self) -> RangeTimes:
        return RangeTimes(self.nesting, self.waits)

    @cached_property
    def gauges(self) -> Gauges:
        return Gauges(self.trace)

    @cached_property
    def gpu(self) -> DeviceWork:
        return DeviceWork(self.activity, self.device, self.focus)

    @cached_property
    def kernels(self) -> KernelFacts:
        return KernelFacts(self.nesting, self.gpu.traits.peaks)

    @cached_property
    def api(self) -> ApiCalls:
        return ApiCalls(self.waits, self.loop, self.focus)

    @cached_property
    def host(self) -> HostTime:
        return HostTime(self.nesting, self.focus, self.gpu)

    @cached_property
    def networks(self) -> Networks:
        return networks(self.nesting, self.range_times, self.windows.everything)

    @cached_property
    def possible_dla_ns(self) -> int:
        return possible_dla_ns(self.activity, self.gpu.traits, self.focus.partition, self.networks)

    @cached_property
    def replayer(self) -> Replayer:
        return Replayer(self.waits, self.nesting, self.device, self.loop, self.focus, self.budget)

    @cached_property
    def measured(self) -> Measured:
        return Measured(self.trace)

    @cached_property
    def tracing_ns(self) -> dict[RangeKind, int]:
        return tracing_ns(self.trace, self.focus)

    @cached_property
    def workload(self) -> Workload:
        return Workload(self.kernels, self.gpu, self.api, self.loop, self.focus)

    def _gpu_in(self, selection: Selection) -> DeviceWork:
        return self.gpu if selection is self.focus else DeviceWork(self.activity, self.device, selection)

    def _kinds_of(self, selection: Selection) -> Kinds:
        return Kinds(self.waits, self.nesting, self.pipeline, self.loop, selection, self._gpu_in(selection))

    @cached_property
    def kinds(self) -> Kinds:
        return self._kinds_of(self.focus)

    def kinds_in(self, selection: Selection) -> Kinds:
        return self.kinds if selection is self.focus else self._kinds_of(selection)

    @property
    def has_timeline_ledger(self) -> bool:
        """Whether its entries are stretches of the run's time."""
        trace = self.trace
        if (
            self.is_about_requests
            or self.is_about_elements
            or (trace.holds(Content.COUNTERS) and trace.collected_metrics)
        ):
            return False
        return (
            trace.holds(Content.TIMELINE) or len(trace.lines) > 0 or bool((trace.os_calls.caller >= 0).any())
        )

    def ledger(self, finder: Finder | None = None) -> Ledger:
        if self.has_timeline_ledger:
            return self.ledger_in(self.focus, finder)
        if self.is_about_requests and self.served:
            return requests.of_requests(self.served, finder)
        if self.is_about_elements and self.elements:
            return summary.of_elements(self.elements)
        return summary.without_timeline(self.trace, self.networks, self.focus.length_ns)

    def branches_in(
        self, selection: Selection, kinds: Kinds, finder: Finder | None = None
    ) -> dict[EntryKind, list[branches.Branch]]:
        parts = (
            self.waits,
            self.kernels,
            self.pipeline,
            self.nesting,
            self.loop,
            selection,
            self._gpu_in(selection),
        )
        found = Branches(kinds, *parts, finder, self.measured)
        return {kind: found.of(kind) for kind in EntryKind}

    def ledger_in(self, selection: Selection, finder: Finder | None = None) -> Ledger:
        kinds, subject = (
            self.branches_in(selection, self.kinds_in(selection), finder),
            selection.scale(self.loop).subject,
        )
        return branches.ledger(subject, selection.length_ns, selection.iteration_count or None, kinds)

    def networks_in(self, selection: Selection) -> Networks:
        is_whole = selection is self.windows.everything
        return self.networks if is_whole else networks(self.nesting, self.range_times, selection)

    def call_tree_in(self, selection: Selection) -> list[TreeNode]:
        begun = selection.begun(self.trace.ranges.start)
        tree = self.tree if begun.all() else paths(self.nesting, begun)
        nodes = node_totals(self.nesting, self.waits, self.range_times, selection, tree)
        return arranged(nodes, self.trace.holds(Content.GPU_WORK))

    def host_code_in(self, selection: Selection) -> list[HostShare]:
        steps = self.loop.marker.ranges if self.loop else None
        return host_breakdown(
            self.nesting, self.pipeline, selection.partition.host_by_thread, selection.span, steps
        )

    def rank_summary(self) -> RankSummary:
        return summarise(self.activity, self.device, self.focus, self.host_code_in(self.focus))

    def timeline(self, window: Window | None = None) -> Timeline:
        return timeline(self.nesting, self.waits, self.range_times, self.loop, self.device, window)[0]
