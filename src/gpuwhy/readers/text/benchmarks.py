"""What the readers of a tool's own timing share: runs, the mean of repeated timings, and sums."""

from collections.abc import Iterable, Iterator
from statistics import fmean, median
from typing import Generic, TypeVar

from msgspec import Struct

from gpuwhy.model import shares
from gpuwhy.model.benchmarks import Benchmark
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Notice
from gpuwhy.model.units import MS, duration
from gpuwhy.readers.text.lines import UnusableTextError

Value = TypeVar("Value")
MAX_RUNS = 1000
WARM_UP = 2  # times the usual
BEGINS = "begins"  # the key of a title or a command, which begins a record


class Record(Struct, Generic[Value]):
    """The figures of one printed block, by their keys."""

    first_line: int
    figures: dict[str, Value] = {}


def records(items: Iterable[tuple[int, str, Value]]) -> list[Record[Value]]:
    """A block ends at a title, or where a figure comes again. One that only repeats part of the last is dropped."""
    found: list[Record[Value]] = []
    last: tuple[str, Value] | None = None
    for number, key, value in items:
        if (key, value) == last:
            continue
        if not found or key in found[-1].figures or (key == BEGINS and found[-1].figures):
            found.append(Record(number))
        found[-1].figures |= {} if key == BEGINS else {key: value}
        last = key, value
    kept: list[Record[Value]] = []
    for each in found:
        before = kept[-1].figures if kept else {}
        is_part = len(each.figures) < len(before) and all(before.get(k) == v for k, v in each.figures.items())
        kept += [each] if each.figures and not is_part else []
    return kept


def _mean(times_ns: list[int | None]) -> int | None:
    known = [each for each in times_ns if each is not None]
    return round(fmean(known)) if known else None


def averaged(timings: list[Benchmark]) -> Benchmark:
    """The mean of timings that have the same steps. A first one that is far slower than the rest is warm-up."""
    totals = [each.longest_ns or 0 for each in timings]
    is_warm_up = len(timings) > 1 and totals[0] > WARM_UP * median(totals[1:])
    steady = timings[is_warm_up:]
    steps = [
        replace(
            same[0], ns=round(fmean(each.ns for each in same)), gpu_ns=_mean([each.gpu_ns for each in same])
        )
        for same in zip(*(each.steps for each in steady), strict=True)
    ]
    return replace(
        timings[0],
        count=len(steady),
        steps=steps,
        total_ns=_mean([each.total_ns for each in steady]),
        gpu_ns=_mean([each.gpu_ns for each in steady]),
        warm_up_ns=totals[0] if is_warm_up else None,
    )


def check_sums(runs: list[Benchmark]) -> Iterator[Notice]:
    """Parts that have a total add up to it."""
    if len(runs) > MAX_RUNS:
        raise UnusableTextError(f"holds over {MAX_RUNS:,} runs. Paste those that you want to compare.")
    for run in runs:
        parts_ns = sum(each.ns for each in run.steps)
        if (
            run.steps
            and run.total_ns
            and abs(parts_ns - run.total_ns) > shares.SMALL * run.total_ns + MS / 100
        ):
            text = (
                f"The parts of {run.label or 'the timing'} add up to {duration(parts_ns)}, and its total is "
                f"{duration(run.total_ns)}. Lines may be missing, or be of different runs."
            )
            yield Notice("parts-differ", text)
            return
