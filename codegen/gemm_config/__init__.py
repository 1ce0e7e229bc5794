"""CUTLASS benchmark config files and PyTorch TunableOp CSVs, and tables generated from them.

    config = read_configs([path, ...])   # either kind, told by content; InputError names the line
    for entry in config.entries:         # one for each GEMM line, in order, repeats included
        entry.l, entry.m, entry.n, entry.k, entry.config, entry.file, entry.line
        entry.kind.dtype, entry.kind.layout, entry.kind.epilogue

    settled = settle(config.entries)     # .entries: one for each shape and kind; .conflicts
    source = python_table(settled.entries)              # or cpp_header(...)
    table = load_table(source, "table.py")              # or import the written file
    table.lookup(1, 8, 4096, 4096, dtype="bfloat16", layout="RCR")     # a name, or None
    table.find(1, 8, 4096, 4096, dtype="bfloat16", layout="RCR")       # .config, .file, .line

A shape is always that of `C[l, m, n] = A[l, m, k] @ B[l, k, n]`, as PyTorch users write it:
TunableOp's column-major keys are turned round. `Kind` lists what else a line can say. What a line
does not say is None, and such a line serves any query unless another line matches it more closely.
So `tile_128x128x64 --m=8 --n=4096 --k=4096` selects that name for every type and layout, and
`--dtype=bf16 --layout=RCR --epilogue=bias_gelu` on the line narrows it. Names are never checked
against a list of variants here: that is the caller's job.
"""

from wavebench.codegen.gemm_config.conflicts import RULE, Conflict, Settled, settle
from wavebench.codegen.gemm_config.emit import cpp_header, load_table, python_table
from wavebench.codegen.gemm_config.entries import Config, Entry, Kind, Skipped
from wavebench.codegen.gemm_config.reader import read_configs

__all__ = [
    "RULE",
    "Config",
    "Conflict",
    "Entry",
    "Kind",
    "Settled",
    "Skipped",
    "cpp_header",
    "load_table",
    "python_table",
    "read_configs",
    "settle",
]
