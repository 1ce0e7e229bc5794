"""`wavebench run`."""

import argparse
import secrets
import sys
from pathlib import Path
from typing import Any

from wavebench.bench.results import FAILED, Results, case_label, to_json
from wavebench.bench.settings import DEVICES, Settings
from wavebench.codegen.errors import InputError
from wavebench.codegen.targets import parse_archs
from wavebench.tools import arguments as shared
from wavebench.tools.csv_export import to_csv

SUMMARY = "check and time an operator's variants"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", metavar="OP|FILE.py", help="a built-in operator, or your own file")
    parser.add_argument("--operator", metavar="NAME", help="which one, if the file has several")
    parser.add_argument(
        "--generated", type=Path, help=argparse.SUPPRESS
    )  # Bazel's rendered sources

    add = parser.add_argument_group("what to run").add_argument
    many: dict[str, Any] = {"action": "append", "default": []}
    listed: dict[str, Any] = {"action": "extend", "default": [], "type": shared.names}
    add("--cases", metavar="SET,...", help="named sets of cases, or `all`", **listed)
    add("--shape", metavar="k=v,...", help="replaces the cases; S=1,C=512,1024 sweeps C", **many)
    add("--model", metavar="config.json", type=Path, help="a Hugging Face model's shapes", **many)
    add("--config", metavar="FILE", type=Path, help="a CUTLASS or TunableOp file's shapes", **many)
    add("--filter", metavar="GLOB", help="matches a k=v, a variant, or CASE/VARIANT", **many)
    add("--variants", metavar="A,B", help="only these variants and peers; globs work", **listed)

    add = parser.add_argument_group("how").add_argument
    add("--device", choices=DEVICES, default="auto")
    add("--artifact", metavar="DIR", type=Path, help="run these very binaries; compile nothing")
    add("--db", metavar="F", type=Path, help="the tuning database that `auto` follows")
    add("--archs", metavar="A,B", help="generate only these archs' dispatch tables")
    add("--wave", type=int, choices=(32, 64), help="the table that --device cpu interprets")
    add("--require-gpu", action="store_true", help="fail rather than use a software device")
    add(
        "--chain", metavar="N", type=shared.positive_int, help="calls back to back; default: probed"
    )
    add("--placements", metavar="N", type=shared.positive_int, help="sets of buffers to time on")
    add("--cache", choices=("cold", "warm"), default="cold", help="default: cold")
    add("--seed", type=int, help="of the inputs; default: a fresh one, which is recorded")
    number: dict[str, Any] = {"type": shared.positive_float}
    add("--precision", metavar="PCT", default=0.5, help="stop at this; default: 0.5", **number)
    add("--time-limit", metavar="S", default=1.0, help="of a case's sampling; default: 1", **number)
    add(
        "--timeout",
        metavar="S",
        default=120.0,
        help="that counts as a hang; default: 120",
        **number,
    )

    add = parser.add_mutually_exclusive_group().add_argument
    add("--check-only", action="store_true", help="check, and time nothing")
    add("--list", action="store_true", help="list the rows, and run nothing")
    add("--profile", action="store_true", help="run one variant once, for ncu or rocprof")

    add = parser.add_argument_group("output; - is standard output").add_argument
    add("--json", metavar="F", help="the results, with every sample")
    add("--csv", metavar="F", help="a line for each dispatch")


def settings_from(arguments: argparse.Namespace) -> Settings:
    return Settings(
        file=shared.operator_file(arguments.op),
        operator=arguments.operator,
        generated=arguments.generated,
        artifact=arguments.artifact,
        archs=None if arguments.archs is None else parse_archs(arguments.archs),
        tuning_db=arguments.db,
        device=arguments.device,
        wave=arguments.wave,
        require_gpu=arguments.require_gpu,
        cases=tuple(arguments.cases),
        shapes=tuple(arguments.shape),
        models=tuple(arguments.model),
        configs=tuple(arguments.config),
        filters=tuple(arguments.filter),
        variants=tuple(arguments.variants),
        chain=arguments.chain,
        placements=arguments.placements,
        cache=arguments.cache,
        check_only=arguments.check_only,
        seed=secrets.randbits(31) if arguments.seed is None else arguments.seed % 2**63,
        precision=arguments.precision / 100,
        time_limit=arguments.time_limit,
        timeout=arguments.timeout,
    )


def main(arguments: argparse.Namespace) -> int:
    from wavebench.bench.supervisor import Supervisor
    from wavebench.tools.terminal import RunDisplay, open_console

    settings = settings_from(arguments)
    outputs = {arguments.json: to_json, arguments.csv: to_csv}
    shared.check_outputs([arguments.json, arguments.csv], [settings.file, *settings.models])
    if arguments.profile:
        return _profile(settings, any(outputs))
    display = RunDisplay(open_console(to_stderr=shared.STDOUT in outputs))
    with display.progress:
        results = Supervisor(settings, display).run(list_only=arguments.list)
    if results["rows"]:  # An empty run must not replace an earlier file.
        for name, render in outputs.items():
            if name is not None:
                shared.write_output(name, render(results))
    if arguments.list:
        for row in results["rows"]:
            why = "" if row["reason"] == "listed" else f"  (skipped: {row['reason']})"
            display.say(f"{case_label(row['case'])}/{row['variant']}{why}")
        return 0
    display.summary(results)
    return _exit_status(results)


def _profile(settings: Settings, has_outputs: bool) -> int:
    from wavebench.bench.profiling import run_once

    if has_outputs:
        raise InputError("--profile measures nothing, so it has no --json or --csv")
    print(run_once(settings), file=sys.stderr)
    return 0


def _exit_status(results: Results) -> int:
    if results["interrupted"]:
        return 130
    return int(any(row["status"] in FAILED for row in results["rows"]))
