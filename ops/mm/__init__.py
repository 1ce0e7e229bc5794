"""Batched GEMM with a fused bias and activation."""

from wavebench.ops.mm.graph import Graph, Node
from wavebench.ops.mm.op import mm

__all__ = ["Graph", "Node", "mm"]
