"""A tensor map as a kernel argument: 128 bytes that the CUDA driver encodes."""

import ctypes
import itertools
import operator
from ctypes import c_int, c_uint32, c_uint64, c_void_p

from wavebench.bench.devices.driver import Driver
from wavebench.codegen.plan import TensorMap
from wavebench.codegen.tensor_maps import LINES, SWIZZLES

_BYTES, _ALIGN = 128, 64
_TYPES = {1: 0, 2: 1, 4: 2, 8: 4}  # Unsigned, by size: a copy does not look at the elements.


class EncodedMap:
    def __init__(self, described: TensorMap, driver: Driver) -> None:
        self._room = ctypes.create_string_buffer(_BYTES + _ALIGN)
        self.address = -(-ctypes.addressof(self._room) // _ALIGN) * _ALIGN
        self._buffer: int | None = None
        shape, box, rank = described.shape[::-1], described.box[::-1], len(described.shape)
        _, *strides = itertools.accumulate(shape, operator.mul, initial=described.element_bytes)
        self._head = (self.address, _TYPES[described.element_bytes], rank)
        arrays = ((c_uint64, shape), (c_uint64, strides), (c_uint32, box), (c_uint32, [1] * rank))
        modes = (0, SWIZZLES.index(described.swizzle), LINES.index(described.line), 0)
        self._tail = (*((kind * rank)(*values) for kind, values in arrays), *modes)
        types = (c_void_p, c_int, c_uint32, *[c_void_p] * 5, *[c_int] * 4)
        self._encode = driver.bind("cuTensorMapEncodeTiled", *types)

    def point_at(self, buffer: int) -> int:
        """Returns the driver's status."""
        if buffer != self._buffer:
            self._buffer = None
            if status := self._encode(*self._head, buffer, *self._tail):
                return status
            self._buffer = buffer
        return 0
