"""The one figure by which two runs are compared."""

from msgspec import Struct

from gpuwhy.analysis.compare.loops import means_ns, mixes_differ
from gpuwhy.analysis.compare.side import Side
from gpuwhy.analysis.summary import benchmarks
from gpuwhy.analysis.summary.totals import left_out_ns
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.explanations import Measure, Mismatch
from gpuwhy.model.networks import Network, Origin
from gpuwhy.model.trace import Content
from gpuwhy.model.units import SECOND, listed


class Basis(Struct, frozen=True):
    measure: Measure
    times: list[int]
    units: list[int]  # what each run's totals are divided by
    mismatches: list[Mismatch]

    @property
    def is_wall_time(self) -> bool:
        return self.measure in (Measure.RUN, Measure.ITERATION)


def _refuse(side: Side, lack: str) -> GpuwhyError:
    return GpuwhyError(f"{listed([source.path for source in side.trace.sources])} has {lack}")


def _by_wall_time(sides: list[Side]) -> Basis:
    units = [max(side.iterations, 1) for side in sides]
    times = [round(side.length_ns / count) for side, count in zip(sides, units, strict=True)]
    if 0 in times:
        raise _refuse(
            sides[times.index(0)],
            "no CUDA events or ranges to compare. `gpuwhy report` says how to record them.",
        )
    before, after = (side.loop for side in sides)
    if before and after:
        if mixes_differ(before, after):
            return Basis(Measure.ITERATION, means_ns(before, after), units, [Mismatch.CLASSES_DIFFER])
        return Basis(Measure.ITERATION, times, units, [])
    mismatches = [Mismatch.ONE_WITHOUT_ITERATIONS] if any(side.has_loop for side in sides) else []
    return Basis(Measure.RUN, times, units, mismatches)


def _by_inference(engines: list[Network]) -> Basis:
    mismatches = [Mismatch.BATCHES_DIFFER] if len({each.batch for each in engines} - {None}) > 1 else []
    if all(each.source == Origin.ONNX_RUNTIME for each in engines):  # its rate includes the time between runs
        return Basis(Measure.INFERENCE, [each.inference_ns or 1 for each in engines], [1, 1], mismatches)
    if all(each.per_second for each in engines):
        return Basis(
            Measure.INFERENCE,
            [round(SECOND / (each.per_second or 1)) or 1 for each in engines],
            [1, 1],
            mismatches,
        )
    if not all(each.gpu_ns for each in engines):
        raise GpuwhyError(
            "One of these gives only a throughput, and the other only times on the GPU. Paste both whole."
        )
    return Basis(Measure.INFERENCE_ON_GPU, [each.gpu_ns or 1 for each in engines], [1, 1], mismatches)


def _by_gpu_time(sides: list[Side]) -> Basis:
    totals = [
        sum(row.total_ns for row in side.kernels)
        + sum(row.total_ns or 0 for row in side.transfers)
        + left_out_ns(side.trace, "kernels")
        for side in sides
    ]
    if 0 in totals:
        raise _refuse(
            sides[totals.index(0)],
            "no times of kernels or copies to compare. Give two summaries, or two runs of trtexec.",
        )
    if not all(side.passes for side in sides):
        return Basis(Measure.GPU_TIME, totals, [1, 1], [Mismatch.NO_WALL_TIME])
    units = [side.passes or 1 for side in sides]
    times = [round(total / count) or 1 for total, count in zip(totals, units, strict=True)]
    return Basis(Measure.ITERATION_ON_GPU, times, units, [Mismatch.NO_WALL_TIME])


def basis(sides: list[Side]) -> Basis:
    """The fairest figure that both runs have."""
    asked = [side.request_times for side in sides if side.request_times is not None]
    if len(asked) == len(sides):
        return Basis(
            Measure.REQUEST, [round(float(each.mean())) or 1 for each in asked], list(map(len, asked)), []
        )
    if (
        all(flows := [side.trace.flow for side in sides])
        and all(each and each.elements for each in flows)
        and not any(side.has_loop for side in sides)
    ):
        return Basis(
            Measure.FRAME, [each.period.mean_ns or 1 for each in flows if each and each.period], [1, 1], []
        )
    runs = [run for side in sides if (run := benchmarks.subject(side.trace))]
    if len(runs) == len(sides) and all(each.pace_ns for each in runs):
        is_of_requests = all(each.noun == "request" and each.total_ns for each in runs)
        times = [(each.total_ns if is_of_requests else each.pace_ns) or 1 for each in runs]
        return Basis(Measure.REQUEST if is_of_requests else Measure.FRAME, times, [1, 1], [])
    facts = Content.SUMMARY | Content.ENGINE | Content.BOARD
    if all(side.trace.holds(Content.TIMELINE) or not side.trace.holds(facts) for side in sides):
        return _by_wall_time(sides)
    if all(side.trace.content == Content.BOARD for side in sides):
        return Basis(
            Measure.LOG, [max(int(side.trace.counters.start.max(initial=0)), 1) for side in sides], [1, 1], []
        )
    if all(flows := [side.trace.flow for side in sides]):
        return Basis(Measure.LATENCY, [each.latency.mean_ns or 1 for each in flows if each], [1, 1], [])
    engines = [
        next((each for each in side.networks.networks if each.gpu_ns or each.per_second), None)
        for side in sides
    ]
    return _by_inference([each for each in engines if each]) if all(engines) else _by_gpu_time(sides)
