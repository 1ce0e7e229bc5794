"""Attention's machine code for sm_90, with no GPU."""

import pytest

from support.sm90_code import H100, disassembly, kernels_of


@pytest.mark.parametrize("variant", ["non_gqa", "gqa"])
def test_the_terms_of_an_output_are_not_masked_one_by_one(variant, tmp_path):
    """That takes two selections a term. Under Triton 3.6 they spill, at ten times the time."""
    keys = {"C": 4096, "H": 32, "Hkv": 8, "D": 64}
    *_, av = kernels_of("sdpa").plan(variant, keys, H100).dispatches
    code = disassembly(av, tmp_path)
    assert code.count("FSEL") < code.count("FFMA") / 2
