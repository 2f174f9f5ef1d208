"""Array operations that NumPy lacks, or does too slowly on millions of rows."""

import mmap
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Side: TypeAlias = Literal["left", "right"]

# Earlier and later than any time in a Trace, with room left for arithmetic.
NEVER = np.int64(-(2**61))
FOREVER = np.int64(2**61)
SPARSE_BELOW = 0.002
MOSTLY_ZERO = 4  # where one value in so many is not 0, finding those beats adding all
MANY_SEARCHES = 2000
LOPSIDED = 4  # with one array so many times as long as the other, searching beats merging


def no_ints() -> Ints:
    return np.empty(0, np.int64)


def constant(value: NDArray[Any], length: int) -> NDArray[Any]:
    """A read-only array that stores its one value once. np.broadcast_to takes several times as long."""
    return np.ndarray((length,), value.dtype, value.tobytes(), strides=(0,))


def is_constant(values: NDArray[Any]) -> bool:
    """Whether one stored value stands for the whole array."""
    return values.strides == (0,) and len(values) > 0


def taken(values: NDArray[Any], rows: Ints) -> NDArray[Any]:
    """values[rows], which stays constant if it was."""
    return constant(values[:1], len(rows)) if is_constant(values) else values.take(rows)


def compact(values: NDArray[Any]) -> NDArray[Any]:
    """The same values. If all are equal, one is stored."""
    if is_constant(values) or len(values) < 2 or values[0] != values[-1] or values.min() != values.max():
        return values
    return constant(values[:1], len(values))


def rows_where(mask: Mask) -> Ints:
    """Positions in half the memory, for those that are kept."""
    return np.flatnonzero(mask).astype(np.int32)


def selector(mask: NDArray[Any]) -> Ints | slice:
    """The same rows as a mask or as positions give, in the form that indexes fastest. A slice does not even copy."""
    if mask.dtype != np.bool_:
        return mask.astype(np.intp, copy=False)
    count, first = np.count_nonzero(mask), int(mask.argmax()) if len(mask) else 0
    return slice(first, first + count) if mask[first : first + count].all() else np.flatnonzero(mask)


def sparse(values: Ints) -> Ints:
    """The same values. If most are 0, the system never has to supply the pages that hold only those."""
    is_set = values != 0
    if SPARSE_BELOW * len(values) <= np.count_nonzero(is_set) or not values.nbytes:
        return values
    rows = np.flatnonzero(is_set)
    thin = np.frombuffer(mmap.mmap(-1, values.nbytes, access=mmap.ACCESS_COPY), values.dtype)
    thin[rows] = values[rows]
    return thin


def is_sorted(values: Ints) -> bool:
    return not (values[1:] < values[:-1]).any()


def _merged_places(ordered: Ints, values: Ints, side: Side) -> Ints:
    """Both are sorted, so a stable sort of the two is one merge. The lowest bit tells them apart, and settles ties."""
    own_bit = side == "right"
    both = np.concatenate([ordered, values], dtype=np.int64)
    both <<= 1
    both[slice(len(ordered), None) if own_bit else slice(len(ordered))] |= 1
    both.sort(kind="stable")
    places = np.flatnonzero(both.astype(np.uint8) & 1 == own_bit)
    places -= np.arange(len(values))
    return places


def searchsorted(ordered: Ints, values: Ints, side: Side = "left") -> Ints:
    """As NumPy's, which takes three times as long and more for many values that are in order themselves."""
    if len(values) < MANY_SEARCHES or not is_sorted(values):
        return np.searchsorted(ordered, values, side)
    low, high = ordered.searchsorted(values[[0, -1]], side)
    near = ordered[low:high]
    if LOPSIDED * len(near) <= len(values):
        steps = searchsorted(values, near, "left" if side == "right" else "right")
        return np.repeat(np.arange(low, high + 1), np.diff(steps, prepend=0, append=len(values)))
    may_double = int(values[0]) >= 2 * NEVER and int(values[-1]) < 2 * FOREVER
    if len(near) < LOPSIDED * len(values) and may_double:
        return _merged_places(near, values, side) + low
    return near.searchsorted(values, side) + low


def is_among(values: Ints, wanted: Iterable[int]) -> Mask:
    """As np.isin, which is slow for a few wanted values."""
    found = np.zeros(len(values), np.bool_)
    for each in wanted:
        found |= values == int(each)
    return found


def distinct(values: Ints) -> Ints:
    """The sorted distinct values."""
    ordered = np.sort(values)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])] if len(values) else ordered


def union_of_rows(first: Ints, second: Ints) -> Ints:
    """The sorted rows that are in one or both."""
    return distinct(np.concatenate([first, second]))


