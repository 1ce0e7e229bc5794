"""Sets the harness's time for a kernel beside readings that do not use the profiler.

The independent reading uses two CUDA events around a long graph of (evict, kernel) pairs, less the
same graph without the kernel. That difference also holds the graph's gap between two kernels, so a
second reading takes the kernel's span from the GPU's own nanosecond counter, read inside it.
"""

import argparse
import json
import statistics
from collections.abc import Callable
from pathlib import Path

import torch
import triton
import triton.language as tl

from wavebench.bench import timeline
from wavebench.bench.devices.gpu import GpuDevice
from wavebench.codegen.compiler import CachingCompiler
from wavebench.codegen.files import write_atomically

PAIRS = 100
BLOCK = 4096
MEGABYTES = (0.016, 1, 4, 16, 64, 256, 1400)


@triton.jit  # type: ignore[untyped-decorator]
def scale_in(x: tl.tensor, y: tl.tensor, clocks: tl.tensor, BLOCK: tl.constexpr) -> None:
    start = tl.extra.cuda.globaltimer()
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at) * 2)
    tl.debug_barrier()
    tl.store(clocks + 2 * tl.program_id(0), start)
    tl.store(clocks + 2 * tl.program_id(0) + 1, tl.extra.cuda.globaltimer())


def graph_us(*steps: Callable[[], object]) -> Callable[[], float]:
    """A function that gives the microseconds of one pass over the steps, by CUDA events."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(PAIRS):
            for step in steps:
                step()

    def read() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) * 1e3 / PAIRS

    return read


def measure(device: GpuDevice, megabytes: float) -> dict[str, float]:
    programs = max(1, round(megabytes * 2**20 / 4 / BLOCK))
    x = torch.randn(programs * BLOCK, device="cuda")
    y, clocks = torch.empty_like(x), torch.zeros(programs, 2, dtype=torch.int64, device="cuda")

    def kernel() -> None:
        scale_in[(programs,)](x, y, clocks, BLOCK, num_warps=8)

    kernel()
    evict, _, end = device.markers()
    with_kernel, without = graph_us(evict, kernel, end), graph_us(evict, end)
    events = statistics.median(with_kernel() - without() for _ in range(7))
    submission = device.record(kernel, [()], lambda: None, cold=True, replayable=True)
    inside = []
    for _ in range(40):
        submission.run()
        inside.append(int(clocks[:, 1].max() - clocks[:, 0].min()) / 1e3)
    with device.stopwatch() as stopwatch:
        stopwatch.replay(submission, 60)
    return {
        "megabytes": megabytes,
        "harness_us": statistics.median(timeline.spans(stopwatch.readings, 1)[0]),
        "events_us": events,
        "inside_us": statistics.median(inside),
        "do_bench_us": triton.testing.do_bench(kernel, return_mode="median") * 1e3,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path)
    output = parser.parse_args().json
    device = GpuDevice(CachingCompiler())
    rows = [measure(device, megabytes) for megabytes in MEGABYTES]
    print("".join(f"{name:>13}" for name in rows[0]))
    for row in rows:
        print("".join(f"{value:13.3f}" for value in row.values()))
    if output:
        write_atomically(output, json.dumps({"runtime": device.describe(), "rows": rows}, indent=1))


if __name__ == "__main__":
    main()
