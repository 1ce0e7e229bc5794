"""The least that an embedding lookup must do: read the indices and the rows, with no arithmetic.

wavebench run tools/benchmarks/gather.py --chain 1
"""

from typing import Any

import torch

from wavebench import Operator

gather = Operator("gather", variants=["gather.yaml"])


@gather.inputs
def inputs(T: int, B: int, L: int, E: int, row_bytes: int) -> tuple[torch.Tensor, torch.Tensor]:
    tables = torch.randint(1 << 20, (T, E, row_bytes // 4), dtype=torch.int32)
    return tables, torch.randint(E, (T, B, L))


@gather.reference
def reference(tables: torch.Tensor, indices: torch.Tensor) -> Any:
    """A checksum for each 16 bytes of a bag's rows."""
    rows = torch.stack([table[own] for table, own in zip(tables, indices, strict=True)])
    return rows.unflatten(-1, (-1, 4)).sum((2, 4), dtype=torch.int32)


@gather.bytes
def moved(T: int, B: int, L: int, row_bytes: int) -> int:
    return T * B * (L * (row_bytes + 8) + row_bytes // 4)
