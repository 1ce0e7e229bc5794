"""Loading and launching, against a stand-in for HIP that records its calls."""

import ctypes
import struct
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_uint, c_void_p

import pytest

from wavebench import ops
from wavebench.bench.devices.driver import Driver, DriverError
from wavebench.bench.devices.launcher import BoundDispatch
from wavebench.codegen.code_objects import read_resources
from wavebench.codegen.compiler import CachingCompiler
from wavebench.codegen.library import Library
from wavebench.codegen.targets import target_for

NO_BINARY_FOR_GPU = 209


class FakeHip:
    """C function pointers with the signatures of hip_runtime_api.h."""

    def __init__(self, arch, binary, slots):
        self.launches = []

        @CFUNCTYPE(c_int, POINTER(c_void_p), c_void_p)
        def hipModuleLoadData(module, image):
            module[0] = 1
            code = ctypes.string_at(image, len(binary.code))
            return 0 if read_resources(code, "q8_gemv").arch == arch else NO_BINARY_FOR_GPU

        @CFUNCTYPE(c_int, POINTER(c_void_p), c_void_p, c_char_p)
        def hipModuleGetFunction(function, module, name):
            function[0] = 2
            return int((module, name) != (1, b"q8_gemv"))

        @CFUNCTYPE(c_int, c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), c_void_p)
        def hipModuleLaunchKernel(function, *rest):
            *sizes, stream, parameters, extra = rest
            words = [
                struct.unpack("Q", ctypes.string_at(parameters[n], 8))[0] for n in range(slots)
            ]
            self.launches.append((function, sizes, stream, words, extra))
            return 0

        self.functions = {
            "hipModuleLoadData": hipModuleLoadData,
            "hipModuleGetFunction": hipModuleGetFunction,
            "hipModuleLaunchKernel": hipModuleLaunchKernel,
            "hipStreamGetCaptureInfo": CFUNCTYPE(c_int)(lambda: 0),
        }
        self.hipGetErrorString = lambda code: b"no kernel image is available"

    def __getitem__(self, name):
        return ctypes.cast(self.functions[name], CFUNCTYPE(c_int))


def bind(built_for, device, monkeypatch):
    folder, target = ops.benchmarks()["q8_linear"].parent, target_for(built_for)
    library = Library([folder / "interface.yaml", folder / "kernels.yaml"])
    (dispatch,) = library.plan("gemv", {"M": 1, "K": 512, "N": 96}, target).dispatches
    binary = CachingCompiler().get(dispatch.kernel, target)
    hip = FakeHip(device, binary, slots=8)
    with monkeypatch.context() as patch:
        patch.setattr(ctypes, "CDLL", lambda path: hip)
        driver = Driver("rocm")
    slots = {"x": 0, "weight": 1, "scales": 2, "out": 3}
    return hip, binary, BoundDispatch(dispatch, binary, driver, 0, slots)


@pytest.mark.parametrize(("arch", "threads"), [("gfx90a", 256), ("gfx1100", 128)])
def test_a_launch_has_the_wave_s_size_and_the_kernel_s_arguments(arch, threads, monkeypatch):
    hip, binary, launch = bind(arch, arch, monkeypatch)
    addresses = [0x7F00_0000_0000 + 4096 * n for n in range(4)]
    assert launch(addresses, 0xABC) == 0
    sizes = [48, 1, 1, threads, 1, 1, binary.shared]
    assert hip.launches == [(2, sizes, 0xABC, [*addresses, 512, 96, 0, 0], None)]


def test_hip_s_own_error_is_passed_on(monkeypatch):
    with pytest.raises(DriverError, match=r"loading q8_gemv: no kernel image is available \(209\)"):
        bind("gfx1100", "gfx90a", monkeypatch)
