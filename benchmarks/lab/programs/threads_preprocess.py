"""Four threads. Preprocessing filters the whole picture; the fix filters only the quarter that is used."""

import queue
import threading
import time

import numpy as np
from common import DECOY, FIXED, ITEMS, picture, print_pace

PICTURE = picture(3200, 1920)


def read():
    time.sleep(0.003)
    return PICTURE


def preprocess(frame):
    rows = frame[:800] if FIXED else frame
    return np.sort(rows, axis=1)[:800, 960].copy()


def infer(tensor):
    time.sleep(0.002 if DECOY else 0.004)
    return tensor


def postprocess(result):
    return result.argmax()


def reader(frames):
    for _ in range(ITEMS):
        frames.put(read())
    frames.put(None)


def worker(function, inputs, outputs):
    while (item := inputs.get()) is not None:
        outputs.put(function(item))
    outputs.put(None)


frames, tensors, results = (queue.Queue(3) for _ in range(3))
threading.Thread(target=reader, args=(frames,)).start()
threading.Thread(target=worker, args=(preprocess, frames, tensors)).start()
threading.Thread(target=worker, args=(infer, tensors, results)).start()
finished = []
while (result := results.get()) is not None:
    postprocess(result)
    finished.append(time.perf_counter())
print_pace(finished)
