"""tegrastats logs, from the Nano to the Thor. Each line is one sample."""

import re
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from gpuwhy.model.facts import BoardFacts, Gauge
from gpuwhy.model.trace import Counters, Notice, Trace
from gpuwhy.model.units import SECOND
from gpuwhy.readers.text.lines import SHOWN, unread

FORMAT = "tegrastats"
SIGN = re.compile(r"RAM \d+/\d+MB")
AT_ONCE = 4
MAX_CORES = 32
SAMPLED_LINES = 20
# A board is known by its power rails. Each has the bytes that its memory moves in a cycle, and that clock's limit.
_BOARDS: tuple[tuple[str, str, int, int | None], ...] = (
    (r"POM_5V_IN", "Jetson Nano", 16, 1600),
    (r"VDD_CPU_SOC_MSS", "Jetson Thor", 64, 4266),
    (r"VDD_SYS_GPU|BCPU@", "Jetson TX2", 32, 1866),
    (r"VDD_GPU_SOC", "Jetson AGX Orin", 64, 3199),
    (r"VDDRQ", "Jetson AGX Xavier", 64, 2133),
    (r"AUX@.*VDD_CPU_GPU_CV", "Jetson Xavier NX", 32, 1866),
    (r"RAM \d+/3\d{3}MB.*VDD_CPU_GPU_CV", "Jetson Orin Nano 4GB", 16, None),
    (r"VDD_CPU_GPU_CV", "Jetson Orin NX or Nano", 32, None),
)
_INPUT_RAILS = ("VDD_IN", "POM_5V_IN", "VIN")
_INSIDE_ANOTHER_RAIL = "VDDQ_VDD2_1V8AO"  # on an AGX Orin, VIN_SYS_5V0 feeds it
_LINE = pl.col("line")


def _number(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Float64, strict=False)


def _word_after(key: str) -> pl.Expr:
    """A literal search and a slice, which is several times faster than a pattern with a group."""
    return _LINE.str.slice(_LINE.str.find(key, literal=True) + len(key), 24)


def _until(text: pl.Expr, stop: str) -> pl.Expr:
    return _number(text.str.head(text.str.find(stop, literal=True)))


def _load_and_clock(key: str) -> tuple[pl.Expr, pl.Expr]:
    word = _word_after(key)
    return _until(word, "%"), _number(word.str.extract(r"^\S*@\[?(\d+)[ ,\]]"))


def _gauges(sample: str) -> dict[Gauge, pl.Expr]:
    """The sample shows which fields this board has."""
    found = {Gauge.RAM: _until(_word_after("RAM "), "/"), Gauge.SWAP: _until(_word_after("SWAP "), "/")}
    found[Gauge.GPU], found[Gauge.GPU_CLOCK] = _load_and_clock(
        "GR3D_FREQ " if "GR3D_FREQ" in sample else "GR3D "
    )
    found[Gauge.MEMORY], found[Gauge.MEMORY_CLOCK] = _load_and_clock(
        "EMC_FREQ " if "EMC_FREQ" in sample else "EMC "
    )
    # The chip's own sensors. The PMIC reports a constant, and a sensor that is off -256.
    sensors = set(re.findall(r" ((?i:tj|gpu|cpu|bcpu|mcpu))@", sample))
    hottest = sensors & {"tj"} or sensors
    if hottest:
        found[Gauge.TEMPERATURE] = pl.max_horizontal(
            _until(_word_after(f" {each}@"), "C") for each in sorted(hottest)
        )
    rails = set(re.findall(r" ([A-Z][A-Z\d_]+) \d+(?:mW)?/\d+(?:mW)?(?![\dMk])", sample)) - {
        _INSIDE_ANOTHER_RAIL,
        "NC",
    }
    if rails := rails & set(_INPUT_RAILS) or rails:
        stop = "mW/" if "mW/" in sample else "/"
        # An AGX Xavier has a rail called CPU, as the list of cores is.
        milliwatts = (
            _number(_LINE.str.extract(r" CPU (\d+)"))
            if rail == "CPU"
            else _until(_word_after(f" {rail} "), stop)
            for rail in sorted(rails)
        )
        found[Gauge.POWER] = pl.sum_horizontal(milliwatts, ignore_nulls=False) / 1000
    return found


def _cores(lists: pl.Series) -> pl.DataFrame:
    """From texts such as "4%@1728,82%@729,off"."""
    most = min(int(lists.str.count_matches(",", literal=True).to_numpy().max()) + 1, MAX_CORES)
    text = lists.str.replace_many(["off", "%@", "%"], [",", ",", ","]).str.join("\n").item().encode() + b"\n"
    text = b"," * (2 * most - 1) + b"\n" + text  # the first row decides how many columns there are
    schema = {str(at): pl.Float32 for at in range(2 * most)}
    cells = pl.read_csv(
        text, has_header=False, schema=schema, ignore_errors=True, truncate_ragged_lines=True, quote_char=None
    )
    cells = cells[1:]
    loads, clocks = cells.columns[::2], cells.columns[1::2]
    return cells.select(
        pl.mean_horizontal(loads).alias(Gauge.CPU),
        pl.max_horizontal(loads).alias(Gauge.BUSIEST_CORE),
        pl.max_horizontal(clocks).alias(Gauge.CPU_CLOCK),
    )


