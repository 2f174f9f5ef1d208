"""PyTorch profiler (Kineto) traces, from 2021 on."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from operator import attrgetter
from typing import IO, Any, Generic, TypeVar

import msgspec
import numpy as np
import polars as pl

from gpuwhy.model.arrays import Ints
from gpuwhy.model.cuda import api_name
from gpuwhy.model.facts import MIB, Gauge
from gpuwhy.model.trace import (
    Calls,
    Counters,
    Device,
    Memory,
    OverheadKind,
    Overheads,
    Process,
    RangeKind,
    Ranges,
    StreamKind,
    Trace,
    Work,
    WorkKind,
    pack_dims,
)
from gpuwhy.readers.assemble import Assembler, Scopes
from gpuwhy.readers.cupti import DEFAULT_STREAM, nvtx_name, or_unknown
from gpuwhy.readers.database import MISSING, integer
from gpuwhy.readers.json_stream import PIECE_BYTES, EventStream

FORMAT = "PyTorch profiler"

_TOO_FINE = re.compile(rb'"ts"\s*:\s*"?-?\d{14,}\.\d*[1-9]')
_ABSENT = msgspec.Raw(b"")


class _Args(msgspec.Struct, gc=False):
    # Other categories use the same keys for other things, so types are checked once the category is known.
    correlation: Any = None
    device: Any = None
    context: Any = None
    stream: Any = None
    bytes: Any = None
    grid: Any = None
    block: Any = None
    name: Any = None
    registers: Any = msgspec.field(default=None, name="registers per thread")
    shared: Any = msgspec.field(default=None, name="shared memory")
    stack: Any = msgspec.field(default=None, name="Call stack")
    allocated: Any = msgspec.field(default=None, name="Total Allocated")
    device_type: Any = msgspec.field(default=None, name="Device Type")
    wait_on_stream: Any = None
    record: Any = msgspec.field(default=None, name="wait_on_cuda_event_record_corr_id")


class _Event(msgspec.Struct, gc=False):
    ph: str | None = None
    cat: str | None = None
    name: str | None = None
    pid: int | str | None = None
    tid: int | str | None = None
    ts: Any = None
    dur: Any = None
    args: _Args | None = None


class _ExactEvent(_Event, gc=False):
    """With its start as text: microseconds since 1970 with three decimals do not fit a float."""

    ts: msgspec.Raw = _ABSENT


Event = TypeVar("Event")


class _Document(msgspec.Struct, Generic[Event]):
    traceEvents: list[Event] = []
    baseTimeNanoseconds: Any = None
    deviceProperties: Any = None
    distributedInfo: Any = None


_NO_ARGS = _Args()


def _as_float(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _nanoseconds(values: list[Any]) -> Ints:
    if values and type(values[0]) is msgspec.Raw:
        return _exact_nanoseconds(values)
    try:
        micros = np.fromiter(values, np.float64, len(values))
    except (TypeError, ValueError, OverflowError):
        micros = np.fromiter(map(_as_float, values), np.float64, len(values))
    sound = np.abs(micros) < 2**52
    fraction, whole = np.modf(np.where(sound, micros, 0))
    return np.where(sound, whole.astype(np.int64) * 1000 + np.rint(fraction * 1000).astype(np.int64), MISSING)


def _exact_nanoseconds(raw: list[msgspec.Raw]) -> Ints:
    text = pl.Series(b"\n".join(raw).decode(errors="replace").split("\n")[: len(raw)]).str.strip_chars('" ')
    parts = text.str.splitn(".", 2).struct.unnest()
    whole = parts["field_0"].cast(pl.Int64, strict=False)
    fraction = parts["field_1"].fill_null("").str.pad_end(4, "0").str.head(4).cast(pl.Int64, strict=False)
    rounded = (fraction.fill_null(0).to_numpy() + 5) // 10
    exact = whole.fill_null(0).to_numpy() * 1000 + np.where(
        text.str.starts_with("-").to_numpy(), -rounded, rounded
    )
    approximate = text.cast(pl.Float64, strict=False).fill_null(np.nan).to_numpy().clip(-1e18, 1e18) * 1000
    sound = np.abs(approximate) < 2**62
    plain = (whole.is_not_null() & ~text.str.contains("[eE]")).to_numpy()
    return np.where(
        sound, np.where(plain, exact, np.rint(np.where(sound, approximate, 0)).astype(np.int64)), MISSING
    )


def _whole(value: Any) -> int | None:
    """A tool that rewrites JSON may turn 35 into 35.0 or "35"."""
    number = value if type(value) is int else _as_float(value)
    return int(number) if abs(number) < 2**62 and number == int(number) else None


def _integers(values: list[Any], default: int) -> Ints:
    try:
        series = pl.Series(values, dtype=pl.Int64)
    except (TypeError, OverflowError):
        series = pl.Series(list(map(_whole, values)), dtype=pl.Int64)
    return series.fill_null(default).to_numpy()


def _dimensions(values: list[Any]) -> Ints:
    flat = [n for dims in values for n in (dims if type(dims) is list and len(dims) == 3 else (0, 0, 0))]
    return pack_dims(*_integers(flat, 0).reshape(-1, 3).T)


class _Converted(dict[Any, int]):
    def __init__(self, convert: Callable[[Any], int]) -> None:
        self._convert = convert

    def __missing__(self, value: Any) -> int:
        return self.setdefault(value, self._convert(value))


def _per_value(values: list[Any], convert: Callable[[Any], int]) -> Ints:
    """`convert` of every value, run once for each distinct one."""
    if values and values[0] == values[-1] and values.count(values[0]) == len(values):
        return np.full(len(values), convert(values[0]))
    return np.fromiter(map(_Converted(convert).__getitem__, values), np.int64, len(values))


def _copy_direction(name: str | None) -> str:
    found = re.search(r"\b[HDAP]to[HDAP]\b", name or "")
    hip = re.search(r"Copy(H|D)\w+To(H|D)", name or "")
    return found[0] if found else f"{hip[1]}to{hip[2]}" if hip else "unknown"


def _host_memory(name: str | None) -> int:
    return Memory.PAGEABLE if "Pageable" in (name or "") else Memory.PINNED if "Pinned" in (name or "") else 0


def _operator_kind(name: str | None) -> int:
    """Until 2022 the user's ranges were filed with the operators."""
    is_operator = re.match(r"\w+::|\w+Backward\d*$|triton_|record_param_comms|detach_?$", name or "")
    return RangeKind.OPERATOR if is_operator else RangeKind.USER


