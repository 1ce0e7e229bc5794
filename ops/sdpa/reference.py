"""Attention as it is defined, in plain torch."""

import torch

_SCORES = 1 << 26  # held at a time


def attention(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    input_pos: int,
    scale: float,
    dtype: torch.dtype,
) -> torch.Tensor:
    """Computed in `dtype`, a sequence and a block of queries at a time, so any size fits."""
    batches, queries, heads, _ = q.shape
    out = torch.empty(q.shape, dtype=dtype, device=q.device)
    length = input_pos + queries
    block = max(1, _SCORES // (heads * length))
    position = torch.arange(length, device=q.device)
    for batch in range(batches):
        keys, values = k[batch, :length].to(dtype), v[batch, :length].to(dtype)
        for first in range(0, queries, block):
            rows = slice(first, first + block)
            grouped = q[batch, rows].to(dtype).unflatten(1, (k.shape[2], -1))
            scores = torch.einsum("sngd,cnd->ngsc", grouped, keys) * scale
            hidden = position[None, :] > position[input_pos:][rows, None]
            weights = scores.masked_fill(hidden, -torch.inf).softmax(-1)
            out[batch, rows] = torch.einsum("ngsc,cnd->sngd", weights, values).flatten(1, 2)
    return out