def factorize(values: Ints) -> tuple[Ints, Ints]:
    """The sorted distinct values, and each row's position among them."""
    if not len(values):
        return values, no_ints()
    low, high = (int(values[0]),) * 2 if is_constant(values) else (int(values.min()), int(values.max()))
    if low == high:
        return values[:1].copy(), np.zeros(len(values), np.intp)
    if high - low > 4 * len(values):
        firsts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))  # equal ids mostly come in runs
        uniques = distinct(values[firsts])
        return uniques, np.repeat(searchsorted(uniques, values[firsts]), np.diff(firsts, append=len(values)))
    offsets, present = np.subtract(values, low, dtype=np.intp), np.zeros(high - low + 1, np.bool_)
    present[offsets] = True
    positions = offsets if present.all() else (np.cumsum(present) - 1).take(offsets)
    return np.flatnonzero(present) + low, positions


def frequencies(values: Ints) -> tuple[Ints, Ints]:
    """The sorted distinct values, none of which is below 0, and how often each occurs."""
    if values.max(initial=0) > 4 * len(values):
        return np.unique(values, return_counts=True)
    counts = np.bincount(values)
    present = np.flatnonzero(counts)
    return present, counts[present]


def order_by(first: Ints, *ties: NDArray[Any]) -> Ints:
    """Row order by `first`. Only the rows that tie on it pay for the other keys."""
    if (first[1:] > first[:-1]).all():
        return np.arange(len(first))
    order = np.argsort(first, kind="stable")
    if not ties:
        return order
    ordered = first.take(order)
    if (same := ordered[1:] == ordered[:-1]).any():
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
        rows = order[tied]
        order[tied] = rows[np.lexsort([*(key[rows] for key in reversed(ties)), ordered[tied]])]
    return order


def group_order(keys: Ints) -> Ints:
    """A stable order by non-negative keys. NumPy sorts 16-bit keys in linear time."""
    return np.argsort(keys.astype(np.uint16) if keys.max(initial=0) < 2**16 else keys, kind="stable")


def runs(keys: NDArray[Any]) -> Iterator[tuple[int, slice]]:
    """Each stretch of equal keys."""
    edges = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
    for low, high in pairwise(edges):
        if high > low:
            yield int(keys[low]), slice(low, high)


def groups(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Each non-negative key with its rows, in their original order."""
    if len(keys) and keys[0] == keys[-1] == keys.min() == keys.max():
        yield int(keys[0]), np.arange(len(keys), dtype=np.int32)
        return
    order = group_order(keys)
    for key, part in runs(keys.take(order)):
        yield key, order[part].astype(np.int32)


def sum_by(keys: Ints, values: NDArray[Any], length: int) -> Ints:
    """Exact integer sums for keys in range(length)."""
    sums = np.zeros(length, np.int64)
    if MOSTLY_ZERO * np.count_nonzero(is_set := values != 0) < len(values):
        rows = np.flatnonzero(is_set)
        keys, values = keys[rows], values[rows]
    np.add.at(sums, keys, values.astype(np.int64, copy=False))
    return sums


def max_by(keys: Ints, values: Ints, length: int) -> Ints:
    highest = np.full(length, NEVER)
    np.maximum.at(highest, keys, values.astype(np.int64, copy=False))
    return highest


def pick(values: NDArray[Any], rows: Ints, missing: Any = -1) -> NDArray[Any]:
    """values[rows], with `missing` where a row is -1 or one past the end."""
    if len(values) and rows.size and rows.min() >= 0 and rows.max() < len(values):
        return values[rows] if is_constant(values) else values.take(rows)
    if 4 * rows.size >= len(values):
        return np.append(values, np.array(missing, values.dtype)).take(rows)
    # For a few rows, copying all the values would be the larger cost.
    absent = (rows < 0) | (rows == len(values))
    return np.where(absent, np.array(missing, values.dtype), values[np.where(absent, 0, rows)])


def running_argmax(values: Ints) -> Ints:
    """For each prefix, the last position of its largest value."""
    if (values[1:] >= values[:-1]).all():
        return np.arange(len(values))
    return latest_where(values == np.maximum.accumulate(values))


def latest_where(mask: Mask) -> Ints:
    """For each row, the last one up to it where the mask holds, or -1."""
    rows = np.append(-1, np.flatnonzero(mask))
    return np.repeat(rows, np.diff(rows.clip(0), append=len(mask)))


def running_max(values: Ints) -> Ints:
    """Times mostly rise anyway, and finding that out takes a tenth as long."""
    return values if is_sorted(values) else np.maximum.accumulate(values)


def expand(low: Ints, high: Ints) -> tuple[Ints, Ints]:
    """The pairs (i, j) for every j in range(low[i], high[i])."""
    counts = np.maximum(high - low, 0)
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (low - (np.cumsum(counts) - counts))[owner]


def prefix_sums(values: NDArray[Any]) -> NDArray[Any]:
    """Sums of the first 0, 1, ... n values."""
    sums = np.empty(len(values) + 1, np.result_type(values, np.int64))
    sums[0] = 0
    np.cumsum(values, out=sums[1:])
    return sums


def median(values: NDArray[Any], default: int = 0) -> int:
    return round(float(np.median(values))) if len(values) else default


def p99(values: Ints) -> int:
    """A value that occurred, since one between a usual time and a spike would describe neither."""
    return int(np.quantile(values, 0.99, method="higher"))
