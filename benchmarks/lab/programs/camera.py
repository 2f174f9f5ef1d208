"""A camera at 25 frames a second, and a program that keeps up. The fix is a camera at 100."""

import queue
import threading
import time

from common import DECOY, FIXED, ITEMS, print_pace


def grab(period):
    time.sleep(period - time.perf_counter() % period)


def infer(frame):
    time.sleep(0.009 if DECOY else 0.018)


def capture(frames):
    for number in range(ITEMS):
        grab(0.010 if FIXED else 0.040)
        frames.put(number)


def main():
    frames, finished = queue.Queue(4), []
    threading.Thread(target=capture, args=(frames,)).start()
    for _ in range(ITEMS):
        infer(frames.get())
        finished.append(time.perf_counter())
    print_pace(finished)


main()
