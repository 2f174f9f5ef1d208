"""The agent's samples of each thread's state. gpuwhy_agent/probe.py gives their lines."""

import re

import numpy as np

from gpuwhy.model.arrays import Ints, Mask, prefix_sums
from gpuwhy.model.trace import OffCpu
from gpuwhy.readers.plumbing.assemble import Assembler
from gpuwhy.readers.plumbing.changes import until_next

_LINE = re.compile(
    rb"^([1-3]\d{18}) (\d{1,9}) (\d{1,9}) ([a-z_]{1,20}) (\d{1,18}) (\d{1,13})(?: (\d{1,13}))?$", re.MULTILINE
)
_ACCEPTED = re.compile(rb"^([1-3]\d{18}) (\d{1,9}) accepted$", re.MULTILINE)
HALF_A_PERIOD_NS = 2_000_000  # on average, a change is seen this long after it happened


def _fit_to_counters(
    thread: Ints, start: Ints, end: Ints, is_blocked: Mask, awake_ns: Ints, is_counted: Mask
) -> None:
    """Move the edges of each thread's waits, so that the time between two is what the kernel counted.

    Samples alone overstate it: the probe tends to wake together with a thread, and then keeps it from its core.
    """
    rows, awake_by = np.flatnonzero(is_blocked), prefix_sums(awake_ns)[1:]
    is_pair = (thread[rows[:-1]] == thread[rows[1:]]) & is_counted[rows[1:]]
    before, after = rows[:-1][is_pair], rows[1:][is_pair]
    missing_ns = awake_by[after] - awake_by[before] - (start[after] - end[before])
    moved_ns = (missing_ns // 2).clip(-HALF_A_PERIOD_NS, HALF_A_PERIOD_NS)
    end[before] -= moved_ns
    start[after] += moved_ns
    np.maximum(end, start, out=end)


def _add_accepts(out: Assembler, log: bytes) -> None:
    """Each is an instant on thread 0, which stands for the whole process."""
    seen, pid = np.array(_ACCEPTED.findall(log)).reshape(-1, 2).astype(np.int64).T
    if len(seen):
        thread = out.threads(pid, np.zeros_like(pid))
        out.off_cpu.append(
            OffCpu(seen, seen, np.array(out.name("accept")), thread, is_sampled=np.array(True))
        )


def add_states(out: Assembler, log: bytes, ended_ns: int, traced: set[int]) -> None:
    """A profiler knows more about the processes whose OS calls it `traced`, except how long they wait for a core."""
    _add_accepts(out, log)
    rows = np.array(_LINE.findall(log)).reshape(-1, 7)
    if not len(rows):
        return
    rows = rows[np.lexsort(rows[:, :3].T)]  # by thread, then by time
    seen, pid, tid, channel, ready_ns = rows[:, [0, 1, 2, 4, 5]].astype(np.int64).T
    is_counted = rows[:, 6] != b""
    ran_ns = np.where(is_counted, rows[:, 6], b"0").astype(np.int64)
    states, state = np.unique(rows[:, 3], return_inverse=True)
    name = np.array([out.name(each.decode()) for each in states], np.int32)[state]
    thread, start = out.threads(pid, tid), seen - HALF_A_PERIOD_NS
    end = until_next(thread, start, ended_ns)
    is_blocked = ~np.isin(rows[:, 3], [b"running", b"ended"]) & ~np.isin(pid, list(traced))
    _fit_to_counters(thread, start, end, is_blocked, ran_ns + ready_ns, is_counted)
    # A thread that has just woken waits for a core before it runs.
    has_woken = np.append(False, is_blocked[:-1] & (thread[:-1] == thread[1:])) & is_counted
    ready_from = np.where(has_woken, np.roll(end, 1), start - ready_ns)
    sampled, ready = np.array(True), np.array(out.name("ready"))
    out.off_cpu += [
        OffCpu(start, end, name, thread, channel, sampled).take(is_blocked & (end > start)),
        OffCpu(ready_from, ready_from + ready_ns, ready, thread, is_sampled=sampled).take(ready_ns > 0),
    ]
