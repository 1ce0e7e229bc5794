"""Every CUDA C++ variant, picked or not, since the interpreter can check none of them."""

import pytest
import torch

from support.runners import runner
from wavebench.bench.devices.l2_fetch import l2_fetch
from wavebench.ops.tbe import set_l2_fetch


@pytest.fixture(autouse=True)
def hopper(gpu):
    if torch.version.hip or torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs sm_90")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(("M", "K", "N"), [(1, 16, 2), (77, 1040, 518), (300, 1424, 9002)])
def test_int8_tiles_at_their_edges_and_in_turns(M, K, N, dtype):
    keys = {"M": M, "K": K, "N": N, "dtype": dtype, "biased": True}
    runner("q8_linear").expect_reference(keys, glob="hopper_*")


@pytest.mark.parametrize("out", ["float16", "float32"])
@pytest.mark.parametrize("dtype", ["int4", "int8"])
@pytest.mark.parametrize("L", [0, 7, 20000])
def test_quantised_bags_of_any_length(L, dtype, out):
    keys = {"T": 2, "B": 9, "E": 5000, "D": 72, "ragged": True, "weighted": L == 7}
    runner("tbe").expect_reference(keys | {"L": L, "dtype": dtype, "out": out}, glob="staged_*")


def test_the_fetch_size_can_be_set_and_put_back():
    before = set_l2_fetch(32)
    assert set_l2_fetch(before) == 32
    assert l2_fetch() == before
