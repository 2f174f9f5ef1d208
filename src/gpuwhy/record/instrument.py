"""Write an instrumented copy of a source tree."""

import codecs
import os
import shutil
import stat
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from msgspec import Struct

from gpuwhy.files import atomic_output
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.record import native
from gpuwhy.record.macros import Barred
from gpuwhy.source.tree import MAX_FILE_BYTES, MAX_FILES, decoded

HEADER = "gpuwhy_ranges.h"
_SUFFIXES = frozenset(".cu .cuh .c .cc .cpp .cxx .h .hh .hpp .hxx .inl".split())


class Tally(Struct):
    files: int = 0
    functions: int = 0
    loops: int = 0
    barred: int = 0
    unparsed: list[str] = []


def _entries(source: Path, output: Path) -> Iterator[tuple[Path, Path]]:
    """CMake's own files are left out, since they would build the original."""
    if source.is_file():
        yield source, Path(source.name)
    for parent, folders, names in os.walk(source):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        folders[:] = sorted(
            n
            for n in folders
            if (n[0] != "." or n == ".deps")
            and n != "CMakeFiles"
            and Path(parent, n).resolve() != output.resolve()
        )
        for path in (Path(parent, name) for name in sorted(names + links) if name != "CMakeCache.txt"):
            yield path, path.relative_to(source)


def _check(source: Path, output: Path) -> None:
    if not source.exists():
        raise GpuwhyError(f"{source} does not exist. Check the path.")
    if source.resolve().is_relative_to(output.resolve()):
        raise GpuwhyError(
            f"{output} holds the sources, and inputs are never overwritten. Choose a new folder."
        )
    if output.exists() and not (
        output.is_dir() and ((output / HEADER).exists() or not any(output.iterdir()))
    ):
        raise GpuwhyError(
            f"{output} exists, and is not from `gpuwhy instrument`. Choose a new or empty folder."
        )


def _is_code(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and path.is_file() and path.stat().st_size <= MAX_FILE_BYTES


def _content(path: Path, name: Path, barred: Barred, tally: Tally) -> bytes:
    raw = path.read_bytes()
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raw = decoded(raw).encode()
    if HEADER.encode() in raw[:200]:
        raise GpuwhyError(f"{path} is instrumented already. Name the original sources.")
    done = native.instrument(raw, name.as_posix(), "../" * (len(name.parts) - 1) + HEADER, barred)
    tally.files += bool(done.functions)
    tally.functions += done.functions
    tally.loops += done.loops
    tally.barred += done.barred
    tally.unparsed += [f"{name.as_posix()}:{line}" for line in done.unparsed]
    return done.text


def instrument_tree(source: Path, output: Path) -> Tally:
    """Other files are copied as they are, so that the copy builds as the original does."""
    tally = Tally()
    try:
        _check(source, output)
        entries = [(path, name) for path, name in _entries(source, output) if name.name != HEADER]
        if len(entries) > MAX_FILES:
            raise GpuwhyError(f"{source} holds over {MAX_FILES:,} files. Name a smaller folder.")
        if not any(path.suffix.lower() in _SUFFIXES for path, _ in entries):
            raise GpuwhyError(
                f"{source} has no C, C++ or CUDA files. `gpuwhy run` instruments Python by itself."
            )
        barred = Barred(path.read_bytes() for path, _ in entries if _is_code(path))
        output.mkdir(parents=True, exist_ok=True)
        with atomic_output(output / HEADER) as partial:
            partial.write_bytes(files("gpuwhy.record").joinpath(HEADER).read_bytes())
        for path, name in entries:
            copy = output / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if copy.is_symlink():
                copy.unlink()
            if path.is_symlink() and not path.is_file():
                copy.symlink_to(path.resolve())
            elif path.is_file():
                with atomic_output(copy, [str(path)], stat.S_IMODE(path.stat().st_mode)) as partial:
                    if _is_code(path):
                        partial.write_bytes(_content(path, name, barred, tally))
                    else:  # with its date, so that make finds old objects out of date
                        shutil.copyfile(path, partial)
                        os.utime(partial, ns=(path.stat().st_atime_ns, path.stat().st_mtime_ns))
    except OSError as error:
        raise GpuwhyError(
            f"Cannot copy {error.filename}: {error.strerror}. Check its permissions."
        ) from error
    return tally
