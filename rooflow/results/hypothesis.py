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
    """The one-sided test of POI = 0 against a positive signal, as a runner's ``significance`` returns it.

    Attributes
    ----------
    poi
        The name of the parameter of interest.
    z
        The observed significance, in standard deviations; None if channels are blind.
    p_value
        The probability of at least so large an excess without signal; None if channels are blind.
    expected_z
        The median significance if the POI is ``signal``; None if it could not be found, as a note then says.
    signal
        The value of the POI for which ``expected_z`` is given.
    z_error, p_value_error, expected_z_error
        The Monte Carlo errors, for a result from toys.
    statistic
        The value of q0 on the data; None if channels are blind.
    toys, failed
        The number of toys in all, and of those whose fit failed; None without toys.
    is_bound
        Whether no toy lay beyond the data, so that ``p_value`` is a 95% upper bound and ``z`` a lower one.
    null_toys, alt_toys
        The distributions of q0 over the toys without signal and with it, if there are toys.

    Examples
    --------
    >>> import rooflow as rf
    >>> result = rf.Asymptotic(rf.on_off(on=57, off=447, tau=10)).significance()
    >>> round(result.z, 1), round(result.p_value, 3)
    (1.7, 0.047)
    """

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
        """Convert the test to a RooStats HypoTestResult."""
        return self._to_root(self.p_value, np.nan, exclusion=False)


def band_rows(
    band: Band, errors: Band | None, quantiles: Sequence[float] | None = None
) -> list[tuple[str, str]]:
    labels = [f"expected {'median' if i == 2 else name}" for i, name in enumerate(edge_names(quantiles))]
    return [(labels[i], figure(band[i], errors and errors[i])) for i in range(len(band))]


@dataclass(frozen=True, kw_only=True, repr=False)
class CLs(_Tested):
    """The test of one value of the POI with the statistic q-tilde, as a runner's ``cls`` returns it.

    What depends on the data is None if channels are blind.

    Attributes
    ----------
    poi
        The name of the parameter of interest.
    value
        The value of the POI that was tested.
    observed
        The observed CLs, which is ``clsb`` / ``clb``. Below 0.05 it excludes the value at 95%.
    expected
        The band of CLs that is expected without signal.
    clsb, clb
        The probabilities of a statistic at least as large as the data's, with this signal and without any.
    observed_error, expected_error
        The Monte Carlo errors, for a result from toys.
    statistic
        The value of q-tilde on the data.
    toys, failed
        The number of toys in all, and of those whose fit failed; None without toys.
    is_bound
        Whether no toy with signal lay beyond the data, so that ``clsb`` and ``observed`` are 95% upper
        bounds.
    null_toys, alt_toys
        The distributions of q-tilde over the toys with this signal and without any, if there are toys.

    Examples
    --------
    >>> import rooflow as rf
    >>> result = rf.Asymptotic(rf.counting(observed=5, signal=7, backgrounds=(5, 2))).cls()
    >>> round(result.observed, 3), round(result.clb, 2)
    (0.038, 0.5)
    """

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
        """The median CLs that is expected without signal."""
        return self.expected.median

    def title(self) -> str:
        return f"CLs at {self.poi} = {self.value:g}"

    def rows(self) -> Sequence[Sequence[str]]:
        observed = "observed", p_figure(self.observed, self.observed_error, self.is_bound)
        return [observed, *band_rows(self.expected, self.expected_error), *toy_rows(self.toys, self.failed)]

    def to_root(self) -> RootObject:
        """Convert the test to a RooStats HypoTestResult, whose ``CLs()`` is ``clsb`` / ``clb``."""
        return self._to_root(self.clsb, self.clb, exclusion=True)


@dataclass(frozen=True, kw_only=True, repr=False)
class HypothesisTest(_Tested):
    """A test of one hypothesis against another with toys, as `rooflow.Frequentist.test` returns it.

    The null hypothesis is rejected where the statistic is at or above a critical value.

    Attributes
    ----------
    null, alt
        The values of the parameters that define the null and the alternative hypothesis.
    p_value, p_value_error
        The fraction of the null's toys at or above the data, and its Monte Carlo error.
    statistic
        The value of the statistic on the data.
    toys, failed
        The number of toys under both hypotheses together, and of those whose fit failed.
    is_bound
        Whether no toy lay beyond the data, so that ``p_value`` is a 95% upper bound.
    null_toys, alt_toys
        The distributions of the statistic under the two hypotheses.

    Examples
    --------
    >>> import rooflow as rf
    >>> runner = rf.Frequentist(rf.counting(observed=6, signal=3, backgrounds=3), toys=2000, workers=1)
    >>> result = runner.test(null={"mu": 0}, alt={"mu": 1})
    >>> round(result.p_value, 1), round(result.power(0.05), 1)
    (0.1, 0.4)
    """

    null: dict[str, float]
    alt: dict[str, float]
    p_value: float
    p_value_error: float
    null_toys: ToyDistribution = field(compare=False, metadata=NOT_IN_JSON)
    alt_toys: ToyDistribution = field(compare=False, metadata=NOT_IN_JSON)

    def critical_value(self, alpha: float = 0.05) -> float:
        """Find the value of the statistic from which the null hypothesis is rejected.

        Parameters
        ----------
        alpha
            The size of the test: the largest acceptable probability of rejecting a true null hypothesis. It
            must be at least one over the number of the null's toys.

        Returns
        -------
        float
            The least value among the toys that the null reaches with probability at most ``alpha``, or
            infinity if there is none.
        """
        if not 1 / self.null_toys.size <= alpha < 1:
            raise ModelError(
                f"the size {alpha:g} is outside what {self.null_toys.size} toys resolve; use more toys"
            )
        candidates = np.union1d(self.null_toys.values, self.alt_toys.values)
        rejected = candidates[self.null_toys.beyond(candidates) <= alpha * self.null_toys.size]
        return float(rejected[0]) if len(rejected) else np.inf

    def power(self, alpha: float = 0.05) -> float:
        """Give the probability of rejecting the null hypothesis if the alternative holds.

        Parameters
        ----------
        alpha
            The size of the test, as in `critical_value`.

        Returns
        -------
        float
            The fraction of the alternative's toys at or above the critical value.
        """
        return self.alt_toys.tail(self.critical_value(alpha))[0]

    def power_curve(self, sizes: ArrayLike | None = None) -> Any:
        """Give the power of the test as a function of its size.

        Parameters
        ----------
        sizes
            The sizes. By default there are 60, spaced logarithmically from the least that the toys resolve
            well, but no less than 1e-4, to 0.999.

        Returns
        -------
        pandas.DataFrame
            The columns are ``size``, ``critical_value``, ``power`` and its Monte Carlo error ``power_error``.
        """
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
        """Convert the test to a RooStats HypoTestResult."""
        return self._to_root(self.p_value, None, exclusion=False)
