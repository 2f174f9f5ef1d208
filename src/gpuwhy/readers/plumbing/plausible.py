"""Leave out the rows whose times cannot be true."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuwhy.model.arrays import Ints, no_ints
from gpuwhy.model.canonical import KINDS, Columns
from gpuwhy.model.table import Table, joined
from gpuwhy.model.trace import MAX_DISTANCE_NS
from gpuwhy.store.blocks import IDS


def typical_time(tables: Sequence[Table]) -> int | None:
    """The median start of a sample of the rows, if there are any."""
    step = max(sum(map(len, tables)) // 1001, 1)
    sample = np.sort(np.concatenate([no_ints(), *(table.start[::step] for table in tables)]))
    return int(np.clip(sample[len(sample) // 2], -(2**62), 2**62)) if len(sample) else None


def plausible_rows(name: str, parts: list[tuple[Any, Ints]], middle: int) -> tuple[Columns, int]:
    """The parts as one table, and how many rows were left out. The parts are freed as it grows."""
    pieces, left_out = [], 0
    while parts:
        table, ids = parts.pop()
        end = getattr(table, "end", table.start)
        keep = (
            (table.start >= middle - MAX_DISTANCE_NS)
            & (end >= table.start)
            & (end <= middle + MAX_DISTANCE_NS)
        )
        left_out += len(keep) - int(np.count_nonzero(keep))
        if keep.any():
            pieces.append(
                table.take(keep).columns() | ({IDS: ids if keep.all() else ids[keep]} if len(ids) else {})
            )
    pieces = pieces[::-1] or [KINDS[name]().columns()]
    return {key: joined([piece.pop(key) for piece in pieces]) for key in list(pieces[0])}, left_out
