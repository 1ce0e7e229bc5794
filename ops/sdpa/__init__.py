"""Causal attention over a KV cache, as ExecuTorch's `llama.custom_sdpa`."""

from wavebench.ops.sdpa.op import sdpa

__all__ = ["sdpa"]
