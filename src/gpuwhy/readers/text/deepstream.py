"""DeepStream's latency log, from NVDS_ENABLE_LATENCY_MEASUREMENT and NVDS_ENABLE_COMPONENT_LATENCY_MEASUREMENT."""

import re
from collections import defaultdict

import numpy as np

from gpuwhy.model.arrays import median
from gpuwhy.model.facts import Flow, Total, spread_of
from gpuwhy.model.trace import Trace
from gpuwhy.readers.text.lines import UnusableTextError, unread

FORMAT = "DeepStream's latency log"
WORDS = ("in_system_timestamp", "Frame latency =")
_MS = r"(\d{1,13})(?:[.,](\d{1,6})\d*)?"
_COMPONENT = re.compile(
    rf"Comp name = (\S+) .*?in_system_timestamp = {_MS} out_system_timestamp = {_MS} component"
)
_FRAME = re.compile(rf"Source id = (\d+) .*?Frame latency = {_MS} \(ms\)(?: Timestamp = {_MS} \(ms\))?")
MAX_NS = 2**62


def _ns(whole: str, fraction: str | None) -> int:
    return min(int(whole + (fraction or "").ljust(6, "0")), MAX_NS)


def read(text: str) -> Trace:
    held: dict[str, list[tuple[int, int]]] = defaultdict(list)
    batches: list[dict[str, tuple[int, int]]] = [{}]
    arrivals: dict[str, list[int]] = defaultdict(list)
    latencies, skipped = [], []
    for number, raw in enumerate(text.split("\n"), 1):
        line = " ".join(raw[:1000].split())
        if "BATCH-NUM" in line:
            batches.append({})
        elif (found := _COMPONENT.search(line)) and 0 < _ns(*found.group(2, 3)) <= _ns(*found.group(4, 5)):
            span = _ns(*found.group(2, 3)), _ns(*found.group(4, 5))
            held[found[1]].append(span)
            if found[1] in batches[-1] and "BATCH-NUM" not in text[:100_000]:
                batches.append({})
            batches[-1].setdefault(found[1], span)
        elif found := _FRAME.search(line):
            latencies.append(_ns(*found.group(2, 3)))
            arrivals[found[1]] += [_ns(*found.group(4, 5))] if found[4] else []
        elif any(word in line for word in (*WORDS, "Comp name")):
            skipped.append((number, line))
    spans = [np.array(list(each.values())) for each in batches if each]
    latencies = latencies or [int(each.max() - each.min()) for each in spans]
    if not latencies:
        raise UnusableTextError("has no whole line of DeepStream's latency log. Paste its lines whole.")
    ends = [int(each.max()) for each in spans] or max(arrivals.values(), key=len)
    totals = []
    for name, times in held.items():
        ns = np.diff(times).ravel()
        totals.append(
            Total(
                "ranges",
                name,
                len(ns),
                min(sum(ns.tolist()), MAX_NS),
                median(ns),
                int(ns.min()),
                int(ns.max()),
            )
        )
    period = spread_of(np.diff(np.sort(ends))) if len(set(ends)) > 1 else None
    return Trace(
        totals=totals,
        flow=Flow(len(ends) or len(latencies), period, spread_of(np.array(latencies))),
        notices=unread(skipped),
    )
