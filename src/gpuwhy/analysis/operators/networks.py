"""Neural networks and their layers: from ranges, from a summary of ranges, or from trtexec."""

from collections import defaultdict
from typing import Any

import numpy as np
from msgspec import Struct, field

from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.analysis.threads.range_times import RangeTimes
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints, Mask, factorize, groups, max_by, median, no_ints, pick, sum_by
from gpuwhy.model.facts import Engine, Spread, Total
from gpuwhy.model.grouping import Groups
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import Meaning, Role
from gpuwhy.model.networks import Layer, Network, Origin
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Content, RangeKind
from gpuwhy.model.units import share

MAX_KERNELS = 5  # named for each layer
MAX_ENGINES = 20
ENQUEUE_BOUND_SHARE = 0.8  # trtexec warns of a slow enqueue from this share of the GPU's time


class Networks(Struct):
    networks: list[Network] = []
    layers: list[Layer] = []
    # For TensorRT on a timeline: each piece of work's layer, as a name, or -1; and when an inference was under way.
    layer_of_work: Ints = field(default_factory=no_ints)
    inferring: Intervals = field(default_factory=Intervals)
    # By network: the ranges that are its layers, and each piece of work's layer as a range.
    layer_ranges: dict[str, tuple[Ints, Ints]] = {}

    def add(self, network: Network, layers: list[Layer], listed_share: float = 1) -> None:
        whole = sum(layer.total_ns or 0 for layer in layers) / listed_share
        self.networks.append(network)
        shared = (
            replace(each, share=None if each.total_ns is None else share(each.total_ns, whole))
            for each in layers
        )
        self.layers += sorted(shared, key=lambda layer: -(layer.total_ns or 0))

    @property
    def engines(self) -> list[Network]:
        return [each for each in self.networks if each.source in (Origin.TENSORRT, Origin.TRTEXEC)]

    def of_tensorrt(self) -> list[tuple[Network, list[Layer]]]:
        """The engines whose layers have their times on the GPU."""
        engines = [each for each in self.engines if each.layer_time == "gpu"]
        return [(each, [layer for layer in self.layers if layer.network == each.name]) for each in engines]


def is_enqueue_bound(network: Network) -> bool:
    enqueue, gpu = network.enqueue_median_ns or network.enqueue_ns, network.gpu_median_ns or network.gpu_ns
    return bool(enqueue and gpu and enqueue >= ENQUEUE_BOUND_SHARE * gpu)


def slow_copy_ns(network: Network) -> int | None:
    """trtexec copies while it computes, so the longest sets the pace. Without their lines, both copies count."""
    longest_ns = max(network.to_device_ns or 0, network.to_host_ns or 0)
    if not longest_ns and (network.gpu_share or 0) < shares.BULK:
        longest_ns = network.copies_ns or 0
    return (
        longest_ns if network.gpu_ns and longest_ns > max(network.gpu_ns, network.enqueue_ns or 0) else None
    )


def is_dlas(meaning: Meaning, layer: Layer) -> bool:
    """A DLA works by itself, so most of its time shows in the layer that waits for its output."""
    known = meaning.ranges.get(layer.name)
    return layer.device == "DLA" or (known is not None and Role.DLA_WAIT in known.roles)


def inference_time(network: Network, runs: int | None) -> int | None:
    """Of that many runs. trtexec's layer times add up to more, since timing each layer slows the run."""
    return network.gpu_ns * (runs or 1) if network.source == Origin.TRTEXEC and network.gpu_ns else None


def _with_times(network: Network, spreads: dict[str, Spread]) -> Network:
    times: dict[str, Any] = {f"{key}_ns": each.mean_ns for key, each in spreads.items()}
    times |= {f"{key}_median_ns": each.median_ns for key, each in spreads.items()}
    return replace(network, **times)


def _from_engine(engine: Engine, meaning: Meaning, found: Networks) -> None:
    name, timing = engine.name or "TensorRT engine", engine.timing
    known = [meaning.ranges[each.name] for each in engine.layers]
    has_dla = engine.wants_dla or any(Role.DLA_HANDOVER in each.roles for each in known)
    layers = []
    for each, by_name in zip(engine.layers, known, strict=True):
        device = each.device
        if device is None and has_dla:
            device = "DLA" if Role.DLA_SUBGRAPH in by_name.roles else "GPU"
        kind = each.type or by_name.layer_type
        layers.append(
            Layer(each.name, name, each.count, each.total_ns, None, [], kind, each.precision, device)
        )
    is_timed = any(each.total_ns is not None for each in layers)
    network = Network(name, Origin.TRTEXEC, None, batch=engine.batch, layer_time="gpu" if is_timed else None)
    if engine.is_onnx_runtime:
        network = replace(network, source=Origin.ONNX_RUNTIME, layer_time="host")
    if timing:
        spreads = {"inference": timing.inference, "enqueue": timing.enqueue, "gpu": timing.gpu}
        network = _with_times(replace(network, count=timing.count, per_second=timing.per_second), spreads)
        network = replace(network, to_device_ns=timing.to_device_ns, to_host_ns=timing.to_host_ns)
    elif is_timed:
        gpu_ns = round(
            sum((each.total_ns or 0) / (each.count or 1) for each in layers) / (engine.listed_share or 1)
        )
        network = replace(network, count=layers[0].count, gpu_ns=gpu_ns)
    found.add(network, layers, engine.listed_share or 1)


