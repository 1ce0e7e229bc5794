"""A linear layer with int8 weights, as ExecuTorch's `q_8w_linear`."""

from wavebench.ops.q8_linear.op import q8_linear

__all__ = ["q8_linear"]
