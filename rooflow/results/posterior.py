"""The marginal posterior of one parameter."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.results.base import NOT_IN_JSON, Result, data_frame
from rooflow.results.rounding import figure


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Posterior(Result):
    """The marginal posterior of the POI, as `rooflow.Bayesian.posterior` returns it.

    Attributes
    ----------
    poi
        The name of the parameter of interest.
    prior
        The name of its prior.
    edges
        The rising values of the POI at which the posterior is tabulated.
    cumulative
        The probability below each of ``edges``.
    samples
        The number of samples in the Markov chains, or None if the posterior was integrated.
    r_hat
        The Gelman-Rubin statistic of those chains, which is near 1 if they agree; None without chains.
    ridges
        The values of the POI that separate the posterior's peaks, if it has several.

    Examples
    --------
    >>> import rooflow as rf
    >>> posterior = rf.Bayesian(rf.counting(observed=4, signal=1)).posterior()
    >>> round(posterior.mode), [round(edge, 1) for edge in posterior.central(0.9)]
    (4, [2.0, 9.2])
    """

    poi: str
    prior: str
    edges: Array = field(metadata=NOT_IN_JSON)
    cumulative: Array = field(metadata=NOT_IN_JSON)
    samples: int | None = None
    r_hat: float | None = None
    ridges: tuple[float, ...] = ()

    def quantile(self, probability: ArrayLike) -> Any:
        """Find the value of the POI below which the posterior holds a given probability.

        Parameters
        ----------
        probability
            A number from 0 to 1, or an array of them.

        Returns
        -------
        float or array
            The value for each probability.
        """
        wanted = check.numbers("the probability", np.ravel(probability))
        if not ((wanted >= 0) & (wanted <= 1)).all():
            raise check.refused("the probability", probability, "numbers from 0 to 1, such as 0.95")
        return self._at(np.asarray(probability, float))

    def _at(self, probability: Any) -> Any:
        return np.interp(probability, self.cumulative, self.edges)

    @property
    def mode(self) -> float:
        """Where the density is highest; for a sampled posterior, the middle of its densest fifth."""
        lower, upper = self.shortest(0.2 if self.samples else 0.002)
        return lower if lower == self.edges[0] else (lower + upper) / 2

    def central(self, cl: float) -> tuple[float, float]:
        """Find the interval that leaves equal probability on both sides.

        Parameters
        ----------
        cl
            The probability that the interval holds.

        Returns
        -------
        tuple of float
            Its lower and upper edge.
        """
        cl = check.fraction("cl", cl)
        return float(self.quantile((1 - cl) / 2)), float(self.quantile((1 + cl) / 2))

    def shortest(self, cl: float) -> tuple[float, float]:
        """Find the shortest single interval that holds a given probability.

        Parameters
        ----------
        cl
            The probability that the interval holds.

        Returns
        -------
        tuple of float
            Its lower and upper edge. For a posterior with several peaks, see `pieces`.
        """
        return self._shortest_within(0.0, 1.0, check.fraction("cl", cl))

    def _shortest_within(self, start: float, end: float, probability: float) -> tuple[float, float]:
        """``start`` and ``end`` are cumulative probabilities."""
        margin = 1e-12 if start else 0.0  # steps over a gap, in which the cumulative is flat
        below = np.linspace(start + margin, max(end - probability - margin, start + margin), 20_001)
        lower, upper = self._at(below), self._at(below + probability)
        lower[0] = lower[0] if start else self.edges[0]
        best = np.argmin(upper - lower)
        return float(lower[best]), float(upper[best])

    def pieces(self, cl: float) -> tuple[tuple[float, float], ...]:
        """Find the stretches of highest density that together hold a given probability.

        Parameters
        ----------
        cl
            The probability that they hold.

        Returns
        -------
        tuple
            The (lower, upper) edges of each stretch in rising order, with at most one for each peak.
        """
        cl = check.fraction("cl", cl)
        if not self.ridges:
            return (self.shortest(cl),)
        cuts = np.searchsorted(self.edges, self.ridges)
        peaks = list(zip(np.split(self.edges, cuts), np.split(self.cumulative, cuts), strict=True))
        peaks = [(edges, cumulative) for edges, cumulative in peaks if len(edges) > 1]

        def shares(density: float) -> Array:
            """What each peak holds in the stretch that rises most above a density."""
            held = []
            for edges, cumulative in peaks:
                surplus = cumulative - density * edges
                last = np.argmax(surplus - np.minimum.accumulate(surplus))
                held.append(cumulative[last] - cumulative[np.argmin(surplus[: last + 1])])
            return np.array(held)

        low, high = 0.0, float(np.max(np.diff(self.cumulative) / np.diff(self.edges)))
        for _ in range(60):
            middle = (low + high) / 2
            low, high = (middle, high) if shares(middle).sum() >= cl else (low, middle)
        held = shares(low) * cl / shares(low).sum()
        found = [
            self._shortest_within(c[0], c[-1], p) for (_, c), p in zip(peaks, held, strict=True) if p > 0
        ]
        joined = found[:1]
        for lower, upper in found[1:]:
            if np.ptp(np.interp([joined[-1][1], lower], self.edges, self.cumulative)) < 1e-3 and (
                lower - joined[-1][1] < 0.02 * (upper - joined[-1][0])
            ):
                joined[-1] = joined[-1][0], upper
            else:
                joined.append((lower, upper))
        return tuple(joined)

    def title(self) -> str:
        return f"Posterior of {self.poi} with prior {self.prior}"

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [(f"{100 * p:g}% quantile", figure(self.quantile(p))) for p in (0.025, 0.16, 0.5, 0.84, 0.975)]
        return rows + ([("samples", f"{self.samples} (R-hat {self.r_hat:.3f})")] if self.samples else [])

    def to_pandas(self) -> Any:
        """A row for each cell: its middle ``value``, ``density`` and ``cumulative`` probability."""
        value, cumulative = ((a[1:] + a[:-1]) / 2 for a in (self.edges, self.cumulative))
        density = np.diff(self.cumulative) / np.diff(self.edges)
        return data_frame({"value": value, "density": density, "cumulative": cumulative})
