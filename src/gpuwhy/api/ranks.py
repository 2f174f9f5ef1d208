"""Report on a folder with a capture for each rank. Each is analysed alone, and only small results travel."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import msgspec

from gpuwhy.analysis.job.rank_summary import RankSummary
from gpuwhy.analysis.run import Run
from gpuwhy.answers.job import RankTotals, of_files, totals_of, with_ranks, with_totals
from gpuwhy.api import inputs
from gpuwhy.api.capture import Capture, PathLike
from gpuwhy.api.loading import Choices, InputFile, Loaded
from gpuwhy.api.opening import open as open_capture
from gpuwhy.api.results import Report
from gpuwhy.api.workers import workers
from gpuwhy.files import explaining_errors, without_credentials
from gpuwhy.model.canonical import identity
from gpuwhy.model.errors import CaptureError, ForeignFileError, GpuwhyError, OtherFormatError, TextError
from gpuwhy.model.ranks import Failure
from gpuwhy.model.records import replace
from gpuwhy.model.report import ReportData
from gpuwhy.model.trace import Content
from gpuwhy.readers.plumbing import folder as folders


class _Outcome(msgspec.Struct):
    """With neither a summary nor an error, the file has no timeline."""

    summary: RankSummary | None = None
    totals: RankTotals | None = None
    report: ReportData | None = None
    identity: str = ""
    is_cut: bool = False
    error: str | None = None
    is_foreign: bool = False
    is_other_format: bool = False


def _summarised(run: Run) -> _Outcome:
    if not run.trace.holds(Content.TIMELINE):
        return _Outcome()
    is_cut = any(each.id == "cut-short" for each in run.trace.notices)
    return _Outcome(run.rank_summary(), totals_of(run), identity=identity(run.trace), is_cut=is_cut)


def _analyse(choices: Choices, window: str | tuple[int, int] | None, source: list[Path], task: str) -> bytes:
    """A rank's summary, or with a window its whole report. This is what workers run. A task is a name and a place."""
    path, _, place = task.partition("\0")
    try:
        with folders.on_disk(place) as local:
            loaded = Loaded([InputFile(local, path, lambda _: None)], choices, lambda _: None)
            if window is not None:
                return msgspec.msgpack.encode(_Outcome(report=Capture(loaded, source).report(window)._data))
            outcome = loaded.remembered("rank", _Outcome, lambda: _summarised(loaded.run))
    except (ForeignFileError, TextError) as error:
        outcome = _Outcome(
            error=str(error), is_foreign=True, is_other_format=isinstance(error, OtherFormatError)
        )
    except GpuwhyError as error:
        outcome = _Outcome(error=str(error) if path in str(error) else f"{path}: {error}")
    except MemoryError:
        outcome = _Outcome(error=f"{path} needs more memory than its worker has. Use fewer --jobs.")
    return msgspec.msgpack.encode(outcome)


def _decoded(path: str, result: bytes | None) -> _Outcome:
    died = _Outcome(error=f"{path} ended its worker, perhaps for lack of memory. Try it alone.")
    return msgspec.msgpack.decode(result, type=_Outcome) if result else died


def _without_cut_ranks(outcomes: dict[str, _Outcome]) -> dict[str, _Outcome]:
    """Beside whole ranks, one that is cut short would look idle and late."""
    if all(each.is_cut for each in outcomes.values() if each.summary):
        return outcomes
    return {
        path: _Outcome(error=f"{path} is cut short. Open it alone to see its whole events.")
        if each.is_cut
        else each
        for path, each in outcomes.items()
    }


def places_in(folder: PathLike) -> dict[str, str]:
    """Where each file is, by the name that a report gives it."""
    return {
        without_credentials(name): place for name, place in inputs.members(folder, is_absolute=True).items()
    }


@explaining_errors()
def report_ranks(
    folder: PathLike,
    *,
    cluster: str | None = None,
    jobs: int | None = None,
    window: str | tuple[int, int] = "all",
    iterations: int | None = None,
    iteration_range: str | None = None,
    loop: int | None = None,
    source: Sequence[PathLike] = (),
    progress: Callable[[str], None] | None = None,
) -> Report:
    """Report on a folder, or an fsspec URL, with a capture for each rank. `cluster` is a Dask scheduler's address."""
    on_progress, choices = progress or (lambda _: None), Choices(None, iterations, iteration_range, loop=loop)
    places = places_in(folder)
    if cluster and Path(folder).is_file():
        raise GpuwhyError(f"A cluster's workers cannot see inside {folder}. Unpack it where they all can.")
    paths, tasks = list(places), {name: f"{name}\0{place}" for name, place in places.items()}
    outcomes: dict[str, _Outcome] = {}
    with workers(cluster, jobs) as run:
        for task, result in run(partial(_analyse, choices, None, []), list(tasks.values())):
            path = task.partition("\0")[0]
            outcomes[path] = _decoded(path, result)
            on_progress(f"Analysed {len(outcomes):,} of {len(paths):,} files")
        outcomes = _without_cut_ranks(outcomes)
        repeats = inputs.twins(
            {path: outcomes[path].identity for path in paths if outcomes[path].summary}, places
        )
        found = {
            path: each.summary for path, each in outcomes.items() if each.summary and path not in repeats
        }
        # A file that is named like the ranks is a damaged one, whatever it holds.
        suffixes = tuple({Path(path).suffix for path in found} & set(folders.CAPTURE_SUFFIXES))
        failures = [
            Failure(path, without_credentials(error))
            for path in paths
            if (error := outcomes[path].error)
            and (
                not outcomes[path].is_foreign
                or (path.endswith(suffixes) and not outcomes[path].is_other_format)
            )
        ]
        if not found and failures:
            raise CaptureError(f"No capture in {folder} can be read. {failures[0].error}")
        if len(found) + len(failures) < 2 and not folders.is_url(
            folder
        ):  # the parts of one run, such as trtexec's
            return open_capture(
                folder, iterations=iterations, iteration_range=iteration_range, loop=loop, source=source
            ).report(window)
        if not found:
            raise CaptureError(f"{folder} holds no capture with a timeline. Check the address.")
        job = of_files(found, [each.path for each in failures])
        on_progress("Pricing fixes")
        (_, result), *_ = run(
            partial(
                _analyse, choices._replace(job=job.facts), window, [Path(each).absolute() for each in source]
            ),
            [tasks[path := job.entries[job.focus][1]]],
        )
    if (own := _decoded(path, result)).report is None:
        raise GpuwhyError(own.error)
    failed = {each.path for each in failures}
    totals = [each for _, path, _ in job.entries if (each := outcomes[path].totals)]
    passed_over = [path for path in paths if not outcomes[path].summary and path not in failed]
    data = with_ranks(with_totals(own.report, job, totals), job, failures, passed_over)
    return Report(replace(data, notices=[*inputs.notices_of(repeats.items()), *data.notices]))
