"""Reads a results file, and refuses one that later steps could not trust."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wavebench.bench.results import FORMAT, VERSION, Results
from wavebench.codegen.errors import InputError
from wavebench.codegen.files import read_json

_NONE = type(None)
_TOP = {"build": (dict,), "runtime": (dict,), "rows": (list,)}
_ROW: dict[str, tuple[type, ...]] = {
    "case": (dict, _NONE),
    "variant": (str, _NONE),
    "role": (str, _NONE),
    "status": (str,),
}
_STATUSES = ("ok", "wrong", "error", "skipped")


def read_results(path: Path) -> Results:
    results = read_json(path)
    if not isinstance(results, dict) or results.get("format") != FORMAT:
        raise InputError(f"{path}: not a results file: its `format` is not {FORMAT}")
    if results.get("version") != VERSION:
        version = json.dumps(results.get("version"))
        raise InputError(f"{path}: has version {version}, and this wavebench reads {VERSION}")
    _demand(results, _TOP, str(path))
    _demand(
        {"artifact_sha256": None} | results["build"], {"artifact_sha256": (str, _NONE)}, str(path)
    )
    for number, row in enumerate(results["rows"]):
        place = f"{path}: rows[{number}]"
        _demand(row, _ROW, place)
        _demand({"runtime": {}} | row, {"runtime": (dict,)}, place)
        if row["status"] not in _STATUSES:
            raise InputError(f"{place}: status {row['status']!r} is none of {', '.join(_STATUSES)}")
    return results


def _demand(entry: Any, fields: Mapping[str, tuple[type, ...]], place: str) -> None:
    for name, kinds in fields.items():
        if not isinstance(entry, dict) or name not in entry:
            raise InputError(f"{place}: has no {name!r}")
        if not isinstance(entry[name], kinds):
            raise InputError(f"{place}: {name!r} is not a {kinds[0].__name__}")
