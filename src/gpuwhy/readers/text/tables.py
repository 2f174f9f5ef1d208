"""Find the tables in some text by their headers, and cut their lines into cells, aligned or not."""

import csv
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeVar

from msgspec import Struct

from gpuwhy.model.trace import Notice
from gpuwhy.model.units import counted
from gpuwhy.readers.text.lines import Lines, UnusableTextError, is_decoration
from gpuwhy.readers.text.numbers import MARKS, NUMBER, TIME_UNITS

Cells = dict[str, str]
Row = TypeVar("Row")

_WORD, _TEXT, _DIMS = r"\S+", r"\S.*?", r"\(\d+ +\d+ +\d+\)"
_DEVICE = r"\S.{0,60}?"
# Each column's key, the titles that versions of nsys and nvprof give it, and what its cells look like.
_COLUMNS = (
    ("percent", r"Time ?\(%\)", NUMBER),
    ("size", r"Total Size|Size|Bytes", NUMBER),
    (
        "other",
        r"(?:Avg|Min|Max) Size|Std ?Dev|Throughput|Thru|End|Dur(?:Non)?Child|Result|Lvl|NumChild|RangeId",
        NUMBER,
    ),
    ("total", r"Total Time|Total|Time", NUMBER),
    ("calls", r"Num Calls|Calls", NUMBER),
    ("instances", r"Instances", NUMBER),
    ("count", r"Count|Operations|Invocations", NUMBER),
    ("mean", r"Average|Avg", NUMBER),
    ("median", r"Median|Med", NUMBER),
    ("least", r"Minimum|Min", NUMBER),
    ("most", r"Maximum|Max", NUMBER),
    ("start", r"Start Time|Start", NUMBER),
    ("duration", r"Duration", NUMBER),
    ("correlation", r"Corr(?:elation[_ ])?I[dD]", NUMBER),
    ("grid", r"Grid Size", _DIMS),
    ("block", r"Block Size", _DIMS),
    ("other", r"GridXYZ|BlockXYZ", r"\d+\s+\d+\s+\d+"),
    *((f"grid{axis}", f"Grid {axis}|Grd{axis}", NUMBER) for axis in "XYZ"),
    *((f"block{axis}", f"Block {axis}|Blk{axis}", NUMBER) for axis in "XYZ"),
    ("registers", r"Registers Per Thread|Regs\*?|Reg/Trd", NUMBER),
    ("static", r"Static SMem|SSMem\*?|StcSMem", NUMBER),
    ("dynamic", r"Dynamic SMem|DSMem\*?|DymSMem", NUMBER),
    ("source", r"Src[ _]?Mem[ _]?(?:Type|Kd)", "[A-Z][a-z]+(?: Static)?"),
    ("target", r"Dst[ _]?Mem[ _]?(?:Type|Kd)", "Pageable|Pinned|Device|Array|Managed|Unknown"),
    ("other", r"(?:Src|Dst) Dev", _DEVICE),
    ("other", r"(?:Src|Dst) Ctx", NUMBER),
    ("device", r"Device", _DEVICE),
    ("context", r"Context|Ctx", NUMBER),
    ("spare", r"GreenCtx|T-Pri|ParentId", NUMBER),
    ("stream", r"Stream|Strm", NUMBER),
    ("pid", r"P(?:id|ID)", NUMBER),
    ("tid", r"T(?:id|ID)", NUMBER),
    ("spare", r"Thread Name|NameTree", _TEXT),
    ("other", r"Virtual Address|RangeStack", _WORD),
    ("migrated", r"Unified Memory", r"\S+(?: 0x\w+)?"),
    ("id", r"ID", NUMBER),
    ("unit", r"Metric Unit", _WORD),
    ("value", r"Metric Value", _WORD),
    ("metric", r"(?:Metric|Event) Name", _WORD),
    ("other", r"Metric Description", _TEXT),
    ("type", r"Type", r"[A-Z][\w ()]{2,20}:"),
    ("style", r"Style", "PushPop|StartEnd"),
    ("category", r"Category", "[A-Z_]+"),
    ("range", r"Range", _TEXT),
    ("name", r"Kernel Name|Kernel|Name|Operation", _TEXT),
)
_TITLE = re.compile(
    "(?:" + "|".join(f"({titles})" for _, titles, _ in _COLUMNS) + r")(?: ?\(([\w/µ]+)\)|:(\w+))?(?: |$)"
)
_ANY_CASE = re.compile(_TITLE.pattern, re.IGNORECASE)  # a spreadsheet's user may retype a title
HEADER_SIGN = re.compile(r"(?i)Time ?\(%\)|Duration|Total|Invocations|Kernel")
_KERNEL_ONLY = {
    "registers",
    "static",
    "dynamic",
    *(shape + axis for shape in ("grid", "block") for axis in "XYZ"),
}
_COPY_ONLY = {"size", "rate", "source", "target"}
_MAY_BE_BLANK = {"spare", "type", "target"}
_RULE = re.compile(r"[-+=|:, \t]*|(?:```|~~~)\w*")
_CONTEXT = re.compile(
    r"=+\d*=+|\*\* |\[\d+/\d+\] |(?:Generating|Processing|Exporting|Using|Running|SKIPPED|NOTICE)\b|"
    r".{0,80} (?:Statistics|Trace:$)|(?:Regs|[SD]SMem|(?:Src|Dst)MemType): [A-Z][a-z]+ "
)
_CUT_SHORT = re.compile(r'[\s|"]*(\d\S*([\s|]+\d|\s*$)|GPU act|API calls)')
_NUMBER = re.compile(NUMBER)
# A row of nvprof's summary has its units, and so needs no header.
_NVPROF_ROW = re.compile(
    r"(?:(?:API calls|GPU activities):\s+)?[\d.,]+%\s+[\d.,]+[num]?s\s+\d+(?:\s+[\d.,]+[num]?s){3}\s+[^\d\s]"
)
_NVPROF_HEADER = "Type Time(%) Time Calls Avg Min Max Name"


