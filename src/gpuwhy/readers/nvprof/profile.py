"""nvprof and Visual Profiler databases, versions 9 to 17."""

import struct
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import numpy as np
import pycxxfilt

from gpuwhy.model.arrays import Ints, is_among, pick
from gpuwhy.model.trace import Calls, Notice, OverheadKind, Overheads, RangeKind, Ranges, StreamKind, Trace
from gpuwhy.readers.nsys.target import CUPTI_LIMITS, device
from gpuwhy.readers.plumbing import cupti
from gpuwhy.readers.plumbing.allocations import add_allocations
from gpuwhy.readers.plumbing.assemble import Assembler, lookup
from gpuwhy.readers.plumbing.cupti import GEOMETRY, ON_STREAM, PREFIX, TIMES, text_of
from gpuwhy.readers.plumbing.database import MISSING, Database
from gpuwhy.readers.plumbing.feeds import Feed, add_tables
from gpuwhy.readers.plumbing.linking import Scopes
from gpuwhy.readers.plumbing.protocol import CaptureFile
from gpuwhy.readers.plumbing.scan import Columns
from gpuwhy.store.blocks import BlockFile

FORMAT = "nvprof"

_THREAD = 2  # CUpti_ActivityObjectKind, where 1 is a process
_INSTANT, _START, _END = 1, 2, 4  # marker flags
_PEER_COPY = 10
_HOST_MEMORY = (1, 2)  # pageable and pinned
_UNIFIED_COPY_KINDS = ((1, 11), (2, 12), (8, 13))  # from counter kind to copy kind
_OVERHEADS = {
    1: ("JIT compilation", OverheadKind.LOADING),
    1 << 16: ("CUPTI buffer flush", OverheadKind.PROFILER),
    2 << 16: ("CUPTI instrumentation", OverheadKind.PROFILER),
    3 << 16: ("CUPTI resource management", OverheadKind.PROFILER),
    4 << 16: ("Module loading", OverheadKind.LOADING),
    5 << 16: ("Lazy function loading", OverheadKind.LOADING),
    6 << 16: ("Command buffer full", OverheadKind.QUEUE_FULL),
}
_OPENACC_EVENTS = (  # CUpti_OpenAccEventKind
    "invalid device_init device_shutdown runtime_shutdown enqueue_launch enqueue_upload "
    "enqueue_download wait "
    "implicit_wait compute_construct update enter_data exit_data create delete alloc free"
)


def recognises(file: CaptureFile) -> bool:
    return file.is_database and (
        "StringTable" in file.database.tables
        and any(name.startswith(PREFIX) for name in file.database.tables)
    )


def read(file: CaptureFile) -> Trace:
    return file.labelled(_trace_of(file.database, file.spool), FORMAT)


@cache
def callback_names(api: str) -> dict[int, str]:
    """Function names by CUPTI callback number, for the "runtime" or the "driver" API."""
    lines = files("gpuwhy.readers.nvprof").joinpath(f"callbacks_{api}.txt").read_text("ascii").splitlines()
    return {int(number): name for number, name in (line.split() for line in lines if line[0] != "#")}


@lru_cache(maxsize=1 << 16)
def _demangled(name: str) -> str:
    try:
        return pycxxfilt.demangle(name) or name if name.startswith("_Z") else name
    except ValueError:
        return name


def _unsigned(ids: Ints) -> Ints:
    return ids & 0xFFFFFFFF


def _trace_of(database: Database, spool: BlockFile | None) -> Trace:
    strings = database.strings("StringTable", "_id_")
    out = Assembler(spool)
    out.epoch_ns = 0
    add_tables(out, [_calls(database, api) for api in ("runtime", "driver")])
    pid = max([0, *out.pids])  # a file holds one process
    add_tables(out, [*_work(database, strings, pid), *_scopes(database, pid)])
    _add_markers(database, strings, out)
    _add_openacc(database, strings, out)
    _add_overheads(database, out)
    _add_allocations(database, out)
    _describe(database, strings, out, pid)
    return out.finish(rebase=True)


def _calls(database: Database, api: str) -> Feed:
    def add(out: Assembler, rows: Columns) -> None:
        name = out.names(rows["cbid"], lambda number: callback_names(api).get(number, f"{api} call {number}"))
        thread = out.threads(rows["processId"], _unsigned(rows["threadId"]))
        calls = Calls(start=_timed(rows["start"]), end=rows["end"], name=name, thread=thread)
        out.add_calls(calls, rows["correlationId"])

    columns: dict[str, Any] = {**TIMES, "cbid": 0, "processId": 0, "threadId": 0, "correlationId": 0}
    return Feed(database.scan(PREFIX + api.upper(), **columns), add)


