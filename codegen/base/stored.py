"""The one reader of the JSON that wavebench stores, and its way back to plain data."""

import functools
import json
import math
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, Self, TypeVar

import msgspec
from msgspec import inspect

from wavebench.codegen.base.errors import InputError

T = TypeVar("T")

_DEEPEST = 32
_KINDS = {
    "array": "a list",
    "bool": "true or false",
    "float": "a number",
    "int": "a whole number",
    "object": "an object",
    "str": "text",
}
_type_info: Callable[[Any], inspect.Type] = functools.cache(inspect.type_info)


class Record(msgspec.Struct, kw_only=True):
    """A stored object that loses no key. Where a field has a default, null stands for it."""

    extra: dict[str, Any] = {}  # keys that the type lacks, and keys that were given no value

    def __post_init__(self) -> None:
        for name in self.extra.keys() & self.always_written():
            del self.extra[name]

    def always_written(self) -> Collection[str]:
        """Any other key is left out while its field has the default."""
        return ()

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From our own values, some of which may have no field. Every key will be written."""
        return msgspec.convert(_arranged(to_data(values), _type_info(cls)), cls)

    def to_dict(self) -> dict[str, Any]:
        always = self.always_written()
        data = {
            key: to_data(getattr(self, field.name))
            for key, field in _fields(type(self)).items()
            if key in always or getattr(self, field.name) != _default(field)
        }
        return data | {key: to_data(v) for key, v in self.extra.items() if key not in data}


def to_data(value: Any) -> Any:
    """A value as JSON can hold it. `torch.float16` becomes `float16`, and infinity null."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, list | tuple):
        return [to_data(item) for item in value]
    if isinstance(value, Record):
        return value.to_dict()
    if hasattr(value, "items"):
        return {str(key): to_data(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return to_data(value.tolist())
    return str(value).removeprefix("torch.")


def parse_stored(data: object, kind: type[T], place: str, format: str, version: int) -> T:
    """A whole file, as `read_json` gives it. `kind` is not shown `format` and `version`."""
    if not isinstance(data, dict) or data.get("format") != format:
        raise InputError(f"{place}: its `format` is not {format}")
    given = data.get("version")
    if type(given) is int and given > version:
        raise InputError(f"{place}: version {given} needs a newer wavebench")
    if given != version or given is True:
        raise InputError(f"{place}: has version {_shown(given)}; this wavebench reads {version}")
    body = {key: value for key, value in data.items() if key not in ("format", "version")}
    return convert(body, kind, place)


def convert(data: object, kind: type[T], place: str) -> T:
    """JSON data as a Record, or any type that msgspec takes. A refusal says where and why."""
    _check_values(data, place)
    try:
        return msgspec.convert(_arranged(data, _type_info(kind)), kind)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `$")
        path = path.removesuffix("`")
        raise _refusal(place, path, _in_words(cause, data, path)) from None


@functools.cache
def _fields(kind: type[Record]) -> dict[str, inspect.Field]:
    info = _type_info(kind)
    assert isinstance(info, inspect.StructType)
    return {field.encode_name: field for field in info.fields if field.name != "extra"}


def _default(field: inspect.Field) -> Any:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def _is_empty(value: Any, field: inspect.Field) -> bool:
    return value is None or value == to_data(_default(field))


def _arranged(data: Any, info: inspect.Type) -> Any:
    """With the keys that each Record would lose under its `extra`, and with 3.0 as an integer."""
    for option in info.types if isinstance(info, inspect.UnionType) else [info]:
        match option, data:
            case inspect.IntType(), float() if data.is_integer():
                return int(data)
            case inspect.ListType(), list() if not isinstance(option.item_type, inspect.FloatType):
                return [_arranged(item, option.item_type) for item in data]
            case inspect.StructType(), dict() if issubclass(option.cls, Record):
                fields = _fields(option.cls)
                known = {
                    key: _arranged(data[key], field.type)
                    for key, field in fields.items()
                    if key in data and (field.required or not _is_empty(data[key], field))
                }
                return known | {"extra": {k: v for k, v in data.items() if k not in known}}
    return data


def _check_values(value: Any, place: str, steps: tuple[str | int, ...] = ()) -> None:
    """Python's parser lets through what could be neither printed nor written again."""
    if len(steps) > _DEEPEST:
        raise _refusal(place, _path(steps), f"is nested more than {_DEEPEST} deep")
    if isinstance(value, str):
        if not value.isascii() and value.encode(errors="replace").decode() != value:
            raise _refusal(place, _path(steps), "has text with half of a surrogate pair")
    elif isinstance(value, dict):
        for key, item in value.items():
            _check_values(key, place, steps)
            _check_values(item, place, (*steps, str(key)))
    elif isinstance(value, list):
        for number, item in enumerate(value):
            if type(item) is not float or not math.isfinite(item):
                _check_values(item, place, (*steps, number))
    elif isinstance(value, float) and not math.isfinite(value):
        raise _refusal(place, _path(steps), f"{json.dumps(value)} is not a finite number")


def _path(steps: tuple[str | int, ...]) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{json.dumps(s)[1:-1]}" for s in steps)


def _in_words(cause: str, data: Any, path: str) -> str:
    """msgspec's complaint in JSON's terms, with the value at fault."""
    if missing := re.fullmatch(r"Object missing required field `(.*)`", cause):
        return f"has no {missing[1]!r}"
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause):
        return f"unknown field {unknown[1]!r}"
    expected = re.fullmatch(r"Expected `(.*?)`( [<>].*)?(, got .*)?", cause)
    if not expected:
        return cause
    kinds = " or ".join(_KINDS.get(k, k) for k in expected[1].split(" | ") if k != "null")
    for key, number in re.findall(r"\.(\w+)|\[(\d+)]", path.partition("[...]")[0]):
        data = data[key or int(number)]
    subject = "a value" if "[...]" in path else _shown(data)
    return f"{subject} is not {kinds}{expected[2] or ''}"


def _shown(value: Any) -> str:
    text = json.dumps(value, default=repr)
    return text if len(text) <= 40 else text[:39] + "…"


def _refusal(place: str, path: str, cause: str) -> InputError:
    return InputError(": ".join(filter(None, [place, path.removeprefix("."), cause])))
