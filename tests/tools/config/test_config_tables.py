import itertools
import json
import random
import shutil
import subprocess

import pytest

from support import shared_data, write
from wavebench.codegen.gemm_config import (
    Entry,
    Kind,
    cpp_header,
    load_table,
    python_table,
    read_configs,
    settle,
)

PROGRAM = """
#include <cstdio>
#include "table.h"
#include "table.h"
struct Query { long long l, m, n, k; const char *dtype, *layout; };
static const Query queries[] = {%s};
int main() {
  for (const Query& q : queries) {
    const char* name = gemm_config::lookup(q.l, q.m, q.n, q.k, {q.dtype, q.layout});
    std::puts(name ? name : "");
  }
}
"""
HOSTILE = [
    '");}int/**/evil(){return(1);}//',
    "*/",
    "back\\",
    "??/",
    '"""+str(1/0)+"""',
    "{{7*7}}{%raw%}",
    "\\x41\\1017é日本😀",
    "%s%n'",
]


def answers(folder, entries, queries):
    """What the compiled header says, having checked that the Python table says the same."""
    if not (compiler := shutil.which("c++")):
        pytest.skip("no C++ compiler on PATH")
    entries = settle(entries).entries
    (folder / "table.h").write_text(cpp_header(entries))
    literals = ",".join("{" + json.dumps(query)[1:-1] + "}" for query in queries)
    source = write(folder / "main.cc", PROGRAM % literals)
    strict = ["-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    subprocess.run([compiler, *strict, source, "-o", folder / "main"], check=True)
    found = subprocess.check_output([folder / "main"], encoding="utf-8").split("\n")[:-1]
    table = load_table(python_table(entries), "table.py")
    assert found == [table.lookup(*query) or "" for query in queries]
    return found


def test_the_header_compiles_and_answers(read, tmp_path):
    entries = read(
        "GemmBF16BF16FP32_RRR_1 --m=8 --n=16 --k=32",
        "GemmBF16BF16FP32_RCR_1 --m=8 --n=16 --k=32",
        "GemmFP16FP16FP32_RCR_1 --m=8 --n=16 --k=32",
        "GemmBF16BF16FP32_RRR_2 --m=8 --n=16 --k=32",
        "general --l=2 --m=1 --n=1 --k=4294967297",
        "narrowed --l=2 --m=1 --n=1 --k=4294967297 --dtype=fp16",
    ).entries
    expected = {
        (1, 8, 16, 32, "bfloat16", "RRR"): "GemmBF16BF16FP32_RRR_1",
        (1, 8, 16, 32, "bfloat16", "RCR"): "GemmBF16BF16FP32_RCR_1",
        (1, 8, 16, 32, "float16", ""): "GemmFP16FP16FP32_RCR_1",
        (1, 8, 16, 32, "float16", "RRR"): "",
        (1, 8, 16, 32, "", ""): "",
        (1, 16, 8, 32, "bfloat16", "RRR"): "",
        (2, 1, 1, 2**32 + 1, "bfloat16", "RCR"): "general",
        (2, 1, 1, 2**32 + 1, "float16", "RCR"): "narrowed",
        (2, 1, 1, 1, "float16", "RCR"): "",
        (3, 1, 1, 1, "", ""): "",
    }
    assert answers(tmp_path, entries, expected) == list(expected.values())


def test_names_stay_text(tmp_path):
    path = tmp_path / 'a"\n*?\\'
    path.write_text("".join(f"{name} --m={m} --n=1 --k=1\n" for m, name in enumerate(HOSTILE, 1)))
    queries = [(1, m, 1, 1, "", "") for m in range(1, len(HOSTILE) + 1)]
    assert answers(tmp_path, read_configs([path]).entries, queries) == HOSTILE


def test_both_tables_agree_and_never_cross_types_or_layouts(tmp_path):
    pick = random.Random(0).choice
    dtypes, layouts = ["", "float16", "bfloat16"], ["", "RRR", "RCR"]
    entries = []
    for line in range(120):
        kind = Kind(pick(dtypes) or None, pick(layouts) or None)
        shape = [pick([1, 2]), pick([1, 2, 3]), pick([1, 2, 3]), pick([1, 2])]
        name = f"{kind.dtype or ''}/{kind.layout or ''}/{pick('ab')}"
        entries.append(Entry(*shape, name, kind, "file", line))
    queries = list(itertools.product([1, 2], [1, 2, 3], [1, 2, 3], [1, 2, 3], dtypes, layouts))
    first = {(*e.shape, *e.config.split("/")[:2]): e.config for e in reversed(entries)}
    for query, name in zip(queries, answers(tmp_path, entries, queries), strict=True):
        if all(query) and query in first:
            assert name == first[query]
        for wanted, stated in zip(query[4:], name.split("/"), strict=False):
            assert not wanted or stated in ("", wanted)


def test_every_public_line_is_found_in_one_header(tmp_path):
    data = shared_data()
    entries = read_configs([*data.glob("cutlass/*"), *data.glob("tunableop/*")]).entries
    settled = settle(entries)
    contested = {conflict.shape for conflict in settled.conflicts}
    plain = [entry for entry in entries if entry.shape not in contested]
    assert len(plain) > 2000
    queries = [(*entry.shape, entry.kind.dtype, entry.kind.layout) for entry in plain]
    assert answers(tmp_path, entries, queries) == [entry.config for entry in plain]
    table = load_table(python_table(settled.entries), "table.py")
    assert all(table.lookup(*e.shape, *e.kind) == e.config for e in settled.entries)


def test_the_fastest_line_wins_then_the_first(read):
    key = "GemmTunableOp_Half_TN,tn_3_5_7"
    rows = ["never,inf", "slow,0.2", "fast,0.1", "tied,0.1", "fast,0.3"]
    settled = settle(read(*(f"{key},{row}" for row in rows)).entries)
    assert [(entry.config, entry.line) for entry in settled.entries] == [("fast", 3)]
    assert [entry.line for entry in settled.conflicts[0].overruled] == [1, 2, 4]


def test_a_repeated_line_is_no_conflict(read):
    settled = settle(read(*["x --m=1 --n=2 --k=3"] * 2).entries)
    assert (len(settled.entries), settled.conflicts) == (1, ())
