import pytest

from support import Finished
from wavebench.codegen.gemm_config import read_configs
from wavebench.tools import cli


@pytest.fixture
def read(tmp_path):
    def read_lines(*lines):
        path = tmp_path / "given"
        path.write_text("\n".join(lines) + "\n")
        return read_configs([path])

    return read_lines


@pytest.fixture
def config(capsys, tmp_path, monkeypatch):
    """`wavebench config`, in this process and in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return Finished(cli.main(["config", *map(str, arguments)]), *capsys.readouterr())

    return run
