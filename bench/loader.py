"""Imports an operator's file."""

import importlib.util
import sys
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path

from wavebench.bench.operator import Operator
from wavebench.bench.settings import Settings
from wavebench.codegen.artifact import Artifact
from wavebench.codegen.errors import InputError, suggest
from wavebench.codegen.library import Library


def describe_failure(error: BaseException, file: Path) -> str:
    """The error, with the last line of the operator's file that it passed through."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}: {error.msg}"
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return f"{file}:{lines[-1]}: {kind}{error}" if lines else f"{kind}{error}"


def load_operator(settings: Settings) -> Operator:
    file = settings.file
    name = f"wavebench_operator_{file.stem}"
    loader = SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.parent))  # It may import its neighbours.
    try:
        loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(describe_failure(error, file)) from error
    found = {value.name: value for value in vars(module).values() if isinstance(value, Operator)}
    if not found:
        raise InputError(f"{file}: defines no wavebench.Operator")
    if settings.operator is None and len(found) > 1:
        raise InputError(f"{file}: defines {', '.join(found)}; choose one with --operator")
    chosen = settings.operator or next(iter(found))
    if chosen not in found:
        raise InputError(f"{file}: no operator {chosen!r}; {suggest(chosen, found)}")
    operator = found[chosen]
    if settings.artifact is not None:
        operator.library = Artifact(settings.artifact).library()
        if (built := operator.library.interface.name) != operator.name:
            raise InputError(
                f"{settings.artifact} is an artifact of {built}, not of {operator.name}"
            )
    elif settings.generated is not None:
        built_from = Library.open(settings.generated)
        if settings.archs not in (None, built_from.archs):
            raise InputError("under Bazel the build sets the archs: use --//:archs=A,B before `--`")
        operator.library = built_from
    elif settings.archs is not None and operator.variant_files:
        operator.library = Library(operator.variant_files, settings.archs)
    _follow_tables(operator, settings)
    operator.check_complete()
    return operator


def _follow_tables(operator: Operator, settings: Settings) -> None:
    """A build's tables already hold the operator's own database."""
    if settings.artifact is not None and settings.tuning_db is not None:
        raise InputError("an artifact carries its own dispatch tables: give --db to `build`")
    built = settings.artifact is not None or settings.generated is not None
    own = operator.tuning_db if operator.tuning_db and operator.tuning_db.exists() else None
    operator.tuning_db = settings.tuning_db or (None if built else own)
    library = operator.library
    if library is not None and operator.tuning_db is not None:
        library.use_database(operator.tuning_db)
    if settings.configs:
        if library is None or not library.interface.config_keys:
            raise InputError(
                f"--config: {operator.name} does not take its shapes from GEMM configs"
            )
        library.use_configs(settings.configs)
