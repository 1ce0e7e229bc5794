"""The built-in kernels' machine code for an H100, with no GPU."""

import subprocess
from functools import cache

import triton

from wavebench import ops
from wavebench.codegen.artifacts.cache import CachingCompiler
from wavebench.codegen.plan.targets import target_for
from wavebench.codegen.variant_set import VariantSet

H100 = target_for("sm_90")


@cache
def kernels_of(op):
    folder = ops.benchmarks()[op].parent
    return VariantSet([folder / "interface.yaml", folder / "kernels.yaml"])


def disassembly(dispatch, tmp_path):
    (tmp_path / "k.cubin").write_bytes(CachingCompiler().get(dispatch.kernel, H100).code)
    command = [triton.knobs.nvidia.nvdisasm.path, tmp_path / "k.cubin"]
    return subprocess.check_output(command, text=True)
