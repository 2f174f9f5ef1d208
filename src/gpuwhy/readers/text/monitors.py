"""Logs with a column for each gauge: `nvidia-smi dmon` and `pmon`, the CSV of `--query-gpu`, and jtop's CSV."""

import csv
import re

from msgspec import Struct

from gpuwhy.model.deferred import pl
from gpuwhy.model.trace import Trace
from gpuwhy.readers.text import gpu_log
from gpuwhy.readers.text.lines import COMMAND, Lines, UnusableTextError

MAX_ROW = 20_000
DMON, PMON, QUERY, JTOP = "nvidia-smi dmon", "nvidia-smi pmon", "nvidia-smi CSV", "jtop"
_HEADERS = {
    PMON: re.compile(r"(?i)^\W*(date\s+)?(time\s+)?gpu\s+pid\s.*\bsm\b"),
    DMON: re.compile(r"(?i)^\W*(date\s+)?(time\s+)?gpu\s(?=.*\b(sm|pwr)\b)[\w\s]*$"),
    QUERY: re.compile(
        r"(?i)(^|[,;\t|])[ \"]*(utilization\.gpu|power\.draw\S*|temperature\.gpu|memory\.used)"
        r"( \[\w*%?\])?[ \"]*([,;\t|]|$)"
    ),
    JTOP: re.compile(
        r"(?i)^(?=.*\b(uptime|nvp model|jetson_clocks)\b)(?=.*\b(cpu1|gpu1?)[ \"]*([,;\t|]|$)).*[,;\t|]"
    ),
}
_ASKED = re.compile(r"nvidia-smi .*--query-gpu[= ]([\w.,]+)(?=.*noheader)")
_UNITS = re.compile(r"(?i)\W*(yyyymmdd\s+)?(hh:mm:ss\s+)?idx\s")
_LABEL = re.compile(r"(?i)(grand |sub)?totals?:?|sum(me)?|average|avg|mean|median|max(imum)?|min(imum)?")


class _Log(Struct):
    kind: str
    delimiter: str | None
    titles: list[str] = []
    rows: list[list[str]] = []

    def cells(self, line: str) -> list[str]:
        if self.delimiter is None:
            return line.removeprefix("#").split(None, len(self.titles) - 1 if self.kind == PMON else -1)
        return next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=self.delimiter != "\t"), [])

    def is_damaged(self, line: str) -> bool:
        """Whether a line that is no sample begins as one."""
        return (
            re.match(rf'"?\d.*{re.escape(self.delimiter)}' if self.delimiter else r"\d+\s+[-\d]", line)
            is not None
        )

    def is_sample(self, cells: list[str]) -> bool:
        """A spreadsheet's row of totals has a word or nothing in place of its time."""
        named = dict(zip(self.titles, cells, strict=False))
        times = [named[each] for each in ("timestamp", "time") if each in named]
        return (
            len(cells) >= len(self.titles)
            and not any(cells[len(self.titles) :])
            and all(re.search(r"\d", each) for each in times or ["".join(cells)])
            and not any(_LABEL.fullmatch(each.strip()) for each in cells[:2])
            and named.get("index", "0").strip().isdigit()
        )


def _begun(line: str) -> _Log | None:
    """If this is a header, or a command whose output has none."""
    if COMMAND.fullmatch(line):
        asked = _ASKED.search(line)
        return _Log(QUERY, ",", asked[1].lower().split(",")) if asked else None
    kind = next((kind for kind, header in _HEADERS.items() if header.search(line[:2000])), None)
    if kind is None:
        return None
    log = _Log(kind, None if kind in (DMON, PMON) else max(",;\t|", key=line.count))
    log.titles = [" ".join(each.partition(" [")[0].lower().split()) for each in log.cells(line)]
    while log.titles and not log.titles[-1]:
        log.titles.pop()
    if log.delimiter is None:
        log.titles = ["index" if each == "gpu" else each for each in log.titles]
    return log


def read(lines: Lines) -> tuple[str, Trace] | None:
    log, is_own = None, False
    for number, whole_line in lines.left():
        line = whole_line[:MAX_ROW].strip(" ")
        if not line[0].isdigit() and (begun := _begun(line)):
            log = log if log and log.rows else begun
            is_own = begun.titles == log.titles
            (lines.take if is_own else lines.refuse)(number)
        elif log is None:
            continue
        elif _UNITS.match(line) or not line.strip("-:|,;\t "):
            lines.take(number)
        elif is_own and log.is_sample(cells := log.cells(line)):
            log.rows.append(cells)
            lines.take(number)
        elif log.is_damaged(line):
            lines.refuse(number)
    if log is None:
        return None
    if not log.rows:
        raise UnusableTextError("has the header of a GPU's log, but no whole sample. Paste more of it.")
    columns = {
        title: [row[at] for row in log.rows] for at, title in reversed(list(enumerate(log.titles))) if title
    }
    return log.kind, gpu_log.trace_of(
        pl.DataFrame(columns), "," if log.delimiter == ";" else ".", log.kind == JTOP
    )
