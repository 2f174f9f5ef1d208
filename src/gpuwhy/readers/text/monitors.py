"""Logs with a column for each gauge: `nvidia-smi dmon`, the CSV of `nvidia-smi --query-gpu`, and jtop's CSV."""

import csv
import re
from dataclasses import replace

import numpy as np
import polars as pl

from gpuwhy.model.facts import BoardFacts, Gauge
from gpuwhy.model.trace import Counters, Notice, Trace
from gpuwhy.model.units import SECOND
from gpuwhy.readers.text.lines import UnusableTextError, unread

_DMON = re.compile(r"#\s*(Date\s+)?(Time\s+)?gpu\s.*\b(sm|pwr)\b")
_QUERY = re.compile(
    r"(?i)(^|[,;\t])[ \"]*(utilization\.gpu|power\.draw\S*|temperature\.gpu)( \[.\])?[ \"]*([,;\t]|$)"
)
_JTOP = re.compile(r"\buptime\b.*\bCPU1\b")
_COLUMNS = {
    Gauge.GPU: r"sm|utilization\.gpu|GPU1?",
    Gauge.MEMORY: r"mem|utilization\.memory|EMC",
    Gauge.GPU_CLOCK: r"pclk|clocks\.(current\.)?(sm|graphics|gr)",
    Gauge.MEMORY_CLOCK: r"mclk|clocks\.(current\.memory|mem)",
    Gauge.POWER: r"pwr|power\.draw\S*|Power TOT|power cur",
    Gauge.TEMPERATURE: r"g?temp|temperature\.gpu|Temp (GPU|gpu|tj)",
    Gauge.RAM: r"fb|memory\.used",
}
_DATES = ("%Y/%m/%d %H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y%m%d %H:%M:%S")
HEADER_WITHIN_LINES = 200


def format_of(text: str) -> str | None:
    kinds = {"nvidia-smi dmon": _DMON, "nvidia-smi CSV": _QUERY, "jtop": _JTOP}
    head = [line[:2000] for line in text.split("\n", HEADER_WITHIN_LINES)[:HEADER_WITHIN_LINES]]
    return next((name for name, pattern in kinds.items() if any(map(pattern.search, head))), None)


def _table(text: str, skipped: list[tuple[int, str]]) -> pl.DataFrame:
    titles, rows, delimiter = list[str](), [], None
    for number, line in enumerate(text.split("\n"), 1):
        is_header = bool(_DMON.search(line[:2000]) or _QUERY.search(line[:2000]) or _JTOP.search(line[:2000]))
        if is_header and not titles:
            delimiter = None if "#" in line else max(",;\t", key=line.count)
        if not (titles or is_header):
            continue
        plain = line[:20_000].strip(" ").removeprefix("#" * is_header)
        cells = (
            next(csv.reader([plain], delimiter=delimiter, skipinitialspace=True), [])
            if delimiter
            else plain.split()
        )
        if is_header:
            titles = titles or [re.sub(r" \[.*", "", each.strip()) for each in cells]
            titles = [each.lower() for each in titles] if _QUERY.search(line[:2000]) else titles
        elif len(cells) == len(titles) and re.search(r"\d", line) and line.lstrip()[0] != "#":
            rows.append(cells)
        elif line.lstrip()[:1].isdigit():
            skipped.append((number, line))
    return pl.DataFrame(
        {title: [row[at] for row in rows] for at, title in enumerate(titles)},
        dict.fromkeys(titles, pl.String),
    )


def _number(title: str) -> pl.Expr:
    """A cell may carry its unit, or say that there is no value."""
    digits = pl.col(title).str.replace(",", ".", literal=True).str.extract(r"^\s*([0-9]{1,12}(?:\.[0-9]+)?)")
    return digits.cast(pl.Float64)


def _gauges(titles: list[str], is_jtop: bool) -> dict[str, pl.Expr]:
    found = {}
    for gauge, pattern in _COLUMNS.items():
        if title := next((each for each in titles if re.fullmatch(pattern, each)), None):
            found[gauge.value] = _number(title) / (1000 if is_jtop and gauge == Gauge.POWER else 1)
    if cores := [_number(each) for each in titles if re.fullmatch(r"CPU\d+", each)]:
        found |= {
            Gauge.CPU.value: pl.mean_horizontal(cores),
            Gauge.BUSIEST_CORE.value: pl.max_horizontal(cores),
        }
    return found


def _times(table: pl.DataFrame) -> np.ndarray | None:
    parts = [each for each in ("timestamp", "time", "Date", "Time") if each in table.columns]
    if not parts:
        return None
    text = pl.concat_str(parts, separator=" ").str.strip_chars()
    dated = table.select(
        pl.coalesce(text.str.to_datetime(each, time_unit="ms", strict=False) for each in _DATES)
    ).to_series()
    if dated.null_count() or not dated.is_sorted():
        return None
    ms = dated.dt.epoch("ms").to_numpy()
    return ms * 10**6 if 0 <= ms[0] <= ms[-1] < min(2**42, ms[0] + 50 * 86400_000) else None


def _busiest(table: pl.DataFrame, gauges: dict[str, pl.Expr], notices: list[Notice]) -> pl.DataFrame:
    key = next((each for each in ("gpu", "index", "uuid", "pci.bus_id") if each in table.columns), None)
    if key is None or table[key].n_unique() == 1:
        return table
    load = gauges.get(Gauge.GPU, next(iter(gauges.values())))
    by_gpu = table.group_by(key, maintain_order=True).agg(load=load.mean().fill_null(0))
    chosen = by_gpu[key][by_gpu["load"].arg_max() or 0]
    notices.append(
        Notice("one-gpu", f"The log has {by_gpu.height} GPUs. This is the busiest, {chosen.strip()[:50]}.")
    )
    return table.filter(pl.col(key) == chosen)


def read(text: str) -> Trace:
    skipped: list[tuple[int, str]] = []
    table, is_jtop = _table(text, skipped), format_of(text) == "jtop"
    gauges, notices = _gauges(table.columns, is_jtop), unread(skipped)
    if not (table.height and gauges):
        raise UnusableTextError("has the header of a GPU's log, but no whole sample. Paste more of it.")
    table = _busiest(table, gauges, notices)
    values, times = table.select(**dict(sorted(gauges.items()))), _times(table)
    if times is None:
        notices.append(
            Notice("undated", "The log has no usable dates, so its samples are placed a second apart.")
        )
    time = np.arange(table.height) * SECOND if times is None else times - times[0]
    grid = values.to_numpy(order="c").astype(np.float64).ravel()
    counters = Counters(
        np.repeat(time, values.width), np.tile(np.arange(values.width, dtype=np.int32), len(time)), grid
    )
    facts = BoardFacts(has_times=times is not None, is_discrete=not is_jtop)
    for field, title in (("model", "name"), ("power_mode", "nvp model")):
        facts = replace(facts, **{field: table[title][0].strip()}) if title in table.columns else facts
    return Trace(
        names=values.columns,
        counters=counters.take(~np.isnan(grid)),
        notices=notices,
        board=facts,
        epoch_ns=None if times is None else int(times[0]),
        epoch_is_local=True,
    )
