"""Read a file with the reader that recognises it, and turn every failure into a message."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from gpuwhy.files import is_export, scratch_folder
from gpuwhy.model.errors import CaptureError, ForeignFileError, MalformedError, TextError
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Source, Trace
from gpuwhy.readers.plumbing import database
from gpuwhy.readers.plumbing.protocol import CaptureFile, copied
from gpuwhy.readers.registry import readers_for
from gpuwhy.readers.text import paste
from gpuwhy.readers.text.lines import UnusableTextError
from gpuwhy.store.archive import first_member_is
from gpuwhy.store.blocks import BlockFile
from gpuwhy_agent import runs

STANDARD_INPUT = "-"


def read(
    path: Path,
    progress: Callable[[str], None] = lambda _: None,
    name: str | None = None,
    spool: BlockFile | None = None,
) -> Trace:
    """`name` is what messages call the file.

    If rows were put in `spool`, all of them were, and the Trace has only the lists that they refer to.
    """
    if str(path) == STANDARD_INPUT and name is None:
        if sys.stdin is None:
            raise CaptureError("Standard input is closed. Pipe a capture into it, or name a file.")
        try:
            with scratch_folder() as scratch:
                return read(copied(sys.stdin.buffer, scratch), progress, "standard input", spool=spool)
        except OSError as error:
            raise CaptureError(
                f"Cannot store standard input: {error.strerror}. Make room, or name a file."
            ) from error
    return _read_or_explain(path, name or str(path), progress, spool, is_member=False)


def is_capture(path: str) -> bool:
    """By its first bytes, whether a profiler wrote it. Text does not count, since anything may stand in it."""
    try:
        with ExitStack() as resources:
            if not Path(path).is_file():
                return is_export(Path(path))
            file = CaptureFile(Path(path), path, lambda _: None, resources, lambda *_: Trace())
            return next((is_sure for each, is_sure in readers_for(file.head) if each.recognises(file)), False)
    except (OSError, MalformedError, CaptureError, database.LockedError):
        return False


def _read_or_explain(
    path: Path, name: str, progress: Callable[[str], None], spool: BlockFile | None, is_member: bool
) -> Trace:
    progress(f"Reading {Path(name).name}")
    try:
        if is_export(path):
            from gpuwhy.readers.nsys import columnar, export

            return replace(columnar.trace_of(path, spool), sources=[Source(name, export.FORMAT)])
        if path.is_dir():
            raise CaptureError(f"{name} is a folder. Name the captures in it, for instance with a wildcard.")
        if path.exists() and not path.is_file():
            raise CaptureError(f"{name} is not a regular file. Save the capture to a file, and open that.")
        return _read(path, name, progress, spool, is_member)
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
        raise (ForeignFileError if isinstance(error, paste.UnknownTextError) else TextError)(
            f"{name} {error}"
        ) from error
    except MalformedError as error:
        raise CaptureError(f"{name} is damaged: {error}. Copy it again, or record again.") from error


def _read(
    path: Path, name: str, progress: Callable[[str], None], spool: BlockFile | None, is_member: bool
) -> Trace:
    def read_member(member: Path, called: str) -> Trace:
        return _read_or_explain(member, called, progress, None, is_member=True)

    with ExitStack() as resources:
        file = CaptureFile(path, name, progress, resources, read_member, spool)
        if not file.head.strip():
            _ = file.plain_path  # a compressed file may be cut before its first byte
            raise CaptureError(
                f"{name} is empty. The profiler may have been stopped before it wrote; record again."
            )
        if is_member and first_member_is(file.head, runs.MANIFEST):
            raise MalformedError("it holds another recording")
        for reader, _ in readers_for(file.head):
            if reader.recognises(file):
                return reader.read(file)
    raise paste.UnknownTextError(paste.UNKNOWN)
