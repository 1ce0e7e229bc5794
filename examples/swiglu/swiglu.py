import torch

from wavebench import Operator

op = Operator("swiglu", variants=["swiglu.yaml"])


@op.inputs
def inputs(M, N, dtype):
    return tuple(torch.randn(M, N, dtype=getattr(torch, dtype)) for _ in range(2))


@op.reference
def reference(gate, up):
    return torch.nn.functional.silu(gate) * up


@op.bytes
def moved(inputs):
    return 3 * inputs[0].nbytes
