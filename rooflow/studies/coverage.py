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
from rooflow.runners.base import Runner, beyond_bound, bound_notes, check_level, checked_fit
from rooflow.runners.exclusion import Exclusion
from rooflow.runners.formulas import log_cls, quantile
from rooflow.runners.profile import Profile
from rooflow.runners.profile_likelihood import ONE_SIGMA
from rooflow.runners.toy_scheduler import Study, Tally, ToyScheduler, check_toys
from rooflow.spec import Parameter

_DISCOVERY = 5.0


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
    """Inject signals into toys, and see what fits, profile intervals and asymptotic limits make of them.

    Parameters
    ----------
    injected
        True values of the POI; by default 0, 1 and 2 times the nominal signal.
    truth
        Other parameters' true values. Giving a fixed parameter another value tests a wrong model.
    prefit
        Draw at the stored nuisance parameters, instead of at their fit to the data for each signal.
    checkpoint
        A file that keeps finished toys. A run that finds it resumes from it.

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
    level, alpha = quantile((1 + check_level(cl)) / 2), 1 - check_level(limit_cl)
    if parameter.name in truth:
        raise ModelError(f"truth has the POI {parameter.name!r}; give its values as injected")
    if injected is None:
        injected = [value for value in runner.signal_value(None) * np.arange(3) if value <= parameter.upper]
    scheduler = ToyScheduler(fitter, seed=seed, workers=workers, executor=executor, checkpoint=checkpoint)
    points, estimates, tallies, notes = [], [], [], list(runner.notes)
    for value in check.numbers("injected", injected).tolist():
        if not parameter.lower <= value <= parameter.upper:
            raise beyond_bound(
                f"the injected value {value:g}",
                parameter.name,
                parameter.lower if value < parameter.lower else parameter.upper,
            )
        fixed = {parameter.name: value}
        start = fitter.point(fixed) if prefit else checked_fit(fitter, fitter.observed, fixed=fixed).values
        analyse, settings = partial(_analysed, fitter, parameter, value, start), (parameter.name, prefit)
        point, likelihoods = fitter.point(truth, start), [(fitter, truth | fixed)]
        thrown = scheduler.study(Study(f"inject {value!r}", point, analyse, 4, likelihoods, settings), toys)
        rows = thrown.rows()
        points.append(_summary(value, rows, thrown.tally.failed, level, alpha))
        estimates.append(rows[:, 0])
        tallies.append(thrown.tally)
        notes += bound_notes(fitter.stops(start, fixed))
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
        toys=min(tally.toys for tally in tallies),
        seed=scheduler.seed,
        estimates=tuple(estimates),
        method="toys",
        engine=fitter.name,
        notes=(*dict.fromkeys(notes), *Tally.total(tallies).notes(), *[note] * clipped),
    )


def _analysed(engine: Engine, poi: Parameter, value: float, start: Array, toy: Data) -> tuple[float, ...]:
    """A toy's estimate, pull, ln CLs at the true value, and Z."""
    free = Profile(engine, toy, poi.name, (poi.lower, poi.upper), best=checked_fit(engine, toy, start=start))
    statistic = free.statistic(value)
    pull = np.sign(free.estimate - value) * sqrt(statistic)
    if poi.upper <= 0:
        return free.estimate, pull, 0.0, 0.0
    exclusion = Exclusion(engine, poi)
    exclusion.observed = free if poi.lower == 0 else Profile(engine, toy, poi.name, (0.0, poi.upper))
    log_of_cls = 0.0
    with suppress(ModelError):  # a model that is not defined without signal excludes nothing
        if value > 0 and exclusion.background.statistic(value) < inf:
            log_of_cls = log_cls(*exclusion.statistics(value)[:2])
    return free.estimate, pull, log_of_cls, sqrt(exclusion.observed.statistic(0.0))


def _summary(value: float, rows: Array, failed: int, level: float, alpha: float) -> Injection:
    estimates, pulls, log_of_cls, z = rows.T
    z = np.where(z < 1e-3, 0, z)  # the noise of two fits that found one minimum
    root, width = sqrt(len(rows)), float(pulls.std(ddof=1))
    low, median, high = np.quantile(z, 0.5 + np.array([-0.5, 0, 0.5]) / root, method="inverted_cdf").tolist()
    return Injection(
        value,
        *binomial(np.sum(np.abs(pulls) <= level), len(rows)),
        *binomial(np.sum(log_of_cls > log(alpha)), len(rows)),
        float(estimates.mean() - value),
        float(estimates.std(ddof=1) / root),
        float(estimates.std(ddof=1)),
        float(pulls.mean()),
        width / root,
        width,
        float(((pulls - pulls.mean()) ** 2).std() / (2 * width * root)) if width else 0.0,
        median,
        (high - low) / 2,
        *binomial(np.sum(z >= _DISCOVERY), len(rows)),
        failed,
    )
