"""Decode an SQLite table's pages straight into columns, as https://sqlite.org/fileformat2.html describes them.

A driver hands over one value at a time, which takes three times as long. Only the plain case is decoded here: whole
numbers and short texts, in rows that fit their page. SQLite itself reads the pages that hold anything else.
"""

from collections.abc import Iterator
from copy import copy
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from gpuwhy.model.arrays import Ints, constant, groups
from gpuwhy.model.errors import MalformedError

FILE_HEADER_BYTES = 100
MAX_DEPTH = 20  # SQLite's own limit
_INTERIOR, _TABLE_LEAF = (2, 5), 13  # kinds of page. A table without row ids has those of an index
_CELL_OVERHEAD = 35  # a row that leaves less of its page free goes on in other pages
_CHECKED_AT_ONCE = 256
_UNEVEN = "the leaves of one of its tables lie at different depths"
_WINDOW_BYTES = 40
_SLACK_BYTES = _WINDOW_BYTES  # so that a window can begin at any place of the last page
_NULL, _REAL, _ZERO, _ONE, _FIRST_TEXT = 0, 7, 8, 9, 12  # serial types
_BYTES_OF_TYPE = np.array(
    [0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0, *(np.arange((1 << 14) - 12) // 2).tolist()], np.int32
)
Texts: TypeAlias = tuple[Ints, list[bytes]]  # for each row, a position among the texts, or -1 if it has none


class NotPlainError(Exception):
    """These pages are for SQLite to read, or to find damaged."""


class Layout(Struct, frozen=True):
    """Where a table's wanted columns stand in its rows."""

    numbers: dict[int, tuple[str, int]]  # by position: the name, and the value for NULL
    text: int | None
    row_id: str | None  # a wanted column that is the row's id, and so is stored apart


def page_bytes_in(header: bytes) -> int:
    """The largest size does not fit its two bytes, and is written as 1."""
    return int.from_bytes(header[16:18]) if header[16:18] != b"\0\1" else 65536


def _at_every_byte(data: NDArray[np.uint8], dtype: str) -> NDArray[Any]:
    return np.ndarray((len(data) - np.dtype(dtype).itemsize + 1,), dtype, data, strides=(1,))


class _Cursor:
    """A place in each row. Where it gives one number and not an array, all rows have that number.

    Fetching from scattered places is the slow step, so the next bytes of all rows are fetched at once, into a window.
    """

    def __init__(self, data: NDArray[np.uint8], places: Ints) -> None:
        self._windows = _at_every_byte(data, f"V{_WINDOW_BYTES}")
        self._move_to(places)

    def _move_to(self, places: Ints) -> None:
        self._base, self._offset = np.minimum(places, len(self._windows) - 1), np.array(0, np.int32)
        self._window = self._windows[self._base].view(np.uint8).reshape(-1, _WINDOW_BYTES)
        self._differences: dict[int, bytes] = {}  # for a word of the window, the bits in which rows differ

    @property
    def places(self) -> Ints:
        return self._base + self._offset

    def skip(self, lengths: Ints | int) -> None:
        self._offset = self._offset + lengths

    def _all_agree(self, low: int, high: int) -> bool:
        words = range(low // 8, (high + 7) // 8)
        for word in set(words) - self._differences.keys():
            column = self._window.view(np.uint64)[:, word]
            self._differences[word] = np.bitwise_or.reduce(column ^ column[0]).tobytes()
        return not any(b"".join(self._differences[each] for each in words)[low % 8 :][: high - low])

    def _next(self, length: int) -> Ints:
        """A signed 64-bit number that begins with the next `length` bytes."""
        low, high = int(self._offset.min()), int(self._offset.max())
        if high + length > low + 8 or low + 8 > _WINDOW_BYTES:
            self._move_to(self.places)
            low = high = 0
        words = self._window[:, low : low + 8].view(">i8")[:, 0]
        if (
            low == high
            and (words[0] ^ words[-1]) >> 64 - 8 * length == 0
            and self._all_agree(low, low + length)
        ):
            return words[0]
        values = words.astype(np.int64)
        if low < high:
            values <<= 8 * (self._offset - low)
        return values

    def short_varint(self) -> Ints:
        """Of one or two bytes."""
        first = self._next(1) >> 56
        if first.min() >= 0:
            self.skip(1)
            return first[0] if first.ndim and first.min() == first.max() else first
        is_long, second = first < 0, self._next(2) >> 48 & 0xFF
        if (is_long & (second >= 0x80)).any():
            raise NotPlainError
        self.skip(is_long.astype(np.int32) + 1)
        return np.where(is_long, (first & 0x7F) << 7 | second, first)

    def number(self, types: Ints, lengths: Ints, null: int) -> Ints:
        """The cursor stays where it is."""
        least, most = int(types.min()), int(types.max())
        if most > _ONE or (most >= _REAL and (types == _REAL).any()):
            raise NotPlainError
        values = self._next(int(lengths.max())) >> 64 - 8 * lengths if lengths.any() else lengths
        if least == _NULL or most >= _ZERO:  # NULL, 0 and 1 take no bytes
            fixed = np.array([null, *[0] * _ZERO, 1])
            values = values * (lengths > 0) + fixed.take(types)
        return values


class Leaves:
    """The rows of some leaf pages, in order."""

    def __init__(self, data: NDArray[np.uint8], page_bytes: int, usable_bytes: int) -> None:
        self._data, self._usable_bytes, self._page_bytes = data, usable_bytes, page_bytes
        pages = np.arange(0, len(data) - _SLACK_BYTES, page_bytes)
        shorts = data[:-_SLACK_BYTES].view(">u2").reshape(len(pages), -1)
        counts = _at_every_byte(data, ">u2")[pages + 3].astype(np.int64)
        if (data[pages] != _TABLE_LEAF).any() or not 0 < counts.min() <= counts.max() <= usable_bytes // 6:
            raise MalformedError("a page of one of its tables is not a table's")
        pointers = shorts[:, 4 : 4 + counts.max()]
        self._cells = (pointers + pages[:, None])[np.arange(pointers.shape[1]) < counts[:, None]]
        if pointers.max(initial=0, where=np.arange(pointers.shape[1]) < counts[:, None]) > usable_bytes - 4:
            raise MalformedError("a row of one of its tables lies outside its page")

    def __len__(self) -> int:
        return len(self._cells)

    def _short_varint(self, at: Ints) -> tuple[Ints, Ints]:
        """The values of one or two bytes at these places, and the places after them."""
        first = self._data.take(at, mode="clip")
        if first.max() < 0x80:
            return first.view(np.int8), at + 1
        is_long, second = first >= 0x80, self._data.take(at + 1, mode="clip")
        if (is_long & (second >= 0x80)).any():
            raise NotPlainError
        return np.where(is_long, (first & 0x7F).astype(np.int16) << 7 | second, first), at + 1 + is_long

    def _varint(self, at: int) -> tuple[int, int]:
        value = 0
        for length, byte in enumerate(self._data[at : at + 9].tolist(), 1):
            value = value << 8 | byte if length == 9 else value << 7 | byte & 0x7F
            if byte < 0x80:
                break
        return value - (value >> 63 << 64), at + length

    @property
    def row_ids(self) -> tuple[int, int]:
        """The first and the last."""
        first, last = (self._varint(self._varint(int(each))[1])[0] for each in self._cells[[0, -1]])
        return first, last

    def _past_row_ids(self, at: Ints) -> tuple[Ints | None, Ints]:
        """The ids if they are consecutive, and the places after them."""
        first, last = self.row_ids
        if first < 0 or last >= 1 << 56:
            raise NotPlainError
        ids = np.arange(first, last + 1) if last - first + 1 == len(self) else None
        least, most = (max((each.bit_length() + 6) // 7, 1) for each in (first, last))
        at = at + least
        for _ in range(least, most):
            at += self._data.take(at - 1, mode="clip") >= 0x80
        return ids, at

    def columns(self, layout: Layout) -> tuple[dict[str, Ints], Texts]:
        """A row is its size, its id, a header with each column's type, and then the values."""
        sizes, at = self._short_varint(self._cells)
        ids, record = self._past_row_ids(at)
        end = record + sizes
        if sizes.max() > self._usable_bytes - _CELL_OVERHEAD or (layout.row_id and ids is None):
            raise NotPlainError
        if sizes.sum() > len(self._data):
            raise MalformedError("the rows of one of its tables overlap")
        header = _Cursor(self._data, record)
        values, found, text = copy(header), dict[str, Ints](), None
        values.skip(header.short_varint())
        values_begin = values.places
        for position in range(max([*layout.numbers, layout.text or 0]) + 1):
            types = header.short_varint()
            lengths = _BYTES_OF_TYPE.take(types)
            if position in layout.numbers:
                name, null = layout.numbers[position]
                numbers = values.number(types, lengths, null)
                found[name] = numbers if numbers.ndim else constant(np.array(numbers, np.int64), len(self))
            elif position == layout.text:
                text = types, values.places
            values.skip(lengths)
        page_end = (self._cells | (self._page_bytes - 1)) + 1  # a page's size is a power of two
        # A row from before a column was added has a shorter header.
        if (header.places > values_begin).any() or (values.places > end).any() or (end > page_end).any():
            raise NotPlainError
        if layout.row_id and ids is not None:
            found[layout.row_id] = ids
        return found, self._texts(*text) if text else (np.full(len(self), -1), [])

    def _texts(self, types: Ints, at: Ints) -> Texts:
        if ((types != _NULL) & (types < _FIRST_TEXT)).any():
            raise NotPlainError
        lengths = np.broadcast_to(_BYTES_OF_TYPE.take(types), len(self))
        rows, positions, found = np.flatnonzero(lengths), np.full(len(self), -1), list[bytes]()
        for length, own in groups(lengths[rows]):
            texts = _at_every_byte(self._data, f"V{length}")[at[rows[own]]].tolist()
            known = {text: position for position, text in enumerate(dict.fromkeys(texts), len(found))}
            positions[rows[own]] = (
                np.fromiter(map(known.__getitem__, texts), np.int64) if len(known) > 1 else len(found)
            )
            found += known
        return positions, found


class Pages:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            header = file.read(FILE_HEADER_BYTES)
        self._path, self.page_bytes = path, page_bytes_in(header)
        self._usable_bytes, self._count = self.page_bytes - header[20], path.stat().st_size // self.page_bytes
        self.is_utf8 = header[59] == 1

    def _read(self, numbers: Ints) -> NDArray[np.uint8]:
        size, data = self.page_bytes, np.empty(len(numbers) * self.page_bytes + _SLACK_BYTES, np.uint8)
        edges = [0, *(np.flatnonzero(np.diff(numbers) != 1) + 1).tolist(), len(numbers)]
        with self._path.open("rb", buffering=0) as file:
            for low, high in pairwise(edges):
                file.seek((int(numbers[low]) - 1) * size)
                if file.readinto(data[low * size : high * size].data) != (high - low) * size:
                    raise MalformedError("it is cut short")
        return data

    def _children(self, numbers: Ints) -> Iterator[Ints]:
        for number in numbers:
            page = self._read(number[None])
            if page[0] not in _INTERIOR:
                raise MalformedError(_UNEVEN)
            pointers = page[12:-_SLACK_BYTES].view(">u2")[: int.from_bytes(page[3:5].data)]
            # The last child's number stands in the page's header.
            places = np.append(pointers.astype(np.int64).clip(max=self.page_bytes), 8)
            yield _at_every_byte(page, ">u4")[places].astype(np.int64)

    def leaves_of(self, root: int) -> Ints:
        """The numbers of a table's leaf pages, in order.

        Pages that point to one page many times would make a small file yield rows without end.
        """
        level, is_seen = np.array([root]), np.zeros(self._count + 1, np.bool_)
        for _ in range(MAX_DEPTH):
            if level.min() < 2 or level.max() > self._count:
                raise MalformedError("one of its tables points outside the file")
            before = np.count_nonzero(is_seen)
            is_seen[level] = True
            if np.count_nonzero(is_seen) != before + len(level):
                raise MalformedError("one of its tables yields more rows than the file can hold")
            if self._read(level[:1])[0] not in _INTERIOR:
                return level
            level = np.concatenate(list(self._children(level)))
        raise MalformedError("one of its tables is nested too deeply")

    def has_row_ids(self, leaves: Ints) -> bool:
        return bool(self._read(leaves[:1])[0] == _TABLE_LEAF)

    def check(self, leaves: Ints) -> None:
        """That none leads further down, so that SQLite's own walk through them ends."""
        for at in range(0, len(leaves), _CHECKED_AT_ONCE):
            kinds = self._read(leaves[at : at + _CHECKED_AT_ONCE])[: -_SLACK_BYTES : self.page_bytes]
            if np.isin(kinds, _INTERIOR).any():
                raise MalformedError(_UNEVEN)

    def rows(self, leaves: Ints) -> Leaves:
        return Leaves(self._read(leaves), self.page_bytes, self._usable_bytes)
