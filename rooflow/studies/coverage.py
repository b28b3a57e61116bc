"""Coverage, bias and signal injection, from one set of toys."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from math import inf, log, sqrt
from typing import Any

import numpy as np

from rooflow import _arguments as check
from rooflow._types import Array, FilePath
from rooflow.engines.protocol import Data, Engine
from rooflow.engines.selection import EngineName
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.results.distribution import binomial
from rooflow.results.toy_studies import Coverage, Injection
from rooflow.runners.base import (
    Runner,
    about,
    beyond_bound,
    bound_notes,
    check_level,
    checked_fit,
    fit_to_data,
)
from rooflow.runners.exclusion import Exclusion
from rooflow.runners.profile import Profile
from rooflow.runners.profile_likelihood import ONE_SIGMA
from rooflow.runners.tail_formulas import log_cls, quantile
from rooflow.runners.toy_scheduler import Thrown, ToyScheduler, check_toys, toy_notes
from rooflow.runners.toy_tails import quantile_with_error
from rooflow.spec import Parameter

_DISCOVERY = 5.0
_NOISE = 1e-3  # in Z, of two fits that found one minimum


def coverage(
    model: Model,
    injected: Any = None,
    *,
    toys: int = 1000,
    cl: float = ONE_SIGMA,
    limit_cl: float = 0.95,
    truth: Mapping[str, float] | None = None,
    prefit: bool = False,
    seed: int = 0,
    poi: str | None = None,
    engine: EngineName = "auto",
    workers: int | None = None,
    executor: Any = None,
    checkpoint: FilePath | None = None,
) -> Coverage:
    """Measure the coverage of profile intervals and asymptotic limits, and the fit's bias, with toys.

    Parameters
    ----------
    model
        The model that draws and fits the toys.
    injected
        The true values of the POI at which toys are drawn; by default 0, 1 and 2 times the nominal signal.
    toys
        The number of toys for each injected value.
    cl
        The confidence level of the profile intervals; by default 68.27%, or one sigma.
    limit_cl
        The confidence level of the asymptotic CLs limits.
    truth
        Other parameters' true values. Giving a fixed parameter another value tests a wrong model.
    prefit
        Draw at the stored nuisance parameters, instead of at their fit to the data for each signal.
    seed
        The seed of the toys. It fixes the result, whatever the number of workers.
    poi
        The name of the parameter of interest (POI); by default the model's first.
    engine
        Which engine makes the fits: ``"newton"``, which ``"auto"`` chooses, or ``"roostats"``.
    workers
        How many cores share the work; by default all.
    executor
        A ``concurrent.futures`` executor or a Dask client that does the work instead of the local cores.
    checkpoint
        A file that keeps finished toys. A run that finds it resumes from it.

    Returns
    -------
    Coverage
        For each injected value: both coverages, the bias, the pull's mean and width, the median significance
        and the chance of five sigma.

    Examples
    --------
    >>> from rooflow import on_off
    >>> point = coverage(on_off(on=57, off=447, tau=10), 15, toys=400, workers=1).points[0]
    >>> abs(point.interval_coverage - 0.6827) < 3 * point.interval_coverage_error
    True
    """
    toys, prefit = check_toys(toys), check.flag("prefit", prefit)
    truth = {} if truth is None else check.numbers_by_name("truth", truth)
    runner = Runner(model, engine=engine, poi=poi)
    fitter, parameter = runner.engine, runner.poi
    fitter.require_testable(parameter.name)
    level, alpha = quantile((1 + check_level(cl)) / 2), 1 - check_level(limit_cl)
    if parameter.name in truth:
        raise ModelError(f"truth has the POI {parameter.name!r}; give its values as injected")
    if injected is None:
        injected = [value for value in runner.signal_value(None) * np.arange(3) if value <= parameter.upper]
    scheduler = ToyScheduler(fitter, seed=seed, workers=workers, executor=executor, checkpoint=checkpoint)
    thrown, notes = list[Thrown](), list(runner.notes)
    values = check.numbers("injected", injected).tolist()
    at_zero = fitter.point({parameter.name: 0.0})[None]
    can_vanish = parameter.upper > 0 and (
        parameter.lower <= 0 or fitter.nll(fitter.observed, at_zero)[0] < inf
    )
    if not can_vanish:
        notes.append(f"{parameter.name} is no size of a signal, so the limits and significances mean nothing")
    for value in values:
        if not parameter.lower <= value <= parameter.upper:
            raise beyond_bound(
                f"the injected value {value:g}",
                parameter.name,
                parameter.lower if value < parameter.lower else parameter.upper,
            )
        fixed = {parameter.name: value}
        start = fitter.point(fixed) if prefit else fit_to_data(fitter, fixed).values
        found = scheduler.study(
            f"inject {value!r}",
            toys,
            fitter.point(truth, start),
            partial(_analysed, fitter, parameter, can_vanish, value, start),
            columns=4,
            likelihoods=[(fitter, truth | fixed)],
            settings=(parameter.name, prefit),
        )
        thrown.append(found)
        notes += bound_notes(fitter.stops(start, fixed))
    estimates = tuple(each.rows()[:, 0] for each in thrown)
    clipped = any(
        np.isclose(e, b, rtol=1e-7, atol=1e-9 * e.std()).mean() > 0.01
        for e in estimates
        for b in (parameter.lower, parameter.upper)
    )
    note = f"some fits stop at a bound of {parameter.name}, which biases them; with_range lifts it"
    return Coverage(
        poi=parameter.name,
        cl=cl,
        limit_cl=limit_cl,
        points=tuple(_summary(value, each, level, alpha) for value, each in zip(values, thrown, strict=True)),
        toys=min(each.toys for each in thrown),
        seed=scheduler.seed,
        estimates=estimates,
        **about("toys", fitter, *notes, *toy_notes(thrown), note if clipped else None),
    )


def _analysed(
    engine: Engine, poi: Parameter, can_vanish: bool, value: float, start: Array, toy: Data
) -> tuple[float, ...]:
    """A toy's estimate, pull, ln CLs at the true value, and Z."""
    free = Profile(engine, toy, poi.name, best=checked_fit(engine, toy, start=start))
    statistic = free.statistic(value)
    pull = np.sign(free.estimate - value) * sqrt(statistic)
    if not can_vanish:
        return free.estimate, pull, 0.0, 0.0
    exclusion = Exclusion(engine, poi, data=toy, best=free.best if poi.lower == 0 else None)
    log_of_cls = 0.0
    with suppress(ModelError):  # a model that is not defined without signal excludes nothing
        if value > 0 and exclusion.background.statistic(value) < inf:
            log_of_cls = log_cls(*exclusion.statistics(value)[:2])
    z = sqrt(exclusion.observed.statistic(0.0))
    return free.estimate, pull, log_of_cls, z if z >= _NOISE else 0.0


def _summary(value: float, thrown: Thrown, level: float, alpha: float) -> Injection:
    estimates, pulls, log_of_cls, z = thrown.rows().T
    root, width = sqrt(len(z)), float(pulls.std(ddof=1))
    low, median, high = quantile_with_error(thrown.distribution(0.0, column=3), 0.5)
    return Injection(
        value,
        *binomial(np.sum(np.abs(pulls) <= level), len(z)),
        *binomial(np.sum(log_of_cls > log(alpha)), len(z)),
        float(estimates.mean() - value),
        float(estimates.std(ddof=1) / root),
        float(estimates.std(ddof=1)),
        float(pulls.mean()),
        width / root,
        width,
        float(((pulls - pulls.mean()) ** 2).std() / (2 * width * root)) if width else 0.0,
        median,
        (high - low) / 2,
        *binomial(np.sum(z >= _DISCOVERY), len(z)),
        thrown.failed,
    )
