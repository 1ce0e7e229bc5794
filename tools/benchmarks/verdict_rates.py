"""How often `compare` is wrong on a GPU: on unchanged code, and on kernels slowed by 5%.

`measure FOLDER` takes trials of separate `wavebench run` processes: a base, a rerun and, for the
kernels that can be slowed, a slowed run. Each takes its cases in another order, so that buffers
land elsewhere. `analyse FOLDER` compares each trial's runs with its base, and needs no GPU.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wavebench.codegen.files import write_atomically

SLOWDOWN = 0.05
STEPS_VARIABLE = "WAVEBENCH_EXTRA_STEPS"
SIZES = {  # On an H100 the first four of each take less than 10 µs.
    "rms_norm": (32, 256, 1024, 1536, 4096, 8192, 16384, 32768),
    "softmax": (64, 512, 1536, 3072, 8192, 12288, 24576, 49152),
    "matmul": (128, 256, 384, 512, 1280, 1536, 1792, 2048),
}
_KERNELS = "wavebench.tools.benchmarks.verdict_kernels"
_HEADS = ("H=32,Hkv=8,D=64", "H=16,Hkv=8,D=128", "H=24,Hkv=8,D=128")
_WEIGHTS = ("K=2048,N=2048", "K=2048,N=8192", "K=4096,N=14336")
OPERATORS = {  # module, variants, shapes
    "kernels": (_KERNELS, "*", [f"kind={k},size={s}" for k, own in SIZES.items() for s in own]),
    "sdpa": (
        "wavebench.ops.sdpa.benchmark",
        "auto,gqa,cudnn",
        [f"S=1,C={length},{heads}" for heads in _HEADS for length in (512, 1024, 4096)],
    ),
    "q8_linear": (
        "wavebench.ops.q8_linear.benchmark",
        "auto,dense",
        [f"M={rows},{weights}" for weights in _WEIGHTS for rows in (1, 8, 32)],
    ),
}
# Processes import torch side by side, and then wait here to have the GPU alone until they end.
_WAITING = """import fcntl
from {module} import {name}
turn = open({lock!r}, "w")
fcntl.flock(turn, fcntl.LOCK_EX)
"""


def run(folder: Path, name: str, output: str, options: list[str], steps: str = "{}") -> None:
    _, variants, shapes = OPERATORS[name]
    command = [sys.executable, "-m", "wavebench", "run", str(folder / f"{name}.py"), *options]
    command += [f"--shape={shape}" for shape in random.sample(shapes, len(shapes))]
    command += ["--variants", variants, "--require-gpu", "--json", str(folder / output)]
    environment = os.environ | {STEPS_VARIABLE: steps}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    print(time.strftime("%X"), output, (done.stderr + done.stdout).splitlines()[-1], flush=True)


def measure(folder: Path, trials: list[str]) -> None:
    """A trial is an operator's name, and then any options for its runs."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, (module, _, _) in OPERATORS.items():
        lock = str(folder.absolute() / "lock")
        (folder / f"{name}.py").write_text(_WAITING.format(module=module, name=name, lock=lock))
    if not (folder / "steps").exists():
        subprocess.run([sys.executable, "-m", _KERNELS, str(folder / "steps")], check=True)
    runs = []
    for number, (name, *options) in enumerate(map(str.split, trials)):
        kinds = {"base": "{}", "rerun": "{}"}
        kinds |= {"slowed": (folder / "steps").read_text()} if name == "kernels" else {}
        for kind, steps in random.sample(list(kinds.items()), len(kinds)):
            runs.append((folder, name, f"{number}-{kind}.json", options, steps))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda arguments: run(*arguments), runs))


def main() -> None:
    from wavebench.tools.benchmarks.verdict_tally import tally, to_table

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("measure", "analyse"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trials", nargs="+", default=["kernels"] * 5 + ["sdpa", "q8_linear"])
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    if arguments.step == "measure":
        measure(arguments.folder, arguments.trials)
    figures = tally(arguments.folder)
    print(to_table(figures))
    if arguments.json:
        write_atomically(arguments.json, json.dumps(figures, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
