"""Neural networks and their layers: from ranges, from a summary of ranges, or from trtexec."""

import re
import threading
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from gpuwhy.analysis import layer_names
from gpuwhy.analysis.run import Selection
from gpuwhy.model.arrays import Ints, Mask, factorize, groups, max_by, median, no_ints, pick, sum_by
from gpuwhy.model.facts import Engine, Spread, Total
from gpuwhy.model.insights import Layer, Network
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.trace import RangeKind
from gpuwhy.model.units import share, short_kernel_name

MAX_KERNELS = 5  # named for each layer
MAX_ENGINES = 20
_ONE_AT_A_TIME = threading.Lock()  # the findings and the tables ask at once
_MODULE = "nn.Module: "


@dataclass
class Networks:
    networks: list[Network] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)
    # For TensorRT on a timeline: each piece of work's layer, as a name, or -1; and when an inference was under way.
    layer_of_work: Ints = field(default_factory=no_ints)
    inferring: Intervals = field(default_factory=Intervals)

    def add(self, network: Network, layers: list[Layer]) -> None:
        whole = sum(layer.total_ns or 0 for layer in layers)
        self.networks.append(network)
        shared = (
            replace(each, share=None if each.total_ns is None else share(each.total_ns, whole))
            for each in layers
        )
        self.layers += sorted(shared, key=lambda layer: -(layer.total_ns or 0))

    def of_tensorrt(self) -> list[tuple[Network, list[Layer]]]:
        """The engines whose layers have their times on the GPU."""
        engines = [
            each
            for each in self.networks
            if each.source in ("TensorRT", "trtexec") and each.layer_time == "gpu"
        ]
        return [(each, [layer for layer in self.layers if layer.network == each.name]) for each in engines]


def _type_by_name(name: str, source: str) -> str | None:
    if source == "PyTorch":
        return re.sub(rf"^{_MODULE}|^aten::|_\d+$", "", name)
    return "Reformat" if layer_names.is_reformat(name) else None


def _with_times(network: Network, spreads: dict[str, Spread]) -> Network:
    times: dict[str, Any] = {f"{key}_ns": each.mean_ns for key, each in spreads.items()}
    times |= {f"{key}_median_ns": each.median_ns for key, each in spreads.items()}
    return replace(network, **times)


def _from_engine(engine: Engine, found: Networks) -> None:
    name, timing = engine.name or "TensorRT engine", engine.timing
    has_dla = engine.wants_dla or any(
        layer_names.is_handover(e.name) and "nvm" in e.name for e in engine.layers
    )
    layers = []
    for each in engine.layers:
        device = each.device or (("DLA" if each.name.startswith("{") else "GPU") if has_dla else None)
        kind = each.type or _type_by_name(each.name, "trtexec")
        layers.append(
            Layer(each.name, name, each.count, each.total_ns, None, [], kind, each.precision, device)
        )
    is_timed = any(each.total_ns is not None for each in layers)
    network = Network(name, "trtexec", None, batch=engine.batch, layer_time="gpu" if is_timed else None)
    if timing:
        spreads = {"inference": timing.inference, "enqueue": timing.enqueue, "gpu": timing.gpu}
        network = _with_times(replace(network, count=timing.count, per_second=timing.per_second), spreads)
    elif is_timed:
        gpu_ns = round(sum((each.total_ns or 0) / (each.count or 1) for each in layers))
        network = replace(network, count=layers[0].count, gpu_ns=gpu_ns)
    found.add(network, layers)


def _from_totals(totals: list[Total], found: Networks) -> None:
    """A summary has only the time that the CPU took to enqueue each layer."""
    ranges = [each for each in totals if each.table == "ranges"]
    runs = [each for each in ranges if layer_names.ENQUEUE.fullmatch(each.name)]
    if count := sum(each.count for each in runs):
        name = "TensorRT engine"
        inner = [each for each in ranges if each.domain == "TensorRT" and each not in runs]
        layers = [
            Layer(e.name, name, e.count, e.total, None, [], _type_by_name(e.name, "TensorRT"), None, None)
            for e in inner
        ]
        enqueue_ns = round(sum(each.total for each in runs) / count)
        found.add(
            Network(
                name,
                "TensorRT",
                count,
                enqueue_ns=enqueue_ns,
                enqueue_median_ns=runs[0].median,
                layer_time="host" if layers else None,
            ),
            layers,
        )


