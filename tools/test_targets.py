"""The programs behind `test_X_check`, `test_X_cross_arch` and `test_X_gpu`."""

import os
import sys
from pathlib import Path

from wavebench.codegen.library import Library
from wavebench.tools import cli


def _output(option: str, name: str) -> list[str]:
    folder = os.environ.get("TEST_UNDECLARED_OUTPUTS_DIR")
    return [option, str(Path(folder, name))] if folder else []


def _results(name: str) -> list[str]:
    return _output("--json", f"{name}.json")


def check(*operator: str) -> int:
    """Interprets the kernels, and runs the shaders on the software device."""
    devices = ["cpu"]
    if "--generated" in operator:
        families = Library.open(Path(operator[operator.index("--generated") + 1])).variants
        devices = ["cpu"] * ("kernel" in families) + ["vulkan"] * ("shader" in families)
    os.environ.setdefault("WAVEBENCH_VULKAN_DEVICE", "llvmpipe")
    return max(
        cli.main(["run", *operator, "--device", d, "--check-only", "--seed=0", *_results(d)])
        for d in devices
    )


def cross_arch(file: str, *artifact: str) -> int:
    if not artifact:
        # Python callables compile for whatever device they meet, so only results can be checked.
        print("this operator has no generated variants: nothing is compiled for other archs")
        return check(file)
    return cli.main(["validate", *artifact, "--op", file, *_results("validation")])


def gpu(*operator: str) -> int:
    verdict = _output("--markdown", "verdict.md") if "--baseline" in operator else []
    return cli.main(["run", *operator, "--require-gpu", *_results("results"), *verdict])


def main() -> int:
    kind, *arguments = sys.argv[1:]
    if scratch := os.environ.get("TEST_TMPDIR"):
        os.environ.setdefault("WAVEBENCH_CACHE", scratch)
    return {"check": check, "cross_arch": cross_arch, "gpu": gpu}[kind](*arguments)  # type: ignore[operator, no-any-return]


if __name__ == "__main__":
    sys.exit(main())
