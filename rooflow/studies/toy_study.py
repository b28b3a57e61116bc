"""Whether a fit gives back what toys were drawn with, and the right errors."""

from collections.abc import Mapping
from functools import partial
from math import nan, sqrt
from typing import Any

import numpy as np

from rooflow._types import Array, FilePath
from rooflow.engines.protocol import Data, Engine
from rooflow.engines.selection import EngineName, check_model, select_engine
from rooflow.engines.views import without_offsets
from rooflow.errors import ModelError, first_few
from rooflow.model import Model
from rooflow.results import Fit, ToyStudy
from rooflow.results.measurements import PullSummary
from rooflow.runners.base import about
from rooflow.runners.toy_scheduler import ToyScheduler, check_toys, toy_notes
from rooflow.studies.given_fits import check_fit

# These stand in the place of an error, since NaN marks a toy that failed.
_NO_ERROR, _NOT_FITTED = -1.0, -2.0
_MOST_NUMBERS = 10**8


def toy_study(
    model: Model,
    *,
    toys: int = 500,
    truth: Fit | Mapping[str, Any] | None = None,
    seed: int = 0,
    engine: EngineName = "auto",
    workers: int | None = None,
    executor: Any = None,
    checkpoint: FilePath | None = None,
) -> ToyStudy:
    """Draw toys, global observables included, and fit each: every parameter's value, error and pull.

    Parameters
    ----------
    model
        The model that draws and fits the toys. A pdf without a yield draws as many events as the data have.
    toys
        The number of toys to draw and fit.
    truth
        The values to draw at, in the place of the stored ones: a `Fit`, or a mapping. Giving a fixed
        parameter another value, or a fixed index another function, tests a wrong model.
    seed
        Fixes the toys, whatever the number of workers.
    engine
        ``"auto"``, ``"newton"`` or ``"roostats"``. The toys are fitted by Newton whichever is chosen.
    workers, executor
        How many cores, or which executor, share the toys.
    checkpoint
        A file that keeps finished toys. A run that finds it resumes from it.

    Returns
    -------
    ToyStudy
        Its ``to_pandas()`` has a row for each toy. Fits that fail are counted, however many they are.

    Examples
    --------
    >>> from rooflow import on_off
    >>> signal = toy_study(on_off(on=500, off=4000, tau=10, signal=100), toys=400, workers=1).parameters[0]
    >>> abs(signal.pull_width - 1) < 3 * signal.pull_width_error
    True
    """
    check_model(model)
    toys, (fitter, notes) = check_toys(toys), select_engine(model, engine)
    if fitter.weighted:
        raise ModelError("the events are weighted, and toys would not be; use a bootstrap interval instead")
    if isinstance(truth, Fit):
        notes += check_fit(model, fitter, truth) + _check_truth(fitter, truth)
        values = {name: value for name, value in truth.values.items() if name in fitter.positions}
    else:
        values = {} if truth is None else fitter.numbers_of("truth", truth)
        if fitter.hidden:  # the stored value, shown with the offset, would give that away
            fitter, notes = select_engine(without_offsets(model, fitter.hidden), engine)
    floating = [place for place, p in enumerate(fitter.parameters) if not p.fixed]
    point, columns = fitter.point(values), 2 * len(floating)
    if not floating or toys * columns > _MOST_NUMBERS:
        raise ModelError(
            f"{toys} toys of {len(floating)} floating parameters are none, or over {_MOST_NUMBERS} numbers"
        )
    start = fitter.point({})
    start[floating] = point[floating]
    scheduler = ToyScheduler(fitter, seed=seed, workers=workers, executor=executor, checkpoint=checkpoint)
    analyse = partial(_fitted, fitter, start, floating)
    thrown = scheduler.study(
        "toy study", toys, point, analyse, columns=columns, likelihoods=[(fitter, values)], may_fail=True
    )
    fitted, errors = np.split(thrown.all_rows(), 2, axis=1)
    fitted, errors = np.where(errors == _NOT_FITTED, np.nan, fitted), np.where(errors > 0, errors, np.nan)
    truths = point.copy()
    truths[[fitter.position(name) for name in fitter.unused(point)]] = np.nan
    summaries = tuple(
        _summary(fitter.parameters[place].name, truths[place], fitted[:, i], errors[:, i])
        for i, place in enumerate(floating)
    )
    without = (np.isfinite(fitted) & np.isnan(errors)).sum(axis=0)
    lacking = [
        f"{p.name!r} has no error in {count} toys, which have no pull"
        for p, count in zip(summaries, without, strict=True)
        if count
    ]
    return ToyStudy(
        poi=next((p.name for p in summaries if p.name in fitter.pois[:1]), None),
        parameters=summaries,
        toys=thrown.toys,
        failed=thrown.failed,
        seed=scheduler.seed,
        values=fitted,
        errors=errors,
        **about("toys", fitter, *notes, *toy_notes([thrown]), *lacking),
    )


def _check_truth(engine: Engine, fit: Fit) -> tuple[str, ...]:
    if foreign := [name for name in fit.errors if name not in engine.positions]:
        raise ModelError(
            f"truth is a fit of another model, which has {first_few(foreign)}; leave those out with "
            "subset, or to draw from one function and fit another, put both into a MultiPdf and fix its index"
        )
    lacking = [p.name for p in engine.parameters if not p.fixed and p.name not in fit.values]
    return (f"not in the fit, so drawn at the stored values: {first_few(lacking)}",) if lacking else ()


def _fitted(engine: Engine, start: Array, floating: list[int], toy: Data) -> Array:
    """The values, then the errors. The parameters of a function that is not chosen have neither."""
    (best, _, _), variances = engine.estimates(toy, start)
    if not variances.size:
        return np.full(2 * len(floating), np.nan)
    errors = np.where(variances > 0, np.sqrt(np.abs(variances)), _NO_ERROR)
    errors[[engine.position(name) for name in engine.unused(best)]] = _NOT_FITTED
    return np.concatenate([best[floating], errors[floating]])


def _summary(name: str, truth: float, values: Array, errors: Array) -> PullSummary:
    has_pull, values_found = np.isfinite(errors + truth), values[np.isfinite(values)]
    pulls = (values[has_pull] - truth) / errors[has_pull]
    if len(pulls) < 2:
        moments = (values_found.mean(), values_found.std(ddof=1)) if len(values_found) > 1 else (nan, nan)
        return PullSummary(name, float(truth), float(moments[0]), float(moments[1]), toys=len(pulls))
    root, width = sqrt(len(pulls)), float(pulls.std(ddof=1))
    return PullSummary(
        name=name,
        truth=float(truth),
        mean=float(values_found.mean()),
        spread=float(values_found.std(ddof=1)),
        mean_error=float(errors[has_pull].mean()),
        pull_mean=float(pulls.mean()),
        pull_mean_error=width / root,
        pull_width=width,
        pull_width_error=float(((pulls - pulls.mean()) ** 2).std() / (2 * width * root)) if width else 0.0,
        toys=len(pulls),
    )
