"""Build a ledger from branches, so that it adds up whatever they claim."""

from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct

from gpuwhy.model.ledger import REST, Entry, EntryKind, Ledger, Support
from gpuwhy.model.report import Location
from gpuwhy.model.units import apportioned, share

MAX_CHILDREN = 10


class Branch(Struct, frozen=True):
    """Children that claim more than their parent has overlap, and so divide its time in proportion."""

    name: str
    total_ns: int
    children: list["Branch"] = []
    place: Location | None = None
    support: Callable[[], Support] | None = None  # only the viewer asks for it


def largest(branches: Iterable[Branch]) -> list[Branch]:
    return sorted(
        (each for each in branches if each.total_ns > 0), key=lambda each: (-each.total_ns, each.name)
    )


def _fitted(branches: list[Branch], total_ns: int) -> list[tuple[Branch, int]]:
    ranked = largest(branches)
    claims = [each.total_ns for each in ranked]
    times = (apportioned(claims, total_ns) if sum(claims) > total_ns else claims)[:MAX_CHILDREN]
    named = list(zip(ranked, times, strict=False))
    return [(each, ns) for each, ns in [*named, (Branch(REST, 0), total_ns - sum(times))] if ns and named]


def ledger(
    subject: str, total_ns: int, passes: int | None, kinds: Mapping[EntryKind, list[Branch]]
) -> Ledger:
    """Each kind is given as its parts. Whatever they leave of the total is unknown."""
    claimed = {kind: sum(each.total_ns for each in parts) for kind, parts in kinds.items()}
    total_ns = max(total_ns, sum(claimed.values()))
    claimed[EntryKind.UNKNOWN] = claimed.get(EntryKind.UNKNOWN, 0) + total_ns - sum(claimed.values())
    entries: list[Entry] = []

    def add(branch: Branch, ns: int, kind: EntryKind, parent: int | None) -> None:
        own, at = len(entries), branch.place
        place = (at.file, at.line) if at else (None, None)
        entries.append(Entry(own, parent, kind, branch.name, ns, share(ns, total_ns), *place))
        for child, child_ns in _fitted(branch.children, ns):
            add(child, child_ns, kind, own)

    for kind, ns in sorted(claimed.items(), key=lambda each: (-each[1], each[0])):
        if ns or (kind == EntryKind.UNKNOWN and not total_ns):
            parts = largest(kinds.get(kind, ()))
            is_divided = len(parts) > 1 or (parts and parts[0].name != kind)
            add(
                Branch(str(kind), ns, parts if is_divided else parts[0].children if parts else []),
                ns,
                kind,
                None,
            )
    return Ledger(subject, total_ns, passes, entries)


def _place(entry: Entry) -> Location | None:
    return Location(entry.file, entry.line, None) if entry.file and entry.line is not None else None


def widened(
    part: Ledger, subject: str, total_ns: int, passes: int | None, kinds: Mapping[EntryKind, int]
) -> Ledger:
    """The ledger of a whole whose kinds take these times. Each is divided as it is in that of a `part`."""

    def below(entry: Entry, ns: int) -> list[Branch]:
        children = part.children(entry.id)
        times = apportioned([each.total_ns for each in children], ns)
        return [
            Branch(each.name, own_ns, below(each, own_ns), _place(each))
            for each, own_ns in zip(children, times, strict=True)
            if each.name != REST
        ]

    def whole(kind: EntryKind, ns: int) -> Branch:
        return Branch(kind, ns, below(top, ns) if (top := part.top(kind)) else [])

    return ledger(subject, total_ns, passes, {kind: [whole(kind, ns)] for kind, ns in kinds.items()})
