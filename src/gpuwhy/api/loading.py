"""From files to an analysed run, through the cache."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from gpuwhy.analysis.run import Run
from gpuwhy.cache import snapshot, store
from gpuwhy.model.canonical import merged
from gpuwhy.model.errors import CaptureError, GpuwhyError
from gpuwhy.model.trace import Source, Trace

CACHED_FROM_BYTES = 1 << 20  # anything smaller is read again in a moment
Result = TypeVar("Result")


class Choices(NamedTuple):
    device: int | None = None
    iterations: int | None = None
    iteration_range: str | None = None
    part: tuple[int, int] | None = None  # where the format allows, only this stretch is read


def _keep(entry: Path, pieces: list[bytes | memoryview]) -> None:
    store.write(entry, pieces)
    store.trim(entry)


class Loaded:
    """Files, each with the name that the user knows it by. They are read now, unless they have been before."""

    def __init__(
        self,
        files: list[tuple[Path, str]],
        choices: Choices,
        tell: Callable[[str], None],
        run: Run | None = None,
        probes: Iterable["Loaded"] = (),
    ) -> None:
        self.files, self.choices, self.tell = files, choices, tell
        self._is_stored = False
        self._probes = {each.files[0][0]: each for each in probes}  # some of the files, each opened alone
        self._before = self._signature()
        self._keys = self._content_keys() if run is None else None
        known = self._recall("formats", list[str])
        if run is not None:
            self.run = run
        self._formats = known or [source.format for source in self.run.trace.sources]
        if known is None:
            self._note("formats", self._formats)

    @property
    def sources(self) -> list[Source]:
        if self._keys is None:
            return self.run.trace.sources
        return [Source(name, each) for (_, name), each in zip(self.files, self._formats, strict=True)]

    def _signature(self) -> list[tuple[int, int]] | None:
        try:
            return [(path.stat().st_size, path.stat().st_ctime_ns) for path, _ in self.files]
        except OSError:
            return None

    def _content_keys(self) -> list[str] | None:
        """None where the cache is of no use. A file that cannot be read gets its error from its reader."""
        paths = [path for path, _ in self.files]
        if (
            not (self._before and store.limit_bytes())
            or sum(size for size, _ in self._before) < CACHED_FROM_BYTES
        ):
            return None
        with suppress(OSError, GpuwhyError), ThreadPoolExecutor() as pool:
            return list(pool.map(store.content_key, paths)) if all(path.is_file() for path in paths) else None
        return None

    def _entry(self, what: object) -> Path:
        return store.entry(self._keys, self.choices, what)

    def _recall(self, what: object, kind: type[Result]) -> Result | None:
        raw = store.read(self._entry(what)) if self._keys else None
        return None if raw is None else msgspec.msgpack.decode(raw, type=kind)

    def _note(self, what: object, result: object) -> None:
        if self._keys:
            with suppress(OverflowError):  # a sum of absurd times
                store.write(self._entry(what), [msgspec.msgpack.encode(result)])

    def remembered(self, what: object, kind: type[Result], compute: Callable[[], Result]) -> Result:
        if (result := self._recall(what, kind)) is None:
            self._note(what, result := compute())
            if self._keys:
                store.trim()
        return result

    def _read(self, path: Path, name: str) -> Trace:
        probe = self._probes.pop(path, None)
        if probe and probe._signature() == probe._before:
            return replace(probe.run.trace, sources=[Source(name, probe._formats[0])])
        from gpuwhy.readers.load import STANDARD_INPUT, read

        return read(path, self.tell, None if name == STANDARD_INPUT else name, self.choices.part)

    @cached_property
    def run(self) -> Run:
        if self._keys and store.is_sound(entry := self._entry("run")):
            with suppress(OSError):  # it was trimmed just now
                run: Run = snapshot.unpack(entry)
                names = [
                    replace(each, path=name)
                    for each, (_, name) in zip(run.trace.sources, self.files, strict=True)
                ]
                run.trace.sources[:], self._is_stored = names, True
                return run
        trace = merged([self._read(path, name) for path, name in self.files])
        if self._signature() != self._before:
            self._keys = None  # what was read is not what the keys stand for
        return Run(trace, *self.choices[:3])

    def analysed(self) -> Run:
        """The run, with the analysis that every command needs. That is stored while the command goes on."""
        run = self.run
        self.tell("Finding iterations and waits")
        run.prepare()
        if self._keys and not self._is_stored:
            self._is_stored, pieces = True, snapshot.pack(run)
            if store.has_room(sum(map(len, pieces))):
                entry = self._entry("run")
                threading.Thread(target=_keep, args=(entry, pieces)).start()
        return run


def _captures_in(folder: str, choices: Choices, tell: Callable[[str], None]) -> list[Loaded]:
    """Notes and other files that no profiler wrote are passed over."""
    from gpuwhy.readers.folder import files_in
    from gpuwhy.readers.load import ForeignFileError

    found = []
    for path in files_in(folder):
        with suppress(ForeignFileError):
            found.append(Loaded([(Path(path), path)], Choices(part=choices.part), tell))
    if not found:
        raise CaptureError(f"{folder} holds no capture. Check the path.")
    return found


def load(paths: Iterable[str | os.PathLike[str]], choices: Choices, tell: Callable[[str], None]) -> Loaded:
    """A folder stands for the captures in it, and a file that is named twice counts once."""
    named, probes = list[Path](), list[Loaded]()
    for path in (os.fspath(given) for given in paths):
        found = _captures_in(path, choices, tell) if Path(path).is_dir() else []
        named += [each.files[0][0] for each in found] or [Path(path)]
        probes += found
    once = {os.path.realpath(path): path for path in named}
    return Loaded([(path, str(path)) for path in once.values()], choices, tell, probes=probes)
