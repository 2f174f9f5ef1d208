"""A zip or a tar of captures, unpacked into a folder that lasts as long as this process."""

import atexit
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO

from gpuwhy.files import is_export, scratch_folder
from gpuwhy.model.errors import CaptureError, MalformedError
from gpuwhy.readers.plumbing.compression import unpacked, unpacked_limit
from gpuwhy.readers.plumbing.folder import MAX_FILES

_OURS = (b"gpuwhy.json", b"recording.json")  # the first member of a .gpuwhy file
_folders = ExitStack()
_unpacked: dict[tuple[Path, int], Path] = {}
atexit.register(_folders.close)


def _head(path: Path) -> bytes:
    try:
        with unpacked(path, may_be_cut=True) as (stream, _):
            return stream.read(512)
    except (OSError, MalformedError):
        return b""


def is_archive(path: Path) -> bool:
    head = _head(path) if path.is_file() else b""
    return head[257:262] == b"ustar" or (head.startswith(b"PK\3\4") and not head[30:].startswith(_OURS))


def _members(path: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    """Only plain files have content, so no link can lead out of the folder."""
    if _head(path).startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                yield entry.filename, entry.file_size, None if entry.is_dir() else archive.open(entry)
        return
    with unpacked(path) as (stream, _), tarfile.open(fileobj=stream, mode="r|") as tar:
        for member in tar:
            yield member.name, member.size, tar.extractfile(member) if member.isfile() else None


def _unpack(path: Path, folder: Path) -> None:
    left = unpacked_limit(path.stat().st_size)
    for count, (name, size, content) in enumerate(_members(path)):
        if (left := left - size) < 0 or count >= MAX_FILES:
            raise CaptureError(
                f"{path} unpacks to more than the limits for its size. Unpack the captures that you need."
            )
        parts = [
            each
            for each in PurePosixPath(name.replace("\\", "/").replace(":", "_")).parts
            if each.strip("/.")
        ]
        if content and parts and "__MACOSX" not in parts:
            (copy := folder.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
            with copy.open("wb") as file:
                shutil.copyfileobj(content, file, 1 << 20)


def folder_of(path: Path) -> Path:
    """What was packed: below any folders that hold nothing but one other."""
    key = (path.resolve(), path.stat().st_ctime_ns)
    if key not in _unpacked:
        try:
            _unpack(path, folder := _folders.enter_context(scratch_folder()))
        except (
            zipfile.BadZipFile,
            tarfile.TarError,
            zlib.error,
            EOFError,
            RuntimeError,
            ValueError,
            MalformedError,
        ) as error:
            raise CaptureError(
                f"{path} does not unpack: {error}. Copy it again, or unpack it yourself."
            ) from error
        except OSError as error:
            raise CaptureError(
                f"{path} cannot be unpacked: {error.strerror}. Make room, or set GPUWHY_CACHE."
            ) from error
        while len(inside := list(folder.glob("[!.]*"))) == 1 and inside[0].is_dir() and not is_export(folder):
            folder = inside[0]
        if not inside:
            raise CaptureError(f"{path} holds no files. Check that it is the right one.")
        _unpacked[key] = folder
    return _unpacked[key]
