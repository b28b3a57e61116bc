"""Whether two engines' answers to one question are the same, within what each can tell."""

from collections.abc import Iterator
from math import hypot, isnan
from typing import Any, NamedTuple

import numpy as np

from rooflow.results import (
    CLs,
    CLsScan,
    Fit,
    HypothesisTest,
    Interval,
    Limit,
    Posterior,
    ProfileScan,
    Significance,
)
from rooflow.results.base import Result, edge_names

_CLOSE = 3e-3  # relative, for the numbers that have no Monte Carlo error
_ERRORS = 4.0  # of the difference, for those that have
_FITTED = 0.01  # of an error, for a parameter's value and for that error
_TIE = 2e-3  # beyond what either engine leaves in a statistic
_SHARES = (0.025, 0.16, 0.5, 0.84, 0.975)


class Number(NamedTuple):
    """``scale`` is what its precision refers to, and ``error`` that of toys or of sampling."""

    name: str
    value: float | None
    scale: float | None
    error: float | None = None


def disagreement(newton: Result, other: Result) -> str | None:
    """The first number of ``other`` that is not Newton's, with both values."""
    for ours, theirs in zip(_numbers(newton, newton), _numbers(other, newton), strict=False):
        if ours.value is None or theirs.value is None or ours.value == theirs.value:
            continue
        if isnan(ours.value) and isnan(theirs.value):
            continue
        slack = _CLOSE * abs(ours.scale or 0.0) + _ERRORS * hypot(ours.error or 0.0, theirs.error or 0.0)
        if not abs(ours.value - theirs.value) <= slack < np.inf:
            return f"{theirs.value:.6g} for {ours.name}, where Newton gives {ours.value:.6g}"
    return None


def _band(name: str, result: CLs | Limit) -> Iterator[Number]:
    places = edge_names(result.quantiles if isinstance(result, Limit) else None)
    for i, edge in enumerate(result.expected or ()):
        error = result.expected_error and result.expected_error[i]
        yield Number(f"the expected {name} at {places[i]}", edge, edge, error)


def _tail(name: str, result: Any, value: float | None, error: float | None) -> Iterator[Number]:
    """A probability, of which toys may give a mere bound; and with toys, their statistic on the data."""
    yield Number(name, value, value, value if result.is_bound else error)
    if result.toys and result.statistic is not None:
        yield Number("the statistic", result.statistic, max(abs(result.statistic), 1.0))


def _toy_tails(result: CLs, newton: CLs) -> Iterator[Number]:
    """They stand for the band, whose edges jump by more than their errors where toys tie."""
    for share in _SHARES if newton.alt_toys else ():
        assert newton.alt_toys
        cut = newton.alt_toys.quantile(share) - _TIE
        for name, toys in (("signal", result.null_toys), ("background", result.alt_toys)):
            if toys:
                tail, error = toys.tail(cut)
                yield Number(f"the share of {name} toys above {cut:.3g}", tail, 0.0, error)


def _numbers(result: Result, newton: Any) -> Iterator[Number]:
    match result:
        case Fit():
            for name, error in result.errors.items():
                yield Number(repr(name), result.values[name], error * _FITTED / _CLOSE)
                yield Number(f"the error of {name!r}", error, error * _FITTED / _CLOSE)
        case Significance():
            yield from _tail("the p-value", result, result.p_value, result.p_value_error)
            expected = result.expected_z
            yield Number("the expected Z", expected, max(expected or 0.0, 0.3), result.expected_z_error)
        case HypothesisTest():
            yield from _tail("the p-value", result, result.p_value, result.p_value_error)
        case CLs():
            yield from _tail(f"CLs at {result.value:g}", result, result.observed, result.observed_error)
            yield from (
                _toy_tails(result, newton) if result.toys else _band(f"CLs at {result.value:g}", result)
            )
        case CLsScan():
            yield from (number for point in result.points for number in _numbers(point, None))
        case Limit():
            yield Number("the limit", result.observed, result.observed, result.observed_error)
            yield from _band("limit", result)
        case Interval():
            yield Number("the lower edge", result.lower, result.upper - result.lower, result.lower_error)
            yield Number("the upper edge", result.upper, result.upper - result.lower, result.upper_error)
        case ProfileScan():
            yield from (Number("-2 ln lambda", value, max(value, 1.0)) for value in result.statistic.ravel())
        case Posterior():
            quantiles = result.quantile(_SHARES)
            noise = 0.01 * (quantiles[-1] - quantiles[0]) if result.samples else None
            for share, value in zip(_SHARES, quantiles, strict=True):
                yield Number(f"the {share:.1%} quantile", value, quantiles[-1] - quantiles[0], noise)
