"""The Timing Report of jetson-inference. Each is of one frame, by the CPU's clock and by CUDA's events."""

import re
from collections.abc import Iterator

from gpuwhy.model.benchmarks import Benchmark, Step, StepRole, Tool
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Notice, Trace
from gpuwhy.model.units import counted
from gpuwhy.readers.text import benchmarks
from gpuwhy.readers.text.lines import Lines
from gpuwhy.readers.text.numbers import REAL, nanoseconds

_STEPS = {
    "Pre-Process": StepRole.PREPARE,
    "Network": StepRole.NETWORK,
    "Post-Process": StepRole.FINISH,
    "Visualize": StepRole.DRAW,
}
_NAMES = "|".join([*_STEPS, "Total"])
_ROW = re.compile(rf"(?i)\b({_NAMES}) CPU ({REAL}) ?ms CUDA ({REAL}) ?ms")
_TITLE = re.compile(r"(?i)Timing Report (\S+)")
_OTHER = re.compile(r"(?i)\[TRT\] ?-*$|note -- when processing a single image|to disable DVFS")


def _rows(lines: Lines, models: dict[int, str]) -> Iterator[tuple[int, str, tuple[int, int]]]:
    """Notes each model's name by the line of its title."""
    for number, line in lines.squeezed():
        if row := _ROW.search(line):
            yield number, row[1].title(), (nanoseconds(row[2]), nanoseconds(row[3]))
        elif title := _TITLE.search(line):
            models[number] = re.split(r"[\\/]", title[1])[-1]
            yield number, benchmarks.BEGINS, (0, 0)
        elif not _OTHER.search(line):
            lines.refuse(*[number] * bool(re.search(rf"(?i)\b({_NAMES}) CPU \d", line)))
            continue
        lines.take(number)


def _timing(figures: dict[str, tuple[int, int]]) -> Benchmark:
    steps = [Step(name, role, *figures[name]) for name, role in _STEPS.items() if name in figures]
    total_ns, gpu_ns = figures.get("Total") or map(sum, zip(*figures.values(), strict=True))
    return Benchmark(Tool.JETSON_INFERENCE, "frame", total_ns=total_ns, gpu_ns=gpu_ns, steps=steps)


def read(lines: Lines) -> tuple[str, Trace] | None:
    if not any(_ROW.search(line) for _, line in lines.squeezed()):
        return None
    models: dict[int, str] = {}
    by_model: dict[str | None, list[benchmarks.Record[tuple[int, int]]]] = {}
    model = None
    for record in benchmarks.records(_rows(lines, models)):
        model = models.get(record.first_line, model)
        by_model.setdefault(model, []).append(record)
    if len(by_model) > 1:  # an excerpt may begin below a title
        by_model.pop(None, None)
    runs, notices = [], []
    for model, reports in by_model.items():
        fullest = max((each.figures.keys() for each in reports), key=len)
        whole = [each for each in reports if each.figures.keys() == fullest]
        runs.append(replace(benchmarks.averaged([_timing(each.figures) for each in whole]), label=model))
        if len(whole) < len(reports) or "Total" not in fullest:
            lacking = counted(len(reports) - len(whole) or len(reports), "timing report")
            notices.append(
                Notice("rows-missing", f"Rows are missing in {lacking}. Only the fullest are used.")
            )
    return Tool.JETSON_INFERENCE, Trace(benchmarks=runs, notices=notices)
