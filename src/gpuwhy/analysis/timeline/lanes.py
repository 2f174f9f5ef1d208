"""Put spans into lanes in which none overlap."""

import heapq

import numpy as np

from gpuwhy.model.arrays import Ints, groups


def packed(start: Ints, end: Ints) -> Ints:
    """For spans in order of start, the lowest lane that is free for each."""
    lane = np.zeros(len(start), np.int32)
    overlaps = np.append(False, start[1:] < np.maximum.accumulate(end)[:-1])[: len(start)]
    rows = np.flatnonzero(overlaps | np.append(overlaps[1:], False)[: len(start)])
    busy: list[tuple[int, int]] = []
    free: list[int] = []
    chosen = []
    for begin, finish in zip(
        start[rows].tolist(), end[rows].tolist(), strict=True
    ):  # only those that collide
        while busy and busy[0][0] <= begin:
            heapq.heappush(free, heapq.heappop(busy)[1])
        chosen.append(heapq.heappop(free) if free else len(busy))
        heapq.heappush(busy, (finish, chosen[-1]))
    lane[rows] = chosen
    return lane


def stacked(start: Ints, end: Ints, depth: Ints) -> tuple[Ints, int]:
    """A lane for each depth that occurs, and how many those are. What collides there goes in lanes below them."""
    lane, spilled = np.zeros(len(start), np.int32), np.zeros(len(start), np.bool_)
    levels = 0
    for levels, (_, rows) in enumerate(groups(depth), 1):
        lane[rows], spilled[rows] = levels - 1, packed(start[rows], end[rows]) > 0
    lane[spilled] = levels + packed(start[spilled], end[spilled])
    return lane, levels