class _Batch:
    """Events of one category, read a column at a time."""

    def __init__(self, reader: "_Reader", events: list[_Event]) -> None:
        self.reader, self.events = reader, events
        self.start = _nanoseconds(self.field("ts"))
        duration = _nanoseconds(self.field("dur"))
        self.end = np.where(duration == MISSING, MISSING, self.start + duration)
        self._args: list[_Args] = []

    def field(self, name: str) -> list[Any]:
        return list(map(attrgetter(name), self.events))

    def arg(self, name: str) -> list[Any]:
        self._args = self._args or [args or _NO_ARGS for args in self.field("args")]
        return list(map(attrgetter(name), self._args))

    def number(self, name: str, default: int = -1) -> Ints:
        return _integers(self.arg(name), default)

    def ids(self, name: str) -> Ints:
        return _per_value(self.field(name), self.reader.id_of)

    def spans(self, tidy: Callable[[str], str] = str) -> dict[str, Any]:
        name = _per_value(self.field("name"), lambda text: self.reader.out.name(tidy(text or "(unnamed)")))
        return {"start": self.start, "end": self.end, "name": name}

    def on_thread(self, tidy: Callable[[str], str] = str) -> dict[str, Any]:
        # A trace is one process, whatever its events say: a Python thread can have pid 0.
        tid = self.ids("tid")
        return self.spans(tidy) | {"thread": self.reader.out.threads(np.zeros_like(tid), tid)}

    def streams(self, stream: Ints) -> Ints:
        device = self.number("device")
        if (device < 0).any():
            device = np.where(device < 0, self.ids("pid"), device)
        # Contexts are left out: ROCm has none, and PyTorch uses one for each device.
        nothing = np.zeros_like(device)
        return self.reader.out.streams(nothing, device, nothing, stream)


