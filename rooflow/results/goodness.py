"""The result of a goodness-of-fit test."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rooflow import _arguments as check
from rooflow.results.base import NOT_IN_JSON, Result, data_frame, p_figure, toy_rows
from rooflow.results.distribution import ToyDistribution
from rooflow.results.rounding import figure


class Residual(NamedTuple):
    """A bin of the channel ``name``, or the constraint on the parameter ``name``, which has no ``bin``.

    ``pull`` is the signed root of its share of the deviance. Only a normal number has a ``width``.
    """

    name: str
    bin: int | None
    low: float | None
    high: float | None
    observed: float
    expected: float
    pull: float
    pearson: float
    deviance: float
    width: float | None
    observable: str | None


@dataclass(frozen=True, kw_only=True, repr=False)
class GoodnessOfFit(Result):
    """How well a fit describes binned data, as `rooflow.goodness_of_fit` returns it.

    Attributes
    ----------
    pearson, deviance
        Pearson's chi-square and the deviance from the saturated model, at the best fit. Both include the
        constraint terms.
    ndf
        The number of degrees of freedom.
    pearson_p_value, deviance_p_value
        The p-values, from toys if there are any, and otherwise from the chi-square distribution.
    pearson_chi2_p_value, deviance_chi2_p_value
        The p-values from the chi-square distribution, whether or not there are toys.
    pearson_p_value_error, deviance_p_value_error
        The Monte Carlo errors of p-values from toys; None without toys, and for a bound.
    pearson_is_bound, deviance_is_bound
        Whether no toy lay beyond the data, so that the p-value is a 95% upper bound.
    toys, failed
        The number of toys, and of those whose fit failed; None without toys.
    residuals
        For each bin and each constraint, what is observed and expected, and its share of both statistics.
    pearson_toys, deviance_toys
        The distributions of the statistics over the toys, if there are any.

    Examples
    --------
    >>> import rooflow as rf
    >>> result = rf.goodness_of_fit(rf.counting(observed=[24, 16], signal=[1, 1]))
    >>> round(result.pearson, 1), result.ndf, round(result.pearson_p_value, 2)
    (1.6, 1, 0.21)
    """

    pearson: float
    deviance: float
    ndf: int
    pearson_p_value: float
    deviance_p_value: float
    pearson_chi2_p_value: float
    deviance_chi2_p_value: float
    pearson_p_value_error: float | None = None
    deviance_p_value_error: float | None = None
    pearson_is_bound: bool = False
    deviance_is_bound: bool = False
    toys: int | None = None
    failed: int | None = None
    residuals: tuple[Residual, ...] = field(metadata=NOT_IN_JSON)
    pearson_toys: ToyDistribution | None = field(default=None, compare=False, metadata=NOT_IN_JSON)
    deviance_toys: ToyDistribution | None = field(default=None, compare=False, metadata=NOT_IN_JSON)

    def title(self) -> str:
        return f"Goodness of fit with {self.ndf} degree{'s' * (self.ndf != 1)} of freedom"

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [["", "value", "p-value", *(["from chi-square"] if self.toys else [])]]
        for name, shown in (("pearson", "Pearson"), ("deviance", "deviance")):
            p, error, is_bound, chi2 = (
                getattr(self, f"{name}_{part}")
                for part in ("p_value", "p_value_error", "is_bound", "chi2_p_value")
            )
            p_value = p_figure(p, error, is_bound)
            rows.append([shown, figure(getattr(self, name)), p_value, *([figure(chi2)] if self.toys else [])])
        return [*rows, *toy_rows(self.toys, self.failed)]

    def to_pandas(self, *, constraints: bool = False) -> Any:
        """Give the residuals as a table.

        Parameters
        ----------
        constraints
            List the constraint terms instead of the bins. The two tables together add up to the statistics.

        Returns
        -------
        pandas.DataFrame
            A row for each bin or constraint. Its ``pull`` is the signed root of its share of the deviance.
        """
        constraints = check.flag("constraints", constraints)
        rows = [row for row in self.residuals if (row.bin is None) == constraints]
        frame = data_frame(rows, columns=list(Residual._fields)).drop(columns="observable")
        if constraints:
            return frame.drop(columns=["bin", "low", "high"]).rename(columns={"name": "parameter"})
        return frame.dropna(axis=1, how="all").rename(columns={"name": "channel"})
