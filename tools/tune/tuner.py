"""Tunes case after case within a budget, and stores each result as soon as it is known."""

import itertools
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wavebench.bench.results import FAILED
from wavebench.bench.settings import Settings
from wavebench.bench.supervisor import WorkerGone
from wavebench.codegen.errors import InputError, suggest
from wavebench.codegen.tuning.database import merge_into, read_if_present
from wavebench.codegen.tuning.entries import Choice, Entry, Structure
from wavebench.tools.tune.arena import Arena
from wavebench.tools.tune.display import (
    CUT_SHORT,
    DONE_BEFORE,
    NOT_REACHED,
    TUNED,
    UNTIMED,
    TuneDisplay,
)
from wavebench.tools.tune.errands import AskField, AskOutline, Field, Outline
from wavebench.tools.tune.journal import Journal
from wavebench.tools.tune.search import Outcome, Search

NO_DIMENSION = "none"


@dataclass(frozen=True)
class Options:
    database: Path
    budget: float  # seconds
    threshold: float  # the fraction by which a challenger must be faster
    dynamic: str | None = None  # None: the operator's own
    ignored: tuple[str, ...] | None = None
    again: bool = False  # Search the cases that are done, too.


class Tuner:
    def __init__(self, settings: Settings, options: Options, display: TuneDisplay) -> None:
        self.options, self.display = options, display
        self.arena = Arena(settings, display)
        self.states: dict[int, str] = {}  # what became of each case
        self.faults = 0  # variants that were wrong or failed
        self._seeds = itertools.count(settings.seed, 2)  # A trial uses its seed and the next.

    def run(self) -> None:
        deadline = time.monotonic() + self.options.budget
        read_if_present(self.options.database)  # A damaged file is refused before any work.
        try:
            self._run(deadline)
        except WorkerGone as gone:
            raise InputError(f"{self.arena.settings.file}: {gone.reason}") from gone
        finally:
            self.arena.close()

    def _run(self, deadline: float) -> None:
        outline: Outline = self.arena.ask(AskOutline())
        entries = [Entry(self._structure(outline, case), outline.machine) for case in outline.cases]
        self.display.outline(outline, entries[0].structure.dynamic)
        self.states = dict.fromkeys(range(len(entries)), NOT_REACHED)
        waiting, again = list(self.states), self.options.again
        # Cases share the time evenly. What the quick ones leave goes to those that were cut short.
        while waiting:
            for position, number in enumerate(waiting):
                left = deadline - time.monotonic()
                if left <= 0 and set(self.states.values()) - {NOT_REACHED, DONE_BEFORE}:
                    return
                case, entry = outline.cases[number], entries[number]
                self.display.case(number, case)
                share = left / (len(waiting) - position)
                state = self._tune(number, entry, entry.structure.size(case), share, again)
                self.states[number] = state
            waiting, again = [n for n in waiting if self.states[n] == CUT_SHORT], False

    def _tune(self, number: int, entry: Entry, size: int, seconds: float, again: bool) -> str:
        path = self.options.database
        stored = (e.serving(size) for e in read_if_present(path) if e.identity == entry.identity)
        old = next(stored, None)
        field: Field = self.arena.ask(AskField(number, old.use if old else None))
        measured = old if old and (old.at, old.use) == (size, field.incumbent) else None
        if measured and measured.more.get("search") == field.fingerprint and not again:
            self.display.done_before(measured)
            return DONE_BEFORE
        journal = Journal(path.resolve(), entry.identity, size, field.fingerprint)
        if again:
            journal.times, journal.failures = {}, {}
        search = Search(self.arena, number, field, journal, self._seeds)
        outcome = search.run(seconds, self.options.threshold)
        # An algorithm that the search made up is no fault of the operator's.
        failed = [name for name, (status, _) in journal.failures.items() if status in FAILED]
        self.faults += sum(":" not in name for name in failed)
        if outcome.use is not None:
            more = _history(outcome, field, measured, len(journal.times) + len(journal.failures))
            choice = Choice(outcome.use, size, size, size, outcome.us, more)
            merge_into(path, Entry(entry.structure, entry.machine, (choice,)))
        self.display.outcome(outcome, field, journal)
        if outcome.complete:
            journal.discard()
        else:
            journal.save()
            return CUT_SHORT
        return TUNED if outcome.use else UNTIMED

    def _structure(self, outline: Outline, case: dict[str, Any]) -> Structure:
        options = self.options
        dynamic = options.dynamic or outline.dynamic
        dynamic = None if dynamic == NO_DIMENSION and dynamic not in case else dynamic
        ignored = outline.ignored if options.ignored is None else options.ignored
        for key in filter(None, (dynamic, *ignored)):
            if key not in case:
                raise InputError(f"{outline.op} has no key {key!r}; {suggest(key, case)}")
        if dynamic and type(case[dynamic]) is not int:
            raise InputError(
                f"a dynamic dimension is a whole number; {dynamic} is {case[dynamic]!r}"
            )
        return Structure.of(outline.op, case, dynamic, ignored)


def _history(outcome: Outcome, field: Field, old: Choice | None, tried: int) -> dict[str, Any]:
    """What a choice beat, and the search that need not be repeated."""
    more: dict[str, Any] = {}
    if outcome.verdict and outcome.use != field.incumbent:
        more = {"beat": field.incumbent, "beat_us": outcome.verdict.base_us}
    elif old and outcome.use == old.use:
        more = {name: value for name, value in old.more.items() if name.startswith("beat")}
    return more | {"tried": tried, "search": field.fingerprint if outcome.complete else None}