class Table(Struct, dict=True):
    keys: list[str]  # one that we do not know is its title after a "?"
    patterns: list[str]
    units: dict[str, str]
    delimiter: str | None
    context: str  # the profiler's own lines above it
    header: tuple[int, str]
    lines: list[tuple[int, str]] = []

    def has(self, *keys: str) -> bool:
        return set(keys) <= set(self.keys)

    @cached_property
    def _shapes(self) -> list[tuple[list[str], re.Pattern[str]]]:
        """nsys leaves a kernel's columns blank for a copy, and a copy's for a kernel. nvprof writes a dash."""
        found = []
        for absent in (set(), _COPY_ONLY, _KERNEL_ONLY) if self.has("gridX") else (set(),):
            kept = [
                (key, each) for key, each in zip(self.keys, self.patterns, strict=True) if key not in absent
            ]
            parts = (rf"(?:\s++(-|{each})){'?' * (key in _MAY_BE_BLANK)}" for key, each in kept)
            found.append(([key for key, _ in kept], re.compile("".join(parts), re.ASCII)))
        return found

    def cuts(self, line: str) -> Iterator[Cells]:
        """The ways to cut a line, the likeliest first."""
        if self.delimiter:
            cells = _split(line, self.delimiter)
            # ncu leaves out the columns of advice, where a row has none.
            if (len(cells) >= len(self.keys) or self.has("value")) and not any(cells[len(self.keys) :]):
                yield dict(zip(self.keys, cells, strict=False))
            if self.delimiter not in "\t|":
                return
            line = line.replace("|", " ") if self.delimiter == "|" else line
        # Where columns are still two spaces apart, a single space between digits groups them.
        grouped = re.sub(r"(?<=\d) (?=\d{3})", "\u202f", line) if "  " in line else line
        for text in dict.fromkeys([line, grouped, line.replace("\xa0", " ")]):
            for keys, shape in self._shapes:
                if found := shape.fullmatch(" " + text.strip()[:20_000]):
                    yield {
                        key: cell
                        for key, cell in zip(keys, found.groups(), strict=True)
                        if cell not in (None, "-")
                    }


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == "|":
        return [cell.strip().strip("`") for cell in re.split(r"(?<![\\|])\|(?!\|)", line.strip().strip("|"))]
    try:
        return [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != "\t"), [])
        ]
    except csv.Error:
        return []


def _column(found: re.Match[str]) -> tuple[str, str, str]:
    at = next(at for at, title in enumerate(found.groups()) if title)
    key = "rate" if found[at + 1].lower() in ("throughput", "thru") else _COLUMNS[at][0]
    unit = found[len(_COLUMNS) + 1] or found[len(_COLUMNS) + 2] or ""
    return key, _COLUMNS[at][2], unit.lower() if unit.lower() in TIME_UNITS else re.sub("(?i)b$", "B", unit)


def _as_header(number: int, line: str, context: str) -> Table | None:
    line = line.strip()
    if line[:1].isdigit() or not HEADER_SIGN.search(line, 0, 400):
        return None
    delimiter = next((each for each in ",;\t|" if line.count(each) > 1), None)
    columns = []
    if delimiter:
        for cell in _split(line, delimiter):
            found = _ANY_CASE.fullmatch(" ".join(cell.split()))
            columns.append(_column(found) if found else (f"?{cell}", _WORD, ""))
        while columns and columns[-1][0] == "?":
            columns.pop()
    else:
        text, at = " ".join(line[:2000].split()), 0
        while at < len(text):
            found, word = _TITLE.match(text, at), text[at:].partition(" ")[0]
            columns.append(_column(found) if found else (f"?{word}", _WORD, ""))
            at = found.end() if found else at + len(word) + 1
    keys = [key for key, _, _ in columns]
    known = sum(key[0] != "?" for key in keys)
    if (
        known < 3
        or (2 * known < len(keys) and not delimiter)
        or any(_NUMBER.fullmatch(key[1:]) for key in keys)
    ):
        return None
    units = {key: unit for key, _, unit in columns if unit}
    return Table(keys, [each for _, each, _ in columns], units, delimiter, context, (number, line))


