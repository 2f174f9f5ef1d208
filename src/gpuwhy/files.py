"""Paths: atomic outputs, the cache, and what to call an input."""

import os
import platform
import secrets
import signal
import stat
import tempfile
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from gpuwhy.model.errors import GpuwhyError

_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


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


@contextmanager
def atomic_output(path: Path, inputs: Iterable[str] = ()) -> Iterator[Path]:
    """A temporary path that replaces `path` once it is complete."""
    if path.exists():
        if any(Path(given).exists() and path.samefile(given) for given in inputs):
            raise GpuwhyError(
                f"{path} is also an input, and inputs are never overwritten. Choose another name."
            )
        if not path.is_file():
            raise GpuwhyError(f"{path} is not a regular file. Give the name of a file to write.")
    target = path.resolve()
    # A folder can be shared by machines, and a process id means something on one only.
    prefix = f".gpuwhy-{zlib.crc32(f'{platform.node()} {target.name!a}'.encode()):08x}-"
    partial = target.with_name(f"{prefix}{os.getpid()}-{secrets.token_hex(4)}.part")
    try:
        _sweep(target.parent, prefix)
        with _removed_on_signal(partial):
            mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
            partial.touch(0o666 if mode is None else 0o600, exist_ok=False)
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            if mode is not None:
                partial.chmod(mode)
            partial.replace(target)
    except OSError as error:
        cause = error.strerror or error
        raise GpuwhyError(f"Cannot write {path}: {cause}. Choose another place, or make room.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def cache_folder() -> Path:
    folder = Path(os.environ.get("GPUWHY_CACHE") or platformdirs.user_cache_dir("gpuwhy")).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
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


def is_export(path: Path) -> bool:
    """Whether this is a folder that stands for one capture: nsys's tables, in Parquet or Arrow."""
    return any(os.path.isfile(path / f"StringIds.{kind}") for kind in ("parquet", "arrow"))  # noqa: PTH113
