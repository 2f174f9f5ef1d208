"""What a reader is, and the file that it is given."""

import io
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Protocol

from gpuwhy.files import scratch_folder
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Source, Trace
from gpuwhy.readers.plumbing import database
from gpuwhy.readers.plumbing.compression import unpacked
from gpuwhy.store.blocks import BlockFile

HEAD_BYTES = 1 << 20


def copied(stream: IO[bytes], folder: Path) -> Path:
    with (folder / "capture").open("wb") as plain:
        shutil.copyfileobj(stream, plain, 1 << 20)
    return folder / "capture"


class CaptureFile:
    """A file's content, whatever it is compressed with. What it opens stays open as long as `resources`."""

    def __init__(
        self,
        path: Path,
        name: str,
        progress: Callable[[str], None],
        resources: ExitStack,
        read_member: Callable[[Path, str], Trace],
        spool: BlockFile | None = None,
    ) -> None:
        self.name = name  # what messages call it
        self.spool = spool  # for the rows, if they are too many to hold and the reader can
        self.progress = progress
        self.read_member = read_member  # for a capture that was packed inside this one
        self._path, self._resources = path, resources
        with unpacked(path, may_be_cut=True) as (stream, self._is_packed):
            self.head: bytes = stream.read(HEAD_BYTES)

    @contextmanager
    def stream(self, may_be_cut: bool = False) -> Iterator[io.BufferedReader]:
        with unpacked(self._path, may_be_cut) as (stream, _):
            yield stream

    @cached_property
    def plain_path(self) -> Path:
        """The content as a file on disk, for the libraries and tools that need one."""
        if not self._is_packed:
            return self._path
        with self.stream() as stream:
            return copied(stream, self._resources.enter_context(scratch_folder()))

    @property
    def is_database(self) -> bool:
        return self.head.startswith(database.MAGIC)

    @cached_property
    def database(self) -> database.Database:
        return self._resources.enter_context(database.open_database(self.plain_path))

    def labelled(self, trace: Trace, format_name: str) -> Trace:
        return replace(trace, sources=[Source(self.name, format_name)])


class Reader(Protocol):
    """A module with these two functions."""

    def recognises(self, file: CaptureFile) -> bool:
        """Whether the content shows this format. A file's name says nothing."""

    def read(self, file: CaptureFile) -> Trace:
        """The Trace, with its source."""
