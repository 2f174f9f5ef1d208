"""A .nsys-rep, .qdrep or .qdstrm, which only nsys can decode."""

from contextlib import suppress
from pathlib import Path

from gpuwhy.files import scratch_folder
from gpuwhy.model.errors import CaptureError, MalformedError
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


def read(file: CaptureFile) -> Trace:
    """The export is kept only where the events, which take a fifth of its room, are not."""
    converting = f"Converting {Path(file.name).name} with nsys"
    if file.plain_path.stat().st_size >= entries.CACHED_FROM_BYTES and entries.limit_bytes():
        file.progress(converting)
        with scratch_folder() as scratch:
            return _read_export(file, tool.export_into(file.plain_path, file.name, scratch))
    entry = tool.cache_entry(file.plain_path)
    if entry.exists():
        with suppress(MalformedError, CaptureError, OSError):  # a damaged entry is made again
            entry.touch()
            return _read_export(file, entry)
    file.progress(converting)
    tool.convert(file.plain_path, file.name, entry)
    return _read_export(file, entry)
