"""A pool of two threads downloads for one consumer. The fix is a pool of six."""

import collections
import time
from concurrent.futures import ThreadPoolExecutor

from common import DECOY, FIXED, ITEMS, picture, print_pace


def download(number):
    time.sleep(0.060)
    return picture(32, 32)


def classify(image):
    time.sleep(0.002 if DECOY else 0.006)
    return image.argmax()


def main():
    finished = []
    with ThreadPoolExecutor(6 if FIXED else 2) as pool:
        pending = collections.deque(pool.submit(download, number) for number in range(8))
        for number in range(ITEMS):
            classify(pending.popleft().result())
            pending.append(pool.submit(download, number))
            finished.append(time.perf_counter())
    print_pace(finished)


main()
