"""An operator whose variants go wrong in the ways that real ones do."""

import os
import signal
import time

import torch

from wavebench import Operator, Unsupported

tiny = Operator("tiny", cases=[{"rows": 33, "cols": 70}])
state = {}


def count(name):
    state[name] = state.get(name, 0) + 1
    return state[name]


@tiny.inputs
def inputs(rows, cols):
    return (torch.randn(rows, cols, dtype=torch.float16),)


@tiny.reference
def reference(x):
    return x * 1e-4


@tiny.bytes
def moved(rows, cols):
    return 4 * rows * cols


@tiny.peer
def aten(x):
    return x * 1e-4


@tiny.variant
def right(x):
    print("a variant's own output")
    return torch.mul(x, 1e-4, out=torch.empty_like(x))


@tiny.variant
def zeros(x):
    return torch.zeros_like(x)


@tiny.variant
def first_answer(x):
    return state.setdefault("answer", x * 1e-4).clone()


@tiny.variant
def last_row_unwritten(x):
    out = torch.empty_like(x)
    out[:-1] = x[:-1] * 1e-4
    return out


@tiny.variant
def lazy_after_the_check(x):
    out = state.setdefault("out", torch.empty_like(x))
    rows = slice(None if count("lazy") == 1 else -1)
    out[rows] = x[rows] * 1e-4
    return out


@tiny.variant
def overwrites_input(x):
    out = x * 1e-4
    x[0, 0] += 1
    return out


@tiny.variant
def wrong_shape(x):
    return (x * 1e-4)[None]


@tiny.variant
def raises(x):
    raise KeyError("no such tile")


@tiny.variant
def declines(x):
    raise Unsupported("needs an even number of rows")


@tiny.variant
def slow_start(x):
    """The first call takes 200 ms and synchronises; later ones take about 1 ms."""
    if count("slow_start") == 1:
        time.sleep(0.2)
        x.sum().item()
    elif x.is_cuda:
        torch.cuda._sleep(1_800_000)
    else:
        time.sleep(0.001)
    return x * 1e-4


@tiny.variant
def always_synchronises(x):
    return x * (1e-4 + 0 * x[0, 0].item())


@tiny.variant
def hangs(x):
    time.sleep(3600)


@tiny.variant
def segfaults(x):
    os.kill(os.getpid(), signal.SIGSEGV)


@tiny.variant
def exits_while_timed(x):
    if count("exits") > 1:
        os._exit(0)
    return x * 1e-4


@tiny.variant(backends=["cuda", "rocm"])
def kills_the_context(x):
    return x[torch.full((33,), 10**6, device=x.device)]
