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
    """CLs at rising values of the POI."""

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
        """As a HypoTestInverterResult."""
        own = self.original.root_object
        if own and abs(own.ConfidenceLevel() - cl) < 1e-12:
            return own
        return inverter_result(self.poi, {point.value: point.to_root() for point in self.points}, cl)


@dataclass(frozen=True, kw_only=True, repr=False)
class Limit(Result):
    """An upper limit. The errors are those of toys or of sampling; ``scan`` holds the points tested.

    The edges of ``expected`` are at ``quantiles`` if there are any. Those of the scan stay at whole sigmas.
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
    """A two-sided interval around ``best``, the best fit or the posterior's mode.

    An edge is exactly 0 where the interval reaches a parameter's physical bound there. Where the
    likelihood has several minima, the values that are allowed can have gaps. ``pieces`` then holds all
    their (lower, upper) stretches, and ``lower`` and ``upper`` are the one with the best fit.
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
    """-2 ln lambda on a grid. ``statistic`` has one axis for each of ``axes``, and NaN for failed fits."""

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
