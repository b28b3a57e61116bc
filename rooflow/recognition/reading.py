"""From the top of a workspace's pdf to a spec that has been checked."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from rooflow._root import as_set, label, owned, quiet, root
from rooflow._types import RootObject
from rooflow.errors import ModelError
from rooflow.likelihood.layout import layout_of
from rooflow.recognition.auxiliary_terms import Measurement, read_constraints
from rooflow.recognition.channels import Source, read_channel, template_source
from rooflow.recognition.counts import read_counts
from rooflow.recognition.scalars import Scalars, Unrecognised, foreign
from rooflow.spec import BinFactors, BinnedSpec, Expression, Factor, Modifier, SampleSpec
from rooflow.spec.validation import validate
from rooflow.workspace.hiding import is_hidden
from rooflow.workspace.macros import require_compiled
from rooflow.workspace.root_model import PARAMETER_SET, RootModel, as_parameter
from rooflow.workspace.structure import Structure

_specs: WeakKeyDictionary[RootModel, BinnedSpec] = WeakKeyDictionary()
_refusals: WeakKeyDictionary[RootModel, str] = WeakKeyDictionary()


def recognise(model: RootModel) -> BinnedSpec:
    """The spec with exactly the likelihood and the toys of a workspace, which is left as it was.

    Raises `Unrecognised` with the reason if there is none. Each model is read once.
    """
    if model not in _specs and model not in _refusals:
        try:
            require_compiled(model.workspace)
            with quiet(), np.errstate(all="ignore"):
                spec = _read(model)
            if any(map(is_hidden, model.variables().values())):
                raise Unrecognised("it has a hidden parameter")
            _specs[model] = spec
        except ModelError as error:
            _refusals[model] = str(error)
        except RecursionError:
            _refusals[model] = "its functions are nested too deeply"
        except root().std.exception as error:
            _refusals[model] = f"RooFit cannot evaluate it ({' '.join(str(error).split())[-200:]})"
    if model in _refusals:
        raise Unrecognised(_refusals[model])
    return _specs[model]


def _read(model: RootModel) -> BinnedSpec:
    structure, pois = model.structure, model.pois
    if not structure.observables or len(model.config.GetConditionalObservables() or ()):
        raise Unrecognised("it has no observables, or conditional ones")
    sources, declared = _sources(structure), structure.global_observables.keys()
    scalars = Scalars(declared | {node.GetName() for node in structure.observables}, pois)
    formulas: dict[str, Expression] = {}
    counts = read_counts(model.rows, sources) if model.rows else [None] * len(sources)
    channels = tuple(read_channel(s, c, scalars, formulas) for s, c in zip(sources, counts, strict=True))
    measurements = read_constraints(structure.outer_constraints, scalars, declared, model.measured_values)
    variables = _variables(model, scalars, measurements, declared)
    constraint_of = {name: measurement.constraint for name, measurement in measurements.items()}
    parameters = tuple(
        replace(as_parameter(name, node), constraint=constraint_of.get(name))
        for name, node in variables.items()
    )
    groups = {group: tuple(n for n in names if n in variables) for group, names in model.groups.items()}
    spec = BinnedSpec(channels, parameters, pois, groups, model.notes)
    spec = _with_known_names(spec, model.built_from) if model.built_from else spec
    validate(spec)
    layout_of(spec)
    from rooflow.recognition.verification import compare  # only now is numba worth importing

    compare(spec, list(variables.values()), sources, measurements)
    return spec


def _sources(structure: Structure) -> list[Source]:
    sources = []
    for channel in (factor for whole in structure.in_order for factor in structure.split(whole)):
        pdf = channel.pdf
        if pdf.ClassName() == "RooRealSumPdf":
            sources.append(template_source(channel))
        elif pdf.ClassName() == "RooPoisson" and [*map(label, channel.observables)] == [label(pdf.getX())]:
            sources.append(Source(channel.state, pdf, channel.observables, []))
        else:
            raise Unrecognised(f"{label(pdf)!r}, a {pdf.ClassName()}, is not a sum of templates")
    _check_channels(sources, structure.category)
    for joint in structure.joints:
        _check_joint(joint, as_set(structure.observables))
    return sources


def _check_joint(pdf: RootObject, observables: RootObject) -> None:
    if pdf.ClassName() not in ("RooProdPdf", "RooSimultaneous"):
        raise foreign(pdf, "a product of channels")
    for part in pdf.pdfList() if pdf.ClassName() == "RooProdPdf" else ():
        # HistFactory marks its templates as conditional on nothing: normalised over all their observables.
        if (over := pdf.findPdfNSet(part)) and len(over):
            own = owned(part.getObservables(observables))
            if over.GetName() != "nset" or not len(own) or not all(over.find(n.GetName()) for n in own):
                raise Unrecognised(f"{label(pdf)!r} is a conditional product")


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
    sets = {m.parameters: m for m in known.modifiers if isinstance(m, BinFactors)}

    def named(modifier: Modifier, *, as_bin: bool) -> Modifier:
        if isinstance(modifier, Factor) and as_bin:
            return sets.get((modifier.parameter,), modifier)
        return sets.get(modifier.parameters, modifier) if isinstance(modifier, BinFactors) else modifier

    def renamed(sample: SampleSpec) -> SampleSpec:
        as_bin = len(sample.nominal) == 1 and sample.errors is None
        return replace(sample, modifiers=tuple(named(m, as_bin=as_bin) for m in sample.modifiers))

    channels = (replace(c, samples=tuple(map(renamed, c.samples))) for c in spec.channels)
    return replace(spec, channels=tuple(channels))
