"""The table that PyTorch's key_averages() prints. A kernel's time is in it twice: in its row, and in its operator's."""

import re
from typing import NamedTuple

from msgspec import Struct

from gpuwhy.frameworks.cuda import api_name
from gpuwhy.model import shares
from gpuwhy.model.benchmarks import Benchmark, Step, StepRole, Tool
from gpuwhy.model.facts import HOST_TIME, LEFT_OUT, OVERALL, OWN_TIME, Total
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Notice, Trace
from gpuwhy.model.units import duration
from gpuwhy.readers.text.lines import Lines, UnusableTextError
from gpuwhy.readers.text.numbers import nanoseconds

_TIME, _PERCENT = r"(\d{1,9}(?:\.\d+)?[mu]?s)", r"(\d{1,12}(?:\.\d+)?%|(?i:nan%?)|0)"
# The order of times and percentages tells the version, so a row needs no header. Before 1.7 there was no Self CUDA.
_ROW = re.compile(
    rf"(.+?) {_PERCENT} {_TIME} {_PERCENT} {_TIME} {_TIME}"
    rf"(?: {_TIME} {_PERCENT} {_TIME} {_TIME}| {_PERCENT} {_TIME} {_TIME})?"
    r"(?: -?[\d.]+ [KMG]?[bB])* (\d{1,12})(?: (?![\d.]+(?:[mu]?s|%)|[KMG]?[bB]\b)|$)"
)
_HEADER = re.compile(r"(?i)(?:^|\s)Name .*CPU total")
_FOOTER = re.compile(rf"(?i)(Self )?(CPU|[A-Z]{{3,4}}) time total: {_TIME}")
_DAMAGED = re.compile(r"[\d.]+% [\d.]+[mu]?s [\d.]+%|(?i:time total:)")
_OF_USER = re.compile(
    r"ProfilerStep|Optimizer\.|nccl:|enumerate\(|DistributedDataParallel|DataParallel\.|\[pl\]|## "
)
_OF_KERNEL = re.compile(
    r"(?i)[<(]|::|kernel|gemm|^Mem(cpy|set)|^triton_|^(sm\d|nvjet|ampere|volta|turing|maxwell)"
)
_OF_PROFILER = (
    "Unrecognized",
    "Activity Buffer Request",
)  # Kineto's names for CUPTI's records of its own overhead
ROUNDING = 1.01


class _Row(NamedTuple):
    name: str
    calls: int
    own_ns: int
    host_ns: int
    gpu_ns: int
    gpu_percent: float

    @property
    def is_on_gpu(self) -> bool:
        return self.gpu_ns > 0 and not self.host_ns

    @property
    def is_call(self) -> bool:
        return re.fullmatch(r"(cuda|cu|hip)[A-Z]\w*", self.name) is not None


class _Table(Struct):
    label: str | None = None
    rows: dict[_Row, None] = {}  # in order, each once
    host_ns: int | None = None
    gpu_ns: int | None = None
    counts_twice: bool = False  # an operator's time on the GPU includes that of those inside it


def _ns(text: str | None) -> int:
    figure = (text or "0").rstrip("mus")
    return nanoseconds(figure, (text or "0s").removeprefix(figure))


def _row(found: re.Match[str]) -> _Row:
    percent = found[8] or found[11] or "0"
    share = float(percent.rstrip("%")) if percent[0].isdigit() else 0.0
    return _Row(found[1], int(found[14]), _ns(found[3]), _ns(found[5]), _ns(found[7] or found[12]), share)


def _tables(lines: Lines) -> list[_Table]:
    tables = [_Table()]
    for number, raw in lines.squeezed():
        line, table = " ".join(raw.replace("|", " ").split()), tables[-1]
        row = _ROW.match(line) if "%" in line else None
        if _HEADER.search(line) or (row and table.host_ns is not None and _row(row) not in table.rows):
            tables.append(table := _Table(lines.title_above(number) if lines.has("self cpu") else None))
        if row:
            table.rows[_row(row)] = None
            table.counts_twice |= row[12] is not None
        elif (footer := _FOOTER.search(line)) and footer[2].upper() == "CPU":
            table.host_ns = _ns(footer[3].lower())
        elif footer:
            table.gpu_ns = _ns(footer[3].lower())
        elif not _HEADER.search(line):
            lines.refuse(*[number] * bool(_DAMAGED.search(line)))
            continue
        lines.take(number)
    return tables


def _runs(tables: list[_Table]) -> list[_Table]:
    """One profile is often printed twice, in two orders. Its totals and its rows are then the same."""
    runs: list[_Table] = []
    for table in tables:
        last = runs[-1] if runs else _Table()
        has_same_totals = table.host_ns is not None and (table.host_ns, table.gpu_ns) == (
            last.host_ns,
            last.gpu_ns,
        )
        if runs and (has_same_totals or not table.rows or table.rows.keys() & last.rows.keys()):
            last.rows |= table.rows
            last.host_ns, last.gpu_ns = last.host_ns or table.host_ns, last.gpu_ns or table.gpu_ns
        elif table.rows:
            runs.append(table)
    return runs


