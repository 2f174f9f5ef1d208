"""Ranges and the CUDA calls inside them, merged by their path of names."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.analysis.summary.tables import RANGE_KINDS
from gpuwhy.analysis.threads.nesting import Nesting, depths
from gpuwhy.analysis.threads.range_times import RangeTimes
from gpuwhy.model.arrays import Ints, factorize, groups, pick, sum_by
from gpuwhy.model.report import TreeNode
from gpuwhy.model.trace import Content

MAX_DEPTH = 200  # deeper ranges count as time of their ancestor at this depth


@dataclass(frozen=True)
class Paths:
    """The nodes of the tree, and the node of each range and call."""

    parent: list[int]
    name: list[str]
    kind: list[str]
    of_range: Ints
    of_call: Ints


def paths(nesting: Nesting) -> Paths:
    trace, ranges = nesting.trace, nesting.ranges
    names, family = nesting.families
    of_range = np.full(len(ranges) + 1, -1, np.int32)  # the last stands for "no range"
    found = Paths([], [], [], of_range[:-1], np.full(len(trace.calls), -1, np.int32))

    def add(parent: Ints, name: Ints, texts: list[str], kinds: Ints | None) -> Ints:
        keys, node = factorize((parent.astype(np.int64) + 1) * len(texts) + name)
        first, example = len(found.parent), np.zeros(len(keys), np.int64)
        example[node] = np.arange(len(node))
        found.parent.extend(parent[example].tolist())
        found.name.extend(texts[each] for each in name[example].tolist())
        found.kind.extend(
            ["call"] * len(keys) if kinds is None else (RANGE_KINDS[k] for k in kinds[example].tolist())
        )
        return node + first

    depth = depths(nesting.parent)
    shown = nesting.nests & (depth < MAX_DEPTH)
    for level, rows in groups(np.where(shown, depth, MAX_DEPTH)):
        if level < MAX_DEPTH:
            of_range[rows] = add(of_range[nesting.parent[rows]], family[rows], names, ranges.kind[rows])
    around = (
        nesting.around_call
        if (depth < MAX_DEPTH).all()
        else pick(nesting.nearest(shown), nesting.around_call)
    )
    outer = nesting.activity.is_outer
    found.of_call[outer] = add(of_range[around[outer]], trace.calls.name[outer], trace.names, None)
    return found


def call_tree(nesting: Nesting, waits: Waits, times: RangeTimes, selection: Selection) -> list[TreeNode]:
    """Parents come before their children, and the longest child first."""
    trace, ranges, tree = nesting.trace, nesting.ranges, paths(nesting)
    has_gpu = trace.holds(Content.GPU_WORK)
    size = len(tree.parent)
    of_range = np.where(selection.begun(ranges.start), tree.of_range, -1)
    of_call = np.where(selection.calls, tree.of_call, -1)

    def total(range_values: Ints, call_values: Ints) -> list[int]:
        return (sum_by(of_range, range_values, size + 1) + sum_by(of_call, call_values, size + 1))[
            :-1
        ].tolist()

    count = total(np.ones(len(ranges), np.int64), np.ones(len(trace.calls), np.int64))
    total_ns = total(ranges.duration, trace.calls.duration)
    gpu_ns = total(times.gpu_ns, nesting.activity.launched_ns)
    waited_ns = total(times.waited_ns, waits.waited_ns)
    children: dict[int, list[int]] = defaultdict(list)
    for node in sorted(np.flatnonzero(count).tolist(), key=lambda node: (-total_ns[node], tree.name[node])):
        parent = tree.parent[node]
        while parent >= 0 and not count[parent]:  # it began before the window
            parent = tree.parent[parent]
        children[parent].append(node)

    nodes: list[TreeNode] = []
    pending: list[tuple[int, TreeNode | None]] = [(node, None) for node in reversed(children[-1])]
    while pending:
        node, above = pending.pop()
        row = TreeNode(
            id=len(nodes),
            parent=above.id if above else None,
            depth=above.depth + 1 if above else 0,
            name=tree.name[node],
            kind=tree.kind[node],
            count=count[node],
            total_ns=total_ns[node],
            self_ns=max(total_ns[node] - sum(total_ns[child] for child in children[node]), 0),
            share_of_parent=total_ns[node] / above.total_ns if above and above.total_ns else None,
            gpu_ns=gpu_ns[node] if has_gpu else None,
            waited_for_gpu_ns=waited_ns[node] if has_gpu else None,
        )
        nodes.append(row)
        pending.extend((child, row) for child in reversed(children[node]))
    return nodes
