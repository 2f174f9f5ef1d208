"""Everything that the browser is sent. viewer/generate.py writes its TypeScript types from these.

Times count from the start of the run's window. Whatever refers to something else does so by its position, and -1 is
none: the browser joins nothing by name.
"""

from enum import StrEnum

from msgspec import Struct

from gpuwhy.model.arrays import Floats, Ints, Mask
from gpuwhy.model.ledger import Entry
from gpuwhy.model.ranks import Failure, Rank
from gpuwhy.model.report import Finding, Location, LoopSummary, Phase
from gpuwhy.model.timeline import Shape, States, Track
from gpuwhy.render.document import Document


class Target(Struct, frozen=True):
    """Where a click leads: an event, or else only a stretch of time."""

    event: int
    start_ns: int
    end_ns: int


class Spot(Struct, frozen=True):
    """A location, with the position of its file among those that are shown."""

    at: Location
    file: int | None


class KernelLine(Struct, frozen=True):
    kernel: str
    cause: str
    share: float  # of that kernel's time


class CodeFile(Struct, frozen=True):
    path: str
    lines: list[list[tuple[str, str]]]  # each is pairs of a style and some text
    editor: str | None
    origins: dict[int, list[Spot]]  # by line
    costs: dict[int, KernelLine]


class Sources(Struct, frozen=True):
    files: list[CodeFile]
    places: list[list[Spot]]
    definitions: dict[str, list[Spot]]  # by identifier
    kernels: dict[int, str]  # the identifier of each kernel name that has a definition


class EventColumns(Struct, frozen=True, eq=False):
    """Those of model.timeline.Events that are the same whichever loop is chosen."""

    start: Ints
    end: Ints
    name: Ints
    category: Ints
    parent: Ints
    link: Ints
    node: Ints
    shape: Ints
    place: Ints
    gpu_ns: Floats
    waited_ns: Floats
    recurs: Mask  # it lies inside a range of its own name


class FewTimes(Struct, frozen=True, eq=False):
    """A column that is 0 for most events."""

    event: Ints
    ns: Ints


class Chart(Struct, frozen=True, eq=False):
    name: str
    time: Ints
    value: Floats
    top: float  # of its scale, which begins at 0


class Handovers(Struct, frozen=True, eq=False):
    """Items that one thread gave and another took, in order of the taking. Threads are positions in `threads`."""

    giver: Ints
    given: Ints
    taker: Ints
    taken: Ints
    event: Ints  # what the taker did next


class StackFrame(Struct, frozen=True):
    name: str
    spot: Spot | None


class Samples(Struct, frozen=True, eq=False):
    frames: list[StackFrame]
    stacks: list[list[int]]  # of frames, outermost first
    threads: list[str]
    time: Ints
    weight: Floats
    stack: Ints
    thread: Ints
    is_of_lines: bool  # each weight is then a time, and otherwise 1


class Passes(Struct, frozen=True, eq=False):
    """The iterations of a loop. Where one does not begin when the last was done, the loop was interrupted."""

    noun: str
    start: Ints  # earlier than it begins, where the CPU runs ahead
    begin: Ints
    done: Ints
    kind: Ints  # its class
    warmup: int
    before: int  # how many of a long capture's lie before these
    count: int  # in the whole capture


class EventSum(Struct, frozen=True):
    name: int
    count: int
    total_ns: int
    target: Target


class EntryView(Struct, frozen=True, eq=False):
    entry: Entry
    title: str
    start: Ints  # of its stretches of time
    end: Ints
    events: list[EventSum]
    spot: Spot | None
    findings: list[int]


class LedgerView(Struct, frozen=True):
    """Of the subject, or of one class of its passes."""

    title: str
    subject: str
    total_ns: int
    passes: int | None
    kind: int  # its class
    typical: int  # the pass that shows it best
    entries: list[EntryView]
    marked: (
        tuple[int, int] | None
    )  # the only stretch in which entries have their times, where there are too many


