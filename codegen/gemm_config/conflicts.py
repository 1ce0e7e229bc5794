"""Finds the shapes that are under several configurations, and settles them."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from wavebench.codegen.gemm_config.entries import Entry, Kind

RULE = (
    "lines that differ in type, layout, epilogue or leading dimensions each keep an entry; "
    "among lines alike, the lowest recorded time wins, then the earliest line"
)


@dataclass(frozen=True)
class Conflict:
    """One shape under several configurations."""

    entries: tuple[Entry, ...]  # all of its lines
    kept: tuple[Entry, ...]  # one for each kind

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.entries[0].shape

    @property
    def overruled(self) -> tuple[Entry, ...]:
        """The lines whose configuration lost. None did if the lines only differ in kind."""
        winners = {entry.kind: entry.config for entry in self.kept}
        return tuple(entry for entry in self.entries if entry.config != winners[entry.kind])


@dataclass(frozen=True)
class Settled:
    entries: tuple[Entry, ...]  # one for each shape and kind, sorted by shape
    conflicts: tuple[Conflict, ...]


def settle(entries: Iterable[Entry]) -> Settled:
    """By `RULE`."""
    shapes: dict[tuple[int, ...], list[Entry]] = defaultdict(list)
    for entry in entries:
        shapes[entry.shape].append(entry)
    table: list[Entry] = []
    conflicts = []
    for lines in shapes.values():
        kinds: dict[Kind, list[Entry]] = defaultdict(list)
        for entry in lines:
            kinds[entry.kind].append(entry)
        kept = [min(alike, key=lambda each: each.time_ms or math.inf) for alike in kinds.values()]
        table += kept
        if len({entry.config for entry in lines}) > 1:
            conflicts.append(Conflict(tuple(lines), tuple(kept)))
    return Settled(tuple(sorted(table, key=lambda entry: entry.shape)), tuple(conflicts))
