"""The NVTX table of a Nsight Systems export."""

from dataclasses import replace

import numpy as np

from gpuwhy.model.arrays import Ints, factorize
from gpuwhy.model.trace import RangeKind, Ranges
from gpuwhy.readers.nsys.target import pid_of, threads_of
from gpuwhy.readers.plumbing import cupti
from gpuwhy.readers.plumbing.assemble import Assembler
from gpuwhy.readers.plumbing.database import MISSING, Columns, Scan

_DOMAIN_CREATE = 75
# By event type. The second of each pair comes from an imported NVTXT file.
_KINDS = np.full(256, -1, np.int8)
_KINDS[[59, 70]], _KINDS[[60, 71]], _KINDS[[34, 65]] = RangeKind.USER, RangeKind.ASYNC, RangeKind.MARK


class _Reader:
    def __init__(self, out: Assembler, strings: dict[int, str]) -> None:
        self.out, self.strings = out, strings
        self.domains: dict[int, str] = {}
        self.slots: dict[int, int] = {}  # a domain may be used before the row that names it
        self.last = MISSING

    def _texts(self, rows: Columns, inline: list[bytes]) -> tuple[list[str], Ints]:
        # A registered string has a key of 0 or more, inline text one below -1, and no text -1.
        keys, text = factorize(np.where(rows["textId"] >= 0, rows["textId"], -2 - rows["text"]))
        return [
            inline[-2 - key].decode(errors="replace") if key < -1 else self.strings.get(key, "")
            for key in keys.tolist()
        ], text

    def piece(self, rows: Columns, inline: list[bytes]) -> Ranges:
        texts, text = self._texts(rows, inline)
        domain_key = pid_of(rows["globalTid"]) << 32 | rows["domainId"] & 0xFFFFFFFF
        for row in np.flatnonzero(rows["eventType"] == _DOMAIN_CREATE).tolist():
            self.domains[int(domain_key[row])] = texts[text[row]]
        keys, domain = factorize(domain_key)
        self.last = max(self.last, int(rows["start"].max()), int(rows["end"].max()))
        kind = _KINDS[rows["eventType"].clip(0, 255)]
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
            unclosed=(rows["end"] == MISSING) & ~is_mark,
        )
        return ranges.take(kind >= 0)


def add_ranges(out: Assembler, strings: dict[int, str], scan: Scan) -> None:
    reader = _Reader(out, strings)
    pieces = [reader.piece(rows, inline) for rows, inline in scan if len(rows["start"])]
    names = np.array(
        [out.name(reader.domains[key]) if key in reader.domains else -1 for key in reader.slots], np.int32
    )
    while pieces:
        ranges = pieces.pop(0)
        # As in `nsys stats`, an unclosed range lasts until the last NVTX event.
        end = np.where(ranges.unclosed, reader.last, ranges.end) if ranges.unclosed.any() else ranges.end
        out.ranges.append(replace(ranges, end=end, domain=names[ranges.domain]))
