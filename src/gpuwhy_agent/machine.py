"""Which board or GPU this is. An unprivileged container has no device tree, so each fact has another source."""

import os
import re
from typing import List, Optional, Tuple

from gpuwhy_agent import tools

ROOT = "/"
# By the number that the kernel gives each chip: its name in the device tree, its boards, and its compute capability.
_CHIPS = {
    33: ("tegra210", "Jetson Nano or TX1", (5, 3)),
    24: ("tegra186", "Jetson TX2", (6, 2)),
    25: ("tegra194", "Jetson Xavier", (7, 2)),
    35: ("tegra234", "Jetson Orin", (8, 7)),
    38: ("tegra264", "Jetson Thor", (11, 0)),
}
_CHIP_FILES = ("sys/devices/soc0/soc_id", "sys/module/tegra_fuse/parameters/tegra_chip_id")
_SIGNS = ("etc/nv_tegra_release", "dev/nvhost-ctrl-gpu", "dev/nvmap", "sys/module/tegra_fuse")
Capability = Tuple[int, int]


def _text(path: str) -> str:
    return tools.text_of(os.path.join(ROOT, path)).strip("\0\n ")


def _is_jetson() -> bool:
    return (
        "nvidia,tegra" in _text("proc/device-tree/compatible")
        or _text("sys/devices/soc0/family") == "Tegra"
        or any(os.path.exists(os.path.join(ROOT, each)) for each in _SIGNS)
    )


def _chip() -> Optional[Tuple[str, str, Capability]]:
    numbers, tree = [_text(each) for each in _CHIP_FILES], _text("proc/device-tree/compatible")
    found = (chip for number, chip in _CHIPS.items() if chip[0] in tree or str(number) in numbers)
    return next(found, None) if _is_jetson() else None


def jetson_model() -> Optional[str]:
    if not _is_jetson():
        return None
    chip = _chip()
    return _text("proc/device-tree/model") or (chip[1] if chip else "Jetson")


def capabilities() -> List[Capability]:
    chip = _chip()
    if chip:
        return [chip[2]]
    listed = tools.output_of(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"])
    return [(int(a), int(b)) for a, b in re.findall(r"^ *(\d+)\.(\d) *$", listed, re.MULTILINE)]


def has_old_jetson_gpu() -> bool:
    """The Nano, TX1 and TX2, where nvprof is the profiler that JetPack installs."""
    chip = _chip()
    return chip is not None and chip[2] < (7, 0)


def is_too_new_for_nvprof(for_metrics: bool = False) -> bool:
    """It traces up to compute capability 7.5, and has metrics only before that."""
    found = capabilities()
    return bool(found) and min(found) >= ((7, 5) if for_metrics else (8, 0))


def is_root() -> bool:
    return not hasattr(os, "geteuid") or os.geteuid() == 0


def power_modes(nvpmodel: Optional[str]) -> str:
    """The lines that list the board's modes. With -p, nvpmodel only parses its configuration."""
    pattern = re.compile(r"^[^#\n]*(POWER_MODEL:? ID=\d+ NAME=\S+)", re.MULTILINE)
    found = pattern.findall(_text("etc/nvpmodel.conf"))
    if not found and nvpmodel:
        found = pattern.findall(tools.output_of([nvpmodel, "-p", "--verbose"]))
    return "\n".join(found)
