"""Time each program's variants, record it with each back end that is here, and put all of that in one archive.

python3 -m benchmarks.lab.gpu.record lab.zip [CASE...]
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[3]
sys.path.insert(0, str(ROOT / "src"))  # nothing needs to be installed

from benchmarks.lab.gpu.cases import CASES, Case  # noqa: E402
from gpuwhy.record.archive import agent_archive  # noqa: E402
from gpuwhy.record.job import Job  # noqa: E402
from gpuwhy_agent import AgentError, collect, machine, plan, supervise, tools  # noqa: E402

PROGRAMS = Path(__file__).parent / "programs"
RESULTS = "results.json"
MAX_BYTES = 15_500_000
MAX_SECONDS = 465
MAX_RUN_SECONDS = 45


class SkippedError(Exception):
    pass


def _output(command: list[str], seconds: float) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SkippedError(str(error)) from error
    if done.returncode:
        raise SkippedError(done.stderr.strip()[-500:])
    return done.stdout


def command_of(case: Case, folder: Path) -> list[str]:
    source, binary = PROGRAMS / case.program, folder / Path(case.program).stem
    if source.suffix == ".py":
        return [sys.executable, str(source), case.finding]
    if not binary.exists():
        flags = ["-O2", "-std=c++14", f"-I{ROOT / 'src/gpuwhy/record'}"]
        _output([tools.find("nvcc") or "nvcc", *flags, str(source), "-o", str(binary)], 2 * MAX_RUN_SECONDS)
    return [str(binary), case.finding]


def _is_here(backend: str) -> bool:
    if backend == "nvprof" and machine.is_too_new_for_nvprof():
        return False
    return backend in ("host", "torch") or bool(plan.tool_for(backend))


def _recorded(command: list[str], backend: str, seconds: float) -> bytes:
    extra = ["--launch-count=3"] if backend == "ncu" else ["--sample=none"] if backend == "nsys" else []
    job = Job(
        [*command, "planted"],
        backend,
        extra,
        backend == "ncu",
        source=[str(PROGRAMS), str(ROOT / "examples")],
    )
    over = threading.Event()
    timer = threading.Timer(seconds, over.set)
    timer.start()
    try:
        folder = supervise.record(
            asdict(job), agent_archive(), supervise.Console(len, len, len, False, False, over)
        )
    finally:
        timer.cancel()
    packed = Path(collect.packed(folder)).read_bytes()
    collect.discard(folder)
    return packed


def _run(case: Case, folder: Path, archive: zipfile.ZipFile, deadline: float, result: dict[str, Any]) -> None:
    def seconds() -> float:
        if (left := deadline - time.monotonic()) < 10:
            raise SkippedError("there was no time left")
        return min(left, MAX_RUN_SECONDS)

    seconds()
    command = command_of(case, folder)
    printed = _output([*command, "planted", "fix", case.decoy], seconds())
    result["ms"] = {name: float(ms) for name, ms in re.findall(r"pace_ms (\S+) (\S+)", printed)}
    for backend in filter(_is_here, case.backends):
        packed = _recorded(command, backend, seconds())
        if len(packed) + sum(each.file_size for each in archive.infolist()) > MAX_BYTES:
            raise SkippedError("the archive is full")
        archive.writestr(f"{case.name}.{backend}.gpuwhy", packed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("cases", nargs="*", help="parts of their names; all by default")
    args = parser.parse_args()
    deadline, partial = time.monotonic() + MAX_SECONDS, Path(f"{args.archive}.part")
    results: dict[str, dict[str, Any]] = {}
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(partial, "w") as archive:
        for case in (each for each in CASES if any(part in each.name for part in args.cases or [""])):
            result = results[case.name] = {}
            try:
                _run(case, Path(folder), archive, deadline, result)
            except (SkippedError, AgentError) as error:
                result["skipped"] = str(error)
            print(case.name, result, flush=True)
        archive.writestr(RESULTS, json.dumps(results))
    partial.replace(args.archive)


if __name__ == "__main__":
    main()
