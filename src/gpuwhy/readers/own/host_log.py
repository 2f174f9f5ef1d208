"""The agent's logs of ranges, hand-offs and sources. gpuwhy_agent/hostlog.py gives their lines."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Struct, field

from gpuwhy.model.arrays import Ints
from gpuwhy.model.trace import (
    HandoffKind,
    Handoffs,
    Lines,
    Notice,
    Passes,
    RangeKind,
    Ranges,
    RequestPart,
    Requests,
)
from gpuwhy.readers.own.pauses import Pause
from gpuwhy.readers.plumbing.assemble import Assembler
from gpuwhy.readers.plumbing.changes import until_next

COLLECTION = "garbage collection"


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


class _OwnThread(_Line, tag="G"):
    thread: int


class _Count(_Line, tag="C"):
    """In place of F, in recordings from a release that went on counting."""

    text: str
    calls: int


class _Folded(_Line, tag="F"):
    text: str


class _Pause(_Line, tag="R"):
    thread: int
    began: int
    ended: int


class _EndOfAll(_Line, tag="Z"):
    ns: int
    text: str


class _Overhead(_Line, tag="O"):
    ns: int


class _Source(_Line, tag="S"):
    label: str
    text: str


class _Warning(_Line, tag="W"):
    text: str


class _NamedBegin(_Line, tag="b"):
    thread: int
    ns: int
    text: str


class _Task(_Line, tag="A"):
    task: int
    thread: int


class _Handoff(_Line, tag="H"):
    thread: int
    began: int
    ended: int
    kind: HandoffKind
    channel: int
    capacity: int
    polls: int


class _Pass(_Line, tag="P"):
    thread: int
    ns: int
    name: int


class _LastPass(_Pass, tag="X"):
    pass


class _Lines(_Line, tag="L"):
    thread: int
    ns: int
    name: int
    holds_gil: int


class _Request(_Line, tag="Q"):
    thread: int
    began: int
    ended: int
    number: Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
    part: RequestPart
    name: int


class _Collection(_Line, tag="g"):
    thread: int
    began: int
    ended: int


class _AroundAwait(_Line, tag="a"):
    thread: int
    began: int
    ended: int
    text: str


_DECODER = msgspec.json.Decoder(
    _Begin
    | _Request
    | _Collection
    | _AroundAwait
    | _NamedBegin
    | _End
    | _Name
    | _Thread
    | _OwnThread
    | _Task
    | _Handoff
    | _Pass
    | _Lines
    | _LastPass
    | _Count
    | _Folded
    | _Pause
    | _EndOfAll
    | _Overhead
    | _Source
    | _Warning
)


def _without_mere_beginnings(
    passes: list[tuple[int, ...]], given_up: list[_LastPass], names: dict[int, int], end_ns: int
) -> list[tuple[int, ...]]:
    """Marks end where passes prove too short. If most of the time came after that, they were no iterations."""
    first_ns = {(thread, name): ns for thread, ns, name in reversed(passes)}
    loops = {(each.thread, names[each.name]): each.ns for each in given_up}
    dropped = {loop for loop, ns in loops.items() if ns - first_ns[loop] < end_ns - ns}
    return [row for row in passes if (row[0], row[2]) not in dropped]


class HostLogs(Struct):
    out: Assembler = field(default_factory=Assembler)
    folded: Counter[str] = field(
        default_factory=Counter
    )  # calls after folding, or 0 if they were not counted
    endings: list[tuple[int, str]] = []  # when a process ended the recording, and why
    pauses: list[Pause] = []
    sources: dict[str, str] = {}
    own_threads: set[tuple[int, int]] = field(default_factory=set)  # each as its pid and tid
    overhead_ns: int | None = None  # of the process that paid the most

    def add(self, pid: int, raw: bytes, ended_ns: int) -> None:
        """A range that was open when its process or the recording ended lasts until then."""
        names: dict[int, int] = {}
        stacks: dict[int, list[_Begin]] = defaultdict(list)
        rows: list[tuple[int, int, int, int, int]] = []  # thread, start, end, name, unclosed
        counts: dict[str, int] = {}
        handoffs: list[tuple[int, ...]] = []
        passes: list[tuple[int, ...]] = []
        lines: list[tuple[int, ...]] = []
        given_up: list[_LastPass] = []
        requests: list[tuple[int, ...]] = []
        unnested: list[tuple[int, ...]] = []
        for text in raw.splitlines():
            try:
                line = _DECODER.decode(text)
            except (msgspec.DecodeError, UnicodeDecodeError):
                line = None
            if isinstance(line, _Begin) and line.name in names:
                stacks[line.thread].append(_Begin(line.thread, line.ns, names[line.name]))
            elif isinstance(line, _NamedBegin):
                stacks[line.thread].append(_Begin(line.thread, line.ns, self.out.name(line.text)))
            elif isinstance(line, _Handoff):
                handoffs.append(msgspec.structs.astuple(line))
            elif isinstance(line, _Pass) and line.name in names:
                passes.append((line.thread, line.ns, names[line.name]))
                given_up += [line] if isinstance(line, _LastPass) else []
            elif isinstance(line, _Lines):
                lines.append((line.thread, line.ns, names.get(line.name, -1), line.holds_gil))
            elif isinstance(line, _Request):
                stack = names[line.name] if line.name in names else self.out.name("request")
                requests.append(
                    (line.thread, line.began, line.ended, stack, pid << 32 | line.number, line.part)
                )
            elif isinstance(line, _Collection):
                unnested.append(
                    (line.thread, line.began, line.ended, self.out.name(COLLECTION), RangeKind.LIBRARY)
                )
            elif isinstance(line, _AroundAwait):
                unnested.append(
                    (line.thread, line.began, line.ended, self.out.name(line.text), RangeKind.ASYNC)
                )
            elif isinstance(line, _Task):
                self.out.task_threads[pid, line.task] = line.thread
            elif isinstance(line, _End) and stacks[line.thread]:
                begun = stacks[line.thread].pop()
                rows.append((line.thread, begun.ns, line.ns, begun.name, 0))
            elif isinstance(line, _Name):
                names[line.name] = self.out.name(line.text)
            elif isinstance(line, _Thread):
                self.out.thread_names[pid, line.thread] = line.text
            elif isinstance(line, _OwnThread):
                self.own_threads.add((pid, line.thread))
            elif isinstance(line, _Count):
                counts[line.text] = line.calls
            elif isinstance(line, _Folded):
                counts[line.text] = 0
            elif isinstance(line, _Pause) and 0 <= line.began <= line.ended < 2**62:
                self.pauses.append((pid, line.thread, line.began, line.ended))
            elif isinstance(line, _EndOfAll) and 0 <= line.ns < 2**62:
                self.endings.append((line.ns, line.text))
            elif isinstance(line, _Overhead):
                self.overhead_ns = max(self.overhead_ns or 0, line.ns)
            elif isinstance(line, _Source):
                self.sources.setdefault(line.label, line.text)
            elif isinstance(line, _Warning):
                self.out.notices += {Notice("instrumentation", line.text)} - set(self.out.notices)
            else:
                self.out.damaged += 1
        self.folded.update(counts)
        rows += [(b.thread, b.ns, max(ended_ns, b.ns), b.name, 1) for each in stacks.values() for b in each]
        if rows:
            thread, start, end, name, unclosed = self._columns(pid, rows)
            self.out.ranges.append(Ranges(start, end, name, thread, unclosed=unclosed > 0))
        if unnested:
            thread, start, end, name, kind = self._columns(pid, unnested)
            self.out.ranges.append(Ranges(start, end, name, thread, kind))
        if requests:
            thread, start, end, name, number, part = self._columns(pid, requests)
            self.out.requests.append(Requests(start, end, name, thread, number, part))
        if handoffs:
            thread, start, end, kind, channel, capacity, polls = self._columns(pid, handoffs)
            self.out.handoffs.append(Handoffs(start, end, thread, kind, channel, capacity, polls))
        last_ns = max([row[2] for row in rows] + [row[1] for row in lines], default=ended_ns)
        if passes := _without_mere_beginnings(passes, given_up, names, last_ns):
            thread, start, name = self._columns(pid, passes)
            self.out.passes.append(Passes(start, name, thread))
        if lines:
            thread, start, name, holds_gil = self._columns(pid, lines)
            end = until_next(thread, start, min(max(row[2] for row in rows), ended_ns) if rows else 0)
            self.out.lines.append(Lines(start, end, name, thread, holds_gil > 0).take(name >= 0))

    def _columns(self, pid: int, rows: Sequence[tuple[int, ...]]) -> list[Ints]:
        """Each row begins with its thread's id, which becomes the thread's position."""
        sound = [row for row in rows if max(map(abs, row)) < 2**63 and max(map(abs, row[:3])) < 2**62]
        self.out.damaged += len(rows) - len(sound)
        tid, *rest = np.array(sound, np.int64).reshape(-1, len(rows[0])).T
        return [self.out.threads(np.full(len(tid), pid), tid), *rest]
