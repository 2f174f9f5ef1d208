"""Two threads run Python code, so they take turns. The fix makes them processes."""

import multiprocessing
import queue
import threading
import time

from common import DECOY, FIXED, ITEMS, print_pace

Worker, Queue = (multiprocessing.Process, multiprocessing.Queue) if FIXED else (threading.Thread, queue.Queue)


def load(number):
    time.sleep(0.001 if DECOY else 0.003)
    return number


def suppress(number):
    total = 0
    for box in range(400_000):
        total += box & number
    return total


def worker(jobs, results):
    while (number := jobs.get()) is not None:
        suppress(number)
        results.put(time.perf_counter())


def main():
    jobs, results = Queue(4), Queue()
    for _ in range(2):
        Worker(target=worker, args=(jobs, results)).start()
    for number in range(ITEMS):
        jobs.put(load(number))
    for _ in range(2):
        jobs.put(None)
    print_pace([results.get() for _ in range(ITEMS)])


if __name__ == "__main__":
    main()
