"""Simulated pipelines. Times are in milliseconds, with a little jitter so that no two threads keep step by chance."""

import random

from gpuwhy.model.units import MS, US
from gpuwhy.simulate.threads import Camera, Lock, Queue, play

FRAMES = 60


def video(read=2, preprocess=12, infer=4, period=None, workers=1, locked=False, capacity=3):
    """A reader, a pool that preprocesses, and a thread that runs the GPU."""
    frames, tensors, lock, noise = Queue(capacity), Queue(capacity), Lock(), random.Random(0)
    camera = Camera(period * MS) if period else None

    def work(p, name, ms):
        with p.range(name):
            p.cpu(int(ms * MS * noise.uniform(0.97, 1.03)))

    def reader(p):
        for _ in range(FRAMES):
            if camera:
                yield camera.read
            work(p, "unpack", read)
            yield frames.put

    def preparer(p):
        while True:
            yield frames.get
            if locked:
                yield lock.acquire
            work(p, "preprocess", preprocess)
            if locked:
                yield lock.release
            yield tensors.put

    def runner(p):
        for _ in range(FRAMES):
            yield tensors.get
            with p.range("infer"):
                p.launch("network", int(infer * MS))
                p.launch("boxes", 20 * US)
                p.sync()

    return play(runner, reader, *[preparer] * workers)
