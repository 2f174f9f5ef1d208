"""The NVTX table of a Nsight Systems export."""

from dataclasses import replace

import numpy as np

from gpuwhy.model.arrays import Ints, distinct, factorize, is_constant
from gpuwhy.model.trace import RangeKind, Ranges
from gpuwhy.model.units import SECOND
from gpuwhy.readers.nsys.target import pid_of, threads_of
from gpuwhy.readers.plumbing import cupti
from gpuwhy.readers.plumbing.assemble import Assembler
from gpuwhy.readers.plumbing.database import MISSING
from gpuwhy.readers.plumbing.scan import Columns, Scan

_DOMAIN_CREATE = 75
_DOMAIN_ID = 0xFFFFFFFF  # below the process id, in a domain's key
MAX_STRAY_ENDS = 1000
PYTHON_SAMPLES = "Python Periodic Sampling"  # the marks of this domain are read by `threads`
# By event type. The second of each pair comes from an imported NVTXT file.
_KINDS = np.full(256, -1, np.int8)
_KINDS[[59, 70]], _KINDS[[60, 71]], _KINDS[[34, 65]] = RangeKind.USER, RangeKind.ASYNC, RangeKind.MARK


class _Reader:
    def __init__(self, out: Assembler, strings: dict[int, str], limit_ns: int) -> None:
        self.out, self.strings, self.limit_ns = out, strings, limit_ns
        self.last = self.last_in_time = MISSING
        self.domains: dict[int, str] = {}
        self.slots: dict[int, int] = {}  # a domain may be used before the row that names it

    def _texts(self, rows: Columns, inline: list[bytes]) -> tuple[list[str], Ints]:
        # A registered string has a key of 0 or more, inline text one below -1, and no text -1.
        registered, written = rows["textId"], -2 - rows["text"]
        is_all_inline = is_constant(registered) and registered[0] < 0
        keys, text = factorize(written if is_all_inline else np.where(registered >= 0, registered, written))
        return [
            inline[-2 - key].decode(errors="replace") if key < -1 else self.strings.get(key, "")
            for key in keys.tolist()
        ], text

    def piece(self, rows: Columns, inline: list[bytes]) -> Ranges:
        texts, text = self._texts(rows, inline)
        domain_key = pid_of(rows["globalTid"]) << 32 | rows["domainId"] & _DOMAIN_ID
        for row in np.flatnonzero(rows["eventType"] == _DOMAIN_CREATE).tolist():
            self.domains[int(domain_key[row])] = texts[text[row]]
        keys, domain = factorize(domain_key)
        times = np.maximum(rows["start"], rows["end"])
        self.last = max(self.last, int(times.max()))
        self.last_in_time = max(
            self.last_in_time, int(times.max(initial=MISSING, where=times <= self.limit_ns))
        )
        kind = _KINDS.take(rows["eventType"], mode="clip")
        is_mark = kind == RangeKind.MARK
        ranges = Ranges(
            start=rows["start"],
            end=np.where(is_mark, rows["start"], rows["end"]),
            name=np.array([self.out.name(cupti.nvtx_name(each)) for each in texts], np.int32)[text],
            thread=threads_of(self.out, rows),
            kind=np.where(
                kind == RangeKind.USER, np.array(list(map(cupti.nvtx_kind, texts)), np.int8)[text], kind
            ),
            domain=np.array([self.slots.setdefault(key, len(self.slots)) for key in keys.tolist()], np.int32)[
                domain
            ],
            inputs=np.array(
                [self.out.name(each) if each else -1 for each in map(cupti.nvtx_inputs, texts)], np.int32
            )[text],
            unclosed=(rows["end"] == MISSING) & ~is_mark,
        )
        return ranges.take(kind >= 0)

    def add(self, ranges: Ranges) -> None:
        domains = [self.domains.get(key) for key in self.slots]
        names = np.array([-1 if each is None else self.out.name(each) for each in domains], np.int32)
        ranges = ranges.take(np.array([each != PYTHON_SAMPLES for each in domains], np.bool_)[ranges.domain])
        # As in `nsys stats`, an unclosed range lasts until the last NVTX event.
        end = np.where(ranges.unclosed, self.last, ranges.end) if ranges.unclosed.any() else ranges.end
        self.out.ranges.append(replace(ranges, end=end, domain=names[ranges.domain]))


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


def add_ranges(out: Assembler, strings: dict[int, str], scan: Scan, duration_ns: int | None) -> None:
    reader = _Reader(out, strings, min(duration_ns or 2**62, 2**62) + SECOND)
    held: list[Ranges] = []  # those that later rows may say more about
    for rows, inline in scan:
        if len(rows["start"]):
            ranges = reader.piece(rows, inline)
            is_late = ranges.end > reader.limit_ns
            if is_late.any() and len(distinct(ranges.end[is_late])) >= MAX_STRAY_ENDS:
                reader.limit_ns = 2**62  # it is the capture's duration that is wrong
            is_known = np.array(
                [key in reader.domains or not key & _DOMAIN_ID for key in reader.slots], np.bool_
            )
            is_final = is_known[ranges.domain] & ~ranges.unclosed & (ranges.end <= reader.limit_ns)
            held.append(ranges.take(~is_final))
            reader.add(ranges.take(is_final))
    if _has_strays(held, reader.limit_ns):
        reader.last = reader.last_in_time
        held = [_brought_back(each, reader.limit_ns, reader.last) for each in held]
    while held:
        reader.add(held.pop(0))
