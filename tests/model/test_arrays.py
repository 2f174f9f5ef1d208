import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuwhy.model.arrays import (
    FOREVER,
    MANY_SEARCHES,
    NEVER,
    constant,
    factorize,
    latest_where,
    running_argmax,
    searchsorted,
    selector,
)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", [0, 1, 500, 2 * MANY_SEARCHES, 20 * MANY_SEARCHES])
@pytest.mark.parametrize("kind", [np.int32, np.int64])
def test_many_searches_find_what_numpy_does(side, length, kind):
    random = np.random.default_rng(0)
    ordered = np.sort(random.integers(-100, 100, length)).astype(kind)
    varied = np.append(random.integers(-120, 120, 2 * MANY_SEARCHES), [NEVER, FOREVER])
    rising = np.sort(varied[:-2])
    extremes = np.concatenate([[-(2**63)], rising, [2**63 - 1]])
    for values in (
        varied,
        np.sort(varied),
        rising,
        rising[::2],
        extremes,
        constant(np.array(3), MANY_SEARCHES),
    ):
        found = searchsorted(ordered, values, side)
        found -= 1  # callers rely on a signed result of their own
        assert (found + 1 == np.searchsorted(ordered, values, side)).all()


@pytest.mark.parametrize(
    ("values", "expected"), [([], []), ([1, 1, 2], [0, 1, 2]), ([2, 1, 2, 0], [0, 0, 2, 2])]
)
def test_running_argmax(values, expected):
    assert running_argmax(np.array(values, np.int64)).tolist() == expected


@given(st.lists(st.booleans(), max_size=9))
def test_what_a_mask_selects(flags):
    mask, rows = np.array(flags, np.bool_), np.arange(len(flags))
    assert rows[selector(mask)].tolist() == rows[mask].tolist()
    assert latest_where(mask).tolist() == np.maximum.accumulate(np.where(mask, rows, -1)).tolist()


@given(st.lists(st.sampled_from([-1, 0, 2, 2**40]), max_size=9))
def test_factorize(values):
    expected = np.unique(np.array(values, np.int64), return_inverse=True)
    assert [each.tolist() for each in factorize(np.array(values, np.int64))] == [
        each.tolist() for each in expected
    ]
