"""Sets the harness's time for a kernel beside readings that use no profiler, and `do_bench`'s.

- events: what the kernel adds to a graph that evicts L2, by two CUDA events around many repeats.
  That also counts the gap between the kernel and its neighbours, which the harness leaves out.
- clock: the GPU's nanosecond counter, read inside the kernel from its first program's start to its
  last one's end, plus what starting and ending any kernel costs. That cost is the events' reading
  of a kernel that loads nothing, less the counter's.
- evict_last: the harness's time for the same loads marked `evict_last`. Were it less, they would
  have outlasted the eviction.
"""

import argparse
import json
import statistics
from collections.abc import Callable
from pathlib import Path

import torch
import triton
import triton.language as tl

from wavebench.bench.devices.gpu.device import GpuDevice
from wavebench.bench.stats import timeline
from wavebench.codegen.artifacts.cache import CachingCompiler
from wavebench.codegen.base.files import write_atomically

REPEATS = 100
BLOCK = 8192
MEGABYTES = (0, 1 / 32, 2, 4, 16, 64, 256, 3000)

Step = Callable[[], object]


@triton.jit  # type: ignore[untyped-decorator]
def read_all(x: tl.tensor, clocks: tl.tensor, BLOCK: tl.constexpr, POLICY: tl.constexpr) -> None:
    start = tl.extra.cuda.globaltimer()
    if BLOCK > 0:
        values = tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), eviction_policy=POLICY)
        tl.store(x, 0, tl.min(values) < 0)  # Never true, but the loads must happen.
    tl.store(clocks + 2 * tl.program_id(0), start)
    tl.store(clocks + 2 * tl.program_id(0) + 1, tl.extra.cuda.globaltimer())


def by_events(*steps: Step) -> Callable[[], float]:
    """A function that reads the microseconds of one pass over the steps."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for step in steps * REPEATS:
            step()

    def read() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) * 1e3 / REPEATS

    return read


def measure(device: GpuDevice, megabytes: float) -> dict[str, float]:
    programs = max(round(megabytes * 2**20 / 4 / BLOCK), 1)
    x = torch.rand(programs * BLOCK, device="cuda")
    clocks = torch.zeros(programs, 2, dtype=torch.int64, device="cuda")

    def kernel(policy: str = "") -> None:
        read_all[(programs,)](x, clocks, BLOCK if megabytes else 0, policy, num_warps=8)

    kernel()
    kernel("evict_last")
    evict, _, end = device.graphs.markers()
    present, absent = by_events(evict, kernel, end), by_events(evict, end)
    events = statistics.median(present() - absent() for _ in range(7))
    submission = device.graphs.record(kernel, [()], lambda: None, cold=True, replayable=True)
    inside = []
    for _ in range(REPEATS):
        submission.run()
        inside.append(int(clocks[:, 1].max() - clocks[:, 0].min()) / 1e3)
    keeping = device.graphs.record(kernel, [["evict_last"]], lambda: None, True, replayable=True)
    with device.graphs.stopwatch() as stopwatch:
        stopwatch.replay(keeping, REPEATS)
        stopwatch.replay(submission, REPEATS)
    evict_last, harness = map(statistics.median, timeline.spans(stopwatch.readings, 1))
    return {
        "megabytes": megabytes,
        "harness_us": harness,
        "evict_last_us": evict_last,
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
    start_and_end = rows[0]["events_us"] - rows[0]["inside_us"]
    for row in rows:
        row["clock_us"] = row["inside_us"] + start_and_end
    print("".join(f"{name:>15}" for name in rows[0]))
    for row in rows:
        print("".join(f"{value:15.3f}" for value in row.values()))
    if output:
        write_atomically(output, json.dumps({"runtime": device.describe(), "rows": rows}, indent=1))


if __name__ == "__main__":
    main()
