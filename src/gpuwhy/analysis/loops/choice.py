"""Choose the marker that best explains a sequence of calls."""

from collections import Counter
from dataclasses import replace

import numpy as np

from gpuwhy.analysis.loops.candidates import pattern_markers
from gpuwhy.analysis.loops.marker import HINTS, Marker
from gpuwhy.analysis.loops.sequence import ALIKE_IF_AS_LONG, Passes, Sequence
from gpuwhy.model.arrays import Ints, median
from gpuwhy.model.meaning import KernelCategory, KernelName, Role

# A loop counts if its regular passes hold this share of the kernels, by number and by time.
MIN_EXPLAINED = 0.5
# The layers of one network repeat the same kernels at other sizes, so names alone must explain nearly all.
MIN_EXPLAINED_BY_NAMES = 0.95
MIN_EXPLAINED_IF_CLEAR = 0.1  # by one of several loops, whose passes cannot be layers
MIN_CLEAR_PASSES = 5
MIN_REGULAR = 2 / 3  # of the passes between the first regular one and the last
CONVINCING_PASSES = 20  # fewer must also hold that share by number alone
MIN_HELD = 0.05  # of all kernels, by a range whose name says it is an iteration
NEARLY_AS_GOOD = 0.97
RANGES_WIN_FROM = 0.85  # of the best pattern's score: the author's own ranges are the better guide
SCORED_CALLS = 200_000  # candidates are compared on this many calls, from the middle of the run
MIN_LAYER_LAUNCHES = 5
MAX_LAYERS = 130
MAX_LAYER_LAUNCHES = 100


def _attends_once(kernels: list[KernelName]) -> bool:
    """In one fused kernel, or in a softmax between two more matrix products than a layer's four others.

    Attention of two kinds, as over space and over time, has two kernels and counts as once.
    """
    counts = Counter(each.category for each in kernels)
    if fused := [each for each in kernels if each.category == KernelCategory.ATTENTION]:
        return len(fused) == len(set(fused)) and counts[KernelCategory.MATMUL] > 2
    softmaxes, has_norms = [each for each in kernels if each.is_softmax], counts[KernelCategory.REDUCTION] > 2
    is_once = 0 < len(softmaxes) == len(set(softmaxes)) <= 2
    return is_once and counts[KernelCategory.MATMUL] >= 4 * len(softmaxes) + 2 and has_norms


