"""What Nsight Compute prints: a line for each kernel, and below it sections of metrics and the results of rules."""

import re

from gpuwhy.model.trace import Trace
from gpuwhy.readers.plumbing import counters
from gpuwhy.readers.text.lines import UnusableTextError, unread
from gpuwhy.readers.text.metrics import value_of

FORMAT = "Nsight Compute text"
SIGN = re.compile(r"^\s*Section: \w|, Context \d+, Stream \d+", re.MULTILINE)
UNNAMED = "(unnamed kernel)"
_MAX_LINE = 20_000
_KERNEL_END = re.compile(r", (?:Context \d+, Stream \d+|Device \d+, CC [\d.]+, Invocations (\d{1,9}))")
_LAUNCH = re.compile(r"(?: \([\d, ]+\)x\([\d, ]+\)|, \d{4}-\w{3}-\d\d [\d:]+|, Block Size .*)$")
_NUMBER = r"-?\d[\d.,'\xa0\u202f]*"
_UNIT = r"%|(?i:[kmg]?hz)|[num]?s(?:econd)?|[KMGT]?byte(?:/\w+)?|cycle(?:/\w+)?|sector|inst(?:/\w+)?|warp"
_ROW = re.compile(
    rf"(\D.*?)(?: ({_UNIT}))? (?:{_NUMBER} {_NUMBER} )?({_NUMBER})"
)  # a summary's mean comes last
_MESSAGE = re.compile(r"(?:OPT|WRN|INF|ERR) (?:Est\. (?:Local )?Speedup: (\d{1,3}(?:[.,]\d+)?)%)?")


def _blocks(text: str) -> list[tuple[str, int, list[tuple[int, str]]]]:
    """Each kernel, its launches, and its lines. An excerpt may begin below the kernel's own line."""
    found: list[tuple[str, int, list[tuple[int, str]]]] = [(UNNAMED, 1, [])]
    for number, raw in enumerate(text.split("\n"), 1):
        line = re.sub(r"[ \t]+", " ", raw[:_MAX_LINE]).strip()
        if end := _KERNEL_END.search(line):
            found.append((_LAUNCH.sub("", line[: end.start()]), int(end[1] or 1), []))
        else:
            found[-1][2].append((number, line))
    return found


def _values(lines: list[tuple[int, str]], mark: str, skipped: list[tuple[int, str]]) -> dict[str, float]:
    values: dict[str, float] = {}
    messages: list[tuple[list[str], float]] = []
    in_section = in_message = False
    for number, line in lines:
        if begun := _MESSAGE.match(line):
            messages.append(([line], float((begun[1] or "0").replace(",", "."))))
            in_message = True
        elif line.startswith(("Section: ", "---")):
            in_section, in_message = True, False
        elif in_message:
            messages[-1][0].append(line)
        elif in_section and (row := _ROW.fullmatch(line[:300])):
            label, unit = row[1], row[2] or ""
            try:
                if (value := value_of(row[3], mark, unit, 1000)) is not None:
                    values[counters.metric_name(label, unit)] = value
            except ValueError:
                skipped.append((number, line))
    said = ((" ".join(filter(None, parts)), speedup) for parts, speedup in messages)
    return values | counters.rule_results(said) if values else {}


def read(text: str) -> Trace:
    # Fractions have two digits, and groups three.
    mark = "," if re.search(r"\d,\d\d *$", text, re.MULTILINE) else "."
    skipped: list[tuple[int, str]] = []
    launches: list[counters.Launch] = [
        (name, count, "", values)
        for name, count, lines in _blocks(text)
        if (values := _values(lines, mark, skipped))
    ]
    if not launches:
        raise UnusableTextError(
            "is the text of Nsight Compute, but has no metrics. Paste its sections whole."
        )
    trace = counters.trace_of(launches)
    trace.notices.extend(unread(skipped))
    return trace
