"""A stand-in for a Jetson's tools."""

import json
import sys

import pytest

import gpuwhy
from gpuwhy.model.units import SECOND
from tests.support import texts
from tests.support.programs import steady

LEAKY = """
    import time
    kept = []
    def frame():
        kept.append(b"x" * 2_000_000)
        time.sleep(0.05)
    for i in range(40):
        frame()
    """


def test_the_board_and_the_programs_memory_are_recorded_and_no_setting_changes(shell):
    shell.tool(
        "tegrastats",
        "print(os.getpid(), file=open('pid', 'w'))\nwhile True: "
        f"print({texts.nano_line(gpu=95, mhz=307)!r}, end='', flush=True); time.sleep(0.05)",
    )
    shell.tool("nvpmodel", "assert sys.argv[1:] == ['-q']; print('NV Power Mode: 5W\\n1')")
    shell.tool(
        "jetson_clocks",
        "assert sys.argv[1:] == ['--show']; print('GPU MinFreq=76800000 MaxFreq=640000000 CurrentFreq=1')",
    )
    shell.write("leaky.py", LEAKY)
    shell.record("--", sys.executable, "leaky.py")
    report = shell.report()
    board, memory = report["board"], report["memory"]
    assert (board["power_mode"], board["clocks_pinned"], board["gpu_percent_mean"]) == ("5W", False, 95)
    assert board["joules_per_iteration"] == pytest.approx(5 * report["iterations"]["mean_ns"] / SECOND)
    assert "limit of 640 MHz" in json.dumps(report["findings"]) and "mode is 5W" in json.dumps(
        report["findings"]
    )
    assert memory["peak_bytes"] > 50e6 and 1e6 < memory["growth_bytes_per_iteration"] < 3e6
    assert not shell.is_alive((shell.folder / "pid").read_text())


def test_a_log_is_placed_beside_a_capture_by_its_dates_in_any_time_zone(saved, tmp_path):
    p = steady(host_ns=SECOND, count=4)
    p.add("TARGET_INFO_SESSION_START_TIME", utcEpochNs=1_767_225_610 * SECOND)  # 00:00:10 UTC
    p.add("CUDA_GPU_MEMORY_USAGE_EVENTS", start=5000, bytes=3 << 20, memKind=2, memoryOperationType=0)
    p.add("CUDA_GPU_MEMORY_USAGE_EVENTS", start=6000, bytes=3 << 20, memKind=2, memoryOperationType=1)
    lines = (texts.orin_line(f"01-01-2026 05:30:{s:02}").replace("99%", f"{s}%") for s in range(60))
    (tmp_path / "board.log").write_text("".join(lines))
    report = gpuwhy.open(saved(p), tmp_path / "board.log").report().to_dict()
    assert report["board"]["gpu_percent_mean"] == 12 and "UTC+5.5" in str(report["notices"])
    assert report["memory"]["traced_gpu_peak_bytes"] == 3 << 20
