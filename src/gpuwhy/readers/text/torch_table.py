"""The table that PyTorch's key_averages() prints. A kernel's time is in it twice: in its row, and in its operator's."""

import re

from gpuwhy.frameworks.cuda import api_name
from gpuwhy.model.facts import HOST_TIME, LEFT_OUT, OVERALL, Total
from gpuwhy.model.trace import Notice, Trace
from gpuwhy.readers.text import numbers
from gpuwhy.readers.text.lines import UnusableTextError, unread

FORMAT = "PyTorch's table"
WORD = "# of Calls"
_TITLE = re.compile(r"Self (?:CPU|CUDA)(?: total)?(?: %)?(?! Mem)|(?:CPU|CUDA) (?:total(?: %)?|time avg)")
_TIME = r"\d{1,12}(?:\.\d+)?[mu]?s"
_CELL = rf"(?:{_TIME}|[\d.]+%|NaN|nan%)"
_OF_USER = re.compile(r"ProfilerStep|Optimizer\.|nccl:")


def _ns(text: str) -> int:
    return round(numbers.scaled(text, ".", "")[0])


def _total(name: str, count: int, cells: dict[str, str]) -> Total:
    host_ns, gpu_ns = (_ns(cells.get(key, "0us")) for key in ("CPU total", "Self CUDA"))
    if re.match(r"(cuda|cu|hip)[A-Z]\w*$", name):
        return Total("api", api_name(name), count, host_ns)
    if host_ns or not gpu_ns:
        return Total("ranges", name, count, host_ns)
    if copy := re.match(r"Memcpy (\wto\w)|Memset", name):
        return Total("transfers", copy[1] or "memset", count, gpu_ns)
    return Total("kernels", name, count, gpu_ns)


def _rows(lines: list[str], skipped: list[tuple[int, str]]) -> list[Total]:
    found, titles = [], list[str]()
    for number, line in enumerate(lines, 1):
        if WORD in line:
            titles = [re.sub(r"(Self \w+) total", r"\1", each) for each in _TITLE.findall(line)]
        elif line.startswith("Self C"):
            titles = []
        elif titles and (
            row := re.match(
                rf"(.+?)((?: {_CELL}){{{len(titles)}}})(?: -?[\d.]+ [KMG]?[bB])* (\d{{1,12}})\b", line
            )
        ):
            found.append(_total(row[1], int(row[3]), dict(zip(titles, row[2].split(), strict=True))))
        elif titles and "%" in line:
            skipped.append((number, line))
    # A range of the user's has a second row, for its span on the GPU.
    ranges = {each.name for each in found if each.table == "ranges"}
    return [
        each
        for each in found
        if each.table != "kernels" or not (each.name in ranges or _OF_USER.match(each.name))
    ]


def read(text: str) -> Trace:
    lines = [" ".join(line[:2000].replace("|", " ").split()) for line in text.split("\n")]
    if sum(WORD in line for line in lines) > 1:
        raise UnusableTextError("holds more than one of PyTorch's tables. Save each to a file of its own.")
    skipped: list[tuple[int, str]] = []
    try:
        totals = _rows(lines, skipped)
        footer = {
            side: _ns(ns) for side, ns in re.findall(rf"(CPU|CUDA) time total: ({_TIME})", "\n".join(lines))
        }
    except ValueError as error:
        raise UnusableTextError(
            f"has the cell {error}, which PyTorch's table cannot have. Paste it again."
        ) from error
    if not totals:
        raise UnusableTextError("has the header of PyTorch's table, but no rows. Paste all of it.")
    notices = unread(skipped)
    rest_ns = footer.get("CUDA", 0) - sum(
        each.total for each in totals if each.table in ("kernels", "transfers")
    )
    if rest_ns > 0.01 * footer.get("CUDA", 0):
        totals.append(Total(LEFT_OUT, "kernels", 1, rest_ns))
    if not footer or totals[-1].table == LEFT_OUT:
        notices.append(
            Notice("rows-missing", "The table may lack rows. Print it with row_limit=-1, down to its totals.")
        )
    if "CPU" in footer:
        totals.append(Total(OVERALL, HOST_TIME, 1, footer["CPU"]))
    return Trace(totals=totals, notices=notices)
