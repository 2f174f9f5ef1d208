"""Make a Trace of a log's samples, whichever tool took them."""

from __future__ import annotations

import numpy as np

from gpuwhy.model.arrays import Ints
from gpuwhy.model.deferred import pl
from gpuwhy.model.facts import BoardFacts, Gauge
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Counters, Notice, Trace
from gpuwhy.model.units import SECOND, counted, number

MAX_DAYS = 50
_PERCENT, _MHZ, _MIB = (0, 100), (0, 50_000), (0, 1e8)
# What a chip can show.
_POSSIBLE = {
    **dict.fromkeys((Gauge.GPU, Gauge.CPU, Gauge.BUSIEST_CORE, Gauge.MEMORY), _PERCENT),
    **dict.fromkeys((Gauge.DECODER, Gauge.ENCODER, Gauge.RAM_SHARE, Gauge.SWAP_SHARE), _PERCENT),
    **dict.fromkeys((Gauge.GPU_CLOCK, Gauge.CPU_CLOCK, Gauge.MEMORY_CLOCK), _MHZ),
    **dict.fromkeys((Gauge.RAM, Gauge.SWAP), _MIB),
    Gauge.TEMPERATURE: (-60, 150),
    Gauge.POWER: (0, 3000),
}
_DAYS = ("%Y/%m/%d", "%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%m-%d-%Y", "%d-%m-%Y")
_SHORT_DAYS = ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y")
_DATES = (
    *(f"{day} {time}" for day in (*_DAYS, *_SHORT_DAYS) for time in ("%H:%M:%S%.f", "%I:%M:%S%.f %p")),
    "%a %b %d %H:%M:%S %Y",
)


def is_usable(ms: Ints) -> bool:
    """Whether these can be the times of one log."""
    return bool((np.diff(ms) >= 0).all()) and 0 <= ms[0] <= ms[-1] < min(2**42, ms[0] + MAX_DAYS * 86400_000)


def _in_form(cells: pl.Series, form: str) -> Ints | None:
    for part in (cells.head(1), cells):
        if (dated := part.str.to_datetime(form, time_unit="ms", strict=False)).null_count():
            return None
    ms = dated.dt.epoch("ms").to_numpy()
    return ms if is_usable(ms) else None


def dates_ms(cells: pl.Series, usual: str | None = None) -> tuple[Ints, bool] | None:
    """As tools and spreadsheets write them; and whether the day is certain, which it is not in 3/4/2025."""
    if usual and (ms := _in_form(cells, usual)) is not None:
        return ms, True
    text = cells.str.strip_chars(" []").str.replace_all(r"(\d)T(\d)|,? +", "$1 $2")
    text = text.str.replace(r"(:\d\d),(\d)", "$1.$2").str.replace(r"(Z|[+-]\d\d:\d\d)$", "")
    readings = [ms for form in _DATES if (ms := _in_form(text, form)) is not None]
    if not readings:
        return None
    return min(readings, key=lambda ms: ms[-1] - ms[0]), len({int(ms[0]) for ms in readings}) == 1


def without_impossible(values: pl.DataFrame) -> tuple[pl.DataFrame, list[Notice]]:
    """The columns are named for their gauges."""
    notices = []
    for column in values:
        is_possible = column.is_between(*_POSSIBLE[Gauge(column.name)])
        if len(wrong := column.filter(~is_possible)):
            text = (
                f"Left out as impossible: {counted(len(wrong), 'value')} of {column.name}, first in sample "
            )
            notices.append(Notice("impossible-values", f"{text}{number((~is_possible).arg_true()[0] + 1)}."))
            values = values.with_columns(pl.when(is_possible).then(column).alias(column.name))
    return values, notices


def trace_of(values: pl.DataFrame, times_ns: Ints | None, facts: BoardFacts, notices: list[Notice]) -> Trace:
    """Its time 0 is the first sample."""
    values, impossible = without_impossible(values)
    notices = [*notices, *impossible]
    if times_ns is None and values.height > 1:
        notices.append(
            Notice("undated", "The log has no usable dates, so its samples are placed a second apart.")
        )
    time = np.arange(values.height) * SECOND if times_ns is None else times_ns - times_ns[0]
    names = sorted(column.name for column in values if column.null_count() < values.height)
    grid = values.select(names).to_numpy(order="c").astype(np.float64, copy=False).ravel()
    counters = Counters(
        np.repeat(time, len(names)), np.tile(np.arange(len(names), dtype=np.int32), len(time)), grid
    )
    is_known = ~np.isnan(grid)
    return Trace(
        names=names,
        counters=counters if is_known.all() else counters.take(is_known),
        notices=notices,
        board=replace(facts, has_times=times_ns is not None),
    )
