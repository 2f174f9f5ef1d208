"""Give the rows of large SQLite tables to an Assembler. Those of a long capture are read on every core."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gpuwhy.model.parallel import each_of
from gpuwhy.readers.plumbing.assemble import Assembled, Assembler
from gpuwhy.readers.plumbing.scan import Scan

ESTIMATE_ERROR = 0.2  # of a table's number of rows


class Feed(NamedTuple):
    """`add` may run in a worker, so it changes nothing but the Assembler that it is given.

    It may return the rows that it cannot judge alone. `add_rest` is given those here, in their order.
    """

    scan: Scan
    add: Callable[[Assembler, Any], Any]
    add_rest: Callable[[Any], None] = lambda _: None


def add_tables(out: Assembler, feeds: list[Feed]) -> None:
    rows = sum(feed.scan.estimated_rows for feed in feeds)
    is_long, later = out.would_spool((1 - ESTIMATE_ERROR) * rows), list[tuple[Feed, Scan]]()
    for feed in feeds:
        # A table's first part is read here, since it tells what the others need, such as its usual time.
        first, *others = feed.scan.parts() if is_long else [feed.scan]
        for piece in first:
            feed.add_rest(feed.add(out, piece))
        later += [(feed, part) for part in others]
    if not later:
        return
    helper = out.helpers()

    def read(at: int) -> tuple[Assembled, list[Any]]:
        (feed, part), own = later[at], helper()
        rest = [feed.add(own, piece) for piece in part]
        return own.assembled(), rest

    for (feed, _), (assembled, rest) in zip(later, each_of(read, range(len(later))), strict=True):
        out.adopt(assembled)
        for piece in rest:
            feed.add_rest(piece)
