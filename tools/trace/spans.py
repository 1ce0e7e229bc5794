"""Nested ranges of time on threads, searched for many moments at once."""

from collections.abc import Callable

import numpy as np

from wavebench.tools.trace.tables import groups, parts, runs


class Spans:
    """Ranges are numbered by thread and start, outer before inner. -1 is no range."""

    def __init__(
        self, thread: np.ndarray, start: np.ndarray, duration: np.ndarray, *ties: np.ndarray
    ) -> None:
        """Of ranges with equal times, the one with the lower `ties` is the outer."""
        self.order = np.lexsort((*reversed(ties), -duration, start, thread)).astype(np.int32)
        del ties
        self.thread, self.start = thread[self.order], start[self.order]
        self.end = self.start + duration[self.order]
        del thread, start, duration
        self._threads = dict(runs(self.thread))
        self.parent = np.arange(-1, len(self.order) - 1, dtype=np.int32)
        self.parent[[part.start for part in self._threads.values()]] = -1
        for part in parts(len(self.order)):
            self._find_parents(part)

    def innermost(self, thread: np.ndarray, time: np.ndarray) -> np.ndarray:
        """For each moment, the last range to start that holds it."""
        found = np.full(len(time), -1, np.int32)
        for number, asked in groups(thread):
            if part := self._threads.get(number):
                before = np.searchsorted(self.start[part], time[asked], side="right")
                found[asked] = np.where(before > 0, before + part.start - 1, -1)
        found[np.isnan(time)] = -1
        moving = np.flatnonzero(found >= 0)
        while len(moving := moving[~(self.end[found[moving]] >= time[moving])]):
            found[moving] = self.parent[found[moving]]
            moving = moving[found[moving] >= 0]
        return found

    def _find_parents(self, part: slice) -> None:
        """A parent holds its child's middle: rounding can push the child's end past its own."""
        moving = part.start + np.flatnonzero(self.parent[part] >= 0)
        while len(moving):
            middle = (self.start[moving] + self.end[moving]) / 2
            moving = moving[~(self.end[self.parent[moving]] > middle)]
            self.parent[moving] = self.parent[self.parent[moving]]
            moving = moving[self.parent[moving] >= 0]


class Lookup:
    """Finds ids in a column."""

    def __init__(self, ids: np.ndarray, ties: Callable[[np.ndarray], list[np.ndarray]]) -> None:
        """`ties` gives sort keys for rows that share an id, of which the first is found."""
        self._order = np.argsort(ids).astype(np.int32)
        self._ids = ids[self._order]
        repeats = np.flatnonzero((self._ids[1:] == self._ids[:-1]) & (self._ids[1:] != -1))
        shared = np.union1d(repeats, repeats + 1)
        if len(rows := np.sort(self._order[shared])):
            self._order[shared] = rows[np.lexsort((*reversed(ties(rows)), ids[rows]))]

    def find(self, ids: np.ndarray) -> np.ndarray:
        if not len(self._ids):
            return np.full(len(ids), -1, np.int32)
        places = np.searchsorted(self._ids, ids).clip(max=len(self._ids) - 1)
        return np.where((self._ids[places] == ids) & (ids != -1), self._order[places], -1)


def take(values: np.ndarray, indices: np.ndarray, missing: float = -1) -> np.ndarray:
    """`values[indices]`, with `missing` for the index -1."""
    if not len(values):
        return np.full(len(indices), missing, values.dtype)
    taken: np.ndarray = values[indices]
    taken[indices < 0] = missing
    return taken
