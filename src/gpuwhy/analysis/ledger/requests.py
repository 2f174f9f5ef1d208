"""The ledger of a server's requests. The time between requests is no part of it."""

from collections import defaultdict

from gpuwhy.analysis.latency.account import Named
from gpuwhy.analysis.latency.served import ServedRequests
from gpuwhy.analysis.ledger.branches import Branch, ledger
from gpuwhy.analysis.ledger.timeline import Finder
from gpuwhy.model.ledger import Ledger
from gpuwhy.model.records import replace
from gpuwhy.model.report import Location
from gpuwhy.model.units import counted


def place_of(named: Named, finder: Finder | None) -> Location | None:
    if named.line:
        return Location(named.line.file, named.line.line, named.line.function)
    return finder.of_name(named.around) if finder and named.around else None


def of_requests(served: ServedRequests, finder: Finder | None) -> Ledger:
    total_ns, kinds = int(served.times.sum()), defaultdict(list)
    left_ns = total_ns
    for each in served.in_all:
        branch = Branch(each.name, each.total_ns, place=place_of(each, finder))
        kinds[each.kind].append(replace(branch, total_ns=min(each.total_ns, left_ns)))  # each is rounded
        left_ns -= kinds[each.kind][-1].total_ns
    return ledger(f"the mean of {counted(len(served), 'request')}", total_ns, len(served), kinds)
