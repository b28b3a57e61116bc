"""Choosing the engine for a model, and what stands in for the data of blind channels."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal, TypeAlias, get_args

import numpy as np

from rooflow import _arguments as check
from rooflow.engines.protocol import Engine
from rooflow.errors import FitError, ModelError
from rooflow.likelihood.layout import layout_of
from rooflow.model import Model
from rooflow.spec import BinnedSpec, Factor, Parameter

EngineName: TypeAlias = Literal["auto", "newton", "roostats"]
WITH_DENSITIES: EngineName = "roostats"
"""The engine that has `Engine.distributions`."""


def check_model(model: object) -> None:
    """Refuse what is not a model."""
    if not isinstance(model, Model):
        raise ModelError(f"expected a Model but got {type(model).__name__}; use rooflow.load or a builder")


def check_engine(choice: object) -> None:
    """Refuse what is not the name of an engine."""
    check.choice("engine", choice, get_args(EngineName))


def select_engine(model: Model, choice: EngineName) -> tuple[Engine, tuple[str, ...]]:
    """An engine on the model as it is now, with notes if it is blind or ``auto`` had to pass over Newton.

    Blind channels hold their expectation at the background-only fit to the other channels. Adding
    them leaves that minimum where it was, so expected results rest on the open channels alone.
    """
    engine, notes = engine_as_stored(model, choice)
    notes = (*model.notes, *notes)
    if not (blind := model.blind_channels):
        return engine, notes
    spec, all_blind = model.spec, len(blind) == len(model.channels)
    values = without_signal(model, (p for p in engine.parameters if p.name in engine.pois))
    if not all_blind:
        values |= _fitted(engine_as_stored(model.masked(blind), choice)[0], values)
    if spec:
        engine = engine_as_stored(Model(_filled(spec, values)), choice, has_stand_ins=True)[0]
    else:
        from rooflow.engines.roostats.blind import BlindEngine

        engine = BlindEngine(model.root_model, values)
    source = "the stored values" if all_blind else "a fit to the other channels"
    note = f"blind: {', '.join(blind)}; the background expected from {source} stands in for the data"
    return engine, (*notes, note)


def engine_as_stored(
    model: Model, choice: EngineName = "auto", *, has_stand_ins: bool = False
) -> tuple[Engine, tuple[str, ...]]:
    """An engine to which blind channels are simply empty."""
    check_model(model)
    check_engine(choice)
    notes: tuple[str, ...] = ()
    if choice != "roostats":
        try:
            layout_of(spec := model.require_spec())
        except ModelError as obstacle:
            if choice == "newton":
                raise ModelError(
                    f"the Newton engine cannot run this model: {obstacle}; use the engine 'roostats'"
                ) from None
            notes = (f"run on RooStats: {obstacle}",)
        else:
            from rooflow.engines.newton.engine import NewtonEngine

            return NewtonEngine(spec, has_stand_ins), ()
    from rooflow.engines.roostats import RooStatsEngine

    return RooStatsEngine(model.root_model, has_stand_ins), notes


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
    engine = engine_as_stored(Model(spec))[0]
    counts = engine.expected_counts(engine.point({n: v for n, v in values.items() if n in engine.positions}))
    assert counts is not None
    parts = spec.by_channel(counts)
    return replace(
        spec, channels=tuple(replace(c, observed=parts[c.name]) if c.blind else c for c in spec.channels)
    )
