import torch

from wavebench import Operator

op = Operator("rmsnorm", variants=["rmsnorm.yaml"])
op.inputs(lambda M, N: (torch.randn(M, N).half(), torch.randn(N).half()))
op.reference(lambda x, weight: x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * weight)
op.peer(lambda x, weight: torch.rms_norm(x, weight.shape, weight, 1e-6), name="aten")
op.bytes(lambda M, N: 2 * (2 * M * N + N))
