"""What a GPU's name and compute capability tell."""

import re

from gpuwhy.model.meaning import DeviceTraits
from gpuwhy.model.trace import Device

JETSON_GPU = re.compile("Tegra|Xavier|Orin|Thor")
_FAST_HALF_BEFORE_VOLTA = ((5, 3), (6, 0), (6, 2))


def traits(device: Device) -> DeviceTraits:
    has_fast_half = None
    if device.compute_major is not None:
        capability = (device.compute_major, device.compute_minor)
        has_fast_half = device.compute_major >= 7 or capability in _FAST_HALF_BEFORE_VOLTA
    return DeviceTraits(
        model=device.name.removeprefix("NVIDIA "),
        is_jetson=bool(device.integrated or JETSON_GPU.search(device.name)),
        may_have_dla=re.search("Xavier|Orin(?! Nano)", device.name) is not None,
        has_fast_half=has_fast_half,
    )