class _Reader:
    def __init__(self) -> None:
        self.out = Assembler()
        self.pid: int | None = None
        self.process_names: dict[int, str] = {}
        self._labels: dict[str, int] = {}

    def id_of(self, value: int | str | None) -> int:
        """A process or thread id, which may be written as 7, "7", "stream 7" or any label."""
        if isinstance(value, int) and abs(value) < 2**63:
            return value
        number = re.fullmatch(r"(?:\w+ )?(-?\d{1,18})", str(value))
        return int(number[1]) if number else self._labels.setdefault(str(value), -2 - len(self._labels))

    def add(self, events: list[_Event]) -> None:
        spans: dict[str | None, list[_Event]] = defaultdict(list)
        others: dict[str | None, list[_Event]] = defaultdict(list)
        for event in events:
            (spans[event.cat] if event.ph == "X" else others[event.ph]).append(event)
        self.metadata(others["M"])
        self.allocations([each for each in others["i"] if each.name == "[memory]"])
        for category, chosen in spans.items():
            if add := _CATEGORIES.get((category or "").lower()):
                add(self, _Batch(self, chosen))

    def metadata(self, events: list[_Event]) -> None:
        for event in events:
            text = event.args.name if event.args and isinstance(event.args.name, str) else ""
            if event.name == "process_name":
                self.process_names[self.id_of(event.pid)] = text
            elif event.name == "thread_name" and (found := re.fullmatch(r"thread -?\d+ \((.*)\)", text)):
                self.out.thread_names[0, self.id_of(event.tid)] = found[1]

    def allocations(self, events: list[_Event]) -> None:
        if events:
            batch = _Batch(self, events)
            host, gpu = (self.out.name(each.value) for each in (Gauge.TRACED_HOST, Gauge.TRACED_GPU))
            name, held = np.where(batch.number("device_type") == 0, host, gpu), batch.number("allocated")
            self.out.counters.append(Counters(batch.start, name, held / MIB).take(held >= 0))

    def calls(self, batch: _Batch) -> None:
        self.pid = self.id_of(batch.events[0].pid)
        self.out.add_calls(Calls(**batch.on_thread(api_name)), batch.number("correlation", 0))

    def work(self, batch: _Batch, kind: WorkKind, tidy: Callable[[str], str], **columns: Any) -> None:
        stream = batch.number("stream")
        if (stream < 0).any():
            stream = np.where(stream < 0, batch.ids("tid"), stream)
        columns |= {"kind": kind, "stream": batch.streams(stream)}
        work = Work(**batch.spans(tidy) | columns)
        self.out.add_work(work, batch.number("correlation", 0))

    def kernels(self, batch: _Batch) -> None:
        grid, block = _dimensions(batch.arg("grid")), _dimensions(batch.arg("block"))
        limits = {"registers": batch.number("registers"), "shared_bytes": batch.number("shared")}
        self.work(batch, WorkKind.KERNEL, str, grid=grid, block=block, **limits)

    def copies(self, batch: _Batch) -> None:
        memory = _per_value(batch.field("name"), _host_memory)
        self.work(batch, WorkKind.COPY, _copy_direction, size_bytes=batch.number("bytes"), memory=memory)

    def memsets(self, batch: _Batch) -> None:
        self.work(batch, WorkKind.MEMSET, lambda _: "memset", size_bytes=batch.number("bytes"))

    def ranges(self, batch: _Batch, kind: Any) -> None:
        if self.pid is None and kind is not RangeKind.PYTHON:
            self.pid = self.id_of(batch.events[0].pid)
        stacks = batch.arg("stack")
        texts = [each if type(each) is str else "" for each in stacks] if any(stacks) else [""]
        stack = _per_value(texts, lambda text: self.out.name(text) if text else -1)
        stack = stack if len(texts) > 1 else np.array(stack[0])
        # An object's address in a name would keep calls of the same method apart.
        tidy = (
            (lambda text: re.sub(r" at 0x[0-9a-fA-F]+", "", text)) if kind is RangeKind.PYTHON else nvtx_name
        )
        self.out.ranges.append(Ranges(**batch.on_thread(tidy), kind=kind, stack=stack))

    def old_operators(self, batch: _Batch) -> None:
        self.ranges(batch, _per_value(batch.field("name"), _operator_kind))

    def syncs(self, batch: _Batch) -> None:
        record = batch.number("record")
        stream = batch.streams(or_unknown(batch.number("stream")))
        correlation = batch.number("correlation", 0)
        self.out.waits.append(
            Scopes(batch.start, correlation=correlation, stream=stream, record_correlation=record)
        )
        stream = batch.streams(or_unknown(batch.number("wait_on_stream")))
        self.out.records.append(Scopes(batch.start, correlation=record, stream=stream))

    def overheads(self, batch: _Batch) -> None:
        def kind_of(name: str | None) -> int:
            if "Command Buffer Full" in (name or ""):
                return OverheadKind.QUEUE_FULL
            return (
                OverheadKind.LOADING if re.search("Loading|Compiler", name or "") else OverheadKind.PROFILER
            )

        nothing = np.zeros(len(batch.start), np.int64)
        kind = _per_value(batch.field("name"), kind_of)
        self.out.overheads.append(
            Overheads(**batch.spans(), thread=self.out.threads(nothing, nothing), kind=kind)
        )


