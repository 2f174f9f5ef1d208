"""Keep one stretch of a Trace."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpuwhy.model.arrays import pick
from gpuwhy.model.canonical import canonical
from gpuwhy.model.trace import TABLES, Trace


def cut(trace: Trace, start_ns: int, end_ns: int) -> Trace:
    """The calls that begin in it with their work, and the part of everything else that lies in it."""
    kept = (trace.calls.start >= start_ns) & (trace.calls.start < end_ns)
    positions = np.where(kept, np.cumsum(kept) - 1, -1)
    work = trace.work
    unlinked = (work.call < 0) & (work.start >= start_ns) & (work.start < end_ns)
    tables: dict[str, Any] = {
        "calls": trace.calls.take(kept).renumbered("calls", positions),
        "work": work.take(pick(kept, work.call, False) | unlinked).renumbered("calls", positions),
    }
    for name in set(TABLES) - set(tables):
        table = getattr(trace, name)
        end = getattr(table, "end", table.start)
        table = table.take(((end > start_ns) | (table.start >= start_ns)) & (table.start < end_ns))
        if hasattr(table, "end"):
            table = replace(table, start=table.start.clip(min=start_ns), end=table.end.clip(max=end_ns))
        tables[name] = table
    return canonical(replace(trace, **tables))
