"""What the agent packs after a run: the profiler's files, the agent's own logs, and a manifest."""

import importlib.util
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from gpuwhy.files import scratch_folder
from gpuwhy.model.canonical import of_one_machine
from gpuwhy.model.cut import cut
from gpuwhy.model.errors import CaptureError, MalformedError, NoEventsError
from gpuwhy.model.records import replace
from gpuwhy.model.trace import TABLES, Folded, Notice, RunFacts, SourceFile, Trace
from gpuwhy.model.units import SECOND, clipped, counted, duration
from gpuwhy.readers.own import board_state, pauses, thread_log
from gpuwhy.readers.own.host_log import HostLogs
from gpuwhy.readers.plumbing.protocol import CaptureFile
from gpuwhy.readers.text import cleaning, gstreamer
from gpuwhy.readers.text.lines import Lines, UnusableTextError
from gpuwhy.store.archive import checked_entry, first_member_is, member
from gpuwhy.store.private import public
from gpuwhy_agent import runs
from gpuwhy_agent.sinks import is_called

FORMATS = {
    "nsys": "Nsight Systems",
    "torch": "PyTorch profiler",
    "host": "host code only",
    "ncu": "Nsight Compute",
}
_NO_PERMISSION = (
    "Only root may read the GPU's counters here. Record with --sudo, or load the driver with "
    "NVreg_RestrictProfilingToAdminUsers=0; a container also needs --cap-add=SYS_ADMIN. "
)
_CAPTURE = re.compile(r"(capture[\w.-]*|torch-[\d-]+)\.(sqlite|nsys-rep|qdrep|qdstrm|nvvp|ncu-rep|csv|json)")
MAX_TIME_NS = 2 * 10**18
_Date = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


class _Manifest(msgspec.Struct):
    format_version: int
    command: list[str]
    backend: str
    host: str
    began_ns: _Date
    ended_ns: _Date = 0
    from_ns: _Date | None = None  # of an attach, whose logs may reach further back
    exit_code: int | None = None
    range: str | None = None
    skip: int = 0
    cores: Annotated[int, msgspec.Meta(ge=1, lt=2**20)] | None = None
    delay: float | None = None
    is_whole: bool = True
    board: board_state.Settings | None = None


def recognises(file: CaptureFile) -> bool:
    return first_member_is(file.head, runs.MANIFEST)


def capture_names(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if _CAPTURE.fullmatch(name)]


def _captures(archive: zipfile.ZipFile, name: str, read_one: Callable[[Path, str], Trace]) -> list[Trace]:
    entries, traces = capture_names(archive), []
    exported = {Path(each).stem for each in entries if each.endswith(".sqlite")}
    # ncu's log repeats its report, less the lines.
    if any(each.endswith(".ncu-rep") for each in entries):
        unused = ".csv" if importlib.util.find_spec("ncu_report") else ".ncu-rep"
        entries = [each for each in entries if not each.endswith(unused)]
    for entry in entries:
        if entry.endswith(".csv") and not re.search(rb'^"', member(archive, entry), re.MULTILINE):
            continue  # it holds only the profiler's complaints
        if entry.endswith(".sqlite") or Path(entry).stem not in exported:
            with scratch_folder() as scratch:
                with (
                    archive.open(checked_entry(archive, entry)) as packed,
                    (scratch / entry).open("wb") as plain,
                ):
                    shutil.copyfileobj(packed, plain, 1 << 20)
                with suppress(
                    NoEventsError
                ):  # a launcher, such as torchrun, imports PyTorch and runs nothing
                    traces.append(read_one(scratch / entry, f"{entry} in {name}"))
    return traces


def _focused(trace: Trace, manifest: _Manifest) -> Trace:
    """From the first wanted occurrence of the named range to the end of its last."""
    wanted, ranges = manifest.range or runs.RECORDED, trace.ranges
    ours = [at for at, text in enumerate(trace.names) if is_called(text, wanted)]
    rows = np.flatnonzero(
        np.isin(ranges.name, ours or [at for at, text in enumerate(trace.names) if text == wanted])
    )
    skipped = manifest.skip if manifest.range else 0
    if len(rows) > skipped:
        return cut(trace, int(np.sort(ranges.start[rows])[skipped]), int(ranges.end[rows].max()))
    if not manifest.range:
        return trace
    text = (
        f"The range {clipped(wanted)!r} occurs {counted(len(rows), 'time')}, so the whole recording is kept."
    )
    return replace(trace, notices=[*trace.notices, Notice("range-missing", text)])


def _without_threads(trace: Trace, ours: set[tuple[int, int]]) -> Trace:
    """What the system saw of gpuwhy's own threads is no part of the program."""
    ids = ((trace.processes[each.process].pid, each.tid) for each in trace.threads)
    is_kept = np.array([each not in ours for each in ids], np.bool_)
    return replace(
        trace,
        os_calls=trace.os_calls.take(is_kept[trace.os_calls.thread]),
        off_cpu=trace.off_cpu.take(is_kept[trace.off_cpu.thread]),
        samples=trace.samples.take(is_kept[trace.samples.thread]),
    )


