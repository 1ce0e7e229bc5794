"""A case's floor, from its work and the device's measured ceilings, and speed-ups over peers."""

from collections.abc import Sequence
from typing import Any

import torch

from wavebench.bench.cases import call_with_keys
from wavebench.bench.devices.device import Device
from wavebench.bench.results import Row
from wavebench.bench.stats import microseconds
from wavebench.bench.tensors import leaves
from wavebench.bench.workload import Workload


def work_of(workload: Workload) -> dict[str, Any]:
    operator = workload.operator
    counters = {"bytes": operator.count_bytes, "flops": operator.count_flops}
    return {
        name: int(call_with_keys(count, workload.case, inputs=workload.inputs)) if count else None
        for name, count in counters.items()
    }


def floor_of(work: dict[str, Any], workload: Workload, device: Device) -> dict[str, Any]:
    """max(bytes / bandwidth, FLOPs / peak), and which of the two it is."""
    floats = [tensor.dtype for tensor in leaves(workload.inputs) if tensor.is_floating_point()]
    limits = {}
    if work["bytes"] and (bandwidth := device.bandwidth()):
        limits["memory"] = work["bytes"] / bandwidth * 1e6
    if work["flops"] and (peak := device.peak_flops(floats[0] if floats else torch.float32)):
        limits["compute"] = work["flops"] / peak * 1e6
    bound = max(limits, key=limits.__getitem__, default=None)
    return {"floor_us": microseconds(limits[bound]) if bound else None, "bound": bound}


def add_speedups(rows: Sequence[Row]) -> None:
    """Over the fastest peer, by span and by busy time, among one case's rows."""
    timed = [row for row in rows if row["median_us"] and row["busy_us"]]
    peers = [row for row in timed if row["role"] == "peer"]
    if not peers:
        return
    best = min(peers, key=lambda row: row["median_us"])
    least_busy = min(row["busy_us"] for row in peers)
    for row in timed:
        row["best_peer"] = best["variant"]
        row["speedup"] = round(best["median_us"] / row["median_us"], 4)
        row["busy_speedup"] = round(least_busy / row["busy_us"], 4)
