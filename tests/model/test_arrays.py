import numpy as np
import pytest

from gpuwhy.model.arrays import FOREVER, MANY_SEARCHES, NEVER, constant, running_argmax, searchsorted


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", [0, 1, 500])
@pytest.mark.parametrize("kind", [np.int32, np.int64])
def test_many_searches_find_what_numpy_does(side, length, kind):
    random = np.random.default_rng(0)
    ordered = np.sort(random.integers(-100, 100, length)).astype(kind)
    varied = np.append(random.integers(-120, 120, 2 * MANY_SEARCHES), [NEVER, FOREVER])
    for values in (varied, varied[::2], np.sort(varied), constant(np.array(3), MANY_SEARCHES)):
        found = searchsorted(ordered, values, side)
        found -= 1  # callers rely on a signed result of their own
        assert (found + 1 == np.searchsorted(ordered, values, side)).all()


@pytest.mark.parametrize(
    ("values", "expected"), [([], []), ([1, 1, 2], [0, 1, 2]), ([2, 1, 2, 0], [0, 0, 2, 2])]
)
def test_running_argmax(values, expected):
    assert running_argmax(np.array(values, np.int64)).tolist() == expected
