"""The source files that may be shown: those saved with a capture, and those under folders that the user named.

A path in a capture is only ever compared with this list. It is never opened.
"""

import codecs
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from gpuwhy.files import explaining_errors
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.trace import SourceFile
from gpuwhy_agent.commands import MASK

MAX_FILES = 100_000
MAX_FILE_BYTES = 8 << 20
SUFFIXES = frozenset(".py .pyx .cu .cuh .c .cc .cpp .cxx .h .hh .hpp .hxx .inl .hip .m .jl .f90 .rs".split())
_SKIPPED = frozenset(["node_modules", "__pycache__", "site-packages", "dist-packages"])


def _parts(path: str) -> list[str]:
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".", "..")]


def decoded(raw: bytes) -> str:
    """Text with the line numbers that a compiler gives it, however it was saved."""
    try:
        text = raw.decode(
            "utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        )
    except UnicodeDecodeError:
        text = raw.decode("latin-1")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _walk(folder: Path) -> Iterator[tuple[str, Path]]:
    root = folder.resolve()
    if root.is_file():
        yield folder.name, root
    for parent, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _SKIPPED)
        for path in (Path(parent, name) for name in sorted(names)):
            if path.suffix.lower() in SUFFIXES and path.is_file() and path.resolve().is_relative_to(root):
                yield path.relative_to(root).as_posix(), path


class SourceTree:
    def __init__(self, saved: Sequence[SourceFile], folders: Sequence[Path]) -> None:
        self._saved = {file.path: file for file in saved}
        self._files: dict[str, SourceFile] = {}
        self._texts: dict[Path, str] = {}
        self._local: dict[str, Path] = {}
        for folder in folders:
            with explaining_errors():
                exists = folder.exists()
            if not exists:
                raise GpuwhyError(f"The source folder {folder} does not exist. Check the path.")
            for name, path in _walk(folder):
                taken = self._local.get(name, path) != path
                self._local[f"{folder.resolve().name}/{name}" if taken else name] = path
                if len(self._local) > MAX_FILES:
                    raise GpuwhyError(
                        f"{folder} holds over {MAX_FILES:,} source files. Name a smaller folder."
                    )
        # Where a folder holds a saved file too, the saved text is the one whose lines were recorded.
        local = _by_file_name(list(self._local))
        self._twins = {path: found[0] for path in self._saved if (found := _matches(path, local))}
        twins = set(self._twins.values())
        self.paths = [*self._saved, *(name for name in self._local if name not in twins)]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        return _by_file_name(self.paths)

    def find(self, path: str) -> list[str]:
        """The files that a path from another machine may mean."""
        return [path] if path in self._saved else _matches(path, self._by_name)

    def on_disk(self, path: str) -> Path | None:
        return self._local.get(self._twins.get(path, path))

    def _read(self, path: Path) -> str:
        if path not in self._texts:
            try:
                self._texts[path] = (
                    decoded(path.read_bytes()) if path.stat().st_size <= MAX_FILE_BYTES else ""
                )
            except OSError:
                self._texts[path] = ""
        return self._texts[path]

    def file(self, path: str) -> SourceFile:
        """A folder's file stands in for the saved one if that is a part of it."""
        if path not in self._files:
            saved, local = self._saved.get(path), self.on_disk(path)
            text = self._read(local) if local else ""
            is_local = saved is None or (local is not None and _is_taken_from(saved, text))
            self._files[path] = SourceFile(path, text) if is_local else self._saved[path]
        return self._files[path]

    def text(self, path: str) -> str:
        return self.file(path).text

    def differs_from_saved(self, path: str) -> bool:
        return self.on_disk(path) is not None and self.file(path) is self._saved.get(path)


def _is_masked_from(saved: str, line: str) -> bool:
    first, *rest = saved.split(MASK)
    return line.startswith(first) and line.endswith(rest[-1]) if rest else line == saved


def _is_taken_from(saved: SourceFile, text: str) -> bool:
    """A digest would be simpler, but a masked password could be guessed from it."""
    kept, lines = saved.text.split("\n"), text.split("\n")
    return len(kept) == len(lines) and all(
        _is_masked_from(ours.rstrip(), line.rstrip()) or saved.lacks(number)
        for number, (ours, line) in enumerate(zip(kept, lines, strict=True), 1)
    )


def _by_file_name(paths: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for path in paths:
        found.setdefault("".join(_parts(path)[-1:]), []).append(path)
    return found


def _matches(path: str, by_name: dict[str, list[str]]) -> list[str]:
    """Of the files whose path ends this one, or is ended by it, those that share the most."""
    wanted, scores = _parts(path), {}
    for candidate in by_name.get("".join(wanted[-1:]), []):
        parts = _parts(candidate)
        shared = min(len(parts), len(wanted))
        if parts[-shared:] == wanted[-shared:]:
            scores[candidate] = (shared, parts == wanted)
    return [candidate for candidate, score in scores.items() if score == max(scores.values())]
