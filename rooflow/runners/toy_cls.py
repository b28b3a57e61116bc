"""CLs from the toys under both hypotheses."""

from math import exp, hypot, sqrt
from typing import NamedTuple

from rooflow.results import ToyDistribution
from rooflow.results.base import SIGMAS
from rooflow.runners.formulas import log_tail


def upper_bound(toys: ToyDistribution) -> float:
    """The 95% upper bound on a probability that no toy reached."""
    return 1 - 0.05 ** (1 / toys.size)


def smoothed_tail(toys: ToyDistribution, statistic: float) -> tuple[float, float]:
    """A tail probability that is never zero, and its relative error."""
    fraction, error = toys.tail(statistic)
    fraction = fraction or 0.5 / toys.size
    return fraction, error / fraction


class ExclusionToys(NamedTuple):
    """q-tilde at one value of the POI: on the data, with that signal, and without."""

    observed: float
    signal: ToyDistribution
    background: ToyDistribution

    def cls(self, statistic: float) -> tuple[float, float]:
        """CLs and its relative error."""
        clsb, clsb_error = smoothed_tail(self.signal, statistic)
        clb, clb_error = smoothed_tail(self.background, statistic)
        return clsb / clb, hypot(clsb_error, clb_error)

    def expected(self, edge: int) -> tuple[float, float]:
        """CLs at one of the five edges of the band, and its relative error."""
        probability = exp(log_tail(SIGMAS[edge]))
        step = sqrt(probability * (1 - probability) / self.background.size)
        low, middle, high = (self.background.quantile(probability + shift * step) for shift in (-1, 0, 1))
        from_quantile = abs(self.cls(low)[0] - self.cls(high)[0]) / 2
        cls = self.cls(middle)[0]
        return cls, hypot(smoothed_tail(self.signal, middle)[1], from_quantile / cls)
