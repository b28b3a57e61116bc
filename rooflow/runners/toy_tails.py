"""Tail probabilities from toys: p-values and CLs."""

from math import exp, hypot, sqrt
from typing import Any, NamedTuple

from rooflow.results import ToyDistribution
from rooflow.runners.tail_formulas import log_tail, z_with_error

ENOUGH_BEYOND = 10
"""Toys in a tail, for its size to be known roughly."""


class PValue(NamedTuple):
    """The fraction of toys at or beyond the data. If there are none, it ``is_bound`` and has no error."""

    value: float
    error: float | None
    is_bound: bool
    notes: tuple[str, ...]

    @classmethod
    def of(cls, toys: ToyDistribution, observed: float) -> PValue:
        beyond, notes = toys.beyond(observed), tuple[str, ...]()
        if toys.failed > 0.1 * beyond:
            notes += (f"{beyond} toys lie beyond the data, so the {toys.failed} failed ones could matter",)
        if beyond:
            return cls(*toys.tail(observed), False, notes)
        notes += ("no toy lies beyond the data, so this is a 95% bound; use more toys",)
        return cls(1 - 0.05 ** (1 / toys.size), None, True, notes)

    def significance(self) -> dict[str, Any]:
        """The fields of a result that gives Z too."""
        z, z_error = z_with_error(self.value, self.error or 0.0)
        return {"z": z, "z_error": None if self.is_bound else z_error, **self.fields()}

    def fields(self, prefix: str = "") -> dict[str, Any]:
        """The fields of a result, whose names start with ``prefix``."""
        fields = {"p_value": self.value, "p_value_error": self.error, "is_bound": self.is_bound}
        return {prefix + name: value for name, value in fields.items()}


def smoothed_tail(toys: ToyDistribution, statistic: float) -> tuple[float, float]:
    """A tail probability that is never zero, and its relative error."""
    fraction, error = toys.tail(statistic)
    fraction = fraction or 0.5 / toys.size
    return fraction, error / fraction


def quantile_with_error(toys: ToyDistribution, probability: float) -> list[float]:
    """A quantile, between those that lie one binomial error below and above it."""
    step = sqrt(probability * (1 - probability) / toys.size)
    return [toys.quantile(probability + shift * step) for shift in (-1, 0, 1)]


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

    def expected(self, sigma: float) -> tuple[float, float]:
        """CLs at an edge of the band, and its relative error."""
        low, middle, high = quantile_with_error(self.background, exp(log_tail(sigma)))
        from_quantile = abs(self.cls(low)[0] - self.cls(high)[0]) / 2
        cls = self.cls(middle)[0]
        return cls, hypot(smoothed_tail(self.signal, middle)[1], from_quantile / cls)
