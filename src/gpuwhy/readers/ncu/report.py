"""Nsight Compute's reports, through NVIDIA's ncu-report. That is native code, so it runs in a process of its own."""

import importlib.util
import subprocess
import sys

import msgspec

from gpuwhy.model.errors import CaptureError, MalformedError
from gpuwhy.model.trace import Trace
from gpuwhy.readers.plumbing import counters
from gpuwhy.readers.plumbing.protocol import CaptureFile

FORMAT = "Nsight Compute"
MAGIC = b"NVR\0"
_SECONDS_PER_MB = 2
_DUMP = """
import json, sys, ncu_report
launches = []
for stream in ncu_report.load_report(sys.argv[1]):
    for launch in stream:
        values = {name: launch[name].value() for name in launch.metric_names() if ":" not in name}
        numbers = {name: value for name, value in values.items() if type(value) in (int, float) and abs(value) < 1e18}
        device = str(values.get("device__attribute_display_name", ""))
        rules = [
            [each["rule_message"]["message"], each["speedup_estimation"]["speedup"]]
            for each in launch.rule_results_as_dicts()
            if "rule_message" in each and "speedup_estimation" in each
        ]
        launches.append([launch.name(launch.NameBase_DEMANGLED), device, numbers, rules])
print(json.dumps(launches))
"""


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
        done = subprocess.run(
            [sys.executable, "-P", "-c", _DUMP, path.absolute()], capture_output=True, timeout=limit_s
        )
        launches = msgspec.json.decode(
            done.stdout, type=list[tuple[str, str, dict[str, float], list[tuple[str, float]]]]
        )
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
            for kernel, device, values, rules in launches
        ]
    )
    return file.labelled(trace, FORMAT)
