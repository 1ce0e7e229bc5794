import random

import pytest
import torch

from support.runners import runner


def expect(x, weight, scale, expected):
    (M, K), N = x.shape, len(weight)
    codes = torch.tensor(weight, dtype=torch.int8).view(N, 1).repeat(1, K)
    inputs = (x.half(), codes, torch.full((N,), scale).half(), None)
    runner("q8_linear").expect_values({"M": M, "K": K, "N": N}, inputs, expected)


@pytest.mark.parametrize("M", [1, 16, 17])
def test_weights_are_signed(M):
    expect(torch.ones(M, 8), [1, -128, 127], 0.5, [4, -512, 508])


def test_each_row_gets_its_own_result():
    rows = torch.arange(1.0, 41).view(40, 1)
    expect(rows.repeat(1, 8), [1] * 4, 1.0, 8 * rows)


def test_sums_are_kept_in_fp32():
    expect(torch.full((1, 64), 16.0), [127], 1 / 128, 1016)


@pytest.mark.parametrize("K", [4096, 4104, 8192])
def test_a_reduction_reaches_every_lane(K):
    expect(torch.ones(1, K), [1], 1.0, K)


@pytest.mark.parametrize(
    "keys",
    [
        {"M": 17, "K": 8, "N": 3},
        {"M": 40, "K": 8, "N": 4},
        {"M": 1, "K": 4104, "N": 1},
        {"M": 66, "K": 37, "N": 67, "dtype": "float32", "biased": True},
        {"M": 2, "K": 130, "N": 5, "dtype": "bfloat16", "biased": True},
    ],
    ids=str,
)
def test_random_inputs(keys):
    runner("q8_linear").expect_reference(keys)


@pytest.mark.parametrize("seed", range(2))
def test_random_shapes(seed):
    draw = random.Random(seed).randint
    keys = {"M": draw(1, 12), "K": draw(1, 700), "N": draw(1, 80), "biased": bool(seed % 2)}
    runner("q8_linear").expect_reference(keys, seed)
