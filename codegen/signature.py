"""Reads a kernel's parameters from its source, without compiling it."""

import ast
import re
from functools import cache
from typing import NamedTuple

from wavebench.codegen.errors import InputError, suggest
from wavebench.codegen.plan import Source

_CUDA_KERNEL = re.compile(
    r'extern\s+"C"\s+__global__\s+void\s+(?:__\w+__\((?:[^()]|\([^()]*\))*\)\s*)*(\w+)\s*\(([^)]*)\)'
)
_CUDA_TYPES = {"int": "int32", "i64": "int64", "long long": "int64", "float": "float32"}

Annotations = dict[str, str]  # by parameter, in order: `constexpr`, `pointer`, a dtype, or empty


class Signature(NamedTuple):
    entry: str
    annotations: Annotations


@cache
def read_signature(source: Source, entry: str | None) -> Signature:
    """The entry point is the named kernel, or else the last one in the file."""
    kernels = _cuda_kernels(source) if source.language == "cuda" else _triton_kernels(source)
    if not kernels:
        raise InputError(f"{source.template}: defines no kernel")
    name = entry or list(kernels)[-1]
    if name not in kernels:
        raise InputError(f"{source.template}: no kernel {name!r}; {suggest(name, kernels)}")
    return Signature(name, kernels[name])


def _triton_kernels(source: Source) -> dict[str, Annotations]:
    try:
        tree = ast.parse(source.text)
    except SyntaxError as error:
        place = f"{source.template}, line {error.lineno} as rendered"
        raise InputError(f"{place}: {error.msg}: {(error.text or '').strip()}") from error
    return {
        node.name: {
            arg.arg: ast.unparse(arg.annotation).rpartition(".")[2] if arg.annotation else ""
            for arg in node.args.args
        }
        for node in tree.body
        if isinstance(node, ast.FunctionDef)
    }


def _cuda_kernels(source: Source) -> dict[str, Annotations]:
    text = re.sub(r"//.*|/\*[\s\S]*?\*/", "", source.text)
    kernels: dict[str, Annotations] = {}
    for name, parameters in _CUDA_KERNEL.findall(text):
        kernels[name] = {}
        for declaration in filter(str.strip, parameters.split(",")):
            *kind, parameter = [word for word in re.findall(r"\w+", declaration) if word != "const"]
            annotation = "pointer" if "*" in declaration else _CUDA_TYPES.get(" ".join(kind))
            if annotation is None:
                allowed = f"a pointer, {', '.join(_CUDA_TYPES)}"
                raise InputError(f"{source.template}: {name}'s {parameter} must be {allowed}")
            kernels[name][parameter] = annotation
    return kernels
