"""Integration over a few nuisance parameters by adaptive Gauss-Hermite rules (Naylor and Smith).

Bounded parameters are mapped onto the whole line. A product rule is then centred on the moments
that the previous one found, and its order is raised until the integral settles.
"""

from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from rooflow._types import Array
from rooflow.engines.protocol import Minimum
from rooflow.errors import FitError

type Heights = Callable[[Array], Array]
"""The NLL at each row of points."""

_ORDERS = (4, 5, 7, 10, 15, 22, 32, 48, 72, 108)
_MOST_NODES = 300_000
_TOLERANCE = 3e-4  # of the largest integral
_OUT_OF_REACH = 6  # sigma, beyond which a bound needs no mapping


@cache
def _rule(order: int, dimensions: int) -> tuple[Array, Array]:
    """Nodes, and the logarithms of weights that integrate a plain function."""
    nodes, weights = hermegauss(order)
    index = np.array(list(product(range(order), repeat=dimensions)))
    return nodes[index], (np.log(weights) + nodes**2 / 2)[index].sum(axis=1)


class _Integral:
    def __init__(self, nll: Heights, covariance: Array, fit: Minimum, lower: Array, upper: Array) -> None:
        self._nll, self._point, self._floating = nll, fit.values, lower < upper
        x, sigma = fit.values[self._floating], np.sqrt(np.diag(covariance))
        self._lower, self._upper = lower[self._floating], upper[self._floating]
        self._from_below, self._from_above = (
            x - self._lower < _OUT_OF_REACH * sigma,
            self._upper - x < _OUT_OF_REACH * sigma,
        )
        below = np.where(self._from_below, x - self._lower + sigma, 1.0)
        above = np.where(self._from_above, self._upper - x + sigma, 1.0)
        mapped = self._from_below | self._from_above
        self._centre = np.where(mapped, np.log(below / above), x)
        slope = np.where(mapped, self._from_below / below + self._from_above / above, 1.0)
        self._factor = np.linalg.cholesky(covariance * np.outer(slope, slope))

    def _unmap(self, y: Array) -> tuple[Array, Array]:
        """The parameters, and ln of the Jacobian."""
        x, log_jacobian = y.copy(), np.zeros(len(y))
        for i in np.flatnonzero(self._from_below | self._from_above):
            column, low, high = np.clip(y[:, i], -300, 300), self._lower[i], self._upper[i]
            if self._from_below[i] and self._from_above[i]:
                x[:, i] = low + (high - low) / (1 + np.exp(-column))
                log_jacobian += np.log(high - low) + column - 2 * np.logaddexp(0, column)
            elif self._from_below[i]:
                x[:, i], log_jacobian = low + np.exp(column), log_jacobian + column
            else:
                x[:, i], log_jacobian = high - np.exp(-column), log_jacobian - column
        return x, np.where(((x >= self._lower) & (x <= self._upper)).all(axis=1), log_jacobian, -np.inf)

    def improve(self, order: int) -> float:
        """ln of the integral by a rule of this order, which also updates the moments."""
        nodes, log_weights = _rule(order, len(self._centre))
        y = self._centre + nodes @ self._factor.T
        points = np.tile(self._point, (len(y), 1))
        points[:, self._floating], log_jacobian = self._unmap(y)
        terms = log_weights + log_jacobian - self._nll(points)
        if (largest := terms.max()) == -np.inf:
            return -np.inf
        weights = np.exp(terms - largest)
        log_integral = largest + np.log(weights.sum()) + np.log(np.diag(self._factor)).sum()
        weights /= weights.sum()
        self._centre = weights @ y
        spread = y - self._centre
        # A coarse rule can see a peak as a single point, so the width shrinks only gradually.
        self._factor = np.linalg.cholesky(
            0.95 * (spread.T * weights) @ spread + 0.05 * self._factor @ self._factor.T
        )
        return float(log_integral)


def integrate_nuisances(
    nll: Heights, spread: Callable[[Array], Array], profile: list[Minimum], lower: Array, upper: Array
) -> Array:
    """ln of the likelihood's integral over the parameters with lower < upper, around each fit.

    ``spread`` guesses their covariance at a point.
    """
    result, dimensions = -np.array([fit.nll for fit in profile]), int((lower < upper).sum())
    if not dimensions:
        return result
    pending = {
        i: _Integral(nll, spread(fit.values), fit, lower, upper)
        for i, fit in enumerate(profile)
        if fit.nll < np.inf
    }
    for order in _ORDERS:
        if order**dimensions > _MOST_NODES:
            break
        previous = result.copy()
        for i, integral in pending.items():
            result[i] = integral.improve(order)
        if order > _ORDERS[1]:
            # Tails are held to their own scale too, since a long one can hold much probability.
            peak = result.max()
            change = np.abs(np.exp(result - peak) - np.exp(previous - peak))
            allowed = _TOLERANCE * np.sqrt(np.exp(result - peak) + 1e-10)
            pending = {i: integral for i, integral in pending.items() if change[i] > allowed[i]}
            if not pending:
                return result
    raise FitError("the integral over the nuisance parameters did not converge")
