import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gpuwhy.model.arrays import pick
from gpuwhy.model.intervals import Intervals

spans = st.lists(st.tuples(st.integers(-20, 20), st.integers(-20, 20)), max_size=8)


def built(pairs):
    return Intervals.of(*np.array(pairs, np.int64).reshape(-1, 2).T)


def points(pairs):
    return {time for start, end in pairs for time in range(start, end)}


def points_of(intervals):
    found = points(zip(intervals.start, intervals.end, strict=True))
    assert len(found) == intervals.total
    return found


@given(spans, spans)
def test_operations_agree_with_sets(a, b):
    assert points_of(built(a) | built(b)) == points(a) | points(b)
    assert points_of(built(a) & built(b)) == points(a) & points(b)
    assert points_of(built(a) - built(b)) == points(a) - points(b)
    assert points_of(built(a).gaps(-5, 5)) == set(range(-5, 5)) - points(a)
    covered = built(a).covered(*np.array(b, np.int64).reshape(-1, 2).T)
    assert covered.tolist() == [len(points(a) & points([pair])) for pair in b]


@given(spans, spans)
def test_a_span_touches_a_set_with_either_of_its_ends(a, b):
    start, end = np.sort(np.array(b, np.int64).reshape(-1, 2)).T
    expected = [bool(points(a) & points([(low, high + 1)])) for low, high in zip(start, end, strict=True)]
    assert built(a).touches(start, end).tolist() == expected


def test_pick_fills_absent_rows_for_short_and_long_tables():
    for length in (3, 300):
        assert pick(np.arange(length), np.array([-1, 2, length]), -7).tolist() == [-7, 2, -7]


def test_many_spans_against_few_intervals():
    few, every = [(3, 6), (8, 9), (9, 12)], [(a, b) for a in range(15) for b in range(15)]
    covered = built(few).covered(*np.array(every, np.int64).T)
    assert covered.tolist() == [len(points(few) & points([pair])) for pair in every]
