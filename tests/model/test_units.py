from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuwhy.model import units


@pytest.mark.parametrize(
    ("ns", "text"),
    [
        (None, "unknown"),
        (0, "0 ns"),
        (999, "999 ns"),
        (999_700, "1.00 ms"),
        (25_400_000, "25.4 ms"),
        (-1500, "-1.50 µs"),
    ],
)
def test_durations(ns, text):
    assert units.duration(ns) == text


def test_percentages_never_round_to_nothing_or_all():
    assert [units.percent(x) for x in (0, 1e-5, 0.5, 0.99999, 1)] == ["0%", "<0.1%", "50%", ">99.9%", "100%"]


@given(st.lists(st.integers(0, 10**12), min_size=1, max_size=8), st.integers(0, 1))
def test_printed_parts_add_up_to_the_printed_total(parts, extra_digits):
    total, printed = units.durations(parts, extra_digits)
    figures = [Decimal(each.split()[0].replace(",", "")) for each in (total, *filter(None, printed))]
    assert figures[0] == sum(figures[1:])
