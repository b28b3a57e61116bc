"""A model whose data are what it expects."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from rooflow.engines.selection import engine_as_stored
from rooflow.errors import ModelError
from rooflow.model import EXPECTED_DATA, Model
from rooflow.spec import BinnedSpec
from rooflow.spec.constraints import CompiledConstraint


def with_expected_data(model: Model, truth: Model, named: Iterable[str]) -> Model:
    """``truth`` is the same model with the true values. A note gives those that are ``named``."""
    engine: Any = engine_as_stored(truth)
    if engine.hidden:
        raise ModelError(f"a fit to expected data would show the offset of the hidden {engine.hidden[0]!r}")
    point = engine.point({})
    where = ", ".join(
        f"{name} = {point[engine.position(name)]:g}"
        for name in dict.fromkeys([*engine.pois, *named])
        if name in engine.positions
    )
    note = f"{EXPECTED_DATA} at {where or 'the stored values'}"
    data = engine.expected(point)
    if not engine.evaluates_densities:
        return Model(_of_spec(model.require_spec(), data.bins, point, note))
    from rooflow.workspace.datasets.expected_data import with_expectation

    frames, measured = engine.as_tables(data)
    return Model(with_expectation(model.root_model, frames, measured, note))


def _of_spec(spec: BinnedSpec, bins: Any, point: Any, note: str) -> BinnedSpec:
    if not np.isfinite(bins).all() or bins.min() < 0:
        raise ModelError("some bins expect a negative number of events at those values; choose others")
    counts, parameters = spec.by_channel(bins), []
    for parameter, value in zip(spec.parameters, point, strict=True):
        if isinstance(own := parameter.constraint, CompiledConstraint):
            measured = replace(own, observed=float(own.expected(value)))  # type: ignore[type-var]
            parameter = replace(parameter, value=float(value), constraint=measured)
        parameters.append(parameter)
    channels = tuple(replace(c, observed=counts[c.name], blind=False) for c in spec.channels)
    notes = (*(each for each in spec.notes if not each.startswith(EXPECTED_DATA)), note)
    return replace(spec, channels=channels, parameters=tuple(parameters), notes=notes)
