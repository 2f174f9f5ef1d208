"""From a table of texts with a column for each gauge, to the samples of one GPU or board."""

from __future__ import annotations

import re

import numpy as np

from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints
from gpuwhy.model.deferred import pl
from gpuwhy.model.facts import BoardFacts, Gauge
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Notice, Trace
from gpuwhy.model.units import MS, clipped, counted
from gpuwhy.readers.text import samples
from gpuwhy.readers.text.lines import UnusableTextError

MAX_GPUS = 16
ONE_QUERY_MS = 20  # nvidia-smi takes no longer than this from one GPU to the next
# The titles of each gauge's column in lower case, the preferred one first.
_COLUMNS = {
    Gauge.GPU: ("sm", r"utilization\.gpu", "gpu1?"),
    Gauge.MEMORY: ("mem", r"utilization\.memory", "emc"),
    Gauge.DECODER: ("dec", r"utilization\.decoder"),
    Gauge.ENCODER: ("enc", r"utilization\.encoder"),
    Gauge.GPU_CLOCK: ("pclk", r"clocks\.(current\.)?(sm|graphics|gr)"),
    Gauge.MEMORY_CLOCK: ("mclk", r"clocks\.(current\.memory|mem)"),
    Gauge.POWER: ("pwr", r"power\.draw\S*", "power tot", "power cur"),
    Gauge.TEMPERATURE: ("g?temp", r"temperature\.gpu", "temp gpu", "temp tj"),
    Gauge.RAM: ("fb", r"memory\.used", "ram"),
    Gauge.SWAP: ("swap",),
}
_IDS = ("index", "uuid", "pci.bus_id", "serial")
_TIMES = ("timestamp", "date", "time")


def _decimal_mark(table: pl.DataFrame, likely: str) -> str:
    """A group has three digits, so a mark before any other number of them is decimal."""
    cells = pl.concat(table.head(1000).get_columns())
    counts = {
        mark: cells.str.contains(
            rf"^\s*(\d[\d.,]*\{mark}(\d\d?|\d{{4,}})|0\{mark}\d+)\s*[%A-Za-z]*\s*$"
        ).sum()
        for mark in ".,"
    }
    return likely if counts["."] == counts[","] else max(counts, key=counts.__getitem__)


def _numbers(cells: pl.Series, mark: str) -> pl.Series:
    """A cell may carry its unit, or say that there is no value."""
    group = "." if mark == "," else ","
    plain = cells.str.replace_all(rf"[{group}'\u2019_ \xa0\u2009\u202f](\d{{3}})", "$1").str.replace(",", ".")
    return plain.str.extract(r"^\s*(-?[0-9]{1,15}(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,2})?)").cast(pl.Float64)


def _in_jtops_units(found: dict[Gauge, pl.Series]) -> None:
    """jtop 3 gives RAM in kB, and copies it into EMC. From 4.2, RAM and swap are fractions."""
    ram = found.get(Gauge.RAM)
    if Gauge.POWER in found:
        found[Gauge.POWER] /= 1000
    if ram is not None and (ram <= 1).all():
        found[Gauge.RAM_SHARE] = 100 * found.pop(Gauge.RAM)
        if Gauge.SWAP in found:
            found[Gauge.SWAP_SHARE] = 100 * found.pop(Gauge.SWAP)
    elif ram is not None:
        if Gauge.MEMORY in found and (found[Gauge.MEMORY] == ram).all():
            del found[Gauge.MEMORY]
        is_in_kilobytes = (ram > 2**17).any()  # no Jetson has more MiB, and none boots in fewer kB
        found[Gauge.RAM] = ram / 1024 if is_in_kilobytes else ram


def _gauges(table: pl.DataFrame, mark: str, is_jtop: bool) -> pl.DataFrame:
    found = {}
    for gauge, patterns in _COLUMNS.items():
        if titles := [each for pattern in patterns for each in table.columns if re.fullmatch(pattern, each)]:
            found[gauge] = _numbers(table[titles[0]], mark)
    if is_jtop:
        _in_jtops_units(found)
    if cores := [_numbers(each, mark) for each in table if re.fullmatch(r"cpu\d+", each.name)]:
        found |= {
            Gauge.CPU: pl.DataFrame(cores).mean_horizontal(),
            Gauge.BUSIEST_CORE: pl.DataFrame(cores).max_horizontal(),
        }
    return pl.DataFrame({gauge.value: each for gauge, each in found.items() if each.null_count() < len(each)})


def _clock_ms(cells: pl.Series) -> Ints | None:
    """From a time of day, or from jtop's uptime."""
    parts = cells.str.extract_groups(r"^\s*(?:(\d{1,5}) days?,? )?(\d{1,5}):(\d\d):(\d\d(?:[.,]\d+)?)\s*$")
    days, hours, minutes, seconds = (
        each.str.replace(",", ".").cast(pl.Float64) for each in parts.struct.unnest()
    )
    ms = (1000 * (((days.fill_null(0) * 24 + hours) * 60 + minutes) * 60 + seconds)).round().cast(pl.Int64)
    return ms.to_numpy() if not ms.null_count() and samples.is_usable(ms.to_numpy()) else None


