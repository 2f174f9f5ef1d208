"""Rows grouped by some columns, with sums and order statistics for each group."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuwhy.model.arrays import Ints, compact, factorize, is_constant, prefix_sums, sum_by


class Groups:
    """They are in the order of their keys, by the first column and then by each later one."""

    def __init__(self, *columns: Ints) -> None:
        first, *later = [each for each in columns if not is_constant(compact(each))] or columns[:1]
        keys, self.of_row = factorize(first)
        for column in later:
            values, positions = factorize(column)
            keys, self.of_row = factorize(self.of_row * len(values) + positions)
        self._count = len(keys)

    def __len__(self) -> int:
        return self._count

    @cached_property
    def _example(self) -> Ints:
        rows = np.zeros(len(self), np.intp)
        rows[self.of_row] = np.arange(len(self.of_row))
        return rows

    def shared(self, column: NDArray[Any]) -> NDArray[Any]:
        """Of a column in which all rows of a group agree."""
        return column[self._example]

    def sums(self, column: NDArray[Any]) -> Ints:
        return sum_by(self.of_row, column, len(self))

    def statistics(self, ns: Ints) -> dict[str, Ints]:
        """Of durations, none below 0, under the names that a summary gives them."""
        bits = int(ns.max(initial=0)).bit_length()
        if bits + len(self).bit_length() < 63:  # one sort of plain numbers takes a tenth of the time
            ordered = self.of_row << bits
            ordered += ns
            ordered.sort()
            edges = ordered.searchsorted(np.arange(len(self) + 1) << bits)
            ordered &= (1 << bits) - 1
        else:
            ordered, edges = ns[np.lexsort([ns, self.of_row])], prefix_sums(np.bincount(self.of_row))
        first, last, count = edges[:-1], edges[1:] - 1, np.diff(edges)
        total = np.add.reduceat(ordered, first)
        middles = ordered[(first + last) // 2] + ordered[(first + last + 1) // 2]
        return {
            "count": count,
            "total_ns": total,
            "mean_ns": np.rint(total / count).astype(np.int64),
            "median_ns": np.rint(middles / 2).astype(np.int64),
            "min_ns": ordered[first],
            "max_ns": ordered[last],
        }
