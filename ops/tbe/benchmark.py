"""The table-batched embedding benchmark. Its keys and cases are in interface.yaml."""

from typing import Any

import torch

from wavebench import Operator
from wavebench.ops.tbe import fbgemm, peers
from wavebench.ops.tbe.layout import distinct_tables
from wavebench.ops.tbe.operands import Operands, random_operands
from wavebench.ops.tbe.reference import look_up, update
from wavebench.ops.tbe.traced import traced_case

tbe = Operator(
    "tbe",
    variants=["interface.yaml", "kernels.yaml"],
    mutates=[Operands._fields.index(name) for name in ("trained", "momentum")],
)
tbe.inputs(random_operands)
tbe.from_trace(traced_case)
tbe.peer(peers.embedding_bag, prepare=peers.prepare)
tbe.peer(fbgemm.fbgemm_gpu, prepare=fbgemm.prepare)


@tbe.reference(upcast=False)
def reference(*inputs: Any, wide: bool) -> Any:
    given = Operands(*inputs)
    if given.grad is None:
        output = look_up(given.weights, given.batch(), torch.float64 if wide else torch.float32)
        return output if wide else output.to(given.output_dtype)
    for changed in (given.trained, given.momentum):
        if wide and changed is not None:
            changed.data = changed.double()
    update(given.trained, given.momentum, given.batch(), given.grad, given.lr, given.eps)
    return ()


@tbe.bytes
def moved(inputs: tuple[Any, ...]) -> int:
    """A row that is looked up several times counts once; one that is updated, twice."""
    given = Operands(*inputs)
    batch, total = given.batch(), 0
    for table in distinct_tables(batch.features):
        own = [given.indices[span] for f, span, _ in batch.spans() if f.owner == table.owner]
        row = table.stride * given.tables.itemsize + 4 * (given.momentum is not None)
        total += len(torch.cat(own).unique()) * row * (1 if given.grad is None else 2)
    last = batch.features[-1]
    pooled, unpooled = batch.samples * (last.column + last.width), len(given.indices) * last.width
    total += (unpooled if batch.pooling == "none" else pooled) * given.output_bits // 8
    lookups = (given.indices, given.offsets, given.sample_weights)
    return total + sum(tensor.nbytes for tensor in lookups if tensor is not None)
