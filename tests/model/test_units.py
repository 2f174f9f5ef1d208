import pytest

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
