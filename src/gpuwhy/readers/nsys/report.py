"""A .nsys-rep, .qdrep or .qdstrm, which only nsys can decode."""

from contextlib import suppress
from pathlib import Path

from gpuwhy.files import scratch_folder
from gpuwhy.model.errors import CaptureError, GpuwhyError, MalformedError
from gpuwhy.model.trace import Trace
from gpuwhy.readers.nsys import export, tool
from gpuwhy.readers.plumbing.database import open_database
from gpuwhy.readers.plumbing.protocol import CaptureFile
from gpuwhy.store import entries


def recognises(file: CaptureFile) -> bool:
    return tool.is_native(file.head)


def _read_export(file: CaptureFile, path: Path) -> Trace:
    with open_database(path) as database:
        if not export.is_export(database):
            raise MalformedError("nsys exported nothing from it")
        return file.labelled(export.trace_of(database, file.spool), export.FORMAT)


def _read_and_drop_export(file: CaptureFile) -> Trace:
    path = file.plain_path
    with scratch_folder() as scratch:
        try:  # the command line converts while it starts
            exported = tool.cache_entry(path).replace(scratch / "export.sqlite")
        except (GpuwhyError, OSError):
            exported = tool.export_into(path, file.name, scratch, file.progress)
        trace = _read_export(file, exported)
    with suppress(GpuwhyError):  # there is no cache folder
        entries.write(tool.mark_of(path), b"")
    return trace


def _read_and_keep_export(file: CaptureFile) -> Trace:
    entry = tool.cache_entry(file.plain_path)
    try:
        if entry.exists():
            with suppress(MalformedError, CaptureError, OSError):  # a damaged entry is made again
                entry.touch()
                return _read_export(file, entry)
        tool.convert(file.plain_path, file.name, file.progress)
        return _read_export(file, entry)
    finally:
        entries.trim(entry)


def read(file: CaptureFile) -> Trace:
    """The export is kept only where the events, which take a fifth of its room, are not."""
    are_events_kept = file.plain_path.stat().st_size >= entries.CACHED_FROM_BYTES and entries.limit_bytes()
    return _read_and_drop_export(file) if are_events_kept else _read_and_keep_export(file)
