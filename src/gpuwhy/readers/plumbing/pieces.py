"""A spooled capture, read back a stretch of time at once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from gpuwhy.model.arrays import FOREVER, NEVER, Ints, Mask, is_constant, no_ints, taken
from gpuwhy.model.canonical import KINDS, Columns
from gpuwhy.model.records import replace
from gpuwhy.model.report import Window
from gpuwhy.model.table import Table, joined, renumbered
from gpuwhy.model.trace import TABLES, Notice, Trace, WorkKind
from gpuwhy.readers.plumbing.assemble import SCOPES
from gpuwhy.readers.plumbing.database import MISSING
from gpuwhy.readers.plumbing.linking import Scopes, linked
from gpuwhy.store.blocks import IDS, Block, BlockFile

MARGIN = 0.06  # of a piece's events, on each side of it
MAX_MARGIN_EVENTS = 20_000
PIECES = 12
PIECES_IN_MAX = 6
FEW_NAMES = 2000
_Rows = list[tuple[Block, Columns]]


def _taken(columns: Columns, rows: Mask | slice) -> Columns:
    if isinstance(rows, np.ndarray):
        if rows.all():
            return columns
        at = np.flatnonzero(rows)
        return {name: taken(values, at) for name, values in columns.items()}
    return {name: values[rows] for name, values in columns.items()}


def _table(kind: type[Table], rows: _Rows) -> Columns:
    """It uses the rows up, a column at a time."""
    parts = [dict(columns) for _, columns in rows if len(columns["start"])]
    rows.clear()
    columns = {name: joined([part.pop(name) for part in parts]) for name in list(parts[0])} if parts else {}
    ids = {IDS: np.ascontiguousarray(columns.pop(IDS))} if IDS in columns and kind is not Scopes else {}
    return kind(**columns).columns() | ids


def _with_own_names(head: Trace, tables: dict[str, Columns]) -> Trace:
    """Only the names that the tables use, since a capture can have one for each of its iterations."""
    if len(head.names) <= FEW_NAMES:
        return head
    named = [
        (tables[name], column)
        for name in TABLES
        for column, target in KINDS[name].targets().items()
        if target == "names"
    ]
    is_used = np.zeros(len(head.names) + 1, np.bool_)  # the last takes the -1s
    for table, column in named:
        is_used[table[column][:1] if is_constant(table[column]) else table[column]] = True
    positions = np.cumsum(is_used[:-1], dtype=np.int32) - 1
    for table, column in named:
        table[column] = renumbered(table[column], positions)
    return replace(head, names=[head.names[name] for name in np.flatnonzero(is_used[:-1]).tolist()])


def _id_ranges(calls: _Rows, since: int = int(NEVER)) -> dict[int, tuple[int, int]]:
    """For each process, the lowest and highest correlation id of the calls that begin from `since` on."""
    found: dict[int, tuple[int, int]] = {}
    for block, columns in calls:
        is_whole = len(columns[IDS]) == block.rows and block.start >= since
        ids = np.array(block.ids) if is_whole else columns[IDS][columns["start"] >= since]
        if len(ids := ids[ids > 0]):
            low, high = found.get(block.pid, (int(FOREVER), 0))
            found[block.pid] = min(low, int(ids.min())), max(high, int(ids.max()))
    return found


class _Reading:
    """Picks rows for one stretch, in stored times. No block is read twice."""

    def __init__(self, file: BlockFile, blocks: dict[str, list[Block]], devices: Ints) -> None:
        self._blocks, self._devices = blocks, devices
        by_offset = {block.offset: block for each in blocks.values() for block in each}
        self._at: Callable[[int], Columns] = cache(lambda offset: file.read(by_offset[offset]))

    def overlapping(self, table: str, since: int, until: int) -> _Rows:
        found = []
        for block in self._blocks[table]:
            if block.start < until and block.end >= since:
                columns = self._at(block.offset)
                if block.start < since or block.last_start >= until:
                    end = columns["end" if "end" in columns else "start"]
                    columns = _taken(columns, (columns["start"] < until) & (end >= since))
                found.append((block, columns))
        return found

    def _among_ids(self, table: str, ids: dict[int, tuple[int, int]]) -> Iterator[tuple[Block, int, int]]:
        """The blocks that may hold some of the ids, each with the lowest and highest that its process wants."""
        for block in self._blocks[table]:
            low, high = ids.get(block.pid, (0, -1))
            if max(low, block.ids[0]) <= min(high, block.ids[1]):
                yield block, low, high

    def with_ids(self, table: str, ids: dict[int, tuple[int, int]], since: int, until: int) -> _Rows:
        """Ids can repeat, so a row that has a time must also begin in the stretch."""
        found = []
        for block, low, high in self._among_ids(table, ids):
            if block.start == MISSING or (block.start < until and block.last_start >= since):
                columns = self._at(block.offset)
                start, own = columns["start"], columns[IDS]
                in_time = (start == MISSING) | ((start >= since) & (start < until))
                found.append((block, _taken(columns, in_time & (own >= low) & (own <= high))))
        return found

    def first_with_ids(self, table: str, ids: dict[int, tuple[int, int]], since: int) -> int:
        """When the first row from `since` on that has one of the ids begins."""
        first = int(FOREVER)
        for block, low, high in self._among_ids(table, ids):
            if block.start < first and block.last_start >= since:
                columns = self._at(block.offset)
                start, own = columns["start"], columns[IDS]
                first = int(start.min(initial=first, where=(start >= since) & (own >= low) & (own <= high)))
        return first

    def neighbours(self, since: int, until: int) -> _Rows:
        """Each GPU's last work before the stretch and its first after, which say whom it waits for when idle."""
        found: _Rows = []
        for device in set(self._devices.tolist()):
            blocks = [each for each in self._blocks["work"] if device in self._devices[list(each.stream_ns)]]
            earlier = [(-each.last_start, each) for each in blocks if each.start < since]
            later = [(each.start, each) for each in blocks if each.last_start >= until]
            found += self._nearest(device, earlier, -1, lambda rows: rows["end"] < since)
            found += self._nearest(device, later, 1, lambda rows: rows["start"] >= until)
        return found

    def _nearest(
        self, device: int, blocks: list[tuple[int, Block]], sign: int, is_beyond: Callable[[Columns], Mask]
    ) -> _Rows:
        """The row with the least start times `sign`. Each block comes with the least that it can hold."""
        best, found = int(FOREVER), _Rows()
        for least, block in sorted(blocks, key=lambda each: each[0]):
            if least >= best:
                break
            columns = self._at(block.offset)
            is_own = (self._devices[columns["stream"]] == device) & (columns["kind"] != WorkKind.MIGRATION)
            keys = np.where(is_own & is_beyond(columns), sign * columns["start"], FOREVER)
            if keys[row := int(keys.argmin())] < best:
                best, found = int(keys[row]), [(block, _taken(columns, slice(row, row + 1)))]
        return found

    def launchers(self, work: _Rows, calls: _Rows, since: int, until: int) -> _Rows:
        """The calls outside the stretch that launched some of this work, however far the CPU ran ahead."""
        found: _Rows = []
        for pid in {block.pid for block, _ in work}:
            wanted, held = (
                np.concatenate([no_ints(), *(columns[IDS] for block, columns in each if block.pid == pid)])
                for each in (work, calls)
            )
            wanted = np.sort(wanted[(wanted > 0) & ~np.isin(wanted, held)])
            blocks = [each for each in self._blocks["calls"] if each.pid == pid]
            for block in sorted(blocks, key=lambda each: max(since - each.end, each.start - until)):
                if not len(wanted):
                    break
                if wanted.searchsorted(block.ids[0]) < wanted.searchsorted(block.ids[1], side="right"):
                    columns = self._at(block.offset)
                    found.append((block, own := _taken(columns, np.isin(columns[IDS], wanted))))
                    wanted = wanted[~np.isin(wanted, own[IDS])]
        return found