class _Timeline:
    def __init__(self, selection: Selection, found: Networks) -> None:
        self.run, self.found = selection.run, found
        self.nesting, self.ranges = self.run.nesting, self.run.trace.ranges
        self.selection, self.chosen = selection, selection.begun(self.ranges.start)
        self.around_work = pick(self.nesting.around_call, self.run.activity.launcher)

    def named(self, test: re.Pattern[str]) -> Mask:
        return self.run.trace.per_name(self.ranges.name, lambda name: test.match(name) is not None)

    def _layers(self, network: str, source: str, rows: Ints, of_work: Ints) -> list[Layer]:
        """`of_work` is each piece of work's layer, as a range."""
        run, ranges, size = self.run, self.ranges, len(self.run.names)
        wanted = np.zeros(len(ranges) + 1, np.bool_)
        wanted[rows] = True
        inside = np.flatnonzero(wanted[of_work])
        work = pl.DataFrame(
            {
                "layer": ranges.name[of_work[inside]],
                "kernel": run.work.name[inside],
                "ns": run.work.duration[inside],
            }
        )
        kernels: dict[int, list[str]] = defaultdict(list)
        for layer, kernel, _ in (
            work.group_by("layer", "kernel").sum().sort(-pl.col("ns"), "kernel").iter_rows()
        ):
            kernels[layer].append(run.names[kernel])
        counts = np.bincount(ranges.name[rows], minlength=size)
        totals = (
            sum_by(work["layer"].to_numpy(), work["ns"].to_numpy(), size)
            if len(run.work)
            else sum_by(ranges.name[rows], ranges.duration[rows], size)
        )
        layers = []
        for at in np.flatnonzero(counts * (totals > 0 if source != "TensorRT" else 1)).tolist():
            name, mine = run.names[at], kernels[at]
            short = list(dict.fromkeys(map(short_kernel_name, mine[: 4 * MAX_KERNELS])))[:MAX_KERNELS]
            precision = (
                layer_names.precision_of(mine[0]) if mine and not layer_names.is_reformat(name) else None
            )
            layers.append(
                Layer(
                    name,
                    network,
                    int(counts[at]),
                    int(totals[at]),
                    None,
                    short,
                    _type_by_name(name, source),
                    precision,
                    "GPU" if mine else None,
                )
            )
        return layers

    def add(self, name: str, source: str, runs: Ints, layers: list[Layer], done: Ints | None) -> None:
        start, end, has_gpu = self.ranges.start[runs], self.ranges.end[runs], len(self.run.work) > 0
        network = Network(
            name, source, len(runs) or None, layer_time=("gpu" if has_gpu else "host") if layers else None
        )
        if len(runs) and done is not None:
            times = {"enqueue": end - start}
            times |= (
                {"inference": np.maximum(end, done[runs]) - start, "gpu": self.run.range_gpu_ns[runs]}
                if has_gpu
                else {}
            )
            network = _with_times(
                network, {k: Spread(round(float(v.mean())), median(v)) for k, v in times.items()}
            )
        self.found.add(network, layers)

    def _done(self, run_of_work: Ints) -> Ints:
        return max_by(run_of_work, self.run.work.end, len(self.ranges) + 1)

    def tensorrt(self) -> None:
        nesting, ranges = self.nesting, self.ranges
        is_run = self.named(layer_names.ENQUEUE)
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
            name = "TensorRT engine" + f" {number}" * (len(kinds) > 1)
            self.add(
                name,
                "TensorRT",
                runs[at],
                self._layers(name, "TensorRT", layers[members.get(key, no_ints())], of_work),
                done,
            )
        self.found.layer_of_work = pick(ranges.name, of_work)
        self.found.inferring = Intervals.of(ranges.start[runs], np.maximum(ranges.end[runs], done[runs]))

    def modules(self) -> bool:
        """A module's time is that of the work it launched outside its own submodules."""
        is_module = self.named(re.compile(_MODULE))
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
            name, mine = self.run.names[key].removeprefix(_MODULE), rows[at]
            self.add(
                name,
                "PyTorch",
                mine[outermost[mine] == mine],
                self._layers(name, "PyTorch", mine, of_work),
                done,
            )
        return True

    def calls(self, name: str, source: str, wanted: Mask) -> bool:
        if not (wanted.any() and len(self.run.work)):
            return False
        outermost = self.nesting.outermost(wanted)
        rows = np.flatnonzero((outermost == np.arange(len(outermost))) & self.chosen)
        if layers := self._layers(name, source, rows, pick(outermost, self.around_work)):
            self.add(name, source, no_ints(), layers, None)
        return bool(layers)


def networks(selection: Selection) -> Networks:
    known = selection.run.networks_by_window
    with _ONE_AT_A_TIME:
        if selection.window not in known:
            known[selection.window] = _networks(selection)
    return known[selection.window]


def _networks(selection: Selection) -> Networks:
    run = selection.run
    found, ranges = Networks(), run.trace.ranges
    if run.trace.engine:
        _from_engine(run.trace.engine, found)
    if not len(ranges):
        _from_totals(run.trace.totals, found)
        return found
    timeline = _Timeline(selection, found)
    timeline.tensorrt()
    if not timeline.modules() and not timeline.calls(
        "PyTorch operators", "PyTorch", timeline.named(re.compile("aten::|triton_"))
    ):
        is_cudnn = ranges.kind == RangeKind.LIBRARY
        if is_cudnn.any() and not found.networks:
            timeline.calls("cuDNN calls", "cuDNN", is_cudnn & timeline.named(re.compile("cudnn")))
    return found
