import re
import subprocess

import pytest
import triton

from wavebench import ops
from wavebench.codegen.compiler import CachingCompiler
from wavebench.codegen.library import Library
from wavebench.codegen.targets import target_for


@pytest.mark.parametrize("variant", ["matmul", "wide"])
def test_no_product_is_in_flight_when_its_registers_are_reused(variant, tmp_path):
    """That race gives wrong sums on an H100 when two programs share a multiprocessor."""
    folder, target = ops.benchmarks()["q8_linear"].parent, target_for("sm_90")
    library = Library([folder / "interface.yaml", folder / "kernels.yaml"])
    (dispatch,) = library.plan(variant, {"M": 512, "N": 8192}, target).dispatches
    (tmp_path / "k.cubin").write_bytes(CachingCompiler().get(dispatch.kernel, target).code)
    code = subprocess.check_output(
        [triton.knobs.nvidia.nvdisasm.path, tmp_path / "k.cubin"], text=True
    )
    rest_of_loop = code.rpartition("HGMMA")[2].partition("BRA")[0]
    assert "0x0" in re.findall(r"WARPGROUP\.DEPBAR\.LE gsb0, (\w+)", rest_of_loop)
