"""Three workers share a lock, and hold it around their requests. The fix holds it only to count them."""

import queue
import threading
import time

from common import DECOY, FIXED, ITEMS, print_pace

LOCK, answered = threading.Lock(), []


def produce(number):
    time.sleep(0.001 if DECOY else 0.004)
    return number


def request(item):
    time.sleep(0.027)
    return item


def serve(jobs):
    while (item := jobs.get()) is not None:
        if FIXED:
            request(item)
        with LOCK:
            if not FIXED:
                request(item)
            answered.append(time.perf_counter())


def main():
    jobs = queue.Queue(4)
    workers = [threading.Thread(target=serve, args=(jobs,)) for _ in range(3)]
    for each in workers:
        each.start()
    for number in range(ITEMS):
        jobs.put(produce(number))
    for _ in workers:
        jobs.put(None)
    for each in workers:
        each.join()
    print_pace(answered)


main()
