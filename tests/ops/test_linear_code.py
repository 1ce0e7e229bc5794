"""The int8 and int4 layers' picks and machine code for sm_90, with no GPU."""

import math
import random
import re

import pytest

from support.sm90_code import H100, disassembly, kernels_of
from wavebench import Unsupported

WAIT = r"WARPGROUP\.DEPBAR\.LE gsb0, (\w+)"


def dispatch_of(op, variant, **keys):
    (dispatch,) = kernels_of(op).plan(variant, keys, H100).dispatches
    return dispatch


def test_no_product_is_in_flight_when_triton_reuses_its_registers(tmp_path):
    """That race gives wrong sums on an H100 when two programs share a multiprocessor."""
    code = disassembly(dispatch_of("q8_linear", "matmul", M=512, N=8192), tmp_path)
    rest_of_loop = code.rpartition("HGMMA")[2].partition("BRA")[0]
    assert "0x0" in re.findall(WAIT, rest_of_loop)


@pytest.mark.parametrize(
    ("op", "variant", "keys", "batches"),
    [
        ("q8_linear", "hopper_256x128", {}, 2),
        ("q8_linear", "hopper_128x64_split2", {}, 4),
        ("q4_linear", "hopper_32x128x256_split3", {}, 8),
        ("q4_linear", "hopper_256x128x128", {"K": 960, "group": 96, "zero_points": True}, 4),
    ],
)
def test_the_assembler_lets_the_cuda_kernel_s_products_overlap(
    op, variant, keys, batches, tmp_path
):
    """A branch in the wrong place makes it wait for each one, with no error."""
    code = disassembly(dispatch_of(op, variant, **keys), tmp_path)
    assert re.findall(WAIT, code) == ["0x1"] * batches + ["0x0"]


@pytest.mark.parametrize("variant", ["hopper_128x192", "hopper_176x192"])
def test_the_widest_tiles_spill_no_register(variant, tmp_path):
    code = disassembly(dispatch_of("q8_linear", variant, dtype="bfloat16"), tmp_path)
    assert "USETMAXREG" in code
    assert not re.search(r"\bSTL\b", code)


@pytest.mark.parametrize("op", ["q8_linear", "q4_linear"])
def test_the_rules_keep_most_multiprocessors_busy_on_any_large_layer(op):
    draw = random.Random(0)
    for _ in range(150):
        K, N = (128 * round(2 ** draw.uniform(low, 8)) for low in (5, 4))
        M = round(2 ** draw.uniform(0, 10))
        dispatch = dispatch_of(op, "auto", M=M, K=K, N=N)
        assert math.prod(dispatch.grid) >= H100.units / 2, (M, K, N)
        assert dispatch.kernel.source.language == "cuda" or M == 1, (M, K, N)


@pytest.mark.parametrize(
    ("op", "variant"),
    [("q8_linear", "hopper_32x64_split3"), ("q4_linear", "hopper_32x64x256_split3")],
)
def test_no_block_of_a_cluster_is_left_without_a_stage_to_wait_for(op, variant):
    with pytest.raises(Unsupported, match="needs K >"):
        dispatch_of(op, variant, K=256)
