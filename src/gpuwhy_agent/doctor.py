"""What can be recorded on this machine, and how to mend what cannot."""

import os
import platform
import re
import shutil
import socket
from typing import Any, Dict, List, Optional

from gpuwhy_agent import AgentError, conversion, machine, monitors, plan, runs, tools

Check = Dict[str, Any]
_ENOUGH_BYTES = 2 * 10**9


def _check(name: str, ok: bool, found: str, mend: Optional[str] = None) -> Check:
    return {"name": name, "ok": ok, "found": found, "mend": None if ok else mend}


def _gpu() -> Check:
    listed = tools.output_of(["nvidia-smi", "-L"])
    gpus = re.findall(r"^GPU \d+: (.*?)(?: \(UUID.*)?$", listed, re.MULTILINE)
    found = machine.jetson_model() or ", ".join(gpus)
    mend = "Install the NVIDIA driver; in a container, start it with --gpus all. Host code can be recorded without."
    return _check("GPU", bool(found), found or "none found", mend)


def _tool(name: str, gives: str) -> Check:
    try:
        tool = plan.tool_for(name)
    except AgentError as error:
        return _check(name, False, "not found", str(error))
    if not tool:
        return _check(name, False, "not found", f"For {gives}: {plan.HOW_TO_GET[name]}")
    version = re.search(r"(?i)version (\d[\d.]+)", tools.output_of([tool, "--version"]))
    if not version:
        return _check(name, False, f"{tool} does not run", f"Run `{tool} --version` to see why.")
    return _check(name, True, f"{version.group(1)} at {tool}: {gives}")


def _conversion() -> Check:
    fault = conversion.fault_of(plan.tool_for("nsys") or "nsys")
    if fault:
        return _check("nsys reports", False, f"it writes only a .qdstrm, since {fault.cause}", fault.mend)
    return _check("nsys reports", True, "it converts what it records")


def _permissions(is_root: bool) -> List[Check]:
    paranoid = tools.text_of("/proc/sys/kernel/perf_event_paranoid").strip()
    samples = bool(paranoid) and (is_root or int(paranoid) <= 2)
    mend = "Use --sudo, or run `sudo sysctl kernel.perf_event_paranoid=2`."
    checks = [_check("CPU samples", samples, f"perf_event_paranoid is {paranoid}", mend)] if paranoid else []
    restricted = re.search(r"RmProfilingAdminOnly: (\d)", tools.text_of("/proc/driver/nvidia/params"))
    if restricted:
        allowed = is_root or restricted.group(1) == "0"
        mend = "Use --sudo, or load the driver with NVreg_RestrictProfilingToAdminUsers=0."
        checks.append(_check("GPU counters", allowed, "allowed" if allowed else "for root only", mend))
    return checks


def _jetson(is_root: bool) -> List[Check]:
    facts, nsys = monitors.board_facts(), plan.tool_for("nsys")
    if not facts:
        return []
    mode = re.search(r"NV Power Mode: *(.*)", facts["nvpmodel"])
    dla = bool(nsys and "--accelerator-trace" in tools.options_of([nsys, "profile", "--help"]))
    has_stats = bool(tools.find("tegrastats"))
    why_root = (
        "Use --sudo: on a Jetson, profilers, the DLA, the memory controller's load and nvmap need root."
    )
    return [
        _check("tegrastats", has_stats, "found" if has_stats else "not found", "Install nvidia-l4t-tools."),
        _check(
            "Power mode", bool(mode), mode.group(1) if mode else "unknown", "`sudo nvpmodel -q` shows it."
        ),
        _check("DLA tracing", dla, "offered" if dla else "not offered", "Install JetPack's Nsight Systems."),
        _check("Root", is_root, "yes" if is_root else "no", why_root),
    ]


def examine() -> Dict[str, Any]:
    is_root = machine.is_root()
    python = "python3" if shutil.which("python3") else "python"
    torch = plan.has_torch(python)
    vendors = [
        _tool("nsys", "CUDA, NVTX and OS calls"),
        _tool("nvprof", "CUDA and NVTX on a Jetson Nano or TX2, and GPUs before Ampere"),
        _tool("ncu", "each kernel's metrics"),
    ]
    free = shutil.disk_usage(runs.home()).free
    checks = [
        _check("Python", True, f"{platform.python_version()}: functions and loops"),
        _gpu(),
        *vendors,
        *([_conversion()] if vendors[0]["ok"] else []),
        _check(
            "torch",
            torch,
            f"{'found' if torch else 'not found'} by {python}",
            "Only PyTorch programs need it.",
        ),
        *_permissions(is_root),
        *(_jetson(is_root) if vendors[0]["ok"] or not os.environ.get("GPUWHY_NSYS") else []),
        _check(
            "Disk",
            free > _ENOUGH_BYTES,
            f"{free / 1e9:.1f} GB free in {runs.home()}",
            "Make room, or set GPUWHY_CACHE.",
        ),
    ]
    order = plan.vendor_tools(False)
    usable = [name for name in order if any(each["name"] == name and each["ok"] for each in vendors)]
    return {
        "host": socket.gethostname(),
        "backend": plan.ranked(usable, torch)[0],
        "backend_without_torch": plan.ranked(usable, False)[0],
        "checks": checks,
    }
