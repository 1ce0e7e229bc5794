"""The timer on a stand-in for a ROCm build of torch. No AMD GPU has run it."""

import json
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

from wavebench.bench.devices.gpu import kineto, rocm, timer
from wavebench.bench.devices.gpu.launcher import gpu_target

MIB = 1 << 20


@pytest.fixture
def open_timer(monkeypatch):
    def opened(arch="gfx942", version="7.2.2", trace_key="roctracer_version"):
        gpu = SimpleNamespace(
            gcnArchName=arch, warp_size=64, multi_processor_count=96, L2_cache_size=4 * MIB
        )
        profiler = mock.MagicMock()
        profiler.__enter__().export_chrome_trace = lambda path: Path(path).write_text(
            json.dumps({trace_key: 4.1, "traceEvents": []})
        )
        monkeypatch.setattr(torch.version, "hip", "7.2.53211")
        monkeypatch.setattr(torch.version, "rocm", version, raising=False)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: gpu)
        monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
        monkeypatch.setattr(torch.cuda, "CUDAGraph", mock.Mock)
        monkeypatch.setattr(kineto, "profile", lambda **options: profiler)
        monkeypatch.setattr(timer, "gpu_target", gpu_target.__wrapped__)
        monkeypatch.setattr(timer.GraphTimer, "markers", lambda self: [lambda: None] * 3)
        return timer.GraphTimer(torch.device("cuda", 0), None)

    return opened


@pytest.mark.parametrize(
    ("arch", "behind_l2"),
    [("gfx90a:xnack-", 0), ("gfx942", 256), ("gfx1030", 128), ("gfx1100", 96), ("gfx1201", 64)],
)
def test_a_cold_cache_includes_the_infinity_cache(open_timer, arch, behind_l2):
    opened = open_timer(arch)
    assert opened.cache_bytes == (4 + behind_l2) * MIB
    assert opened.eviction_bytes == 2.5 * opened.cache_bytes


@pytest.mark.parametrize(
    ("version", "tracer", "eager"),
    [
        ("7.1.1", "roctracer", False),
        ("7.2.0", "roctracer", True),
        ("7.2.1", "roctracer", True),
        ("7.2.1", "rocprofiler-sdk", False),
        ("7.2.2", "roctracer", False),
    ],
)
def test_no_graph_is_made_where_its_events_would_be_lost(open_timer, version, tracer, eager):
    opened, calls = open_timer(version=version, trace_key=f"{tracer}_version"), []
    submission = opened.record(calls.append, [(1,), (2,)], lambda: None, True, True)
    submission.run()
    assert opened.tracer == tracer
    assert calls == [1, 2] * (2 if eager else 1)
    assert (f"ROCm {version} loses" in str(opened.why_eager())) == eager


@pytest.mark.parametrize(
    ("value", "arch"),
    [("11.0.0", "gfx1100"), ("10.3.0", "gfx1030"), ("9.0.10", "gfx90a"), ("", ""), ("11.x.0", "")],
)
def test_the_override_goes_only_to_workers_of_the_arch_that_it_names(value, arch):
    given = {rocm.OVERRIDE: value}
    for declared in ("gfx1100", "gfx1030", "gfx90a", "sm_90"):
        assert rocm.override_for(declared, given) == (given if declared == arch else {})
