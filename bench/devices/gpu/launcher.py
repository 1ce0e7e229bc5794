"""Launches a plan on a CUDA or ROCm stream. The harness and the torch ops both launch this way."""

import copy
import ctypes
import struct
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch

from wavebench.bench.devices.gpu.cublaslt import api as cublaslt_api
from wavebench.bench.devices.gpu.cublaslt.matmul import WORKSPACE, BoundMatmul
from wavebench.bench.devices.gpu.driver import Driver, driver_for
from wavebench.bench.devices.gpu.tensor_maps import EncodedMaps
from wavebench.codegen.base.errors import Unsupported
from wavebench.codegen.plan.binary import Binaries, Binary
from wavebench.codegen.plan.records import Buffer, Dispatch, Plan, Ref, TensorMap
from wavebench.codegen.plan.targets import Target, arch_name

_SLOT = {"i32": "i4x", "i64": "q", "fp32": "f4x"}  # Each has eight bytes.
_ARENA_ALIGN = 256


@cache
def gpu_target(index: int) -> Target:
    gpu: Any = torch.cuda.get_device_properties(index)
    if torch.version.hip:
        shared = getattr(gpu, "shared_memory_per_block", 64 << 10)
        name = arch_name(gpu.gcnArchName)
        return Target("rocm", name, gpu.warp_size, gpu.multi_processor_count, shared)
    arch, shared = f"sm_{gpu.major}{gpu.minor}", gpu.shared_memory_per_block_optin
    return Target("cuda", arch, gpu.warp_size, gpu.multi_processor_count, shared)


@cache
def _function(driver: Driver, index: int, binary: Binary, entry: str) -> ctypes.c_void_p:
    return driver.load(binary, entry)


def _allocator(
    shape: tuple[int, ...], dtype: torch.dtype, device: torch.device
) -> Callable[[], torch.Tensor]:
    """`torch.empty` takes a microsecond longer to parse its arguments."""
    strides = torch.empty(shape, device="meta").stride()
    return partial(torch.empty_strided, shape, strides, dtype=dtype, device=device)


def _pack_past(pack: Callable[..., None], offset: int, block: Any, at: int, address: int) -> None:
    pack(block, at, address + offset)


class BoundDispatch:
    """A loaded kernel with its argument block. `slots` places each Ref among a call's values."""

    def __init__(
        self, dispatch: Dispatch, binary: Binary, driver: Driver, index: int, slots: dict[str, int]
    ) -> None:
        kernel = dispatch.kernel
        pairs = list(zip(kernel.parameters, dispatch.arguments, strict=True))
        count = len(pairs) + binary.null_pointers
        self.name = kernel.entry
        self._block = (ctypes.c_uint64 * count)()
        address = ctypes.addressof(self._block)
        pointers = (ctypes.c_void_p * count)(*range(address, address + 8 * count, 8))
        self._late: list[tuple[Callable[..., None], int, int]] = []
        self._maps: list[tuple[int, EncodedMaps, int]] = []
        for number, (parameter, argument) in enumerate(pairs):
            pack: Callable[..., None] = struct.Struct(_SLOT.get(parameter.type, "Q")).pack_into
            if isinstance(argument, Ref):
                pack = partial(_pack_past, pack, argument.offset) if argument.offset else pack
                self._late.append((pack, 8 * number, slots[argument.name]))
            elif isinstance(argument, TensorMap):
                self._maps.append(
                    (number, EncodedMaps(argument, driver, index), slots[argument.name])
                )
            else:
                pack(self._block, 8 * number, argument)
        function = _function(driver, index, binary, kernel.entry)
        sizes = (*dispatch.grid, binary.threads, 1, 1, binary.shared)
        self._pointers, self._launch, self._stream = pointers, driver.launch, ctypes.c_void_p()
        self._arguments = (function, *map(ctypes.c_uint, sizes), self._stream, pointers, None)
        if dict(kernel.options).get("cooperative"):
            self._launch, self._arguments = driver.cooperative_launch(), self._arguments[:-1]

    def __call__(self, values: list[Any], stream: int) -> int:
        block = self._block
        for pack, offset, slot in self._late:
            pack(block, offset, values[slot])
        for number, maps, slot in self._maps:
            self._pointers[number] = maps[values[slot]]
        self._stream.value = stream
        return self._launch(*self._arguments)


class _Arenas(threading.local):
    """Zeroed scratch, shared by every plan on a stream, since each leaves it as zeros.

    A graph may be replayed on any stream, so a capture gets an arena of its own.
    """

    def __init__(self) -> None:
        self.by_stream: dict[tuple[int, int, bool], tuple[int, int, int, torch.Tensor]] = {}

    def address(self, device: torch.device, stream: int, capture: int, size: int) -> int:
        key = (device.index, stream, bool(capture))
        arena = self.by_stream.get(key)
        if arena is None or arena[0] != capture or arena[1] < size:
            tensor = torch.zeros(size, dtype=torch.uint8, device=device)
            arena = self.by_stream[key] = (capture, size, tensor.data_ptr(), tensor)
        return arena[2]


_arenas = _Arenas()


