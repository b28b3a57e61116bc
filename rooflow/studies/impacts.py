"""The ranking of nuisance parameters by their impact on the POI."""

from math import inf, isnan, nan
from typing import Any

import numpy as np

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.engines.protocol import Engine
from rooflow.engines.selection import EngineName
from rooflow.engines.stops import at_bound
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.results.covariance import Covariance
from rooflow.results.nuisances import Impact, Impacts
from rooflow.runners.workers import Workers
from rooflow.studies.best_fit import BestFit
from rooflow.studies.pulls import asymmetric_errors, pull_of


def impacts(
    model: Model,
    *,
    refit: bool = True,
    asymmetric: bool = False,
    top: int | None = None,
    poi: str | None = None,
    engine: EngineName = "auto",
    workers: int | None = None,
    executor: Any = None,
) -> Impacts:
    """Rank the nuisance parameters by how far each moves the POI.

    Each is held one error below and above its best fit, and the other parameters are fitted again. That is
    done with its post-fit error and, if it has a constraint, with its pre-fit error too.

    Parameters
    ----------
    model
        The model, with its data.
    refit
        False takes the shifts from the covariance, to first order, with no further fit.
    asymmetric
        Move each parameter by its profile errors, not by the Hessian's, and find the POI's too.
    top
        Keep only this many parameters: those that the covariance ranks first.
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
    Impacts
        The shifts of the POI, from the largest down. A POI within three errors of a lower bound at zero is
        allowed to go negative for this, and a note says so.

    Examples
    --------
    >>> from rooflow import counting
    >>> model = counting(observed=150, signal=50, backgrounds=(100, 10), constraint="normal")
    >>> round(impacts(model).parameters[0].postfit_up, 4)
    -0.2
    """
    refit, asymmetric = check.flag("refit", refit), check.flag("asymmetric", asymmetric)
    if asymmetric and not refit:
        raise ModelError("asymmetric errors need refits, and the covariance makes none; choose one of them")
    top = None if top is None else check.whole_number("top", top, 1)
    (best, name), pool = BestFit.around_poi(model, engine, poi), Workers(workers, executor)
    fitter, priors = best.engine, best.engine.priors.by_name()
    target = fitter.position(name)
    nuisances = [other for other in best.fit.errors if other != name and other not in fitter.pois]
    ranked = [other for other in nuisances if best.fit.errors[other] > 0]
    with_poi = best.covariance.row(target)
    ranked.sort(key=lambda other: -abs(with_poi[fitter.position(other)]) / best.fit.errors[other])
    notes: list[str | None] = [
        f"{other!r} has no error, so it is not ranked"
        for other in nuisances
        if not best.fit.errors[other] > 0
    ]
    chosen = ranked[:top]
    sides = {other: (-best.fit.errors[other], best.fit.errors[other]) for other in chosen}
    if asymmetric:
        sides, remarks = asymmetric_errors(best, pool, [name, *chosen])
        notes += remarks

    jobs = []
    for other in chosen:
        place = fitter.position(other)
        parameter, value = fitter.parameters[place], best.point[place]
        width = priors.get(other, (nan, nan))[1]
        shifts = np.array([*sides[other], -width, width])
        shifts[np.isinf(shifts)] = nan  # a profile without an end
        allowed = np.clip(shifts, parameter.lower - value, parameter.upper - value)
        if (np.abs(allowed) < np.abs(shifts)).any():
            notes.append(f"{other!r} is moved only as far as its bound")
        jobs.append((other, allowed, np.nan_to_num(with_poi[place] / best.covariance.variances[place])))
    if refit:
        shared = fitter, best.point, best.covariance, target
        found, stops = best.refits(pool, _refitted, shared, jobs, "impacts")
        notes += best.refit_notes({stop for stop in stops if stop.name != name})
    else:
        found = [shifts * slope for _, shifts, slope in jobs]

    rows, failed = [], 0
    for (other, shifts, _), moves in zip(jobs, found, strict=True):
        pull = pull_of(other, best, priors)
        failed += int((np.isnan(moves) & ~np.isnan(shifts)).sum())
        down, up, prefit_down, prefit_up = (None if isnan(move) else move for move in moves.tolist())
        fitted = pull.value, pull.error, pull.pull, pull.constraint
        rows.append(Impact(other, down, up, prefit_down, prefit_up, *fitted, *shifts[:2].tolist()))
        if refit and any(
            at_bound(fitter.parameters[target], best.point[target] + m) is not None for m in moves
        ):
            notes.append(f"a bound on {name} cuts the impact of {other!r}")
    return Impacts(
        poi=name,
        best=best.fit.values[name],
        error=best.fit.errors[name],
        parameters=tuple(sorted(rows, key=lambda row: -row.size)),
        failed=failed,
        error_down=sides[name][0] if asymmetric else None,
        error_up=sides[name][1] if asymmetric else None,
        **best.about("refit" if refit else "covariance", *notes, f"{failed} fits failed" if failed else None),
    )


def _refitted(shared: tuple[Engine, Array, Covariance, int], job: tuple[str, Array, float]) -> Array:
    """The POI's shifts. Each fit starts where the covariance predicts its end."""
    (engine, best, covariance, target), (name, shifts, _) = shared, job
    place, moves = engine.position(name), np.full(len(shifts), nan)
    slopes = np.nan_to_num(covariance.row(place) / covariance.variances[place])
    for side in (0, 1):
        last = best
        for index in (side, side + 2):
            if not isnan(shifts[index]):
                value = float(best[place] + shifts[index])
                fit = engine.fit(
                    engine.observed, fixed={name: value}, start=last + slopes * (value - last[place])
                )
                if fit.converged and fit.nll < inf:
                    moves[index], last = fit.values[target] - best[target], fit.values
    return moves
