import json
import runpy
import subprocess

import pytest

from support import command, environment, shared_data, write

CONFLICT = """\
    # Two tiles for one shape
    small --m=8 --n=16 --k=32
    Attention --batch=1
    [red]large --k=32 --n=16 --m=8 --l=1
"""


def public_files(config, folder):
    expected = json.loads((shared_data() / "expected.json").read_text())
    names = [name for name in expected if name.startswith(folder)]
    assert names
    for name in names:
        yield config(shared_data() / name, "--json", "-").results, expected[name]


def test_public_cutlass_files(config):
    for found, expected in public_files(config, "cutlass/"):
        assert expected == {
            "gemm_lines": len(found["entries"]),
            "distinct_shapes": len({tuple(e[axis] for axis in "lmnk") for e in found["entries"]}),
            "shapes_under_several_configs": len(found["conflicts"]),
            "other_lines": len(found["skipped"]),
        }


def test_public_tunableop_files(config):
    for found, expected in public_files(config, "tunableop/"):
        keys = {tuple(entry["written"].values()) for entry in found["entries"]}
        assert expected == {"entries": len(found["entries"]), "distinct_keys": len(keys)}
        assert sum(entry["used"] for entry in found["entries"]) == len(keys)


def test_a_conflict_is_reported_with_its_lines_and_settled(config, tmp_path):
    write(tmp_path / "given.csv", CONFLICT)
    done = config("given.csv", "--json", "-", "--python", "table.py", "--header", "out/table.h")
    assert done.code == 0
    wanted = {"l": 1, "m": 8, "n": 16, "k": 32, "config": "small", "line": 2}
    assert done.results["entries"][0].items() >= wanted.items()
    assert [line["line"] for line in done.results["skipped"]] == [3]
    assert [conflict["lines"] for conflict in done.results["conflicts"]] == [[2, 4]]
    assert "kept  given.csv:2: small" in done.err and "lost  given.csv:4: [red]large" in done.err
    assert "earliest line" in done.err
    assert runpy.run_path("table.py")["lookup"](1, 8, 16, 32) == "small"
    assert "large" not in (tmp_path / "out/table.h").read_text()


def test_with_no_output_the_table_is_printed(config, tmp_path):
    write(tmp_path / "given", "GemmBF16BF16FP32_RCR_1 --l=2*3 --m=8 --n=16 --k=32")
    lines = config("given").out.splitlines()
    assert lines[1].split() == "6 8 16 32 bfloat16->float32 RCR GemmBF16BF16FP32_RCR_1".split()
    assert "stops at the *" in lines[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--strict"], "given:4: [red]large"),
        (["--namespace", "a{}int x;namespace b"], "not a C++ namespace"),
        (["--json", "given"], "also an input"),
        (["--json", "table.py"], "another output"),
        (["--json", ""], "cannot write"),
    ],
)
def test_a_refusal_writes_nothing(config, tmp_path, arguments, cause):
    before = write(tmp_path / "given", CONFLICT).read_text()
    write(tmp_path / "table.py", "old")
    done = config("given", "--python", "table.py", "--header", "table.h", *arguments)
    assert (done.code, done.out) == (2, "") and cause in done.err
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {
        "given": before,
        "table.py": "old",
    }


def test_torch_is_never_imported(tmp_path):
    given = write(tmp_path / "given", CONFLICT)
    variables = environment(PYTHONPROFILEIMPORTTIME="1")
    done = subprocess.run(
        command("config", given, "--header", "-"), capture_output=True, text=True, env=variables
    )
    modules = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith("//") and "jinja2" in modules
    assert not modules & {"torch", "triton"}
