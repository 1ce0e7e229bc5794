"""Row-wise int8 and int4: an fp16 scale and bias, then unsigned codes, the low nibble first."""

import torch

from wavebench.ops.tbe.layout import HEAD_BYTES, Feature


def quantise(values: torch.Tensor, table: Feature) -> torch.Tensor:
    """[rows, width] floats as [rows, stride] bytes."""
    values, top = values.float(), 2**table.bits - 1
    bias = values.amin(1, keepdim=True).half()
    scale = ((values.amax(1, keepdim=True) - bias) / top).half()
    scale = scale.where(scale > 0, 1)
    codes = ((values - bias) / scale).round().clamp(0, top).to(torch.uint8)
    if table.bits == 4:
        codes = torch.nn.functional.pad(codes, (0, table.width % 2))
        codes = codes[:, ::2] | codes[:, 1::2] << 4
    packed = torch.cat([scale.view(torch.uint8), bias.view(torch.uint8), codes], 1)
    return torch.nn.functional.pad(packed, (0, table.stride - packed.shape[1]))


def dequantise(rows: torch.Tensor, table: Feature, dtype: torch.dtype) -> torch.Tensor:
    head = rows[:, :HEAD_BYTES].contiguous().view(torch.float16).to(dtype)
    codes = rows[:, HEAD_BYTES:]
    if table.bits == 4:
        codes = torch.stack([codes & 15, codes >> 4], 2).flatten(1)
    return codes[:, : table.width].to(dtype) * head[:, :1] + head[:, 1:]
