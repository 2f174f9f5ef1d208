"""The viewer's data for what `gpuwhy view` names: captures, or one rank of a job."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from gpuwhy.api.capture import Capture
from gpuwhy.api.code import Extent
from gpuwhy.api.loading import Choices, InputFile, Loaded
from gpuwhy.api.page import Page
from gpuwhy.findings.rules import straggler
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.records import replace
from gpuwhy.model.report import ReportData
from gpuwhy.readers.plumbing.folder import on_disk
from gpuwhy.viewer.messages import Job
from gpuwhy.viewer.server import Asked


class RankPages(Struct, frozen=True):
    report: ReportData
    choices: Choices
    source: Sequence[Path]
    window: str | tuple[int, int]
    extent: Extent
    places: dict[str, str]  # where each rank's file is, by its name

    def data(self, asked: Asked) -> list[bytes | memoryview]:
        choices = self.choices._replace(loop=asked.loop or self.choices.loop)
        return replace(self, choices=choices).page(asked.rank).data()

    def page(self, number: int | None, on_progress: Callable[[str], None] = lambda _: None) -> Page:
        """One rank's timeline, with the heat map of all."""
        report = self.report
        number = report.shown_rank if number is None else number
        path = next((each.path for each in report.ranks if each.rank == number), None)
        if path is None:
            raise GpuwhyError(f"There is no rank {number}.")
        job = Job(report.ranks, report.failed_ranks, number or 0, self.extent == Extent.AS_THEY_ARE)

        def amend(own: ReportData) -> ReportData:
            """One rank's file cannot show who is late."""
            late = [each for each in report.findings if each.id == straggler.RULE.id]
            if number == report.shown_rank:
                return replace(
                    own, verdict=report.verdict, bottleneck=report.bottleneck, findings=report.findings
                )
            return replace(
                own,
                findings=[
                    *(replace(each, events=[], locations=[], entry=None) for each in late),
                    *own.findings,
                ],
            )

        with on_disk(self.places[path]) as local:
            return Capture(
                Loaded([InputFile(local, path, on_progress)], self.choices, on_progress), self.source
            )._page(None, self.window, self.extent, job, amend)
