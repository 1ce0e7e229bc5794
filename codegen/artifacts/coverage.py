"""Which kernels an artifact must hold: what the default cases and the dispatch tables reach."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from wavebench.codegen.artifacts.builder import Builder
from wavebench.codegen.base.errors import InputError, Unsupported
from wavebench.codegen.languages import LANGUAGES
from wavebench.codegen.plan.algorithms import base_name
from wavebench.codegen.plan.records import Kernel, Plan
from wavebench.codegen.plan.targets import SPIRV, TRAIT_NAMES, Target, target_for
from wavebench.codegen.probes import probes
from wavebench.codegen.spec.interface import Case
from wavebench.codegen.spec.variants import TARGET_NAMES
from wavebench.codegen.variant_set import AUTO, VariantSet


@dataclass
class Coverage:
    plans: list[tuple[Case, Plan]] = field(default_factory=list)
    table: list[str] = field(default_factory=list)  # the entries that can run on this target
    unreached: list[str] = field(default_factory=list)  # those that no declared case selects


def whole_artifact(variant_set: VariantSet) -> Builder:
    builder = Builder()
    for target in map(target_for, variant_set.archs):
        builder.add_plans((plan for _, plan in coverage(variant_set, target).plans), target)
    if any(source.prebuilt for source in variant_set.every_source()):
        coverage(variant_set, SPIRV)  # Planning holds each declaration against its module.
    add_shaders(builder, variant_set)
    return builder


def pitfalls(variant_set: VariantSet) -> list[str]:
    """What the YAML's author should be told."""
    found = (
        remark
        for target in (target_for(variant_set.archs[0]), SPIRV)
        for _, plan in coverage(variant_set, target).plans
        for remark in variant_set.pitfalls(plan, target)
    )
    return list(dict.fromkeys(found))


def add_shaders(builder: Builder, variant_set: VariantSet) -> None:
    """All of them, since no case changes one. The probes serve a machine with no glslang."""
    if own := shaders(variant_set):
        builder.add_kernels(own + shaders(probes()), SPIRV)


def shaders(variant_set: VariantSet) -> list[Kernel]:
    sources = variant_set.every_source()
    return [Kernel(each, "main") for each in sources if LANGUAGES[each.language].runs_on(SPIRV)]


def coverage(variant_set: VariantSet, target: Target) -> Coverage:
    sets = variant_set.interface.case_sets
    covered = Coverage()
    for case in sets.get("default", []):
        names = [
            name for name in variant_set.names(target) if variant_set.in_sweep(name, case, target)
        ]
        covered.plans += [
            (case, plan)
            for name in names
            for plan in plan_if_supported(variant_set, name, case, target)
        ]
    if AUTO not in variant_set.names(target):
        return covered
    every_case = [*sets.get("default", []), *(case for group in sets.values() for case in group)]
    for_other_devices = {
        name
        for rule in variant_set.rules.get(target.family, [])
        if any(condition.names & set(TRAIT_NAMES) for condition in rule.when)
        for name in rule.variants
    }
    for name in variant_set.table(target).variants:
        if not _suits(variant_set, name, target):
            continue
        covered.table.append(name)
        selecting = (
            case
            for case in every_case
            if name in for_other_devices or name in variant_set.choices(case, target)
        )
        reached = (
            (case, plan)
            for case in selecting
            for plan in plan_if_supported(variant_set, name, case, target)
        )
        if first := next(reached, None):
            covered.plans.append(first)
        else:
            covered.unreached.append(name)
    for case in every_case if target.built_for.small_buffer else ():
        for plan in plan_if_supported(variant_set, AUTO, case, target):
            if any(kernel.large for kernel in plan.kernels()):
                covered.plans.append((case, plan))
    variants = variant_set.variants[target.family]
    for case, name in _named_cases(variant_set, target):
        if base_name(name) in variants and _suits(variant_set, base_name(name), target):
            try:
                covered.plans.append((case, variant_set.plan(name, case, target)))
            except (Unsupported, InputError):
                continue  # `auto` passes over it too, and says so.
            covered.table += {base_name(name)} - set(covered.table)
    return covered


def _named_cases(variant_set: VariantSet, target: Target) -> Iterator[tuple[Case, str]]:
    """The config lines, and this arch's tuned choices at the sizes where they were measured."""
    yield from variant_set.config.cases() if variant_set.config else ()
    for entry in variant_set.table(target).tuned.entries:
        for choice in entry.choices if entry.machine.arch == target.arch else ():
            try:
                yield variant_set.interface.complete(entry.structure.case(choice.at)), choice.use
            except InputError:
                continue  # The operator's keys have changed, so nothing matches the entry.


def plan_if_supported(
    variant_set: VariantSet, name: str, case: Case, target: Target
) -> Iterator[Plan]:
    try:
        yield variant_set.plan(name, case, target)
    except Unsupported:
        return


def _suits(variant_set: VariantSet, name: str, target: Target) -> bool:
    """Whether the conditions on the target alone hold. Archs of one wave size share a table."""
    variant = variant_set.variants[target.family].get(name)
    if variant is None:
        return True  # It will be found unreached.
    runs = all(language.runs_on(target) for language in variant.languages)
    traits = set(TRAIT_NAMES) - set(variant_set.interface.names) - set(variant.let)
    on_target = [c for c in variant.when if c.names <= {*TARGET_NAMES, *traits, *variant.params}]
    scope = target.scope({}) | dict(variant.params)
    return runs and all(c(scope) for c in on_target)
