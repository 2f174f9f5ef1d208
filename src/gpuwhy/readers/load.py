"""Tell a capture's format by its content, and turn every failure into a message."""

import re
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, TypeAlias

from gpuwhy.files import scratch_folder
from gpuwhy.model.errors import CaptureError
from gpuwhy.model.trace import Source, Trace
from gpuwhy.model.units import listed
from gpuwhy.readers import database, kineto, ncu, nsys, nsys_tool, nvprof, recording, saved
from gpuwhy.readers.assemble import MalformedError
from gpuwhy.readers.compression import unpacked
from gpuwhy.readers.json_stream import NoEventsError
from gpuwhy.readers.text import paste, trtexec
from gpuwhy.readers.text.lines import UnusableTextError, is_text

STANDARD_INPUT = "-"
Part: TypeAlias = tuple[int, int] | None
_FOREIGN = (
    (
        rb"\s*(<\?xml[^>]*>\s*)?<session",
        "a Visual Profiler session (XML), not a capture. Open the file that nvprof -o wrote.",
    ),
    (rb"version https://git-lfs", "a Git LFS pointer, not the capture itself. Run `git lfs pull`."),
    (
        rb"PK\x03\x04|.{257}ustar|7z\xbc\xaf|BZh|\xfd7zXZ",
        "an archive. Unpack it, and open the capture inside.",
    ),
    (rb"\s*<(?i:!doctype html|html)", "a web page, not a capture. If you downloaded it, fetch the raw file."),
)

_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[{\[\]]|[{\[]\s*$)')  # a log's line can begin with a bracket too


class ForeignFileError(CaptureError):
    """The file is not from any profiler."""


class ForeignJsonError(ForeignFileError):
    """It is sound JSON of another kind, such as a job's configuration."""


def read(
    path: Path, progress: Callable[[str], None] = lambda _: None, name: str | None = None, part: Part = None
) -> Trace:
    """`name` is what messages call the file. Of a Nsight Systems capture, only `part` is read."""
    if str(path) == STANDARD_INPUT and name is None:
        with scratch_folder() as scratch:
            return read(_copied(sys.stdin.buffer, scratch), progress, "standard input")
    name = name or str(path)
    progress(f"Reading {Path(name).name}")
    try:
        if path.is_dir():
            raise CaptureError(f"{name} is a folder. Name the captures in it, for instance with a wildcard.")
        if path.exists() and not path.is_file():
            raise CaptureError(f"{name} is not a regular file. Save the capture to a file, and open that.")
        trace, format_name = _read(path, name, progress, part)
    except FileNotFoundError as error:
        raise CaptureError(f"{name} does not exist. Check the path.") from error
    except OSError as error:
        cause = error.strerror or error
        raise CaptureError(
            f"{name} cannot be read: {cause}. Check its permissions, and the free disk space."
        ) from error
    except database.LockedError as error:
        raise CaptureError(
            f"{name} is locked: a program is writing it, or died doing so. Let the profiler finish, or "
            "record again."
        ) from error
    except UnusableTextError as error:
        raise (ForeignFileError if isinstance(error, paste.UnknownTextError) else CaptureError)(
            f"{name} {error}"
        ) from error
    except MalformedError as error:
        raise CaptureError(f"{name} is damaged: {error}. Copy it again, or record again.") from error
    return replace(trace, sources=[Source(name, format_name)])


def _read(path: Path, name: str, progress: Callable[[str], None], part: Part) -> tuple[Trace, str]:
    with unpacked(path) as (file, transformed):
        head = file.peek(4096)
        if not head.strip():
            raise CaptureError(
                f"{name} is empty. The profiler may have been stopped before it wrote; record again."
            )
        is_ours = saved.recognises(head) or recording.recognises(head)
        if head.startswith((database.MAGIC, ncu.MAGIC)) or nsys_tool.is_native(head) or is_ours:
            if not transformed:
                return _read_binary(path, head, name, progress, part)
            with scratch_folder() as scratch:
                return _read_binary(_copied(file, scratch), head, name, progress, part)
        if known := next((text for pattern, text in _FOREIGN if re.match(pattern, head, re.DOTALL)), None):
            raise CaptureError(f"{name} is {known}")
        if not is_text(head):
            raise paste.UnknownTextError(paste.UNKNOWN)
        if _JSON.match(head) and not trtexec.JSON_SIGN.match(head):
            return _read_json(file, name), kineto.FORMAT
        return paste.read_file(file)


def _copied(file: IO[bytes], folder: Path) -> Path:
    with (folder / "capture").open("wb") as plain:
        shutil.copyfileobj(file, plain, 1 << 20)
    return folder / "capture"


def _read_packed(path: Path, name: str, progress: Callable[[str], None]) -> Trace:
    with unpacked(path) as (file, _):
        if recording.recognises(file.peek(100)):
            raise MalformedError("it holds another recording")
    return read(path, progress, name)


def _read_json(file: IO[bytes], name: str) -> Trace:
    try:
        trace = kineto.read(file)
    except NoEventsError as error:
        raise ForeignJsonError(
            f"{name} is JSON without traceEvents, so not a trace. {paste.WHAT_IS_READ}"
        ) from error
    if not trace.has_events:
        raise CaptureError(
            f"{name} holds no PyTorch profiler events. Save one with torch.profiler's export_chrome_trace, "
            "after at least one active step."
        )
    return trace


def _read_binary(
    path: Path, head: bytes, name: str, progress: Callable[[str], None], part: Part
) -> tuple[Trace, str]:
    if head.startswith(database.MAGIC):
        return _read_database(path, name, part)
    if head.startswith(ncu.MAGIC):
        return ncu.read(path, name), ncu.FORMAT
    if recording.recognises(head):
        return recording.read(path, name, lambda inner, called: _read_packed(inner, called, progress))
    if saved.recognises(head):
        trace = saved.read(path, name)
        return trace, listed(list(dict.fromkeys(source.format for source in trace.sources))) or "gpuwhy"
    entry = nsys_tool.cache_entry(path)
    if entry.exists():
        with suppress(MalformedError, CaptureError, OSError):  # a damaged entry is made again
            entry.touch()
            return _read_database(entry, name, part)
    progress(f"Converting {Path(name).name} with nsys")
    nsys_tool.convert(path, name, entry)
    return _read_database(entry, name, part)


def _read_database(path: Path, name: str, part: Part) -> tuple[Trace, str]:
    with database.open_database(path) as opened:
        if nsys.recognises(opened):
            return nsys.read(opened, part), nsys.FORMAT
        if nvprof.recognises(opened):
            return nvprof.read(opened), nvprof.FORMAT
    raise CaptureError(f"{name} is an SQLite database, but not from a profiler. {paste.WHAT_IS_READ}")
