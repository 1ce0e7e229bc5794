"""Reads a Triton kernel's parameters from its source, without importing Triton."""

import ast
from functools import cache
from typing import NamedTuple

from wavebench.codegen.errors import InputError, suggest
from wavebench.codegen.plan import Source


class Signature(NamedTuple):
    entry: str
    annotations: dict[str, str]  # by parameter, in order: `constexpr`, `int64`, ... or empty


@cache
def read_signature(source: Source, entry: str | None) -> Signature:
    """The entry point is the named function, or else the last one in the file."""
    try:
        tree = ast.parse(source.text)
    except SyntaxError as error:
        place = f"{source.template}, line {error.lineno} as rendered"
        raise InputError(f"{place}: {error.msg}: {(error.text or '').strip()}") from error
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    if not functions:
        raise InputError(f"{source.template}: defines no kernel")
    name = entry or list(functions)[-1]
    if name not in functions:
        raise InputError(f"{source.template}: no kernel {name!r}; {suggest(name, functions)}")
    return Signature(
        name,
        {
            arg.arg: ast.unparse(arg.annotation).rpartition(".")[2] if arg.annotation else ""
            for arg in functions[name].args.args
        },
    )