class Surroundings(NamedTuple):
    trace: Trace
    window: Window  # in which it lacks no event
    lags: bool  # some of the work that the stretch launched lies beyond it


class Pieces:
    """The pieces hold about equally many events. Each event belongs to the one in which it begins."""

    def __init__(self, file: BlockFile, head: Trace, gpu_offset_ns: int = 0) -> None:
        self.head, self._file, self._origin_ns = head, file, file.index.origin_ns
        self._blocks: dict[str, list[Block]] = defaultdict(list, {name: [] for name in (*TABLES, *SCOPES)})
        for block in file.index.blocks:
            is_moved = gpu_offset_ns and block.table == "work"
            self._blocks[block.table].append(block.shifted(-gpu_offset_ns) if is_moved else block)
        self._devices = np.array([stream.device for stream in head.streams], np.int64)
        blocks = [block for name in TABLES for block in self._blocks[name]]
        marks = np.array([mark for block in blocks for mark in block.marks], np.int64) - self._origin_ns
        rows = np.concatenate([np.full(len(each.marks), each.rows / len(each.marks)) for each in blocks])
        order = np.argsort(marks, kind="stable")
        self._marks, self._before = marks[order], np.cumsum(rows[order]) - rows[order]
        self.events = sum(block.rows for block in blocks)
        self.fits_at_once = self.events <= file.max_events
        # Small pieces make each later question quick. They are risked only where the whole can stand in for them.
        small = max(self.events // PIECES, file.spooled_from // PIECES_IN_MAX)
        self.piece_events = small if self.fits_at_once else file.max_events // PIECES_IN_MAX
        starts, ends = zip(
            file.index.extent, *((each.start, each.end) for each in self._blocks["work"]), strict=True
        )
        start, end = min(starts) - self._origin_ns, max(ends) - self._origin_ns
        self.window = Window(start, end) if start <= end else Window(int(marks.min()), int(marks.max()))

    def corrected(self, gpu_offset_ns: int, *notices: Notice) -> "Pieces":
        """With the GPU's work that much earlier than it was recorded."""
        return Pieces(self._file, replace(self.head, notices=[*self.head.notices, *notices]), gpu_offset_ns)

    @property
    def some_work(self) -> tuple[int, int] | None:
        """A short stretch that holds GPU work, from the middle of the run."""
        blocks = sorted(self._blocks["work"], key=lambda each: each.start)
        if not blocks:
            return None
        middle = blocks[len(blocks) // 2]
        return middle.start - self._origin_ns, middle.marks[:2][-1] + 1 - self._origin_ns

    def count(self, table: str) -> int:
        return sum(block.rows for block in self._blocks[table])

    @cached_property
    def edges(self) -> list[int]:
        """From before the first event to after the last."""
        count = max(round(self.events / self.piece_events), 1)
        cuts = {self.later(int(NEVER), number * self.events / count) for number in range(1, count)}
        inside = sorted(cut for cut in cuts if self.window.start_ns < cut < self.window.end_ns)
        return [int(NEVER), *inside, int(FOREVER)]

    def events_before(self, time: int) -> float:
        at = int(np.searchsorted(self._marks, time))
        return float(self._before[at]) if at < len(self._marks) else self.events

    def later(self, time: int, events: float) -> int:
        """The time about so many events later, or earlier if they are negative."""
        wanted = self.events_before(time) + events
        at = int(np.searchsorted(self._before, wanted))
        return int(NEVER if wanted <= 0 else FOREVER if at == len(self._marks) else self._marks[at])

    def reach(self, start: int) -> int:
        """The latest end of a stretch that is analysed at once."""
        return self.later(start, 3 * self.piece_events)

    @property
    def busiest_device(self) -> int | None:
        """The id of the GPU whose work adds up to the most."""
        busy = Counter[int]()
        for block in self._blocks["work"]:
            for stream, ns in block.stream_ns.items():
                busy[self.head.devices[self._devices[stream]].id] += ns
        return max(busy, key=busy.__getitem__, default=None)

    def around(self, start: int, end: int, margin_ns: int = 0) -> Surroundings:
        """A stretch with a margin. Spans are not clipped.

        It goes on until the work that its calls launch has ended, by up to one piece.
        """
        events, origin = self.piece_events, self._origin_ns
        limit, margin = self.later(end, events), min(MARGIN * events, MAX_MARGIN_EVENTS)
        since = max(min(self.later(start, -margin), start - margin_ns), self.later(start, -events))
        until = min(max(self.later(end, margin), end + margin_ns), limit)
        since, until, limit = min(since, start) + origin, max(until, end) + origin, max(limit, end) + origin
        reading = _Reading(self._file, self._blocks, self._devices)
        calls = reading.overlapping("calls", since, until)
        launched = reading.with_ids("work", _id_ranges(calls, since), since, limit)
        ends = (
            int(rows["end"].max(initial=NEVER, where=rows["start"] >= since)) for _, rows in calls + launched
        )
        past_margin, until = until, max(until, min(max(ends, default=until) + 1, limit))
        rows = {name: reading.overlapping(name, since, until) for name in TABLES}
        rows |= {name: reading.with_ids(name, _id_ranges(rows["calls"]), since, until) for name in SCOPES}
        rows["work"] += reading.neighbours(since, until)
        rows["calls"] += reading.launchers(rows["work"], rows["calls"], since, until)
        own_ids = _id_ranges(reading.overlapping("calls", start + origin, end + origin), start + origin)
        # Ids can repeat, so work is the stretch's own only until a later call has taken one of them.
        late = reading.first_with_ids("work", own_ids, limit)
        lags = late < int(FOREVER) and late < reading.first_with_ids("calls", own_ids, past_margin)
        del reading, calls, launched
        window = Window(max(since - origin, self.window.start_ns), min(until - origin, self.window.end_ns))
        return Surroundings(self._trace(rows.items(), _with_own_names), window, lags)

    def whole(self) -> Trace:
        rows = (
            (name, [(each, self._file.read(each)) for each in blocks])
            for name, blocks in self._blocks.items()
        )
        return self._trace(rows, lambda head, _: head)

    def _trace(
        self, rows: Iterable[tuple[str, _Rows]], lists: Callable[[Trace, dict[str, Any]], Trace]
    ) -> Trace:
        tables = {name: _table(Scopes if name in SCOPES else KINDS[name], parts) for name, parts in rows}
        waits, records = (Scopes(**tables.pop(name)) for name in SCOPES)
        return linked(lists(self.head, tables), tables, waits, records, self._origin_ns)