_CATEGORIES: dict[str, Callable[[_Reader, _Batch], None]] = {
    **dict.fromkeys(("runtime", "cuda_runtime", "cuda_driver"), _Reader.calls),
    **dict.fromkeys(("memcpy", "gpu_memcpy"), _Reader.copies),
    **dict.fromkeys(("memset", "gpu_memset"), _Reader.memsets),
    "kernel": _Reader.kernels,
    "operator": _Reader.old_operators,
    "cpu_op": _Reader.old_operators,
    "user_annotation": lambda reader, batch: reader.ranges(batch, RangeKind.USER),
    "python_function": lambda reader, batch: reader.ranges(batch, RangeKind.PYTHON),
    "cuda_sync": _Reader.syncs,
    "overhead": _Reader.overheads,
}


def _device(properties: dict[str, Any]) -> Device:
    def limit(*keys: str) -> int | None:
        return next(filter(None, (integer(_whole(properties.get(key))) for key in keys)), None)

    warp, threads, major = limit("warpSize"), limit("maxThreadsPerMultiprocessor"), limit("computeMajor")
    return Device(
        properties["id"],
        str(properties.get("name") or ""),
        sm_count=limit("numSms"),
        warp_size=warp,
        warps_per_sm=threads // warp or None if warp and threads else None,
        registers_per_sm=limit("regsPerMultiprocessor"),
        shared_bytes_per_sm=limit("sharedMemPerMultiprocessor", "maxSharedMemoryPerMultiProcessor"),
        compute_major=major,
        compute_minor=(limit("computeMinor") or 0) if major else None,
    )


def read(file: IO[bytes]) -> Trace:
    reader = _Reader()
    out = reader.out
    first = file.read(PIECE_BYTES)
    event = _ExactEvent if _TOO_FINE.search(first) else _Event
    stream = EventStream(first, file, event, _Document[event])  # type: ignore[valid-type]
    for events in stream:
        reader.add(events)
    out.epoch_ns, rank = 0, None
    for document in stream.documents:
        if (base := _whole(document.baseTimeNanoseconds)) is not None:
            out.epoch_ns = base
        if isinstance(document.distributedInfo, dict):
            rank = _whole(document.distributedInfo.get("rank"))
        for properties in document.deviceProperties if isinstance(document.deviceProperties, list) else []:
            if isinstance(properties, dict) and (number := _whole(properties.get("id"))) is not None:
                out.devices[number] = _device(properties | {"id": number})
    pid = reader.pid or 0
    out.processes[0] = Process(pid, reader.process_names.get(pid, ""), rank)
    out.stream_kinds[0, DEFAULT_STREAM] = StreamKind.LEGACY
    return out.finish(rebase=True)