def _times_ms(table: pl.DataFrame) -> tuple[Ints | None, bool]:
    """And whether they count from 1970. A spreadsheet may have cut the dates to whole minutes."""
    titles = [each for each in _TIMES if each in table.columns]
    dated = (
        samples.dates_ms(table.select(pl.concat_str(titles, separator=" ")).to_series()) if titles else None
    )
    if dated and ((dated[0] % 60_000).any() or len(np.unique(dated[0])) > shares.HALF * table.height):
        return dated
    clocks = (_clock_ms(table[each]) for each in ("uptime", "time") if each in table.columns)
    return next((each for each in clocks if each is not None), None), False


def _places_in_query(ms: Ints) -> Ints | None:
    """One query prints a row for each GPU, with far less time between them than there is until the next."""
    gaps = np.diff(ms)
    if not len(gaps) or (short := np.quantile(gaps, 0.25)) > ONE_QUERY_MS:
        return None
    begins = np.flatnonzero(np.concatenate([[True], gaps > shares.SEVERAL * max(short, ONE_QUERY_MS / 2)]))
    sizes = np.diff(begins, append=len(ms))
    return np.arange(len(ms)) - np.repeat(begins, sizes) if 1 < np.median(sizes) <= MAX_GPUS else None


def _gpu_of_rows(table: pl.DataFrame, ms: Ints | None, notices: list[Notice]) -> pl.Series:
    if title := next((each for each in _IDS if each in table.columns), None):
        return table[title].str.strip_chars()
    if ms is not None and (places := _places_in_query(ms)) is not None:
        text = "The log has no index, so rows with nearly the same time were taken for different GPUs."
        notices.append(Notice("no-index", text))
        return pl.Series(places).cast(pl.String)
    if ms is None and table.height > 1:
        text = "The log has no index or time, so like GPUs of one machine would be averaged. Add both to --query-gpu."
        notices.append(Notice("no-index", text))
    return (
        table["name"].str.strip_chars()
        if "name" in table.columns
        else pl.repeat("0", table.height, eager=True)
    )


def _of_busiest(gpus: pl.Series, values: pl.DataFrame, notices: list[Notice]) -> pl.Series:
    """Which rows are."""
    keys = [each for each in (Gauge.GPU.value, Gauge.RAM.value, Gauge.POWER.value) if each in values.columns]
    means = values.with_columns(gpu=gpus).group_by("gpu", maintain_order=True).mean().fill_null(0)
    chosen = means.sort(keys or values.columns, descending=True, maintain_order=True)["gpu"][0]
    if means.height > 1:
        idle = (
            (means.filter(pl.col("gpu") != chosen)[Gauge.GPU.value] == 0).sum()
            if Gauge.GPU.value in keys
            else 0
        )
        text = f"The log has {means.height} GPUs. This is the busiest, {clipped(chosen, 50)}."
        text += f" Of the others, {idle} {'has' if idle == 1 else 'have'} no load." if idle else ""
        notices.append(Notice("one-gpu", text))
    return gpus == chosen


def _of_processes(
    table: pl.DataFrame, values: pl.DataFrame, notices: list[Notice]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """pmon has a row for each process. A sample ends where a process comes again."""
    seen, numbers = set[tuple[str, str]](), [0]
    for key in table.select("index", "pid").iter_rows():
        numbers.append(numbers[-1] + (key in seen))
        seen = {key} if key in seen else seen | {key}
    keys = {"sample": pl.Series(numbers[1:]), "of_gpu": table["index"]}
    text = f"The loads are the sums over {counted(table['pid'].n_unique(), 'process', 'processes')}."
    notices.append(Notice("summed-processes", text))
    sums = values.with_columns(**keys).group_by(*keys, maintain_order=True).sum().drop(*keys)
    firsts = table.with_columns(**keys).group_by(*keys, maintain_order=True).first().drop(*keys)
    return firsts, sums.with_columns(pl.exclude(Gauge.RAM.value).clip(upper_bound=100))


def _facts(table: pl.DataFrame, mark: str, is_jtop: bool) -> BoardFacts:
    def text(title: str) -> str | None:
        return table[title][0].strip() or None if title in table.columns else None

    def figure(title: str) -> float | None:
        return _numbers(table[title].head(1), mark)[0] if title in table.columns else None

    return BoardFacts(
        model=text("name"),
        power_mode=text("nvp model"),
        ram_mib=figure("memory.total"),
        power_limit_watts=figure("power.limit"),
        is_discrete=not is_jtop,
    )


def trace_of(table: pl.DataFrame, likely_mark: str = ".", is_jtop: bool = False) -> Trace:
    """The titles are those of nvidia-smi or jtop, in lower case."""
    mark, notices = _decimal_mark(table, likely_mark), list[Notice]()
    values = _gauges(table, mark, is_jtop)
    if values.is_empty():
        raise UnusableTextError(
            "has a GPU's log without one whole sample. Paste more of it; on a Jetson, use `sudo tegrastats`."
        )
    if "pid" in table.columns and "index" in table.columns:
        table, values = _of_processes(table, values, notices)
    if not is_jtop:
        is_chosen = _of_busiest(_gpu_of_rows(table, _times_ms(table)[0], notices), values, notices)
        table, values = table.filter(is_chosen), values.filter(is_chosen)
    ms, is_dated = _times_ms(table)
    trace = samples.trace_of(values, None if ms is None else ms * MS, _facts(table, mark, is_jtop), notices)
    return replace(
        trace, epoch_ns=int(ms[0]) * MS if ms is not None and is_dated else None, epoch_is_local=True
    )
