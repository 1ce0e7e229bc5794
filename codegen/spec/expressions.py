"""The expressions in variant files: a small subset of Python, with every name checked."""

import ast
import math
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from wavebench.codegen.base.dtypes import ALIASES, DTYPES, size_of
from wavebench.codegen.base.errors import InputError, suggest
from wavebench.codegen.spec.lanes import lane_config, lane_configs, lane_union
from wavebench.codegen.spec.yaml_tree import Node


def cdiv(a: int, b: int) -> int:
    return -(-a // b)


def pow2(n: int) -> int:
    """The least power of two that is at least `n`."""
    return 1 << max(0, n - 1).bit_length()


def clamp(value: int, low: int, high: int) -> int:
    return max(low, min(value, high))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "bits": int.bit_length,
    "cdiv": cdiv,
    "clamp": clamp,
    "gcd": math.gcd,
    "lane_config": lane_config,
    "lane_configs": lane_configs,
    "lane_union": lane_union,
    "max": max,
    "min": min,
    "pow2": pow2,
    "round": round,
    "sizeof": size_of,
}
# Element types stand for their own names, so that `dtype == float32` needs no quotes.
BUILTINS: dict[str, Any] = {**FUNCTIONS, **{name: name for name in DTYPES}}
_GLOBALS = {"__builtins__": {}, **BUILTINS}
_WORD = re.compile(r"""'(?:\\.|[^'])*'|"(?:\\.|[^"])*"|\w+""")  # A string is one word.
_SYNTAX = (
    *(ast.Expression, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call),
    *(ast.Name, ast.Constant, ast.Tuple, ast.List, ast.Subscript, ast.Load),
    *(ast.operator, ast.unaryop, ast.boolop, ast.cmpop),
)


class Expression:
    def __init__(self, node: Node) -> None:
        value = node.scalar()
        self.place = node.place
        try:
            tree = ast.parse(" ".join(str(value).split()), mode="eval")
            self.text, self._code = ast.unparse(tree), compile(tree, node.place, "eval")
        except (RecursionError, MemoryError):
            node.fail("the expression is nested too deeply")
        except (SyntaxError, ValueError):
            hint = "; inside [...] or {...}, quote one with commas" if "(" in str(value) else ""
            node.fail(f"{value!r} is not an expression{hint}")
        for part in ast.walk(tree):
            if not isinstance(part, _SYNTAX):
                node.fail(f"{self.text!r}: only arithmetic, comparisons and calls are allowed")
        self.names = {n.id for n in ast.walk(tree) if isinstance(n, ast.Name)} - set(BUILTINS)

    def check(self, known: Collection[str]) -> None:
        for name in sorted(self.names):
            if name not in known:
                hint = suggest(ALIASES.get(name, name), [*known, *BUILTINS])
                raise InputError(f"{self.place}: undefined name {name!r}; {hint}")

    def __call__(self, scope: Mapping[str, Any]) -> Any:
        try:
            return eval(self._code, _GLOBALS, scope)
        except (ArithmeticError, LookupError, NameError, TypeError, ValueError) as error:
            raise InputError(f"{self.place}: {self.explain(scope)} fails: {error}") from error

    def integer(self, scope: Mapping[str, Any]) -> int:
        value = self(scope)
        if not isinstance(value, int) or value < 0:
            raise InputError(f"{self.place}: {self.explain(scope)} is {value!r}, not a count")
        return int(value)

    def number(self, scope: Mapping[str, Any]) -> float:
        value = self(scope)
        if not isinstance(value, int | float):
            raise InputError(f"{self.place}: {self.explain(scope)} is {value!r}, not a number")
        return value

    def with_names_replaced(self, texts: Mapping[str, str]) -> str:
        """Its text, with other expressions' in place of those names."""

        def replaced(word: re.Match[str]) -> str:
            return f"({texts[word[0]]})" if word[0] in self.names and word[0] in texts else word[0]

        return _WORD.sub(replaced, self.text)

    def explain(self, scope: Mapping[str, Any]) -> str:
        """The expression with the values that it saw: `S == 1 (S = 128)`."""
        values = ", ".join(f"{name} = {scope[name]}" for name in sorted(self.names & set(scope)))
        return f"{self.text} ({values})" if values else self.text


def expressions(node: Node) -> dict[str, Expression]:
    for name, child in node.mapping().items():
        if child.value is None:
            hint = "put a space after the colon, and inside {...} quote an expression with commas"
            child.fail(f"{name!r} has no value; {hint}")
    return {name: Expression(child) for name, child in node.mapping().items()}


def expression_list(node: Node) -> tuple[Expression, ...]:
    return tuple(Expression(child) for child in node.items())
