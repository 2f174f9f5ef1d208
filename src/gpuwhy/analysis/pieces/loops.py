"""Take each piece's own iterations from its loops, and join them into the loops of the run."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.gpu.partition import Partition
from gpuwhy.analysis.loops.call_counts import repeats
from gpuwhy.analysis.loops.classes import Classes, Division
from gpuwhy.analysis.loops.discovery import SETUP_WEIGHT, sets_up
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.loops.marker import Marker
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model import shares
from gpuwhy.model.arrays import no_ints, pick
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import Role
from gpuwhy.model.pieces import PASS, LoopPart, MarkerSignature, Repeats, Tally
from gpuwhy.model.report import Window

UNCLASSED = "not classed"


def part_of(
    nesting: Nesting, partition: Partition, number: int, loop: Iterations, own: Window
) -> LoopPart | None:
    is_own = (loop.marker.start >= own.start_ns) & (loop.marker.start < own.end_ns)
    if not is_own.any():
        return None
    passes = np.zeros(len(loop), PASS)
    for name in ("host_start", "host_end", "begin", "done"):
        passes[name] = getattr(loop, name)
    passes["resumes"][np.append(0, loop.resumed)], passes["waited"][loop.after_idling] = True, True
    classes = loop.classes
    passes["kind"] = classes.of_pass if classes else 0
    passes["tokens"] = -1 if classes is None or classes.tokens is None else classes.tokens
    warmup = int(is_own[: loop.warmup].sum())
    steady = Intervals.of(passes["begin"][is_own][warmup:], passes["done"][is_own][warmup:])
    of_call, seen = np.where(pick(is_own, loop.of_call, False), loop.of_call, -1), nesting.activity.window
    is_seen = loop.host_start[is_own].min() >= seen.start_ns and loop.host_end[is_own].max() <= seen.end_ns
    return LoopPart(
        number=number,
        name=loop.name,
        marker=loop.marker.name,
        sign=loop.marker.sign,
        roles=int(loop.marker.roles),
        noun=loop.marker.noun,
        is_of_passes=loop.marker.is_of_passes,
        sets_up=bool(sets_up(nesting.activity, loop)),
        packed=passes[is_own].tobytes(),
        warmup=warmup,
        classes=classes.names if classes else [UNCLASSED],
        time={
            label: int(each.covered(steady.start, steady.end).sum())
            for label, each in partition.labels.items()
        },
        repeats=repeats(nesting, of_call) if is_seen else None,
    )


class JoinedLoop(Struct, frozen=True):
    iterations: Iterations
    parts: list[tuple[int, LoopPart]]  # each with its piece

    @property
    def repeats(self) -> Repeats | None:
        found: dict[str, Counter[int]] = defaultdict(Counter)
        for _, part in self.parts:
            if part.repeats is None:
                return None
            for name, spread in part.repeats.items():
                found[name].update(spread)
        return {name: dict(spread) for name, spread in found.items()}


def main_loop(loops: list[JoinedLoop], count: int | None) -> Iterations | None:
    """As in one piece. One of `count` iterations comes first."""

    def held_ns(loop: JoinedLoop) -> float:
        only_sets_up = loop is not loops[-1] and all(part.sets_up for _, part in loop.parts)
        return loop.iterations.held_ns * (SETUP_WEIGHT if only_sets_up else 1)

    counted = [each for each in loops if len(each.iterations) == count]
    return max(counted or loops, key=held_ns).iterations if loops else None


def _classes(parts: list[LoopPart], tokens: np.ndarray) -> Classes | None:
    names = sorted({name for part in parts for name in part.classes})
    if 2 * sum(len(part.passes) for part in parts if part.classes == [UNCLASSED]) >= len(tokens):
        return None
    kinds = [np.array([names.index(name) for name in part.classes])[part.passes["kind"]] for part in parts]
    has_tokens = tokens.max() >= 0
    division = Division.SERVING if has_tokens else Division.LAUNCHES
    return Classes(division, names, np.concatenate(kinds), tokens if has_tokens else None)


def _joined(parts: list[LoopPart]) -> Iterations:
    passes, first = np.concatenate([part.passes for part in parts]), parts[0]
    begin, done = passes["begin"].copy(), np.maximum.accumulate(passes["done"])
    # A piece can have seen the end of this loop as another one's, and so have left a gap that it does not know of.
    is_break = passes["resumes"][1:] | (begin[1:] - done[:-1] > np.median(passes["done"] - begin))
    begin[1:] = np.where(is_break, np.maximum(begin[1:], done[:-1]), done[:-1])
    names = Counter[str]()
    for part in parts:
        names[part.name] += len(part.passes)
    is_range = first.sign is not None and first.sign.is_range
    marker = Marker(
        *(first.marker, begin, done, no_ints(), no_ints() if is_range else None),
        *(Role(first.roles), first.noun, first.is_of_passes),
        sign=first.sign,
    )
    return Iterations(
        marker=marker,
        host_start=passes["host_start"],
        host_end=passes["host_end"],
        begin=begin,
        done=done,
        of_call=no_ints(),
        warmup=min(first.warmup, len(passes) - 1),
        threads=np.zeros(0, np.bool_),
        name=names.most_common(1)[0][0],
        classes=_classes(parts, passes["tokens"]),
        after_idling=np.flatnonzero(passes["waited"][1:]) + 1,
    )


def joined_loops(tallies: Sequence[Tally], likely: MarkerSignature | None, run_ns: int) -> list[JoinedLoop]:
    """In order of time. Pieces may pick different calls to mark one pattern, so its longest kernel identifies it."""
    found: dict[Hashable, list[tuple[int, LoopPart]]] = defaultdict(list)
    shared = {
        a.sign
        for tally in tallies
        for a, b in combinations(tally.loops, 2)
        if a.sign == b.sign and a.name != b.name
    }
    for piece, tally in enumerate(tallies):
        for part in tally.loops:
            is_sure = part.sign and (part.sign.is_range or part.sign == likely) and part.sign not in shared
            found[part.sign if is_sure else part.name].append((piece, part))
    loops = [JoinedLoop(_joined([part for _, part in parts]), parts) for parts in found.values()]
    least_ns = min(shares.NOISE * run_ns, max((each.iterations.held_ns for each in loops), default=0))
    large = [each for each in loops if each.iterations.held_ns >= least_ns]
    return sorted(large, key=lambda each: int(each.iterations.begin[0]))
