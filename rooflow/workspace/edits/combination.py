"""Several workspaces as one."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from rooflow._root import label, quiet, root
from rooflow._types import Array, RootObject
from rooflow._variables import variables_of
from rooflow.errors import ModelError
from rooflow.spec.combination import Plan, cannot_share
from rooflow.spec.comparison import departure
from rooflow.workspace.edits.channels import joined, take_apart
from rooflow.workspace.edits.choices import indices
from rooflow.workspace.edits.parameters import rename, set_state
from rooflow.workspace.hiding import share_marks
from rooflow.workspace.macros import checked_copy
from rooflow.workspace.names import Names
from rooflow.workspace.root_model import RootModel


def combined(models: Mapping[str, RootModel], plan: Plan) -> RootModel:
    """A simultaneous model with the channels of all."""
    sources = {name: checked_copy(model) for name, model in models.items()}
    with quiet():
        variables = {
            model: {
                plan.parameter_names[model][name]: node
                for name, node in (source.variables() | indices(source)).items()
            }
            for model, source in sources.items()
        }
        _check_indices(variables)
        channels, first = {}, 0
        for model, source in sources.items():
            for name, piece in take_apart(source).items():
                # The events keep their order, model by model.
                rows = None if piece.rows is None else piece.rows.set_axis(piece.rows.index + first)
                channels[plan.channel_names[model][name]] = piece._replace(rows=rows)
            first += source.data.numEntries() if source.data else 0
        constraints = {model: source.structure.outer_constraints for model, source in sources.items()}
        for own in variables.values():
            for name, variable in own.items():
                if variable.isCategory():
                    variable.setIndex(int(plan.parameters[name].value))
                else:
                    set_state(variable, plan.parameters[name])
        share_marks(variables.values())
        repeats = _repeated_constraints(sources, variables)
        _name_apart(sources, variables, plan)
        for repeat, original in repeats:
            repeat.SetName(original.GetName())
        every = [pdf for own in constraints.values() for pdf in own]
        every = [pdf for pdf in every if not any(pdf is repeat for repeat, _ in repeats)]
        notes = [note for model in models.values() for note in model.notes]
        return joined(list(sources.values()), channels, every, plan.pois, plan.groups, notes)


def _check_indices(variables: Mapping[str, Mapping[str, RootObject]]) -> None:
    """An index that is shared must choose among equally many functions everywhere."""
    for name in [name for own in variables.values() for name, node in own.items() if node.isCategory()]:
        nodes = {model: own[name] for model, own in variables.items() if name in own}
        if len({node.size() if node.isCategory() else None for node in nodes.values()}) > 1:
            raise cannot_share(name, nodes, "it is not the index of equally many functions in each")


def _name_apart(
    sources: Mapping[str, RootModel], variables: Mapping[str, Mapping[str, RootObject]], plan: Plan
) -> None:
    """Leave equal names to shared parameters alone, since importing takes those for one node."""
    names = Names()
    safe = names.new_for_all(plan.parameters)
    leaves = {model: [label(n) for n in variables_of(source.pdf)] for model, source in sources.items()}
    uses = Counter([*plan.parameters, *(name for own in leaves.values() for name in own)])
    for model, source in sources.items():
        parameters = {node.GetName(): name for name, node in variables[model].items()}
        for node in list(source.workspace.components()):
            if (parameter := parameters.get(node.GetName())) is not None:
                rename(node, safe[parameter], parameter)
            elif node.isFundamental() and not isinstance(node, root().RooConstVar) and uses[label(node)] > 1:
                rename(node, names.new(f"{model}_{node.GetName()}"), f"{model}_{label(node)}")
            elif (name := names.new(node.GetName())) != node.GetName():
                rename(node, name, label(node))


def _repeated_constraints(
    sources: Mapping[str, RootModel], variables: Mapping[str, Mapping[str, RootObject]]
) -> list[tuple[RootObject, RootObject]]:
    """Each constraint on a shared parameter that an earlier model has too, with the earlier one."""
    uses = Counter(name for own in variables.values() for name in own)
    found: dict[str, dict[str, list[RootObject]]] = defaultdict(dict)
    for model, source in sources.items():
        shared = {node.GetName(): name for name, node in variables[model].items() if uses[name] > 1}
        for pdf in source.structure.constraints:
            for node in variables_of(pdf):
                if node.GetName() in shared and not node.isConstant():
                    found[shared[node.GetName()]].setdefault(model, []).append(pdf)
    repeats = []
    for name, own in found.items():
        if len(own) == 1:
            continue
        floating = [sum(not n.isConstant() for n in variables_of(p)) for pdfs in own.values() for p in pdfs]
        if floating != [1] * len(own):
            raise cannot_share(name, own, "it has several constraints, or one that has other parameters too")
        pairs = [(pdfs[0], variables[model][name]) for model, pdfs in own.items()]
        if not _agree(pairs):
            raise cannot_share(name, own, "its constraints differ")
        repeats += [(pdf, pairs[0][0]) for pdf, _ in pairs[1:]]
    return repeats


def _agree(pairs: list[tuple[RootObject, RootObject]]) -> bool:
    """Whether constraints are one function of their variable, up to a factor."""
    value = pairs[0][1].getVal()
    lower, upper = max(v.getMin() for _, v in pairs), min(v.getMax() for _, v in pairs)
    # Nothing tells the constraints' width, so the points close in over many decades.
    steps = np.outer((abs(value) or 1.0) * 0.5 ** np.arange(-3, 30), [-1, 0.7])
    points = np.clip([*(value + steps.ravel()), value], lower, upper)
    first, *others = (_nll(pdf, variable, points) for pdf, variable in pairs)
    return not any(departure(first, other) for other in others)


def _nll(pdf: RootObject, variable: RootObject, points: Array) -> Array:
    heights = []
    for point in points:
        variable.setVal(point)
        heights.append(pdf.getVal())
    if not heights[-1] > 0:
        raise ModelError(
            f"the constraint {label(pdf)!r} is zero at {points[-1]:g}; check its parameter's value"
        )
    return -np.log(np.maximum(np.array(heights) / heights[-1], 1e-30))  # well above where RooFit underflows
