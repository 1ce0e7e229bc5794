"""A rule with a `cost` offers every variant that its glob finds, the cheapest first."""

import runpy

import pytest

from wavebench.codegen.artifacts.coverage import coverage
from wavebench.codegen.auto.stored_tables import read_table
from wavebench.codegen.base.errors import InputError
from wavebench.codegen.plan.targets import target_for

TARGET = target_for("gfx90a")
# The cost is the elements that a block size covers, and 10 more for each block.
RULES = """
    variants:
      block_{BLOCK}:
        product: {BLOCK: [16, 64, 256]}
        when: BLOCK < 256 or n % 2 == 0
        let: {blocks: "cdiv(n, BLOCK)", covered: blocks * BLOCK, kind: "'blocks'"}
      other: {}
    auto:
      - {when: n > 1, use: "block_*", cost: "covered + 10 * blocks if kind == 'blocks' else 0"}
      - use: other
    """


@pytest.mark.parametrize(
    ("n", "blocks"),
    [(1, []), (20, [16, 64, 256]), (60, [64, 16, 256]), (250, [256, 64, 16]), (260, [64, 16, 256])],
)
def test_the_yaml_and_the_built_table_rank_alike(make_variant_set, tmp_path, n, blocks):
    variant_set, case = make_variant_set(RULES), {"n": n, "dtype": "float32"}
    variant_set.write(tmp_path / "out")
    table, scope = tmp_path / "out/dispatch/wave64.py", TARGET.scope(case)
    expected = [*(f"block_{block}" for block in blocks), "other"]
    assert list(variant_set.choices(case, TARGET)) == expected
    assert list(read_table(table).choices(scope)) == expected
    assert list(runpy.run_path(str(table))["choices"](scope)) == expected


def test_the_cheapest_is_passed_over_where_it_does_not_fit(make_variant_set):
    variant_set = make_variant_set(RULES)
    picks = [variant_set.plan("auto", {"n": n}, TARGET).variant for n in (250, 251)]
    assert picks == ["block_256", "block_64"]


def test_an_artifact_holds_every_variant_that_is_ranked(make_variant_set):
    covered = coverage(make_variant_set(RULES), TARGET)
    assert covered.table == ["block_16", "block_64", "block_256", "other"]
    assert covered.unreached == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"block_*"', '"tile_*"', r"no variant 'tile_\*'"),
        ("use: other", 'use: "block_*"', "needs a `cost`"),
        ('cost: "covered', 'cost: "coverd', "undefined name 'coverd'; did you mean 'covered'"),
        ('"block_*"', '"*"', "undefined name 'blocks'"),
        ("covered + 10 * blocks", "kind", "is 'blocks', not a number"),
    ],
)
def test_a_bad_rule_is_refused_by_its_line(make_variant_set, old, new, message):
    with pytest.raises(InputError, match=rf"variants\.yaml:1\d: .*{message}"):
        make_variant_set(RULES.replace(old, new)).plan("auto", {"n": 20}, TARGET)