def _timed(start: Ints) -> Ints:
    """CUPTI writes 0 for a time that it could not collect."""
    return np.where(start == 0, MISSING, start)


def _work(database: Database, strings: dict[int, str], pid: int) -> list[Feed]:
    def feed(table: str, add: Callable[[Assembler, Columns, Ints], None], **columns: int) -> Feed:
        def add_timed(out: Assembler, rows: Columns) -> None:
            add(
                out,
                rows | {"start": _timed(rows["start"])},
                np.broadcast_to(np.int64(pid), len(rows["start"])),
            )

        return Feed(database.scan(PREFIX + table, **ON_STREAM | columns), add_timed)

    def add_kernels(out: Assembler, rows: Columns, pids: Ints) -> None:
        cupti.add_kernels(out, rows, pids, out.names(rows["name"], text_of(strings, _demangled)))

    copy = {"bytes": -1, "srcKind": -1, "dstKind": -1, "migrationCause": 0}
    migration = {"counterKind": 0, "value": -1, "srcId": 0, "dstId": 0, "flags": 0}
    return [
        *(feed(table, add_kernels, **GEOMETRY, name=-1) for table in ("CONCURRENT_KERNEL", "KERNEL")),
        feed("MEMSET", cupti.add_memsets, bytes=-1),
        feed("MEMCPY", _add_copies, **copy, copyKind=0, runtimeCorrelationId=0),
        feed("MEMCPY2", _add_copies, **copy, copyKind=_PEER_COPY, runtimeCorrelationId=0),
        feed("UNIFIED_MEMORY_COUNTER", _add_migrations, **copy, **migration),
    ]


def _add_copies(out: Assembler, rows: Columns, pids: Ints) -> None:
    ids = np.where(rows["runtimeCorrelationId"] > 0, rows["runtimeCorrelationId"], rows["correlationId"])
    cupti.add_copies(out, rows | {"correlationId": ids}, pids, pageable=1)


def _add_migrations(out: Assembler, rows: Columns, pids: Ints) -> None:
    kind = lookup(rows["counterKind"], _UNIFIED_COPY_KINDS, -1)
    gpu = np.where(rows["counterKind"] == 1, rows["dstId"], rows["srcId"])
    rows |= {"copyKind": kind, "bytes": rows["value"], "deviceId": gpu, "migrationCause": rows["flags"]}
    cupti.add_copies(
        out, {key: values[kind >= 0] for key, values in rows.items()}, pids[kind >= 0], pageable=1
    )


def _scopes(database: Database, pid: int) -> list[Feed]:
    contexts = [
        row for row in database.rows(PREFIX + "CONTEXT", "contextId", "deviceId") if isinstance(row[1], int)
    ]

    def feed(table: str, event: str, target: Callable[[Assembler], list[Scopes]]) -> Feed:
        def add(out: Assembler, rows: Columns) -> None:
            gpu = lookup(rows["contextId"], contexts, 0)
            stream_id = cupti.or_unknown(_unsigned(rows["streamId"]))
            stream = out.streams(np.full(len(gpu), pid), gpu, rows["contextId"], stream_id)
            event_id = cupti.or_unknown(_unsigned(rows[event]))
            target(out).append(
                Scopes(start=rows["start"], correlation=rows["correlationId"], stream=stream, event=event_id)
            )

        return Feed(database.scan(PREFIX + table, **ON_STREAM | {event: -1}), add)

    return [
        feed("SYNCHRONIZATION", "cudaEventId", lambda out: out.waits),
        feed("CUDA_EVENT", "eventId", lambda out: out.records),
    ]


def _owners(out: Assembler, database: Database, table: str, **columns: int) -> tuple[Columns, Ints]:
    """Rows whose objectId packs a process and a thread id, with their thread."""
    rows, blobs = database.scan(table, "objectId", objectKind=_THREAD, **columns).result()
    ids = np.array([struct.unpack("<II", blob.ljust(8, b"\0")[:8]) for blob in blobs], np.int64).reshape(
        -1, 2
    )
    pid = np.where(rows["objectKind"] <= _THREAD, pick(ids[:, 0], rows["objectId"], 0), 0)
    tid = np.where(rows["objectKind"] == _THREAD, pick(ids[:, 1], rows["objectId"], 0), 0)
    return rows, out.threads(pid, tid)


