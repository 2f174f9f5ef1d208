"""Share work among the cores.

Threads suit steps that spend their time in a few large NumPy calls. Reading and analysing a long capture make
thousands of short ones, between which threads queue for the GIL, so its pieces go to forked processes where
that is safe.
"""

import gc
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from gpuwhy.model.errors import GpuwhyError

First = TypeVar("First")
Second = TypeVar("Second")

WORKERS = min(os.cpu_count() or 1, 4)  # each holds a piece
AHEAD = 3 * WORKERS  # results that may wait to be taken
KEPT_BYTES = 31 << 20
_forking = threading.Lock()
_inherited: Callable[[Any], Any]  # in a forked worker, what it computes


def side_by_side(first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()


class _Ticker(threading.Thread):
    """It never works during a fork."""


@contextmanager
def ticking(tick: Callable[[], None], first_s: float, every_s: float) -> Iterator[None]:
    """Call `tick` now and then from another thread, which does not keep `each_of` from forking."""
    ended = threading.Event()

    def run() -> None:
        wait_s = first_s
        while not ended.wait(wait_s):
            with _forking:
                tick()
            wait_s = every_s

    (thread := _Ticker(target=run)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _is_safe_to_fork() -> bool:
    """A lock that another thread holds at that moment would stay locked in the child."""
    threads = [each for each in threading.enumerate() if not isinstance(each, _Ticker)]
    return sys.platform == "linux" and threads == [threading.main_thread()]


def _become_worker(compute: Callable[[Any], Any]) -> None:
    import multiprocessing

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    global _inherited
    _inherited = compute
    gc.freeze()  # the parent's garbage is the parent's to finalise
    # Once glibc has freed a block this large, it keeps such memory for the next item. That saves most page faults.
    bytes(KEPT_BYTES)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _compute_inherited(item: object) -> Any:
    return _inherited(item)


def _pool(compute: Callable[[First], Second], workers: int) -> tuple[Executor, Callable[[First], Second]]:
    if workers > 1 and _is_safe_to_fork():
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        if not multiprocessing.current_process().daemon:  # which may have no children
            with suppress(OSError, NotImplementedError):  # a sandbox without semaphores
                context = multiprocessing.get_context("fork")
                return ProcessPoolExecutor(workers, context, _become_worker, (compute,)), _compute_inherited
    return ThreadPoolExecutor(max(workers, 1)), compute


def each_of(compute: Callable[[First], Second], items: Sequence[First]) -> Iterator[Second]:
    """In order. `compute` must only return its result, and not use Polars, whose threads a forked process lacks."""
    pool, work = _pool(compute, min(WORKERS, len(items)))
    started = deque[Future[Second]]()
    try:
        for item in items:
            with _forking:
                started.append(pool.submit(work, item))
            if len(started) > AHEAD:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    except BrokenExecutor as error:
        raise GpuwhyError(
            "A worker process was killed, most likely for lack of memory. Set GPUWHY_MAX_EVENTS lower, for "
            "smaller pieces."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)
