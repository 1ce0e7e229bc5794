"""The kernels' operands, in the order of interface.yaml, and random ones for a case."""

from functools import lru_cache
from typing import Any, NamedTuple

import torch

from wavebench.ops.tbe.layout import HEAD_BYTES, POOLING, Layout, distinct_tables, read_features
from wavebench.ops.tbe.reference import Batch


class Operands(NamedTuple):
    weights: Any
    trained: Any  # the weights, when they are to be updated
    momentum: Any
    features: torch.Tensor
    indices: torch.Tensor
    offsets: torch.Tensor
    sample_weights: Any
    grad: Any
    report: Any
    seed: Any
    pooling_mode: int
    output_bits: int
    lr: float
    eps: float

    @property
    def tables(self) -> Any:
        return self.trained if self.weights is None else self.weights

    @property
    def output_dtype(self) -> torch.dtype:
        return torch.float16 if self.output_bits == 16 else torch.float32

    def batch(self) -> Batch:
        features, pooling = read_features(self.features), POOLING[self.pooling_mode]
        return Batch(features, self.indices, self.offsets, self.sample_weights, pooling)


def random_operands(**case: Any) -> Operands:
    step, T, B, E, D = (case[key] for key in ("step", "T", "B", "E", "D"))
    turns = range(case["tables"])
    mixed = [(max(E >> turn % 3, 1), D * (4 - turn % 4) // 4) for turn in turns]
    shapes = mixed if case["mixed"] else [(E, D) for _ in turns]
    layout = Layout(shapes, case["dtype"], (feature % len(turns) for feature in range(T)))
    each = B * case["L"]  # indices, for a feature
    index, out = getattr(torch, case["index"]), getattr(torch, case["out"])
    weights = _random_tables(layout)
    shape = (T * each, D) if case["pooling"] == "none" else (B, layout.total_width)
    rounds = step != "forward" and case["dtype"] == "float16"
    lookups = [_random_indices(feature.rows, each, case["alpha"]) for feature in layout.features]
    return Operands(
        weights=weights if step == "forward" else None,
        trained=None if step == "forward" else weights,
        momentum=torch.rand(layout.total_rows) if step == "adagrad" else None,
        features=torch.tensor(layout.features),
        indices=torch.cat(lookups).to(index),
        offsets=_random_offsets(T, B, case["L"], case["ragged"]).to(index),
        sample_weights=torch.randn(T * each) if case["weighted"] else None,
        grad=None if step == "forward" else torch.randn(shape, dtype=out),
        report=torch.zeros(2, T, dtype=torch.int64)
        if case["bounds"] in ("warning", "fatal")
        else None,
        seed=torch.randint(2**62, (1,)) if rounds else None,
        pooling_mode=POOLING.index(case["pooling"]),
        output_bits=8 * out.itemsize,
        lr=0.5,  # Large, so that a lost gradient is far outside the tolerance.
        eps=0.1,
    )


def _random_tables(layout: Layout) -> torch.Tensor:
    if layout.bits > 8:
        return torch.randn(layout.size, dtype=layout.stored)
    weights = torch.randint(256, (layout.size,), dtype=torch.uint8)
    for table in distinct_tables(layout.features):
        scale, bias = (torch.rand(2, table.rows) + 0.5).unbind()
        head = torch.stack([scale * 4 / 2**table.bits, -2 * bias], 1).half()
        table.table(weights)[:, :HEAD_BYTES] = head.view(torch.uint8)
    return weights


def _random_indices(rows: int, count: int, alpha: float) -> torch.Tensor:
    if not alpha:
        return torch.randint(rows, (count,))
    odds = _zipf_odds(rows, alpha)
    draws = torch.rand(count, dtype=torch.float64) * float(odds[-1])
    ranks = torch.searchsorted(odds.to(draws.device), draws).clamp(max=rows - 1)
    return torch.randperm(rows)[ranks]  # Popular rows are not neighbours.


@lru_cache(maxsize=4)
def _zipf_odds(rows: int, alpha: float) -> torch.Tensor:
    """On the CPU, where a sum's order is fixed, so that a seed always gives the same indices."""
    return torch.arange(1, rows + 1, dtype=torch.float64, device="cpu").pow(-alpha).cumsum(0)


def _random_offsets(T: int, B: int, L: int, ragged: bool) -> torch.Tensor:
    """Ragged bags are cut at random, so their lengths are about exponential, and some are 0."""
    if not ragged:
        return torch.arange(T * B + 1) * L
    cuts = torch.randint(B * L + 1, (T, B)).sort().values
    cuts[:, 0] = 0
    starts = cuts + torch.arange(T)[:, None] * B * L
    return torch.cat([starts.flatten(), torch.tensor([T * B * L])])
