"""Nsight Compute's reports, through NVIDIA's ncu-report. That is native code, so it runs in a process of its own."""

import importlib.util
import subprocess
import sys

import msgspec

from gpuwhy.model.counters import KernelCounters
from gpuwhy.model.errors import CaptureError, MalformedError
from gpuwhy.model.records import replace
from gpuwhy.model.trace import SourceFile, Trace
from gpuwhy.readers.ncu import dump, instructions
from gpuwhy.readers.plumbing import counters, signals
from gpuwhy.readers.plumbing.protocol import CaptureFile

FORMAT = "Nsight Compute"
MAGIC = b"NVR\0"
_SECONDS_PER_MB = 2
_Launch = tuple[str, str, dict[str, float], list[tuple[str, float]], list[instructions.Instruction]]


def recognises(file: CaptureFile) -> bool:
    return file.head.startswith(MAGIC)


def read(file: CaptureFile) -> Trace:
    path, name = file.plain_path, file.name
    if not importlib.util.find_spec("ncu_report"):
        raise CaptureError(
            f"{name} is a Nsight Compute report, and the package ncu-report is not installed. Install it, or open "
            "what `ncu --import FILE --csv --page raw` prints."
        )
    limit_s = 20 + _SECONDS_PER_MB * path.stat().st_size / 1e6
    try:
        command = [sys.executable, "-P", dump.__file__, str(path.absolute()), *counters.METRICS]
        done = subprocess.run(command, capture_output=True, timeout=limit_s)
        launches, sources = msgspec.json.decode(done.stdout, type=tuple[list[_Launch], dict[str, str]])
    except (subprocess.TimeoutExpired, msgspec.DecodeError) as error:
        raise MalformedError(
            "ncu-report cannot read it; it may also be from a newer Nsight Compute"
        ) from error
    if not launches:
        raise CaptureError(
            f"{name} holds no kernels. It may be cut short; if not, check ncu's filters and record again."
        )
    trace = counters.trace_of(
        [
            (kernel, 1, device, values | counters.rule_results(rules))
            for kernel, device, values, rules, _ in launches
        ]
    )
    detailed = [
        _with_lines(each, launch[-1]) for each, launch in zip(trace.kernel_counters, launches, strict=True)
    ]
    named = {line.file for each in detailed for line in each.lines}
    files = [SourceFile(path, text.replace("\r\n", "\n")) for path, text in sources.items() if path in named]
    return file.labelled(replace(trace, kernel_counters=detailed, files=files), FORMAT)


def _with_lines(kernel: KernelCounters, code: list[instructions.Instruction]) -> KernelCounters:
    if not code:
        return kernel
    lines, found = instructions.read(code)
    return replace(
        kernel,
        lines=lines,
        signals=signals.of_stalls(instructions.stall_samples(code)) | found | kernel.signals,
    )
