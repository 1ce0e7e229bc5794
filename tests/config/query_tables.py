"""Queries what the `gemm_table` rule generated. Its arguments are those files and query.cc."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

header, module, document, program = map(Path, sys.argv[1:5])
subprocess.run(["c++", "-std=c++17", "-fsyntax-only", "-I", header.parent, program], check=True)
find = runpy.run_path(str(module))["find"]
entries = json.loads(document.read_text())["entries"]
assert [entry["line"] for entry in entries] == [2, 3, 4, 2]
for entry in entries:
    assert find(*(entry[axis] for axis in "lmnk")).config == entry["config"]