def _gpu_work(table: _Table) -> tuple[list[_Row], int]:
    """The rows that divide the GPU's time, and all of that time."""
    rows = list(table.rows)
    top = max(rows, key=lambda row: row.gpu_percent)
    whole_ns = table.gpu_ns or (round(100 * top.gpu_ns / top.gpu_percent) if top.gpu_percent else 0)
    on_host = {row.name for row in rows if row.host_ns}
    on_gpu = [row for row in rows if row.is_on_gpu]
    # A range has a second row, for its span on the GPU. Some versions count that in the total, and others do not.
    work = [row for row in on_gpu if row.name not in on_host and not _OF_USER.match(row.name)]
    if whole_ns / ROUNDING <= sum(row.gpu_ns for row in on_gpu) <= whole_ns * ROUNDING and work:
        return work, sum(row.gpu_ns for row in work)
    for row in sorted(work, key=lambda row: -row.gpu_ns):
        if sum(each.gpu_ns for each in work) > whole_ns * ROUNDING and not _OF_KERNEL.search(row.name):
            work.remove(row)
    return work or [row for row in rows if row.host_ns and row.gpu_ns and not row.is_call], whole_ns


def _of_work(row: _Row) -> Total:
    if copy := re.match(r"Memcpy (\wto\w)|Memset", row.name):
        return Total("transfers", copy[1] or "memset", row.calls, row.gpu_ns)
    return Total("kernels", row.name, row.calls, row.gpu_ns)


def _trace(table: _Table) -> Trace:
    work, gpu_ns = _gpu_work(table)
    totals, notices = [_of_work(row) for row in work], []
    for row in (each for each in table.rows if not each.is_on_gpu and each.name not in _OF_PROFILER):
        if row.is_call:
            totals.append(Total("api", api_name(row.name), row.calls, row.host_ns))
        else:
            totals += [
                Total("ranges", row.name, row.calls, row.host_ns),
                Total(OWN_TIME, row.name, row.calls, row.own_ns),
            ]
    listed_ns = sum(row.gpu_ns for row in work)
    if gpu_ns > ROUNDING * listed_ns:
        totals.append(Total(LEFT_OUT, "kernels", 1, gpu_ns - listed_ns))
    if table.host_ns is None or gpu_ns > ROUNDING * listed_ns:
        text = "The table may lack rows. Print it with row_limit=-1, down to its totals."
        notices.append(Notice("rows-missing", text))
    for side, parts_ns, whole_ns in (
        ("GPU", listed_ns, gpu_ns),
        ("CPU", sum(row.own_ns for row in table.rows), table.host_ns),
    ):
        if whole_ns and parts_ns > (1 + shares.SMALL) * whole_ns:
            text = (
                f"The rows' times on the {side} add up to {duration(parts_ns)}, and their total is "
                f"{duration(whole_ns)}."
            )
            notices.append(Notice("parts-differ", f"{text} They may be of different runs."))
    if work and not work[0].is_on_gpu:
        notices.append(
            Notice("no-kernels", "The table lists no kernels, so each operator stands for its own.")
        )
    if table.counts_twice and gpu_ns:
        text = "Before PyTorch 1.7, an operator's time on the GPU includes those inside it, so nested ones count twice."
        notices.append(Notice("counted-twice", text))
    if table.host_ns is not None:
        totals.append(Total(OVERALL, HOST_TIME, 1, table.host_ns))
    return Trace(totals=totals, notices=notices)


def _summed_up(table: _Table) -> Benchmark:
    """A table has no wall time, so runs are compared by the GPU's work, or else by the CPU's."""
    gpu_ns = _gpu_work(table)[1]
    step = Step(
        "the GPU's work" if gpu_ns else "the CPU's work", StepRole.NETWORK, gpu_ns or table.host_ns or 0
    )
    return Benchmark(
        Tool.PYTORCH, "profile", table.label, total_ns=step.ns or None, steps=[step], is_steady=True
    )


def read(lines: Lines) -> tuple[str, Trace] | None:
    if not (lines.has("cpu total") or re.search(r"%\s+[\d.]+[mu]?s\s+[\d.]+%", lines.text)):
        return None
    tables = _tables(lines)
    if not (runs := _runs(tables)):
        if len(tables) > 1:
            raise UnusableTextError(
                "has the header of PyTorch's table, but no whole row. Paste it with every column up to # of Calls."
            )
        return None
    summed = [_summed_up(each) for each in runs] if len(runs) > 1 else []
    return Tool.PYTORCH, replace(_trace(runs[-1]), benchmarks=summed)
