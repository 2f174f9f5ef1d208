"""Work out when each node of a dependency graph happens, for any weights of its edges."""

import numpy as np

from gpuwhy.model.arrays import NEVER, Ints, latest_where


class Player:
    """Most nodes only follow the one before them, and their times are a running sum from the head of their chain.

    So Python loops only over the edges into those heads.
    """

    def __init__(self, source: Ints, target: Ints, recorded: Ints) -> None:
        """Each edge comes after all the edges into its source. A node without any keeps its recorded time."""
        inputs = np.bincount(target, minlength=len(recorded))
        is_in_chain = (inputs[target] == 1) & (source == target - 1)
        is_head = np.ones(len(recorded), np.bool_)
        is_head[target[is_in_chain]] = False
        self._head, self._chain = latest_where(is_head), np.cumsum(is_head) - 1
        self._in_chain, self._joining = np.flatnonzero(is_in_chain), np.flatnonzero(~is_in_chain)
        self._source, self._followers = source[self._joining], target[self._in_chain]
        sources, targets = self._chain[self._source], self._chain[target[self._joining]]
        initial = recorded[is_head]
        initial[targets] = NEVER
        self._lists = sources.tolist(), targets.tolist(), initial.tolist()

    def play(self, weight: Ints) -> Ints:
        offset = np.zeros(len(self._head), np.int64)
        offset[self._followers] = weight[self._in_chain]
        np.cumsum(offset, out=offset)
        offset -= offset[self._head]
        sources, targets, initial = self._lists
        time, delays = initial.copy(), (weight[self._joining] + offset[self._source]).tolist()
        for source, target, delay in zip(sources, targets, delays, strict=True):
            allowed = time[source] + delay
            if allowed > time[target]:
                time[target] = allowed
        return np.array(time, np.int64)[self._chain] + offset
