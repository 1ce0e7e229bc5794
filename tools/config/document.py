"""The JSON of `wavebench config`."""

import json
from typing import Any

from wavebench.codegen.gemm_config import RULE, Config, Conflict, Entry, Settled


def to_json(config: Config, settled: Settled) -> str:
    """One line for each entry, so that a diff shows which changed."""
    used = set(settled.entries)
    lists: dict[str, list[Any]] = {
        "entries": [_entry(entry) | {"used": entry in used} for entry in config.entries],
        "skipped": [line._asdict() for line in config.skipped],
        "conflicts": [_conflict(conflict) for conflict in settled.conflicts],
        "validators": [validator._asdict() for validator in config.validators],
        "notes": config.notes,
    }
    head = {"format": "wavebench.config", "version": 1, "rule": RULE}
    parts = [f' "{key}": {json.dumps(value)}' for key, value in head.items()]
    for key, items in lists.items():
        lines = ",\n".join(f"  {json.dumps(item)}" for item in items)
        parts.append(f' "{key}": [\n{lines}\n ]' if items else f' "{key}": []')
    return "{\n" + ",\n".join(parts) + "\n}\n"


def _shape(shape: tuple[int, ...]) -> dict[str, Any]:
    return dict(zip("lmnk", shape, strict=True))


def _place(entry: Entry) -> dict[str, Any]:
    return {"config": entry.config, "line": entry.line, "file": entry.file}


def _entry(entry: Entry) -> dict[str, Any]:
    more = {"time_ms": entry.time_ms, "written": entry.written}
    return _shape(entry.shape) | _place(entry) | entry.kind._asdict() | more


def _conflict(conflict: Conflict) -> dict[str, Any]:
    return _shape(conflict.shape) | {
        "lines": [entry.line for entry in conflict.entries],
        "files": [entry.file for entry in conflict.entries],
        "configs": [entry.config for entry in conflict.entries],
        "kept": [_place(entry) | entry.kind._asdict() for entry in conflict.kept],
        "overruled": [_place(entry) for entry in conflict.overruled],
    }
