import ast
import subprocess
import sys

import pytest

from support import PACKAGE, environment

ORDER = ["codegen", "bench", "ops", "tools"]


def imports(folder):
    for path in (PACKAGE / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("folder", ORDER[:-1])
def test_imports_point_one_way(folder):
    found = set(imports(folder))
    banned = [f"wavebench.{later}" for later in ORDER[ORDER.index(folder) + 1 :]]
    banned += ["torch"] * (folder == "codegen")
    assert found
    assert not {name for name in found if name.startswith(tuple(banned))}


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["run", "--help"],
        ["validate", "--results", "none.json"],
        ["compare", "a", "b"],
        ["trace", "a"],
        ["config", "a"],
        ["report", "a", "-o", "-"],
    ],
)
def test_commands_that_run_nothing_never_import_torch(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "wavebench", *arguments]
    report = subprocess.run(command, capture_output=True, text=True, env=environment()).stderr
    modules = {line.split("|")[-1].strip() for line in report.splitlines()}
    assert "wavebench.tools.cli" in modules
    assert not modules & {"torch", "triton"}
