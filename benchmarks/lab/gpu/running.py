"""Build and run the lab's programs, with a time limit and little of the environment."""

import contextlib
import os
import re
import shlex
import signal
import site
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.lab.gpu import ROOT
from benchmarks.lab.gpu.cases import PROGRAMS, Case
from gpuwhy_agent import machine, tools

BUILD_SECONDS = 120
# A profiler's file holds the environment, and the archives are made to be published.
_INHERITED = (
    "PATH LD_LIBRARY_PATH LIBRARY_PATH PYTHONPATH CUDA_HOME CUDA_PATH CUDA_VISIBLE_DEVICES TRITON_LIBCUDA_PATH "
    "GPUWHY_NSYS GPUWHY_NVPROF GPUWHY_NCU"
).split()


class StepError(Exception):
    pass


class OutOfTimeError(Exception):
    """The time of the whole command is over, through no fault of the case."""


def environment(home: Path) -> dict[str, str]:
    """Compilers keep their caches under the home and the temporary folder, so a new home has cold ones."""
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    if site.ENABLE_USER_SITE and Path(site.getusersitepackages()).is_dir():
        env["PYTHONUSERBASE"] = site.getuserbase()
    return {**env, "HOME": str(home), "TMPDIR": str(home), "GPUWHY_CACHE": str(home), "LANG": "C.UTF-8"}


def _outcome(command: list[str], home: Path, seconds: float) -> tuple[int | None, str]:
    """The exit code, or None if it had to be ended, and the output."""
    home.mkdir(exist_ok=True)
    # A file and not a pipe, which a profiler's daemon would hold open.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        try:
            process = subprocess.Popen(command, cwd=home, env=environment(home), process_group=0, **streams)
        except OSError as error:
            raise StepError(f"{command[0]} cannot be run: {error.strerror}") from error
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(seconds)
        finally:
            if (code := process.poll()) is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        output.seek(0)
        return code, output.read()


@dataclass(frozen=True)
class Shell:
    home: Path
    deadline: float  # of the whole command
    step_seconds: float
    log: list[str] = field(default_factory=list)

    def run(self, command: list[str]) -> str:
        """What the command printed, which is also added to the log."""
        seconds = min(self.deadline - time.monotonic(), self.step_seconds)
        if seconds <= 0:
            raise OutOfTimeError
        self.log.append(f"$ {shlex.join(command)}")
        code, printed = _outcome(command, self.home, seconds)
        self.log.append(printed)
        if code is None and seconds < self.step_seconds:
            raise OutOfTimeError
        if code != 0:
            ending = f"took over {seconds} s" if code is None else f"ended with code {code}"
            lines = printed.strip().splitlines() or ["it printed nothing"]
            reason = next((each for each in lines if re.search("(?i)error[:=]", each)), lines[-1])
            raise StepError(f"{Path(command[0]).name} {ending}: {reason[:200]}")
        return printed


def build_command(program: str, flags: tuple[str, ...], binary: Path, capability: str) -> list[str]:
    usual = ["-O2", "-std=c++14", f"-I{ROOT / 'src/gpuwhy/record'}", f"-arch=compute_{capability}"]
    if not any(each.startswith("-code") for each in flags):
        usual.append(f"-code=sm_{capability},compute_{capability}")
    if "-G" not in flags:  # which has lines already
        usual.append("-lineinfo")
    given = [each.format(capability=capability) for each in flags]
    return [tools.find("nvcc") or "nvcc", *usual, *given, str(PROGRAMS / program), "-o", str(binary)]


def _flags(case: Case, variant: str) -> tuple[str, ...]:
    return case.planted_flags if variant == "planted" else ()


class Programs:
    """Builds all that the cases need at once, and before anything is timed."""

    def __init__(self, cases: list[Case], folder: Path, deadline: float) -> None:
        # Without a GPU to ask, the oldest that nvcc 13 knows. A newer one compiles its PTX.
        capability = "".join(map(str, next(iter(machine.capabilities()), (7, 5))))
        native = [case for case in cases if case.program.endswith(".cu")]
        builds = dict.fromkeys(
            (case.program, _flags(case, each)) for case in native for each in case.variants
        )
        self._binaries = {each: folder / f"{Path(each[0]).stem}-{at}" for at, each in enumerate(builds)}
        self._shells = {each: Shell(folder, deadline, BUILD_SECONDS) for each in builds}
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            self._outcomes = {
                each: pool.submit(self._shells[each].run, build_command(*each, binary, capability))
                for each, binary in self._binaries.items()
            }

    def command(self, case: Case, variant: str, log: list[str]) -> list[str]:
        """All of it but the variants, which come last."""
        if case.program.endswith(".py"):
            return [sys.executable, str(PROGRAMS / case.program), case.fault]
        build = case.program, _flags(case, variant)
        if error := self._outcomes[build].exception():
            log += self._shells[build].log
            raise error
        return [str(self._binaries[build]), case.fault]
