"""Which parameters of several models become one, and what everything is then called."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rooflow._matching import Groups, family, matching
from rooflow.errors import ModelError, first_few
from rooflow.spec.binned import BinnedSpec
from rooflow.spec.constraints import CompiledConstraint, Constraint
from rooflow.spec.edits import renamed
from rooflow.spec.modifiers import BinFactors, parameters_of
from rooflow.spec.parameters import Parameter


class Member(NamedTuple):
    """What a combination needs to know of a model. ``local`` parameters belong to single bins."""

    parameters: Sequence[Parameter]
    pois: Sequence[str]
    channels: Sequence[str]
    groups: Groups
    local: Collection[str]


class Plan(NamedTuple):
    """The combined model's parameters, and by member the new name of each parameter and channel."""

    parameters: dict[str, Parameter]
    pois: tuple[str, ...]
    groups: Groups
    parameter_names: dict[str, dict[str, str]]
    channel_names: dict[str, dict[str, str]]


def local_parameters(spec: BinnedSpec) -> set[str]:
    """The constrained parameters of single bins, such as the statistical errors of templates."""
    per_bin = {name for m in spec.modifiers if isinstance(m, BinFactors) for name in parameters_of(m)}
    per_bin |= {name for channel in spec.channels for name in channel.pooled_errors if name}
    return {p.name for p in spec.parameters if p.name in per_bin and (p.constraint or p.fixed)}


def make_plan(members: Mapping[str, Member], shared: Any, separate: Any, share_poi: bool) -> Plan:
    """Decide on every name that occurs twice, or raise if the user has to."""
    aliases = _poi_aliases(members) if share_poi else {}
    owners: dict[str, dict[str, Parameter]] = defaultdict(dict)
    for model, member in members.items():
        for p in member.parameters:
            owners[aliases.get((model, p.name), p.name)][model] = p
    pois = {aliases.get((model, poi), poi) for model, member in members.items() for poi in member.pois}
    joined = _joined(members, owners, pois, shared, separate, share_poi)

    names: dict[str, dict[str, str]] = {model: {} for model in members}
    parameters: dict[str, Parameter] = {}
    for name, owned in owners.items():
        is_one = name in joined or len(owned) == 1
        for model, p in owned.items():
            names[model][p.name] = name if is_one else f"{model}_{name}"
        found = [_merged(name, owned, name in pois)] if is_one else []
        for p in found or [replace(p, name=f"{model}_{name}") for model, p in owned.items()]:
            if parameters.setdefault(p.name, p) is not p:
                raise ModelError(f"two parameters would be named {p.name!r}; rename one, or its model")
    groups: dict[str, tuple[str, ...]] = {}
    for model, member in members.items():
        for group, old in member.groups.items():
            new = [names[model][name] for name in old if name in names[model]]
            groups[group] = tuple(dict.fromkeys([*groups.get(group, ()), *new]))
    new_pois = (names[m].get(poi, aliases.get((m, poi), poi)) for m in members for poi in members[m].pois)
    return Plan(parameters, tuple(dict.fromkeys(new_pois)), groups, names, _channel_names(members))


def _channel_names(members: Mapping[str, Member]) -> dict[str, dict[str, str]]:
    uses = Counter(name for member in members.values() for name in member.channels)
    names = {
        model: {name: name if uses[name] == 1 else f"{model}_{name}" for name in member.channels}
        for model, member in members.items()
    }
    for name, count in Counter(name for own in names.values() for name in own.values()).items():
        if count > 1:
            raise ModelError(f"two channels would be named {name!r}; rename one, or its model")
    return names


def _poi_aliases(members: Mapping[str, Member]) -> dict[tuple[str, str], str]:
    """Formats name the signal strength differently, so lone POIs take the name of the first."""
    tested = {model: member.pois for model, member in members.items() if member.pois}
    if not tested or set.intersection(*map(set, tested.values())):
        return {}
    first = next(iter(tested.values()))[0]
    values = {p.value for m in tested for p in members[m].parameters if p.name in tested[m]}
    is_taken = any(
        p.name == first for m in members if first not in members[m].pois for p in members[m].parameters
    )
    if len(values) > 1 or is_taken or any(len(pois) > 1 for pois in tested.values()):
        raise ModelError(
            f"the POIs {tested} differ in name, and in number or nominal value, so they may not be the same "
            "quantity; give those that are one name with renamed, or pass share_poi=False"
        )
    return {(model, pois[0]): first for model, pois in tested.items()}


