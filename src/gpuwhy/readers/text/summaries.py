"""The summary tables of `nsys stats` and nvprof."""

import re
from functools import partial

from msgspec import Struct

from gpuwhy.frameworks.cuda import api_name
from gpuwhy.model.facts import LEFT_OUT, Total
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Notice
from gpuwhy.readers.plumbing.cupti import nvtx_name
from gpuwhy.readers.text import numbers
from gpuwhy.readers.text.lines import Lines, UnusableTextError
from gpuwhy.readers.text.tables import Cells, Table, repeated_rows, rows_of

_COUNTS = ("calls", "instances", "count")
_KINDS = {
    "CUDA_API": "api",
    "CUDA_KERNEL": "kernels",
    "API calls": "api",
    "GPU activities": "kernels",
    "Range": "ranges",
}
_PLACES = {"Host": "H", "Device": "D", "Array": "A", "Peer": "P"}


class _Row(Struct, frozen=True):
    total: Total
    percent: float | None
    label: str | None  # nvprof's, which holds for the rows below too
    size: int | None


def is_summary(table: Table) -> bool:
    """A column that we do not know can be passed over in CSV, unless it makes this another kind of table."""
    strange = [key for key in table.keys if key[0] == "?"]
    fits = not strange or (
        table.delimiter and not re.search("NVTX|Proj|Range|Kern|API|Size", " ".join(strange))
    )
    return (
        bool(fits)
        and table.has("total")
        and any(map(table.has, _COUNTS))
        and (table.has("name") or table.has("range"))
    )


def transfer_kind(name: str) -> str | None:
    """HtoD for "[CUDA memcpy HtoD]" and "[CUDA memcpy Host-to-Device]"."""
    if not name.startswith("[CUDA "):
        return None
    if "memset" in name:
        return "memset"
    short = re.sub(r"(Host|Device|Array|Peer)", lambda word: _PLACES[word[0]], name).replace("-", "")
    found = re.search(r"\b[HDAP]to[HDAP]\b", short)
    return found and ("unified " if "Unified" in name else "") + found[0]


def _unit(table: Table, key: str) -> str:
    """Until 2020 nsys gave the unit in a table's title."""
    titled = re.findall(r"Statistics.*[( ](nanoseconds|[KM]iB|bytes)\)", table.context)
    return (
        table.units.get(key)
        or table.units.get("total")
        or (titled[-1] if titled else "ns" if table.has("percent") else "")
    )


def _row(table: Table, cells: Cells, mark: str) -> _Row:
    is_size = not table.has("percent") and not table.has("size")
    values = {
        key: numbers.scaled(cells[key], mark, _unit(table, key), 1000 if is_size else None)
        for key in ("total", "mean", "median", "least", "most")
        if key in cells
    }
    count = numbers.whole(next(cells[key] for key in _COUNTS if table.has(key)), mark)
    total, step = values["total"]
    mean, mean_step = values.get("mean", (total / max(count, 1), 0))
    if is_size and "mean" in cells and numbers.parsed(cells["mean"], mark)[0] % 1 == 0:
        mean_step = numbers.size_factor(
            _unit(table, "mean") or "B", 1000
        )  # an old nsys rounds it down to a unit
    percent = numbers.parsed(cells["percent"], mark)[0] if table.has("percent") else None
    # A row that is cut, joined or read with the wrong decimal mark does not add up.
    adds_up = abs(mean * count - total) <= 1e-3 * total + step + count * max(mean_step, 1)
    slack = mean_step + 1e-3 * mean + 1
    ordered = all(
        sign * (values[k][0] - mean) <= slack + values[k][1]
        for k, sign in (("least", 1), ("most", -1))
        if k in values
    )
    name = cells.get("name") or cells["range"]
    if not (count and total >= 0 and adds_up and ordered and 0 <= (percent or 0) <= 100.1 and name):
        raise ValueError(name)
    middle, least, most = (
        round(values[key][0]) if key in values else None for key in ("median", "least", "most")
    )
    size = (
        round(numbers.scaled(cells["size"], mark, table.units.get("size", ""), 1024)[0])
        if "size" in cells
        else None
    )
    label = (cells.get("type") or cells.get("category") or "").rstrip(":") or None
    return _Row(
        Total("sizes" if is_size else "", name, count, round(total), middle, least, most),
        percent,
        label,
        size,
    )


