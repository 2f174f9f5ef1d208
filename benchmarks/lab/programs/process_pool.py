"""A pool of two processes decodes for one consumer. The fix halves the decoding."""

import multiprocessing
import time

from common import DECOY, FIXED, ITEMS, print_pace


def decode(number):
    time.sleep(0.025 if FIXED else 0.050)
    return number


def classify(number):
    time.sleep(0.002 if DECOY else 0.008)
    return number


def main():
    finished = []
    with multiprocessing.Pool(2) as pool:
        for image in pool.imap(decode, range(ITEMS)):
            classify(image)
            finished.append(time.perf_counter())
    print_pace(finished)


if __name__ == "__main__":
    main()
