"""Keep one stretch of a Trace, or some of its processes."""

from typing import Any

import numpy as np

from gpuwhy.model.arrays import pick
from gpuwhy.model.canonical import canonical
from gpuwhy.model.records import replace
from gpuwhy.model.trace import TABLES, Trace


def cut(trace: Trace, start_ns: int, end_ns: int, with_backlog: bool = False) -> Trace:
    """The calls that begin in it with their work, and the part of everything else that lies in it.

    The backlog is the work that was launched before it and still runs in it. That is kept without its calls.
    """
    kept = (trace.calls.start >= start_ns) & (trace.calls.start < end_ns)
    positions = np.where(kept, np.cumsum(kept) - 1, -1)
    work = trace.work
    unlinked = (work.call < 0) & (work.start >= start_ns) & (work.start < end_ns)
    chosen = pick(kept, work.call, False) | unlinked
    if with_backlog:
        backlog = ~chosen & (work.end > start_ns) & (work.start < end_ns)
        work = replace(work, start=np.where(backlog, work.start.clip(min=start_ns), work.start))
        chosen |= backlog
    tables: dict[str, Any] = {
        "calls": trace.calls.take(kept).renumbered("calls", positions),
        "work": work.take(chosen).renumbered("calls", positions),
    }
    requests = trace.requests  # a part of one would have a false latency
    tables["requests"] = requests.take((requests.start >= start_ns) & (requests.end <= end_ns))
    for name in set(TABLES) - set(tables):
        table = getattr(trace, name)
        end = getattr(table, "end", table.start)
        table = table.take(((end > start_ns) | (table.start >= start_ns)) & (table.start < end_ns))
        if hasattr(table, "end"):
            table = replace(table, start=table.start.clip(min=start_ns), end=table.end.clip(max=end_ns))
        tables[name] = table
    return canonical(replace(trace, **tables))


def of_processes(trace: Trace, processes: set[int]) -> Trace:
    """Only their events. The lists stay whole, so that positions in them hold."""
    on_thread = np.array([thread.process in processes for thread in trace.threads], np.bool_)
    on_stream = np.array([stream.process in processes for stream in trace.streams], np.bool_)
    kept = on_thread[trace.calls.thread]
    positions = np.where(kept, np.cumsum(kept) - 1, -1)
    tables: dict[str, Any] = {
        name: table.take(on_thread[table.thread])
        for name in TABLES
        if hasattr(table := getattr(trace, name), "thread")
    }
    tables["calls"] = tables["calls"].renumbered("calls", positions)
    tables["work"] = trace.work.take(on_stream[trace.work.stream]).renumbered("calls", positions)
    return replace(trace, **tables)
