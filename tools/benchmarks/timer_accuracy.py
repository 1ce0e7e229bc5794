"""Sets the harness's time for a kernel beside two readings that use no profiler, and `do_bench`'s.

Each independent reading is what the kernel adds to a graph that first evicts L2:
- clock: the GPU's nanosecond counter, read by one tiny kernel before it and one after;
- events: two CUDA events around a hundred repeats, which also count what it does to its neighbours.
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

REPEATS = 100
BLOCK = 4096
LEAD_NS = 20_000  # A GPU readies a kernel during the last one, which in the harness is long.
MEGABYTES = (1 / 64, 2, 4, 16, 64, 256, 3000)

Step = Callable[[], object]


@triton.jit  # type: ignore[untyped-decorator]
def read_all(x: tl.tensor, BLOCK: tl.constexpr) -> None:
    values = tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))
    tl.store(x, 0, tl.min(values) < 0)  # Never true, but the loads must happen.


@triton.jit  # type: ignore[untyped-decorator]
def read_clock(slot: tl.tensor, WAIT_NS: tl.constexpr) -> None:
    """Records the time at which it will end, and waits for it."""
    end = tl.extra.cuda.globaltimer() + WAIT_NS
    tl.store(slot, end)
    now = end - WAIT_NS
    while now < end:
        now = tl.extra.cuda.globaltimer()


def without_profiler(evict: Step, kernel: Step) -> tuple[float, float]:
    """Microseconds by the clock between the two stamps, and by events for one whole repeat."""
    clocks = torch.zeros(REPEATS, 2, 2, dtype=torch.int64, device="cuda")
    for wait in (0, LEAD_NS):
        read_clock[(1,)](clocks, wait, num_warps=1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for before, after in clocks:
            evict()
            read_clock[(1,)](before, LEAD_NS, num_warps=1)
            kernel()
            read_clock[(1,)](after, 0, num_warps=1)
    readings = []
    for _ in range(5):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        between = (clocks[:, 1, 0] - clocks[:, 0, 0]).median().item() / 1e3
        readings.append((between, start.elapsed_time(end) * 1e3 / REPEATS))
    by_clock, by_events = map(statistics.median, zip(*readings, strict=True))
    return by_clock, by_events


def measure(device: GpuDevice, megabytes: float) -> dict[str, float]:
    programs = round(megabytes * 2**20 / 4 / BLOCK)
    x = torch.rand(programs * BLOCK, device="cuda")

    def kernel() -> None:
        read_all[(programs,)](x, BLOCK, num_warps=8)

    kernel()
    evict = device.markers()[0]
    present, absent = without_profiler(evict, kernel), without_profiler(evict, lambda: None)
    submission = device.record(kernel, [()], lambda: None, cold=True, replayable=True)
    with device.stopwatch() as stopwatch:
        stopwatch.replay(submission, REPEATS)
    return {
        "megabytes": megabytes,
        "harness_us": statistics.median(timeline.spans(stopwatch.readings, 1)[0]),
        "clock_us": present[0] - absent[0],
        "events_us": present[1] - absent[1],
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
