"""Choosing the engine for a model, and what stands in for the data of blind channels."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np

from rooflow import _arguments as check
from rooflow.engines.protocol import Engine
from rooflow.errors import FitError, ModelError
from rooflow.likelihood.layout import layout_of
from rooflow.model import Model
from rooflow.results import Fit
from rooflow.spec import BinnedSpec, Factor, Parameter

type EngineName = Literal["auto", "newton", "roostats"]


def check_model(model: object) -> None:
    """Refuse what is not a model."""
    if not isinstance(model, Model):
        raise ModelError(f"expected a Model but got {type(model).__name__}; use rooflow.load or a builder")


def check_engine(choice: object) -> None:
    """Refuse what is not the name of an engine."""
    check.choice("engine", choice, get_args(EngineName.__value__))


def select_engine(model: Model, choice: EngineName) -> tuple[Engine, tuple[str, ...]]:
    """An engine on the model as it is now, with the model's notes, and one if it is blind.

    Blind channels hold their expectation at the background-only fit to the other channels. Adding
    them leaves that minimum where it was, so expected results rest on the open channels alone.
    """
    seen, stand_ins, notes = _with_stand_ins(model)
    engine = engine_as_stored(seen, choice, stand_ins=stand_ins)
    notes += tuple(f"hidden: {name!r} is shown with an offset, and has no bounds" for name in engine.hidden)
    return engine, (*notes, *(f"blind: the window of {name!r} is left out" for name in engine.windows))


def without_validation(model: Model) -> Model:
    """The channels that are fitted."""
    check_model(model)
    if not (unfitted := model.validation_channels):
        return model
    if len(unfitted) == len(model.channels):
        raise ModelError("all channels are for validation, so there is nothing to fit; see as_validation")
    return model.masked(unfitted)


def _with_stand_ins(model: Model) -> tuple[Model, dict[str, float] | None, tuple[str, ...]]:
    """The model, whose spec holds the stand-ins if it has one; the values that they are for; the notes."""
    model = without_validation(model)
    if not (blind := model.blind_channels):
        return model, None, model.notes
    spec, all_blind, engine = model.spec, len(blind) == len(model.channels), engine_as_stored(model)
    if engine.hidden:
        raise ModelError(
            f"a fit to what stands in for blind channels would show the offset of the hidden "
            f"{engine.hidden[0]!r}; mask those channels, or reveal it"
        )
    values = without_signal(model, (p for p in engine.parameters if p.name in engine.pois))
    if not all_blind:
        values |= _fitted(engine_as_stored(model.masked(blind)), values)
    source = "the stored values" if all_blind else "a fit to the other channels"
    note = f"blind: {', '.join(blind)}; the background expected from {source} stands in for the data"
    return Model(_filled(spec, values)) if spec else model, values, (*model.notes, note)


def stock_model(model: Model, newton: Engine) -> Any:
    """The copy of a model that `calculator_for` takes. ``newton`` is its engine."""
    from rooflow.engines.roostats.stock_model import StockModel

    return StockModel(_with_stand_ins(model)[0].root_model, newton)


def by_minimizer(model: Model, newton: Engine, fit: Fit, fixed: Mapping[str, float]) -> Fit:
    """Newton's fit, made again by RooMinimizer."""
    from rooflow.engines.roostats.minimizer import refit

    return refit(stock_model(model, newton), newton, fit, fixed)


def calculator_for(name: str, *arguments: Any, **options: Any) -> Any:
    """The `Calculator` that drives the RooStats class of this name. The arguments are its own."""
    from rooflow.engines.roostats import (
        asymptotic_calculator,
        bayesian_calculator,
        frequentist_calculator,
        mcmc_calculator,
        profile_calculator,
    )

    kinds: list[Any] = [
        asymptotic_calculator.AsymptoticTests,
        frequentist_calculator.ToyTests,
        profile_calculator.ProfileIntervals,
        bayesian_calculator.BayesianIntervals,
        mcmc_calculator.ChainIntervals,
    ]
    return next(kind for kind in kinds if kind.name == name)(*arguments, **options)


def engine_as_stored(
    model: Model, choice: EngineName = "auto", *, stand_ins: Mapping[str, float] | None = None
) -> Engine:
    """An engine to which blind channels are simply empty, or hold their expectation at ``stand_ins``."""
    check_model(model)
    check_engine(choice)
    if choice == "roostats":
        from rooflow.engines.roostats.engine import RooStatsEngine

        return RooStatsEngine(model.root_model, stand_ins)
    spec = None
    with suppress(ModelError):
        layout_of(compiled := model.require_spec())
        spec = compiled
    if spec is None:
        return engine_on_densities(model, stand_ins)
    from rooflow.engines.newton.engine import NewtonEngine

    return NewtonEngine(spec, stand_ins is not None)


def engine_on_densities(model: Model, stand_ins: Mapping[str, float] | None = None) -> Engine:
    """Newton on the model's workspace, even where it has a spec. It has `Engine.distributions`."""
    from rooflow.engines.densities.engine import DensityEngine

    return DensityEngine(model.root_model, stand_ins)


def without_signal(model: Model, pois: Iterable[Parameter]) -> dict[str, float]:
    """Zero for each POI, except for those that cannot vanish, such as a mass."""
    factors = {m.parameter for m in spec.modifiers if isinstance(m, Factor)} if (spec := model.spec) else ()
    return {p.name: 0.0 for p in pois if p.lower <= 0 <= p.upper or p.name in factors}


def _fitted(engine: Engine, fixed: Mapping[str, float]) -> dict[str, float]:
    best = engine.fit(engine.observed, fixed={n: v for n, v in fixed.items() if n in engine.positions})
    if not (best.converged and np.isfinite(best.nll)):
        raise FitError(
            "the background-only fit to the channels that are not blind failed, so the blind ones have no "
            "expectation; check that fit with model.masked(...), or blind all channels"
        )
    return dict(zip(engine.positions, best.values.tolist(), strict=True))


def _filled(spec: BinnedSpec, values: Mapping[str, float]) -> BinnedSpec:
    engine = engine_as_stored(Model(spec))
    counts = engine.expected_counts(engine.point({n: v for n, v in values.items() if n in engine.positions}))
    assert counts is not None
    parts = spec.by_channel(counts)
    return replace(
        spec, channels=tuple(replace(c, observed=parts[c.name]) if c.blind else c for c in spec.channels)
    )
