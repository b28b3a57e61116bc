"""The result of a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isclose
from typing import Any, NamedTuple

import numpy as np

from rooflow._types import Array, RootObject
from rooflow.errors import ModelError, unknown
from rooflow.results.base import NOT_IN_JSON, Original, Result, data_frame, figure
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
    hidden: tuple[str, ...] = ()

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

    def subset(self, *names: str) -> Fit:
        """The fit of some floating parameters alone, with their covariance.

        Given to `rooflow.parametric` as ``constraints``, it carries them into another fit.

        Parameters
        ----------
        *names
            The parameters to keep.

        Returns
        -------
        Fit
            The other parameters are marginalised, so the errors stay as they are.
        """
        kept, order = list(dict.fromkeys(names)), list(self.errors)
        if not kept:
            raise ModelError("a subset needs at least one parameter; name those to keep")
        for name in kept:
            if name not in self.errors:
                raise unknown("floating parameter", name, self.errors)
        places = [order.index(name) for name in kept]
        return replace(
            self,
            values={name: self.values[name] for name in kept},
            errors={name: self.errors[name] for name in kept},
            at_bound=tuple(name for name in self.at_bound if name in kept),
            covariance=self.covariance[np.ix_(places, places)],
            original=Original(),
        )

    def to_root(self) -> RootObject:
        """As a RooFitResult."""
        return self.original.root_object or fit_result(self.values, self.errors, self.covariance, self.nll)
