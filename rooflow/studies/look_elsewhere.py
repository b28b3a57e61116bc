"""The global significance of the largest excess among many signal hypotheses."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from math import exp, inf, nan, sqrt
from typing import Any, NamedTuple

import numpy as np

from rooflow import _arguments as check
from rooflow._types import Array, FilePath
from rooflow.engines.protocol import Data, Engine
from rooflow.engines.selection import EngineName, check_model
from rooflow.engines.stops import at_bound, watching
from rooflow.errors import FitError, ModelError, naming
from rooflow.model import Model
from rooflow.results.toy_studies import GlobalSignificance, LocalTest
from rooflow.runners.base import Runner, about, beyond_bound, bound_notes, fit_to_data
from rooflow.runners.tail_formulas import log_tail
from rooflow.runners.toy_scheduler import ToyScheduler, check_toys, toy_counts, toy_notes
from rooflow.runners.toy_tails import PValue
from rooflow.spec import BinnedSpec
from rooflow.spec.comparison import departure
from rooflow.studies.rescaling import with_signal

_TIE = 1e-3
_LOW_LEVEL = 1.0  # of q0, where upcrossings are many and yet a step of the scan apart


class _Hypothesis(NamedTuple):
    """Engines with the same bins and constraints read each other's data."""

    name: str
    engine: Engine
    poi: str
    fixed: dict[str, float]


def global_significance(
    model: Model,
    signals: Mapping[str, Any] | None = None,
    *,
    scan: Mapping[str, Any] | None = None,
    toys: int = 1000,
    seed: int = 0,
    poi: str | None = None,
    engine: EngineName = "auto",
    workers: int | None = None,
    executor: Any = None,
    checkpoint: FilePath | None = None,
) -> GlobalSignificance:
    """Correct the largest excess for the look-elsewhere effect, with background-only toys.

    Each toy is tested against every hypothesis, and its largest q0 is compared with the data's.

    Parameters
    ----------
    model
        The model with its data, none of which may be blind.
    signals
        For a binned model, the hypotheses by name: signal yields as `grid` takes them, or whole
        models with the same background and data.
    scan
        Instead of ``signals``, values for parameters of the signal that have no constraint, such as
        ``{"mass": [120, 121, 122]}``. Several parameters make a grid.
    toys
        The number of background-only toys.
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
    GlobalSignificance
        The asymptotic local significance of each hypothesis, and the global one of the largest excess.

    Examples
    --------
    >>> from rooflow import counting
    >>> model = counting(observed=[31, 19], signal=[1, 1], backgrounds=[20, 20])
    >>> result = global_significance(model, {"low": [5, 0], "high": [0, 5]}, toys=100, seed=1, workers=1)
    >>> result.largest, round(result.local_z, 1), result.z < result.local_z
    ('low', 2.3, True)
    """
    check_model(model)
    toys = check_toys(toys)
    if (signals is None) == (scan is None):
        raise ModelError(
            "give the hypotheses either as signals= or as scan=, such as scan={'mass': [120, 125]}"
        )
    given = scan if signals is None else signals
    if not (isinstance(given, Mapping) and given):
        raise ModelError(f"the hypotheses are {str(given)[:60]}; give a mapping of names to values")
    axes: dict[str, list[float]] = {}
    if signals is None:
        runners = [Runner(model, engine=engine, poi=poi)]
        axes = {
            name: np.unique(check.numbers(f"the scan of {name!r}", values)).tolist()
            for name, values in given.items()
        }
        if runners[0].poi.name in axes:
            raise ModelError(
                f"{runners[0].poi.name!r} is the POI; scan a parameter of the signal, such as its mass"
            )
        places = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
        names = [", ".join(f"{name} = {value:g}" for name, value in place.items()) for place in places]
        hypotheses = [
            _Hypothesis(n, runners[0].engine, runners[0].poi.name, p)
            for n, p in zip(names, places, strict=True)
        ]
    else:
        runners = [Runner(each, engine=engine, poi=poi) for each in _aligned(model, signals)]
        hypotheses = [
            _Hypothesis(str(n), r.engine, r.poi.name, {}) for n, r in zip(signals, runners, strict=True)
        ]
    first = hypotheses[0]
    if first.engine.blind:
        raise ModelError("blind channels have no excess to judge; unblind them first")
    scheduler = ToyScheduler(
        first.engine, seed=seed, workers=workers, executor=executor, checkpoint=checkpoint
    )
    null = fit_to_data(first.engine, first.fixed | {first.poi: 0.0})
    if null.nll == inf:
        raise ModelError(
            "the background alone cannot give these data, so it gives no toys like them; add a background"
        )
    _require_one_background(hypotheses, null.values)

    with watching() as stops:
        observed, estimates = _tested(hypotheses, first.engine.observed, null.values)
    for hypothesis, statistic, estimate in zip(hypotheses, observed, estimates, strict=True):
        parameter = hypothesis.engine.parameters[hypothesis.engine.position(hypothesis.poi)]
        if np.isnan(statistic):
            raise FitError(f"the fit of {hypothesis.name!r} to the data failed; leave that hypothesis out")
        if at_bound(parameter, estimate) == parameter.upper:
            raise beyond_bound(f"the best fit for {hypothesis.name!r}", parameter.name, parameter.upper)
    analyse = partial(_largest_and_upcrossings, hypotheses, null.values)
    likelihoods, pois = [(h.engine, h.fixed) for h in hypotheses], [h.poi for h in hypotheses]
    thrown = scheduler.study(
        "elsewhere", toys, null.values, analyse, columns=2, likelihoods=likelihoods, settings=pois
    )
    maxima, upcrossings = thrown.distribution(_TIE), thrown.rows()[:, 1]

    local = tuple(
        LocalTest(h.name, float(best), sqrt(q), exp(log_tail(sqrt(q))))
        for h, q, best in zip(hypotheses, observed, estimates, strict=True)
    )
    largest, along_one = max(local, key=lambda test: test.z), len(axes) == 1
    p_value = PValue.of(maxima, largest.z**2)
    notes = *bound_notes(stops), *toy_notes([thrown]), *p_value.notes
    extrapolated = extrapolated_error = None
    if along_one and largest.z > 2:
        decay = exp((_LOW_LEVEL - largest.z**2) / 2)
        extrapolated = min(largest.p_value + float(upcrossings.mean()) * decay, 1.0)
        extrapolated_error = float(upcrossings.std(ddof=1)) / sqrt(len(upcrossings)) * decay
    return GlobalSignificance(
        poi=first.poi,
        hypotheses=local,
        largest=largest.name,
        local_z=largest.z,
        local_p_value=largest.p_value,
        **p_value.significance(),
        trials_factor=p_value.value / largest.p_value if largest.p_value and not p_value.is_bound else None,
        extrapolated_p_value=extrapolated,
        extrapolated_p_value_error=extrapolated_error,
        parameter=next(iter(axes)) if along_one else None,
        values=tuple(*axes.values()) if along_one else None,
        **toy_counts([thrown]),
        seed=scheduler.seed,
        null_toys=maxima,
        **about("toys", first.engine, *(note for r in runners for note in r.notes), *notes),
    )


