"""The agent's samples of each thread's state. gpuwhy_agent/probe.py gives their lines."""

import re

import numpy as np

from gpuwhy.model.trace import OffCpu
from gpuwhy.readers.plumbing.assemble import Assembler
from gpuwhy.readers.plumbing.changes import until_next

_LINE = re.compile(rb"^([1-3]\d{18}) (\d{1,9}) (\d{1,9}) ([a-z_]{1,20}) (\d{1,18}) (\d{1,15})$", re.MULTILINE)
HALF_A_PERIOD_NS = 2_000_000  # on average, a change is seen this long after it happened


def add_states(out: Assembler, log: bytes, ended_ns: int, traced: set[int]) -> None:
    """A profiler knows more about the processes whose OS calls it `traced`, except how long they wait for a core."""
    rows = np.array(_LINE.findall(log)).reshape(-1, 6)
    if not len(rows):
        return
    seen, pid, tid, channel, ready_ns = rows[:, [0, 1, 2, 4, 5]].astype(np.int64).T
    states, state = np.unique(rows[:, 3], return_inverse=True)
    name = np.array([out.name(each.decode()) for each in states], np.int32)[state]
    thread, start = out.threads(pid, tid), seen - HALF_A_PERIOD_NS
    is_blocked = ~np.isin(rows[:, 3], [b"running", b"ended"]) & ~np.isin(pid, list(traced))
    sampled = np.array(True)
    out.off_cpu += [
        OffCpu(start, until_next(thread, start, ended_ns), name, thread, channel, sampled).take(is_blocked),
        OffCpu(start - ready_ns, start, np.array(out.name("ready")), thread, is_sampled=sampled).take(
            ready_ns > 0
        ),
    ]
