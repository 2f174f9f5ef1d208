"""Take out of a Trace the text that a secret can be in: a command's values, literals in names, and quoted logs."""

import re

import numpy as np

from gpuwhy.model.canonical import canonical
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Notice, RunFacts, Trace
from gpuwhy_agent import commands

_QUOTING = (
    "no-capture",
    "unread-lines",
    "other-lines",
    "form-unused",
    "dropped-records",
    "tracing-failed",
)  # notices, by id
_LOOP = re.compile(r"((?:async )?(?:for|while) .{0,200})( \([^()]+:\d+\))")
# A head may be cut inside a literal.
_LITERAL = re.compile(r"""(?!(?<=\d)'|'\\?.')(["'])(?:\\.?|(?!\1)[^\\])*+\1?""")


def _name(name: str) -> str:
    """Earlier releases named a loop's range by its head, with the literals in it."""
    loop = _LOOP.fullmatch(name)
    return _LITERAL.sub(r"\1...\1", loop[1]) + loop[2] if loop else name


def public_recording(facts: RunFacts | None) -> RunFacts | None:
    if facts is None:
        return None
    folded = [replace(each, name=_name(each.name)) for each in facts.folded]
    return replace(facts, command=commands.without_values(facts.command), folded=folded)


def public_notices(notices: list[Notice], facts: RunFacts | None) -> list[Notice]:
    if not any(each.id in _QUOTING for each in notices):
        return notices
    from gpuwhy.store.secrets import masked_text

    values = commands.values_of(facts.command) if facts else []
    return [
        Notice(each.id, masked_text(commands.masked(each.text, values))) if each.id in _QUOTING else each
        for each in notices
    ]


def _own_names(trace: Trace) -> list[int]:
    """Those that the program may have chosen. They can hold anything, such as the URL of a request."""
    is_own, ranges = np.ones(len(trace.names) + 1, np.bool_), trace.ranges
    for names in (trace.work.name, trace.samples.name, trace.samples.stack, trace.calls.stack):
        is_own[names] = False
    is_own[trace.os_calls.stack] = is_own[ranges.stack] = is_own[ranges.inputs] = False
    is_own[ranges.name] = True
    return np.flatnonzero(is_own[:-1]).tolist()


def public(trace: Trace) -> Trace:
    """Its source files stay as they are."""
    from gpuwhy.store.secrets import masked_names, masked_text

    names, own = list(trace.names), _own_names(trace)
    for at, name in zip(own, masked_names([_name(names[at]) for at in own]), strict=True):
        names[at] = name
    threads = zip(trace.threads, masked_names([each.name for each in trace.threads]), strict=True)
    # A process can be named by its whole command line.
    processes = [
        replace(each, name="".join(map(commands.program_name, each.name.split()[:1])))
        for each in trace.processes
    ]
    found = replace(
        trace,
        names=names,
        processes=processes,
        threads=[replace(each, name=name) for each, name in threads],
        recording=public_recording(trace.recording),
        benchmarks=[replace(each, label=each.label and masked_text(each.label)) for each in trace.benchmarks],
        notices=public_notices(trace.notices, trace.recording),
    )
    return found if names == trace.names else canonical(found)
