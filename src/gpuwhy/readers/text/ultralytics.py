"""The Speed lines of Ultralytics and YOLOv5. Each is the mean for one image, over one call or one validation."""

import re

from gpuwhy.model.benchmarks import Benchmark, Step, StepRole, Tool
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Trace
from gpuwhy.readers.text import benchmarks
from gpuwhy.readers.text.lines import Lines, UnusableTextError
from gpuwhy.readers.text.numbers import REAL, nanoseconds

_STEPS = {
    "preprocess": StepRole.PREPARE,
    "inference": StepRole.NETWORK,
    "loss": StepRole.FINISH,
    "postprocess": StepRole.FINISH,
    "NMS": StepRole.FINISH,
}
_SPEED = re.compile(
    rf"(?i)({REAL}) ?ms pre-?process, ({REAL}) ?ms inference, (?:({REAL}) ?ms loss, )?"
    rf"(?:({REAL}) ?ms post-?process|({REAL}) ?ms NMS)"
)
_OLD_SPEED = re.compile(rf"(?i)({REAL})/({REAL})/{REAL} ms inference/NMS/total")
_DICTIONARY = re.compile(
    rf"(?i)'preprocess': ({REAL}), 'inference': ({REAL}), (?:'loss': ({REAL}), )?'postprocess': ({REAL})\}}"
)
_IMAGE = re.compile(rf"(?i)(?:^|: )\d+x\d+ .*?(?:{REAL} ?ms|Done\. \({REAL}s\)|,)$|^Results saved to ")
_BANNER = re.compile(r"(?i)(?:Ultralytics|YOLOv5) .*torch-\S+ (CPU|CUDA)")
_LOADING = re.compile(r"(?i)Loading (\S+) for [\w ]+ inference")


def _timing(line: str) -> Benchmark | None:
    if found := _SPEED.search(line):
        times = found.groups()
    elif found := _DICTIONARY.search(line):
        times = (*found.groups(), None)
    elif found := _OLD_SPEED.search(line):
        times = (None, found[1], None, None, found[2])
    else:
        return None
    steps = [
        Step(name, role, nanoseconds(ms))
        for (name, role), ms in zip(_STEPS.items(), times, strict=True)
        if ms
    ]
    is_of_a_set = times[2] is not None or times[0] is None
    total_ns = sum(each.ns for each in steps)
    return Benchmark(Tool.ULTRALYTICS, "frame", total_ns=total_ns, steps=steps, is_steady=is_of_a_set)


def read(lines: Lines) -> tuple[str, Trace] | None:
    runs: list[tuple[str | None, bool, list[Benchmark]]] = []  # a label, whether on the CPU, and the timings
    others, damaged = [], []
    label, begins, is_on_cpu, first = None, True, False, None
    for number, line in lines.squeezed():
        if found := _timing(line):
            label = lines.title_above(first or number) or label
            last = runs[-1][2][-1] if runs else found
            is_unlike = [each.name for each in last.steps] != [each.name for each in found.steps]
            if begins or label or is_unlike or last.is_steady:
                runs.append((label, is_on_cpu, []))
            runs[-1][2].append(found)
            label, begins, first = None, False, None
            lines.take(number)
            continue
        if banner := _BANNER.search(line):
            begins, is_on_cpu = True, banner[1].upper() == "CPU"
        elif loading := _LOADING.search(line):
            begins, label = True, re.split(r"[\\/]", loading[1])[-1]
        elif not _IMAGE.search(line):
            damaged += [number] if re.search(r"(?i)\bSpeed: \d", line) else []
            continue
        first = first or number
        others.append(number)
    if not runs and damaged:
        raise UnusableTextError(
            f"has a Speed line of Ultralytics that is cut, at line {damaged[0]}. Paste it whole."
        )
    if not runs:
        return None
    lines.take(*others)
    lines.refuse(*damaged)
    found_runs = [
        replace(benchmarks.averaged(timings), label=label, is_on_cpu=is_on_cpu)
        for label, is_on_cpu, timings in runs
    ]
    return Tool.ULTRALYTICS, Trace(benchmarks=found_runs)
