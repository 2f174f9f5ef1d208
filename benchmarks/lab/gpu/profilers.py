"""Record one variant of a program, with gpuwhy's agent or with Nsight Compute alone."""

import json
import re
import sys
import zipfile
from dataclasses import asdict
from functools import cache
from pathlib import Path

from benchmarks.lab.gpu import ROOT
from benchmarks.lab.gpu.cases import NCU_REPORT, PROGRAMS, Case
from benchmarks.lab.gpu.running import Shell, StepError
from gpuwhy.record.job import Job
from gpuwhy_agent import machine, plan, processes, runs, tools

# Those of `--set full` that explain one kernel. Its sampling over time would take most of a report's room.
_SECTIONS = (
    "SpeedOfLight SpeedOfLight_RooflineChart ComputeWorkloadAnalysis MemoryWorkloadAnalysis "
    "MemoryWorkloadAnalysis_Chart MemoryWorkloadAnalysis_Tables InstructionStats LaunchStats Occupancy "
    "SchedulerStats WarpStateStats SourceCounters WorkloadDistribution"
).split()
_FLAGS = {
    # With OS calls, samples or scheduling, a .qdstrm holds a copy of each library: from 12 to hundreds of MB.
    "nsys": ["--trace=cuda,nvtx", "--sample=none", "--cpuctxsw=none"],
    "ncu": ["--launch-count=3"],
}


@cache
def isolation() -> list[str]:
    """What hides the machine's other processes from a command, or nothing where that is not allowed.

    nsys saves the environment of every process that it can read, and not only that of the program.
    """
    alone = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    prefix = alone if machine.is_root() else [*alone, "--map-current-user"]
    return prefix if tools.output_of([*prefix, "sh", "-c", "echo $$"]).strip() == "1" else []


def backend_for(case: Case) -> str:
    for backend in case.backends:
        if backend == "nvprof" and machine.is_too_new_for_nvprof():
            continue
        if backend in ("host", "torch") or plan.tool_for("ncu" if backend == NCU_REPORT else backend):
            return backend
    raise StepError(f"it needs {' or '.join(case.backends)}, and `gpuwhy doctor` says how to get that")


def ncu_command(command: list[str], output: Path) -> list[str]:
    """One launch is measured, after others have brought the clocks up."""
    ncu = plan.tool_for("ncu") or "ncu"
    sections = tools.offered(tools.output_of([ncu, "--list-sections"]), _SECTIONS)
    flags = ["--clock-control=none", "--import-source=yes", "--launch-skip=20", "--launch-count=1"]
    return [ncu, *flags, *(f"--section={each}" for each in sections), f"--export={output}", *command]


def _with_ncu(command: list[str], output: Path, shell: Shell) -> None:
    printed = shell.run(ncu_command(command, output))
    if not output.exists():
        raise StepError(f"ncu wrote no report: {' '.join(re.findall('==(?:ERROR|WARNING)== (.*)', printed))}")


def _with_agent(command: list[str], backend: str, output: Path, shell: Shell) -> None:
    sources = [str(PROGRAMS), str(ROOT / "examples")]
    job = Job(command, backend, _FLAGS.get(backend, []), backend == "ncu", source=sources)
    agent = [sys.executable, str(Path(__file__).with_name("supervised.py"))]
    agent = [*isolation(), *agent] if backend == "nsys" else agent
    try:
        shell.run([*agent, str(output), json.dumps(asdict(job))])
    finally:
        processes.end_all(str(shell.home / "runs" / job.id))
    with zipfile.ZipFile(output) as packed:
        code = json.loads(packed.read(runs.MANIFEST)).get("exit_code")
        has_capture = any(each.startswith(("capture", "torch-")) for each in packed.namelist())
    if code:
        raise StepError(f"the program ended with code {code} under {backend}")
    if not has_capture and backend != "host":
        raise StepError(f"{backend} wrote no capture")


def file_name(case: Case, variant: str, backend: str) -> str:
    return f"{case.name}.{variant}.{NCU_REPORT if backend == NCU_REPORT else 'gpuwhy'}"


def record(command: list[str], backend: str, output: Path, shell: Shell) -> None:
    """What a failing run recorded is left at `output` too."""
    if backend == NCU_REPORT:
        _with_ncu(command, output, shell)
    else:
        _with_agent(command, backend, output, shell)
