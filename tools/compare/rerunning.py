"""Measures cases again in fresh processes, and merges their samples."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace

from wavebench.bench.merging import merge_rows
from wavebench.bench.results import Results, Row, add_speedups, case_label
from wavebench.bench.settings import Settings
from wavebench.bench.supervisor import Observer, Supervisor
from wavebench.codegen.errors import InputError
from wavebench.tools.compare.comparison import Comparison, is_open


def probed_chains(results: Results) -> tuple[tuple[str, int], ...]:
    """For `Settings.invocations`. Times are alike only if their chains are as long."""
    counts = defaultdict(set)
    for row in results["rows"]:
        if row.get("chain") == "auto" and row.get("invocations"):
            counts[case_label(row["case"] or {})].add(int(row["invocations"]))
    return tuple((label, min(own)) for label, own in counts.items() if len(own) == 1)


class Runs:
    """One run and its reruns. Whole cases are run again, so that variants stay paired."""

    def __init__(
        self, settings: Settings, first: Results, observer: Observer, say: Callable[[str], None]
    ) -> None:
        self.settings = replace(settings, invocations=probed_chains(first))
        self.results, self.observer, self.say = first, observer, say
        self.repeats = {_key(row): [row] for row in first["rows"]}

    def timed_cases(self) -> set[str]:
        return {case_label(row["case"]) for row in self.results["rows"] if row["median_us"]}

    def again(self, cases: Collection[str]) -> None:
        """What was measured before is kept, whatever becomes of the new process."""
        try:
            more = Supervisor(self.settings, self.observer).run(cases=cases)
        except KeyboardInterrupt:
            more = {"rows": [], "interrupted": True}
        except InputError as error:
            self.say(note := f"a further process could not start: {error}")
            self.results = self.results | {"notes": [*self.results["notes"], note]}
            return
        for row in more["rows"]:
            self.repeats.setdefault(_key(row), []).append(row)
        by_case = defaultdict(list)
        for (label, _), rows in self.repeats.items():
            by_case[label].append(dict(merge_rows(rows)))
        for rows in by_case.values():
            add_speedups(rows)
        merged = [row for rows in by_case.values() for row in rows]
        self.results = self.results | {"rows": merged, "interrupted": more["interrupted"]}

    def settle(self, judge: Callable[[Results], Comparison], reruns: int) -> Comparison:
        """Runs the cases of undecided rows again, until none is left or `reruns` are spent."""
        comparison = judge(self.results)
        for number in range(1, reruns + 1):
            either = "variants" in comparison  # Of two variants, one may be a peer.
            rows = [r for r in comparison["rows"] if is_open(r | {"role": None} if either else r)]
            if not rows or self.results["interrupted"]:
                break
            plural = "s" * (len(rows) > 1)
            self.say(f"measuring {len(rows)} undecided row{plural} further ({number} of {reruns})")
            self.again({case_label(row["case"]) for row in rows})
            comparison = judge(self.results)
        return comparison


def _key(row: Row) -> tuple[str, str]:
    return case_label(row["case"]), row["variant"]
