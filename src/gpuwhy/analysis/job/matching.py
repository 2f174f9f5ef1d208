"""Find the ranks that take part in the same collectives, and put their arrivals on one clock."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.job.membership import derived_groups
from gpuwhy.analysis.job.rank_summary import RankSummary
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints

MAX_SPREAD = 0.25  # how far apart the ends of one collective may lie, as a share of its length or its period


class Group(Struct, frozen=True):
    members: list[int]  # positions among the summaries
    arrival: Ints  # a row for each member, and a column for each collective in the stretch that is judged
    start: Ints  # the same, by each member's own clock
    is_derived: bool  # from when its collectives end, since the trace does not name it


def _times(summaries: list[RankSummary], members: tuple[int, ...], names: list[str]) -> tuple[Ints, Ints]:
    start, end = (
        np.array(
            [[t for name in names for t in getattr(summaries[at].collectives[name], edge)] for at in members],
            np.int64,
        )
        for edge in ("start", "end")
    )
    return start, end


def _candidates(summaries: list[RankSummary]) -> list[tuple[tuple[int, ...], list[str]]]:
    """Ranks that ran something equally often, and all that they so ran; the largest sets first.

    Sends and receives come last and apart, since they may be an all-to-all, or may involve two ranks only.
    """
    ran = defaultdict(list)
    for at, summary in enumerate(summaries):
        for name, calls in summary.collectives.items():
            ran[name, calls.count, calls.is_point_to_point].append(at)
    shared = defaultdict(list)
    for (name, _, is_point_to_point), members in sorted(ran.items()):
        if len(members) > 1:
            shared[is_point_to_point, tuple(members)].append(name)
    return [(key[1], shared[key]) for key in sorted(shared, key=lambda key: (key[0], -len(key[1]), key[1]))]


def _shared(
    summaries: list[RankSummary], has_one_clock: bool
) -> Iterator[tuple[tuple[int, ...], Ints, Ints, bool]]:
    """Ranks that share collectives, the starts and ends of those, and whether the group was derived."""
    for members, names in _candidates(summaries):
        calls = summaries[members[0]].collectives
        if named := [name for name in names if calls[name].names_group]:
            yield members, *_times(summaries, members, named), False
        # Each kernel can have groups of its own. Those that are too rare to show theirs are judged together.
        unnamed = [name for name in names if not calls[name].names_group]
        rare = [name for name in unnamed if calls[name].count < shares.FEW]
        for kernels in filter(None, [*([name] for name in unnamed if name not in rare), rare]):
            start, end = _times(summaries, members, kernels)
            in_order = np.argsort(end[0], kind="stable")
            start, end = start[:, in_order], end[:, in_order]
            for rows, columns in derived_groups(start, end, has_one_clock):
                yield (
                    tuple(members[row] for row in rows),
                    start[rows][:, columns],
                    end[rows][:, columns],
                    True,
                )


def matched(summaries: list[RankSummary], has_one_clock: bool) -> tuple[list[Group], dict[int, int]]:
    """The groups, and how far each rank's clock is ahead of that of the largest group's first."""
    arrivals: dict[tuple[tuple[int, ...], bool], list[Ints]] = defaultdict(list)
    offsets: dict[int, int] = {}
    for members, start, end, is_derived in _shared(summaries, has_one_clock):
        # A collective ends on every rank at once, so the usual difference between ends is that of the clocks.
        own = np.median(end - end[0], axis=1).astype(np.int64)
        if all(at in offsets for at in members):
            own = np.array([offsets[at] - offsets[members[0]] for at in members])
        spread = np.median(np.abs(end - own[:, None] - end[0])[1:])
        if spread > MAX_SPREAD * max(np.median(end - start), np.ptp(end[0]) / end.shape[1]):
            continue
        window = summaries[members[0]].window
        is_judged = (end[0] > window.start_ns) & (start[0] < window.end_ns)
        arrivals[members, is_derived].append(np.array([start - own[:, None], start])[:, :, is_judged])
        known = [offsets[at] - int(ns) for at, ns in zip(members, own, strict=True) if at in offsets]
        if known or not offsets:
            offsets = {
                at: int(ns) + (known[0] if known else 0) for at, ns in zip(members, own, strict=True)
            } | offsets
    joined = {key: np.concatenate(parts, axis=2) for key, parts in arrivals.items()}
    groups = [
        Group(list(members), times[0], times[1], is_derived)
        for (members, is_derived), times in joined.items()
    ]
    return groups, offsets
