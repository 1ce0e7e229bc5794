import sys

from support import write
from wavebench import ops
from wavebench.tools.benchmarks import every_variant

YAML = """\
operator: scale
keys: {n: 8}
inputs: {x: {dtype: float32, shape: [n]}}
outputs: {out: {dtype: float32, shape: [n]}}
cases: {default: [{n: [8, 32]}]}
defaults: {dispatches: [{template: scale.py, grid: n}]}
variants:
  right: {params: {FACTOR: 2}}
  wrong_when_long: {params: {FACTOR: 3}, when: n > 8}
  never: {params: {FACTOR: 2}, when: n > 32}
"""
KERNEL = """\
import triton, triton.language as tl

@triton.jit
def scale(x, out, FACTOR: tl.constexpr):
    tl.store(out + tl.program_id(0), tl.load(x + tl.program_id(0)) * FACTOR)
"""
OPERATOR = """\
import torch, wavebench

op = wavebench.Operator("scale", variants=["scale.yaml"])
op.inputs(lambda n: torch.randn(n))
op.reference(lambda x: 2 * x)
"""


def test_each_variant_is_judged_on_the_first_case_that_it_takes(tmp_path, monkeypatch, capsys):
    write(tmp_path / "scale.yaml", YAML)
    write(tmp_path / "scale.py", KERNEL)
    monkeypatch.setattr(ops, "benchmarks", lambda: {"scale": write(tmp_path / "op.py", OPERATOR)})
    monkeypatch.setattr(sys, "argv", ["every_variant", "--device", "cpu"])
    assert every_variant.main() == 1
    wrong, never, total = capsys.readouterr().out.splitlines()
    assert wrong.startswith("  wrong_when_long on n=32: wrong")
    assert never.startswith("  never on n=32: skipped: needs n > 32")
    assert total == "scale: 1 of 3 variants are right"
