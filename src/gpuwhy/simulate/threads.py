"""Play several threads that hand items on through queues, share locks, and read from a camera.

A thread is a generator. It calls its Program as usual, and yields each step that may block:

    def reader(p):
        for _ in range(50):
            yield camera.read
            p.cpu(2 * MS)
            yield frames.put
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeAlias

from msgspec import Struct

from gpuwhy.model.units import US
from gpuwhy.simulate.program import Machine, Program

WAKE_NS = 30 * US  # from a signal until the woken thread runs
SIGNAL_NS = 2 * US


class Step(Struct, frozen=True):
    """`ready_at` gives the time from which the step can be taken, or None while another thread must act first."""

    ready_at: Callable[[int], int | None]
    take: Callable[[Program], None]
    blocks_in: str
    backtrace: tuple[str, ...] = ()


Body: TypeAlias = Callable[[Program], Iterator[Step]]


class Queue:
    def __init__(self, capacity: int) -> None:
        items, slots = deque[int](), deque([0] * capacity)  # when each came to be there
        self.put, self.get = self._move(slots, items), self._move(items, slots)

    @staticmethod
    def _move(source: deque[int], target: deque[int]) -> Step:
        def take(program: Program) -> None:
            source.popleft()
            target.append(program.now)
            program.os_call("pthread_cond_signal", SIGNAL_NS)

        return Step(lambda _: source[0] if source else None, take, "pthread_cond_wait")


class Lock:
    def __init__(self) -> None:
        free = deque([0])
        self.acquire = Step(lambda _: free[0] if free else None, lambda _: free.clear(), "pthread_mutex_lock")
        self.release = Step(lambda now: now, lambda program: free.append(program.now), "")


class Camera:
    """It keeps only its latest frame, so a slow reader misses some."""

    def __init__(self, period_ns: int) -> None:
        self._period_ns, self._next_ns = period_ns, period_ns
        self.read = Step(lambda _: self._next_ns, self._take, "ioctl", ("ioctl", "v4l2_ioctl"))

    def _take(self, program: Program) -> None:
        self._next_ns = (program.now // self._period_ns + 1) * self._period_ns


def play(*bodies: Body) -> Machine:
    """Run each body on a thread of one process, until all have ended or are blocked for good."""
    machine = Machine()
    programs = [Program(machine, tid=100 + number) for number in range(len(bodies))]
    threads = {program: body(program) for program, body in zip(programs, bodies, strict=True)}
    pending = {program: next(steps, None) for program, steps in threads.items()}
    while True:
        ready = [
            (max(at, program.now), program.now, program, step)
            for program, step in pending.items()
            if step and (at := step.ready_at(program.now)) is not None
        ]
        if not ready:
            return machine
        at, _, program, step = min(ready, key=lambda each: each[:2])  # of equals, the longest waiter
        if at > program.now:
            program.os_call(step.blocks_in, at + WAKE_NS - program.now, step.backtrace)
        step.take(program)
        pending[program] = next(threads[program], None)