def _classified(table: Table, row: _Row, label: str | None) -> list[Total]:
    total, name = row.total, row.total.name
    if table.has("size"):  # nvprof's table of unified memory, which also counts page faults
        moved = transfer_kind(f"[CUDA Unified {name.replace(' To ', 'to')}]")
        parts = (("transfers", total.total), ("sizes", row.size or 0))
        return [Total(part, moved, total.count, value) for part, value in parts] if moved else []
    if kind := transfer_kind(name):
        return [replace(total, table=total.table or "transfers", name=kind)]
    if table.has("range") or label == "Range" or (label or "").startswith("Open"):
        # nsys writes the domain and a colon first. Until 2024 it wrote neither for the default domain.
        found = re.fullmatch(r"([\w.-]{0,40}):(?!:)(\S.*|)", name) if table.has("range") else None
        return [
            replace(
                total,
                table="ranges",
                name=nvtx_name(found[2] if found else name),
                domain=(found and found[1]) or None,
            )
        ]
    is_call = re.match(r"(cuda|cu|hip)[A-Z]\w*$", name) and table.has("calls")
    is_nsys = bool(re.search("(?i)total", table.header[1]))
    kind = _KINDS.get(label or "") or (
        "api" if is_call else "os_calls" if table.has("calls") and is_nsys else "kernels"
    )
    return [replace(total, table=kind, name=api_name(name) if kind == "api" else name)]


def _once_each(rows: list[_Row], table: Table, notices: list[Notice]) -> list[_Row]:
    """No two rows of a summary have the same name and figures."""
    firsts: dict[Total, _Row] = {}
    for row in rows:
        firsts.setdefault(row.total, row)
    notices.extend(repeated_rows(table, len(rows) - len(firsts)))
    return list(firsts.values())


def _of_table(table: Table, lines: Lines, notices: list[Notice], in_nvtx: bool) -> list[Total]:
    found: list[Total] = []
    label, shares = None, dict[str | None, list[_Row]]()
    for row in _once_each(rows_of(table, partial(_row, table), lines), table, notices):
        label = row.label or label
        # Under each range nvprof repeats the part of its first table that lies in that range.
        if label == "Range" or not in_nvtx:
            found += _classified(table, row, label)
        if row.percent is not None:
            shares.setdefault(label if table.has("type") else None, []).append(row)
    for label, rows in shares.items():
        listed, rounding = sum(row.percent or 0 for row in rows), 0.5 + 0.05 * len(rows)
        if listed > 100 + rounding + 0.45 * sum(row.percent == round(row.percent or 0) for row in rows):
            text = f"The rows of the table at line {table.header[0]} add up to {listed:.0f}%, so it mixes several runs."
            notices.append(Notice("parts-differ", text))
        elif listed < 100 - rounding:
            text = f"The rows of the table at line {table.header[0]} add up to {listed:.0f}%, so some are missing."
            notices.append(Notice("rows-missing", text))
            if listed and not in_nvtx and (kinds := _classified(table, rows[0], label)):
                rest = sum(row.total.total for row in rows) * (100 / listed - 1)
                found.append(Total(LEFT_OUT, kinds[0].table, 1, round(min(rest, 2**61))))
    return found


def totals_of(tables: list[Table], are_parts: bool, lines: Lines, notices: list[Notice]) -> list[Total]:
    """`are_parts` says that tables of one kind are the processes of one run."""
    found: list[Total] = []
    known: dict[tuple[str, str, str | None], tuple[Table, list[int]]] = {}
    in_nvtx = False
    for table in tables:
        in_nvtx = "NVTX result" in table.context or (
            in_nvtx and not re.search("Profiling result|Open\\w+ ", table.context)
        )
        is_part = are_parts or in_nvtx or re.search(r'= Device "', table.context) or "XYZ" in table.header[1]
        for total in _of_table(table, lines, notices, in_nvtx):
            first, seen = known.setdefault((total.table, total.name, total.domain), (table, []))
            if total.table == LEFT_OUT and first is not table:
                continue
            if first is table or (is_part and "XYZ" not in table.header[1]):
                found.append(total)
                seen.append(total.total)
            elif total.total not in (*seen, sum(seen)) and not is_part:
                raise UnusableTextError(
                    f"holds more than one run: the tables at lines {first.header[0]} and {table.header[0]} give "
                    f"{total.name[:60]} different totals. Save each run to a file, and use `gpuwhy compare`."
                )
    return found
