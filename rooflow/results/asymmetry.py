"""The asymmetry between two slices of a projection."""

from dataclasses import dataclass, field
from math import erfc, sqrt
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.results.base import NOT_IN_JSON, Result, data_frame
from rooflow.results.panel import Panel
from rooflow.results.yields import Prediction

_TAIL = erfc(1 / sqrt(2)) / 2  # beyond one sigma


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Asymmetry(Result):
    """The asymmetry (N1 - N2) / (N1 + N2) between two slices, as `Projection.asymmetry` returns it.

    Attributes
    ----------
    states
        The names of the states that have N1 and N2 events.
    edges
        The edges of the bins.
    observed
        The asymmetry of the data in each bin. It is NaN in a bin without events, as are ``lower``, ``upper``
        and ``pulls``.
    lower, upper
        The ends of the 68.3% interval around ``observed``.
    expected, expected_errors
        The asymmetry of the fitted model in each bin, and its error.
    pulls
        How far the data lie above the fit in each bin, in standard deviations.
    x
        The values of the observable at which the curve is given.
    curve, curve_errors
        The asymmetry of the fitted model at ``x``, and its error.
    panel
        The projection of the first state, which has the observable's name, title and unit.

    Examples
    --------
    >>> import rooflow as rf
    >>> data = {"x": [0.5] * 40, "charge": ["plus"] * 30 + ["minus"] * 10}
    >>> terms = "plus=ExtendPdf(Uniform::flat(x[0,1]), p[9,0,99]), minus=ExtendPdf(flat, m[9,0,99])"
    >>> model = rf.parametric(f"SIMUL::model(charge[plus,minus], {terms})", data=data)
    >>> asymmetry = rf.projection(model, bins=1, slices="charge").asymmetry("plus", "minus")
    >>> asymmetry.observed.tolist(), asymmetry.expected.round(2).tolist()
    ([0.5], [0.5])
    """

    states: tuple[str, str]
    edges: Array
    observed: Array
    lower: Array
    upper: Array
    expected: Array
    expected_errors: Array
    pulls: Array
    x: Array
    curve: Array
    curve_errors: Array
    panel: Panel = field(metadata=NOT_IN_JSON)

    def title(self) -> str:
        return f"Asymmetry of {self.states[0]} and {self.states[1]} along {self.panel.observable}"

    def to_pandas(self) -> Any:
        """A row for each bin."""
        bins = {"low": self.edges[:-1], "high": self.edges[1:]}
        data = {"observed": self.observed, "lower": self.lower, "upper": self.upper}
        fit = {"expected": self.expected, "expected_error": self.expected_errors, "pull": self.pulls}
        return data_frame(bins | data | fit)


def asymmetry_of(first: Panel, second: Panel, origin: Result) -> Asymmetry:
    """Of two panels of the ``origin`` that share their bins and points."""
    bins, sizes = len(first.expected), first.observed + second.observed
    with np.errstate(divide="ignore", invalid="ignore"):
        values, errors = _predicted(first.prediction, second.prediction)
        observed = np.where(sizes > 0, (first.observed - second.observed) / sizes, np.nan)
        if first.variances is None and second.variances is None:
            lower, upper, pulls = _binomial(first.observed, second.observed, values[:bins])
        else:
            lower, upper, pulls = _weighted(first, second, observed, values[:bins])
    lower, upper, pulls = np.where(sizes > 0, [lower, upper, pulls], np.nan)
    return Asymmetry(
        states=(str(first.category), str(second.category)), edges=first.edges, observed=observed, lower=lower,
        upper=upper, expected=values[:bins], expected_errors=errors[:bins], pulls=pulls, x=first.x,
        curve=values[bins:], curve_errors=errors[bins:], panel=first, method=origin.method,
        engine=origin.engine, notes=origin.notes,
    )  # fmt: skip


def _predicted(first: Prediction, second: Prediction) -> tuple[Array, Array]:
    """The asymmetry of each row, and its error."""
    sizes = first.values + second.values
    by_first, by_second = (2 * (own.values / sizes / sizes)[:, None] for own in (second, first))
    derivatives, unmeasured = (
        (one.multiply(by_first) - other.multiply(by_second)).tocsr()
        for one, other in ((first.derivatives, second.derivatives), (first.unmeasured, second.unmeasured))
    )
    ratio = Prediction((first.values - second.values) / sizes, derivatives, first.covariance, unmeasured)
    return ratio.sums(np.arange(len(sizes))[:, None])


def _binomial(first: Array, second: Array, expected: Array) -> tuple[Array, Array, Array]:
    """The ends of Clopper and Pearson's interval, and the signed root of the deviance."""
    from scipy.special import betaincinv, rel_entr

    lower = np.where(first > 0, betaincinv(first, second + 1, _TAIL), 0.0)
    upper = np.where(second > 0, betaincinv(first + 1, second, 1 - _TAIL), 1.0)
    means = (first + second) * (1 + expected) / 2, (first + second) * (1 - expected) / 2
    deviances = 2 * (rel_entr(first, means[0]) + rel_entr(second, means[1]))
    return 2 * lower - 1, 2 * upper - 1, np.sign(first - means[0]) * np.sqrt(np.maximum(deviances, 0))


def _weighted(first: Panel, second: Panel, observed: Array, expected: Array) -> tuple[Array, Array, Array]:
    """As `_binomial`, to first order. Where a state is empty that gives no error, so effective counts do."""
    one, other = (own.observed if own.variances is None else own.variances for own in (first, second))
    sizes = first.observed + second.observed
    errors = 2 * np.sqrt(second.observed**2 * one + first.observed**2 * other) / sizes**2
    scale = sizes / (one + other)
    effective = _binomial(first.observed * scale, second.observed * scale, expected)
    linear = observed - errors, observed + errors, (observed - expected) / errors
    lower, upper, pulls = np.where((one > 0) & (other > 0), linear, effective)
    return lower, upper, pulls