def _one_repeat(launched: Ints) -> Ints:
    """Of a pass that only repeats something shorter, one and a half times or more, one copy."""
    for size in range(MIN_LAYER_LAUNCHES, min(2 * len(launched) // 3, MAX_LAYER_LAUNCHES) + 1):
        if launched[size] == launched[0] and np.array_equal(launched[size:], launched[:-size]):
            return launched[:size]
    return launched


def _are_layers(sequence: Sequence, marker: Marker, passes: Passes) -> bool:
    """The host waits for none of a network's layers. They each attend once, differ in size, or come in runs."""
    at = np.flatnonzero(passes.regular)
    trace, middle = sequence.activity.trace, at[len(at) // 2]
    start, end = marker.start[middle : middle + 2].tolist()
    launched = _one_repeat(sequence.lane().launched(start, end))
    if len(launched) > MAX_LAYER_LAUNCHES or sequence.waits_within(start, end):
        return False
    kernels = [each for name in launched.tolist() if (each := trace.meaning.kernels.get(trace.names[name]))]
    if _attends_once(kernels):
        return True
    multiplies = any(each.category in (KernelCategory.MATMUL, KernelCategory.CONVOLUTION) for each in kernels)
    if median(passes.meetings[at]):
        return False
    if multiplies and 2 * np.unique(passes.strict[at], return_counts=True)[1].max() < len(at):
        return True
    spacing = np.diff(np.flatnonzero(passes.meetings[at[0] : at[-1]]))
    is_in_runs = len(spacing) > 0 and spacing.min() == spacing.max() and 1 < spacing[0] <= MAX_LAYERS
    return bool(is_in_runs and len(launched) >= MIN_LAYER_LAUNCHES)


def _scored(sequence: Sequence, marker: Marker, strict: bool, must_be_clear: bool = False) -> Marker:
    sample = marker
    if len(sequence.rows) > SCORED_CALLS and len(marker.start) > SCORED_CALLS // 10:
        middle = len(marker.start) // 2
        sample = marker.take(slice(middle - SCORED_CALLS // 20, middle + SCORED_CALLS // 20))
    passes = sequence.passes(sample, strict)
    at = np.flatnonzero(passes.regular)
    if (count := len(at)) < 2 or count < MIN_REGULAR * (at[-1] - at[0] + 1):
        return marker
    if must_be_clear:
        is_simple = median(passes.launches[at]) < MIN_LAYER_LAUNCHES and count >= CONVINCING_PASSES
        meets_host = median(passes.meetings[at]) > 0 and count + 1 >= MIN_CLEAR_PASSES
        is_convincing = is_simple or meets_host or count > MAX_LAYERS
    else:
        holds_most = passes.launches[at].sum() * (count + 1) >= MIN_EXPLAINED * count * sequence.launch_count
        is_convincing = holds_most or count >= CONVINCING_PASSES
    if not is_convincing or _are_layers(sequence, sample, passes):
        return marker
    # Each lane's last pass has no next marker to end it, and is taken to be like the others.
    last = min(passes.weight[at].max() * len(sample.lanes()), 1 - passes.weight.sum())
    if (
        marker.is_shared and sample is marker
    ):  # the first may have been another loop's, and then none is missing
        kernels = sequence.lane().launched(marker.start[at[0]], marker.start[at[-1] + 1])
        last = min(last, max(sequence.weight_of(kernels) - passes.weight[at].sum(), 0))
    score = (passes.weight[at].sum() + last) * len(marker.start) / len(sample.start)
    return replace(marker, score=min(float(score), 1.0))


def _each_meets(sequence: Sequence, marker: Marker) -> bool:
    lane = sequence.lane()
    return bool(np.diff(lane.meets[np.searchsorted(lane.start, marker.start)]).all())


def _finest(markers: list[Marker], least: float) -> Marker | None:
    best = max((marker.score for marker in markers), default=0.0)
    good = [marker for marker in markers if marker.score >= max(best * NEARLY_AS_GOOD, least)]
    most = max((len(marker.start) for marker in good), default=0)
    # Counts that differ by an edge are the same loop: take the marker that comes first, unless it ends a pass.
    return min(
        (m for m in good if len(m.start) * 1.5 > most),
        key=lambda m: (m.closes, int(m.start[0])),
        default=None,
    )


def _holds_its_kernels(sequence: Sequence, marker: Marker) -> bool:
    """Whether the kernels between its spans are few, or come all together as another loop's would."""
    inside, spanned = sequence.inside(marker)
    if inside < MIN_HELD:
        return False
    if inside >= MIN_EXPLAINED * spanned:
        return True
    passes, lane = sequence.passes(marker), sequence.lane()
    within = np.diff(lane.launches[np.searchsorted(lane.start, [marker.start, marker.end])], axis=0)[0]
    return len(within) >= CONVINCING_PASSES and median(within) >= MIN_EXPLAINED * median(passes.launches) > 0


def _hinted(markers: list[Marker], sequence: Sequence) -> Marker | None:
    # Where an engine marks its steps twice, the inner mark leaves out the wait for the step before.
    if served := [m for m in markers if Role.SERVING_STEP in m.roles and sequence.inside(m)[0] >= MIN_HELD]:
        most = max(sequence.inside(marker)[0] for marker in served)
        return [marker for marker in served if sequence.inside(marker)[0] >= RANGES_WIN_FROM * most][-1]
    for hint in HINTS:
        for marker in (each for each in markers if hint in each.roles):
            if hint == Role.PROFILER_STEP:
                return marker
            if len(marker.start) > 1 and (not sequence.has_launches or _holds_its_kernels(sequence, marker)):
                return marker
    return None


def _trimmed(marker: Marker, sequence: Sequence) -> Marker:
    """Without the calls before and after the loop that only share the marker's name."""
    passes = sequence.passes(marker)
    at = np.flatnonzero(passes.regular)
    if not len(at):
        return marker
    lane, first = sequence.lane(), int(at[0])
    usual_count, usual = median(passes.launches[at]), lane.launched(*marker.start[first : first + 2])

    def warms_up(before: int) -> bool:
        """Such a pass does more, never less."""
        start, end = marker.start[before : before + 2]
        has_usual = np.isin(usual, lane.launched(start, end)).sum() >= ALIKE_IF_AS_LONG * len(usual)
        return bool(
            has_usual and passes.launches[before] >= usual_count and not sequence.taken.within(start, end)
        )

    while first and warms_up(first - 1):
        first -= 1
    return marker.take(slice(first, at[-1] + 1 + len(marker.lanes())))


def best_marker(
    sequence: Sequence, ranges: list[Marker], count: int | None, calls: list[Marker] | None = None
) -> Marker | None:
    """With `count`, among those that occur so often. With `calls`, no other pattern is tried."""
    ranges = [marker for marker in ranges if count in (None, len(marker.start))]
    if hinted := _hinted(ranges, sequence):
        return hinted
    if not sequence.has_launches:
        # Without launches to compare, the loop is the one that the most time is spent in.
        repeated = [marker for marker in ranges if len(marker.start) > 2]
        alike = [marker for marker in repeated if abs(len(marker.start) - len(repeated[0].start)) <= 1]
        return min(alike, key=lambda marker: int(marker.start[0]), default=None)
    if calls is None:
        calls = list(pattern_markers(sequence, count))

    def best(markers: list[Marker], least: float, strict: bool = False, clear: bool = False) -> Marker | None:
        return _finest([_scored(sequence, marker, strict, clear) for marker in markers], least)

    pattern = best(calls, MIN_EXPLAINED, strict=True)
    if pattern is None or pattern.score < MIN_EXPLAINED_BY_NAMES:
        pattern = best(calls, MIN_EXPLAINED_BY_NAMES) or pattern
    else:  # what every third pass adds makes an exact pattern of three passes
        finer = [each for each in calls if len(each.start) > 1.5 * len(pattern.start)]
        finer = [
            each for each in finer if len(each.start) <= sequence.meets.sum() and _each_meets(sequence, each)
        ]
        pattern = best(finer, MIN_EXPLAINED_BY_NAMES) or pattern
    if marked := best(ranges, RANGES_WIN_FROM * pattern.score if pattern else MIN_EXPLAINED):
        return marked
    if count is not None:
        return pattern or next(iter(ranges + calls), None)
    if pattern is None and (pattern := best(calls, MIN_EXPLAINED_IF_CLEAR, clear=True)):
        return best(ranges, RANGES_WIN_FROM * pattern.score, clear=True) or _trimmed(pattern, sequence)
    return pattern and _trimmed(pattern, sequence)