class Launcher:
    """Call it with the operator's inputs. With `private_scratch`, keep it to one stream."""

    def __init__(
        self, plan: Plan, binaries: Binaries, device: torch.device, private_scratch: bool = False
    ) -> None:
        self.plan, self._device = plan, device
        target = gpu_target(device.index)
        self._driver = driver_for(target.backend)
        zeroed = {name: buffer for name, buffer in plan.scratch.items() if buffer.zeroed}
        fresh = {**plan.outputs, **{n: b for n, b in plan.scratch.items() if n not in zeroed}}
        with torch.cuda.device(device):
            self._driver.make_current(device.index)
            calls = {
                number: BoundMatmul(cublaslt_api.api(), device.index, dispatch)
                for number, dispatch in enumerate(plan.dispatches)
                if dispatch.kernel.in_library
            }
        if workspace := max((call.workspace for call in calls.values()), default=0):
            fresh[WORKSPACE] = Buffer("uint8", (workspace,))
        slots = {name: slot for slot, name in enumerate([*plan.inputs, *fresh, *zeroed])}
        self._fresh = [_allocator(b.shape, getattr(torch, b.dtype), device) for b in fresh.values()]
        self._buffers = fresh | zeroed
        self._tensors = [slots[name] for name, buffer in plan.inputs.items() if buffer]
        self._outputs = len(plan.outputs)
        self._offsets, self._arena_size = [], 0
        for buffer in zeroed.values():
            self._offsets.append(self._arena_size)
            self._arena_size += -(-buffer.nbytes // _ARENA_ALIGN) * _ARENA_ALIGN
        self._private = None
        if private_scratch and zeroed:
            self._private = torch.zeros(self._arena_size, dtype=torch.uint8, device=device)
        parameters = [p for dispatch in plan.dispatches for p in dispatch.kernel.parameters]
        aligned = {(p.name, p.align) for p in parameters if p.align > 1 and plan.inputs.get(p.name)}
        self._aligned = [(slots[name], name, align) for name, align in sorted(aligned)]
        # A strided view may reach further than its plan knows.
        large = {name for dispatch in plan.dispatches for name in dispatch.kernel.large}
        small = {p.name for p in parameters if p.is_pointer and plan.inputs.get(p.name)} - large
        self._small_buffer = target.built_for.small_buffer or 0
        self._small = [slots[name] for name in small if self._small_buffer]
        self._for_any_size = cache(lambda: Launcher(plan.for_any_size(), binaries, device))
        self._lock = threading.Lock()  # A dispatch has one argument block.
        self._dispatches: list[BoundDispatch | BoundMatmul] = []
        with torch.cuda.device(device):
            self._driver.make_current(device.index)
            for number, dispatch in enumerate(plan.dispatches):
                if call := calls.get(number):
                    call.place(slots)
                    self._dispatches.append(call)
                    continue
                binary = binaries.get(dispatch.kernel, target)
                if binary.shared > target.max_shared:
                    limit = f"the limit is {target.max_shared}"
                    raise Unsupported(f"needs {binary.shared} bytes of shared memory; {limit}")
                if all(dispatch.grid):
                    bound = BoundDispatch(dispatch, binary, self._driver, device.index, slots)
                    self._dispatches.append(bound)

    def reshape_output(self, shape: tuple[int, ...]) -> None:
        """Gives the first output another shape of as many elements, which saves a view a call."""
        first = next(iter(self.plan.outputs.values()))
        self._fresh[0] = _allocator(shape, getattr(torch, first.dtype), self._device)

    def allocating(self, allocate: Callable[[str, Buffer], torch.Tensor]) -> "Launcher":
        """The same launches, on outputs and scratch that come from `allocate`."""
        other = copy.copy(self)
        other._fresh = [partial(allocate, *each) for each in self._buffers.items()]
        other._offsets = []
        return other

    def __call__(self, *inputs: Any) -> Any:
        index = self._device.index
        if torch._C._cuda_getDevice() != index:
            with torch.cuda.device(index):
                return self(*inputs)
        values = list(inputs)
        for slot in self._tensors:
            values[slot] = inputs[slot].data_ptr()
        for slot, name, align in self._aligned:
            if values[slot] % align:
                raise Unsupported(f"{self.plan.variant} needs {name} aligned to {align} bytes")
        fresh = [allocate() for allocate in self._fresh]
        values += [tensor.data_ptr() for tensor in fresh]
        stream = torch._C._cuda_getCurrentRawStream(index)
        if self._offsets:
            base = self._arena(stream)
            values += [base + offset for offset in self._offsets]
        dispatches = self._dispatches
        for slot in self._small:
            if inputs[slot].untyped_storage().size() > self._small_buffer:
                dispatches = self._for_any_size()._dispatches
        with self._lock:
            for dispatch in dispatches:
                if dispatch(values, stream):
                    self._driver.make_current(index)
                    self._driver.check(dispatch(values, stream), f"launching {dispatch.name}")
        return fresh[0] if self._outputs == 1 else tuple(fresh[: self._outputs])

    def _arena(self, stream: int) -> int:
        if self._private is not None:
            return self._private.data_ptr()
        capture = self._driver.capture_id(stream) if stream else 0  # Stream 0 cannot be captured.
        return _arenas.address(self._device, stream, capture, self._arena_size)
