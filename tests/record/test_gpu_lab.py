"""Without a GPU, the lab's CUDA programs are compiled and its Python programs run on the CPU."""

import sys
import zipfile

import pytest

from benchmarks.lab.gpu.cases import CASES
from benchmarks.lab.gpu.record import PROGRAMS, command_of
from tests.support.optional import ROOT, package, program


def test_the_cuda_programs_compile(tmp_path):
    program("nvcc")
    for case in (each for each in CASES if each.program.endswith(".cu")):
        binary, finding = command_of(case, tmp_path)
        assert case.program == "detector.cu" or finding.encode() in (tmp_path / binary).read_bytes()


@pytest.mark.parametrize(
    "case", [each for each in CASES if each.program.endswith(".py")], ids=lambda case: case.name
)
def test_the_python_programs_run(shell, case):
    package("torch")
    done = shell.run(sys.executable, PROGRAMS / case.program, case.finding, "planted", "fix", case.decoy)
    assert done.out.count("pace_ms") == 3, done.err


def test_an_archive_is_made_with_nothing_installed_and_is_scored(shell):
    shell.env["PYTHONPATH"] = str(ROOT)
    shell.run(sys.executable, "-S", "-m", "benchmarks.lab.gpu.record", "lab.zip", "cpu-loop")
    assert "cupy_faults-cpu-loop.host.gpuwhy" in zipfile.ZipFile(shell.folder / "lab.zip").namelist()
    scored = shell.run(sys.executable, "-m", "benchmarks.lab.gpu.score", "lab.zip")
    assert "| cupy_faults-cpu-loop | host | no | 1 |" in scored.out, scored.out + scored.err
