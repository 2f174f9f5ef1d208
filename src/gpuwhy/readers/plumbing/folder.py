"""The captures in a folder, here or wherever fsspec reaches."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpuwhy.files import is_export, scratch_folder
from gpuwhy.model.errors import CaptureError, GpuwhyError

MAX_FILES = 100_000
CAPTURE_SUFFIXES = (".json", ".gz", ".zst", ".sqlite", ".nsys-rep", ".qdrep", ".nvvp", ".nvprof", ".gpuwhy")
_NEEDS_NSYS = (".nsys-rep", ".qdrep", ".qdstrm")


def is_url(path: str | os.PathLike[str]) -> bool:
    return isinstance(path, str) and "://" in path and not Path(path).exists()


@contextmanager
def _reaching(url: str) -> Iterator[Any]:
    try:
        import fsspec
    except ImportError as error:
        raise GpuwhyError(f"Reading {url} needs fsspec. Install gpuwhy with its `cluster` extra.") from error
    try:
        yield fsspec
    except (OSError, ValueError, ImportError) as error:
        raise CaptureError(
            f"{url} cannot be read: {error}. Check the address, and your access to it."
        ) from error


def _listed(folder: str) -> list[str]:
    if is_url(folder):
        with _reaching(folder) as fsspec:
            system, path = fsspec.url_to_fs(folder)
            return [system.unstrip_protocol(each) for each in system.find(path, maxdepth=2)]
    found: list[str] = []
    for parent, folders, names in os.walk(folder):
        exports = [name for name in folders if is_export(Path(parent, name))]
        folders[:] = [name for name in folders if name[0] != "." and parent == folder and name not in exports]
        found += (os.path.join(parent, name) for name in names + exports)  # noqa: PTH118
        if len(found) > MAX_FILES:
            break
    return found


def files_in(folder: str, is_capture: Callable[[str], bool]) -> list[str]:
    """The files in it, or if only its folders hold captures, in those. A report beside its export is left out."""
    paths = [path for path in _listed(folder) if Path(path).name[0] != "."]
    if len(paths) > MAX_FILES:
        raise GpuwhyError(f"{folder} holds over {MAX_FILES:,} files. Name a smaller folder.")
    if not paths:
        raise CaptureError(f"{folder} holds no files, or cannot be read. Check the path.")
    top = min(len(Path(path).parts) for path in paths)
    chosen = {path for path in paths if len(Path(path).parts) == top}
    if is_url(folder):
        is_capture = lambda path: path.endswith(CAPTURE_SUFFIXES)  # noqa: E731
    if (
        len(chosen) < len(paths)
        and not any(map(is_capture, chosen))
        and any(map(is_capture, set(paths) - chosen))
    ):
        chosen = set(paths) - chosen
    return sorted(
        p for p in chosen if not (p.endswith(_NEEDS_NSYS) and p.rpartition(".")[0] + ".sqlite" in chosen)
    )


@contextmanager
def on_disk(path: str) -> Iterator[Path]:
    if not is_url(path):
        yield Path(path)
        return
    with scratch_folder() as scratch:
        with _reaching(path) as fsspec, fsspec.open(path) as source, (scratch / "capture").open("wb") as copy:
            shutil.copyfileobj(source, copy, 1 << 20)
        yield scratch / "capture"
