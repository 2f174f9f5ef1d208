"""The summary and the warnings of `compare`."""

from gpuwhy.model.report import ComparisonData
from gpuwhy.model.told import ComparisonDetail, Doubt, Measure
from gpuwhy.model.units import duration, listed, number, percent

_MEASURES = {
    Measure.RUN: "The run",
    Measure.ITERATION: "The mean {noun}",
    Measure.INFERENCE: "An inference",
    Measure.INFERENCE_ON_GPU: "The GPU time of an inference",
    Measure.GPU_TIME: "The GPU time",
    Measure.ITERATION_ON_GPU: "The GPU time of an iteration",
}
_DOUBTS = {
    Doubt.DEVICES_DIFFER: "The runs used different devices: {before} before, {after} after.",
    Doubt.FEW_COMMON_KERNELS: "The runs have few kernels in common, so they may be unrelated programs.",
    Doubt.ONE_WITHOUT_KERNELS: "Only one of the runs has kernels on record, so they may be unrelated programs.",
    Doubt.ONE_WITHOUT_ITERATIONS: "Only one of the runs has iterations, so whole runs are compared.",
    Doubt.METRICS: "A run collected metrics, which replays kernels, so its times are not the program's own.",
    Doubt.PROFILERS_DIFFER: "The runs were recorded by different profilers, whose overheads differ.",
    Doubt.CLASSES_DIFFER: (
        "The runs have different mixes of passes, so the classes that both have are weighted as in the first. "
        "The other tables are not."
    ),
    Doubt.BATCHES_DIFFER: "The batch sizes differ. Give them with --items to compare items a second.",
    Doubt.NO_WALL_TIME: (
        "A summary has no wall time, so GPU time is compared. A change in the CPU's share does not show."
    ),
}


def warnings(detail: ComparisonDetail) -> list[str]:
    before, after = map(listed, detail.devices)
    return [_DOUBTS[doubt].format(before=before, after=after) for doubt in detail.doubts]


def summary(result: ComparisonData, detail: ComparisonDetail) -> str:
    change, rates = result.change, (result.before_items_per_second, result.after_items_per_second)
    if rates[0] and rates[1]:
        text = f"Throughput went from {number(rates[0])} to {number(rates[1])} items a second"
        amount = f"{percent(abs(rates[1] / rates[0] - 1))} {'fewer' if change > 0 else 'more'}"
    else:
        measure = _MEASURES[detail.measure].format(noun=detail.noun)
        text = f"{measure} went from {duration(result.before_ns)} to {duration(result.after_ns)}"
        amount = f"{percent(abs(change))} {'more' if change > 0 else 'less'} time"
    if not change:
        return f"No change. {text}."
    text, direction = f"{text} ({amount})", "slower" if change > 0 else "faster"
    if result.noise_ns is None:
        return f"{text}: {direction}, though without repeated iterations the noise is unknown."
    noise = f"the noise between iterations (±{percent(result.noise_ns, result.before_ns)})"
    if result.significant:
        return f"{text}: {direction} by more than {noise}."
    return f"{text}. That is within {noise}, so it may be chance."
