"""The ranks of a job, side by side."""

from gpuwhy.model.ranks import Rank
from gpuwhy.model.report import IDLE_LABELS, ReportData
from gpuwhy.model.units import UNKNOWN, counted, duration, percent
from gpuwhy.render.document import Column, Document, Heading, Table

SHOWN = 6


def _row(rank: Rank) -> list[str]:
    idle_ns = sum(rank.time.get(label, 0) for label in IDLE_LABELS)
    parts = (
        rank.time.get("compute"),
        rank.exposed_communication_ns,
        idle_ns if "compute" in rank.time else None,
    )
    shares = [UNKNOWN if ns is None else percent(ns, rank.length_ns) for ns in parts]
    late = None if rank.late_ns is None else rank.late_ns / (rank.iterations or 1)
    return [
        str(rank.rank),
        duration(rank.iteration_ns or rank.length_ns),
        *shares,
        duration(late),
        duration(rank.clock_offset_ns),
    ]


def table(ranks: list[Rank]) -> Document:
    titles = (
        "rank",
        "iteration" if ranks[0].iterations else "run",
        "compute",
        "exposed communication",
        "idle",
        "late by",
    )
    return [Table([*map(Column, titles), Column("clock", optional=True)], list(map(_row, ranks)))]


def overview(report: ReportData) -> Document:
    if not report.ranks:
        return []
    latest = sorted(report.ranks, key=lambda rank: -(rank.late_ns or 0))[:SHOWN]
    which = f"{SHOWN} latest" if latest[0].late_ns else f"first {SHOWN}"
    more = f", the {which} of them (--table ranks has all)" if len(report.ranks) > SHOWN else ""
    return [Heading("Ranks", counted(len(report.ranks), "rank") + more), *table(latest)]
