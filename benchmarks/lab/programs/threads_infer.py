"""Four threads. The model is slow, and the decoy is a Python loop that looks it."""

import queue
import threading
import time

import numpy as np
from common import DECOY, FIXED, ITEMS, picture, print_pace

PICTURE = picture(480, 640)


def read():
    time.sleep(0.005)
    return PICTURE


def preprocess(frame):
    return np.sqrt(frame)


def infer(tensor):
    time.sleep(0.018 if FIXED else 0.036)
    return tensor[0, :100].tolist()


def postprocess(scores):
    beaten = 0
    for score in scores[:25] if DECOY else scores:
        for other in scores:
            beaten += max(score, other) > 0.5
    return beaten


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
