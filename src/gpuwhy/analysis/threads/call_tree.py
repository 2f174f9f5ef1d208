"""Ranges and the CUDA calls inside them, merged by their path of names."""

from collections import defaultdict
from typing import Any

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.analysis.summary.tables import RANGE_KINDS
from gpuwhy.analysis.threads.nesting import Nesting, depths
from gpuwhy.analysis.threads.range_times import RangeTimes
from gpuwhy.model.arrays import FOREVER, NEVER, Ints, Mask, group_order, groups, pick, selector, sum_by
from gpuwhy.model.grouping import Groups
from gpuwhy.model.pieces import Node
from gpuwhy.model.report import TreeNode

MAX_DEPTH = 200  # deeper ranges count as time of their ancestor at this depth


class Paths(Struct, frozen=True):
    """The nodes of the tree, and the node of each range and call."""

    parent: list[int]
    name: list[str]
    kind: list[str]
    of_range: Ints
    of_call: Ints
    range_ns: Ints  # the time that each counts for
    call_ns: Ints
    around_call: Ints


def _ends_without_overlap(nesting: Nesting, shown: Mask, depth: Ints) -> Ints:
    """A range that its next sibling begins inside, as when a step ends within a function, counts only until then."""
    start, end, parent = nesting.ranges.start, nesting.ranges.end.copy(), nesting.parent
    inner = np.flatnonzero(shown & (parent >= 0))
    inner = inner[group_order(parent[inner])]
    crossed = (parent[inner[1:]] == parent[inner[:-1]]) & (start[inner[1:]] < end[inner[:-1]])
    if crossed.any():
        end[inner[:-1][crossed]] = start[inner[1:][crossed]]
        for _, at in groups(depth[inner]):
            end[inner[at]] = np.minimum(end[inner[at]], end[parent[inner[at]]])
    return end


def paths(nesting: Nesting, begun: Mask | None = None) -> Paths:
    """A range that is not among those `begun` has no node, and what lies in it is at the top."""
    trace, ranges = nesting.trace, nesting.ranges
    names, family = nesting.families
    of_range = np.full(len(ranges) + 1, -1, np.int32)  # the last stands for "no range"
    depth, calls = depths(nesting.parent), trace.calls
    shown = nesting.nests & (depth < MAX_DEPTH)
    around = (
        nesting.around_call
        if (depth < MAX_DEPTH).all()
        else pick(nesting.nearest(shown), nesting.around_call)
    )
    end = _ends_without_overlap(nesting, shown, depth)
    call_start = np.maximum(calls.start, pick(ranges.start, around, NEVER))
    call_ns = np.maximum(np.minimum(calls.end, pick(end, around, FOREVER)) - call_start, 0)
    of_call = np.full(len(calls), -1, np.int32)
    found = Paths(
        [], [], [], of_range[:-1], of_call, np.maximum(end - ranges.start, 0) * shown, call_ns, around
    )

    def add(parent: Ints, name: Ints, texts: list[str], kinds: Ints | None) -> Ints:
        nodes, first = Groups(parent, name), len(found.parent)
        found.parent.extend(nodes.shared(parent).tolist())
        found.name.extend(texts[each] for each in nodes.shared(name).tolist())
        found.kind.extend(
            ["call"] * len(nodes) if kinds is None else (RANGE_KINDS[k] for k in nodes.shared(kinds).tolist())
        )
        return nodes.of_row + first

    for level, rows in groups(np.where(shown if begun is None else shown & begun, depth, MAX_DEPTH)):
        if level < MAX_DEPTH:
            own = selector(rows)
            of_range[own] = add(of_range.take(nesting.parent[own]), family[own], names, ranges.kind[own])
    outer = selector(nesting.activity.is_outer)
    found.of_call[outer] = add(of_range.take(around[outer]), trace.calls.name[outer], trace.names, None)
    return found


def node_totals(
    nesting: Nesting, waits: Waits, times: RangeTimes, selection: Selection, tree: Paths
) -> list[Node]:
    """A range that began before the selection adds only to the times of the GPU."""
    ranges, size = nesting.ranges, len(tree.parent)
    of_call = np.where(selection.calls, tree.of_call, np.intp(-1))
    of_range, begun = tree.of_range.astype(np.intp), selection.begun(ranges.start)

    def of_calls(values: Any) -> Ints:
        return sum_by(of_call, values, size + 1)[:-1]

    def of_ranges(values: Any) -> Ints:
        return sum_by(of_range, values, size + 1)[:-1]

    # Each range's own, since its children may lie outside the window.
    inside_ns = sum_by(nesting.parent, tree.range_ns, len(ranges) + 1)
    if len(ranges):
        inside_ns += sum_by(tree.around_call, tree.call_ns * (tree.of_call >= 0), len(ranges) + 1)
    call_ns = of_calls(tree.call_ns)
    sums = (
        of_ranges(begun) + of_calls(selection.calls),
        of_ranges(tree.range_ns * begun) + call_ns,
        of_ranges(np.maximum(tree.range_ns - inside_ns[:-1], 0) * begun) + call_ns,
        of_ranges(times.gpu_ns) + of_calls(nesting.activity.launched_ns),
        of_ranges(times.waited_ns) + of_calls(waits.waited_ns),
    )
    columns = (each.tolist() for each in sums)
    return [Node(*row) for row in zip(tree.parent, tree.name, tree.kind, *columns, strict=True)]


def arranged(nodes: list[Node], has_gpu: bool) -> list[TreeNode]:
    """Parents come before their children, and the longest child first."""
    children: dict[int, list[int]] = defaultdict(list)
    for at, node in sorted(enumerate(nodes), key=lambda each: (-each[1].total_ns, each[1].name)):
        if node.times:
            children[node.parent].append(at)
    rows: list[TreeNode] = []
    pending: list[tuple[int, TreeNode | None]] = [(at, None) for at in reversed(children[-1])]
    while pending:
        at, above = pending.pop()
        node = nodes[at]
        row = TreeNode(
            id=len(rows),
            parent=above.id if above else None,
            depth=above.depth + 1 if above else 0,
            name=node.name,
            kind=node.kind,
            count=node.times,
            total_ns=node.total_ns,
            self_ns=node.self_ns,
            share_of_parent=node.total_ns / above.total_ns if above and above.total_ns else None,
            gpu_ns=node.gpu_ns if has_gpu else None,
            waited_for_gpu_ns=node.waited_ns if has_gpu else None,
        )
        rows.append(row)
        pending.extend((child, row) for child in reversed(children[at]))
    return rows
