"""Short labels for cases and kernels. Tables and tooltips have the full ones."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

Case = Mapping[str, Any] | None

_SPLITS = ("device", "stream", "annotation", "input_dims")
_USUAL = 0.75
_FEWEST_FOR_EXCEPTIONS = 8


def case_text(case: Case) -> str:
    return " ".join(f"{key}={value}" for key, value in (case or {}).items())


class CaseLabels:
    """Leaves out a key where it has its usual value, or as usual equals an earlier key."""

    def __init__(self, cases: Iterable[Case]) -> None:
        unique = {case_text(case): _texts(case) for case in cases if case}
        every = list(unique.values())
        needed = len(every) * (_USUAL if len(every) >= _FEWEST_FOR_EXCEPTIONS else 1)
        first = every[0] if len(every) > 1 else {}
        keys = [key for key in first if all(key in case for case in every)]
        self.values: dict[str, str] = {}
        self.twins: dict[str, str] = {}
        for place, key in enumerate(keys):
            ((value, count),) = Counter(case[key] for case in every).most_common(1)
            if count >= needed:
                self.values[key] = value
                continue
            for other in keys[:place] if len(every) >= _FEWEST_FOR_EXCEPTIONS else []:
                if sum(case[key] == case[other] for case in every) >= needed:
                    self.twins.setdefault(key, other)

    def __call__(self, case: Case) -> str:
        texts = _texts(case)
        usual = self.values | {key: texts.get(other) for key, other in self.twins.items()}
        kept = {key: value for key, value in texts.items() if usual.get(key) != value}
        return case_text(kept or case)

    @property
    def implied(self) -> str:
        words = case_text(self.values | self.twins)
        return words and f"unless stated, {words}"


def _texts(case: Case) -> dict[str, str]:
    return {key: str(value) for key, value in (case or {}).items()}


def origin(kernel: Mapping[str, Any]) -> str:
    """Its place in the plan; in a trace, what launched it and what it was split by."""
    ops = list(dict.fromkeys(op["name"] for op in kernel.get("ops") or [] if op["name"]))
    words = [
        kernel.get("dispatch"),
        kernel.get("op") or ", ".join(ops[:2] + ["…"] * (len(ops) > 2)),
    ]
    words += [f"{key} {kernel[key]}" for key in _SPLITS if kernel.get(key) is not None]
    return " ".join(str(word) for word in words if word)


def trace_name(kernel: Mapping[str, Any]) -> str:
    """With what tells one instantiation from the next."""
    arguments = re.sub(r"(\w+|\(anonymous namespace\))::", "", _arguments(kernel))
    where = origin(kernel)
    return short_name(kernel) + (f" · {where}" if where else arguments and f"<{arguments}>")


def _arguments(kernel: Mapping[str, Any]) -> str:
    return str(kernel.get("template_arguments") or "")[:200]


def short_name(kernel: Mapping[str, Any]) -> str:
    """Its place in the plan; else, for a C++ signature, the function's own name."""
    if kernel.get("dispatch"):
        return str(kernel["dispatch"])
    name = kernel["name"].removeprefix("void ").replace("(anonymous namespace)::", "")
    function = re.match(r"(?:\w+::)*(\w+)[<(]", name)
    return str(function[1] if function else name)
