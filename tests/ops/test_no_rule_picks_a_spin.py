"""A kernel that waits for other workgroups counts on an order of launch that no vendor documents.

Only a measurement on the device may pick one, unless a cooperative launch runs them all at once.
"""

import re

import pytest

from wavebench import ops
from wavebench.codegen.plan.backends import CUDA
from wavebench.tools.benchmarks.nvidia_picks import kernels_of

# A call of the mailbox's `receive`, or a loop whose condition polls global memory.
SPINS = re.compile(r"(?<!def )\breceive\(|\bwhile\b.*(atomic|volatile|acquire)")


def spins(variant_set, name):
    sources = variant_set.sources.every(variant_set.variants[CUDA.family][name])
    return any(SPINS.search(source.text) for source in sources)


def cooperative(variant_set, name):
    options = (each.options for each in variant_set.variants[CUDA.family][name].dispatches)
    return all("cooperative" in each and each["cooperative"]({}) for each in options)


@pytest.mark.parametrize("operator", sorted(ops.benchmarks()))
def test_no_rule_names_a_variant_that_spins(operator):
    variant_set = kernels_of(operator)
    named = {name for rule in variant_set.rules[CUDA.family] for name in rule.variants}
    assert named
    assert [n for n in named if not cooperative(variant_set, n) and spins(variant_set, n)] == []


@pytest.mark.parametrize(
    ("operator", "name"),
    [("sdpa", "mailbox_decode"), ("sdpa", "grid_8"), ("q8_linear", "split_k")],
)
def test_a_variant_that_spins_is_recognised(operator, name):
    assert spins(kernels_of(operator), name)
