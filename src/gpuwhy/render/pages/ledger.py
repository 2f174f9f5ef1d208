"""The ledger as a tree."""

from gpuwhy.model.ledger import MEANINGS, REST, Entry, EntryKind, Ledger
from gpuwhy.model.units import apportioned, clipped, duration, durations, percent
from gpuwhy.render.document import Column, Document, Heading, Table

BAR_WIDTH = 16
VISIBLE_SHARE = 0.01
SHOWN_SHARE = 0.1  # on the first screen, a smaller entry is shown only at the top
SHOWN = 3  # children of a top entry, there; of a deeper one, only the largest


def _name(entry: Entry) -> str:
    place = f"{entry.file}:{entry.line}" if entry.file else ""
    name = clipped(entry.name, 60)
    return name if place in name else f"{name}  {place}"


def _below(ledger: Ledger, parent: Entry, indent: str, everything: bool) -> list[list[str]]:
    children = [each for each in ledger.children(parent.id) if each.share >= VISIBLE_SHARE]
    if not everything:
        children = [each for each in children if each.share >= SHOWN_SHARE and each.name != REST]
        children = children[: SHOWN if parent.parent is None else 1]
    rows = []
    for entry in children:
        is_last = entry is children[-1]
        time, name = duration(entry.total_ns / (ledger.passes or 1)), _name(entry)
        rows.append([time, percent(entry.share), "", f"{indent}{'└' if is_last else '├'} {name}"])
        rows += _below(ledger, entry, indent + ("  " if is_last else "│ "), everything)
    return rows


def tree(ledger: Ledger, where: str, everything: bool) -> Document:
    """The times and shares of the top entries add up as they are printed."""
    tops = [each for each in ledger.children(None) if everything or each.share >= VISIBLE_SHARE]
    if not ledger.total_ns or [each.kind for each in ledger.entries] == [EntryKind.UNKNOWN]:
        return []
    parts = [each.total_ns for each in tops]
    parts.append(ledger.total_ns - sum(parts))
    total, times = durations(
        apportioned(parts, round(ledger.total_ns / (ledger.passes or 1))), extra_digits=1
    )
    rows = []
    for entry, ns, time, tenths in zip([*tops, None], parts, times, apportioned(parts, 1000), strict=True):
        if time or tenths:
            bar = "█" * round(BAR_WIDTH * ns / ledger.total_ns)
            rows.append([time or "0", f"{tenths / 10:.1f}%", bar, MEANINGS[entry.kind] if entry else REST])
            rows += _below(ledger, entry, "", everything) if entry else []
    columns = [Column(""), Column(""), Column("", is_text=True, optional=True), Column("", is_text=True)]
    return [Heading("Where the time went", f"{total}, {ledger.subject}{where}"), Table(columns, rows)]
