"""Makes a row under `torch.compile` time what a user would get who compiled for its case alone."""

import copy
import sys
from typing import Any

import torch

_RECOMPILES = 64  # of one function in one case, which several variants may share
_Inductor: Any = torch._TorchCompileInductorWrapper
_compile = _Inductor.__call__


def start_afresh() -> None:
    """Otherwise a second case gets a kernel for any size, and a ninth may get no kernel at all."""
    _Inductor.__call__ = _compile_without_graphs
    if "torch._dynamo" in sys.modules:
        if torch._dynamo.convert_frame.input_codes.seen:  # A first reset imports all of Inductor.
            torch.compiler.reset()
        _never_fall_back()


def _never_fall_back() -> None:
    config = torch._dynamo.config
    config.recompile_limit = max(config.recompile_limit, _RECOMPILES)
    config.fail_on_recompile_limit_hit, config.suppress_errors = True, False


def _compile_without_graphs(backend: Any, *arguments: Any, **options: Any) -> Any:
    """The timer records each call in a CUDA graph, which cannot hold `reduce-overhead`'s own."""
    _never_fall_back()  # A variant may be the first to import Dynamo.
    plain = copy.copy(backend)
    plain.config = backend.config | {"triton.cudagraphs": False}
    return _compile(plain, *arguments, **options)
