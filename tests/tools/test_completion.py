import shutil
import subprocess

import pytest

from wavebench.tools.cli import main


def script(capsys, shell):
    assert main(["completion", shell]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("val", ["validate"]),
        ("run sd", ["sdpa"]),
        ("run my", ["my_op.py"]),
        ("run sdpa --dev", ["--device"]),
        ("run sdpa --device v", ["vulkan"]),
        ("run sdpa --baseline ba", ["base.json"]),
        ("compare ba", ["base.json"]),
    ],
)
def test_bash_completes_commands_operators_flags_and_files(capsys, tmp_path, typed, offered):
    for name in ("my_op.py", "base.json"):
        (tmp_path / name).touch()
    press_tab = f"""
        COMP_WORDS=(wavebench {typed}); COMP_CWORD={len(typed.split())}
        $(complete -p wavebench | sed 's/.*-F \\([^ ]*\\).*/\\1/'); echo "${{COMPREPLY[@]}}"
    """
    program = script(capsys, "bash") + press_tab
    done = subprocess.run(["bash"], input=program, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == offered, done.stderr


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_a_script_that_they_can_read(capsys, shell):
    text = script(capsys, shell)
    assert "check-only" in text and "q8_linear" in text
    if program := shutil.which(shell):
        subprocess.run([program, "-n"], input=text, text=True, check=True)
