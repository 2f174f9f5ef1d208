import statistics
from collections import defaultdict

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gpuwhy.model.grouping import Groups

KEYS = st.sampled_from([-1, 0, 3, 2**40])


@given(st.lists(st.tuples(KEYS, KEYS, st.integers(0, 99)), max_size=30), st.booleans())
def test_groups_have_the_statistics_of_their_rows(rows, has_a_vast_one):
    rows += [(0, 0, 2**61)] * has_a_vast_one
    expected = defaultdict(list)
    for first, second, ns in sorted(rows):
        expected[first, second].append(ns)
    first, second, ns = np.array(rows, np.int64).reshape(-1, 3).T
    groups, lists = Groups(first, second), list(expected.values())
    assert list(zip(groups.shared(first), groups.shared(second), strict=True)) == list(expected)
    assert groups.sums(ns).tolist() == list(map(sum, lists))
    assert {name: each.tolist() for name, each in groups.statistics(ns).items()} == {
        "count": list(map(len, lists)),
        "total_ns": list(map(sum, lists)),
        "mean_ns": [round(float(sum(each)) / len(each)) for each in lists],
        "median_ns": [round(float(statistics.median(each))) for each in lists],
        "min_ns": list(map(min, lists)),
        "max_ns": list(map(max, lists)),
    }
