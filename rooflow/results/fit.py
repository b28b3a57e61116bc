"""The result of a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isclose
from typing import Any, NamedTuple

import numpy as np

from rooflow._types import Array, RootObject
from rooflow.results.base import NOT_IN_JSON, Result, data_frame, figure
from rooflow.results.root_objects import fit_result


def _estimate(value: float, error: float) -> str:
    return figure(0.0 if abs(value) < 1e-6 * error else value, error)  # hides the minimiser's round-off


class DataDigest(NamedTuple):
    """Enough of a channel's data to know them again. ``bins`` is None unless the model is binned."""

    bins: int | None
    events: float
    checksum: float

    def matches(self, other: DataDigest) -> bool:
        """Whether the data are the same, but for rounding."""
        return isclose(self.events, other.events) and isclose(self.checksum, other.checksum, abs_tol=1e-12)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fit(Result):
    """Maximum-likelihood estimates, with errors from the Hessian.

    ``values`` holds all parameters and ``errors`` the floating ones, in the order of ``covariance``.
    The constant in ``nll`` depends on the engine; on Newton, 2 nll is the deviance.
    ``channels`` has a digest of the data of each channel that was fitted, and ``has_stand_ins`` says
    whether any were blind.
    """

    values: dict[str, float]
    errors: dict[str, float]
    nll: float
    converged: bool
    at_bound: tuple[str, ...]
    covariance: Array = field(metadata=NOT_IN_JSON)
    channels: Mapping[str, DataDigest] = field(metadata=NOT_IN_JSON)
    has_stand_ins: bool = field(metadata=NOT_IN_JSON)

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [
            (name, _estimate(self.values[name], error), "at its bound" if name in self.at_bound else "")
            for name, error in self.errors.items()
        ]
        return [*rows, ("NLL", figure(self.nll))]

    def to_pandas(self) -> Any:
        """A row for each parameter, indexed by name."""
        frame = data_frame({"value": self.values, "error": self.errors}, index=list(self.values))
        fixed, at_bound = ~frame.index.isin(list(self.errors)), frame.index.isin(self.at_bound)
        return frame.assign(fixed=fixed, at_bound=at_bound).rename_axis("parameter")

    def correlation(self) -> Any:
        """The correlations of the floating parameters, as a frame."""
        names, errors = list(self.errors), list(self.errors.values())
        return data_frame(self.covariance / np.outer(errors, errors), index=names, columns=names)

    def to_root(self) -> RootObject:
        """As a RooFitResult."""
        return self.original.root_object or fit_result(self.values, self.errors, self.covariance, self.nll)
