"""Intervals for weighted events, whose likelihood ratio has no known distribution."""

from functools import partial
from math import isfinite
from typing import Any

from rooflow._types import Array
from rooflow.engines.protocol import Data, Engine
from rooflow.results import Fit
from rooflow.runners.base import checked_fit, no_effect
from rooflow.runners.tail_formulas import quantile
from rooflow.runners.toy_scheduler import ToyScheduler, toy_counts, toy_notes
from rooflow.runners.toy_tails import quantile_with_error


def from_covariance(engine: Engine, fit: Fit, name: str, cl: float) -> tuple[dict[str, Any], list[str]]:
    """An `Interval`'s fields and notes, from the error that is corrected for the weights."""
    parameter, best, reach = (
        engine.parameters[engine.position(name)],
        fit.values[name],
        fit.errors[name] * quantile((1 + cl) / 2),
    )
    if not isfinite(reach):
        raise no_effect(name)
    lower, upper = max(best - reach, parameter.lower), min(best + reach, parameter.upper)
    notes = ["the events are weighted, so this is symmetric; with few of them, give bootstrap="]
    if upper - lower < 2 * reach * (1 - 1e-9):
        notes.append(f"a bound of {name!r} cuts the interval off")
    return {"lower": lower, "upper": upper, "method": "corrected covariance"}, notes


def from_bootstrap(
    engine: Engine, fit: Fit, name: str, cl: float, copies: int, scheduler: ToyScheduler
) -> tuple[dict[str, Any], list[str]]:
    """The same, from the central share of the estimates on resampled events."""
    best = engine.point(fit.values)
    estimate = partial(_estimate, engine, best, engine.position(name))
    thrown = scheduler.study(
        "bootstrap", copies, best, estimate, columns=1, likelihoods=[(engine, {})], resampling=True
    )
    fields: dict[str, Any] = {"method": "bootstrap", **toy_counts([thrown])}
    for side, share in (("lower", (1 - cl) / 2), ("upper", (1 + cl) / 2)):
        below, edge, above = quantile_with_error(thrown.distribution(0.0), share)
        fields |= {side: edge, f"{side}_error": (above - below) / 2}
    return fields, list(toy_notes([thrown]))


def _estimate(engine: Engine, start: Array, place: int, copy: Data) -> float:
    return float(checked_fit(engine, copy, start=start).values[place])
