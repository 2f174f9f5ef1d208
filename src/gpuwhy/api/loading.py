"""From files to a run, through the cache."""

import os
import threading
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.health.clocks import on_one_clock
from gpuwhy.analysis.job.alignment import Job
from gpuwhy.analysis.loops.discovery import LoopChoice
from gpuwhy.analysis.run import Run
from gpuwhy.answers import job as jobs
from gpuwhy.api import inputs
from gpuwhy.files import as_text
from gpuwhy.frameworks.interpret import interpreted
from gpuwhy.model.canonical import identity, merged
from gpuwhy.model.errors import CaptureError, ForeignFileError, TextError
from gpuwhy.model.explanations import JobFacts, Member
from gpuwhy.model.pieces import Lead, MarkerSignature
from gpuwhy.model.records import replace
from gpuwhy.model.startup import CallId
from gpuwhy.model.trace import Content, Notice, Source, Trace
from gpuwhy.store import blocks, cache, entries
from gpuwhy.store.cache import Result

if TYPE_CHECKING:
    from gpuwhy.readers.plumbing.pieces import Pieces


class Choices(NamedTuple):
    device: int | None = None
    iterations: int | None = None
    iteration_range: str | None = None
    job: JobFacts | None = None  # for one rank, of the job that it is a part of
    loop: int | None = None
    likely: MarkerSignature | None = None  # for one stretch of a long capture, its loop's
    is_piece: bool = False
    is_later: bool = False  # the run began before it
    startup: list[CallId] | None = None  # of the whole run
    lead: Lead | None = None

    @property
    def of_loop(self) -> LoopChoice:
        return LoopChoice(
            self.iterations, self.iteration_range, self.loop, self.likely, self.is_piece, self.lead
        )


def _size_and_date(path: Path) -> tuple[int, int]:
    try:
        return path.stat().st_size, path.stat().st_ctime_ns
    except OSError:
        return 0, 0


class InputFile:
    """One file, with the name that the user knows it by. It is read now, unless it has been before."""

    def __init__(
        self, path: Path, name: str, on_progress: Callable[[str], None], trace: Trace | None = None
    ) -> None:
        self.path, self._name, self._on_progress = path, name, on_progress
        self._opened_as = _size_and_date(path)
        self.size_bytes = self._opened_as[0]
        self._is_whole_file, self._max_events = trace is None, blocks.max_events()
        if trace is not None:
            self._content = trace
        key = self._stored_under
        known = cache.recall(("format", key), tuple[str, bool]) if key else None
        self.source = Source(name, known[0]) if known else self.head.sources[0]
        self.is_long = known[1] if known else self.pieces is not None
        if self._stored_under and not known:
            cache.note(("format", key), (self.source.format, self.is_long))

    @cached_property
    def _content_key(self) -> str | None:
        key = cache.key_of(self.path) if self._is_whole_file else None
        return key and f"{key} in pieces from {self._max_events}"

    @property
    def key(self) -> str | None:
        """None if the file has changed since it was opened, since what was read is then not what it holds."""
        key = self._content_key
        return key if _size_and_date(self.path) == self._opened_as else None

    @property
    def _stored_under(self) -> str | None:
        return self.key if self.size_bytes >= entries.CACHED_FROM_BYTES else None

    @property
    def identity(self) -> str:
        key = self._stored_under
        if not (found := key and cache.recall(("identity", key), str)):
            found = identity(self.trace)
            if key:
                cache.note(("identity", key), found)
        return found

    @cached_property
    def _content(self) -> "Trace | Pieces":
        key = self._stored_under
        if key and (stored := cache.stored_trace(key)):
            return self._named(stored)
        from gpuwhy.readers.plumbing.pieces import Pieces

        if key and (spooled := blocks.stored(key, self._max_events)):
            return Pieces(spooled[0], self._named(spooled[1]))
        from gpuwhy.readers.load import STANDARD_INPUT, read

        spool, name = blocks.BlockFile(self._max_events), None if self._name == STANDARD_INPUT else self._name
        trace = read(self.path, self._on_progress, name, spool)
        if (key := self._stored_under) and spool.index.blocks:
            spool.keep(key, trace)
        elif key:  # it is stored while the command goes on
            threading.Thread(target=cache.keep_trace, args=(key, trace)).start()
        return Pieces(spool, trace) if spool.index.blocks else trace

    def _named(self, stored: Trace) -> Trace:
        return replace(stored, sources=[Source(self._name, stored.sources[0].format)])

    @property
    def pieces(self) -> "Pieces | None":
        """If it has so many events that they were put on disk."""
        return None if isinstance(self._content, Trace) else self._content

    @property
    def head(self) -> Trace:
        """It has the lists, but perhaps no events."""
        return self._content if isinstance(self._content, Trace) else self._content.head

    @cached_property
    def trace(self) -> Trace:
        """As it was recorded, before `frameworks` has said what its names mean."""
        return self._content if isinstance(self._content, Trace) else self._content.whole()


