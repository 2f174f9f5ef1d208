"""Time each case's variants, record it, and put all of that in small archives. docs/lab.md is the manual."""

import argparse
import json
import re
import shlex
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmarks.lab.gpu import profilers
from benchmarks.lab.gpu.archives import Archives, OutOfRoomError, TooLargeError
from benchmarks.lab.gpu.cases import CASES, Case, Kind
from benchmarks.lab.gpu.running import OutOfTimeError, Programs, Shell, StepError
from gpuwhy_agent import AgentError, doctor, tools

SECONDS = 560  # of ten minutes, the rest is for ending a step and writing its archive
# A step that hangs must leave time for the other cases. A first torch.compile under a profiler is the longest.
STEP_SECONDS = {".cu": 45, ".py": 120}
NOT_ISOLATED = (
    "`unshare` cannot hide other processes here, so nsys's files may hold their environments. "
    "Publish only what `score --save` writes."
)
MAX_LOG_CHARACTERS = 200_000


@dataclass
class Result:
    """Saved as CASE.json."""

    true_lines: list[int]
    backend: str | None = None
    measured: dict[str, dict[str, float]] = field(default_factory=dict)  # by measure, then by variant
    errors: list[str] = field(default_factory=list)
    seconds: float = 0


class _Attempt:
    def __init__(self, case: Case, programs: Programs, folder: Path, deadline: float) -> None:
        self.case, self.programs, self.folder, self.deadline = case, programs, folder, deadline
        self.result = Result(case.true_lines())
        self.log: list[str] = []

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        """Whatever goes wrong in one step, the other can still yield something."""
        try:
            yield
        except OutOfTimeError:
            raise
        except Exception as error:
            self.result.errors.append(f"{name}: {error}")
            self.log.append(
                str(error) if isinstance(error, StepError | AgentError) else traceback.format_exc()
            )

    def _shell(self, home: str) -> Shell:
        return Shell(
            self.folder / home, self.deadline, STEP_SECONDS[Path(self.case.program).suffix], self.log
        )

    def _time(self, variants: list[str]) -> None:
        command = [*self.programs.command(self.case, variants[0], self.log), *variants]
        printed = self._shell("home").run(command)
        for measure, variant, value in re.findall(r"^(\w+_ms|result) (\S+) (\S+)$", printed, re.MULTILINE):
            self.result.measured.setdefault(measure, {})[variant] = float(value)

    def _record(self, variant: str) -> None:
        case = self.case
        self.result.backend = backend = profilers.backend_for(case)
        command = [*self.programs.command(case, variant, self.log), variant]
        home = "cold" if case.kind == Kind.ONCE else "home"  # timing has warmed the caches
        output = self.folder / profilers.file_name(case, variant, backend)
        profilers.record(command, backend, output, self._shell(home))

    def work(self) -> None:
        case, began = self.case, time.monotonic()
        is_apart = case.kind == Kind.ONCE or case.planted_flags
        with self._step("timing"):
            for variants in [[each] for each in case.variants] if is_apart else [case.variants]:
                self._time(variants)
        with self._step("recording"):
            for variant in case.variants if case.kind == Kind.KERNEL else ["planted"]:
                self._record(variant)
        self.result.seconds = round(time.monotonic() - began, 1)

    def _notes(self) -> dict[str, bytes]:
        return {
            f"{self.case.name}.json": json.dumps(asdict(self.result)).encode(),
            f"{self.case.name}.log": "\n".join(self.log)[-MAX_LOG_CHARACTERS:].encode(),
        }

    def save(self, archives: Archives) -> None:
        recordings = {path.name: path.read_bytes() for path in self.folder.glob(f"{self.case.name}.*")}
        try:
            archives.add(self._notes() | recordings)
        except TooLargeError as error:
            self.result.errors.append(f"saving: {error}")
            archives.add(self._notes())


def _machine() -> bytes:
    query = "--query-gpu=name,driver_version,compute_cap,memory.total,clocks.max.sm"
    gpus = tools.output_of(["nvidia-smi", query, "--format=csv"])
    nvcc = tools.output_of([tools.find("nvcc") or "nvcc", "--version"])
    facts = {"gpus": gpus, "nvcc": nvcc, "is_isolated": bool(profilers.isolation())}
    return json.dumps({**facts, "checks": doctor.examine()["checks"]}, indent=1).encode()


def record(cases: list[Case], folder: Path, seconds: float) -> list[Case]:
    """Returns the cases that there was no time or no room for."""
    deadline, archives = time.monotonic() + seconds, Archives(folder)
    archives.add({"machine.json": _machine()})
    if not profilers.isolation():
        print(NOT_ISOLATED, flush=True)
    with tempfile.TemporaryDirectory(prefix="lab-", ignore_cleanup_errors=True) as scratch:
        programs = Programs(cases, Path(scratch), deadline)
        for at, case in enumerate(cases):
            print(f"{case.name}: ", end="", flush=True)
            attempt = _Attempt(case, programs, Path(tempfile.mkdtemp(dir=scratch)), deadline)
            try:
                attempt.work()
                attempt.save(archives)
            except (OutOfTimeError, OutOfRoomError) as error:
                print("no time is left" if isinstance(error, OutOfTimeError) else "the archives are full")
                return cases[at:]
            shutil.rmtree(attempt.folder, ignore_errors=True)
            outcome = next(iter(attempt.result.errors), f"recorded with {attempt.result.backend}")
            print(f"{outcome[:120]} ({attempt.result.seconds:.0f} s)", flush=True)
    return []


def main() -> None:
    names = [case.name for case in CASES]
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.lab.gpu.record", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the archives go")
    parser.add_argument("cases", nargs="*", help="parts of their names; all by default")
    parser.add_argument(
        "--from", dest="first", default=names[0], choices=names, metavar="CASE", help="go on here"
    )
    parser.add_argument("--seconds", type=float, default=SECONDS, help="for the whole command (%(default)s)")
    args = parser.parse_args()
    later = CASES[names.index(args.first) :]
    cases = [case for case in later if any(part in case.name for part in args.cases or [""])]
    if not cases:
        parser.error(f"no case is named like that. They are: {', '.join(names)}")
    try:
        args.folder.mkdir(parents=True, exist_ok=True)
        left = record(cases, args.folder, args.seconds)
    except OSError as error:
        sys.exit(f"Cannot write {error.filename or args.folder}: {error.strerror}. Choose another folder.")
    if left:
        words = shlex.join([str(args.folder), *args.cases, "--from", left[0].name])
        print(f"{len(left)} of {len(cases)} cases are left. To go on: {parser.prog} {words}")


if __name__ == "__main__":
    main()
