"""Totals over all the ranks of a job."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from gpuwhy.model.records import replace
from gpuwhy.model.units import SECOND


def _total(values: Iterable[int | None]) -> int | None:
    listed = list(values)
    return None if None in listed else sum(each or 0 for each in listed)


def summed(tables: Iterable[list[Any]]) -> list[Any]:
    """One table for all ranks. A median cannot be had from theirs."""
    by_name = defaultdict(list)
    for row in (row for table in tables for row in table):
        by_name[getattr(row, "name", None), getattr(row, "kind", None), getattr(row, "domain", None)].append(
            row
        )
    found = []
    for rows in by_name.values():
        added = (
            "count",
            "total_ns",
            "gpu_ns",
            "waited_for_gpu_ns",
            "bytes",
            "pageable_count",
            "pinned_count",
        )
        row = replace(
            rows[0],
            median_ns=None,
            **{key: _total(getattr(each, key) for each in rows) for key in added if hasattr(rows[0], key)},
        )
        if hasattr(row, "mean_ns"):
            extremes = {
                key: pick((v for e in rows if (v := getattr(e, key)) is not None), default=None)
                for key, pick in (("min_ns", min), ("max_ns", max))
            }
            found.append(replace(row, mean_ns=round(row.total_ns / row.count), **extremes))
        else:
            found.append(
                replace(
                    row,
                    bytes_per_second=row.bytes * SECOND / row.total_ns
                    if row.bytes and row.total_ns
                    else None,
                )
            )
    return sorted(found, key=lambda row: -(row.total_ns or 0))