def _from_totals(totals: list[Total], meaning: Meaning, found: Networks) -> None:
    """A summary has only the time that the CPU took to enqueue each layer."""
    ranges = [each for each in totals if each.table == "ranges"]
    runs = [each for each in ranges if Role.ENQUEUE in meaning.ranges[each.name].roles]
    if count := sum(each.count for each in runs):
        name = "TensorRT engine"
        # The engine's compiler and runtime have ranges too, in domains of their own.
        inner = [
            each
            for each in ranges
            if Role.ENGINE in meaning.ranges[each.name].roles
            and each.domain == runs[0].domain
            and each not in runs
        ]
        layers = [
            Layer(e.name, name, e.count, e.total, None, [], meaning.ranges[e.name].layer_type, None, None)
            for e in inner
        ]
        enqueue_ns = round(sum(each.total for each in runs) / count)
        found.add(
            Network(
                name,
                Origin.TENSORRT,
                count,
                enqueue_ns=enqueue_ns,
                enqueue_median_ns=runs[0].median,
                layer_time="host" if layers else None,
            ),
            layers,
        )


class _Timeline:
    def __init__(self, nesting: Nesting, times: RangeTimes, selection: Selection, found: Networks) -> None:
        self.nesting, self.times, self.found = nesting, times, found
        self.trace, self.ranges = nesting.trace, nesting.ranges
        self.has_gpu = self.trace.holds(Content.GPU_WORK)
        self.chosen = selection.begun(self.ranges.start)
        self.around_work = pick(nesting.around_call, nesting.activity.launcher)

    def _layers(self, network: str, source: Origin, rows: Ints, of_work: Ints) -> list[Layer]:
        """`of_work` is each piece of work's layer, as a range."""
        trace, ranges, size = self.trace, self.ranges, len(self.trace.names)
        self.found.layer_ranges[network] = rows, of_work
        wanted = np.zeros(len(ranges) + 1, np.bool_)
        wanted[rows] = True
        inside = np.flatnonzero(wanted[of_work])
        of_layer, of_kernel = ranges.name[of_work[inside]], trace.work.name[inside]
        pairs = Groups(of_layer, of_kernel)
        pair_layer, pair_ns = pairs.shared(of_layer), pairs.sums(trace.work.duration[inside])
        order = np.argsort(-pair_ns, kind="stable")
        kernels: dict[int, list[str]] = defaultdict(list)
        for layer, kernel in zip(
            pair_layer[order].tolist(), pairs.shared(of_kernel)[order].tolist(), strict=True
        ):
            kernels[layer].append(trace.names[kernel])
        counts = np.bincount(ranges.name[rows], minlength=size)
        totals = (
            sum_by(pair_layer, pair_ns, size)
            if self.has_gpu
            else sum_by(ranges.name[rows], ranges.duration[rows], size)
        )
        layers = []
        for at in np.flatnonzero(counts * (totals > 0 if source != Origin.TENSORRT else 1)).tolist():
            name, mine = trace.names[at], kernels[at]
            known, by_name = trace.meaning.kernels, trace.meaning.ranges[name]
            short = [trace.meaning.label(each) for each in mine[:MAX_KERNELS]]
            precision = None
            if mine and mine[0] in known and Role.REFORMAT not in by_name.roles:
                precision = known[mine[0]].precision.name if known[mine[0]].precision else None
            layers.append(
                Layer(
                    name,
                    network,
                    int(counts[at]),
                    int(totals[at]),
                    None,
                    short,
                    by_name.layer_type,
                    precision,
                    "GPU" if mine else None,
                )
            )
        return layers

    def add(self, name: str, source: Origin, runs: Ints, layers: list[Layer], done: Ints | None) -> None:
        start, end, has_gpu = self.ranges.start[runs], self.ranges.end[runs], self.has_gpu
        network = Network(
            name, source, len(runs) or None, layer_time=("gpu" if has_gpu else "host") if layers else None
        )
        if len(runs) and done is not None:
            times = {"enqueue": end - start}
            times |= (
                {"inference": np.maximum(end, done[runs]) - start, "gpu": self.times.gpu_ns[runs]}
                if has_gpu
                else {}
            )
            network = _with_times(
                network, {k: Spread(round(float(v.mean())), median(v)) for k, v in times.items()}
            )
        self.found.add(network, layers)

    def _done(self, run_of_work: Ints) -> Ints:
        return max_by(run_of_work, self.trace.work.end, len(self.ranges) + 1)

    def tensorrt(self) -> None:
        nesting, ranges = self.nesting, self.ranges
        is_run = ranges.has(Role.ENQUEUE)
        is_run &= ~pick(is_run, nesting.parent, False)
        if not (is_run & self.chosen).any():
            return
        is_layer = pick(is_run, nesting.parent, False) & (ranges.kind != RangeKind.LIBRARY)
        runs, layers = (
            np.flatnonzero(is_run & self.chosen),
            np.flatnonzero(is_layer & pick(self.chosen, nesting.parent, False)),
        )
        of_work = pick(nesting.nearest(is_layer), self.around_work)
        run_of_work = pick(nesting.nearest(is_run), self.around_work)
        # Runs that begin and end with the same layers are one engine's. A first run has some more between.
        first, last = (
            sign * max_by(nesting.parent[layers], sign * layers, len(ranges))[runs] for sign in (-1, 1)
        )
        names = [pick(ranges.name, np.where(last < 0, -1, each)).astype(np.int64) for each in (first, last)]
        kinds, engine = factorize(names[0] << 32 | names[1])
        engine_of = np.full(len(ranges), -1, np.int32)
        engine_of[runs], done = engine, self._done(run_of_work)
        members = dict(groups(engine_of[nesting.parent[layers]]))
        for number, (key, at) in enumerate(
            sorted(groups(engine), key=lambda each: -len(each[1]))[:MAX_ENGINES], 1
        ):
            name = f"TensorRT engine {number}" if len(kinds) > 1 else "TensorRT engine"
            self.add(
                name,
                Origin.TENSORRT,
                runs[at],
                self._layers(name, Origin.TENSORRT, layers[members.get(key, no_ints())], of_work),
                done,
            )
        self.found.layer_of_work = pick(ranges.name, of_work)
        self.found.inferring = Intervals.of(ranges.start[runs], np.maximum(ranges.end[runs], done[runs]))

    def modules(self) -> bool:
        """A module's time is that of the work it launched outside its own submodules."""
        is_module = self.ranges.has(Role.MODULE)
        if not (is_module & self.chosen).any():
            return False
        outermost, of_work = (
            self.nesting.outermost(is_module),
            pick(self.nesting.nearest(is_module), self.around_work),
        )
        rows, done = np.flatnonzero(is_module & self.chosen), self._done(pick(outermost, self.around_work))
        by_root = sorted(
            groups(self.ranges.name[outermost[rows]]),
            key=lambda each: -self.ranges.duration[rows[each[1]]].sum(),
        )
        for key, at in by_root[:MAX_ENGINES]:
            name, mine = self.trace.meaning.ranges[self.trace.names[key]].label, rows[at]
            self.add(
                name,
                Origin.PYTORCH,
                mine[outermost[mine] == mine],
                self._layers(name, Origin.PYTORCH, mine, of_work),
                done,
            )
        return True

    def calls(self, name: str, source: Origin, wanted: Mask) -> bool:
        if not (wanted.any() and self.has_gpu):
            return False
        outermost = self.nesting.outermost(wanted)
        rows = np.flatnonzero((outermost == np.arange(len(outermost))) & self.chosen)
        if layers := self._layers(name, source, rows, pick(outermost, self.around_work)):
            self.add(name, source, no_ints(), layers, None)
        return bool(layers)


def networks(nesting: Nesting, times: RangeTimes, selection: Selection) -> Networks:
    trace, found = nesting.trace, Networks()
    if trace.engine:
        _from_engine(trace.engine, trace.meaning, found)
    if not trace.holds(Content.RANGES):
        _from_totals(trace.totals, trace.meaning, found)
        return found
    timeline, ranges = _Timeline(nesting, times, selection, found), trace.ranges
    timeline.tensorrt()
    has_layers = timeline.modules() or timeline.calls(
        "PyTorch operators", Origin.PYTORCH, ranges.has(Role.OPERATOR)
    )
    if not has_layers and not found.networks:
        timeline.calls(
            "cuDNN calls", Origin.CUDNN, (ranges.kind == RangeKind.LIBRARY) & ranges.has(Role.DNN_CALL)
        )
    return found
