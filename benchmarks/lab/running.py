"""Build, run and record the lab's programs."""

import re
import subprocess
import sys
from pathlib import Path

PROGRAMS = Path(__file__).parent / "programs"
GPUWHY = [sys.executable, "-m", "gpuwhy"]


def _output(command: list[str]) -> str:
    done = subprocess.run(command, cwd=PROGRAMS, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def _command(program: str, sources: Path, folder: Path) -> list[str]:
    if program.endswith(".py"):
        return [sys.executable, program]
    binary = folder / f"{sources.name}-{Path(program).stem}"
    _output(["g++", "-std=c++17", "-O2", "-pthread", str(sources / program), "-o", str(binary), "-ldl"])
    return [str(binary)]


def measure(program: str, variants: list[str], folder: Path) -> list[float]:
    """Each variant's nanoseconds for an item, with no recorder."""
    command = _command(program, PROGRAMS, folder)
    return [1e6 * float(re.findall(r"pace_ms (\S+)", _output([*command, each]))[0]) for each in variants]


def record(program: str, backend: str, folder: Path) -> Path:
    """The unchanged program."""
    capture, instrumented = folder / f"{Path(program).stem}.{backend}.gpuwhy", folder / "instrumented"
    if program.endswith(".cpp") and not instrumented.exists():
        _output([*GPUWHY, "instrument", str(PROGRAMS), "-o", str(instrumented)])
    command = _command(program, instrumented, folder)
    _output([*GPUWHY, "run", "--backend", backend, "-o", str(capture), "--", *command])
    return capture
