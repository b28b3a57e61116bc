"""Whether the asymptotic formulas hold for a model."""

from math import inf, sqrt
from typing import Any

from rooflow import _arguments as check
from rooflow._types import FilePath
from rooflow.engines.selection import EngineName
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.results import ToyDistribution
from rooflow.results.toy_studies import AsymptoticsCheck, Check, Verdict
from rooflow.runners.asymptotic import Asymptotic
from rooflow.runners.frequentist import Frequentist
from rooflow.runners.tail_formulas import z_with_error
from rooflow.runners.toy_tails import ENOUGH_BEYOND

_CERTAIN = 2  # Monte Carlo errors between a difference and the tolerance


def check_asymptotics(
    model: Model,
    *,
    toys: int = 10_000,
    tolerance: float = 0.1,
    cl: float = 0.95,
    seed: int = 0,
    poi: str | None = None,
    engine: EngineName = "auto",
    workers: int | None = None,
    executor: Any = None,
    checkpoint: FilePath | None = None,
) -> AsymptoticsCheck:
    """Check the asymptotic formulas against toys, for the observed and expected limit and a significance.

    The formulas hold if every difference is within the tolerance by two Monte Carlo errors, and do not if one
    is beyond it by as much. Otherwise more toys are needed. The significance is the data's if that is above 2
    and the toys resolve it, and otherwise that of a toy near 2.

    Parameters
    ----------
    model
        The model, with its data.
    toys
        The number of toys for each hypothesis and each tested point.
    tolerance
        The relative difference between formulas and toys that is still acceptable.
    cl
        The confidence level of the limits.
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
    AsymptoticsCheck
        Its ``verdict`` is ``"hold"``, ``"do not hold"`` or ``"undecided"``, and ``checks`` has the numbers.

    Examples
    --------
    >>> from rooflow import counting
    >>> check_asymptotics(counting(observed=0, signal=1, backgrounds=0.1), workers=1).verdict
    'do not hold'
    """
    tolerance = check.fraction("the tolerance", tolerance)
    common = dict[str, Any](engine=engine, poi=poi)
    formulas = Asymptotic(model, **common)
    thrown = Frequentist(
        model, toys=toys, seed=seed, workers=workers, executor=executor, checkpoint=checkpoint, **common
    )
    limit, toy_limit, discovery = formulas.upper_limit(cl), thrown.upper_limit(cl), thrown.significance()
    assert limit.expected
    assert toy_limit.expected
    assert toy_limit.expected_error
    assert discovery.null_toys
    numbers = [
        ("observed limit", limit.observed, toy_limit.observed, toy_limit.observed_error),
        ("expected limit", limit.expected.median, toy_limit.expected.median, toy_limit.expected_error.median),
    ]
    notes = [*toy_limit.notes]
    if discovery.failed:
        notes.append(f"{discovery.failed} of the significance's {discovery.toys} toys failed")
    observed_z = None if discovery.statistic is None else sqrt(discovery.statistic)
    if tested := _significance(discovery.null_toys, observed_z):
        numbers.append(tested)
    if observed_z and observed_z > 2 and not (tested and tested[1] == observed_z):
        notes.append(f"the observed Z of {observed_z:.3g} is beyond what these toys can check")
    checks = tuple(
        _check(quantity, asymptotic, toy, error or 0.0, tolerance)
        for quantity, asymptotic, toy, error in numbers
        if asymptotic is not None and toy is not None and 0 < toy < inf
    )
    if not checks:
        raise ModelError(
            "the model has no finite limit to compare; constrain the parameters that hide the signal"
        )
    verdicts, worst = (
        {each.verdict for each in checks},
        max(checks, key=lambda each: abs(each.difference)),
    )
    order: tuple[Verdict, ...] = ("do not hold", "undecided", "hold")
    return AsymptoticsCheck(
        poi=limit.poi,
        verdict=next(verdict for verdict in order if verdict in verdicts),
        difference=worst.difference,
        difference_error=worst.difference_error,
        tolerance=tolerance,
        checks=checks,
        toys=(toy_limit.toys or 0) + (discovery.toys or 0),
        failed=(toy_limit.failed or 0) + (discovery.failed or 0),
        seed=int(seed),
        method="toys",
        engine=limit.engine,
        source=", ".join(dict.fromkeys(each.source for each in (limit, toy_limit, discovery))),
        notes=tuple(notes),
    )


def _significance(null: ToyDistribution, observed: float | None) -> tuple[str, float, float, float] | None:
    """Z by both methods: the data's if it is an excess that toys resolve, else that of a toy near 2 sigma."""
    if observed is not None and observed > 2 and null.beyond(observed**2) >= ENOUGH_BEYOND:
        name, z = "observed Z", observed
    else:
        # Counts are discrete, so only a value that some data set gives is a fair test.
        reached = null.values[null.values >= 4]
        if not len(reached) or null.beyond(reached[0]) < ENOUGH_BEYOND or reached[0] == inf:
            return None
        name, z = "Z of a small excess", sqrt(reached[0])
    return name, z, *z_with_error(*null.tail(z**2))


def _check(quantity: str, asymptotic: float, toy: float, error: float, tolerance: float) -> Check:
    difference, spread = asymptotic / toy - 1, asymptotic * error / toy**2
    margin = abs(difference) - tolerance
    verdict: Verdict = (
        "undecided" if abs(margin) < _CERTAIN * spread else "hold" if margin <= 0 else "do not hold"
    )
    return Check(quantity, asymptotic, toy, error, difference, spread, verdict)
