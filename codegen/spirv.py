"""Reads from SPIR-V what a pipeline must provide: bindings, capabilities and shared memory."""

import math
import operator
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from wavebench.codegen.errors import CompileError

MAGIC = 0x07230203
# Opcodes, decorations and storage classes, as the SPIR-V specification numbers them.
_CAPABILITY, _DECORATE, _MEMBER_DECORATE, _VARIABLE = 17, 71, 72, 59
_BOOL, _INT, _FLOAT, _VECTOR, _MATRIX, _IMAGE, _SAMPLED_IMAGE = 20, 21, 22, 23, 24, 25, 27
_ARRAY, _STRUCT, _POINTER = 28, 30, 32
_CONSTANT, _COMPOSITE, _SPEC_CONSTANT, _SPEC_COMPOSITE, _SPEC_OP, _EXTRACT = 43, 44, 50, 51, 52, 81
_SPEC_ID, _BUFFER_BLOCK, _BINDING, _OFFSET = 1, 3, 33, 35
_UNIFORM, _WORKGROUP, _PUSH_CONSTANT = 2, 4, 9
_ARITHMETIC: dict[int, Callable[[int, int], int]] = {
    128: operator.add,
    130: operator.sub,
    132: operator.mul,
    134: operator.floordiv,
    135: operator.floordiv,
}


@dataclass(frozen=True)
class Module:
    capabilities: frozenset[int]
    bindings: dict[int, str]  # `buffer`, `uniform`, `image` or `sampler`
    push_offsets: tuple[int, ...]  # of each 4-byte word of the push constants
    definitions: dict[int, tuple[int, tuple[int, ...]]]  # by id: opcode and operands
    spec_ids: dict[int, int]
    shared: tuple[int, ...]  # the types of the workgroup's variables

    def shared_bytes(self, specialization: Sequence[int]) -> int | None:
        """None if an array's length is an expression that this cannot follow."""
        try:
            return sum(self._size(kind, specialization) for kind in self.shared)
        except (KeyError, ZeroDivisionError):
            return None

    def _size(self, kind: int, given: Sequence[int]) -> int:
        opcode, operands = self.definitions[kind]
        if opcode in (_INT, _FLOAT):
            return operands[0] // 8
        if opcode in (_VECTOR, _MATRIX):
            return self._size(operands[0], given) * operands[1]
        if opcode == _ARRAY:
            return self._size(operands[0], given) * self._value(operands[1], given)
        return 4 if opcode == _BOOL else sum(self._size(member, given) for member in operands)

    def _value(self, constant: int, given: Sequence[int]) -> int:
        opcode, operands = self.definitions[constant]
        if opcode != _SPEC_OP:
            number = self.spec_ids.get(constant, math.inf)
            return given[int(number)] if number < len(given) else operands[0]
        if operands[0] == _EXTRACT:
            return self._value(self.definitions[operands[1]][1][operands[2]], given)
        return _ARITHMETIC[operands[0]](*(self._value(each, given) for each in operands[1:]))


@cache
def reflect(code: bytes) -> Module:
    words = struct.unpack(f"<{len(code) // 4}I", code[: len(code) // 4 * 4])
    if len(code) % 4 or len(words) < 5 or words[0] != MAGIC:
        raise CompileError("not a SPIR-V module")
    capabilities, variables = set(), []
    definitions: dict[int, tuple[int, tuple[int, ...]]] = {}
    decorations: dict[int, dict[int, int]] = {_SPEC_ID: {}, _BUFFER_BLOCK: {}, _BINDING: {}}
    offsets: dict[tuple[int, int], int] = {}
    at = 5
    while at < len(words):
        count, opcode = divmod(words[at], 1 << 16)
        if count == 0 or at + count > len(words):
            raise CompileError(f"the SPIR-V module is cut off or damaged at word {at}")
        operands, at = words[at + 1 : at + count], at + count
        if opcode == _CAPABILITY:
            capabilities.add(operands[0])
        elif opcode == _DECORATE and operands[1] in decorations:
            decorations[operands[1]][operands[0]] = operands[-1]
        elif opcode == _MEMBER_DECORATE and operands[2] == _OFFSET:
            offsets[operands[0], operands[1]] = operands[3]
        elif _BOOL <= opcode <= _POINTER:
            definitions[operands[0]] = (opcode, operands[1:])
        elif opcode in (_CONSTANT, _COMPOSITE, _SPEC_CONSTANT, _SPEC_COMPOSITE, _SPEC_OP):
            definitions[operands[1]] = (opcode, operands[2:])
        elif opcode == _VARIABLE:
            variables.append((operands[1], operands[2], definitions[operands[0]][1][1]))

    bindings: dict[int, str] = {}
    push: list[int] = []
    sizes = Module(frozenset(), {}, (), definitions, {}, ())
    for variable, storage, kind in variables:
        if variable in decorations[_BINDING]:
            uniform = storage == _UNIFORM and kind not in decorations[_BUFFER_BLOCK]
            kinds = {_IMAGE: "image", _SAMPLED_IMAGE: "sampler"}
            default = "uniform" if uniform else "buffer"
            bindings[decorations[_BINDING][variable]] = kinds.get(definitions[kind][0], default)
        elif storage == _PUSH_CONSTANT:
            for number, member in enumerate(definitions[kind][1]):
                first = offsets[kind, number]
                push += range(first, first + sizes._size(member, ()), 4)
    shared = tuple(kind for _, storage, kind in variables if storage == _WORKGROUP)
    spec_ids = decorations[_SPEC_ID]
    return Module(frozenset(capabilities), bindings, tuple(push), definitions, spec_ids, shared)
