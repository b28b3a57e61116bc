"""Pulls, constraints and asymmetric errors."""

from math import nan, sqrt
from typing import Any

from rooflow import _arguments as check
from rooflow.engines.protocol import Engine, Minimum
from rooflow.engines.selection import EngineName
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.results.nuisances import Pull, Pulls
from rooflow.runners.nonlinear_fits import profile_errors
from rooflow.runners.workers import Workers
from rooflow.studies.best_fit import BestFit

_MEASURED = 0.99  # the constraint above which the tension is a ratio of two rounding errors


def pulls(
    model: Model,
    *,
    asymmetric: bool = False,
    engine: EngineName = "auto",
    workers: int | None = None,
    executor: Any = None,
) -> Pulls:
    """How far the fit moves each parameter from its constraint, and how much it narrows it.

    Parameters
    ----------
    model
        The model to fit.
    asymmetric
        Find the errors down and up where -2 ln lambda reaches 1, as MINOS does.
    engine
        The engine that makes the fits.
    workers, executor
        How many cores, or which executor, share the fits for ``asymmetric``.

    Returns
    -------
    Pulls
        An entry for each floating parameter.

    Examples
    --------
    >>> from rooflow import counting
    >>> model = counting(observed=[20, 120], signal=[10, 0], backgrounds=([10, 100], [1, 10]))
    >>> [parameter.pull is None for parameter in pulls(model).parameters]
    [True, False, False]
    """
    check.flag("asymmetric", asymmetric)
    best, pool = BestFit(model, engine), Workers(workers, executor)
    priors, errors, notes = best.engine.priors.by_name(), best.fit.errors, list[str | None]()
    sides = {name: (-error, error) for name, error in errors.items()}
    if asymmetric:
        sides, notes = asymmetric_errors(best, pool, list(errors))
    return Pulls(
        parameters=tuple(pull_of(name, best, priors, sides[name]) for name in errors),
        **best.about("profile" if asymmetric else "Hessian", *notes),
    )


def asymmetric_errors(
    best: BestFit, pool: Workers, names: list[str]
) -> tuple[dict[str, tuple[float, float]], list[str | None]]:
    """Some parameters' profile errors down and up, and notes on them."""
    if best.engine.weighted:
        raise ModelError("weighted events have no profile errors; leave out asymmetric")
    jobs = [(name, best.fit.errors[name]) for name in names]
    found, stops = best.refits(pool, _profile_errors, (best.engine, best.minimum), jobs, "errors")
    sides = {name: ends for name, (ends, _) in zip(names, found, strict=True)}
    return sides, [*(note for _, note in found), *best.refit_notes(stops)]


def pull_of(
    name: str, best: BestFit, priors: dict[str, tuple[float, float]], sides: tuple[float, float] = (nan, nan)
) -> Pull:
    value, error = best.fit.values[name], best.fit.errors[name]
    if name not in priors:
        return Pull(name, value, error, *sides)
    centre, width = priors[name]
    pull, constraint = (value - centre) / width, error / width
    tension = pull / sqrt(1 - constraint**2) if constraint < _MEASURED else None
    return Pull(name, value, error, *sides, centre, width, pull, constraint, tension)


def _profile_errors(
    shared: tuple[Engine, Minimum], job: tuple[str, float]
) -> tuple[tuple[float, float], str | None]:
    return profile_errors(*shared, *job)
