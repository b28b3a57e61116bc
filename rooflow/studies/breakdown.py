"""The POI's uncertainty, split by source."""

from collections.abc import Iterable, Mapping
from math import isfinite, sqrt
from typing import Any

import numpy as np

from rooflow import _arguments as check
from rooflow._matching import matching
from rooflow._types import Array
from rooflow.engines.protocol import Engine, Minimum
from rooflow.engines.selection import EngineName
from rooflow.errors import naming
from rooflow.model import Model
from rooflow.results.nuisances import Breakdown, Component
from rooflow.runners.base import beyond_bound, no_effect
from rooflow.runners.profile import Profile
from rooflow.runners.workers import Workers
from rooflow.studies.best_fit import BestFit

_MOST_INVERTED = 1000  # parameters, beyond which a new Hessian costs less


def breakdown(
    model: Model,
    groups: Mapping[str, str | Iterable[str]] | None = None,
    *,
    refit: bool = True,
    poi: str | None = None,
    engine: EngineName = "auto",
    workers: int | None = None,
    executor: Any = None,
) -> Breakdown:
    """Split the POI's error into statistical, systematic and named parts.

    The statistical error is what remains with all constrained parameters held at their best fit. Every
    other part is what holding its parameters removes from the total, in quadrature.

    Parameters
    ----------
    model
        The model, with its data.
    groups
        The parameters of each group, as names or patterns such as ``"jes_*"``; by default the model's own.
    refit
        True finds each error down and up from the profile likelihood. False takes symmetric errors from the
        covariance, with no further fit.
    poi
        The name of the parameter of interest (POI); by default the model's first.
    engine
        Which engine makes the fits: ``"newton"``, which ``"auto"`` chooses, or ``"roostats"``.
    workers
        How many cores share the work; by default all.
    executor
        A ``concurrent.futures`` executor or a Dask client that does the work instead of the local cores.

    Returns
    -------
    Breakdown
        The total error and its parts, in the POI's unit. A POI within three errors of a lower bound at zero
        is allowed to go negative for this, and a note says so.

    Examples
    --------
    >>> from rooflow import counting
    >>> model = counting(observed=100, signal=50, backgrounds=(50, 5), constraint="normal")
    >>> result = breakdown(model, refit=False)
    >>> round(result.statistical.up, 4), round(result.systematic.up, 4)
    (0.2, 0.1)
    """
    check.flag("refit", refit)
    given = None if groups is None else check.names_by_name("groups", groups)
    (best, name), pool = BestFit.around_poi(model, engine, poi), Workers(workers, executor)
    groups = model.groups if given is None else given
    nuisances = [other for other in best.fit.errors if other != name]
    constrained = [other for other in best.engine.priors.names if other != name and other in best.fit.errors]
    members, notes = [[], constrained], []
    for group, patterns in groups.items():
        with naming(f"group {group!r}"):
            matched = set(matching("parameter", patterns, best.engine.positions, model.groups))
        members.append([other for other in nuisances if other in matched])
        if not members[-1]:
            notes.append(f"group {group!r} has no floating nuisance parameter, so its part is zero")

    jobs = [(held, _parabolic(best, name, held)) for held in members]
    if refit:
        shared = best.engine, best.minimum, name
        errors, stops = best.refits(pool, _profiled, shared, jobs, "breakdown")
        notes += best.refit_notes(stops)
    else:
        errors = [np.full(2, error) for _, error in jobs]

    def component(label: str, sizes: Array, count: int) -> Component:
        return Component(label, 0.0 - float(sizes[0]), float(sizes[1]), count)

    systematic, *named = (
        component(label, np.sqrt(np.maximum(errors[0] ** 2 - left**2, 0)), len(held))
        for label, left, held in zip(("systematic", *groups), errors[1:], members[1:], strict=True)
    )
    return Breakdown(
        poi=name,
        best=best.fit.values[name],
        total=component("total", errors[0], len(nuisances)),
        statistical=component("statistical", errors[1], len(nuisances) - len(constrained)),
        systematic=systematic,
        groups=tuple(sorted(named, key=lambda group: group.down - group.up)),
        **best.about("profile" if refit else "covariance", *notes),
    )


def _parabolic(best: BestFit, name: str, held: list[str]) -> float:
    """The POI's error from the covariance, given the held parameters."""
    places = [best.engine.position(other) for other in (*held, name) if best.fit.errors[other] > 0]
    if len(places) > _MOST_INVERTED:
        fixed = {other: best.fit.values[other] for other in held}
        return sqrt(
            best.engine.covariance(best.engine.observed, best.point, fixed=fixed).variances[places[-1]]
        )
    block = best.covariance.block(places)
    errors = np.sqrt(np.diag(block))
    return float(errors[-1] / sqrt(np.linalg.inv(block / np.outer(errors, errors))[-1, -1]))


def _profiled(shared: tuple[Engine, Minimum, str], job: tuple[list[str], float]) -> Array:
    """The distances down and up at which -2 ln lambda reaches 1, with some parameters held."""
    (engine, best, name), (held, guess) = shared, job
    fixed = {other: float(best.values[engine.position(other)]) for other in held}
    profile = Profile(engine, engine.observed, name, best=best, held=fixed)
    distances = []
    for shift, bound in zip(profile.errors(guess), profile.bounds, strict=True):
        if shift is None:
            raise beyond_bound("the error", name, bound) if isfinite(bound) else no_effect(name)
        distances.append(abs(shift))
    return np.array(distances)
