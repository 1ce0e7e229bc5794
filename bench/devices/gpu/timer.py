"""A submission is a graph, so the host is not in its times."""

import contextlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import torch

from wavebench.bench.devices.device import NotReplayable, Program, Stopwatch, Submission, Timer
from wavebench.bench.devices.gpu import kineto, rocm
from wavebench.bench.devices.gpu.launcher import gpu_target
from wavebench.bench.devices.gpu.nvml import Monitor
from wavebench.bench.devices.gpu.persisting_l2 import unpinning
from wavebench.bench.devices.gpu.probes import MIB, probe, random_words
from wavebench.bench.operators.contract import Function


class GpuSubmission(Submission):
    def __init__(self, body: Callable[[], list[Any]], invocations: int) -> None:
        self.body, self.invocations = body, invocations
        self.graph: torch.cuda.CUDAGraph | None = None
        self.returned: list[Any] = []

    def capture(self) -> None:
        # `torch.cuda.graph` would also collect garbage and empty the allocator's cache: 50 ms.
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin()
        try:
            self.returned = self.body()
            graph.capture_end()
        except Exception as error:
            with contextlib.suppress(Exception):
                graph.capture_end()
            if isinstance(error, torch.OutOfMemoryError):
                raise
            raise NotReplayable from error
        self.graph = graph

    def enqueue(self) -> None:
        if self.graph is None:
            self.returned = self.body()
        else:
            self.graph.replay()

    def run(self) -> None:
        self.enqueue()
        torch.cuda.synchronize()


class GraphTimer(Timer):
    def __init__(self, device: torch.device, monitor: Monitor) -> None:
        self._device, self._monitor = device, monitor
        self.cache_bytes = torch.cuda.get_device_properties(device).L2_cache_size
        if torch.version.hip:
            self.cache_bytes += rocm.infinity_cache_bytes(gpu_target(device.index).arch)
        self.eviction_bytes = -(-self.cache_bytes * 5 // 2 // MIB) * MIB

    @cached_property
    def tracer(self) -> str:
        return kineto.tracer()

    def start(self) -> None:
        with kineto.record_activities():  # A process's first profile takes seconds.
            pass

    def why_eager(self) -> str | None:
        version = getattr(torch.version, "rocm", None)
        lost = rocm.loses_graph_replays(version, self.tracer)
        return f"ROCm {version} loses the kernel events of graphs" if lost else None

    def record(
        self,
        program: Program,
        copies: Sequence[Sequence[Any]],
        restore: Callable[[], None],
        cold: bool,
        replayable: bool,
    ) -> GpuSubmission:
        evict, begin, end = self.markers()

        def body() -> list[Any]:
            restore()
            (evict if cold else begin)()
            returned = [program(*inputs) for inputs in copies]
            end()
            return returned

        submission = GpuSubmission(body, len(copies))
        if replayable and not self.why_eager():
            submission.capture()
        submission.run()
        return submission

    def markers(self) -> tuple[Function, Function, Function]:
        """Launch the start marker with the eviction, the start marker alone, and the end marker."""
        data, read_all, begin, end = self._probes
        unpin = unpinning(data)

        def evict() -> None:
            unpin()
            read_all(data)

        return evict, lambda: begin(data), lambda: end(data)

    @cached_property
    def _probes(self) -> tuple[torch.Tensor, Function, Function, Function]:
        data = random_words(self._device, self.eviction_bytes)
        begin, end = probe(self._device, "begin", 0), probe(self._device, "end", 0)
        with kineto.record_activities():  # Graphs made before the first profile are not traced.
            end(data)
        return data, probe(self._device, "begin", data.numel()), begin, end

    def stopwatch(self) -> AbstractContextManager[Stopwatch]:
        # So that a warm row does not find the lines that another row left persisting.
        return kineto.stopwatch(before=unpinning(self._probes[0]))

    def throttle_reasons(self) -> list[str]:
        return self._monitor.throttle_reasons()

    def profiled_region(self) -> AbstractContextManager[Any]:
        torch.cuda.synchronize()
        return contextlib.nullcontext() if torch.version.hip else torch.cuda.profiler.profile()
