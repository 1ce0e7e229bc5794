"""Nested ranges of time on threads, searched for many moments at once."""

from collections.abc import Callable

import numpy as np

from wavebench.tools.trace.tables import Table, groups, parts, runs

Ties = Callable[[np.ndarray], list[np.ndarray]]  # more sort keys, for rows in rising order


class Spans:
    """Ranges are numbered by thread and start, outer before inner. -1 is no range."""

    def __init__(
        self, table: Table, rows: np.ndarray, *ties: str, regroup: np.ndarray | None = None
    ) -> None:
        """Of ranges with equal times, the one with the lower `ties` is the outer.

        `regroup` maps each thread to the one under which its ranges are filed.
        """
        self._table, self._rows = table, rows
        self.thread, self.start = table.read_at("thread", rows), table.read_at("start", rows)
        if regroup is not None:
            self.thread = regroup[self.thread]
        self._order = np.lexsort((self.start, self.thread)).astype(np.int32)
        self.thread, self.start = self.thread[self._order], self.start[self._order]
        if len(tied := _tied(self.start[1:] == self.start[:-1])):
            tied = tied[np.argsort(self._order[tied])]
            own = self._order[tied]
            duration, *more = (table.read_at(name, rows[own]) for name in ("duration", *ties))
            keys = (*reversed(more), -duration, self.start[tied], self.thread[tied])
            self._order[np.sort(tied)] = own[np.lexsort(keys)]
        self.end = self.column("duration")
        self.end += self.start
        self._threads = dict(runs(self.thread))
        self.parent = np.arange(-1, len(rows) - 1, dtype=np.int32)
        self.parent[[part.start for part in self._threads.values()]] = -1
        for part in parts(len(rows)):
            self._find_parents(part)

    def column(self, name: str) -> np.ndarray:
        values: np.ndarray = self._table.read_at(name, self._rows)[self._order]
        return values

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

    def __init__(self, ids: np.ndarray, ties: Ties) -> None:
        """`ties` gives sort keys for rows that share an id, of which the first is found."""
        self._order = np.argsort(ids).astype(np.int32)
        self._ids = ids[self._order]
        shared = _tied((self._ids[1:] == self._ids[:-1]) & (self._ids[1:] != -1))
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


def _tied(same_as_next: np.ndarray) -> np.ndarray:
    """The places that tie with a neighbour."""
    return np.flatnonzero(np.append(same_as_next, False) | np.append(False, same_as_next))