def _read(archive: zipfile.ZipFile, name: str, read_one: Callable[[Path, str], Trace]) -> tuple[Trace, str]:
    raw = member(archive, runs.MANIFEST)
    manifest = msgspec.json.decode(raw, type=_Manifest)
    if manifest.format_version > runs.FORMAT_VERSION:
        raise CaptureError(f"{name} was recorded by a later gpuwhy. Upgrade gpuwhy.")
    logs, traces = HostLogs(), _captures(archive, name, read_one)
    if "sources.json" in archive.namelist():
        logs.sources = msgspec.json.decode(member(archive, "sources.json"), type=dict[str, str])
    for entry in archive.namelist():
        if found := re.fullmatch(r"host-(\d{1,9})-\d+\.log", entry):
            logs.add(int(found[1]), member(archive, entry), manifest.ended_ns)
    backend = manifest.backend if traces else "host"
    if not traces and manifest.backend not in ("host", "torch"):
        logs_of_tool = [
            each for each in archive.namelist() if each == "profiler.log" or each.endswith(".csv")
        ]
        said = b" ".join(member(archive, each) for each in logs_of_tool).decode(errors="replace")
        why = f"The range {manifest.range!r} may never have begun. " if manifest.range else ""
        why += _NO_PERMISSION if "ERR_NVGPUCTRPERM" in said else ""
        text = f"{manifest.backend} wrote no capture. {why}{' '.join(said.split())[-400:]}".strip()
        logs.out.notices.append(Notice("no-capture", text))
    if not manifest.is_whole:
        text = "The recording is cut short: its disk filled, or gpuwhy was ended before the run was."
        logs.out.notices.append(Notice("cut-short", text))
    logs.out.epoch_ns = 0
    if "threads.log" in archive.namelist():
        traced = {
            each.processes[each.threads[thread].process].pid
            for each in traces
            for thread in np.unique(each.os_calls.thread).tolist()
        }
        thread_log.add_states(logs.out, member(archive, "threads.log"), manifest.ended_ns, traced)
    noted = {
        each: member(archive, each)
        for each in ("tegrastats.log", "memory.log", "gpu.log", "gstreamer.log")
        if each in archive.namelist()
    }
    traces.append(board_state.memory(noted.get("memory.log", b"")))
    traces += [board_state.board(manifest.board, noted.get("tegrastats.log", b""))] if manifest.board else []
    with suppress(UnusableTextError):  # it ended before its first whole record
        traces += [board_state.gpu(noted["gpu.log"])] if "gpu.log" in noted else []
    with suppress(UnusableTextError):
        logged = gstreamer.read(Lines(cleaning.decoded(noted.get("gstreamer.log", b""))))
        traces += [logged[1]] if logged else []
    trace = of_one_machine([*traces, logs.out.finish(rebase=True)], manifest.began_ns)
    # The id of a thread of ours that has ended can go to one of the program's.
    trace = _without_threads(trace, logs.own_threads - logs.out.thread_names.keys())
    zero_ns = manifest.began_ns
    trace = pauses.bridged(trace, [(pid, tid, a - zero_ns, b - zero_ns) for pid, tid, a, b in logs.pauses])
    if any(len(start := getattr(trace, each).start) and abs(start).max() > MAX_TIME_NS for each in TABLES):
        raise MalformedError("its events lie decades from its start")
    if manifest.delay and backend == "nvprof":  # it has no delay of its own
        trace = cut(trace, round(min(manifest.delay * SECOND, 2**60)), 2**61)
    if manifest.from_ns:
        trace = cut(trace, manifest.from_ns - zero_ns, manifest.ended_ns - zero_ns)
    if logs.endings:
        end_ns, why = min(logs.endings)
        text = f"The recording ends after {duration(end_ns - zero_ns)}, before the program did, because {why}"
        trace = cut(
            replace(trace, notices=[*trace.notices, Notice("ended-early", text)]), -(2**61), end_ns - zero_ns
        )
    folded = [Folded(text, calls or None) for text, calls in logs.folded.most_common()]
    facts = RunFacts(
        manifest.command, backend, manifest.host, manifest.exit_code, logs.overhead_ns, folded, manifest.cores
    )
    files = [SourceFile(path, text.replace("\r\n", "\n")) for path, text in logs.sources.items()]
    return _focused(replace(trace, recording=facts, files=files), manifest), FORMATS.get(backend, backend)


def read(file: CaptureFile) -> Trace:
    try:
        with zipfile.ZipFile(file.plain_path) as archive:
            trace, format_name = _read(archive, file.name, file.read_member)
            return file.labelled(public(trace), format_name)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, msgspec.DecodeError) as error:
        raise MalformedError(f"it is cut short or altered ({str(error)[:200]})") from error
