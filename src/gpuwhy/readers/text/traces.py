"""Tables with a row for each event: nvprof's GPU and API traces, and those of `nsys stats`."""

import re
from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpuwhy.frameworks.cuda import api_name, call_kind
from gpuwhy.frameworks.devices import JETSON_GPU
from gpuwhy.model.arrays import Ints, groups, median, prefix_sums
from gpuwhy.model.meaning import COPIES
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Calls, Device, Memory, Notice, Ranges, StreamKind, Work, WorkKind, pack_dims
from gpuwhy.model.units import duration
from gpuwhy.readers.plumbing.assemble import Assembler
from gpuwhy.readers.plumbing.cupti import DEFAULT_STREAM, nvtx_kind, nvtx_name
from gpuwhy.readers.text import numbers
from gpuwhy.readers.text.lines import Lines
from gpuwhy.readers.text.summaries import transfer_kind
from gpuwhy.readers.text.tables import Cells, Table, repeated_rows, rows_of


class _Event(NamedTuple):
    name: str
    device: str | None
    memory: int
    start: int
    end: int
    step: int  # the size of the last digit of its start
    correlation: int
    pid: int
    tid: int
    context: int
    stream: int
    size: int
    registers: int
    shared: int
    grid: int
    block: int


def is_trace(table: Table) -> bool:
    return table.has("start", "duration", "name") and (
        bool(table.delimiter) or all(k[0] != "?" for k in table.keys)
    )


def _event(table: Table, cells: Cells, mark: str) -> _Event:
    kilo = 1000 if table.has("gridX") and "Grd" in table.header[1] else 1024

    def number(key: str, default: int) -> int:
        return numbers.whole(cells[key], mark) if cells.get(key) else default

    def size(key: str) -> int:
        return (
            round(numbers.scaled(cells[key], mark, table.units.get(key, "B"), kilo)[0])
            if cells.get(key)
            else -1
        )

    def dims(key: str) -> int:
        given = [int(n) for n in re.findall(r"\d{1,10}", cells.get(key, ""))] or [
            number(key + axis, 0) for axis in "XYZ"
        ]
        return int(pack_dims(*np.array([*given, 1, 1][:3], np.int64))) if given[0] else 0

    start, step = numbers.scaled(cells["start"], mark, table.units.get("start", ""))
    name, given = cells["name"], cells.get("duration", "")
    length = (
        numbers.scaled(given, mark, table.units.get("duration", ""))[0] if given or name[:1] != "[" else 0
    )
    tagged = re.fullmatch(r"(\w+) \(.* \[(\d{1,15})\]\)|(.*) \[(\d{1,15})\]", name)
    sides = [cells.get(key, "").strip(". ").capitalize() for key in ("source", "target")]
    if not name or (tagged and not (tagged[1] or tagged[3])):
        raise ValueError(name)
    return _Event(
        (tagged[1] or tagged[3]) if tagged else name,
        cells.get("device") or None,
        Memory.PAGEABLE if "Pageable" in sides else Memory.PINNED if "Pinned" in sides else Memory.UNKNOWN,
        round(start),
        round(start + length),
        round(step),
        int(tagged[2] or tagged[4]) if tagged else number("correlation", 0),
        *(number(key, 0) for key in ("pid", "tid", "context", "stream")),  # type: ignore[call-arg]
        size("migrated" if "Memcpy" in name and cells.get("migrated") else "size"),
        number("registers", -1),
        size("static") + max(size("dynamic"), 0),
        dims("grid"),
        dims("block"),
    )


def _columns(events: list[_Event]) -> dict[str, Any]:
    return {
        key: np.array([each[at] for each in events], np.int64)
        for at, key in enumerate(_Event._fields)
        if at > 1
    }


def _names(out: Assembler, names: list[str]) -> Ints:
    return np.array([out.name(name) for name in names], np.int32)


def _in_stream_order(start: Ints, length: Ints, stream: Ints) -> Ints:
    """Rounded starts can put work on top of the work before it, which a stream never does."""
    start = start.copy()
    for _, rows in groups(stream):
        before = prefix_sums(length[rows])[:-1]
        start[rows] = np.maximum.accumulate(start[rows] - before) + before
    return start


