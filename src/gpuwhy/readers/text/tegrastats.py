"""tegrastats logs, from the Nano to the Thor. Each line is one sample."""

from __future__ import annotations

import re
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from gpuwhy.model.deferred import pl
from gpuwhy.model.facts import BoardFacts, Gauge
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Trace
from gpuwhy.model.units import MS, SECOND
from gpuwhy.readers.text import samples
from gpuwhy.readers.text.lines import SHOWN, Lines, UnusableTextError, is_decoration, passed_over, unread

FORMAT = "tegrastats"
_SIGN = r"RAM\s+\d|(?:CPU|cpu)\s+\[\d+%|GR3D"  # of a sample, whole or not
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


def _number(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Float64, strict=False)


def _word_after(key: str) -> pl.Expr:
    """A literal search and a slice, which is several times faster than a pattern with a group."""
    return pl.col("line").str.slice(pl.col("line").str.find(key, literal=True) + len(key), 24)


def _until(text: pl.Expr, stop: str) -> pl.Expr:
    return _number(text.str.head(text.str.find(stop, literal=True)))


def _load_and_clock(key: str) -> tuple[pl.Expr, pl.Expr]:
    word = _word_after(key)
    return _until(word, "%"), _number(word.str.extract(r"^\S*@\[?(\d+)(?:[ ,\]]|$)"))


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
        degrees = pl.max_horizontal(_until(_word_after(f" {each}@"), "C") for each in sorted(hottest))
        found[Gauge.TEMPERATURE] = pl.when(degrees > -256).then(degrees)
    rails = set(re.findall(r" ([A-Z][A-Z\d_]+) \d+(?:mW)?/\d+(?:mW)?(?![\dMk])", sample)) - {
        _INSIDE_ANOTHER_RAIL,
        "NC",
    }
    if rails := rails & set(_INPUT_RAILS) or rails:
        stop = "mW/" if "mW/" in sample else "/"
        # An AGX Xavier has a rail called CPU, as the list of cores is.
        milliwatts = (
            _number(pl.col("line").str.extract(r" CPU (\d+)"))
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


def _times(prefixes: pl.Series) -> tuple[np.ndarray, bool] | None:
    """Nanoseconds since 1970, and whether they are in the board's own time zone."""
    ours = prefixes.cast(pl.Int64, strict=False)
    if not ours.null_count() and 10**18 < ours.to_numpy().min() <= ours.to_numpy().max() < 2**62:
        return ours.to_numpy(), False
    if (dated := samples.dates_ms(prefixes, "%m-%d-%Y %H:%M:%S")) is None:
        return None
    # The samples of one second are spread over it.
    ms = dated[0]
    first = np.searchsorted(ms, ms)
    return ms * MS + (np.arange(len(ms)) - first) * SECOND // (np.searchsorted(ms, ms, "right") - first), True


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
    others: pl.DataFrame  # the lines that are no samples


def _piece(text: str, first_line: int) -> _Piece:
    text = text.replace("cpu [", "CPU [")  # before JetPack 3.2
    lines = pl.DataFrame({"line": text.split("\n")}).with_row_index("number", first_line)
    if "\t" in text or not text.isascii() or lines["line"].str.contains("  ", literal=True).any():
        lines = lines.with_columns(
            pl.col("line").str.replace_all(r"\s+", " ").str.replace_all(r"[^ -~]", "?")
        )
    rest = pl.col("line").str.slice(pl.col("line").str.find("CPU [", literal=True) + 5, 16 * MAX_CORES)
    lines = lines.with_columns(cores=rest.str.head(rest.str.find("]", literal=True)))
    whole = pl.col("cores").str.contains(r"^[0-9%@,of]+$") & (
        pl.col("line").str.count_matches("CPU [", literal=True) == 1
    )
    # A Thor prints no load for its GPU, and without root neither does a TX2. A temperature then shows a whole line.
    whole &= pl.col("line").str.contains(r"RAM [0-9]+/") & pl.col("line").str.contains(
        r"GR3D(_FREQ)? [0-9]+%|@[0-9.]+C"
    )
    lines = lines.with_columns(whole=whole.fill_null(False))
    others = lines.filter(~pl.col("whole") & (pl.col("line").str.len_bytes() > 1))
    # A copy, so that the piece's text can be freed.
    others = pl.DataFrame(
        others.select("number", pl.col("line").str.head(400)).to_dict(as_series=False),
        {"number": pl.Int64, "line": pl.String},
    )
    if not (lines := lines.filter("whole")).height:
        return _Piece(None, None, others)
    sample = "\n".join(lines["line"].gather_every(lines.height // SAMPLED_LINES + 1).str.head(4000))
    prefix = pl.col("line").str.head(pl.col("line").str.find("RAM ", literal=True)).str.strip_chars()
    columns = {name.value: each for name, each in _gauges(sample).items()} | {"prefix": prefix.str.tail(40)}
    return _Piece(
        lines.lazy().select(**columns).collect().hstack(_cores(lines["cores"])),
        _facts(sample, lines["cores"]),
        others,
    )


def _pieces(texts: Iterable[str]) -> list[_Piece]:
    """A few at a time, so that the text is never held whole."""
    started: list[Future[_Piece]] = []
    with ThreadPoolExecutor(AT_ONCE) as pool:
        line = 1
        for text in texts:
            started.append(pool.submit(_piece, text, line))
            line += text.count("\n")
            started[max(len(started) - AT_ONCE, 0)].result()
    return [each.result() for each in started]


def _trace(pieces: list[_Piece]) -> Trace | None:
    if (facts := next((each.facts for each in pieces if each.facts), None)) is None:
        return None
    values = pl.concat([each.values for each in pieces if each.values is not None], how="diagonal")
    times, is_local = _times(values.drop_in_place("prefix")) or (None, False)
    # Without root, tegrastats cannot read the memory controller, and prints 0%.
    if values[Gauge.MEMORY_CLOCK].null_count() == values.height and not values[Gauge.MEMORY].max():
        values = values.drop(Gauge.MEMORY)
    trace = samples.trace_of(values, times, facts, [])
    return replace(trace, epoch_ns=None if times is None else int(times[0]), epoch_is_local=is_local)


def read_log(texts: Iterable[str]) -> Trace | None:
    """A log by itself, of any length. Each text is whole lines."""
    pieces = _pieces(texts)
    others = pl.concat([each.others for each in pieces])
    damaged, foreign = (others.filter(pl.col("line").str.contains(_SIGN) == each) for each in (True, False))
    passed = [line for line in foreign.iter_rows() if not is_decoration(line[1])]
    notices = [*unread(damaged.head(SHOWN).rows(), damaged.height), *passed_over(passed)]
    return (trace := _trace(pieces)) and replace(trace, notices=[*trace.notices, *notices])


def read(lines: Lines) -> tuple[str, Trace] | None:
    if not re.search(r"RAM\s+\d+/\d+MB", lines.text):
        return None
    piece = _piece(lines.text, 1)
    others = dict(piece.others.rows())
    lines.take(*(number for number, line in lines.left() if number not in others and len(line) > 1))
    lines.refuse(*(number for number, line in others.items() if re.search(_SIGN, line)))
    if trace := _trace([piece]):
        return FORMAT, trace
    raise UnusableTextError("has no whole line of tegrastats. Paste it with one sample on each line.")
