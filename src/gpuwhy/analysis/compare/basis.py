"""The rows and the one figure by which runs without a timeline are compared."""

from dataclasses import dataclass

from gpuwhy.analysis.operators.networks import networks
from gpuwhy.analysis.run import Run
from gpuwhy.analysis.summary import tables, totals
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.units import SECOND, listed


@dataclass(frozen=True)
class Basis:
    noun: str
    times: list[int]
    units: list[int]  # what each run's totals are divided by
    warning: str | None
    is_per_iteration: bool = True


def _gpu_ns(run: Run) -> int:
    whole = run.everything
    return sum(k.total_ns for k in tables.kernels(whole)) + sum(
        t.total_ns or 0 for t in tables.transfers(whole)
    )


def _passes(run: Run) -> int | None:
    return len(run.iterations) if run.iterations else totals.iteration_count(run)[0]


def basis(runs: tuple[Run, Run]) -> Basis:
    """The fairest figure that both runs have."""
    engines = [
        next((each for each in networks(run.everything).networks if each.gpu_ns), None) for run in runs
    ]
    if engines[0] and engines[1]:
        pair = (engines[0], engines[1])
        batches = {each.batch for each in pair}
        warning = (
            "The batch sizes differ. Give them with --items to compare items a second."
            if len(batches - {None}) > 1
            else None
        )
        if all(each.per_second for each in pair):
            return Basis(
                "An inference",
                [round(SECOND / (each.per_second or 1)) or 1 for each in pair],
                [1, 1],
                warning,
            )
        return Basis("The GPU time of an inference", [each.gpu_ns or 1 for each in pair], [1, 1], warning)
    for run in runs:
        if not _gpu_ns(run):
            name = listed([source.path for source in run.trace.sources])
            raise GpuwhyError(
                f"{name} has no times of kernels or copies to compare. Give two summaries, or two runs of trtexec."
            )
    passes = [_passes(run) for run in runs]
    units = [each or 1 for each in passes] if all(passes) else [1, 1]
    warning = (
        "A summary has no wall time, so GPU time is compared. A change in the CPU's share does not show."
    )
    noun = "The GPU time of an iteration" if all(passes) else "The GPU time"
    return Basis(
        noun,
        [round(_gpu_ns(run) / n) or 1 for run, n in zip(runs, units, strict=True)],
        units,
        warning,
        all(passes),
    )
