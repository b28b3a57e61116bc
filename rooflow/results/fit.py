"""The result of a fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isclose
from typing import Any, NamedTuple

import numpy as np

from rooflow._types import Array, RootObject
from rooflow.errors import ModelError, unknown
from rooflow.results.base import NOT_IN_JSON, Original, Result, data_frame
from rooflow.results.covariance import Covariance
from rooflow.results.root_objects import fit_result
from rooflow.results.rounding import asymmetric, figure


class DataDigest(NamedTuple):
    """Enough of a channel's data to know them again. ``bins`` is None unless the model is binned."""

    bins: int | None
    events: float
    checksum: float

    def matches(self, other: DataDigest) -> bool:
        """Whether the data are the same, but for rounding."""
        return isclose(self.events, other.events) and isclose(self.checksum, other.checksum, abs_tol=1e-12)


@dataclass(frozen=True, kw_only=True, repr=False)
class Derived(Result):
    """A function of a fit's parameters, with its error."""

    formula: str
    value: float
    error: float

    def rows(self) -> Sequence[Sequence[str]]:
        return [(self.formula, figure(self.value, self.error))]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fit(Result):
    """Maximum-likelihood estimates, with errors from the Hessian.

    ``values`` holds all parameters and ``errors`` the floating ones, in the order of ``covariance``.
    The constant in ``nll`` depends on the engine; on Newton, 2 nll is the deviance.
    ``channels`` has a digest of the data of each channel that was fitted, and ``has_stand_ins`` says
    whether any were blind. The values of ``hidden`` parameters have an offset. ``choices`` names, for the
    index of each ``MultiPdf``, the function that fits best, and ``unused`` the parameters of the others.
    With ``minos``, ``errors_down`` (which are negative) and ``errors_up`` hold the shifts at which
    -2 ln lambda reaches 1.
    """

    values: dict[str, float]
    errors: dict[str, float]
    nll: float
    converged: bool
    at_bound: tuple[str, ...]
    covariance_parts: Covariance = field(metadata=NOT_IN_JSON)
    channels: Mapping[str, DataDigest] = field(metadata=NOT_IN_JSON)
    has_stand_ins: bool = field(metadata=NOT_IN_JSON)
    hidden: tuple[str, ...] = ()
    offsets: dict[str, str] = field(default_factory=dict, metadata=NOT_IN_JSON)
    choices: dict[str, str] = field(default_factory=dict)
    unused: tuple[str, ...] = ()
    errors_down: dict[str, float] | None = None
    errors_up: dict[str, float] | None = None
    deriver: Callable[[Fit, str], Derived] | None = field(default=None, metadata=NOT_IN_JSON)

    @cached_property
    def covariance(self) -> Array:
        """That of the floating parameters, in the order of ``errors``.

        The matrix is made on first use. With thousands of parameters, take that of a `subset`.
        """
        return self.covariance_parts.matrix

    def rows(self) -> Sequence[Sequence[str]]:
        rows, down, up = [], self.errors_down or {}, self.errors_up or {}
        for name, error in self.errors.items():
            value = self.values[name]
            shown = asymmetric(value, down[name], up[name]) if name in down else figure(value, error)
            marks = ["at its bound"] * (name in self.at_bound) + ["hidden"] * (name in self.hidden)
            rows.append((name, "not used" if name in self.unused else shown, ", ".join(marks)))
        return [*rows, *self.choices.items(), ("NLL", figure(self.nll))]

    def to_pandas(self) -> Any:
        """A row for each parameter, indexed by name."""
        frame = data_frame({"value": self.values, "error": self.errors}, index=list(self.values))
        if self.errors_down is not None:
            frame = frame.assign(
                error_down=frame.index.map(self.errors_down), error_up=frame.index.map(self.errors_up)
            )
        fixed, at_bound = ~frame.index.isin(list(self.errors)), frame.index.isin(self.at_bound)
        return frame.assign(fixed=fixed, at_bound=at_bound).rename_axis("parameter")

    def correlation(self) -> Any:
        """The correlations of the floating parameters, as a frame."""
        names, errors = list(self.errors), list(self.errors.values())
        return data_frame(self.covariance / np.outer(errors, errors), index=names, columns=names)

    def derived(self, formula: str) -> Derived:
        """A function of the parameters, with the error that their covariance gives it to first order.

        Parameters
        ----------
        formula
            Such as ``"n_sig / eff"``, in the names of parameters and of the model's own functions.

        Returns
        -------
        Derived
            With ``value`` and ``error``.

        Examples
        --------
        >>> from rooflow import fit, on_off
        >>> total = fit(on_off(on=57, off=447, tau=10)).derived("s + b")
        >>> round(total.value, 3), round(total.error**2, 3)
        (57.0, 57.0)
        """
        if self.deriver is None:
            raise ModelError("this fit was not made by rooflow.fit, so it derives nothing")
        return self.deriver(self, formula)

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
            covariance_parts=self.covariance_parts.subset(places),
            hidden=tuple(name for name in self.hidden if name in kept),
            choices={},
            unused=tuple(name for name in self.unused if name in kept),
            errors_down=self.errors_down and {n: e for n, e in self.errors_down.items() if n in kept},
            errors_up=self.errors_up and {n: e for n, e in self.errors_up.items() if n in kept},
            original=Original(),
        )

    def to_root(self) -> RootObject:
        """As a RooFitResult."""
        return self.original.root_object or fit_result(self.values, self.errors, self.covariance, self.nll)
