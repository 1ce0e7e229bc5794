"""That a timing leaves no line persisting in L2, against a stand-in for CUDA that logs its calls.

`tools.benchmarks.timer_accuracy` shows on a GPU that these steps do make such lines cold.
"""

import contextlib
import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t
from types import SimpleNamespace

import pytest
import torch

from support.sm90_code import H100, disassembly
from wavebench.bench.devices.gpu import kineto, persisting_l2, timer
from wavebench.bench.devices.gpu.driver import Driver, DriverError
from wavebench.codegen.probes import probes

MIB = 1 << 20


class FakeCuda:
    def __init__(self):
        self.log, self.set_aside, self.code = [], 9_830_400, 0

        @CFUNCTYPE(c_int, POINTER(c_size_t), c_int)
        def cuCtxGetLimit(size, limit):
            if (self.code, limit) == (0, 6):
                size[0] = self.set_aside
            return self.code

        self.functions = {
            "cuCtxGetLimit": cuCtxGetLimit,
            "cuGetErrorString": CFUNCTYPE(c_int, c_int, POINTER(c_char_p))(lambda code, text: 0),
        }
        self.other = CFUNCTYPE(c_int)(lambda: 1)

    def __getitem__(self, name):
        return ctypes.cast(self.functions.get(name, self.other), CFUNCTYPE(c_int))

    def probe(self, device, name, words):
        return lambda data: self.log.append(f"{name} {4 * words // MIB}")

    def time(self, cold):
        """The calls that two replays of a kernel make."""
        graphs = timer.GraphTimer(torch.device("meta"), None)
        submission = graphs.record(self.log.append, [["kernel"]], lambda: None, cold, False)
        self.log.clear()
        with pytest.raises(kineto.LostProfile), graphs.stopwatch() as stopwatch:  # None is traced.
            stopwatch.replay(submission, 2)
        return self.log


@pytest.fixture
def cuda(monkeypatch):
    cuda, gpu = FakeCuda(), SimpleNamespace(L2_cache_size=50 * MIB)
    with monkeypatch.context() as patch:
        patch.setattr(ctypes, "CDLL", lambda path: cuda)
        driver = Driver("cuda")
    monkeypatch.setattr(persisting_l2, "driver_for", lambda backend: driver)
    monkeypatch.setattr(persisting_l2, "_unpin", lambda at, words: cuda.probe(at, "unpin", words))
    monkeypatch.setattr(timer, "probe", cuda.probe)
    monkeypatch.setattr(kineto, "record_activities", lambda: contextlib.nullcontext([]))
    monkeypatch.setattr(torch.version, "hip", None)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: gpu)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    return cuda


@pytest.mark.parametrize(("set_aside", "read"), [(9_830_400, 19), (30 * MIB, 60), (99 * MIB, 125)])
def test_each_cold_replay_displaces_twice_what_is_set_aside(cuda, set_aside, read):
    cuda.set_aside = set_aside
    assert cuda.time(cold=True)[1:] == [f"unpin {read}", "begin 125", "kernel", "end 0"] * 2


def test_a_warm_row_keeps_its_own_lines_and_not_the_last_row_s(cuda):
    assert cuda.time(cold=False) == ["unpin 19", *["begin 0", "kernel", "end 0"] * 2]


@pytest.mark.parametrize(("set_aside", "code"), [(0, 0), (MIB, 215), (MIB, 801)])
def test_a_gpu_that_sets_nothing_aside_is_only_evicted(cuda, set_aside, code):
    cuda.set_aside, cuda.code = set_aside, code
    assert cuda.time(cold=True) == ["begin 125", "kernel", "end 0"] * 2


def test_another_error_is_not_taken_for_that(cuda):
    cuda.code = 700
    with pytest.raises(DriverError, match=r"persisting L2.*700"):
        cuda.time(cold=True)


def test_the_compiler_keeps_the_loads_and_the_demotion(tmp_path):
    pin, unpin = probes().plan("unpin", {"words": 19 * MIB // 4}, H100).dispatches
    assert pin.grid == unpin.grid == (19 * 32, 1, 1)
    assert disassembly(pin, tmp_path).count("LDG.E.EL.128") == 8
    assert "CCTL.E.DML2" in disassembly(unpin, tmp_path)
