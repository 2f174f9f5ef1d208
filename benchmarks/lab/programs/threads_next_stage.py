"""Four threads. The fix makes the model six times as fast, but saves only until preprocessing binds."""

import queue
import threading
import time

import numpy as np
from common import DECOY, FIXED, ITEMS, picture, print_pace

PICTURE = picture(480, 640)


def read():
    time.sleep(0.002 if DECOY else 0.008)
    return PICTURE


def preprocess(frame):
    time.sleep(0.020)  # a hardware scaler
    return np.sqrt(frame)


def infer(tensor):
    time.sleep(0.005 if FIXED else 0.030)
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
