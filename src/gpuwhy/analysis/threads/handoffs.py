"""Match each recorded hand-off with the one that let it go on."""

import numpy as np
from msgspec import Struct

from gpuwhy.model.arrays import Ints, Mask, factorize, groups, pick
from gpuwhy.model.trace import HandoffKind, Handoffs

MIN_POLLS = 2  # failed tries. After only one, the thread may have gone on to block


class Matches(Struct, frozen=True, eq=False):
    """Each array has a row for each hand-off."""

    cause: Ints  # a get's put, the get that made room for a put, or an await's signal; or -1
    caused_at: Ints  # when that had happened
    free_at: Ints  # when this one could go on: its start, if it never waited
    is_item: Mask  # it received something: an item or a result, not room


def _match_queue(table: Handoffs, puts: Ints, gets: Ints, cause: Ints) -> None:
    """Items leave in the order in which they came."""
    # A recording that began late misses the puts of what the queue held then.
    begun = np.searchsorted(np.sort(table.start[puts]), table.end[gets], side="right")
    held = int((np.arange(1, len(gets) + 1) - begun).max(initial=0))
    count = min(len(gets) - held, len(puts))
    cause[gets[held : held + count]] = puts[:count]
    if capacity := int(table.capacity[puts].max(initial=0)):
        room = np.arange(len(puts)) + held - capacity
        cause[puts] = np.where((room >= 0) & (room < len(gets)), pick(gets, room.clip(0, len(gets))), -1)


def _match_signals(table: Handoffs, channel: Ints, cause: Ints) -> None:
    """An await ends on the latest signal of its channel."""
    rows = np.flatnonzero((table.kind == HandoffKind.SIGNAL) | (table.kind == HandoffKind.AWAIT))
    is_await = table.kind[rows] == HandoffKind.AWAIT
    order = np.lexsort([is_await, np.where(is_await, table.end[rows], table.start[rows]), channel[rows]])
    rows, is_await = rows[order], is_await[order]
    signal = pick(rows, np.maximum.accumulate(np.where(is_await, -1, np.arange(len(rows)))))
    matched = is_await & (signal >= 0) & (channel[signal] == channel[rows])
    cause[rows[matched]] = signal[matched]


def match(table: Handoffs) -> Matches:
    cause, channel = np.full(len(table), -1, np.int64), factorize(table.channel)[1]
    queued = np.flatnonzero((table.kind == HandoffKind.PUT) | (table.kind == HandoffKind.GET))
    for _, at in groups(channel[queued]):
        rows = queued[at]
        is_put = table.kind[rows] == HandoffKind.PUT
        _match_queue(table, rows[is_put], rows[~is_put], cause)
    _match_signals(table, channel, cause)
    cause[pick(table.thread, cause) == table.thread] = -1  # its own order sees to that
    caused_at = np.minimum(pick(table.end, cause, 0), table.end)
    free_at = np.where(cause >= 0, np.maximum(caused_at, table.start), table.start)
    return Matches(cause, caused_at, free_at, (cause >= 0) & (table.kind != HandoffKind.PUT))
