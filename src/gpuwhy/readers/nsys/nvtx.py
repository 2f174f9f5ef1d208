"""The NVTX table of a Nsight Systems export."""

from typing import TypeAlias

import numpy as np

from gpuwhy.model.arrays import Ints, Mask, distinct, factorize, is_constant
from gpuwhy.model.records import replace
from gpuwhy.model.trace import RangeKind, Ranges
from gpuwhy.model.units import SECOND
from gpuwhy.readers.nsys.target import pid_of, threads_of
from gpuwhy.readers.plumbing import cupti
from gpuwhy.readers.plumbing.assemble import Assembler
from gpuwhy.readers.plumbing.database import MISSING
from gpuwhy.readers.plumbing.scan import Columns

_DOMAIN_CREATE = 75
_DOMAIN_ID = 0xFFFFFFFF  # below the process id, in a domain's key
MAX_STRAY_ENDS = 1000
PYTHON_SAMPLES = "Python Periodic Sampling"  # the marks of this domain are read by `threads`
# By event type. The second of each pair comes from an imported NVTXT file.
_KINDS = np.full(256, -1, np.int8)
_KINDS[[59, 70]], _KINDS[[60, 71]], _KINDS[[34, 65]] = RangeKind.USER, RangeKind.ASYNC, RangeKind.MARK


Piece: TypeAlias = tuple[Columns, list[bytes]]


def _domain_keys(rows: Columns) -> Ints:
    return pid_of(rows["globalTid"]) << 32 | rows["domainId"] & _DOMAIN_ID


def _has_strays(pieces: list[Ranges], limit_ns: int) -> bool:
    """nsys 2026.1 gives the ranges that a thread leaves open at exit the times of another clock.

    They lie after the capture's end, and those of one thread all end together.
    """
    ends, threads = set(), set()
    for ranges in pieces:
        late = ranges.end > limit_ns
        ends.update(distinct(ranges.end[late])[:MAX_STRAY_ENDS].tolist())
        threads.update(distinct(ranges.thread[late]).tolist())
    return 0 < len(ends) <= min(len(threads), MAX_STRAY_ENDS - 1)


def _brought_back(ranges: Ranges, limit_ns: int, last: int) -> Ranges:
    """A stray's length is right, and it was still open at the last event."""
    is_stray = ranges.end > limit_ns
    start = np.where(is_stray, np.maximum(last - (ranges.end - ranges.start), 0), ranges.start)
    return replace(ranges, start=start, unclosed=ranges.unclosed | is_stray)


