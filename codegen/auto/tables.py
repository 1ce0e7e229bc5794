"""The tables from which `auto` picks a variant: one for each wave size."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

from wavebench.codegen.base.dtypes import DTYPES
from wavebench.codegen.base.errors import suggest
from wavebench.codegen.plan.backends import BACKENDS, CPU, SHADER
from wavebench.codegen.spec.expressions import FUNCTIONS, Expression, expression_list
from wavebench.codegen.spec.templates import INCLUDES, environment
from wavebench.codegen.spec.variants import Variant
from wavebench.codegen.spec.yaml_tree import Node
from wavebench.codegen.tuning import schema
from wavebench.codegen.tuning.entries import TunedEntry
from wavebench.codegen.tuning.lookup import TunedTable


@dataclass(frozen=True)
class Rule:
    when: tuple[Expression, ...]
    use: str  # With `costs`, the glob that found them.
    costs: Mapping[str, Expression] = field(default_factory=dict)  # by variant

    @classmethod
    def parse(cls, node: Node, names: Collection[str], variants: Mapping[str, Variant]) -> "Rule":
        node.mapping(("when", "use", "cost"))
        rule = cls(expression_list(node.get("when")), node.need("use").text())
        for condition in rule.when:
            condition.check(names)
        found = [name for name in variants if fnmatchcase(name, rule.use)]
        if not found:
            node.need("use").fail(f"no variant {rule.use!r}; {suggest(rule.use, variants)}")
        if "cost" in node.mapping():
            cost = Expression(node.get("cost"))
            return replace(rule, costs={name: _cost(cost, variants[name], names) for name in found})
        if rule.use not in variants:
            node.need("use").fail(f"{rule.use!r} is a glob, so the rule needs a `cost` to rank by")
        return rule

    @property
    def variants(self) -> list[str]:
        return list(self.costs) or [self.use]

    def choices(self, scope: Mapping[str, Any]) -> list[str]:
        if not all(holds(scope) for holds in self.when):
            return []
        return sorted(self.costs, key=lambda name: self.costs[name].number(scope)) or [self.use]

    @property
    def condition(self) -> str:
        texts = (condition.text for condition in self.when)
        return " and ".join(f"({t})" if re.search(r"\b(or|if)\b", t) else t for t in texts)


def _cost(cost: Expression, variant: Variant, names: Collection[str]) -> Expression:
    """With the variant's own values written out, since a table stands alone."""
    texts = {name: repr(value) for name, value in variant.params.items()}
    for name, expression in variant.let.items():
        texts[name] = expression.with_names_replaced(texts)
    cost.check([*names, *texts])
    return Expression(Node(cost.with_names_replaced(texts), cost.place))


@dataclass(frozen=True)
class DispatchTable:
    wave: int | None
    rules: Sequence[Rule]
    tuned: TunedTable

    @classmethod
    def of(
        cls, rules: Sequence[Rule], wave: int | None, tuned: Sequence[TunedEntry]
    ) -> "DispatchTable":
        """Conditions on the wave alone are settled here, so a table has only its own rules."""
        kept = []
        for rule in rules:
            settled = [c for c in rule.when if wave is not None and c.names <= {"wave"}]
            if all(condition({"wave": wave}) for condition in settled):
                kept.append(replace(rule, when=tuple(c for c in rule.when if c not in settled)))
        return cls(wave, kept, TunedTable(tuned))

    @property
    def variants(self) -> list[str]:
        """Those that the rules name."""
        return list(dict.fromkeys(name for rule in self.rules for name in rule.variants))

    def choices(self, scope: Mapping[str, Any]) -> Iterator[str]:
        """By the rules alone, best first."""
        return (name for rule in self.rules for name in rule.choices(scope))

    def to_python(self) -> str:
        """A module for other programs to import. `read_table` reads it back."""
        expressions = [each for rule in self.rules for each in (*rule.when, *rule.costs.values())]
        words = {word for each in expressions for word in re.findall(r"\w+", each.text)}
        jinja = environment(INCLUDES)
        jinja.filters["literal"] = ascii
        return jinja.get_template("dispatch_table.py.jinja").render(
            tuned=[schema.to_json(entry, measurements=False) for entry in self.tuned.entries],
            title=f"wave{self.wave} devices" if self.wave else "Vulkan devices",
            wave=self.wave,
            rules=self.rules,
            variants=self.variants,
            names=sorted({name for each in expressions for name in each.names}),
            functions=sorted(words & set(FUNCTIONS)),
            dtypes=sorted(words & set(DTYPES)),
        )


def table_name(family: str, wave: int) -> str:
    """A shader runs at whatever subgroup size the device has, so shaders have one table."""
    return "shaders.py" if family == SHADER else f"wave{wave}.py"


def table_of(entry: TunedEntry) -> str:
    backend = BACKENDS.get(entry.machine.backend, CPU)
    return table_name(backend.family, entry.machine.wave)
