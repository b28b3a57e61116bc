"""What a fit must add where its parameters enter non-linearly: errors that hold, and the other minima."""

from collections.abc import Mapping
from math import isfinite, nan

import numpy as np

from rooflow.engines.protocol import Engine, Minimum
from rooflow.errors import FitError, ModelError
from rooflow.results.covariance import Covariance
from rooflow.runners.profile import Profile

_RIVAL = 4.0  # two sigma in -2 ln lambda, within which another minimum is reported
_OTHER_MINIMUM = 1e-3
_MOST_RIVALS = 4
_MOST_CHECKED = 8


def checked_covariance(
    engine: Engine, best: Minimum, fixed: Mapping[str, float], *, moves: int = 3
) -> tuple[Minimum, Covariance, tuple[str, ...]]:
    """The fit, or a deeper one that a profile has met; its covariance; and notes.

    That is the inverse Hessian, with the profile's error wherever that is far from the parabola's.
    """
    covariance, notes = engine.covariance(engine.observed, best.values, fixed=fixed), []
    for name in [] if engine.weighted else engine.doubtful_errors(fixed)[:_MOST_CHECKED]:
        place = engine.position(name)
        error = float(np.sqrt(covariance.variances[place]))
        profile = Profile(engine, engine.observed, name, best=best, held=fixed)
        try:
            corrected = profile.corrected_error(error)
        except FitError:
            notes.append(f"the error of {name!r} could not be checked against its profile")
            continue
        if moves and profile.best.nll < best.nll - _OTHER_MINIMUM:
            return checked_covariance(engine, profile.best, fixed, moves=moves - 1)
        if corrected is not None:
            covariance = covariance.with_error(place, corrected)
            notes.append(
                f"the profile of {name!r} is no parabola: its error is the mean distance to the 1 sigma edges"
            )
    return best, covariance, (*notes, *_other_minima(engine, best, fixed, covariance))


def _other_minima(
    engine: Engine, best: Minimum, fixed: Mapping[str, float], covariance: Covariance
) -> list[str]:
    """Notes on the minima that are nearly as deep, and that the errors do not show."""
    if not (searched := engine.nonlinear(fixed)):
        return []
    pois = [name for name in engine.pois if name in engine.positions and name not in fixed]
    names = list(dict.fromkeys([*pois, *searched]))
    places = [engine.position(name) for name in names]
    seen, reach, notes = [best.values[places]], np.nan_to_num(np.sqrt(covariance.variances[places])), []
    for other in engine.minima(engine.observed, best, fixed=fixed):
        rise, values = max(2 * (other.nll - best.nll), 0.0), other.values[places]
        if rise < _RIVAL and all((np.abs(values - known) > 0.5 * reach + 1e-9).any() for known in seen):
            seen.append(values)
            where = ", ".join(f"{name} = {value:.4g}" for name, value in zip(names, values, strict=True))
            notes.append(f"the likelihood also has a minimum at {where} (-2 ln lambda = {rise:.2f})")
    return notes[:_MOST_RIVALS]


def profile_errors(
    engine: Engine, best: Minimum, name: str, error: float, fixed: Mapping[str, float] | None = None
) -> tuple[tuple[float, float], str | None]:
    """The shifts down and up at which -2 ln lambda reaches 1, as MINOS gives them; and a note."""
    if engine.weighted:
        raise ModelError(
            "weighted events have no profile errors; use the fit's own, or ProfileLikelihood.interval"
        )
    profile = Profile(engine, engine.observed, name, best=best, held=fixed)
    try:
        shifts = profile.errors(error)
    except FitError:
        return (nan, nan), f"a fit for the errors of {name!r} failed"
    if profile.best.nll < best.nll - 1e-3:
        raise FitError(
            f"the profile of {name!r} has a deeper minimum at {profile.estimate:g}; start it there"
        )
    ends = zip(shifts, profile.bounds, strict=True)
    down, up = (bound - profile.estimate if shift is None else shift for shift, bound in ends)
    ending = "ends at its bound" if isfinite(up - down) else "has no end"
    return (down, up), f"the interval of {name!r} {ending}" if None in shifts else None