class FindingView(Struct, frozen=True):
    finding: Finding
    saving: str
    prediction: list[str]
    targets: list[Target]
    spots: list[Spot]
    faster: int  # the event whose name it makes sense to speed up


class Unit(StrEnum):
    TEXT = "text"
    COUNT = "count"
    TIME = "time"
    SHARE = "share"
    CHANGE = "change"  # of a time


class GridColumn(Struct, frozen=True):
    title: str
    unit: Unit


class GridRow(Struct, frozen=True):
    cells: list[str | float | None]
    target: Target | None
    run: int = -1  # that the target is in, if not the active one


class Bar(Struct, frozen=True):
    title: str
    parts: list[tuple[str, int]]  # a part's position chooses its colour


class Dot(Struct, frozen=True):
    label: str
    title: str
    colour: int  # a position in the legend
    flops_per_byte: float
    flops_per_second: float
    total_ns: int
    target: Target | None


class Roofline(Struct, frozen=True):
    dots: list[Dot]
    legend: list[str]
    roofs: dict[str, float]  # FLOP a second, by type
    bytes_per_second: float | None


class Grid(Struct, frozen=True):
    """A table that has a tab of its own, and what stands above it."""

    id: str
    title: str
    columns: list[GridColumn]
    rows: list[GridRow]
    above: Document = []
    bars: list[Bar] = []
    roofline: Roofline | None = None


class Inlet(Struct, frozen=True):
    """How items come to a stage."""

    source: int  # a box
    state: str
    target: Target | None


class Box(Struct, frozen=True):
    title: str
    times: str
    note: str
    busy_share: float | None
    sets_pace: bool
    column: int
    inlets: list[Inlet]
    target: Target | None


class Subject(Struct, frozen=True, eq=False):
    """All that depends on which loop the answers are about."""

    loop: int | None
    verdict: str
    report: Document
    notices: list[str]
    phases: list[Phase]
    passes: Passes
    iteration: Ints  # of each event
    critical: Mask
    path_is_sampled: bool
    ledgers: list[LedgerView]
    findings: list[FindingView]
    grids: list[Grid]
    boxes: list[Box]
    about_boxes: str
    command: str  # of whatif, less what becomes faster


class Piece(Struct, frozen=True):
    """Of a capture that is too long to show at once. Its times are the capture's own."""

    start_ns: int
    end_ns: int
    busy: list[float]  # the GPU's share of each of so many equal parts
    before: int  # how many iterations were done when it begins


class View(Struct, frozen=True, eq=False):
    title: str
    about: list[str]
    simulated: bool
    is_recording: bool
    origin: str  # as text, since it can have more digits than the browser's numbers
    length: int
    is_partial: bool
    names: list[str]
    short_names: dict[int, str]
    patterns: dict[int, str]  # what whatif calls all that are like a range of this name, if not by the name
    events: EventColumns
    overlaps: FewTimes
    unseen: FewTimes
    lane_edges: Ints
    tracks: list[Track]
    shapes: list[Shape]
    node_parent: list[int]
    node_name: list[str]
    charts: list[Chart]
    gpus: list[States]
    cpus: list[States]  # of the threads that make CUDA calls; without any, of the busiest
    threads: list[States]
    handovers: Handovers
    samples: Samples
    sources: Sources
    loops: list[LoopSummary]
    subjects: list[Subject]  # first the one that it opens on
    pieces: list[Piece] = []


class ComparedEntry(Struct, frozen=True):
    """Times are for one pass. Each pair is before and after."""

    title: str
    kind: str
    depth: int
    times: tuple[int, int]
    entries: tuple[int, int]


class Comparison(Struct, frozen=True):
    summary: str
    unit: str
    above: Document
    entries: list[ComparedEntry]
    changes: Grid


class Job(Struct, frozen=True):
    ranks: list[Rank]
    failures: list[Failure]
    shown: int
    can_open: bool


class Payload(Struct, frozen=True):
    runs: list[View]
    comparison: Comparison | None
    job: Job | None
    categories: list[str]
    labels: dict[str, str]
    busy_labels: list[str]
