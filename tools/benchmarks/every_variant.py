"""Checks each built-in variant on the first declared case that it takes on a device.

python -m wavebench.tools.benchmarks.every_variant [--device KIND] [OP...]
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace

from wavebench import ops
from wavebench.bench.devices import DEVICES, choose_kind
from wavebench.bench.devices.vulkan.loader import preload_runtime
from wavebench.bench.results.records import Row, case_label
from wavebench.bench.settings import Settings
from wavebench.codegen.plan.backends import BACKENDS

_SETS = ("tiles", "ragged", "features", "small", "default")  # Those that test edges come first.


def rows_of(operator: str, device: str) -> Iterator[Row]:
    """One for each generated variant. It is skipped if no case suits it."""
    from wavebench.bench.operators.loader import load_operator
    from wavebench.bench.worker.session import Session

    settings = Settings(ops.benchmarks()[operator], device=device, check_only=True)
    kind, variant_set = choose_kind(settings), load_operator(settings).variant_set
    assert variant_set is not None
    left = list(variant_set.variants.get(BACKENDS[DEVICES[kind].backends[0]].family, ()))
    if not left:
        return
    sets = tuple(name for name in _SETS if name in variant_set.interface.case_sets)
    session = Session(replace(settings, cases=sets, variants=("*",)), kind)
    skipped: dict[str, Row] = {}
    for case, _ in session.cases:
        for row in session.run(case, left, settings, {}, (), lambda *step: None):
            skipped[row.variant] = row
            if row.status != "skipped":
                left.remove(row.variant)
                yield row
    yield from (skipped[name] for name in left)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", default=list(ops.benchmarks()))
    parser.add_argument("--device", default="auto")
    arguments, failures = parser.parse_args(), 0
    preload_runtime()  # before torch is imported
    for operator in arguments.operators:
        rows = list(rows_of(operator, arguments.device))
        for row in (row for row in rows if row.status != "ok"):
            failures += row.status != "skipped"
            print(f"  {row.variant} on {case_label(row.case)}: {row.status}: {row.reason}")
        right = sum(row.status == "ok" for row in rows)
        print(f"{operator}: {right} of {len(rows)} variants are right", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
