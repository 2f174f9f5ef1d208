"""Report on a folder with a capture for each rank. Each is analysed alone, and only small results travel."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import msgspec

from gpuwhy.analysis.job.rank_summary import RankSummary
from gpuwhy.analysis.run import Run
from gpuwhy.answers.job import RankTotals, of_files, totals_of, with_ranks, with_totals
from gpuwhy.api.capture import Capture, PathLike
from gpuwhy.api.capture import open as open_capture
from gpuwhy.api.loading import Choices, InputFile, Loaded
from gpuwhy.api.results import Report
from gpuwhy.api.workers import workers
from gpuwhy.model.errors import CaptureError, ForeignFileError, ForeignJsonError, GpuwhyError
from gpuwhy.model.ranks import Failure
from gpuwhy.model.report import ReportData
from gpuwhy.model.trace import Content
from gpuwhy.readers.plumbing import folder as folders

_CAPTURE_SUFFIXES = (".json", ".gz", ".zst", ".sqlite", ".nsys-rep", ".qdrep", ".nvvp", ".nvprof", ".gpuwhy")


class _Outcome(msgspec.Struct):
    """With neither a summary nor an error, the file has no timeline."""

    summary: RankSummary | None = None
    totals: RankTotals | None = None
    report: ReportData | None = None
    error: str | None = None
    is_foreign: bool = False
    is_other_json: bool = False


def _summarised(run: Run) -> _Outcome:
    return _Outcome(run.rank_summary(), totals_of(run)) if run.trace.holds(Content.TIMELINE) else _Outcome()


def _analyse(choices: Choices, window: str | tuple[int, int] | None, source: list[Path], path: str) -> bytes:
    """A rank's summary, or with a window its whole report. This is what workers run."""
    try:
        with folders.on_disk(path) as local:
            loaded = Loaded([InputFile(local, path, lambda _: None)], choices, lambda _: None)
            if window is not None:
                return msgspec.msgpack.encode(_Outcome(report=Capture(loaded, source).report(window)._data))
            outcome = loaded.remembered("rank", _Outcome, lambda: _summarised(loaded.run))
    except ForeignFileError as error:
        outcome = _Outcome(
            error=str(error), is_foreign=True, is_other_json=isinstance(error, ForeignJsonError)
        )
    except GpuwhyError as error:
        outcome = _Outcome(error=str(error) if path in str(error) else f"{path}: {error}")
    except MemoryError:
        outcome = _Outcome(error=f"{path} needs more memory than its worker has. Use fewer --jobs.")
    return msgspec.msgpack.encode(outcome)


def _decoded(path: str, result: bytes | None) -> _Outcome:
    died = _Outcome(error=f"{path} ended its worker, perhaps for lack of memory. Try it alone.")
    return msgspec.msgpack.decode(result, type=_Outcome) if result else died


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
    tell, choices = progress or (lambda _: None), Choices(None, iterations, iteration_range, loop=loop)
    paths = folders.files_in(str(folder) if folders.is_url(folder) else str(Path(folder).absolute()))
    outcomes: dict[str, _Outcome] = {}
    with workers(cluster, jobs) as run:
        for path, result in run(partial(_analyse, choices, None, []), paths):
            outcomes[path] = _decoded(path, result)
            tell(f"Analysed {len(outcomes):,} of {len(paths):,} files")
        found = {path: each.summary for path, each in outcomes.items() if each.summary}
        # A file that is named like the ranks is a damaged one, whatever it holds.
        suffixes = tuple({Path(path).suffix for path in found} & set(_CAPTURE_SUFFIXES))
        failures = [
            Failure(path, error)
            for path in paths
            if (error := outcomes[path].error)
            and (
                not outcomes[path].is_foreign
                or (path.endswith(suffixes) and not outcomes[path].is_other_json)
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
        job = of_files(found)
        tell("Pricing fixes")
        (path, result), *_ = run(
            partial(
                _analyse, choices._replace(job=job.facts), window, [Path(each).absolute() for each in source]
            ),
            [job.entries[job.focus][1]],
        )
    if (own := _decoded(path, result)).report is None:
        raise GpuwhyError(own.error)
    failed = {each.path for each in failures}
    totals = [each for _, path, _ in job.entries if (each := outcomes[path].totals)]
    passed_over = [path for path in paths if path not in found and path not in failed]
    return Report(with_ranks(with_totals(own.report, job, totals), job, failures, passed_over))