def _joined(
    members: Mapping[str, Member],
    owners: Mapping[str, Mapping[str, Parameter]],
    pois: set[str],
    shared: Any,
    separate: Any,
    share_poi: bool,
) -> set[str]:
    repeated = [name for name, owned in owners.items() if len(owned) > 1]
    local = {name for member in members.values() for name in member.local}
    groups: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for member in members.values():
        for group, names in member.groups.items():
            groups[group] += names

    def chosen(patterns: Any) -> tuple[set[str], set[str]]:
        """All that the patterns match, and the part of it that they name outright."""
        return (
            set(matching("parameter", patterns, owners, groups, spared=local | pois)),
            set(matching("parameter", patterns, owners, groups, spared=owners)),
        )

    (together, named), (apart, named_apart) = chosen(shared), chosen(separate)
    for name in [shared] if isinstance(shared, str) else shared:
        if isinstance(name, str) and name in owners and name not in repeated:
            raise ModelError(
                f"{name!r} is to be shared, but only {next(iter(owners[name]))!r} has it; "
                "give its counterpart the same name with renamed"
            )
    if both := named & named_apart:
        raise ModelError(f"{min(both)!r} is listed as both shared and separate; choose one")
    joined = (together | (pois if share_poi else set())) - named_apart
    undecided = []
    for name in repeated:
        if name in joined or name in apart or name in local or name in pois:
            continue
        if not all(p.fixed for p in owners[name].values()):
            undecided.append(family(name))
        elif len({(p.value, p.constraint) for p in owners[name].values()}) == 1:
            joined.add(name)
    if undecided := list(dict.fromkeys(undecided)):
        raise ModelError(
            f"several models have parameters named {first_few(undecided)}; list them "
            "under shared= if they are the same quantity, or under separate= if not ('*' is all)"
        )
    return joined


def cannot_share(name: str, models: Collection[str], fault: str) -> ModelError:
    return ModelError(
        f"{name!r} cannot be shared by {' and '.join(map(repr, models))}: {fault}; "
        "make them agree, or list it under separate="
    )


def _merged(name: str, owned: Mapping[str, Parameter], is_poi: bool) -> Parameter:
    parameters = list(owned.values())
    first = parameters[0]
    if len(parameters) == 1:
        return replace(first, name=name)
    constraints = [p.constraint for p in parameters if p.constraint]
    if not all(_same(constraints[0], other) for other in constraints):
        raise cannot_share(name, owned, f"its constraints are {' and '.join(map(str, constraints))}")
    values = {p.value for p in parameters}
    if 0 < len(constraints) < len(parameters) and len(values) > 1:  # such as a pull and a factor
        raise cannot_share(name, owned, f"it is not constrained in all, and has the values {sorted(values)}")
    fixed = [p.fixed and not is_poi for p in parameters]
    if any(fixed) and (not all(fixed) or len(values) > 1):
        raise cannot_share(name, owned, "it is fixed in one, and floats or has another value in another")
    lower, upper = max(p.lower for p in parameters), min(p.upper for p in parameters)
    if not lower < upper and not all(fixed):
        raise cannot_share(name, owned, "its ranges do not overlap")
    value = first.value if all(fixed) else min(max(first.value, lower), upper)
    defaults = [p.default_range for p in parameters if p.default_range]
    narrowest = min(defaults, key=lambda default: default.upper - default.lower, default=None)
    return Parameter(name, value, lower, upper, all(fixed), next(iter(constraints), None), narrowest)


def _same(one: Constraint, other: Constraint) -> bool:
    if isinstance(one, CompiledConstraint) and isinstance(other, type(one)):
        return all(math.isclose(a, b, rel_tol=1e-9) for a, b in zip(one.numbers, other.numbers, strict=True))
    return one == other


def combined(specs: Mapping[str, BinnedSpec], plan: Plan) -> BinnedSpec:
    """One spec with the channels of all."""
    parts = [
        renamed(spec, plan.parameter_names[model], plan.channel_names[model], {}, f"{model}_")
        for model, spec in specs.items()
    ]
    channels = tuple(channel for part in parts for channel in part.channels)
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    joint = {p.name: p.constraint for s in parts for p in s.parameters if p.constraint and p.constraint.spans}
    parameters = (replace(p, constraint=joint.get(p.name, p.constraint)) for p in plan.parameters.values())
    return BinnedSpec(channels, tuple(parameters), plan.pois, plan.groups, notes)
