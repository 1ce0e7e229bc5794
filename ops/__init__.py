"""The built-in operators. Each folder has a `benchmark.py`, and exports its torch op."""

import importlib
from pathlib import Path
from types import ModuleType


def benchmarks() -> dict[str, Path]:
    """Each operator's benchmark file, by name. Imports none of them."""
    return {path.parent.name: path for path in sorted(Path(__file__).parent.glob("*/benchmark.py"))}


def __getattr__(name: str) -> ModuleType:
    if name not in benchmarks():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
