"""Table-batched embeddings, with FBGEMM's conventions."""

from wavebench.ops.tbe.bounds import BoundsWarning
from wavebench.ops.tbe.op import EmbeddingTables

__all__ = ["BoundsWarning", "EmbeddingTables"]
