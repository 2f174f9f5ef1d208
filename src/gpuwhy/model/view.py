"""Everything that the viewer shows about one run."""

from dataclasses import dataclass

from gpuwhy.model.arrays import Ints
from gpuwhy.model.report import Location, ReportData, Window
from gpuwhy.model.timeline import States, Timeline


@dataclass(frozen=True)
class Spot:
    """A location, with the position of its file among those that are shown."""

    at: Location
    file: int | None


@dataclass(frozen=True)
class CodeFile:
    path: str
    text: str
    on_disk: str | None
    origins: dict[int, list[Spot]]  # by line


@dataclass(frozen=True)
class Code:
    files: list[CodeFile]
    places: list[list[Spot]]
    definitions: dict[str, list[Spot]]  # by identifier
    kernels: dict[int, str]  # the identifier of each kernel name that has a definition


@dataclass(frozen=True, eq=False)
class View:
    report: ReportData
    window: Window
    timeline: Timeline
    gpus: list[States]
    cpu: States | None
    iteration_edges: Ints
    iteration_starts: Ints  # earlier than its edge, where the CPU runs ahead
    code: Code
    path_is_sampled: bool
