import csv
import io
import json
import subprocess
import sys

import pytest

from support import environment
from support.traces import base, document, kernel, save
from wavebench.tools.cli import main

FBGEMM = "kernel_base kernel_name pattern_group count mean_us stdev_us median_us min_us max_us"


@pytest.fixture
def trace(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return main(["trace", *map(str, arguments)]), *capsys.readouterr()

    return run


def test_the_table_and_the_csv(trace, tmp_path):
    calls = [kernel("_Z3addIfEvPT_.kd", at, dur) for at, dur in ((1, 2), (10, 4), (20, 9))]
    save(tmp_path, [*calls, kernel("Memset (Device)", 50, 1, cat="gpu_memset")])
    code, out, err = trace("trace.json", "--csv", "-", "--group", "adds=add", "--by", "device")
    add, fill = csv.DictReader(io.StringIO(out))
    expected = ["add", "void add<float>(float*)", "adds", "3", "5.0", "3.6056", "4.0", "2.0", "9.0"]
    assert [add[column] for column in FBGEMM.split()] == expected
    assert (code, add["config.source"], add["device"], fill["kind"]) == (
        0,
        "trace.json",
        "0",
        "fill",
    )
    assert "3 calls of 1 kernel, 15.00 µs" in err
    assert "void add<float>(float*)" in err


def test_names_stay_text_in_the_terminal_and_the_csv(trace, tmp_path):
    save(tmp_path, [kernel("=1+1", 1, 3), kernel("[red]\x1b[2J<script>", 5, 2)], "=cmd.json")
    code, out, _ = trace("=cmd.json", "--csv", "out.csv")
    first, _ = csv.DictReader((tmp_path / "out.csv").open())
    assert (first["kernel_name"], first["kernel_base"]) == ("'=1+1", "'=1+1")
    assert (code, first["config.source"]) == (0, "'=cmd.json")
    assert "[red] [2J<script>" in out


def test_a_folder_gives_a_row_for_each_trace_and_says_what_it_passed_over(trace, tmp_path):
    for name in ("runs/rank1/t.json", "runs/rank0/t.json", "runs/.hidden/t.json"):
        save(tmp_path, base(), name)
    save(tmp_path, "Name,Calls,TotalDurationNs\nhipMalloc,1,5\n", "runs/api.csv")
    for _ in range(2):  # The second time, the outputs are in the folder.
        code, _, err = trace("runs", "--json", "runs/out.json", "--csv", "runs/out.csv")
        rows = json.loads((tmp_path / "runs/out.json").read_text())["rows"]
        assert (code, [row["source"] for row in rows]) == (0, ["rank0/t.json", "rank1/t.json"])
        assert "passed over api.csv: holds times of host API calls" in err
    save(tmp_path, document(base())[:-40], "runs/rank2/t.json")
    assert trace("runs")[0] == 2


def test_files_in_any_order_give_the_same_bytes_and_keep_their_names_apart(trace, tmp_path):
    for name in ("a/t.json", "b/t.json", "c\udcff.json"):
        save(tmp_path, base(), name)
    _, out, _ = trace("a/t.json", "b/t.json", "c\udcff.json", "--json", "-", "--csv", "out.csv")
    assert out == trace("c\udcff.json", "b/t.json", "a/t.json", "a/t.json", "--json", "-")[1]
    sources = [row["source"] for row in json.loads(out)["rows"]]
    assert sources == ["a/t.json", "b/t.json", r"c\xff.json"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.json"], "missing.json: No such file"),
        (["in/t.json", "--json", "in/t.json"], "also an input"),
        (["in", "--csv", "in/t.json"], "also an input"),
        (["in/t.json", "cpu/t.json", "--json", "old"], "cpu/t.json: no GPU kernel times"),
        (["in", "cpu", "--json", "old"], "cpu: no file in it gives kernel times"),
    ],
)
def test_a_refusal_loses_nothing(arguments, cause, trace, tmp_path):
    files = {"in/t.json": document(base()), "cpu/t.json": document(base()[:1]), "old": "kept"}
    for name, text in files.items():
        save(tmp_path, text, name)
    code, out, err = trace(*arguments)
    assert (code, out, cause in err) == (2, "", True)
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_a_pipe_is_read_and_torch_is_never_imported():
    script = (
        "import sys; from wavebench.tools.cli import main;"
        "sys.exit(main(['trace', '/dev/stdin']) or 'torch' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=document(base()),
        capture_output=True,
        text=True,
        env=environment(),
    )
    assert (done.returncode, "10.00 µs" in done.stdout) == (0, True)
