"""From the top of a workspace's pdf to a spec that has been checked."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from rooflow._root import label, owned, quiet, root
from rooflow._types import RootObject
from rooflow.converters.data import states
from rooflow.errors import ModelError
from rooflow.likelihood.layout import layout_of
from rooflow.spec import BinFactors, BinnedSpec, Expression, Factor, Modifier
from rooflow.spec.validation import validate
from rooflow.workspace.datasets import FIT_RANGE
from rooflow.workspace.macros import require_compiled
from rooflow.workspace.recognition.channels import Source, read_channel, template_source
from rooflow.workspace.recognition.constraints import Measurement, read_constraints
from rooflow.workspace.recognition.counts import read_counts
from rooflow.workspace.recognition.scalars import Scalars, Unrecognised, foreign
from rooflow.workspace.root_model import PARAMETER_SET, RootModel, as_parameter


def recognise(model: RootModel, known: BinnedSpec | None = None) -> BinnedSpec | str:
    """The spec with exactly the likelihood and the toys of a workspace, or the reason why there is none.

    The workspace is left as it was. ``known``, the spec that it was built from, only lends the names of
    per-bin modifiers, which a workspace does not keep.
    """
    try:
        require_compiled(model.workspace)
        with quiet(), np.errstate(all="ignore"):
            return _read(model, known)
    except ModelError as error:
        return str(error)
    except RecursionError:
        return "its functions are nested too deeply"
    except root().std.exception as error:
        return f"RooFit cannot evaluate it ({' '.join(str(error).split())[-200:]})"


def _read(model: RootModel, known: BinnedSpec | None) -> BinnedSpec:
    config, data = model.config, model.data
    category, sources, constraints = _split(model)
    with_data = {n.GetName(): n.getVal() for n in (data.getGlobalObservables() if data else None) or ()}
    declared = {node.GetName() for node in config.GetGlobalObservables() or ()} | with_data.keys()
    pois = model.pois
    scalars = Scalars(declared | {node.GetName() for node in config.GetObservables()}, pois)
    formulas: dict[str, Expression] = {}
    counts = read_counts(data, sources, category) if data else [None] * len(sources)
    channels = tuple(read_channel(s, c, scalars, formulas) for s, c in zip(sources, counts, strict=True))
    measurements = read_constraints(constraints, scalars, declared, with_data)
    variables = _variables(model, scalars, measurements, declared)
    constraint_of = {name: measurement.constraint for name, measurement in measurements.items()}
    parameters = tuple(
        replace(as_parameter(name, node), constraint=constraint_of.get(name))
        for name, node in variables.items()
    )
    groups = {group: tuple(n for n in names if n in variables) for group, names in model.groups.items()}
    spec = BinnedSpec(channels, parameters, pois, groups, model.notes)
    spec = _with_known_names(spec, known) if known else spec
    validate(spec)
    if isinstance(obstacle := layout_of(spec), str):
        raise Unrecognised(obstacle)
    from rooflow.workspace.recognition.comparison import compare  # only now is numba worth importing

    compare(spec, list(variables.values()), sources, measurements)
    return spec


def _pdf_factors(pdf: RootObject, observables: RootObject) -> Iterator[RootObject]:
    if pdf.ClassName() != "RooProdPdf":
        yield pdf
        return
    for part in pdf.pdfList():
        # HistFactory marks its templates as conditional on nothing: normalised over all their observables.
        if (over := pdf.findPdfNSet(part)) and len(over):
            own = owned(part.getObservables(observables))
            if over.GetName() != "nset" or not len(own) or not all(over.find(n.GetName()) for n in own):
                raise Unrecognised(f"{label(pdf)!r} is a conditional product")
        yield from _pdf_factors(part, observables)


def _split(model: RootModel) -> tuple[RootObject, list[Source], list[RootObject]]:
    """The category if there is one, the channels, and the constraints."""
    config = model.config
    observables = config.GetObservables()
    if not len(observables or ()) or len(config.GetConditionalObservables() or ()):
        raise Unrecognised("it has no observables, or conditional ones")
    category, found = None, list[tuple[str | None, RootObject]]()
    for factor in _pdf_factors(model.pdf, observables):
        if factor.ClassName() == "RooSimultaneous" and category is None:
            category = factor.indexCat()
            for state, _ in sorted(states(category).items(), key=lambda item: item[1]):
                if part := factor.getPdf(state):
                    found += [(state, each) for each in _pdf_factors(part, observables)]
        else:
            found.append((None, factor))
    sources, constraints = [], {pdf.GetName(): pdf for pdf in config.GetExternalConstraints() or ()}
    order = {node.GetName(): index for index, node in enumerate(observables)}
    for name, pdf in found:
        if pdf.GetName() in constraints:
            continue
        if pdf.ClassName() == "RooRealSumPdf":
            own = sorted(owned(pdf.getObservables(observables)), key=lambda node: order[node.GetName()])
            if not own or any(not node.isCategory() and node.hasRange(FIT_RANGE) for node in own):
                raise Unrecognised(f"{label(pdf)!r} has no observable, or is fitted in a part of its range")
            sources.append(template_source(pdf, name, own))
        elif pdf.ClassName() == "RooPoisson" and pdf.getX().GetName() in order:
            sources.append(Source(pdf, name, [pdf.getX()], []))
        elif any(server.GetName() in order for server in pdf.servers()) or pdf.canBeExtended():
            raise Unrecognised(f"{label(pdf)!r}, a {pdf.ClassName()}, is not a sum of templates")
        elif pdf.ClassName() in ("RooAddPdf", "RooSimultaneous"):
            raise foreign(pdf, "a channel")
        else:
            constraints[pdf.GetName()] = pdf
    _check_channels(sources, category)
    sources = sorted(sources, key=lambda s: len(sources) if s.position is None else s.position)
    return category, sources, list(constraints.values())


def _check_channels(sources: list[Source], category: RootObject) -> None:
    # A Poisson pdf that the user wrote keeps its observable's name and its events: it is parametric.
    if not any(source.edges or source.position is not None for source in sources):
        raise Unrecognised("it is a parametric model")
    own_states = {source.state for source in sources}
    if category is not None and (None in own_states or len(own_states) < len(sources)):
        raise Unrecognised(f"a state of {label(category)!r} has several pdfs of observables")
    if category is None and len(sources) > 1:
        counted = {source.observables[0].GetName() for source in sources if not source.edges}
        if len(counted) < len(sources):
            raise Unrecognised("it multiplies several pdfs of the same events")


def _variables(
    model: RootModel, scalars: Scalars, measurements: Mapping[str, Measurement], declared: Collection[str]
) -> dict[str, RootObject]:
    """The spec's parameters: all that float in RooFit, and the constants that act as parameters."""
    listed = {node.GetName() for node in model.workspace.set(PARAMETER_SET) or ()} - scalars.folded
    measured = {each.measured.GetName() for each in measurements.values()}.union(declared)
    pois = {label(node): node for node in model.config.GetParametersOfInterest() or ()}
    variables = {
        name: node
        for name, node in (model.variables() | pois | scalars.parameters).items()
        if node.GetName() not in measured
        and (name in scalars.parameters or node.GetName() in listed or not scalars.is_fixed(node))
    }
    for name, node in variables.items():
        if node.ClassName() != "RooRealVar" or node.GetName() in scalars.folded:
            raise Unrecognised(f"{name!r} is not a plain parameter")
    return variables


def _with_known_names(spec: BinnedSpec, known: BinnedSpec) -> BinnedSpec:
    modifiers = (m for channel in known.channels for sample in channel.samples for m in sample.modifiers)
    sets = {m.parameters: m for m in modifiers if isinstance(m, BinFactors)}

    def named(modifier: Modifier, *, as_bin: bool) -> Modifier:
        if isinstance(modifier, Factor) and as_bin:
            return sets.get((modifier.parameter,), modifier)
        return sets.get(modifier.parameters, modifier) if isinstance(modifier, BinFactors) else modifier

    channels = []
    for channel in spec.channels:
        samples = [
            replace(
                s,
                modifiers=tuple(
                    named(m, as_bin=len(s.nominal) == 1 and s.errors is None) for m in s.modifiers
                ),
            )
            for s in channel.samples
        ]
        channels.append(replace(channel, samples=tuple(samples)))
    return replace(spec, channels=tuple(channels))
