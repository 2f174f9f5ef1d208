"""Three asyncio tasks. One request to a model server is in flight; the fix has three."""

import asyncio
import time

from common import DECOY, FIXED, ITEMS, print_pace


async def receive(number):
    await asyncio.sleep(0.002 if DECOY else 0.006)
    return number


async def request(frame):
    await asyncio.sleep(0.036)
    return frame


async def receiver(frames):
    for number in range(ITEMS):
        await frames.put(await receive(number))


async def client(frames, replies):
    while True:
        await replies.put(await request(await frames.get()))


async def publisher(replies):
    finished = []
    for _ in range(ITEMS):
        await replies.get()
        finished.append(time.perf_counter())
    return finished


async def main():
    frames, replies = asyncio.Queue(4), asyncio.Queue(4)
    others = [receiver(frames), *(client(frames, replies) for _ in range(3 if FIXED else 1))]
    running = [asyncio.ensure_future(each) for each in others]
    print_pace(await publisher(replies))
    for task in running:
        task.cancel()


asyncio.run(main())
