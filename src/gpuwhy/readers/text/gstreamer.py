"""The log of GStreamer's latency tracer.

An element's record gives when it sent a buffer on, from which thread, and how long it had held it. A buffer enters one
element at the very time that it leaves the one before, which gives the order of the elements.
"""

import re
from collections import Counter, defaultdict

import numpy as np

from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints
from gpuwhy.model.facts import Element, Flow, spread_of, total_of
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Notice, Trace
from gpuwhy.model.units import counted
from gpuwhy.readers.text.lines import Lines, UnusableTextError

FORMAT = "GStreamer's latency tracer"
_SIGN = re.compile(r"latency, (?:src-element-id|element-id|src)=\(string\)(?!%)")
MAX_ELEMENTS = 2000
_THREAD = re.compile(r"(\d+) +(0x[0-9a-f]+) +TRACE")
_TIMES = r"time=\(guint64\)(\d{1,17}), ts=\(guint64\)(\d{1,17});"
_ELEMENT = re.compile(rf"element-latency, .*?\belement=\(string\)([^,]+), src=\(string\)([^,]+), {_TIMES}")
_PIPELINE = re.compile(
    rf"latency, .*?\bsrc(?:-element)?=\(string\)([^,]+), .*?\bsink(?:-element)?=\(string\)([^,]+), .*?{_TIMES}"
)
_QUEUE = re.compile(r"(?i)queue|^q(\d|_|$)")
_Records = dict[str, list[tuple[int, int]]]  # by element, when each buffer entered and left


