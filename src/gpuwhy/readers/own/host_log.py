"""The agent's logs of ranges, counts and sources. gpuwhy_agent/hostlog.py gives their lines."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import msgspec
import numpy as np

from gpuwhy.model.trace import Notice, Ranges
from gpuwhy.readers.plumbing.assemble import Assembler


class _Line(msgspec.Struct, array_like=True):
    pass


class _Begin(_Line, tag="B"):
    thread: int
    ns: int
    name: int


class _End(_Line, tag="E"):
    thread: int
    ns: int


class _Name(_Line, tag="N"):
    name: int
    text: str


class _Thread(_Line, tag="T"):
    thread: int
    text: str


class _Count(_Line, tag="C"):
    text: str
    calls: int


class _Overhead(_Line, tag="O"):
    ns: int


class _Source(_Line, tag="S"):
    label: str
    text: str


class _Warning(_Line, tag="W"):
    text: str


_DECODER = msgspec.json.Decoder(_Begin | _End | _Name | _Thread | _Count | _Overhead | _Source | _Warning)


@dataclass
class HostLogs:
    out: Assembler = field(default_factory=Assembler)
    folded: Counter[str] = field(default_factory=Counter)
    sources: dict[str, str] = field(default_factory=dict)
    overhead_ns: int | None = None  # of the process that paid the most

    def add(self, pid: int, raw: bytes, ended_ns: int) -> None:
        """A range that was open when its process or the recording ended lasts until then."""
        names: dict[int, int] = {}
        stacks: dict[int, list[_Begin]] = defaultdict(list)
        rows: list[tuple[int, int, int, int, int]] = []  # thread, start, end, name, unclosed
        counts: dict[str, int] = {}
        for text in raw.splitlines():
            try:
                line = _DECODER.decode(text)
            except (msgspec.DecodeError, UnicodeDecodeError):
                line = None
            if isinstance(line, _Begin) and line.name in names:
                stacks[line.thread].append(line)
            elif isinstance(line, _End) and stacks[line.thread]:
                begun = stacks[line.thread].pop()
                rows.append((line.thread, begun.ns, line.ns, names[begun.name], 0))
            elif isinstance(line, _Name):
                names[line.name] = self.out.name(line.text)
            elif isinstance(line, _Thread):
                self.out.thread_names[pid, line.thread] = line.text
            elif isinstance(line, _Count):
                counts[line.text] = line.calls
            elif isinstance(line, _Overhead):
                self.overhead_ns = max(self.overhead_ns or 0, line.ns)
            elif isinstance(line, _Source):
                self.sources.setdefault(line.label, line.text)
            elif isinstance(line, _Warning):
                self.out.notices += {Notice("instrumentation", line.text)} - set(self.out.notices)
            else:
                self.out.damaged += 1
        self.folded.update(counts)
        rows += [
            (b.thread, b.ns, max(ended_ns, b.ns), names[b.name], 1) for each in stacks.values() for b in each
        ]
        sound = [row for row in rows if max(map(abs, row)) < 2**62]
        self.out.damaged += len(rows) - len(sound)
        if sound:
            tid, start, end, name, unclosed = np.array(sound, np.int64).T
            thread = self.out.threads(np.full(len(tid), pid), tid)
            self.out.ranges.append(Ranges(start, end, name, thread, unclosed=unclosed > 0))
