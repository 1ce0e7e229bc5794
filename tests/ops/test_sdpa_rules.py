import math
import random
import re
from dataclasses import replace

import pytest

from wavebench import ops
from wavebench.codegen.plan.targets import target_for
from wavebench.codegen.variant_set import VariantSet

H100 = target_for("sm_90")


@pytest.fixture(scope="module")
def kernels():
    return VariantSet(ops.benchmarks()["sdpa"].parent.glob("*.yaml"))


def pick(kernels, keys, target=H100):
    return kernels.plan("auto", kernels.interface.complete(keys), target)


@pytest.mark.parametrize(
    ("keys", "variant"),
    [
        ({"C": 4096, "H": 15, "Hkv": 15, "D": 128}, "cluster_8x8x2"),
        ({"C": 4096, "H": 16, "Hkv": 16, "D": 128}, "grid_8"),
        ({"C": 4096, "S": 32, "H": 24, "D": 128}, "hopper_split6"),
        ({"C": 1024, "B": 2, "H": 24, "D": 128}, "cluster_4x4x2"),
    ],
)
def test_no_sixteenth_cluster_waits_for_whole_multiprocessors(kernels, keys, variant):
    assert pick(kernels, keys).variant == variant


def random_keys(seed):
    choose = random.Random(seed).choice
    S, Hkv = choose([1, 1, 2, 5, 16, 100, 700]), choose([1, 2, 5, 8, 32])
    sizes = {"B": choose([1, 1, 3, 20]), "S": S, "C": choose([20000, 70000])}
    heads = {"H": Hkv * choose([1, 3, 7, 16]), "Hkv": Hkv, "D": choose([64, 80, 96, 128, 256])}
    served = {"page": choose([0, 16, 24]), "lengths": choose(["equal", "uniform"])}
    return sizes | heads | served | {"causal": choose([True, False])}


def test_a_long_cache_is_spread_over_the_device_whatever_the_heads(kernels):
    for keys in map(random_keys, range(150)):
        (dispatch,) = pick(kernels, keys).dispatches
        x, y, z = dispatch.grid
        assert x * y * z >= 60, keys


@pytest.mark.parametrize("units", [132, 114, 78])
def test_a_cooperative_launch_has_no_more_blocks_than_run_at_once(kernels, units):
    target, seen = replace(H100, units=units), set()
    for keys in map(random_keys, range(150)):
        plan = pick(kernels, keys, target)
        (dispatch,) = plan.dispatches
        options = dict(dispatch.kernel.options)
        if options.get("cooperative"):
            seen.add(plan.variant)
            two_fit = plan.variant == "hopper_grid1" and 2 * options["shared"] < 220 * 1024
            assert math.prod(dispatch.grid) <= units * (1 + two_fit), keys
    assert seen == {"grid_4", "grid_8", "hopper_grid1", "hopper_grid2"}


@pytest.mark.parametrize("arch", ["sm_75", "sm_89", "gfx90a"])
def test_other_archs_have_a_pick_for_every_kind_of_case(kernels, arch):
    for keys in map(random_keys, range(30)):
        assert pick(kernels, keys, target_for(arch)).variant != "mailbox_decode"


def test_the_fitted_tiles_are_the_same_in_the_template_as_in_the_launch(kernels):
    for name in ("hopper_1", "hopper_2"):
        for D in (64, 96, 256):
            case = kernels.interface.complete({"S": 64, "D": D})
            (kernel,) = kernels.plan(name, case, H100).kernels()
            sizes = r"KEYS = (\d+), GROUPS = (\d+), STAGES = (\d+)"
            keys, groups, stages = map(int, re.search(sizes, kernel.source.text).groups())
            tiles = (64 * groups + 2 * stages * keys) * -(-D // 64) * 128
            assert dict(kernel.options)["shared"] == tiles + 32 * stages
