"""A .nsys-rep, .qdrep or .qdstrm, which only nsys can decode. Its export is kept in the cache."""

from contextlib import suppress
from pathlib import Path

from gpuwhy.model.errors import CaptureError, MalformedError
from gpuwhy.model.trace import Trace
from gpuwhy.readers.nsys import export, tool
from gpuwhy.readers.plumbing.database import open_database
from gpuwhy.readers.plumbing.protocol import CaptureFile


def recognises(file: CaptureFile) -> bool:
    return tool.is_native(file.head)


def _read_export(file: CaptureFile, path: Path) -> Trace:
    with open_database(path) as database:
        if not export.is_export(database):
            raise MalformedError("nsys exported nothing from it")
        return file.labelled(export.trace_of(database, file.spool), export.FORMAT)


def read(file: CaptureFile) -> Trace:
    entry = tool.cache_entry(file.plain_path)
    if entry.exists():
        with suppress(MalformedError, CaptureError, OSError):  # a damaged entry is made again
            entry.touch()
            return _read_export(file, entry)
    file.progress(f"Converting {Path(file.name).name} with nsys")
    tool.convert(file.plain_path, file.name, entry)
    return _read_export(file, entry)
