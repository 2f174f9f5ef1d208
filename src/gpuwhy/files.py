"""Paths: atomic outputs, the cache, and what to call an input."""

import errno
import os
import platform
import re
import signal
import stat
import tempfile
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import platformdirs

from gpuwhy.model.errors import GpuwhyError
from gpuwhy_agent import folders

OWNER_ONLY = 0o600
_CACHED = re.compile(r"[0-9a-f]{32}\.entry|nsys-(blobs-)?[0-9a-f]{32,64}\.sqlite")
_IN_PASSING = re.compile(r"scratch-\w{8}|(\d+-[0-9a-f]{8}|tmp\w{8})\.part|runs")
_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def explaining_errors() -> Iterator[None]:
    """Even asking whether a file exists can fail, as when its name is too long."""
    try:
        yield
    except OSError as error:
        if error.filename is None:
            raise
        step = (
            "Give a shorter name"
            if error.errno == errno.ENAMETOOLONG
            else "Check the path and its permissions"
        )
        raise GpuwhyError(f"Cannot use {error.filename}: {error.strerror}. {step}.") from error


@contextmanager
def _removed_on_signal(partial: Path) -> Iterator[None]:
    def stop(number: int, _: object) -> None:
        partial.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    ours = [number for number in _STOPS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in ours:
            signal.signal(number, stop)
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)


def _sweep(folder: Path, prefix: str) -> None:
    """Remove the parts whose writers were killed outright."""
    for part in folder.glob(f"{prefix}*.part") if os.name == "posix" else ():
        with suppress(OSError, ValueError, OverflowError):
            try:
                os.kill(int(part.name.removeprefix(prefix).partition("-")[0]), 0)
            except ProcessLookupError:
                part.unlink()


def _usual_mode(unused: Path) -> int:
    """What a new file gets there, by the umask or the folder's own rules."""
    unused.touch(exist_ok=False)
    mode = stat.S_IMODE(unused.stat().st_mode)
    unused.unlink()
    return mode


@contextmanager
def atomic_output(path: Path, inputs: Iterable[str] = (), mode: int | None = None) -> Iterator[Path]:
    """A private path that replaces `path` once it is complete. Without `mode`, it gets that file's or the usual one."""
    with explaining_errors():
        exists = path.exists()
    if exists:
        if any(os.path.exists(given) and path.samefile(given) for given in inputs):  # noqa: PTH110
            raise GpuwhyError(
                f"{path} is also an input, and inputs are never overwritten. Choose another name."
            )
        if not path.is_file():
            raise GpuwhyError(f"{path} is not a regular file. Give the name of a file to write.")
    target = path.resolve()
    # A folder can be shared by machines, and a process id means something on one only.
    prefix = f".gpuwhy-{zlib.crc32(f'{platform.node()} {target.name!a}'.encode()):08x}-"
    partial = target.with_name(f"{prefix}{os.getpid()}-{os.urandom(4).hex()}.part")
    try:
        _sweep(target.parent, prefix)
        with _removed_on_signal(partial):
            if mode is None:
                mode = stat.S_IMODE(target.stat().st_mode) if exists else _usual_mode(partial)
            partial.touch(OWNER_ONLY, exist_ok=False)
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            if mode not in (OWNER_ONLY, stat.S_IMODE(partial.stat().st_mode)):  # FAT refuses any change
                partial.chmod(mode)
            partial.replace(target)
    except OSError as error:
        cause = error.strerror or error
        raise GpuwhyError(f"Cannot write {path}: {cause}. Choose another place, or make room.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _holds_only_a_cache(folder: str) -> bool:
    names = os.listdir(folder)  # noqa: PTH208
    return bool(names) and all(_CACHED.fullmatch(name) or _IN_PASSING.fullmatch(name) for name in names)


@cache
def _take_in_entries(outer: Path, folder: Path) -> None:
    """An earlier release left its entries open to others, among the user's own files."""
    for path in (each for each in outer.iterdir() if _CACHED.fullmatch(each.name)):
        with suppress(OSError):
            if path.lstat().st_uid == os.getuid():
                path.replace(folder / path.name)


def _named_cache() -> Path:
    return Path(os.environ.get("GPUWHY_CACHE") or platformdirs.user_cache_dir("gpuwhy")).absolute()


def close_earlier_cache() -> None:
    """It must not stay open to others until a capture is large enough to be cached."""
    with suppress(OSError, GpuwhyError):
        if any(_CACHED.fullmatch(each.name) for each in _named_cache().iterdir()):
            cache_folder()


def cache_folder() -> Path:
    """Only its owner can read it."""
    given = os.environ.get("GPUWHY_CACHE")
    folder = outer = _named_cache()
    try:
        folder = Path(folders.private(str(outer), _holds_only_a_cache if given else lambda _: True))
        if folder != outer:
            _take_in_entries(outer, folder)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        message = (
            f"Cannot use the cache folder {folder}: {error.strerror}. Set GPUWHY_CACHE to a writable one."
        )
        raise GpuwhyError(message) from error
    return folder


def scratch_parent() -> Path | None:
    """Where large temporary files go: in the cache, since /tmp is often RAM."""
    try:
        return cache_folder()
    except GpuwhyError:
        return None


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(
        prefix="scratch-", dir=scratch_parent(), ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


def as_text(path: str | os.PathLike[str]) -> str:
    """A name that can be stored and shown, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def without_credentials(text: str) -> str:
    """Each URL in it loses its user, its password and its query."""
    return re.sub(r"(?<=://)(?:[^/\s]*@)?([^?\s]*)(?:\?\S*)?", r"\1", text)


def is_export(path: Path) -> bool:
    """Whether this is a folder that stands for one capture: nsys's tables, in Parquet or Arrow."""
    return any(os.path.isfile(path / f"StringIds.{kind}") for kind in ("parquet", "arrow"))  # noqa: PTH113
