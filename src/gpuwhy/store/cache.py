"""What was read from a file, keyed by its content alone, and finished results beside it."""

import io
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from gpuwhy.model.errors import GpuwhyError, MalformedError
from gpuwhy.model.trace import Trace
from gpuwhy.store import entries, trace_file

Result = TypeVar("Result")


def key_of(path: Path) -> str | None:
    """None where there is no cache. A file that cannot be read gets its error from its reader."""
    if entries.limit_bytes():
        with suppress(OSError, GpuwhyError):
            return entries.content_key(path) if path.is_file() else None
    return None


def stored_trace(key: str) -> Trace | None:
    if (raw := entries.read(entries.entry("trace", key))) is not None:
        with suppress(MalformedError):  # it passed its reader, but not the stricter checks of a saved file
            return trace_file.read(io.BytesIO(raw), "the cache")
    return None


def keep_trace(key: str, trace: Trace) -> None:
    with suppress(OverflowError, UnicodeError):  # an absurd number, or a name that is not text
        trace_file.write(trace, buffer := io.BytesIO())
        if entries.has_room(buffer.tell()):
            entries.write(entry := entries.entry("trace", key), buffer.getbuffer())
            entries.trim(entry)


def recall(what: object, kind: type[Result]) -> Result | None:
    raw = entries.read(entries.entry(what))
    return None if raw is None else msgspec.msgpack.decode(raw, type=kind)


def note(what: object, result: object) -> None:
    with suppress(OverflowError, UnicodeError):
        entries.write(entries.entry(what), msgspec.msgpack.encode(result))
        entries.trim()
