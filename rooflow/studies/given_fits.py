"""Whether a fit that the user gives belongs to a model."""

from collections.abc import Sequence
from math import isclose

from rooflow.engines.protocol import Engine
from rooflow.errors import FitError, ModelError, first_few
from rooflow.model import Model
from rooflow.results import Fit
from rooflow.runners.digests import data_digests
from rooflow.spec import Parameter


def check_fit(model: Model, engine: Engine, fit: Fit) -> tuple[str, ...]:
    """Refuse a fit that cannot serve, and give notes on how its channels differ from the model's."""
    _require_related(model, engine.parameters, fit)
    for name in fit.values.keys() & engine.positions.keys():
        if fit.offsets.get(name) != engine.offsets.get(name):
            raise ModelError(
                f"{name!r} is not hidden in the same way in the fit and the model; give a fit of this model"
            )
    own, seen, blind = data_digests(model), fit.channels, model.blind_channels
    shared = [name for name in seen if name in own]
    changed = [name for name in shared if name not in blind and not seen[name].matches(own[name])]
    unseen = [name for name in own if name not in seen and own[name].events]
    extra, renamed = [name for name in seen if name not in own], []
    for name in list(extra):
        if twin := next((other for other in unseen if seen[name].matches(own[other])), None):
            renamed.append(f"{name} as {twin}")
            unseen.remove(twin)
            extra.remove(name)
    # A name such as 'sr' is no sign of a relation if both the bins and the number of events differ.
    alike = [n for n in shared if seen[n].bins == own[n].bins or isclose(seen[n].events, own[n].events)]
    if not (alike or renamed):
        raise ModelError(
            f"fit is not a fit of this model or of some of its channels: it saw {first_few(list(seen))}, "
            "and the model has no such channel with the same bins; give a model that includes the fitted "
            "channels, or a fit such as rooflow.fit(model.selected(...))"
        )
    remarks = {
        "the fit also saw channels that the model lacks": extra,
        "the fit saw other data than the model has in": changed,
        "the fit saw the data of channels that are blind in the model": [n for n in shared if n in blind],
        "channels of the fit are taken for those of the model with the same data": renamed,
    }
    return tuple(f"{remark}: {first_few(names)}" for remark, names in remarks.items() if names)


def _require_related(model: Model, parameters: Sequence[Parameter], fit: Fit) -> None:
    if fit.has_stand_ins:
        raise ModelError(
            "fit is a fit of a blind model, whose stand-in data would pass for a measurement; leave out fit, "
            "or fit the open channels alone: rooflow.fit(model.masked(model.blind_channels))"
        )
    if not fit.converged:
        raise FitError("fit did not converge, so it has no values to give; mend that fit first")
    names, pois = {p.name for p in parameters}, set(model.pois)
    nuisances = {p.name for p in parameters if not p.fixed} - pois
    measured = list(fit.errors or fit.values)
    foreign = [name for name in measured if name not in names]
    # Most models call their POI the same, so that name alone is no sign of a relation.
    is_related = (names - pois).intersection(measured) or (pois.intersection(measured) and not nuisances)
    if foreign and not is_related:
        raise ModelError(
            f"fit is not a fit of this model or of some of its channels: it has {first_few(foreign)} and "
            "none of the model's nuisance parameters; give a fit such as rooflow.fit(model.selected(...))"
        )
