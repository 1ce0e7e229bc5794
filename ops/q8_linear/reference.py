"""The int8-weight linear layer as it is defined, in plain torch."""

import torch


def linear(
    x: torch.Tensor,
    weight: torch.Tensor,
    scales: torch.Tensor,
    bias: torch.Tensor | None,
    dtype: torch.dtype,
) -> torch.Tensor:
    """Accumulated, scaled and returned in `dtype`."""
    out = x.to(dtype) @ weight.to(dtype).T * scales.to(dtype)
    return out if bias is None else out + bias.to(dtype)
