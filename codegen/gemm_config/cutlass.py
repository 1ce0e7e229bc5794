"""Reads CUTLASS benchmark config files: on each line, a configuration's name and its flags."""

import math
import re
from collections.abc import Sequence

from wavebench.codegen.gemm_config.cutlass_names import kind_of
from wavebench.codegen.gemm_config.entries import Config, Entry, Line, quoted

_GEMM_FLAGS = set("l m n k alpha beta bm_name dtype out_dtype layout epilogue".split())
_GROUP_FLAGS = {"groups", "num_experts", "m_per_expert", "num_tokens"}


def recognises(text: str) -> bool:
    return bool(re.search(r"(^|\s)--[A-Za-z]", _without_comment(text)))


def read(lines: Sequence[Line], config: Config) -> None:
    products = []
    for line in lines:
        words = _without_comment(line.text).split()
        if not words:
            continue
        name, flags = _name(line, words[0]), _flags(line, words[1:])
        if missing := [f"--{axis}" for axis in "mnk" if axis not in flags]:
            if not _is_another_operator(name, set(flags)):
                line.fail(f"a GEMM line needs --m, --n and --k; {' and '.join(missing)} not given")
            config.skipped.append(line.skip("another operator"))
            continue
        batch = line.size("--l", flags.get("l") or "1")
        m, n, k = (line.size(f"--{axis}", flags[axis]) for axis in "mnk")
        _number(line, flags, "alpha")
        kind = kind_of(line, name, flags, adds=_number(line, flags, "beta") != 0)
        config.entries.append(
            Entry(batch, m, n, k, name, kind, line.file, line.number, None, flags)
        )
        if any("*" in flags.get(axis, "") for axis in "lmnk"):
            products.append(line)
    if products:
        config.notes.append(
            f"{products[0].file}:{products[0].number}: a size such as 1*256 is read as the product "
            f"({len(products)} in all); CUTLASS's own parser stops at the *"
        )


def _without_comment(text: str) -> str:
    return text.partition("#")[0]


def _name(line: Line, word: str) -> str:
    if word.startswith("--"):
        line.fail(f"a line starts with a configuration's name, not with {quoted(word)}")
    return line.name(word)


def _flags(line: Line, words: Sequence[str]) -> dict[str, str]:
    flags: dict[str, str] = {}
    for word in words:
        match = re.fullmatch(r"--([A-Za-z][\w.-]*)(?:=(.*))?", word, re.ASCII)
        if not match:
            line.fail(f"{quoted(word)} is not a flag; write --name=value, with no spaces")
        flag, value = match[1].lower(), match[2] or ""
        if flags.setdefault(flag, value) != value:
            line.fail(f"--{flag} is given twice, as {quoted(flags[flag])} and {quoted(value)}")
    return flags


def _is_another_operator(name: str, flags: set[str]) -> bool:
    """For a line that lacks a size. One stray flag beside the other sizes is taken for a typo."""
    foreign = flags - _GEMM_FLAGS
    if foreign & _GROUP_FLAGS:
        return True
    if flags & set("mnk"):
        return len(foreign) > 1 and "gemm" not in name.lower()
    return bool(foreign) or "gemm" not in name.lower()


def _number(line: Line, flags: dict[str, str], flag: str) -> float:
    try:
        value = float(flags.get(flag, "").removesuffix("f") or 0)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        line.fail(f"--{flag} is {quoted(flags[flag])}, not a number")
    return value
