"""The CUDA C++ variants, picked or not, which the interpreter cannot check."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from support.runners import runner
from wavebench.bench.devices.gpu.l2_fetch import l2_fetch
from wavebench.ops.sdpa import sdpa
from wavebench.ops.sdpa.reference import attention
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


@pytest.mark.parametrize("D", [64, 128])
@pytest.mark.parametrize("C", [70, 200, 700])
def test_attention_tiles_stop_at_the_cache_s_length(C, D):
    keys = {"B": 2, "S": 70, "C": C, "capacity": 800, "H": 6, "Hkv": 2, "D": D, "pos": "int32"}
    runner("sdpa").expect_reference(keys, glob="hopper_*")


@pytest.mark.parametrize(
    "keys",
    [
        {"S": 2, "D": 64, "lengths": "uniform", "page": 16},
        {"S": 70, "D": 96, "lengths": "log_uniform", "window": 2500, "causal": False},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "glob", ["hopper_?", "hopper_split3", "hopper_[pg]*", "auto", "[bp]*_[42]*"]
)
def test_attention_as_it_is_served(glob, keys):
    runner("sdpa").expect_reference({"B": 3, "C": 5000, "H": 6, "Hkv": 2} | keys, glob=glob)


DECODES = "[bcg][alr]*"  # balanced_*, cluster_* and grid_*


@pytest.mark.parametrize("seed", range(12))
def test_decodes_of_any_shape(seed):
    choose = random.Random(seed).choice
    S, G = choose([(1, 1), (1, 7), (1, 12), (2, 4), (3, 5), (5, 8)])
    keys = {"B": choose([1, 3]), "S": S, "C": choose([300, 1001, 5003]), "H": 2 * G, "Hkv": 2}
    keys |= {"D": [64, 80, 96, 128, 256][seed % 5], "dtype": choose(["float16", "bfloat16"])}
    keys |= {"page": choose([0, 16, 48]), "lengths": choose(["equal", "log_uniform"])}
    runner("sdpa").expect_reference(keys | {"window": choose([0, 0, 290])}, glob=DECODES)


@pytest.mark.parametrize(("Hkv", "D", "C"), [(1, 80, 30), (2, 64, 3000), (8, 128, 700)])
def test_many_sequences_of_unequal_lengths(Hkv, D, C):
    keys = {"B": 37, "C": C, "H": 3 * Hkv, "Hkv": Hkv, "D": D, "lengths": "uniform"}
    runner("sdpa").expect_reference(keys, glob="balanced_*")


@pytest.mark.parametrize("glob", [DECODES, "hopper_grid*"])
def test_shared_out_keys_keep_each_fault_to_the_queries_that_see_it(glob):
    """The sequences are empty, sound, ended by a NaN in V, and in a page outside the pool."""
    torch.manual_seed(0)
    q = torch.randn(4, 2, 4, 64, dtype=torch.float16)
    k, v = torch.randn(2, 256, 16, 1, 64, dtype=torch.float16)
    lengths, table = torch.tensor([0, 1000, 500, 700]).int(), torch.arange(256).view(4, 64).int()
    v[table[2, 499 // 16], 499 % 16], table[3, 20] = torch.nan, 256
    exact = attention(q, k, v, 0, 0.125, torch.float64, lengths, table).half()
    assert exact.isnan().flatten(2).all(2).tolist() == [[0, 0], [0, 0], [0, 1], [1, 1]]
    keys = {"B": 4, "S": 2, "C": 1024, "H": 4, "Hkv": 1, "page": 16, "lengths": "uniform"}
    inputs = (q, k, v, 1022, None, 0.125, lengths, table, (0, True))
    for _, out in runner("sdpa").outputs(keys, inputs, glob):
        torch.testing.assert_close(out.cpu(), exact, atol=5e-4, rtol=2e-3, equal_nan=True)


@pytest.mark.parametrize("B", [1, 2])
@pytest.mark.parametrize("layout", ["heads first", "interleaved", "one head for all"])
def test_the_copy_engine_reads_strided_caches_from_a_new_thread(layout, B):
    torch.manual_seed(0)
    q = torch.randn(B, 600, 16, 128, dtype=torch.float16, device="cuda")
    with ThreadPoolExecutor(1) as thread:
        for run in (sdpa, lambda *call: thread.submit(sdpa, *call).result()):
            both = torch.randn(2, B, 4, 900, 128, dtype=q.dtype, device="cuda")
            k, v = {
                "heads first": both.transpose(2, 3),
                "interleaved": both.view(B, 900, 2, 4, 128).unbind(2),
                "one head for all": both.transpose(2, 3)[..., :1, :].expand(2, B, 900, 4, 128),
            }[layout]
            exact = attention(q, k, v, 200, 128**-0.5, torch.float64)
            torch.testing.assert_close(run(q, k, v, 200), exact.half(), atol=5e-4, rtol=1e-3)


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
