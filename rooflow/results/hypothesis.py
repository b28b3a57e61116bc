"""The results of hypothesis tests. Toy results carry Monte Carlo errors and their distributions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rooflow._types import RootObject
from rooflow.errors import ModelError
from rooflow.results.base import NOT_IN_JSON, Band, Result, data_frame, edge_names, p_figure, toy_rows
from rooflow.results.distribution import ToyDistribution
from rooflow.results.root_objects import hypo_test_result
from rooflow.results.rounding import figure


@dataclass(frozen=True, kw_only=True, repr=False)
class _Tested(Result):
    statistic: float | None
    toys: int | None = None
    failed: int | None = None
    is_bound: bool = False
    """Whether no toy lay beyond the data, so that the p-value is a 95% upper bound."""
    null_toys: ToyDistribution | None = field(default=None, compare=False, metadata=NOT_IN_JSON)
    alt_toys: ToyDistribution | None = field(default=None, compare=False, metadata=NOT_IN_JSON)

    def _to_root(self, null_tail: float | None, alt_tail: float | None, *, exclusion: bool) -> RootObject:
        return self.original.root_object or hypo_test_result(
            null_tail, alt_tail, self.statistic, self.null_toys, self.alt_toys, exclusion
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class Significance(_Tested):
    """The one-sided test of POI = 0 with q0. ``expected_z`` is the median if the POI is ``signal``."""

    poi: str
    z: float | None
    p_value: float | None
    expected_z: float | None
    signal: float
    z_error: float | None = None
    p_value_error: float | None = None
    expected_z_error: float | None = None

    def title(self) -> str:
        return f"Significance of {self.poi} > 0"

    def rows(self) -> Sequence[Sequence[str]]:
        return [
            ("Z", f"> {self.z:.3g}" if self.is_bound else figure(self.z, self.z_error)),
            ("p-value", p_figure(self.p_value, self.p_value_error, self.is_bound)),
            (f"expected Z at {self.poi} = {self.signal:g}", figure(self.expected_z, self.expected_z_error)),
            *toy_rows(self.toys, self.failed),
        ]

    def to_root(self) -> RootObject:
        """As a HypoTestResult."""
        return self._to_root(self.p_value, np.nan, exclusion=False)


def band_rows(
    band: Band, errors: Band | None, quantiles: Sequence[float] | None = None
) -> list[tuple[str, str]]:
    labels = [f"expected {'median' if i == 2 else name}" for i, name in enumerate(edge_names(quantiles))]
    return [(labels[i], figure(band[i], errors and errors[i])) for i in range(len(band))]


@dataclass(frozen=True, kw_only=True, repr=False)
class CLs(_Tested):
    """The test of POI = ``value`` with q-tilde: ``observed`` is ``clsb`` / ``clb``."""

    poi: str
    value: float
    observed: float | None
    expected: Band
    clsb: float | None
    clb: float | None
    observed_error: float | None = None
    expected_error: Band | None = None

    @property
    def median(self) -> float:
        return self.expected.median

    def title(self) -> str:
        return f"CLs at {self.poi} = {self.value:g}"

    def rows(self) -> Sequence[Sequence[str]]:
        observed = "observed", p_figure(self.observed, self.observed_error, self.is_bound)
        return [observed, *band_rows(self.expected, self.expected_error), *toy_rows(self.toys, self.failed)]

    def to_root(self) -> RootObject:
        """As a HypoTestResult whose CLs() is the right way up."""
        return self._to_root(self.clsb, self.clb, exclusion=True)


@dataclass(frozen=True, kw_only=True, repr=False)
class HypothesisTest(_Tested):
    """A test of one hypothesis against another, which rejects at or above a critical value."""

    null: dict[str, float]
    alt: dict[str, float]
    p_value: float
    p_value_error: float
    null_toys: ToyDistribution = field(compare=False, metadata=NOT_IN_JSON)
    alt_toys: ToyDistribution = field(compare=False, metadata=NOT_IN_JSON)

    def critical_value(self, alpha: float = 0.05) -> float:
        """The least value of the statistic that the null reaches with probability at most ``alpha``."""
        if not 1 / self.null_toys.size <= alpha < 1:
            raise ModelError(
                f"the size {alpha:g} is outside what {self.null_toys.size} toys resolve; use more toys"
            )
        candidates = np.union1d(self.null_toys.values, self.alt_toys.values)
        rejected = candidates[self.null_toys.beyond(candidates) <= alpha * self.null_toys.size]
        return float(rejected[0]) if len(rejected) else np.inf

    def power(self, alpha: float = 0.05) -> float:
        """The probability of rejecting the null at size ``alpha``, if the alternative holds."""
        return self.alt_toys.tail(self.critical_value(alpha))[0]

    def power_curve(self, sizes: ArrayLike | None = None) -> Any:
        """A frame of ``size``, ``critical_value``, ``power`` and ``power_error``."""
        if sizes is None:
            sizes = np.geomspace(min(max(10 / self.null_toys.size, 1e-4), 0.5), 0.999, 60)
        rows = []
        for alpha in np.atleast_1d(np.asarray(sizes, float)):
            critical = self.critical_value(alpha)
            power, error = self.alt_toys.tail(critical)
            # The critical value has an error of its own, from the toys under the null.
            step, least = (alpha * (1 - alpha) / self.null_toys.size) ** 0.5, 1 / self.null_toys.size
            spread = self.power(min(alpha + step, 1 - least)) - self.power(max(alpha - step, least))
            rows.append((alpha, critical, power, np.hypot(error, spread / 2)))
        return data_frame(rows, columns=["size", "critical_value", "power", "power_error"])

    def title(self) -> str:
        null, alt = (", ".join(f"{k} = {v:g}" for k, v in h.items()) for h in (self.null, self.alt))
        return f"Test of {null} against {alt}"

    def rows(self) -> Sequence[Sequence[str]]:
        p_value = p_figure(self.p_value, self.p_value_error, self.is_bound)
        return [
            ("statistic", figure(self.statistic)),
            ("p-value", p_value),
            *toy_rows(self.toys, self.failed),
        ]

    def to_root(self) -> RootObject:
        """As a HypoTestResult."""
        return self._to_root(self.p_value, None, exclusion=False)