def _add_markers(database: Database, strings: dict[int, str], out: Assembler) -> None:
    """A range is two rows with one id: its start, which has the name, and its end."""
    rows, thread = _owners(
        out, database, PREFIX + "MARKER", flags=0, timestamp=MISSING, id=0, name=0, domain=0
    )
    time = rows["timestamp"]
    begins, ends = np.flatnonzero(rows["flags"] & (_INSTANT | _START)), np.flatnonzero(rows["flags"] & _END)
    if not len(begins):
        return
    ends = ends[np.argsort(rows["id"][ends])]
    end = pick(ends, np.searchsorted(rows["id"][ends], rows["id"][begins]))
    is_mark = rows["flags"][begins] & _INSTANT > 0
    closed = (end >= 0) & (rows["id"][end] == rows["id"][begins])
    kind = lookup(rows["name"][begins], ((key, cupti.nvtx_kind(text)) for key, text in strings.items()), 0)
    kind[closed & (thread[end] != thread[begins])] = RangeKind.ASYNC
    ranges = Ranges(
        start=time[begins],
        end=np.where(is_mark, time[begins], np.where(closed, time[end], time.max())),
        name=out.names(rows["name"][begins], text_of(strings, cupti.nvtx_name)),
        thread=thread[begins],
        kind=np.where(is_mark, RangeKind.MARK, kind),
        domain=out.names(rows["domain"][begins], lambda key: strings.get(key) if key else None),
        unclosed=~closed & ~is_mark,
    )
    out.ranges.append(ranges)


def _add_openacc(database: Database, strings: dict[int, str], out: Assembler) -> None:
    events = dict(enumerate(_OPENACC_EVENTS.split()))

    def label(key: int) -> str:
        file = strings.get(key >> 32, "").rsplit("/", 1)[-1]
        return f"acc_{events.get(key & 0xFF, 'event')}@{file}:{key >> 8 & 0xFFFFFF}"

    columns = dict.fromkeys(("eventKind", "lineNo", "srcFile", "cuProcessId", "cuThreadId"), 0)
    for table in ("DATA", "LAUNCH", "OTHER"):
        rows = database.scan(f"{PREFIX}OPENACC_{table}", **TIMES | columns).result()
        ranges = Ranges(
            start=rows["start"],
            end=rows["end"],
            name=out.names(rows["srcFile"] << 32 | rows["lineNo"] << 8 | rows["eventKind"], label),
            thread=out.threads(rows["cuProcessId"], _unsigned(rows["cuThreadId"])),
            kind=np.array(RangeKind.LIBRARY),
            domain=np.array(out.name("OpenACC")),
        )
        out.ranges.append(ranges)


def _add_overheads(database: Database, out: Assembler) -> None:
    rows, thread = _owners(out, database, PREFIX + "OVERHEAD", **TIMES, overheadKind=0)
    overheads = Overheads(
        start=rows["start"],
        end=rows["end"],
        name=out.names(rows["overheadKind"], lambda kind: _OVERHEADS.get(kind, ("Profiler overhead",))[0]),
        thread=thread,
        kind=lookup(rows["overheadKind"], ((key, kind) for key, (_, kind) in _OVERHEADS.items()), 0),
    )
    out.overheads.append(overheads)


def _add_allocations(database: Database, out: Assembler) -> None:
    """A row is an allocation's life. Its end is 0 if it was never freed."""
    rows = database.scan(PREFIX + "MEMORY", start=0, end=0, bytes=0, memoryKind=0).result()
    time, change = np.append(rows["start"], rows["end"]), np.append(rows["bytes"], -rows["bytes"])
    on_host = np.tile(is_among(rows["memoryKind"], _HOST_MEMORY), 2)
    add_allocations(out, time[time > 0], change[time > 0], on_host[time > 0])


def _describe(database: Database, strings: dict[int, str], out: Assembler, pid: int) -> None:
    for number, name, uuid, *values in database.rows(PREFIX + "DEVICE", "id", "name", "uuid", *CUPTI_LIMITS):
        if isinstance(number, int):
            identity = uuid.hex() if isinstance(uuid, bytes) and any(uuid) else ""
            out.devices[number] = device(number, strings.get(name), values, uuid=identity)
    for stream, flag in database.rows(PREFIX + "STREAM", "streamId", "flag"):
        out.stream_kinds[pid, stream] = flag if flag in list(StreamKind) else StreamKind.UNKNOWN
    for kind, owner, name in database.rows(PREFIX + "NAME", "objectKind", "objectId", "name"):
        if kind == _THREAD and isinstance(owner, bytes) and len(owner) >= 8:
            owner_pid, tid = struct.unpack("<II", owner[:8])
            out.thread_names[owner_pid, tid] = strings.get(name, "")
    counters = ("METRIC", "METRIC_INSTANCE", "EVENT", "EVENT_INSTANCE")
    if any(database.rows(PREFIX + table, "id", where="1 LIMIT 1") for table in counters):
        out.collected_metrics = True
        text = (
            "This run collected metrics, so nvprof replayed and serialised its kernels, and the "
            "times are not "
            "the program's own. For timing, record again without --metrics, --events or --analysis-metrics."
        )
        out.notices.append(Notice("collected-metrics", text))
