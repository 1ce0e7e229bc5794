"""Lines that an NVIDIA GPU's L2 keeps through any ordinary eviction.

A load marked `evict_last`, or under a persisting access policy, puts its line in a part of L2
that is set aside: 9.4 MB of an H100's, unless the process asks otherwise. Only another such load
displaces it.

`cuCtxResetPersistingL2Cache` will not do. No graph can hold it, and after one call an H100's traces
show 0.45 µs between all of a graph's kernels, which counts against any row with several.
"""

from collections.abc import Callable
from functools import cache, partial

import torch

from wavebench.bench.devices.gpu.driver import driver_for
from wavebench.bench.devices.gpu.launcher import Launcher
from wavebench.bench.devices.gpu.probes import MIB, probe


def unpinning(data: torch.Tensor) -> Callable[[], object]:
    """What displaces them with lines of `data`, and makes those ordinary. A graph can hold it."""
    set_aside = 0 if torch.version.hip else driver_for("cuda").persisting_l2()
    words = min(-(-2 * set_aside // MIB) * MIB, data.nbytes) // data.itemsize
    return partial(_unpin(data.device, words), data[:words]) if words else lambda: None


@cache
def _unpin(device: torch.device, words: int) -> Launcher:
    return probe(device, "unpin", words)