class Reader:
    def __init__(self, out: Assembler, strings: dict[int, str], duration_ns: int | None) -> None:
        self._out, self._strings = out, strings
        self._limit_ns = min(duration_ns or 2**62, 2**62) + SECOND
        self._last = self._last_in_time = MISSING
        self._domains: dict[int, str] = {}
        self._held: list[
            tuple[Ranges, Ints]
        ] = []  # those that later rows may say more about, and their domains

    def _texts(self, rows: Columns, inline: list[bytes]) -> tuple[list[str], Ints]:
        # A registered string has a key of 0 or more, inline text one below -1, and no text -1.
        registered, written = rows["textId"], -2 - rows["text"]
        is_all_inline = is_constant(registered) and registered[0] < 0
        keys, text = factorize(written if is_all_inline else np.where(registered >= 0, registered, written))
        return [
            inline[-2 - key].decode(errors="replace") if key < -1 else self._strings.get(key, "")
            for key in keys.tolist()
        ], text

    def _ranges(self, out: Assembler, rows: Columns, inline: list[bytes]) -> Ranges:
        """A row that is neither a range nor a mark has a kind below 0."""
        texts, text = self._texts(rows, inline)
        kind = _KINDS.take(rows["eventType"], mode="clip")
        is_mark = kind == RangeKind.MARK
        inputs = [out.name(each) if each else -1 for each in map(cupti.nvtx_inputs, texts)]
        return Ranges(
            start=rows["start"],
            end=np.where(is_mark, rows["start"], rows["end"]),
            name=np.array([out.name(cupti.nvtx_name(each)) for each in texts], np.int32)[text],
            thread=threads_of(out, rows),
            kind=np.where(
                kind == RangeKind.USER, np.array(list(map(cupti.nvtx_kind, texts)), np.int8)[text], kind
            ),
            inputs=np.array(inputs, np.int32)[text],
            unclosed=(rows["end"] == MISSING) & ~is_mark,
        )

    def _append(self, out: Assembler, ranges: Ranges, domain_keys: Ints, wanted: Mask | bool = True) -> None:
        keys, domain = factorize(domain_keys)
        domains = [self._domains.get(key) for key in keys.tolist()]
        names = np.array([-1 if each is None else out.name(each) for each in domains], np.int32)
        is_range = np.array([each != PYTHON_SAMPLES for each in domains], np.bool_)[domain] & (
            ranges.kind >= 0
        )
        out.ranges.append(replace(ranges, domain=names[domain]).take(is_range & wanted))

    def _is_final(self, ranges: Ranges, domain_keys: Ints) -> Mask:
        """A domain may be used before the row that names it."""
        keys, domain = factorize(domain_keys)
        is_known = np.array([key in self._domains or not key & _DOMAIN_ID for key in keys.tolist()], np.bool_)
        return is_known[domain] & ~ranges.unclosed & (ranges.end <= self._limit_ns)

    def add(self, out: Assembler, piece: Piece) -> Piece:
        """Add the ranges that no other row bears on. Returns the other rows, and the one with the latest time."""
        rows, inline = piece
        ranges, domain_keys = self._ranges(out, rows, inline), _domain_keys(rows)
        is_added = self._is_final(ranges, domain_keys) & (ranges.kind >= 0)
        times = np.maximum(rows["start"], rows["end"])
        is_added &= times <= self._limit_ns
        is_added[np.where(is_added, times, MISSING).argmax()] = False
        self._append(out, ranges, domain_keys, is_added)
        rest = np.flatnonzero(~is_added)
        used, text = factorize(np.append(-1, rows["text"][rest]))
        left = {name: values[rest] for name, values in rows.items()} | {"text": text[1:] - 1}
        return left, [inline[each] for each in used[1:].tolist()]

    def add_rest(self, piece: Piece) -> None:
        rows, inline = piece
        domain_keys, (texts, text) = _domain_keys(rows), self._texts(rows, inline)
        for row in np.flatnonzero(rows["eventType"] == _DOMAIN_CREATE).tolist():
            self._domains[int(domain_keys[row])] = texts[text[row]]
        times = np.maximum(rows["start"], rows["end"])
        self._last = int(times.max(initial=self._last))
        self._last_in_time = int(times[times <= self._limit_ns].max(initial=self._last_in_time))
        ranges = self._ranges(self._out, rows, inline)
        if len(distinct(ranges.end[(ranges.kind >= 0) & (ranges.end > self._limit_ns)])) >= MAX_STRAY_ENDS:
            self._limit_ns = 2**62  # it is the capture's duration that is wrong
        is_final = self._is_final(ranges, domain_keys)
        self._append(self._out, ranges, domain_keys, is_final)
        is_held = ~is_final & (ranges.kind >= 0)
        self._held.append((ranges.take(is_held), domain_keys[is_held]))

    def finish(self) -> None:
        has_strays = _has_strays([ranges for ranges, _ in self._held], self._limit_ns)
        last = self._last_in_time if has_strays else self._last
        while self._held:
            ranges, domain_keys = self._held.pop(0)
            ranges = _brought_back(ranges, self._limit_ns, last) if has_strays else ranges
            # As in `nsys stats`, an unclosed range lasts until the last NVTX event.
            self._append(
                self._out, replace(ranges, end=np.where(ranges.unclosed, last, ranges.end)), domain_keys
            )