def _aligned(model: Model, signals: Mapping[str, Any]) -> list[Model]:
    """A model for each signal, all with the same parameters, so that one toy serves them all."""
    specs: list[BinnedSpec] = []
    for name, signal in signals.items():
        with naming(f"signal {name!r}"):
            own = signal if isinstance(signal, Model) else with_signal(model, signal)
            spec = own.require_spec("this needs a binned model, but {}; use scan= for a parametric one")
        if _observations(spec) != _observations(model.spec):
            raise ModelError(f"signal {name!r} is another model: its data are not the model's; give it those")
        specs.append(spec)
    every = {parameter.name: parameter for spec in reversed(specs) for parameter in spec.parameters}
    models = []
    for name, spec in zip(signals, specs, strict=True):
        mine = {parameter.name: parameter for parameter in spec.parameters}
        for differing in (p.name for p in mine.values() if p.constraint != every[p.name].constraint):
            raise ModelError(
                f"signal {name!r} constrains {differing!r} unlike another signal; rename it in one"
            )
        parameters = (
            mine.get(p.name) or replace(p, fixed=p.fixed or p.constraint is None) for p in every.values()
        )
        models.append(Model(replace(spec, parameters=tuple(parameters))))
    return models


def _observations(spec: BinnedSpec | None) -> dict[str, list[float]]:
    return {c.name: c.observed.tolist() for c in spec.channels} if spec else {}


def _require_one_background(hypotheses: list[_Hypothesis], null: Array) -> None:
    """Refuse unless all hypotheses are one likelihood where the POI is 0, on the data and on a toy."""
    first = hypotheses[0]
    toy, reference = first.engine.generate(null, 1), None
    for name, engine, poi, fixed in hypotheses:
        point = engine.point(fixed | {poi: 0.0}, null)[None]
        is_alike = engine.name == first.engine.name and (
            engine is first.engine
            or engine.frame(engine.observed).equals(first.engine.frame(first.engine.observed))
        )
        if is_alike:
            nlls = np.array([engine.nll(data, point)[0] for data in (first.engine.observed, toy)])
            reference = nlls if reference is None else reference
            is_alike = not departure(np.append(nlls, 0), np.append(reference, 0))  # not even by a constant
        if not is_alike:
            raise ModelError(
                f"without signal, {name!r} is another model than {first.name!r}; all must share their "
                "data and background, and a scanned parameter must have no constraint"
            )


def _tested(hypotheses: list[_Hypothesis], data: Data, start: Array) -> tuple[Array, Array]:
    """q0 and the fitted POI for each hypothesis. They share the background-only fit."""
    first = hypotheses[0]
    null = first.engine.fit(data, fixed=first.fixed | {first.poi: 0.0}, start=start)
    statistics, estimates = np.full((2, len(hypotheses)), nan)
    for index, (_, engine, poi, fixed) in enumerate(hypotheses if null.converged else ()):
        place = engine.position(poi)
        fit = engine.fit(
            data, fixed=fixed, bounds={poi: (0.0, engine.parameters[place].upper)}, start=null.values
        )
        if fit.converged:
            statistics[index], estimates[index] = max(2 * (null.nll - fit.nll), 0.0), fit.values[place]
    return statistics, estimates


def _largest_and_upcrossings(hypotheses: list[_Hypothesis], null: Array, toy: Data) -> tuple[float, int]:
    """A toy's largest q0, and how often q0 rises through the low level."""
    statistics = _tested(hypotheses, toy, null)[0]
    return statistics.max(), int(((statistics[:-1] < _LOW_LEVEL) & (statistics[1:] >= _LOW_LEVEL)).sum())