def _times(ours: pl.Series, dated: pl.Series) -> tuple[np.ndarray, bool] | None:
    """Nanoseconds since 1970, and whether they are in the board's own time zone."""
    if not ours.null_count() and 10**18 < ours.to_numpy().min() <= ours.to_numpy().max() < 2**62:
        return ours.to_numpy(), False
    if dated.null_count():
        return None
    seconds = dated.dt.epoch("s").to_numpy()
    if (np.diff(seconds) < 0).any() or not 0 <= seconds[0] <= seconds[-1] < min(
        2**32, seconds[0] + 50 * 86400
    ):
        return None
    # The samples of one second are spread over it.
    first = np.searchsorted(seconds, seconds)
    return seconds * SECOND + (np.arange(len(seconds)) - first) * SECOND // (
        np.searchsorted(seconds, seconds, "right") - first
    ), True


def _facts(sample: str, lists: pl.Series) -> BoardFacts:
    _, model, bus, limit = next(
        (each for each in _BOARDS if re.search(each[0], sample)), ("", None, None, None)
    )
    ram, usual = re.search(r"RAM \d+/(\d{1,9})MB", sample), lists[len(lists) // 2]
    return BoardFacts(
        model=model,
        memory_max_mhz=limit,
        bus_bytes=bus,
        ram_mib=int(ram[1]) if ram else None,
        cores=usual.count(",") + 1,
        cores_off=usual.count("off"),
    )


class _Piece(NamedTuple):
    values: pl.DataFrame | None
    facts: BoardFacts | None
    unread: pl.DataFrame


def _piece(text: str, first_line: int, is_alone: bool) -> _Piece:
    lines = pl.DataFrame({"line": text.split("\n")}).with_row_index("number", first_line)
    if "\t" in text or not text.isascii() or lines["line"].str.contains("  ", literal=True).any():
        lines = lines.with_columns(_LINE.str.replace_all(r"\s+", " ").str.replace_all(r"[^ -~]", "?"))
    rest = _LINE.str.slice(_LINE.str.find("CPU [", literal=True) + 5, 16 * MAX_CORES)
    lines = lines.with_columns(cores=rest.str.head(rest.str.find("]", literal=True)))
    whole = pl.col("cores").str.contains(r"^[0-9%@,of]+$") & (
        _LINE.str.count_matches("CPU [", literal=True) == 1
    )
    # A Thor prints no load for its GPU, and without root neither does a TX2. A temperature then shows a whole line.
    whole &= _LINE.str.contains(r"RAM [0-9]+/") & _LINE.str.contains(r"GR3D(_FREQ)? [0-9]+%|@[0-9.]+C")
    lines = lines.with_columns(whole=whole.fill_null(False))
    others = lines.filter(~pl.col("whole")).filter(~_LINE.str.contains(r"^ ?(```\w*|~~~)? ?$"))
    others = others if is_alone else others.filter(_LINE.str.contains(SIGN.pattern))
    # A copy, so that the piece's text can be freed.
    others = pl.DataFrame(others.select("number", _LINE.str.head(400)).to_dict(as_series=False))
    if not (lines := lines.filter("whole")).height:
        return _Piece(None, None, others)
    sample = "\n".join(lines["line"].gather_every(lines.height // SAMPLED_LINES + 1).str.head(4000))
    prefix = _LINE.str.head(_LINE.str.find("RAM ", literal=True)).str.strip_chars()
    columns = {name.value: each for name, each in _gauges(sample).items()} | {
        "ours": prefix.cast(pl.Int64, strict=False),
        "dated": prefix.str.tail(19).str.to_datetime("%m-%d-%Y %H:%M:%S", time_unit="ms", strict=False),
    }
    return _Piece(
        lines.lazy().select(**columns).collect().hstack(_cores(lines["cores"])),
        _facts(sample, lines["cores"]),
        others,
    )


def _pieces(texts: Iterable[str], is_alone: bool) -> list[_Piece]:
    """A few at a time, so that the text is never held whole."""
    started: list[Future[_Piece]] = []
    with ThreadPoolExecutor(AT_ONCE) as pool:
        line = 1
        for text in texts:
            started.append(pool.submit(_piece, text, line, is_alone))
            line += text.count("\n")
            started[max(len(started) - AT_ONCE, 0)].result()
    return [each.result() for each in started]


def read(texts: Iterable[str], is_alone: bool = True) -> Trace | None:
    """Each text is whole lines. With `is_alone`, every line that is no sample is counted as unread."""
    pieces = _pieces(texts, is_alone)
    if (facts := next((each.facts for each in pieces if each.facts), None)) is None:
        return None
    values = pl.concat([each.values for each in pieces if each.values is not None], how="diagonal")
    times = _times(values.drop_in_place("ours"), values.drop_in_place("dated"))
    notices = unread(
        (row for each in pieces for row in each.unread.head(SHOWN).rows()),
        sum(each.unread.height for each in pieces),
    )
    # Without root, tegrastats cannot read the memory controller, and prints 0%.
    if values[Gauge.MEMORY_CLOCK].null_count() == values.height and not values[Gauge.MEMORY].max():
        values = values.drop(Gauge.MEMORY)
    if times is None:
        notices.append(
            Notice("undated", "The log has no usable dates, so its samples are placed a second apart.")
        )
    time, is_local = times or (np.arange(values.height) * SECOND, False)
    names = sorted(column.name for column in values if column.null_count() < values.height)
    grid = values.select(names).to_numpy(order="c").astype(np.float64, copy=False).ravel()
    counters = Counters(
        np.repeat(time - time[0], len(names)), np.tile(np.arange(len(names), dtype=np.int32), len(time)), grid
    )
    known = (grid > -200) & (grid < 1e12)
    return Trace(
        names=names,
        counters=counters if known.all() else counters.take(known),
        notices=notices,
        board=replace(facts, has_times=times is not None),
        epoch_ns=int(time[0]) if times else None,
        epoch_is_local=is_local,
    )
