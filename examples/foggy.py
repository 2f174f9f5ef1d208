"""Made-up foggy frames, and the array library to use."""

import numpy as np

try:
    import cupy as xp

    xp.zeros(1)
except (ImportError, RuntimeError):  # no CuPy, or no GPU
    xp = np


def to_host(array):
    return array if xp is np else array.get()


def foggy_frames(count, height=360, width=480):
    scene = np.random.RandomState(0).rand(height, width, 3).astype(np.float32)
    clear = np.linspace(0.2, 0.6, height, dtype=np.float32)[:, None, None]
    for index in range(count):
        yield np.roll(scene, index, axis=1) * clear + (1 - clear)
