"""A camera at 50 frames a second drops what the model cannot take. A faster model gains only up to that rate."""

import queue
import threading
import time

from common import DECOY, FIXED, ITEMS, print_pace


def grab(period):
    time.sleep(period - time.perf_counter() % period)


def convert(frame):
    time.sleep(0.001 if DECOY else 0.004)
    return frame


def infer(frame):
    time.sleep(0.008 if FIXED else 0.032)


def capture(frames):
    while True:
        grab(0.020)
        frame = convert(0)
        if not frames.full():
            frames.put(frame)


def main():
    frames, finished = queue.Queue(2), []
    threading.Thread(target=capture, args=(frames,), daemon=True).start()
    for _ in range(ITEMS):
        infer(frames.get())
        finished.append(time.perf_counter())
    print_pace(finished)


main()
