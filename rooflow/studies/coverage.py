"""Coverage, bias and signal injection, from one set of toys."""

from collections.abc import Mapping
from math import inf, log, nan, sqrt
from typing import Any, NamedTuple

import numpy as np

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.engines.protocol import Engine, Minimum
from rooflow.engines.selection import EngineName
from rooflow.errors import FitError, ModelError
from rooflow.model import Model
from rooflow.results.toy_studies import Coverage, Injection
from rooflow.runners.base import Runner, beyond_bound, bound_notes, check_level, checked_fit
from rooflow.runners.formulas import log_cls, quantile
from rooflow.runners.profile import Profile
from rooflow.runners.profile_likelihood import ONE_SIGMA
from rooflow.runners.workers import Workers
from rooflow.studies.toy_jobs import check_seed, check_toys, fraction, toy_rows

_DISCOVERY = 5.0


class _Truth(NamedTuple):
    engine: Engine
    poi: str
    point: Array
    start: Array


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
) -> Coverage:
    """Inject signals into toys, and see what fits, profile intervals and asymptotic limits make of them.

    Parameters
    ----------
    injected
        True values of the POI; by default 0, 1 and 2 times the nominal signal.
    truth
        Other parameters' true values. Giving a fixed parameter another value tests a wrong model.
    prefit
        Draw at the stored nuisance parameters, instead of at their fit to the data for each signal.

    Examples
    --------
    >>> from rooflow import on_off
    >>> point = coverage(on_off(on=57, off=447, tau=10), 15, toys=400, workers=1).points[0]
    >>> abs(point.interval_coverage - 0.6827) < 3 * point.interval_coverage_error
    True
    """
    toys, seed, prefit = check_toys(toys), check_seed(seed), check.flag("prefit", prefit)
    truth = {} if truth is None else check.numbers_by_name("truth", truth)
    runner, pool = Runner(model, engine=engine, poi=poi), Workers(workers, executor)
    fitter, parameter = runner.engine, runner.poi
    level, alpha = quantile((1 + check_level(cl)) / 2), 1 - check_level(limit_cl)
    if parameter.name in truth:
        raise ModelError(f"truth has the POI {parameter.name!r}; give its values as injected")
    if injected is None:
        injected = [value for value in runner.signal_value(None) * np.arange(3) if value <= parameter.upper]
    points, estimates, notes = [], [], list(runner.notes)
    for value in check.numbers("injected", injected).tolist():
        if not parameter.lower <= value <= parameter.upper:
            raise beyond_bound(
                f"the injected value {value:g}",
                parameter.name,
                parameter.lower if value < parameter.lower else parameter.upper,
            )
        fixed = {parameter.name: value}
        start = fitter.point(fixed) if prefit else checked_fit(fitter, fitter.observed, fixed=fixed).values
        shared = _Truth(fitter, parameter.name, fitter.point(truth, start), start)
        rows, failed, held = toy_rows(
            _analysed, shared, fitter, toys=toys, seed=seed, purpose=f"inject {value!r}", pool=pool
        )
        points.append(_summary(value, rows, failed, level, alpha))
        estimates.append(rows[:, 0])
        notes += [*bound_notes(fitter.stops(start, fixed)), *held]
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
        points=tuple(points),
        toys=toys,
        seed=seed,
        estimates=tuple(estimates),
        method="toys",
        engine=fitter.name,
        notes=(*dict.fromkeys(notes), *[note] * clipped),
    )


def _analysed(truth: _Truth, seed: int) -> tuple[float, float, float, float]:
    """A toy's estimate, pull, ln CLs at the true value, and Z."""
    engine, name, point, start = truth
    data, parameter, value = (
        engine.generate(point, seed),
        engine.parameters[engine.position(name)],
        point[engine.position(name)],
    )
    try:
        first = checked_fit(engine, data, start=start)
        free = positive = Profile(engine, data, name, (parameter.lower, parameter.upper), best=first)
        statistic = free.statistic(value)
        pull = np.sign(free.estimate - value) * sqrt(statistic)
        if parameter.upper <= 0:
            return free.estimate, pull, 0.0, 0.0
        if parameter.lower != 0:
            positive = Profile(engine, data, name, (0.0, parameter.upper))
        background, log_of_cls = positive.at(0.0), 0.0
        if value > 0:
            asimov = engine.expected(background.values)
            best = Minimum(background.values, float(engine.nll(asimov, background.values[None])[0]), True)
            expected = (
                Profile(engine, asimov, name, (0.0, parameter.upper), best=best).statistic(value)
                if best.nll < inf
                else inf
            )
            observed = positive.statistic(value) if positive.estimate < value else 0.0
            log_of_cls = log_cls(observed, expected) if expected < inf else 0.0
        return free.estimate, pull, log_of_cls, sqrt(positive.statistic(0.0))
    except (FitError, ModelError):
        return nan, nan, nan, nan


def _summary(value: float, rows: Array, failed: int, level: float, alpha: float) -> Injection:
    estimates, pulls, log_of_cls, z = rows.T
    z = np.where(z < 1e-3, 0, z)  # the noise of two fits that found one minimum
    root, width = sqrt(len(rows)), float(pulls.std(ddof=1))
    low, median, high = np.quantile(z, 0.5 + np.array([-0.5, 0, 0.5]) / root, method="inverted_cdf").tolist()
    return Injection(
        value,
        *fraction(np.abs(pulls) <= level),
        *fraction(log_of_cls > log(alpha)),
        float(estimates.mean() - value),
        float(estimates.std(ddof=1) / root),
        float(estimates.std(ddof=1)),
        float(pulls.mean()),
        width / root,
        width,
        float(((pulls - pulls.mean()) ** 2).std() / (2 * width * root)) if width else 0.0,
        median,
        (high - low) / 2,
        *fraction(z >= _DISCOVERY),
        failed,
    )
