"""Reads the Python tables that a build wrote. An artifact may be a stranger's, so none is run."""

import ast
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from wavebench.codegen import gemm_config
from wavebench.codegen.auto.tables import DispatchTable, Rule
from wavebench.codegen.base.errors import InputError
from wavebench.codegen.base.files import read_text
from wavebench.codegen.base.stored import convert
from wavebench.codegen.spec.expressions import Expression
from wavebench.codegen.spec.yaml_tree import Node
from wavebench.codegen.tuning import schema
from wavebench.codegen.tuning.lookup import TunedTable

_Wave: Any = int | None


class _ConfigLine(NamedTuple):
    config: str
    dtype: str | None
    layout: str | None
    epilogue: str | None
    out_dtype: str | None
    ld: str | None
    file: str
    line: int


def read_table(path: Path) -> DispatchTable:
    with _definitions(path) as defined:
        wave = convert(ast.literal_eval(defined["WAVE"]), _Wave, f"{path}: WAVE")
        stored = convert(ast.literal_eval(defined["TUNED"]), list[schema.StoredEntry], str(path))
        steps = ast.iter_child_nodes(defined["choices"])
        rules = [rule for step in steps for rule in _rule(step, path)]
    return DispatchTable(wave, rules, TunedTable(schema.from_stored(stored, str(path))))


def read_config_lines(path: Path) -> list[gemm_config.Entry]:
    lines = []
    with _definitions(path) as defined:
        table = defined["TABLE"]
        for key, calls in zip(table.keys, table.values, strict=True):
            shape = convert(ast.literal_eval(key), tuple[int, int, int, int], str(path))
            for call in calls.elts:
                fields = [ast.literal_eval(argument) for argument in call.args]
                line = convert(fields, _ConfigLine, str(path))
                kind = gemm_config.Kind(*line[1:6])
                lines.append(gemm_config.Entry(*shape, line.config, kind, line.file, line.line))
    return lines


def _rule(step: ast.AST, path: Path) -> Iterator[Rule]:
    def parsed(part: ast.expr) -> Expression:
        return Expression(Node(ast.unparse(part), f"{path}:{part.lineno}"))

    match step:
        case ast.Expr(ast.Yield(ast.Constant(str(use)))):
            yield Rule((), use)
        case ast.If(test, [ast.Expr(ast.Yield(ast.Constant(str(use))))], []):
            yield Rule((parsed(test),), use)
        case ast.If(test, [ast.Expr(ast.YieldFrom(ast.Call(_, [ast.Dict(keys, costs)])))], []):
            names = [convert(ast.literal_eval(key or ""), str, str(path)) for key in keys]
            yield Rule((parsed(test),), "*", dict(zip(names, map(parsed, costs), strict=True)))


@contextlib.contextmanager
def _definitions(path: Path) -> Iterator[dict[str, Any]]:
    """The module's functions and annotated values, by name. Whatever else it holds is ignored."""
    text, defined = read_text(path), dict[str, Any]()
    try:
        for statement in ast.parse(text).body:
            match statement:
                case ast.AnnAssign(ast.Name(name), _, value):
                    defined[name] = value
                case ast.FunctionDef(name):
                    defined[name] = statement
        yield defined
    except InputError:
        raise
    except Exception as error:  # Any part may be of another shape than is expected.
        raise InputError(f"{path} is not a table that wavebench wrote: {error!r}") from error