def _period_ns(times: Ints) -> int:
    """Over the second half, when queues have filled and engines have warmed up."""
    late = np.unique(times)[len(np.unique(times)) // 2 - 1 :]
    return int(late[-1] - late[0]) // max(len(late) - 1, 1)


class _Log:
    def __init__(self) -> None:
        self.held: _Records = defaultdict(list)
        self.delivered: _Records = defaultdict(list)  # by sink, from its source
        self.sent: dict[str, set[int]] = defaultdict(set)  # by source
        self.threads: dict[str, Counter[str]] = defaultdict(Counter)
        self.pads: dict[tuple[str, int], str] = {}  # by an element, and when it sent a buffer on

    def add(self, line: str) -> bool:
        """Whether it is a whole record."""
        thread = found[2] if (found := _THREAD.search(line)) else ""
        if (found := _ELEMENT.search(line)) and int(found[3]) <= int(found[4]):
            self.pads[found[1], int(found[4])] = found[2]
            self.held[name := found[1]].append((int(found[4]) - int(found[3]), int(found[4])))
        elif (found := _PIPELINE.search(line)) and int(found[3]) <= int(found[4]):
            self.delivered[name := found[2]].append((int(found[4]) - int(found[3]), int(found[4])))
            self.sent[found[1]].add(int(found[4]) - int(found[3]))
        else:
            return False
        self.threads[name][thread] += 1
        return True

    def upstream(self) -> dict[str, str]:
        left_at = {time: name for name, times in self.sent.items() for time in times}
        left_at |= {left: name for name, records in self.held.items() for _, left in records}
        entered = {name: [each[0] for each in records] for name, records in self.held.items()}
        entered |= {name: [each[1] for each in records] for name, records in self.delivered.items()}
        counts = {name: Counter(left_at.get(time, name) for time in times) for name, times in entered.items()}
        return {
            name: max(own, key=own.__getitem__)
            for name, each in counts.items()
            if (own := each - Counter({name: each[name]}))
        }


def _in_order(names: list[str], upstream: dict[str, str]) -> list[str]:
    found, pending = [], [each for each in reversed(names) if each not in upstream]
    while pending:
        found.append(name := pending.pop())
        pending += [each for each in reversed(names) if upstream.get(each) == name]
    return found


def _element(log: _Log, name: str, before: Element | None, thread: int) -> Element:
    """`thread` is the number that it gets if it starts one."""
    if name not in log.held and name not in log.delivered:
        times = np.array(sorted(log.sent[name]))
        first_ns = int(np.median(np.diff(times)[: shares.FEW])) if len(times) > 1 else 0
        return Element(name, None, thread, len(times), _period_ns(times), None, first_period_ns=first_ns)
    entered, left = np.array(
        sorted(set(log.held.get(name) or log.delivered[name]), key=lambda each: each[1])
    ).T
    after, is_sink = before.name if before else None, name not in log.held
    if is_sink:
        return Element(
            name, after, before.thread if before else thread, len(left), _period_ns(left), None, is_sink=True
        )
    is_queue, dropped = bool(_QUEUE.search(name)), None
    if after in log.held:
        starts_thread = log.threads[name].most_common(1)[0][0] != log.threads[after].most_common(1)[0][0]
        pads = {log.pads.get((after, time)) for time in entered.tolist()}
        offered = np.unique([time for _, time in log.held[after] if log.pads[after, time] in pads])
        dropped = max(
            int(((offered >= entered.min()) & (offered <= entered.max())).sum()) - len(np.unique(entered)), 0
        )
    else:  # a source's thread is not on record, but one thread cannot hold two buffers in one element
        starts_thread = bool((entered[1:] < left[:-1]).mean() > shares.HALF) if len(left) > 1 else False
        starts_thread &= len(np.unique(entered)) == len(entered)
    starts_thread |= is_queue
    count, held_ns = len(np.unique(entered)), (left - entered)[len(left) // 2 :]
    if count < len(entered):  # a tee sends each buffer several times, and its time ends with the first
        firsts = np.unique(entered, return_index=True)[1]
        left, held_ns = left[firsts], (left - entered)[firsts]
    own = thread if starts_thread or before is None else before.thread
    return Element(
        name,
        after,
        own,
        count,
        _period_ns(left),
        int(held_ns.mean()),
        is_queue,
        starts_thread,
        False,
        dropped,
    )


def _of_elements_alone(log: _Log) -> Trace:
    """Without the pipeline's own records, a buffer is followed from the first element that held it to the last."""
    began: dict[int, int] = {}  # by when an element sent a buffer on, when the first one had got it
    records = sorted({(left, entered, name) for name, own in log.held.items() for entered, left in own})
    for left, entered, _ in records:
        began[left] = began.get(entered, entered)
    passed_on = {entered for left, entered, _ in records if entered < left}
    last = Counter(name for left, _, name in records if left not in passed_on).most_common(1)[0][0]
    ends = np.unique([left for _, left in log.held[last]])
    starts = np.array([began[each] for each in ends.tolist()])
    text = (
        "The log has no times of the whole pipeline, so it lacks the source and the sink. Record with "
        "GST_TRACERS='latency(flags=pipeline+element)'."
    )
    return Trace(
        totals=[total_of(name, np.diff(sorted(set(own))).ravel()) for name, own in log.held.items()],
        flow=Flow(
            len(ends),
            spread_of(np.diff(np.sort(starts))) if len(ends) > 1 else None,
            spread_of(ends - starts),
        ),
        notices=[Notice("no-pipeline", text)],
    )


def _of_pipeline(log: _Log, names: list[str]) -> Trace:
    sink = max(log.delivered, key=lambda name: np.median(np.diff(log.delivered[name])))
    records = np.array(sorted(set(log.delivered[sink])))
    arrivals, notices = np.unique(records[:, 1]), []
    period = spread_of(np.diff(arrivals)) if len(arrivals) > 1 else None
    flow = Flow(len(records), period, spread_of(np.diff(records).ravel()))
    if log.held and len(arrivals) >= shares.SEVERAL:
        upstream, elements = log.upstream(), dict[str, Element]()
        for name in _in_order(names, upstream):
            elements[name] = _element(log, name, elements.get(upstream.get(name, "")), len(elements))
        flow = replace(flow, elements=list(elements.values()))
    else:
        text = (
            f"With {counted(len(arrivals), 'buffer')}{'' if log.held else ' and no times of elements'}, what sets the "
            "pace is unknown. Record some seconds with GST_TRACERS='latency(flags=pipeline+element)'."
        )
        notices.append(Notice("no-elements", text))
    return Trace(flow=flow, notices=notices)


def read(lines: Lines) -> tuple[str, Trace] | None:
    if not _SIGN.search(lines.text):
        return None
    log = _Log()
    for number, line in lines.squeezed():
        if _SIGN.search(line) and "reported-latency" not in line:
            (lines.take if log.add(line) else lines.refuse)(number)
        elif "GST_TRACER" in line:  # what the tracer says of itself
            lines.take(number)
    names = list(dict.fromkeys([*log.sent, *log.held, *log.delivered]))
    if not names or len(names) > MAX_ELEMENTS:
        raise UnusableTextError(
            f"has no whole record of GStreamer's latency tracer, or over {MAX_ELEMENTS:,} elements. "
            "Record one pipeline "
            "with GST_TRACERS='latency(flags=pipeline+element)'."
        )
    return FORMAT, _of_pipeline(log, names) if log.delivered else _of_elements_alone(log)
