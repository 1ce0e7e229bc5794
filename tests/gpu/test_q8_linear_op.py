import pytest
import torch

from wavebench.ops.q8_linear import q8_linear
from wavebench.ops.q8_linear.reference import linear


@pytest.mark.parametrize("rows", [(), (1,), (2, 3), (200,), (0,)])
@pytest.mark.parametrize("offset", [0, 1])
def test_any_leading_shape_and_alignment(rows, offset):
    torch.manual_seed(0)
    with torch.device("cuda"):
        x = torch.randn(*rows, 1024).half()
        weight = torch.randint(-128, 128, (300 * 1024 + offset,), dtype=torch.int8)[offset:].view(
            300, 1024
        )
        scales, bias = torch.rand(300).half() / 1024, torch.randn(300).half()
    exact = linear(x, weight, scales, bias, torch.float64)
    torch.testing.assert_close(
        q8_linear(x, weight, scales, bias), exact.half(), atol=1e-4, rtol=1e-3
    )
