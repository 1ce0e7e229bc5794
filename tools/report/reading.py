"""Reads results, and refuses a file in which something that the page shows has the wrong type."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from wavebench.bench.results import Results
from wavebench.bench.results_reader import read_results
from wavebench.codegen.errors import InputError

_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e30)]
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class _Runtime(msgspec.Struct):
    device: str | None = None
    arch: str | None = None
    timer: str | None = None
    wave_probed: _Count | None = None
    ceilings: dict[str, _Amount | None] | None = None


class _Op(msgspec.Struct):
    name: str | None


class _Kernel(msgspec.Struct):
    name: str
    dispatch: str | None = None
    count: _Count | None = None
    total_us: _Amount | None = None
    mean_us: _Amount | None = None
    stdev_us: _Amount | None = None
    median_us: _Amount | None = None
    min_us: _Amount | None = None
    max_us: _Amount | None = None
    samples_us: list[list[_Amount]] | None = None
    ops: list[_Op] | None = None


class _Row(msgspec.Struct):
    kernels: list[_Kernel] = []
    copies: list[_Kernel] | None = None
    runtime: _Runtime | None = None
    op: str | None = None
    source: str | None = None
    reason: str | None = None
    backend: str | None = None
    cache: str | None = None
    chain: int | str | None = None
    median_us: _Amount | None = None
    busy_us: _Amount | None = None
    floor_us: _Amount | None = None
    spread: _Amount | None = None
    bytes: _Amount | None = None
    flops: _Amount | None = None
    throttled_rounds: _Count | None = None
    samples_us: list[list[_Amount]] | None = None
    processes: list[str | int] | None = None
    flags: list[str] | None = None
    warnings: list[str] | None = None
    facts: dict[str, Any] | None = None


class _Results(msgspec.Struct):
    runtime: _Runtime
    rows: list[_Row]
    notes: list[str] | None = None
    settings: dict[str, Any] | None = None


def read(path: Path) -> Results:
    results = read_results(path)
    try:
        msgspec.convert(results, _Results)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{path}: {error}") from error
    return results | {"rows": [{"kernels": []} | row for row in results["rows"]]}
