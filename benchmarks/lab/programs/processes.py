"""Three processes joined by queues. The tracker is the slowest, and the fix gives it a second process."""

import multiprocessing
import time

from common import DECOY, FIXED, ITEMS, print_pace


def detect(number):
    time.sleep(0.005 if DECOY else 0.010)
    return [number] * 20


def track(boxes):
    time.sleep(0.032)
    return len(boxes)


def detector(detections, trackers):
    for number in range(ITEMS):
        detections.put(detect(number))
    for _ in range(trackers):
        detections.put(None)


def tracker(detections, tracks):
    while (boxes := detections.get()) is not None:
        tracks.put(track(boxes))


def main():
    detections, tracks, trackers = multiprocessing.Queue(4), multiprocessing.Queue(4), 2 if FIXED else 1
    multiprocessing.Process(target=detector, args=(detections, trackers)).start()
    for _ in range(trackers):
        multiprocessing.Process(target=tracker, args=(detections, tracks)).start()
    finished = []
    for _ in range(ITEMS):
        tracks.get()
        finished.append(time.perf_counter())
    print_pace(finished)


if __name__ == "__main__":
    main()
