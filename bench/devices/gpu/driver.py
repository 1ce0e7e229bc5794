"""Loads and launches binaries through the driver's module calls, which CUDA and HIP both have."""

import ctypes
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_ulonglong, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from wavebench.codegen.plan.binary import Binary

_MAX_DYNAMIC_SHARED = 8  # CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
_LARGE_CLUSTERS = 14  # CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
_L2_FETCH = 5  # CU_LIMIT_MAX_L2_FETCH_GRANULARITY
_PERSISTING_L2 = 6  # CU_LIMIT_PERSISTING_L2_CACHE_SIZE
_UNSUPPORTED = (215, 801)  # CUDA_ERROR_UNSUPPORTED_LIMIT and CUDA_ERROR_NOT_SUPPORTED
_HIP = "libamdhip64.so"


class DriverError(RuntimeError):
    pass


class Driver:
    def __init__(self, backend: str) -> None:
        self.backend = backend
        cuda = backend == "cuda"
        self._library = ctypes.CDLL("libcuda.so.1" if cuda else loaded_library(_HIP) or _HIP)
        prefix = "cu" if cuda else "hip"
        self._load = self.bind(f"{prefix}ModuleLoadData", POINTER(c_void_p), c_char_p)
        self._find = self.bind(f"{prefix}ModuleGetFunction", POINTER(c_void_p), c_void_p, c_char_p)
        # Function; grid in workgroups; workgroup; shared bytes; stream; parameters; extras.
        # It takes them as ctypes values: declaring their types would cost a microsecond a launch.
        self.launch: Callable[..., int] = self._library[
            "cuLaunchKernel" if cuda else "hipModuleLaunchKernel"
        ]
        capture = [c_void_p, POINTER(c_int), POINTER(c_ulonglong)]
        self._capture = self.bind(f"{prefix}StreamGetCaptureInfo", *capture)
        self._images: list[bytes] = []  # HIP may read an image again after loading it.

    def load(self, binary: Binary, entry: str) -> c_void_p:
        """The kernel's handle in the current context."""
        module, function = c_void_p(), c_void_p()
        self._images.append(binary.code)
        self.check(self._load(byref(module), binary.code), f"loading {entry}")
        self.check(self._find(byref(function), module, entry.encode()), f"finding {entry}")
        if self.backend == "cuda" and binary.shared:  # Its static share counts to the 48 KB too.
            allow = self.bind("cuFuncSetAttribute", c_void_p, c_int, c_int)
            self.check(allow(function, _MAX_DYNAMIC_SHARED, binary.shared), "raising shared memory")
            allow(function, _LARGE_CLUSTERS, 1)  # A GPU with no clusters may refuse.
        return function

    def cooperative_launch(self) -> Callable[..., int]:
        """CUDA's alone. It takes no extras, and runs all of a grid's blocks at once or fails."""
        return self._library["cuLaunchCooperativeKernel"]

    def capture_id(self, stream: int) -> int:
        """Names the graph capture that the stream is in; 0 if it is in none."""
        status, number = c_int(), c_ulonglong()
        self.check(self._capture(stream, byref(status), byref(number)), "asking about capture")
        return number.value + 1 if status.value else 0

    def make_current(self, index: int) -> None:
        """Gives this thread the device's context. A thread that torch has not used has none."""
        if self.backend == "rocm":
            self.check(self.bind("hipSetDevice", c_int)(index), "choosing the device")
            return
        context = c_void_p()
        retain = self.bind("cuDevicePrimaryCtxRetain", POINTER(c_void_p), c_int)
        self.check(retain(byref(context), index), "finding the device's context")
        self.check(self.bind("cuCtxSetCurrent", c_void_p)(context), "choosing the device")

    def l2_fetch(self) -> int:
        """The bytes that a miss in L2 fetches, in CUDA's current context."""
        return self._limit(_L2_FETCH, "reading L2's fetch size")

    def set_l2_fetch(self, size: int) -> None:
        limit = self.bind("cuCtxSetLimit", c_int, c_size_t)
        self.check(limit(_L2_FETCH, size), "setting L2's fetch size")

    def persisting_l2(self) -> int:
        """The bytes of L2 set aside for persisting lines: 0 on a GPU or MIG slice that has none."""
        return self._limit(_PERSISTING_L2, "reading the size of persisting L2", _UNSUPPORTED)

    def _limit(self, limit: int, doing: str, zero_on: tuple[int, ...] = ()) -> int:
        size, get = c_size_t(), self.bind("cuCtxGetLimit", POINTER(c_size_t), c_int)
        if (code := get(byref(size), limit)) not in zero_on:
            self.check(code, doing)
        return size.value

    def check(self, code: int, doing: str) -> None:
        if code == 0:
            return
        text = c_char_p()
        if self.backend == "cuda":
            self.bind("cuGetErrorString", c_int, POINTER(c_char_p))(code, byref(text))
        else:
            self._library.hipGetErrorString.restype = c_char_p
            text = c_char_p(self._library.hipGetErrorString(code))
        raise DriverError(f"{doing}: {(text.value or b'unknown error').decode()} ({code})")

    def bind(self, name: str, *types: Any) -> Callable[..., int]:
        function = self._library[name]
        function.argtypes, function.restype = types, c_int
        return function


def loaded_library(name: str) -> str | None:
    """The path of the copy that torch uses. Another would have streams and memory of its own."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        if f"/{name}" in line:
            return line[line.index("/") :]
    return None


@cache
def driver_for(backend: str) -> Driver:
    return Driver(backend)
