"""Add up the tables of pieces. Counts and totals are exact; a median is the median of the pieces' medians."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import Any

from gpuwhy.analysis.gpu.wait_totals import NAMED_WORK
from gpuwhy.model.board import ProcessMemory
from gpuwhy.model.explanations import WaitDetail
from gpuwhy.model.pieces import CallUse, Node, Totals
from gpuwhy.model.records import replace
from gpuwhy.model.report import LABELS, Wait
from gpuwhy.model.units import SECOND

_WAIT_SUMS = (
    "count total_ns wall_ns waited_for_gpu_ns waited_for_accelerator_ns own_ns unexplained_ns startup_ns "
    "startup_count profiler_ns"
).split()
_PEAKS = "peak_bytes rss_peak_bytes nvmap_peak_bytes traced_gpu_peak_bytes traced_host_peak_bytes".split()


def _alike(tables: Iterable[Iterable[Any]], key: Callable[[Any], Hashable]) -> list[list[Any]]:
    found = defaultdict(list)
    for table in tables:
        for row in table:
            found[key(row)].append(row)
    return list(found.values())


def _known(rows: Iterable[Any], field: str) -> list[Any]:
    return [value for row in rows if (value := getattr(row, field)) is not None]


def _added(rows: list[Any], *fields: str) -> Any:
    return replace(rows[0], **{field: sum(known) for field in fields if (known := _known(rows, field))})


def _median(rows: list[Any]) -> int:
    left = sum(row.count for row in rows) / 2
    for row in sorted(rows, key=attrgetter("median_ns")):
        if (left := left - row.count) <= 0:
            break
    return row.median_ns


def _longest_first(rows: Iterable[Any], name: str = "name") -> list[Any]:
    return sorted(rows, key=lambda row: (-row.total_ns, getattr(row, name)))


def _summaries(tables: Iterable[list[Any]], keys: Sequence[str] = (), sums: Sequence[str] = ()) -> list[Any]:
    """A row with a count of 0 is the later part of a range, and adds only to `sums`."""
    found = []
    for rows in _alike(tables, attrgetter("name", *keys)):
        if begun := [row for row in rows if row.count]:
            row = _added(rows, "count", "total_ns", *sums)
            least, most = min(_known(begun, "min_ns")), max(_known(begun, "max_ns"))
            mean_ns = round(row.total_ns / row.count)
            found.append(replace(row, mean_ns=mean_ns, median_ns=_median(begun), min_ns=least, max_ns=most))
    return _longest_first(found)


def _transfer(rows: list[Any]) -> Any:
    row = _added(rows, "count", "total_ns", "pageable_count", "pinned_count")
    size = _bytes(rows)
    rate = size * SECOND / row.total_ns if size is not None and row.total_ns else None
    return replace(row, median_ns=_median(rows), bytes=size, bytes_per_second=rate)


def _bytes(rows: list[Any]) -> int | None:
    known = _known(rows, "bytes")
    return sum(known) if len(known) == len(rows) else None


def _collective(rows: list[Any]) -> Any:
    row = replace(_added(rows, "count", "total_ns", "transfer_ns", "waiting_ns"), median_ns=_median(rows))
    if (size := _bytes(rows)) is None:
        return replace(row, bytes=None, transfer_ns=None, waiting_ns=None, bytes_per_second=None)
    return replace(
        row,
        bytes=size,
        bytes_per_second=size * SECOND / row.transfer_ns if size and row.transfer_ns else None,
    )


def added_time(times: Iterable[dict[str, int]]) -> dict[str, int]:
    total = Counter[str]()
    for time in times:
        total.update(time)
    return {label: total[label] for label in LABELS if label in total}


def _wait(pairs: list[tuple[Wait, WaitDetail]]) -> tuple[Wait, WaitDetail]:
    """The piece with the most of it says where it is made, and why it waits."""
    pairs.sort(key=lambda pair: -pair[0].total_ns)
    rows, details = [wait for wait, _ in pairs], [detail for _, detail in pairs]
    work = (_added(each, "total_ns") for each in _alike((row.waited_for for row in rows), attrgetter("name")))
    wait = replace(_added(rows, *_WAIT_SUMS), waited_for=_longest_first(work)[:NAMED_WORK])
    return wait, _added(details, "profiler_in_startup_ns", "gaps_ns")


def _counter(rows: list[Any]) -> Any:
    samples = sum(row.samples for row in rows)
    mean = sum(row.mean * row.samples for row in rows) / samples
    return replace(rows[0], samples=samples, mean=mean, max=max(row.max for row in rows))


def _memory(rows: list[ProcessMemory]) -> ProcessMemory | None:
    """Growth is left unknown, since each piece has only its own."""
    if not rows:
        return None
    peaks = {field: max(_known(rows, field), default=None) for field in _PEAKS}
    return replace(max(rows, key=lambda row: row.peak_bytes or 0), growth_bytes_per_iteration=None, **peaks)


def _by_path(trees: Iterable[list[Node]], is_kept: Callable[[Node], bool]) -> list[Node]:
    """The children of a node that is not kept go to its parent."""
    position: dict[tuple[int, str, bool], int] = {}
    found: list[Node] = []
    for tree in trees:
        moved: list[int] = []
        for node in tree:
            parent = moved[node.parent] if node.parent >= 0 else -1
            if not is_kept(node):
                moved.append(parent)
                continue
            moved.append(at := position.setdefault((parent, node.name, node.kind == "call"), len(found)))
            if at == len(found):
                found.append(node._replace(parent=parent))
            else:
                sums = (a + b for a, b in zip(found[at][3:], node[3:], strict=True))
                found[at] = Node(parent, node.name, found[at].kind, *sums)
    return found


def _tree(trees: Iterable[list[Node]]) -> list[Node]:
    nodes = _by_path([_by_path(trees, lambda _: True)], lambda node: node.times > 0)
    inside = Counter[int]()
    for node in nodes:
        inside[node.parent] += node.total_ns
    return [node._replace(self_ns=max(node.total_ns - inside[at], 0)) for at, node in enumerate(nodes)]


def added_uses(tables: Iterable[list[CallUse]]) -> list[CallUse]:
    return [
        rows[0]._replace(
            calls=sum(row.calls for row in rows),
            elsewhere=sum(row.elsewhere for row in rows),
            by_library=dict(sum((Counter(row.by_library) for row in rows), Counter[str]())),
        )
        for rows in _alike(tables, attrgetter("name"))
    ]


def added(pieces: Sequence[Totals]) -> Totals:
    def each(table: str) -> list[list[Any]]:
        return [getattr(piece, table) for piece in pieces]

    def alike(table: str, *keys: str) -> list[list[Any]]:
        return _alike(each(table), attrgetter(*keys))

    categories = _longest_first(_added(rows, "total_ns") for rows in alike("categories", "name"))
    kernel_ns = sum(row.total_ns for row in categories)
    waits = map(_wait, _alike(each("waits"), lambda pair: pair[0].api))
    return Totals(
        time=added_time(piece.time for piece in pieces),
        devices=[
            replace(_added(rows, "busy_ns"), time=added_time(row.time for row in rows))
            for rows in alike("devices", "id")
        ],
        host=_longest_first(_added(rows, "total_ns") for rows in alike("host", "name", "source", "parent")),
        waits=sorted(waits, key=lambda pair: (-pair[0].total_ns, pair[0].api)),
        api=_summaries(each("api")),
        kernels=_summaries(each("kernels")),
        graphs=_summaries(each("graphs")),
        transfers=_longest_first(map(_transfer, alike("transfers", "kind")), "kind"),
        ranges=_summaries(each("ranges"), ("kind", "domain"), ("gpu_ns", "waited_for_gpu_ns")),
        marks=sorted(
            (_added(rows, "count") for rows in alike("marks", "name")), key=lambda r: (-r.count, r.name)
        ),
        os_calls=_summaries(each("os_calls")),
        call_tree=_tree(each("call_tree")),
        gpu_metrics=sorted(
            map(_counter, alike("gpu_metrics", "name")), key=lambda row: (-row.samples, row.name)
        ),
        threads=sorted(
            (_added(rows, "calls") for rows in alike("threads", "pid", "tid")),
            key=lambda row: (-row.calls, row.pid, row.tid),
        ),
        categories=[replace(row, share=row.total_ns / kernel_ns) for row in categories],
        collectives=_longest_first(map(_collective, alike("collectives", "name", "group"))),
        memory=_memory(_known(pieces, "memory")),
        clock_skew_ns=max(_known(pieces, "clock_skew_ns"), default=None),
    )
