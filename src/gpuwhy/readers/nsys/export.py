"""Nsight Systems' SQLite export, of any schema version. A table exists only when it has rows."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuwhy.frameworks.cuda import api_name
from gpuwhy.model.arrays import factorize
from gpuwhy.model.trace import (
    Calls,
    Counters,
    OsCalls,
    OverheadKind,
    Overheads,
    RangeKind,
    Ranges,
    Trace,
    WorkKind,
)
from gpuwhy.readers.nsys import nvtx, target, tegra, threads
from gpuwhy.readers.nsys.callers import callers
from gpuwhy.readers.nsys.target import pid_of, threads_of
from gpuwhy.readers.plumbing import cupti
from gpuwhy.readers.plumbing.allocations import add_allocations
from gpuwhy.readers.plumbing.assemble import Assembler, lookup
from gpuwhy.readers.plumbing.cupti import GEOMETRY, ON_STREAM, PREFIX, TIMES, text_of
from gpuwhy.readers.plumbing.database import MISSING, Database
from gpuwhy.readers.plumbing.feeds import Feed, add_tables
from gpuwhy.readers.plumbing.linking import Scopes
from gpuwhy.readers.plumbing.protocol import CaptureFile
from gpuwhy.readers.plumbing.scan import Columns, Scan
from gpuwhy.store.blocks import BlockFile

FORMAT = "Nsight Systems"

_LIBRARIES = {"CUDNN_EVENTS": "cuDNN", "CUBLAS_EVENTS": "cuBLAS"}
_LIBRARIES |= {"TRACE_PROCESS_EVENT_NVMEDIA": "NvMedia", "TEGRA_INTERNAL_API_CALLS": "Tegra"}
_LIBRARIES |= {"NVVIDEO_DECODER_API": "NVDEC", "NVVIDEO_ENCODER_API": "NVENC", "NVVIDEO_JPEG_API": "nvJPEG"}
_LIBRARIES |= {f"{PREFIX}OPENACC_{kind}": "OpenACC" for kind in ("DATA", "LAUNCH", "OTHER")}
_MPI = [f"MPI_{kind}_EVENTS" for kind in ("P2P", "COLLECTIVES", "START_WAIT", "OTHER")]
_METRICS = ("GPU_METRICS", "SOC_METRICS")
_FREED, _PINNED = 1, 1  # of an allocation record: its operation, and the last kind of host memory


def is_export(database: Database) -> bool:
    return "StringIds" in database.tables or "TARGET_INFO_SESSION_START_TIME" in database.tables


def recognises(file: CaptureFile) -> bool:
    return file.is_database and is_export(file.database)


def read(file: CaptureFile) -> Trace:
    return file.labelled(trace_of(file.database, file.spool), FORMAT)


def _scans(database: Database) -> dict[str, Scan]:
    scan = database.scan
    on_thread: dict[str, Any] = {**TIMES, "globalTid": 0, "nameId": -1}
    on_stream: dict[str, Any] = {**ON_STREAM, "globalPid": 0}
    nvtx: dict[str, Any] = {**TIMES, "eventType": 0, "globalTid": 0, "textId": -1, "domainId": 0}
    name = "demangledName" if "demangledName" in database.columns(PREFIX + "KERNEL") else "shortName"
    chained: dict[str, Any] = {"callchainId": -1} if "CUDA_CALLCHAINS" in database.tables else {}
    return {
        "calls": scan(PREFIX + "RUNTIME", **on_thread, correlationId=0, **chained),
        "kernels": scan(PREFIX + "KERNEL", **on_stream | GEOMETRY | {name: -1}),
        "nvtx": scan("NVTX_EVENTS", "text", **nvtx),
        "driver": scan(PREFIX + "DRIVER", **on_thread, correlationId=0, **chained),
        "copies": scan(
            PREFIX + "MEMCPY", **on_stream, bytes=-1, copyKind=0, srcKind=-1, dstKind=-1, migrationCause=0
        ),
        "memsets": scan(PREFIX + "MEMSET", **on_stream, bytes=-1),
        "graphs": scan(PREFIX + "GRAPH_TRACE", **on_stream, graphId=0),
        "waits": scan(PREFIX + "SYNCHRONIZATION", **on_stream, eventId=-1),
        "records": scan(PREFIX + "CUDA_EVENT", **on_stream, eventId=-1),
        "os": scan("OSRT_API", **on_thread, callchainId=-1),
        "profiler": scan("PROFILER_OVERHEAD", **on_thread),
        "cupti": scan(PREFIX + "OVERHEAD", **on_thread),
        **{table: scan(table, timestamp=MISSING, typeId=0, metricId=0, value=0) for table in _METRICS},
        "allocations": scan(
            "CUDA_GPU_MEMORY_USAGE_EVENTS", start=MISSING, bytes=0, memKind=2, memoryOperationType=0
        ),
        **{table: scan(table, **on_thread) for table in _LIBRARIES},
        **{table: scan(table, **TIMES, globalTid=0, textId=-1) for table in _MPI},
    }


def _on_thread(out: Assembler, strings: dict[int, str], rows: Columns, tidy: Any = str) -> dict[str, Any]:
    name = out.names(rows["nameId"], text_of(strings, tidy))
    return {"start": rows["start"], "end": rows["end"], "name": name, "thread": threads_of(out, rows)}


def _feeds(
    whole: Assembler, database: Database, strings: dict[int, str], scans: dict[str, Scan]
) -> list[Feed]:
    """Of the tables that can be large."""
    cuda_stacks = threads.stacks(whole, database, strings, "CUDA_CALLCHAINS")
    os_stacks = threads.stacks(whole, database, strings, "OSRT_CALLCHAINS")
    os_callers = callers(whole, database, strings, "OSRT_CALLCHAINS")

    def add_calls(out: Assembler, rows: Columns) -> None:
        stack = lookup(rows["callchainId"], cuda_stacks, -1) if cuda_stacks else np.array(-1)
        out.add_calls(Calls(**_on_thread(out, strings, rows, api_name), stack=stack), rows["correlationId"])

    def add_kernels(out: Assembler, rows: Columns) -> None:
        name = out.names(rows["demangledName" if "demangledName" in rows else "shortName"], text_of(strings))
        cupti.add_kernels(out, rows, pid_of(rows["globalPid"]), name)

    def add_os_calls(out: Assembler, rows: Columns) -> None:
        stack, caller = (lookup(rows["callchainId"], each, -1) for each in (os_stacks, os_callers))
        out.os_calls.append(OsCalls(**_on_thread(out, strings, rows), stack=stack, caller=caller))

    adders: dict[str, Callable[[Assembler, Columns], None]] = {
        "calls": add_calls,
        "driver": add_calls,
        "kernels": add_kernels,
        "copies": lambda out, rows: cupti.add_copies(out, rows, pid_of(rows["globalPid"]), pageable=0),
        "memsets": lambda out, rows: cupti.add_memsets(out, rows, pid_of(rows["globalPid"])),
        "waits": lambda out, rows: out.waits.append(_scopes(out, rows)),
        "records": lambda out, rows: out.records.append(_scopes(out, rows)),
        "os": add_os_calls,
    }
    return [Feed(scans[key], add) for key, add in adders.items()]


def trace_of(database: Database, spool: BlockFile | None) -> Trace:
    scans = _scans(database)
    strings = database.strings("StringIds", "id")
    out = Assembler(spool)
    target.describe(database, strings, out)

    def rows(key: str) -> Any:
        return scans.pop(key).result()

    def on_thread(found: Columns) -> dict[str, Any]:
        return _on_thread(out, strings, found)

    durations = [ns for (ns,) in database.rows("ANALYSIS_DETAILS", "duration") if type(ns) is int]
    ranges = nvtx.Reader(out, strings, max(durations, default=None))
    add_tables(
        out, [*_feeds(out, database, strings, scans), Feed(scans["nvtx"], ranges.add, ranges.add_rest)]
    )
    ranges.finish()
    found = rows("graphs")
    name = out.names(found["graphId"], lambda graph: f"CUDA graph {graph}")
    cupti.add_activity(out, found, pid_of(found["globalPid"]), name=name, kind=WorkKind.GRAPH)
    for key in ("profiler", "cupti"):
        found = rows(key)
        keys, positions = factorize(found["nameId"])
        kinds = np.array([_overhead_kind(strings.get(key, "")) for key in keys.tolist()], np.int8)[positions]
        out.overheads.append(Overheads(**on_thread(found), kind=kinds).take(kinds >= 0))
    for table, library in _LIBRARIES.items():
        spans: dict[str, Any] = on_thread(rows(table))
        out.ranges.append(
            Ranges(**spans, kind=np.array(RangeKind.LIBRARY), domain=np.array(out.name(library))).take(
                spans["end"] > spans["start"]
                if table.startswith("NVVIDEO")
                else slice(None)  # it notes its own start there
            )
        )
    for table in _MPI:
        if not len((found := rows(table))["start"]):
            continue
        # A call that waits for several requests has a row for each.
        _, first = np.unique(np.stack([found["globalTid"], found["start"]]), axis=1, return_index=True)
        found["nameId"] = found["textId"]
        calls = Ranges(**on_thread(found), kind=np.array(RangeKind.LIBRARY), domain=np.array(out.name("MPI")))
        out.ranges.append(calls.take(first))
    threads.add_samples(out, database, strings)
    threads.add_scheduling(out, database)
    threads.add_python_samples(out, database, strings)
    for table in _METRICS:
        for found in scans[table]:
            _add_metrics(out, database, table, found)
    found = rows("allocations")
    change = np.where(found["memoryOperationType"] == _FREED, -found["bytes"], found["bytes"])
    add_allocations(out, found["start"], change, found["memKind"] <= _PINNED)
    tegra.add_tasks(database, strings, out)
    return out.finish(rebase=False)


def _overhead_kind(name: str) -> int:
    if name.startswith(("dlopen", "dlclose")):
        return -1  # the program's own library loading, which the profiler only timed
    if "Command Buffer Full" in name:
        return OverheadKind.QUEUE_FULL
    return OverheadKind.LOADING if re.search(r"(Module|Function) Loading|JIT|Compiler", name) else 0


def _scopes(out: Assembler, rows: Columns) -> Scopes:
    pid = pid_of(rows["globalPid"])
    stream = out.streams(pid, rows["deviceId"], rows["contextId"], cupti.or_unknown(rows["streamId"]))
    event = cupti.or_unknown(rows["eventId"])
    return Scopes(start=rows["start"], correlation=rows["correlationId"], stream=stream, event=event)


def _add_metrics(out: Assembler, database: Database, table: str, rows: Columns) -> None:
    known = database.rows(f"TARGET_INFO_{table}", "typeId", "metricId", "metricName")
    known = [row for row in known if isinstance(row[0], int) and isinstance(row[1], int)]
    gpus = sorted({row[0] for row in known})

    def label(gpu: int, name: str) -> str:
        return f"GPU {gpu & 0xFF}: {name}" if len(gpus) > 1 else str(name)

    names = [(gpus.index(gpu) << 32 | metric, out.name(label(gpu, name))) for gpu, metric, name in known]
    gpu = lookup(rows["typeId"], ((each, position) for position, each in enumerate(gpus)), -1)
    name = lookup(gpu << 32 | rows["metricId"], names, -1)
    out.counters.append(
        Counters(start=rows["timestamp"], name=name, value=rows["value"] * 1.0).take(name >= 0)
    )
