"""Times submissions by the device's clock: the vendor's tracer, through torch's profiler."""

import contextlib
import json
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.autograd.profiler import profile

from wavebench.bench.devices.device import LostProfile
from wavebench.bench.stats.timeline import Activity, Replay

BEGIN, END = "wavebench_begin", "wavebench_end"
_MARGIN_SECONDS = 0.002  # The profiler drops activities that its clock puts outside the profile.
_AMD_TRACERS = ("rocprofiler-sdk", "roctracer")


def _device_profile() -> Any:
    """`torch.profiler`'s own would import Dynamo, which takes seconds."""
    return profile(use_device="cuda", use_cpu=False, use_kineto=True)


def tracer() -> str:
    """A ROCm build of torch may load both of AMD's. Only a trace says which one it uses."""
    if not torch.version.hip:
        return "cupti"
    with _device_profile() as profiler:
        torch.cuda.synchronize()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        profiler.export_chrome_trace(str(path))
        trace = json.loads(path.read_bytes())
    return next((name for name in _AMD_TRACERS if f"{name}_version" in trace), "kineto")


def split_at_markers(activities: Iterable[Activity]) -> list[Replay]:
    """What ran between each pair of markers. A replay's kernels share one correlation id."""
    replays: list[Replay] = []
    current: list[Activity] | None = None
    for activity in sorted(activities, key=lambda each: each.start_us):
        if activity.name.startswith(BEGIN):
            current = []
        elif current is not None and activity.name.startswith(END):
            replays.append(current)
            current = None
        elif current is not None:
            current.append(activity)
    return replays


class ProfilerStopwatch:
    def __init__(self, before: Callable[[], object] = lambda: None) -> None:
        self._before = before
        self.readings: list[list[Replay]] = []
        self._launched = 0
        self._ranges: list[tuple[int, int]] = []

    def replay(self, submission: Any, times: int) -> None:
        self._before()
        first = self._launched
        for _ in range(times):
            submission.enqueue()
            self._launched += 1
        torch.cuda.synchronize()
        self._ranges.append((first, self._launched))

    def read(self, activities: Iterable[Activity]) -> None:
        replays = split_at_markers(activities)
        if len(replays) != self._launched:
            raise LostProfile(
                f"the profiler recorded {len(replays)} of {self._launched} replays; "
                "another profiler may be attached"
            )
        self.readings = [replays[first:last] for first, last in self._ranges]


@contextlib.contextmanager
def record_activities() -> Iterator[list[Activity]]:
    """The list is filled when the block ends."""
    activities: list[Activity] = []
    profiler, running = _device_profile(), contextlib.ExitStack()
    running.enter_context(profiler)
    try:
        time.sleep(_MARGIN_SECONDS)
        yield activities
        torch.cuda.synchronize()
        time.sleep(_MARGIN_SECONDS)
    except BaseException:
        with contextlib.suppress(Exception):  # The device may be what failed.
            running.close()
        raise
    running.close()
    events = [e for e in profiler.kineto_results.events() if e.device_type().name == "CUDA"]
    times = [
        (e.name(), e.start_ns(), e.duration_ns()) for e in events if not e.is_user_annotation()
    ]
    origin = min((start for _, start, _ in times), default=0)  # A float cannot hold the epoch.
    activities += [Activity(n, (s - origin) / 1e3, (s - origin + d) / 1e3) for n, s, d in times]


@contextlib.contextmanager
def stopwatch(before: Callable[[], object] = lambda: None) -> Iterator[ProfilerStopwatch]:
    """`before` is called ahead of each group of replays."""
    watch = ProfilerStopwatch(before)
    with record_activities() as activities:
        yield watch
    watch.read(activities)
