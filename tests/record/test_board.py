"""A stand-in for a Jetson's tools."""

import json
import sys

import pytest

import gpuwhy
from gpuwhy.model.units import SECOND
from gpuwhy.readers.own import board_state
from gpuwhy_agent import machine, plan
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
    shell.tool(
        "nvpmodel", "print({'-q': 'NV Power Mode: 5W', '-p': 'POWER_MODEL: ID=3 NAME=MAXN'}[sys.argv[1]])"
    )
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
    assert "`sudo nvpmodel -m 3` for MAXN" in json.dumps(report["findings"])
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


XAVIER_NX = "MODE_15W_2CORE MODE_15W_6CORE MODE_20W_2CORE MODE_20W_6CORE MODE_10W_DESKTOP"


@pytest.mark.parametrize(
    ("names", "current", "faster"),
    [
        (XAVIER_NX, "MODE_15W_6CORE", (3, "MODE_20W_6CORE")),
        (XAVIER_NX, "MODE_20W_2CORE", None),
        ("15W 25W MAXN_SUPER 7W", "25W", (2, "MAXN_SUPER")),
        ("15W 7W", "15W", None),
        ("MAXN MODE_30W_ALL", "MAXN", None),
    ],
)
def test_the_fastest_mode_is_from_the_boards_own_list(tmp_path, monkeypatch, names, current, faster):
    listed = (f"< POWER_MODEL ID={at} NAME={name} >" for at, name in enumerate(names.split()))
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/nvpmodel.conf").write_text("\n".join(["# < POWER_MODEL ID=9 NAME=99W >", *listed]))
    monkeypatch.setattr(machine, "ROOT", str(tmp_path))
    settings = board_state.Settings(nvpmodel=f"NV Power Mode: {current}", modes=machine.power_modes(None))
    facts = board_state.board(settings, b"").board
    assert (facts.faster_mode, facts.is_power_limited) == (faster, faster is not None)


@pytest.mark.parametrize(
    ("chip", "model", "tools"),
    [
        ("33", "Jetson Nano or TX1", ["nvprof", "nsys"]),
        ("25", "Jetson Xavier", ["nsys", "nvprof"]),
        ("35", "Jetson Orin", ["nsys"]),
    ],
)
def test_a_jetson_is_known_in_a_container_without_its_device_tree(tmp_path, monkeypatch, chip, model, tools):
    (folder := tmp_path / "sys/devices/soc0").mkdir(parents=True)
    (folder / "family").write_text("Tegra\n"), (folder / "soc_id").write_text(chip + "\n")
    monkeypatch.setattr(machine, "ROOT", str(tmp_path))
    assert (machine.jetson_model(), plan.vendor_tools(False)) == (model, tools)


@pytest.mark.parametrize(("capability", "is_refused"), [("7.5", False), ("8.0", True), ("12.0", True)])
def test_nvprof_is_not_used_on_a_gpu_that_it_cannot_profile(shell, capability, is_refused):
    shell.tool("nvidia-smi", f"print({capability!r})"), shell.tool("nvprof", "")
    assert (
        "cannot profile" in shell.gpuwhy("run", "--dry-run", "--backend", "nvprof", "--", "true").err
    ) == is_refused


CORES = "RAM 2000/7850MB (lfb 9x4MB) CPU [20%@2035,0%@2035]"


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        (
            "tj@55C VDD_GPU 9000mW/9000mW/9000mW VDD_CPU_SOC_MSS 5000mW/5000mW VIN 40000mW/41000mW",
            {"model": "Jetson Thor", "gpu_percent_mean": None, "power_watts_mean": 40},
        ),
        (
            "EMC_FREQ 30%@4266 GR3D_FREQ @[810,810,810] tj@55C VDD_CPU_SOC_MSS 5000mW/5000mW",
            {
                "gpu_mhz_mean": 810,
                "gpu_percent_mean": None,
                "peak_bytes_per_second": pytest.approx(273e9, rel=0.001),
            },
        ),
        (
            "BCPU@40C GPU@44C VDD_IN 4100/4000 VDD_CPU 700/700",
            {"model": "Jetson TX2", "power_watts_mean": 4.1},
        ),
        (
            "GR3D_FREQ 8%@1377 GPU@45C CPU@42C GPU 7000/9 CPU 1500/9 SOC 3000/9 CV 0/0 VDDRQ 500/9 SYS5V 3000/9",
            {"model": "Jetson AGX Xavier", "power_watts_mean": 15},
        ),
    ],
)
def test_each_boards_tegrastats(pasted, rest, expected):
    found = pasted(f"{CORES} {rest}\n" * 3)["board"]
    assert {key: found[key] for key in expected} == expected
