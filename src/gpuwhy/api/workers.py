"""Run one function on many files: in local processes, or on a Dask cluster. A file that kills its worker is named."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import as_completed
from contextlib import contextmanager
from typing import Any, TypeAlias

from gpuwhy.model.errors import GpuwhyError

CONNECT_S = 15
Task: TypeAlias = Callable[[str], bytes]
# For each file as it is done, the task's result, or None if its worker died.
Map: TypeAlias = Callable[[Task, list[str]], Iterator[tuple[str, bytes | None]]]


def _in_processes(task: Task, paths: list[str], jobs: int) -> Iterator[tuple[str, bytes | None]]:
    from loky import BrokenProcessPool, ProcessPoolExecutor

    lost = []
    # Each process would otherwise start a thread for every core.
    threads = {"POLARS_MAX_THREADS": str(max((os.cpu_count() or 1) // jobs, 1)), "OPENBLAS_NUM_THREADS": "1"}
    pool = ProcessPoolExecutor(jobs, env=threads)
    try:
        started = {}
        for path in paths:
            try:
                started[pool.submit(task, path)] = path
            except BrokenProcessPool:
                lost.append(path)
        for done in as_completed(started):
            try:
                yield started[done], done.result()
            except BrokenProcessPool:
                lost.append(started[done])
    finally:
        pool.shutdown(kill_workers=True)
    # One death, as from lack of memory, breaks the whole pool. Halving what is left finds the file at fault.
    if len(paths) == 1:
        yield from ((path, None) for path in lost)
        return
    for half in filter(None, (lost[: len(lost) // 2], lost[len(lost) // 2 :])):
        yield from _in_processes(task, half, max(min(jobs // 2, len(half)), 1))


@contextmanager
def _dask(address: str) -> Iterator[Map]:
    try:
        import distributed
    except ImportError as error:
        raise GpuwhyError("--cluster needs Dask. Install gpuwhy with its `cluster` extra.") from error

    def run(task: Task, paths: list[str]) -> Iterator[tuple[str, bytes | None]]:
        started = dict(zip(client.map(task, paths, pure=False), paths, strict=True))
        for done in dask.as_completed(started, loop=client.loop):
            try:
                yield started[done], done.result()
            except distributed.KilledWorker:
                yield started[done], None
            except Exception as error:  # whatever a worker or the scheduler raises
                raise GpuwhyError(
                    f"The cluster at {address} failed on {started[done].partition(chr(0))[0]}: {error!r}. Check that "
                    "it is up, and that its workers have this version of gpuwhy."
                ) from error

    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError, AssertionError) as error:
        raise GpuwhyError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Check the address."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=4 * CONNECT_S)
        except TimeoutError as error:
            raise GpuwhyError(
                f"The cluster at {address} has no workers. Start some with `dask worker`."
            ) from error
        yield run


@contextmanager
def workers(cluster: str | None, jobs: int | None) -> Iterator[Map]:
    if jobs is not None and jobs < 1:
        raise GpuwhyError(f"The number of jobs must be 1 or more, not {jobs}.")
    if cluster:
        with _dask(cluster) as run:
            yield run
        return
    from loky import cpu_count

    def locally(task: Task, paths: list[str]) -> Iterator[tuple[str, bytes | None]]:
        if len(paths) == 1:
            return iter([(paths[0], task(paths[0]))])
        return _in_processes(task, paths, min(jobs or cpu_count(), len(paths)))

    yield locally
