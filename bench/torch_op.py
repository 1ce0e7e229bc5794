"""Runs an operator's `auto` variant from PyTorch."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from wavebench.bench.devices.launcher import Launcher, gpu_target
from wavebench.codegen.compiler import CachingCompiler
from wavebench.codegen.errors import Unsupported
from wavebench.codegen.library import Library


class AutoLaunchers:
    """Makes launchers. That takes far longer than a launch, so callers cache them by shape."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._files = list(files)

    @cached_property
    def library(self) -> Library:
        return Library(self._files)

    def launcher(self, case: Mapping[str, Any], device: torch.device) -> Launcher:
        """For the first variant in the dispatch table that the case and the device allow."""
        self.library.interface.check(case)
        target, reasons = gpu_target(device.index), []
        for name in self.library.choices(case, target):
            try:
                return Launcher(self.library.plan(name, case, target), CachingCompiler(), device)
            except Unsupported as reason:
                reasons.append(f"{name}: {reason}")
        raise Unsupported(f"no variant of {self.library.interface.name} fits: {'; '.join(reasons)}")


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