def _add_work(out: Assembler, events: list[_Event], pid: int) -> None:
    devices: dict[str | None, int] = {}
    for text in dict.fromkeys(each.device for each in events):
        found = re.fullmatch(r"(.*?) ?\((\d{1,4})\)", text or "")
        devices[text] = number = int(found[2]) if found else len(devices)
        out.devices.setdefault(number, Device(number, found[1] if found else text or ""))
    rows, kinds = _columns(events), [transfer_kind(each.name) for each in events]
    device = np.array([devices[each.device] for each in events])
    stream = out.streams(np.full(len(events), pid), device, rows["context"], rows["stream"])
    kind = np.array([_work_kind(each) for each in kinds])
    length = rows["end"] - rows["start"]
    ordered = _in_stream_order(
        rows["start"], length, np.where(kind == WorkKind.MIGRATION, stream.max() + 1, stream)
    )
    start = np.minimum(ordered, rows["start"] + rows["step"])
    if (coarsest := int(rows["step"].max())) > max(median(length), 1000):
        text = (
            f"Start times are rounded to {duration(coarsest)}, so gaps and overlaps are rough. "
            "`nvprof -u ns` avoids that."
        )
        out.notices.append(Notice("rounded-times", text))
    work = Work(
        start,
        start + length,
        _names(out, [short or each.name for short, each in zip(kinds, events, strict=True)]),
        kind,
        stream,
        size_bytes=rows["size"],
        memory=rows["memory"],
        grid=rows["grid"],
        block=rows["block"],
        registers=rows["registers"].clip(max=2**15 - 1),
        shared_bytes=rows["shared"].clip(max=2**31 - 1),
    )
    out.stream_kinds[pid, DEFAULT_STREAM] = StreamKind.LEGACY
    out.add_work(work, rows["correlation"])


def _work_kind(transfer: str | None) -> WorkKind:
    if transfer is None:
        return WorkKind.KERNEL
    return (
        WorkKind.MEMSET
        if transfer == "memset"
        else WorkKind.MIGRATION
        if "unified" in transfer
        else WorkKind.COPY
    )


def _paired(marks: list[_Event]) -> list[_Event]:
    """nvprof prints a range as two rows."""
    begun: dict[str, list[_Event]] = defaultdict(list)
    found = []
    for each in marks:
        kind, _, name = each.name.partition("] ")
        if kind == "[Range start":
            begun[name].append(each)
        elif kind == "[Range end" and begun[name]:
            text = re.sub(r"^(.*) \(Domain: (.*)\)$", r"\2:\1", name)
            found.append(begun[name].pop()._replace(name=text, end=each.start))
    return found


def _add_ranges(out: Assembler, events: list[_Event]) -> None:
    rows = _columns(events)
    parts = [re.fullmatch(r"(?:([\w.-]{0,40}):(?!:))?(.*)", each.name, re.DOTALL) for each in events]
    named = [(found[1], found[2]) for found in parts if found]
    ranges = Ranges(
        rows["start"],
        rows["end"],
        _names(out, [nvtx_name(name) for _, name in named]),
        out.threads(rows["pid"], rows["tid"]),
        np.array([nvtx_kind(name) for _, name in named], np.int8),
        np.array([out.name(domain) if domain else -1 for domain, _ in named]),
    )
    out.ranges.append(ranges)


def _link_copies(calls: list[_Event], work: list[_Event]) -> None:
    """nvprof's text gives a copy no correlation id. Where each call made one copy, their order tells."""
    asked = [at for at, each in enumerate(calls) if not each.correlation and call_kind(each.name) in COPIES]
    made = [
        at for at, each in enumerate(work) if not each.correlation and each.name.startswith("[CUDA memcpy")
    ]
    if len(asked) == len(made) and len({work[at].stream for at in made}) == 1:
        for number, (call, copy) in enumerate(zip(asked, made, strict=True), 2**39):
            calls[call], work[copy] = (
                calls[call]._replace(correlation=number),
                work[copy]._replace(correlation=number),
            )


def _once_each(events: list[_Event], table: Table, notices: list[Notice]) -> list[_Event]:
    """Two rows can be alike in every cell only if their start is rounded to more than their length."""
    seen, kept = set[_Event](), []
    for each in events:
        if each not in seen or each.step > each.end - each.start:
            kept.append(each)
        seen.add(each)
    notices.extend(repeated_rows(table, len(events) - len(kept)))
    return kept


def add_traces(out: Assembler, tables: list[Table], lines: Lines) -> None:
    calls, work, ranges = list[_Event](), list[_Event](), list[_Event]()
    process = 0
    for table in tables:
        process += "Profiling result" in table.context
        rows_read = rows_of(table, partial(_event, table), lines)
        events = _once_each(rows_read, table, out.notices)
        events = [each._replace(pid=process) for each in events] if process else events
        if "Lvl" in table.header[1]:
            ranges += events
            continue
        ranges += _paired([each for each in events if each.name.startswith("[Range ")])
        for each in events:
            if transfer_kind(each.name) or (each.device and each.name[0] != "["):
                work.append(each)
            elif each.name[0] != "[":
                calls.append(each._replace(name=api_name(each.name)))
    _link_copies(calls, work)
    if calls:
        rows = _columns(calls)
        thread = out.threads(rows["pid"], rows["tid"])
        out.add_calls(
            Calls(rows["start"], rows["end"], _names(out, [e.name for e in calls]), thread),
            rows["correlation"],
        )
    # The GPU trace of nsys names no process.
    only = calls[0].pid if len({each.pid for each in calls}) == 1 else 0
    for pid in dict.fromkeys(each.pid for each in work):
        _add_work(out, [each for each in work if each.pid == pid], pid or only)
    if ranges:
        _add_ranges(out, ranges)
    out.devices = {
        n: replace(d, integrated=bool(JETSON_GPU.search(d.name)) or None) for n, d in out.devices.items()
    }
