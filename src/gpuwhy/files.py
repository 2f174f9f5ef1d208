"""Where gpuwhy writes: atomic outputs, and the cache."""

import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from gpuwhy.model.errors import GpuwhyError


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
    partial = target.with_name(f".gpuwhy-{secrets.token_hex(6)}.part")
    try:
        partial.touch(exist_ok=False)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        cause = error.strerror or error
        raise GpuwhyError(f"Cannot write {path}: {cause}. Choose another place, or make room.") from error
    finally:
        if partial.exists():
            partial.unlink()


def cache_folder() -> Path:
    folder = Path(os.environ.get("GPUWHY_CACHE") or platformdirs.user_cache_dir("gpuwhy"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        message = (
            f"Cannot use the cache folder {folder}: {error.strerror}. Set GPUWHY_CACHE to a writable one."
        )
        raise GpuwhyError(message) from error
    return folder


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder for large temporary files. It is in the cache, since /tmp is often RAM."""
    try:
        parent = cache_folder()
    except GpuwhyError:
        parent = None
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)
