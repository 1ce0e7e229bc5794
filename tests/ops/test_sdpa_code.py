"""Attention's machine code for sm_90, with no GPU."""

import subprocess

import pytest
import triton

from wavebench import ops
from wavebench.codegen.artifacts.cache import CachingCompiler
from wavebench.codegen.plan.targets import target_for
from wavebench.codegen.variant_set import VariantSet

H100 = target_for("sm_90")


@pytest.mark.parametrize("variant", ["non_gqa", "gqa"])
def test_the_terms_of_an_output_are_not_masked_one_by_one(variant, tmp_path):
    """That takes two selections a term. Under Triton 3.6 they spill, at ten times the time."""
    kernels = VariantSet(ops.benchmarks()["sdpa"].parent.glob("*.yaml"))
    *_, av = kernels.plan(variant, {"C": 4096, "H": 32, "Hkv": 8, "D": 64}, H100).dispatches
    (tmp_path / "av.cubin").write_bytes(CachingCompiler().get(av.kernel, H100).code)
    command = [triton.knobs.nvidia.nvdisasm.path, tmp_path / "av.cubin"]
    code = subprocess.check_output(command, text=True)
    assert code.count("FSEL") < code.count("FFMA") / 2
