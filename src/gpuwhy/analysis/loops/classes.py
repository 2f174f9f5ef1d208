"""Passes that do different jobs, and so are not to be averaged together."""

from enum import Enum, auto

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.loops.marker import Marker
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model import shares
from gpuwhy.model.arrays import Floats, Ints, factorize, groups, median, pick, sum_by
from gpuwhy.model.meaning import Role
from gpuwhy.model.trace import WorkKind, volume
from gpuwhy.model.units import counted, size

SWEEP_SPREAD = 4  # its largest size over its smallest
MAX_SIZES = 100
APART = 1.3  # in launches, and in time
MAX_KINDS = 4


class Division(Enum):
    SERVING = auto()
    TRAINING = auto()
    SWEEP = auto()
    LAUNCHES = auto()
    PACE = auto()


class Classes(Struct, frozen=True):
    division: Division
    names: list[str]
    of_pass: Ints
    tokens: Ints | None = None  # of each pass, or -1

    def evened(self, duration: Ints) -> Ints:
        """Each pass's time as if it were of the usual class. One with too few of its like is taken to be usual."""
        ratio: Floats = np.ones(len(duration))
        for _, rows in groups(self.of_pass):
            if len(rows) >= shares.FEW:
                ratio[rows] = duration[rows] / max(median(duration[rows]), 1)
        return np.rint(ratio * median(duration)).astype(np.int64)


def _served(nesting: Nesting, ranges: Ints) -> Classes | None:
    trace = nesting.trace
    names, which = np.unique(trace.ranges.name[ranges], return_inverse=True)
    steps = [step for name in names.tolist() if (step := trace.meaning.ranges[trace.names[name]].step)]
    if len(steps) < len(names):
        return None
    kinds = sorted({step.kind for step in steps})
    of_name = np.array([kinds.index(step.kind) for step in steps])
    tokens = np.array([-1 if step.tokens is None else step.tokens for step in steps])
    return Classes(Division.SERVING, list(map(str, kinds)), of_name[which], tokens[which])


def _trained(nesting: Nesting, of_call: Ints, count: int) -> Classes | None:
    backward = nesting.in_backward & nesting.activity.launches_kernel
    trains = np.bincount(of_call[backward] + 1, minlength=count + 1)[1:] > 0
    if min(trains.sum(), (~trains).sum()) < shares.FEW - 1:
        return None
    return Classes(Division.TRAINING, ["evaluate", "train"], trains.astype(np.int64))


def _is_sweep(sizes: Ints) -> bool:
    """The first pass may also set up, and so does not count towards the spread."""
    steps = np.sign(np.diff(sizes))
    steps = steps[steps != 0]
    is_one_way = max((steps > 0).sum(), (steps < 0).sum()) >= shares.NEARLY_ALL * len(steps)
    is_wide = sizes[1:].max() >= SWEEP_SPREAD * sizes[1:].min() > 0
    return bool(shares.FEW <= len(steps) + 1 <= MAX_SIZES and is_one_way and is_wide)


def _swept(nesting: Nesting, of_call: Ints, count: int) -> Classes | None:
    work, of_work = nesting.trace.work, pick(of_call, nesting.activity.launcher)
    copied = sum_by(of_work, np.maximum(work.size_bytes, 0) * (work.kind == WorkKind.COPY), count + 1)[:-1]
    if _is_sweep(copied):
        sizes, which = factorize(copied)
        return Classes(Division.SWEEP, [f"{size(each)} copied" for each in sizes.tolist()], which)
    if _is_sweep(blocks := sum_by(of_work, np.maximum(volume(work.grid), 0), count + 1)[:-1]):
        sizes, which = factorize(blocks)
        return Classes(Division.SWEEP, [counted(each, "block") for each in sizes.tolist()], which)
    return None


def _by_launches(nesting: Nesting, of_call: Ints, duration: Ints) -> Classes | None:
    launches = np.bincount(
        of_call.compress(nesting.activity.launches_kernel) + 1, minlength=len(duration) + 1
    )[1:]
    counts, which = factorize(launches)
    kind = np.cumsum(np.append(0, counts[1:] >= APART * counts[:-1]))[which]
    common = np.flatnonzero(np.bincount(kind) >= shares.FEW)
    if not 1 < len(common) <= MAX_KINDS:
        return None
    times = [median(duration[kind == each]) for each in common]
    if max(times) < APART * min(times):
        return None
    usual = np.array([median(launches[kind == each]) for each in common])
    nearest = np.abs(counts[:, None] - usual).argmin(axis=1)[which]
    return Classes(
        Division.LAUNCHES, [counted(each, "launch", "launches") for each in usual.tolist()], nearest
    )


def classify(nesting: Nesting, marker: Marker, of_call: Ints, duration: Ints) -> Classes | None:
    if marker.ranges is not None and Role.SERVING_STEP in marker.roles:
        return _served(nesting, marker.ranges)
    count = len(duration)
    if count < shares.FEW:
        return None
    return (
        _trained(nesting, of_call, count)
        or _swept(nesting, of_call, count)
        or _by_launches(nesting, of_call, duration)
    )
