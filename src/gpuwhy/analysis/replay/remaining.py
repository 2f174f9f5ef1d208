"""How much of some host time is left once parts of it are scaled."""

from collections.abc import Iterable

import numpy as np

from gpuwhy.model.arrays import Floats, Ints, distinct, expand, no_ints, prefix_sums
from gpuwhy.model.intervals import Intervals


class Remaining:
    """Each cut is some spans and the share of them that remains. Where cuts overlap, their shares multiply."""

    def __init__(self, cuts: Iterable[tuple[Intervals, float]]) -> None:
        cuts = [(spans, factor) for spans, factor in cuts if len(spans) and factor != 1]
        start = np.concatenate([no_ints(), *(spans.start for spans, _ in cuts)])
        end = np.concatenate([no_ints(), *(spans.end for spans, _ in cuts)])
        self._edges = distinct(np.append(start, end))
        self._lost = np.zeros(len(self._edges))
        if cuts:
            factors = np.repeat([factor for _, factor in cuts], [len(spans) for spans, _ in cuts])
            span, step = expand(self._edges.searchsorted(start), self._edges.searchsorted(end))
            remains = np.ones(len(self._edges) - 1)
            np.multiply.at(remains, step, factors[span])
            self._lost = prefix_sums(np.diff(self._edges) * (1 - remains))

    def _lost_by(self, time: Ints) -> Floats:
        return np.interp(time - self._edges[0], self._edges - self._edges[0], self._lost)

    def of(self, start: Ints, end: Ints) -> Floats:
        lost = self._lost_by(end) - self._lost_by(start) if len(self._edges) else 0.0
        return np.maximum(end - start - lost, 0.0)

    def total(self, spans: Intervals) -> float:
        return float(self.of(spans.start, spans.end).sum())
