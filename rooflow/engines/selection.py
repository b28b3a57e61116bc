"""Choosing the engine for a model."""

from typing import Literal, TypeAlias, get_args

from rooflow.engines.protocol import Engine
from rooflow.errors import ModelError, unknown
from rooflow.likelihood.layout import layout_of
from rooflow.model import Model

EngineName: TypeAlias = Literal["auto", "newton", "roostats"]


def select_engine(model: Model, choice: EngineName) -> tuple[Engine, tuple[str, ...]]:
    """An engine on the model as it is now, and a note if ``auto`` had to pass over Newton."""
    if not isinstance(model, Model):
        raise ModelError(f"expected a Model but got {type(model).__name__}; use rooflow.load or a builder")
    if choice not in get_args(EngineName):
        raise unknown("engine", choice, get_args(EngineName))
    notes: tuple[str, ...] = ()
    if choice != "roostats":
        spec = model.binned_spec()
        obstacle = spec if isinstance(spec, str) else layout_of(spec)
        if not isinstance(spec, str) and not isinstance(obstacle, str):
            from rooflow.engines.newton.engine import NewtonEngine

            return NewtonEngine(spec), ()
        if choice == "newton":
            raise ModelError(
                f"the Newton engine cannot run this model: {obstacle}; use the engine 'roostats'"
            )
        notes = (f"run on RooStats: {obstacle}",)
    from rooflow.engines.roostats import RooStatsEngine

    return RooStatsEngine(model.root_model), notes
