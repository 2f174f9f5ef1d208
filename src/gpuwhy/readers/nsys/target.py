"""What a Nsight Systems export says about the machine, its processes and the recording."""

import re
from typing import Any, TypeVar

import numpy as np

from gpuwhy.model.arrays import Ints, factorize
from gpuwhy.model.trace import Device, Notice, Process, StreamKind
from gpuwhy.readers.plumbing.assemble import Assembler
from gpuwhy.readers.plumbing.database import Database, integer
from gpuwhy.readers.plumbing.scan import Columns

Id = TypeVar("Id", int, Ints)

SIMULATED_KEY = "GPUWHY_SIMULATED"

_LIMITS = (
    "sm_count",
    "warp_size",
    "warps_per_sm",
    "blocks_per_sm",
    "registers_per_sm",
    "shared_bytes_per_sm",
)
_GPU = ("smCount", "threadsPerWarp", "maxWarpsPerSm", "maxBlocksPerSm", "maxRegistersPerSm", "maxShmemPerSm")
CUPTI_LIMITS = (
    "numMultiprocessors",
    "numThreadsPerWarp",
    "maxWarpsPerMultiprocessor",
    "maxBlocksPerMultiprocessor",
    "maxRegistersPerMultiprocessor",
    "maxSharedMemoryPerMultiprocessor",
    "computeCapabilityMajor",
    "computeCapabilityMinor",
)
_WARNING, _ERROR = 2, 3


def pid_of(packed: Id) -> Id:
    return packed >> 24 & 0xFFFFFF


def tid_of(packed: Id) -> Id:
    return packed & 0xFFFFFF


def threads_of(out: Assembler, rows: Columns) -> Ints:
    packed, positions = factorize(rows["globalTid"])
    threads = out.threads(pid_of(packed), tid_of(packed))
    return np.broadcast_to(threads, len(positions)) if len(threads) == 1 else threads[positions]


def device(number: int, name: Any, values: list[Any], **more: Any) -> Device:
    """A Device from values in the order of CUPTI_LIMITS."""
    limits: dict[str, Any] = dict(zip(_LIMITS, map(integer, values), strict=False))
    major = integer(values[-2])
    minor = (integer(values[-1]) or 0) if major else None
    return Device(number, str(name or ""), compute_major=major, compute_minor=minor, **limits, **more)


def describe(database: Database, strings: dict[int, str], out: Assembler) -> None:
    _devices(database, out)
    for packed, name in database.rows("ThreadNames", "globalTid", "nameId"):
        if isinstance(packed, int):
            out.thread_names[pid_of(packed), tid_of(packed)] = strings.get(name, "")
    for pid, name in database.rows("PROCESSES", "pid", "name"):
        out.processes[pid] = Process(pid, str(name or ""))
    for pid, stream, flag in database.rows("TARGET_INFO_CUDA_STREAM", "processId", "streamId", "flag"):
        out.stream_kinds[pid, stream] = flag if flag in list(StreamKind) else StreamKind.UNKNOWN
    for table, column in (("NULL_STREAM", "streamId"), ("CONTEXT_INFO", "nullStreamId")):
        for pid, stream in database.rows(f"TARGET_INFO_CUDA_{table}", "processId", column):
            out.stream_kinds[pid, stream] = StreamKind.LEGACY
    for (epoch,) in database.rows("TARGET_INFO_SESSION_START_TIME", "utcEpochNs"):
        out.epoch_ns = epoch if isinstance(epoch, int) else None
    out.simulated = (SIMULATED_KEY,) in database.rows("META_DATA_EXPORT", "name")
    _diagnostics(database, out)


def _devices(database: Database, out: Assembler) -> None:
    columns = ("id", "cuDevice", "name", "uuid", "isDiscrete", *_GPU, "computeMajor", "computeMinor")
    mapping = database.rows("TARGET_INFO_CUDA_DEVICE", "pid", "cudaId", "gpuId")
    # CUDA_VISIBLE_DEVICES gives each process its own numbers for the machine's GPUs.
    out.device_ids = {(pid, number): gpu for pid, number, gpu in mapping if isinstance(gpu, int)}
    gpus = database.rows("TARGET_INFO_GPU", *columns)
    for gpu, cuda_number, name, uuid, discrete, *values in sorted(gpus, key=lambda row: bool(row[5])):
        number = gpu if mapping or cuda_number is None else cuda_number
        if isinstance(number, int):
            integrated = None if discrete is None else not discrete
            out.devices[number] = device(number, name, values, uuid=str(uuid or ""), integrated=integrated)
    for number, name, *values in database.rows("TARGET_INFO_CUDA_GPU", "deviceId", "name", *CUPTI_LIMITS):
        if isinstance(number, int) and not (number in out.devices and out.devices[number].sm_count):
            out.devices[number] = device(number, name, values)


def _diagnostics(database: Database, out: Assembler) -> None:
    """Pass on what the profiler said about records that it lost, and about CUDA tracing that failed."""
    said: dict[str, list[str]] = {"dropped-records": [], "tracing-failed": []}
    for severity, raw in database.rows("DIAGNOSTIC_EVENT", "severity", "text"):
        text = re.sub(r"\(\s+", "(", " ".join(str(raw).split()))
        sentence = re.split(r"(?<=\.)(?<!e\.g\.) ", text)[0]
        if severity not in (_WARNING, _ERROR):
            continue
        if re.search(r"\b(lost|dropped|discarded|overflow)|Not all CUDA events", text):
            said["dropped-records"].append(sentence)
        elif re.search(r"CUDA (trace requires|profiling stopped|injection)|CUPTI_ERROR", text):
            said["tracing-failed"].append(sentence)
    for kind, sentences in said.items():
        if sentences:
            out.notices.append(Notice(kind, "The profiler said: " + " ".join(sorted(set(sentences))[:5])))
