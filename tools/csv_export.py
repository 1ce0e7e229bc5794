"""Results as CSV, a line for each kernel, with the columns that FBGEMM's trace tools write."""

import csv
import io
import re
from typing import Any

from wavebench.bench.results import Results

_STATISTICS = ("count", "mean_us", "stdev_us", "median_us", "min_us", "max_us")
_IDENTITY = ("op", "variant", "role", "backend", "cache", "chain")
_ROW = {"status": "status", "reason": "reason", "span_us": "median_us", "busy_us": "busy_us"}


def as_text(value: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text."""
    risky = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
    return f"'{value}" if risky else value


def to_csv(results: Results) -> str:
    rows = results["rows"]
    keys = list(dict.fromkeys(key for row in rows for key in row["case"] or {}))
    header = [f"config.{name}" for name in _IDENTITY]
    header += [f"config.case.{key}" if key in _IDENTITY else f"config.{key}" for key in keys]
    header += ["kernel_base", "kernel_name", "pattern_group", *_STATISTICS, *_ROW]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    for row in rows:
        config = [row.get(name) for name in _IDENTITY] + [(row["case"] or {}).get(k) for k in keys]
        for kernel in row["kernels"] or [{}]:
            name = kernel.get("name")
            cells = [*config, name and _base_name(name), name, kernel.get("dispatch")]
            cells += [kernel.get(column) for column in _STATISTICS]
            writer.writerow(map(as_text, cells + [row.get(field) for field in _ROW.values()]))
    return text.getvalue()


def _base_name(name: str) -> str:
    return re.split(r"<|\((?!anonymous)", name.removeprefix("void "), maxsplit=1)[0].strip() or name
