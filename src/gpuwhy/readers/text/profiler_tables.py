"""Read the tables of nsys, nvprof and Nsight Compute's CSV: summaries, traces and metrics."""

import re

from gpuwhy.model.canonical import merged
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Content, Notice, Trace
from gpuwhy.model.units import clipped, listed
from gpuwhy.readers.plumbing import counters
from gpuwhy.readers.plumbing.assemble import Assembler
from gpuwhy.readers.text import metrics, summaries, traces
from gpuwhy.readers.text.lines import SHOWN, Lines, UnusableTextError
from gpuwhy.readers.text.tables import Table, find_tables, looks_like_a_row


def _tool(table: Table) -> str:
    if table.has("id"):
        return "Nsight Compute CSV"
    return (
        "nsys stats"
        if re.search(r"(?i)Total(?! Size)\b.*(Name|Range|Operation)|\(ns\)", table.header[1])
        and not table.has("size", "total")
        else "nvprof text"
    )


def _are_parts_of_one_run(text: str) -> bool:
    """nvprof announces each of a run's processes before it prints any result."""
    first_result = max(text.find("Profiling result"), 0)
    return 1 < text.count("NVPROF is profiling") == text.count("NVPROF is profiling", 0, first_result)


def _of_events(summed: list[Table], traced: list[Table], lines: Lines) -> Trace:
    are_parts, out = _are_parts_of_one_run(lines.text), Assembler()
    if sum("Profiling result" in each.context for each in traced) > 1 and not are_parts:
        raise UnusableTextError(
            "holds the traces of more than one run. Save each to a file, and use `gpuwhy compare`."
        )
    totals = summaries.totals_of(summed, are_parts, lines, out.notices)
    traces.add_traces(out, traced, lines)
    trace = replace(out.finish(rebase=False), totals=totals)
    if 0 < len(trace.work) < sum(each.count for each in totals if each.table in ("kernels", "transfers")):
        said = (
            "The rows of the trace are an excerpt. The findings are about "
            "those, and the larger totals the summary's."
        )
        trace.notices.append(Notice("rows-missing", said))
    return trace


def _of_another_kind(table: Table, lines: Lines) -> Notice:
    lines.take(*(number for number, line in table.lines if looks_like_a_row(line)))
    titles = clipped(" ".join(table.header[1].split()))
    return Notice(
        "unread-table", f"The table at line {table.header[0]} is of a kind that is not read: {titles}"
    )


def read(lines: Lines) -> tuple[str, Trace] | None:
    tables, loose = find_tables(lines)
    summed, traced = (
        [each for each in tables if test(each)] for test in (summaries.is_summary, traces.is_trace)
    )
    measured = [each for each in tables if metrics.is_metrics(each) and each not in summed]
    others = [each for each in tables if not any(each is used for used in (*summed, *traced, *measured))]
    notices = [_of_another_kind(each, lines) for each in others[:SHOWN]]
    parts = []
    if summed or traced:
        trace = _of_events(summed, traced, lines)
        parts += (
            [(_tool((summed + traced)[0]), trace)] if trace.holds(Content.TIMELINE | Content.SUMMARY) else []
        )
    if launches := [launch for table in measured for launch in metrics.launches_of(table, lines)]:
        parts.append((_tool(measured[0]), counters.trace_of(launches)))
    headless = [number for number, line in loose if looks_like_a_row(line)]
    lines.refuse(*headless if tables else ())
    if parts:
        trace = merged([trace for _, trace in parts])
        return listed([name for name, _ in parts]), replace(trace, notices=[*trace.notices, *notices])
    if tables and not any(each.lines for each in tables):
        raise UnusableTextError("has a table's header, but no rows. Paste all of it.")
    if tables or (len(headless) > 1 and not lines.is_any_taken):
        lines.refuse(*headless)
        why = " ".join(each.text for each in [*notices, *lines.refusals()])
        raise UnusableTextError(f"has no table that can be read. {why} Paste a table whole, with its header.")
    return None
