"""Lengths, pages, windows and what a query must not see. With Q zero, an output is a mean of V."""

import random

import pytest
import torch

from support.runners import DEVICE, runner
from wavebench.ops.sdpa.reference import attention

NAN = torch.nan
served = pytest.mark.skipif(DEVICE == "vulkan", reason="the shaders take only plain cases")


def column(values, *shape):
    """Rows of K or V whose four columns all hold the row's value."""
    return torch.tensor(values, dtype=torch.float32).view(*shape, 1, 1).repeat(1, 1, 1, 4)


def expect(v, expected, S=1, C=None, lengths=None, table=None, window=0, causal=True, H=2):
    """`expected` has a list of S values for each sequence. K is NaN only in unused slots."""
    B, page = len(expected), 0 if table is None else v.shape[1]
    capacity = v.shape[1] if table is None else page * len(table[0])
    C = C or capacity
    keys = {"B": B, "S": S, "C": C, "capacity": capacity, "H": H, "Hkv": 1, "D": 4, "page": page}
    keys |= {"dtype": "float32", "window": window, "causal": causal}
    keys["lengths"] = "equal" if lengths is None else "uniform"
    k = torch.where(v.isnan() & (S == 1), NAN, 1.0)
    lengths, table = (x and torch.tensor(x, dtype=torch.int32) for x in (lengths, table))
    inputs = (torch.zeros(B, S, H, 4), k, v, C - S, None, 0.5, lengths, table, (window, causal))
    sdpa = runner("sdpa")
    interface = sdpa.variant_set.interface
    inputs = inputs[: len(interface.call_inputs(interface.complete(keys)))]
    wanted = torch.tensor(expected, dtype=torch.float32).view(B, S, 1, 1).expand(B, S, H, 4)
    defined = attention(*inputs[:4], 0.5, torch.float32, lengths, table, window, causal)
    for name, output in [("reference", defined), *sdpa.outputs(keys, inputs)]:
        torch.testing.assert_close(
            output.cpu(), wanted, equal_nan=True, msg=lambda text, name=name: f"{name}: {text}"
        )


@pytest.mark.parametrize("H", [2, 3])  # Three heads put two queries in a tile of four rows.
def test_a_later_nan_or_infinity_in_v_reaches_no_earlier_query(H):
    expect(column([1, 2, 3, torch.inf, NAN], 1, 5), [[1.5, 2, torch.inf, NAN]], S=4, H=H)


@served
@pytest.mark.parametrize("table", [None, [[0]]])
def test_a_window_of_two_holds_the_query_s_own_key_and_one_more(table):
    expect(column([NAN, NAN, NAN, 4, 5] + [NAN] * 11, 1, 16), [[4.5]], C=5, table=table, window=2)


@served
def test_a_nan_leaves_a_window():
    expect(column([NAN, 2, 3, 4], 1, 4), [[NAN, 2.5, 3.5]], S=3, window=2)


@served
def test_without_the_causal_mask_a_window_has_two_sides():
    v = column([1, 2, 4], 1, 3)
    expect(v, [[7 / 3] * 4], S=4, causal=False)
    expect(v, [[1.5, 7 / 3, 3]], S=3, window=2, causal=False)


@served
def test_lengths_of_0_1_and_33_in_shuffled_pages():
    first, second = [*range(1, 17)], [*range(17, 33)]
    pool = column([33] + [NAN] * 15 + first + [1] + [NAN] * 15 + second + [NAN] * 80, 9, 16)
    table = [[8, -1, 2**31 - 1], [2, 9, -7], [1, 3, 0]]
    expect(pool, [[0], [1], [17]], lengths=[0, 1, 33], table=table)


@served
def test_a_page_outside_the_pool_spoils_only_the_queries_that_would_see_it():
    table = [[0, 4], [-1, 1]]
    expected = [[1, NAN, NAN], [NAN, 1, 1]]
    expect(column([1] * 64, 4, 16), expected, S=3, lengths=[18, 19], table=table, window=2)


@served
def test_queries_before_the_first_key_get_zeros_and_a_length_outside_the_cache_nan():
    v = column([2, 4, 6] * 3, 3, 3)
    expect(v, [[0, 2], [NAN, NAN], [NAN, NAN]], S=2, lengths=[1, 4, -1])


@served
@pytest.mark.parametrize("seed", range(3))
def test_random_mixtures(seed):
    draw = random.Random(seed)
    keys = {
        "B": 2,
        "S": (1, 2, 9)[seed],
        "C": draw.randint(70, 150),
        "H": 2,
        "Hkv": 1,
        "D": draw.randint(4, 24),
        "page": (16, 24, 0)[seed],
        "lengths": ("log_uniform", "uniform", "equal")[seed],
        "window": (0, draw.randint(40, 60), draw.randint(2, 9))[seed],
        "causal": seed < 2,
    }
    runner("sdpa").expect_reference(keys, seed)


@served
def test_two_loops_meet_at_a_length_read_on_the_device():
    keys = {"B": 3, "S": 5, "C": 140, "H": 1, "D": 8, "page": 16, "lengths": "uniform"}
    runner("sdpa").expect_reference(keys, glob="flash_long")
