import pytest
import torch

from support.runners import runner


def test_each_batch_row_and_column_gets_its_own_result():
    batch, rows, columns = (torch.arange(1.0, n + 1) for n in (2, 3, 5))
    a = (batch[:, None, None] * rows[:, None]).repeat(1, 1, 8)
    b = columns[:, None].repeat(2, 1, 8)
    inputs = (a.half(), b.half(), torch.full((5,), -20.0).half(), "RCR", "bias_relu")
    keys = {"L": 2, "M": 3, "N": 5, "K": 8, "dtype": "float16", "epilogue": "bias_relu"}
    runner("mm").expect_values(keys, inputs, (8 * a[..., :1] * columns - 20).relu())


def test_a_long_sum_reaches_every_lane_and_is_kept_in_fp32():
    a, b = torch.ones(1, 1, 4104).half(), torch.ones(1, 1, 4104).half()
    keys = {"M": 1, "N": 1, "K": 4104, "dtype": "float16"}
    runner("mm").expect_values(keys, (a, b, None, "RCR", "none"), 4104)


@pytest.mark.parametrize(
    "keys",
    [
        {
            "L": 2,
            "M": 67,
            "N": 70,
            "K": 37,
            "layout": "CRR",
            "epilogue": "bias_gelu",
            "dtype": "float16",
        },
        {"M": 9, "N": 5, "K": 130, "dtype": "float32", "layout": "CCR", "epilogue": "relu"},
    ],
    ids=str,
)
def test_random_inputs(keys):
    runner("mm").expect_reference(keys)
