"""The product and its epilogue as they are defined, in plain torch."""

import torch
from torch.nn.functional import gelu


def as_matrices(a: torch.Tensor, b: torch.Tensor, layout: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Views [L, M, K] and [L, K, N] of the operands as they are stored."""
    return a.mT if layout[0] == "C" else a, b.mT if layout[1] == "C" else b


def activate(x: torch.Tensor, epilogue: str | None) -> torch.Tensor:
    if "relu" in (epilogue or ""):
        return x.relu()
    return gelu(x, approximate="tanh") if "gelu" in (epilogue or "") else x


def product(
    a: torch.Tensor,
    b: torch.Tensor,
    bias: torch.Tensor | None,
    epilogue: str | None,
    dtype: torch.dtype,
) -> torch.Tensor:
    """Accumulated and returned in `dtype`."""
    out = a.to(dtype) @ b.to(dtype)
    return activate(out if bias is None else out + bias.to(dtype), epilogue)