class Loaded:
    """The files of one run, and the results that are kept for them."""

    def __init__(self, files: list[InputFile], choices: Choices, on_progress: Callable[[str], None]) -> None:
        self.files, self.choices, self.on_progress = files, choices, on_progress
        self.sources = [file.source for file in files]
        self.paths = [str(file.path) for file in files]  # all that was read, which no output may replace
        self.notices: list[Notice] = []
        # Files that do not belong together, or a GPU that they lack, are refused here and not on first use.
        self.is_long = len(files) == 1 and files[0].is_long
        self.remembered("opens", bool, self._opens)

    def _opens(self) -> bool:
        if self.is_long:
            return bool(Run(Activity(self.files[0].head), self.choices.device, self.choices.of_loop))
        return bool(self._alone)

    def remembered(
        self, what: object, kind: type[Result], compute: Callable[[], Result], choices: Choices | None = None
    ) -> Result:
        """`choices` are those that it depends on, if not all."""
        if sum(file.size_bytes for file in self.files) < entries.CACHED_FROM_BYTES:
            return compute()
        keys = [file.key for file in self.files]
        if not all(keys):
            return compute()
        if (result := cache.recall((keys, choices or self.choices, what), kind)) is None:
            result = compute()
            if all(file.key for file in self.files):
                cache.note((keys, choices or self.choices, what), result)
        return result

    @cached_property
    def recorded(self) -> Trace:
        return merged([file.trace for file in self.files])

    @cached_property
    def _alone(self) -> Run:
        """The run, before its GPUs are set beside each other."""
        choices = self.choices
        return Run(
            Activity(
                on_one_clock(interpreted(self.recorded)), is_later=choices.is_later, startup=choices.startup
            ),
            choices.device,
            choices.of_loop,
            choices.job,
        )

    @cached_property
    def job(self) -> Job | None:
        return None if self.choices.job else jobs.of_capture(self._alone.activity, self.choices.of_loop)

    @cached_property
    def run(self) -> Run:
        if (job := self.job) is None:
            return self._alone
        device = self.choices.device
        if device is None and (job.facts.straggler or job.facts.member == Member.RANK):
            device = job.summaries[job.focus].gpu
        return Run(self._alone.activity, device, self.choices.of_loop, job.facts)

    def analysed(self, with_tree: bool = False) -> Run:
        """The run, with the analysis that every command needs."""
        run = self.run
        self.on_progress("Finding iterations and waits")
        run.prepare(with_tree)
        return run


def _in_collection(path: str, on_progress: Callable[[str], None]) -> tuple[list[InputFile], list[Notice]]:
    found, unusable, notices = [], [], []
    for name, place in inputs.members(path).items():
        try:
            found.append(InputFile(Path(place), name, on_progress))
        except (ForeignFileError, TextError) as error:  # notes, logs, and other files that no profiler wrote
            unusable += [error] if isinstance(error, TextError) else []
            notices += inputs.left_out(name, place, error)
    if unusable and not any(each.trace.holds(Content.TIMELINE | Content.ENGINE) for each in found):
        raise unusable[0]
    if not found:
        raise CaptureError(f"{path} holds no capture. {notices[0].text if notices else 'Check the path.'}")
    return found, notices


def load(
    paths: Iterable[str | os.PathLike[str]], choices: Choices, on_progress: Callable[[str], None]
) -> Loaded:
    """A folder or an archive stands for the captures in it, and a capture counts once, in whatever forms it comes."""
    files: dict[str, InputFile] = {}
    left_out: list[Notice] = []
    for path in (named := list(dict.fromkeys(os.fspath(each) for each in paths))):
        if "://" not in path and inputs.is_collection(path):
            members, notices = _in_collection(path, on_progress)
            files |= {each.source.path: each for each in members}
            left_out += notices
        else:
            files[as_text(Path(path))] = InputFile(Path(path), as_text(Path(path)), on_progress)
    identities = {name: file.identity for name, file in files.items()} if len(files) > 1 else {}
    repeats = inputs.twins(identities, {name: str(file.path) for name, file in files.items()})
    loaded = Loaded([file for name, file in files.items() if name not in repeats], choices, on_progress)
    loaded.notices = [*left_out, *inputs.notices_of(repeats.items())]
    loaded.paths = [*named, *(str(file.path) for file in files.values())]
    return loaded
