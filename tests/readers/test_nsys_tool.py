import shutil
import subprocess
import sys

import pytest

import gpuwhy
from gpuwhy.readers.nsys import tool
from gpuwhy.store import entries
from tests.support import by, optional
from tests.support.programs import steady

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses a script as a program")


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def native(tmp_path):
    path = tmp_path / "input" / "run.nsys-rep"
    path.parent.mkdir()
    path.write_bytes(tool.REPORT_MAGIC + str(tmp_path).encode())
    return path


@posix
def test_a_report_is_converted_once_and_never_beside_the_input(native, saved, tmp_path, monkeypatch):
    fake = script(tmp_path / "nsys", f'echo ran >> "{tmp_path}/log"; cp "{saved(steady())}" "$5"')
    monkeypatch.setenv("GPUWHY_NSYS", str(fake))
    assert [gpuwhy.open(native).report().iterations["count"] for _ in range(2)] == [12, 12]
    assert (tmp_path / "log").read_text() == "ran\n"
    assert list(native.parent.iterdir()) == [native]
    tool.cache_entry(native).write_bytes(b"SQLite format 3\0 damaged")
    assert gpuwhy.open(native).report().iterations["count"] == 12


@posix
def test_of_a_large_report_the_events_are_kept_and_not_the_export(native, saved, tmp_path, monkeypatch):
    fake = script(tmp_path / "nsys", f'echo ran >> "{tmp_path}/log"; cp "{saved(steady())}" "$5"')
    monkeypatch.setenv("GPUWHY_NSYS", str(fake))
    native.write_bytes(native.read_bytes() + bytes(entries.CACHED_FROM_BYTES))
    for window in ("all", "last"):
        command = [sys.executable, "-m", "gpuwhy", "report", native, "--window", window]
        assert "Each step takes 2.03 ms" in subprocess.check_output(command, text=True)
    assert (tmp_path / "log").read_text() == "ran\n"
    assert not tool.cache_entry(native).exists()


@posix
@pytest.mark.parametrize("padding", [0, entries.CACHED_FROM_BYTES])
def test_the_command_converts_before_it_has_its_libraries(native, saved, tmp_path, monkeypatch, padding):
    """NumPy is held back until nsys has begun."""
    fake = script(tmp_path / "nsys", f'echo ran >> "{tmp_path}/log"; cp "{saved(steady())}" "$5"')
    monkeypatch.setenv("GPUWHY_NSYS", str(fake))
    native.write_bytes(native.read_bytes() + bytes(padding))
    program = f"""
import os, sys, time
from gpuwhy.cli import main
def hold_numpy(event, arguments):
    while event == "import" and arguments[0] == "numpy" and not os.path.exists("{tmp_path}/log"):
        time.sleep(0.01)
sys.addaudithook(hold_numpy)
sys.exit(main(["report", "{native}"]))
"""
    assert "Each step takes 2.03 ms" in subprocess.check_output(
        [sys.executable, "-c", program], text=True, timeout=120
    )
    assert (tmp_path / "log").read_text() == "ran\n"


@posix
def test_the_command_says_why_a_conversion_failed(native, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUWHY_NSYS", str(script(tmp_path / "nsys", "echo too new >&2; exit 1")))
    done = subprocess.run([sys.executable, "-m", "gpuwhy", "report", native], capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.count("too new") == 1 and str(native) in done.stderr


@posix
def test_a_failed_conversion_passes_on_what_nsys_said(native, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUWHY_NSYS", str(script(tmp_path / "nsys", "echo too new >&2; exit 1")))
    with pytest.raises(gpuwhy.CaptureError, match=r"run.nsys-rep could not be converted.*too new"):
        gpuwhy.open(native)


def test_without_nsys_the_error_says_how_to_get_it(native, monkeypatch):
    monkeypatch.setattr(tool, "find_nsys", list)
    with pytest.raises(gpuwhy.CaptureError, match="Install Nsight Systems"):
        gpuwhy.open(native)


@posix
def test_nsys_is_found_in_its_usual_folders_newest_first(tmp_path, monkeypatch):
    for name in ("GPUWHY_NSYS", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", "")
    places = [
        "opt/nvidia/nsight_systems/nsys",
        "opt/nvidia/nsight-systems/2024.10.1/bin/nsys",
        "opt/nvidia/nsight-systems/2024.2.1/bin/nsys",
        "opt/nvidia/nsight-compute/2026.1/host/target-linux-x64/nsys",
    ]
    tools = [script(tmp_path / place, "") for place in places]
    assert tool.find_nsys(tmp_path) == tools


def _record(nsys, folder):
    sleep = [sys.executable, "-c", "import select; select.select([], [], [], 0.2)"]
    command = [
        nsys,
        "profile",
        "-t",
        "osrt",
        "--sample=none",
        "--cpuctxsw=none",
        "-o",
        folder / "run",
        *sleep,
    ]
    subprocess.run(command, capture_output=True, check=False)


def test_a_report_from_the_real_nsys(tmp_path):
    _record(optional.nsys(), tmp_path)
    found = gpuwhy.open(tmp_path / "run.nsys-rep").report().to_dict()
    assert by(found["os_calls"])["select"]["total_ns"] >= 200_000_000
    assert "no CUDA events" in found["verdict"]


def test_a_raw_stream_from_the_real_nsys(tmp_path):
    # Without an importer beside it, as on many boards, nsys leaves a .qdstrm.
    nsys = optional.nsys().resolve()
    alone = shutil.copytree(nsys.parent, tmp_path / "target" / nsys.parent.name, symlinks=True)
    _record(alone / nsys.name, tmp_path)
    shutil.rmtree(alone)
    assert "select" in gpuwhy.open(tmp_path / "run.qdstrm").report().os_calls["name"]
