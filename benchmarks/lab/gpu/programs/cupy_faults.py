"""Faults of CuPy programs, among them the tutorial's. Without a GPU they run on NumPy."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from harness import Step, main

sys.path.append(str(Path(__file__).resolve().parents[4] / "examples"))
import fog
import fog_fixed
from foggy import foggy_frames, xp

HAS_GPU = xp is not np


def cpu_loop(fixed: bool) -> Step:
    frame = next(foggy_frames(1))
    return lambda: (fog_fixed if fixed else fog).process_frame(frame)


def shade(image: Any) -> Any:
    return xp.sqrt(image * image + 1) * 0.5 - image


def unfused_elementwise(fixed: bool) -> Step:
    image = xp.ones(100_000_000 if HAS_GPU else 10_000, np.float32)
    function = xp.fuse(shade) if fixed and HAS_GPU else shade
    return lambda: function(image)


def cupy_compilation(_: bool) -> Step:
    """CuPy compiles a kernel for each function and type. The fix is a second process, which finds them cached."""
    images = [xp.ones(1_000_000 if HAS_GPU else 100, each) for each in (np.float32, np.float64)]
    return lambda: [xp.tanh(shade(image)).max() for image in images]


if __name__ == "__main__":
    faults = {
        "cpu-loop": cpu_loop,
        "unfused-elementwise": unfused_elementwise,
        "cupy-compilation": cupy_compilation,
    }
    main(faults, xp.cuda.Device().synchronize if HAS_GPU else int)