def find_tables(lines: Lines) -> tuple[list[Table], list[tuple[int, str]]]:
    """The tables, and the lines that belong to none. It takes the headers, and the profiler's own lines around them."""
    tables: list[Table] = []
    loose: list[tuple[int, str]] = []
    around: list[int] = []
    context, is_open = "", False
    for number, line in lines.left():
        text = line.strip()
        if _RULE.fullmatch(text):
            continue
        delimiter = tables[-1].delimiter if is_open else None
        is_row = (
            text[0].isdigit()
            or text[0] in '"|'
            or (delimiter and text.count(delimiter) > 4 and text[0] != "=")
        )
        if (
            not is_open
            and _NVPROF_ROW.match(text[:300])
            and (table := _as_header(number, _NVPROF_HEADER, context))
        ):
            tables.append(table)
            context, is_open = "", True
        if table := _as_header(number, line, context):
            # An excerpt of nvprof's metrics may name its kernel above the header.
            while table.has("metric") and loose and _is_label(loose[-1][1]):
                table.lines.insert(0, loose.pop())
            tables.append(table)
            around.append(number)
            context, is_open = "", True
        elif _CONTEXT.match(text) and not is_row:
            around.append(number)
            context = context[-2000:] + text[:300] + "\n"
            # nvprof's warnings and nsys's progress come between the rows too.
            is_open = is_open and bool(re.match(r"=+\d*=+ Warning", text))
        else:
            (tables[-1].lines if is_open else loose).append((number, line.strip(" ")))
    for table in tables:
        cells = _split(table.lines[0][1], table.delimiter) if table.lines and table.delimiter else []
        if len(cells) >= len(table.keys) and not any(cell[:1].isdigit() for cell in cells):  # a row of units
            table.units |= {key: cell for key, cell in zip(table.keys, cells, strict=False) if cell}
            around.append(table.lines.pop(0)[0])
        around += [number for number, line in table.lines if _is_label(line)]
    lines.take(*around if tables else ())
    return tables, loose


def looks_like_a_row(line: str) -> bool:
    words = [word.strip('"') for word in re.split(r"[\s|;]+|,(?=\S*,)", line[:400].strip())]
    return sum(bool(_NUMBER.fullmatch(word)) for word in words[:9]) >= 4 and not line.lstrip().startswith(
        ("[", "RAM")
    )


def _mark_of_sizes(table: Table) -> str:
    """Both marks fit 4.194. But sizes are always printed with decimals, so the one that is there is decimal."""
    cells = (cell for _, line in table.lines[:200] for cut in table.cuts(line) for cell in cut.values())
    present = {mark for cell in cells if _NUMBER.fullmatch(cell) for mark in MARKS if mark in cell}
    if len(present) == 1 and re.search(r"\b[KM]i?B\b", table.header[1] + table.context + str(table.units)):
        return present.pop()
    raise UnusableTextError(
        f"is ambiguous: in the table at line {table.header[0]}, either '.' or ',' could be the decimal mark. "
        "Paste more of it, or print it again with LC_ALL=C."
    )


def rows_of(table: Table, read: Callable[[Cells, str], Row], lines: Lines) -> list[Row]:
    """Every row that `read` accepts, under the decimal mark that fits the most. It refuses with ValueError."""

    def attempt(line: str, mark: str) -> Row | None:
        for cells in table.cuts(line):
            try:
                return read(cells, mark)
            except (ValueError, KeyError):
                continue
        return None

    sample = table.lines[:: len(table.lines) // 200 + 1]
    trials = [[row for _, line in sample if (row := attempt(line, mark)) is not None] for mark in MARKS]
    mark = MARKS[len(trials[1]) > len(trials[0])]
    if len(trials[0]) == len(trials[1]) and trials[0] != trials[1]:
        mark = _mark_of_sizes(table)
    rows = [attempt(line, mark) for _, line in table.lines]
    last = max((at for at, row in enumerate(rows) if row is not None), default=-1)
    for at, (row, (number, line)) in enumerate(zip(rows, table.lines, strict=True)):
        # What follows the last row is the program's own output, unless it begins as a row does.
        cut_short = at == last + 1 and _CUT_SHORT.match(line[:400])
        if row is not None:
            lines.take(number)
        elif (at < last or cut_short or looks_like_a_row(line)) and not (
            _is_label(line) or is_decoration(line)
        ):
            lines.refuse(number)
    return [row for row in rows if row is not None]


def repeated_rows(table: Table, count: int) -> list[Notice]:
    text = f"The table at line {table.header[0]} has {counted(count, 'row')} twice. Each counts once."
    return [Notice("rows-repeated", text)] if count else []


def _is_label(line: str) -> bool:
    return re.match(r'\s*(Device "|Kernel: |No .* were profiled)', line) is not None
