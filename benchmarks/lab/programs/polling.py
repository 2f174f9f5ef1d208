"""A client asks for its reply every 10 ms. The fix blocks until it is there."""

import queue
import threading
import time

from common import DECOY, FIXED, ITEMS, print_pace


def infer(request):
    time.sleep(0.021 if DECOY else 0.0225)
    return request


def server(requests, replies):
    while (request := requests.get()) is not None:
        replies.put(infer(request))


def fetch(replies):
    while replies.empty() and not FIXED:
        time.sleep(0.010)
    return replies.get()


def main():
    requests, replies, finished = queue.Queue(), queue.Queue(), []
    threading.Thread(target=server, args=(requests, replies)).start()
    for number in range(ITEMS):
        requests.put(number)
        fetch(replies)
        finished.append(time.perf_counter())
    requests.put(None)
    print_pace(finished)


main()
