"""Read a file with the reader that recognises it, and turn every failure into a message."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from gpuwhy.files import scratch_folder
from gpuwhy.model.errors import CaptureError, ForeignFileError, MalformedError
from gpuwhy.model.trace import Trace
from gpuwhy.readers.own import recording
from gpuwhy.readers.plumbing import database
from gpuwhy.readers.plumbing.protocol import CaptureFile, Part, copied
from gpuwhy.readers.registry import READERS
from gpuwhy.readers.text import paste
from gpuwhy.readers.text.lines import UnusableTextError

STANDARD_INPUT = "-"


def read(
    path: Path, progress: Callable[[str], None] = lambda _: None, name: str | None = None, part: Part = None
) -> Trace:
    """`name` is what messages call the file. Of a Nsight Systems capture, only `part` is read."""
    if str(path) == STANDARD_INPUT and name is None:
        with scratch_folder() as scratch:
            return read(copied(sys.stdin.buffer, scratch), progress, "standard input")
    return _read_or_explain(path, name or str(path), progress, part, is_member=False)


def _read_or_explain(
    path: Path, name: str, progress: Callable[[str], None], part: Part, is_member: bool
) -> Trace:
    progress(f"Reading {Path(name).name}")
    try:
        if path.is_dir():
            raise CaptureError(f"{name} is a folder. Name the captures in it, for instance with a wildcard.")
        if path.exists() and not path.is_file():
            raise CaptureError(f"{name} is not a regular file. Save the capture to a file, and open that.")
        return _read(path, name, progress, part, is_member)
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


def _read(path: Path, name: str, progress: Callable[[str], None], part: Part, is_member: bool) -> Trace:
    def read_member(member: Path, called: str) -> Trace:
        return _read_or_explain(member, called, progress, None, is_member=True)

    with ExitStack() as resources:
        file = CaptureFile(path, name, part, progress, resources, read_member)
        if not file.head.strip():
            raise CaptureError(
                f"{name} is empty. The profiler may have been stopped before it wrote; record again."
            )
        if is_member and recording.recognises(file):
            raise MalformedError("it holds another recording")
        for reader in READERS:
            if reader.recognises(file):
                return reader.read(file)
    raise paste.UnknownTextError(paste.UNKNOWN)
