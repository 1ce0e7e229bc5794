"""The distinct kernels of a trace: their names, kinds and groups, and which were asked for."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wavebench.tools.trace import names
from wavebench.tools.trace.options import Options, matches

NO_KERNELS = "no GPU kernel times in this file"
NONE_WANTED = "no kernel is left by --kernel and --exclude; a glob is like '*gemm*'"


@dataclass(frozen=True)
class Kernel:
    """A kernel, copy or fill, under all of its spellings."""

    name: str
    kind: str
    raw_names: list[str]
    group: str | None
    wanted: bool

    def heading(self) -> dict[str, Any]:
        base, arguments = names.split(self.name)
        return {
            "name": self.name,
            "base": base,
            "template_arguments": arguments,
            "raw_names": self.raw_names,
            "kind": self.kind,
            "pattern_group": self.group,
        }


def catalog(raw: Sequence[tuple[str, str]], options: Options) -> tuple[list[Kernel], list[int]]:
    """The kernels by name, and for each (raw name, kind it is filed as) its place among them."""
    spellings: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, (text, filed_as) in enumerate(raw):
        name = names.canonical(text)
        spellings[name, names.kind_of(name, filed_as)].append(index)
    kernels, places = [], [0] * len(raw)
    for place, ((name, kind), indices) in enumerate(sorted(spellings.items())):
        raw_names = sorted({raw[index][0] for index in indices})
        texts = (name, names.split(name)[0], *raw_names)
        wanted = not options.kernels or matches(options.kernels, *texts)
        wanted &= not matches(options.exclude, *texts)
        labels = (label for label, glob in options.groups if matches((glob,), *texts))
        group = next(labels, None) if kind == "kernel" else None
        kernels.append(Kernel(name, kind, raw_names, group, wanted))
        for index in indices:
            places[index] = place
    return kernels, places
