"""What a run will do, in plain data that the supervisor can hold without importing torch."""

from dataclasses import dataclass
from typing import Any

from wavebench.bench.results import Row


@dataclass(frozen=True)
class Survey:
    build: dict[str, Any]
    runtime: dict[str, Any]
    settings: dict[str, Any]
    notes: list[str]
    rows: list[list[Row]]  # by case
