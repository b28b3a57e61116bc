"""Limits, intervals, and the curves that they are read from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rooflow._types import Array, RootObject
from rooflow.results.base import NOT_IN_JSON, Band, Result, band_columns, data_frame, toy_rows
from rooflow.results.hypothesis import CLs, band_rows
from rooflow.results.root_objects import inverter_result, simple_interval
from rooflow.results.rounding import asymmetric, figure


@dataclass(frozen=True, kw_only=True, repr=False)
class CLsScan(Result):
    """CLs at several values of the POI, as `rooflow.Asymptotic.scan` returns it and a `Limit` holds it.

    Attributes
    ----------
    poi
        The name of the parameter of interest.
    points
        The test at each value, in rising order of the values.

    Examples
    --------
    >>> import rooflow as rf
    >>> scan = rf.Asymptotic(rf.counting(observed=5, signal=7, backgrounds=(5, 2))).scan([0.5, 1.0, 1.5])
    >>> [point.value for point in scan.points if point.observed < 0.05]
    [1.0, 1.5]
    """

    poi: str
    points: tuple[CLs, ...]

    def title(self) -> str:
        return f"CLs against {self.poi}"

    def to_pandas(self) -> Any:
        """A row for each value."""
        rows = [
            {"value": p.value, "observed": p.observed, **band_columns("expected", p.expected)}
            for p in self.points
        ]
        frame = data_frame(rows, dtype=float)
        return (
            frame.assign(observed_error=[p.observed_error for p in self.points])
            if self.points[0].toys
            else frame
        )

    def to_root(self, cl: float = 0.95) -> RootObject:
        """Convert the scan for use with RooStats.

        Parameters
        ----------
        cl
            The confidence level at which the converted result gives its limits.

        Returns
        -------
        RooStats.HypoTestInverterResult
            The inverter's own result if it made the scan at this level, and otherwise one made from the
            points.
        """
        own = self.original.root_object
        if own and abs(own.ConfidenceLevel() - cl) < 1e-12:
            return own
        return inverter_result(self.poi, {point.value: point.to_root() for point in self.points}, cl)


@dataclass(frozen=True, kw_only=True, repr=False)
class Limit(Result):
    """An upper limit on the POI, as a runner's ``upper_limit`` returns it.

    Attributes
    ----------
    poi
        The name of the parameter of interest.
    cl
        The confidence level, or for a Bayesian limit the posterior probability below it.
    observed
        The limit from the data, in the POI's unit. For a CLs limit it is None if channels are blind.
    expected
        The band of limits that is expected without signal. Only CLs limits have one.
    observed_error, expected_error
        The Monte Carlo errors, for a limit from toys or from sampling.
    quantiles
        The probabilities at which the edges of ``expected`` lie, or None if they are at whole sigmas.
    toys, failed
        The number of toys in all, and of those whose fit failed; None without toys.
    scan
        For a CLs limit, the points that were tested. Their bands are always at whole sigmas.

    Examples
    --------
    >>> import rooflow as rf
    >>> limit = rf.Asymptotic(rf.on_off(on=57, off=447, tau=10)).upper_limit()
    >>> round(limit.observed), round(limit.expected.median)
    (26, 15)
    """

    poi: str
    cl: float
    observed: float | None
    expected: Band | None = None
    observed_error: float | None = None
    expected_error: Band | None = None
    quantiles: tuple[float, ...] | None = None
    toys: int | None = None
    failed: int | None = None
    scan: CLsScan | None = field(default=None, compare=False, metadata=NOT_IN_JSON)

    def title(self) -> str:
        return f"Upper limit on {self.poi} at {100 * self.cl:g}%"

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [("observed", figure(self.observed, self.observed_error))]
        rows += band_rows(self.expected, self.expected_error, self.quantiles) if self.expected else []
        return rows + toy_rows(self.toys, self.failed)

    def to_root(self) -> RootObject:
        """The calculator's own result; or else a HypoTestInverterResult for CLs, or a SimpleInterval."""
        return self.original.root_object or (
            self.scan.to_root(self.cl)
            if self.scan
            else simple_interval(self.poi, 0.0, self.observed, self.cl)
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class Interval(Result):
    """A two-sided interval for the POI, as a runner's ``interval`` returns it.

    Attributes
    ----------
    poi
        The name of the parameter of interest.
    cl
        The confidence level, or for a Bayesian interval the posterior probability in it.
    lower, upper
        The edges. One is exactly 0 where the interval reaches the parameter's physical bound there.
    best
        The best fit, or the posterior's mode.
    pieces
        All (lower, upper) stretches of allowed values. There can be several if the likelihood has several
        minima, and ``lower`` and ``upper`` are then those of the stretch with ``best``.
    lower_error, upper_error
        The Monte Carlo errors of the edges, for an interval from toys, a bootstrap or sampling.
    toys, failed
        The number of toys in all, and of those whose fit failed; None without toys.

    Examples
    --------
    >>> import rooflow as rf
    >>> interval = rf.ProfileLikelihood(rf.on_off(on=57, off=447, tau=10)).interval()
    >>> round(interval.lower), round(interval.best), round(interval.upper)
    (5, 12, 20)
    """

    poi: str
    cl: float
    lower: float
    upper: float
    best: float
    pieces: tuple[tuple[float, float], ...]
    lower_error: float | None = None
    upper_error: float | None = None
    toys: int | None = None
    failed: int | None = None

    def title(self) -> str:
        return f"Interval for {self.poi} at {100 * self.cl:g}%"

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [
            ("best", asymmetric(self.best, self.lower - self.best, self.upper - self.best)),
            ("lower", figure(self.lower, self.lower_error)),
            ("upper", figure(self.upper, self.upper_error)),
            *(("also", f"{a:.6g} to {b:.6g}") for a, b in self.pieces if (a, b) != (self.lower, self.upper)),
        ]
        return rows + toy_rows(self.toys, self.failed)

    def to_root(self) -> RootObject:
        """The calculator's own interval, or else a SimpleInterval."""
        return self.original.root_object or simple_interval(self.poi, self.lower, self.upper, self.cl)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ProfileScan(Result):
    """The profile likelihood ratio lambda on a grid, as `rooflow.ProfileLikelihood.scan` returns it.

    Attributes
    ----------
    axes
        The values of each scanned parameter, by name.
    statistic
        -2 ln lambda relative to the best fit, with one axis for each of ``axes``. It is NaN where a fit
        failed.
    best
        The values of the scanned parameters at the best fit, which need not be a point of the grid.

    Examples
    --------
    >>> import rooflow as rf
    >>> scan = rf.ProfileLikelihood(rf.on_off(on=57, off=447, tau=10)).scan([0, 10, 20])
    >>> scan.statistic.round(1).tolist(), round(scan.best["s"], 1)
    ([2.8, 0.1, 0.9], 12.3)
    """

    axes: dict[str, Array]
    statistic: Array
    best: dict[str, float]

    def title(self) -> str:
        return f"Profile likelihood of {' and '.join(self.axes)}"

    def to_pandas(self) -> Any:
        """A row for each point: the parameters under their names, then ``statistic``."""
        columns = [
            grid.ravel() for grid in (*np.meshgrid(*self.axes.values(), indexing="ij"), self.statistic)
        ]
        return data_frame(np.column_stack(columns), columns=[*self.axes, "statistic"])
