"""The figure that ``--plot FILE`` draws for each command's result."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np

import rooflow
from rooflow import plots, results
from rooflow._types import FilePath
from rooflow.engines.selection import EngineName
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.plots.canvas import file_format
from rooflow.results import Fit, Grid, Interval, Limit, Result

# The results that are drawn as they are.
_FIGURES: dict[type, Callable[[Any], Any]] = {
    results.AsymptoticsCheck: plots.asymptotics,
    results.Breakdown: plots.breakdown,
    results.CLs: plots.distributions,
    results.Comparison: plots.comparison,
    results.Compatibility: plots.compatibility,
    results.Coverage: plots.coverage,
    results.GlobalSignificance: plots.global_significance,
    results.GoodnessOfFit: plots.goodness,
    results.Impacts: plots.impacts,
    results.ProfileScan: plots.scan,
    results.Pulls: plots.pulls,
    results.Significance: plots.distributions,
    results.Yields: plots.yields,
}


def draw(result: Result, origin: Any, path: FilePath) -> None:
    """Draw a result into a file. ``origin`` is the runner or the model that gave it."""
    file_format(path)
    plots.save(_figure(result, origin), path)


def _figure(result: Result, origin: Any) -> Any:
    match result:
        case Fit():
            return _fit(result, origin)
        case Limit() | Interval() if result.method == "bayesian":
            return plots.posterior(origin.posterior(), result)
        case Limit(method="asymptotic"):
            return plots.cls(replace(result, scan=origin.scan(_around(result, origin.poi.upper))))
        case Limit(method="frequentist"):
            return plots.cls(result)
        case Limit() | Interval():
            return _profile(result, origin)
        case Grid():
            return _grid(result)
    return _FIGURES[type(result)](result)


def _fit(result: Fit, model: Model) -> Any:
    """The stacked samples, the curve over the events, or for single readings the likelihood itself."""
    is_binned = model.spec is not None
    if not is_binned:
        from rooflow.studies.projection import NoDistribution, projection

        with suppress(NoDistribution):
            return plots.fit(projection(model, fit=result))
    floating = {p.name for p in model.parameters if not p.fixed or p.name in model.pois}
    if held := {name: result.values[name] for name in floating - result.errors.keys()}:
        model = model.fixed(held)
    if is_binned or not result.errors:
        return plots.yields(rooflow.yields(model, engine=cast(EngineName, result.engine)), signal="stacked")
    return plots.scan(rooflow.ProfileLikelihood(model, poi=model.poi or next(iter(result.errors))).scan())


def _around(limit: Limit, bound: float) -> Any:
    """Values of the POI that span a limit and its band."""
    edges = [edge for edge in (limit.observed, *(limit.expected or ())) if edge and np.isfinite(edge)]
    return np.linspace(0, min(1.2 * max(edges), bound), 41)[1:]


def _profile(result: Limit | Interval, runner: Any) -> Any:
    """The profile likelihood under an interval, also under one from toys, which has no curve of its own."""
    if result.method != "profile":
        runner = rooflow.ProfileLikelihood(
            runner.model, engine=cast(EngineName, result.engine), poi=result.poi
        )
    level = 2 * result.cl - 1 if isinstance(result, Limit) else result.cl
    return plots.scan(runner.scan(), result, levels=[level])


def _grid(grid: Grid) -> Any:
    """The plane or the line that has the most signals, or else the signals side by side."""
    frame = grid.to_pandas()
    frame = frame[frame["error"].isna()]
    varying = [name for name in grid.coordinates if frame[name].nunique() > 1]
    numeric = list(frame[varying].dropna(axis=1).select_dtypes("number"))
    # Further coordinates are held at their commonest values, which the figure's title gives.
    held = [name for name in varying if name not in numeric[:2]]
    where = dict(zip(held, frame[held].value_counts(dropna=False).index[0], strict=True)) if held else {}
    with suppress(ModelError):
        return plots.exclusion(grid, where=where)
    for name in numeric:
        with suppress(ModelError):
            return plots.limits(grid, name)
    return plots.limits(grid, "name")
