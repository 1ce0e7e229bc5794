import shutil
import subprocess
import sys

from support import CHECKOUT, PACKAGE, environment
from support.examples import EXAMPLES


def test_an_installed_wheel_runs_the_main_job_outside_the_checkout(tmp_path):
    project, site = tmp_path / "project", tmp_path / "site"
    shutil.copytree(
        PACKAGE, project / "src/wavebench", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, project)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--quiet"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", site, project]
    subprocess.run(install, check=True, env=environment(PYTHONPATH=""))
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"bin", "wavebench"}

    def run(op="sdpa", shape="C=9,H=2,D=8", *more, **changes):
        words = [sys.executable, site / "bin/wavebench", "run", op, "--shape", shape, *more]
        variables = environment(PYTHONPATH=str(site), **changes)
        return subprocess.check_output(
            [*words, "--variants", "auto"], cwd="/", env=variables, text=True
        )

    for kind in ("*.jinja", "*.yaml"):
        shipped = {path.relative_to(site / "wavebench") for path in site.rglob(kind)}
        assert shipped == {
            p.relative_to(project / "src/wavebench") for p in (project / "src").rglob(kind)
        }
    for name in ("rmsnorm", "swiglu"):
        copy = shutil.copytree(EXAMPLES / name, tmp_path / name)
        assert "1 ok" in run(copy / f"{name}.py", "M=2,N=40", "--check-only")
    bare = run(WAVEBENCH_PROGRAMS="", PATH="", CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES="")
    assert "1 ok" in bare
    assert "the shaders were not run" in bare and "apt install" in bare
