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
    """A function of a fit's parameters with its error, as `Fit.derived` returns it.

    Attributes
    ----------
    formula
        The function, as it was given.
    value
        Its value at the best fit.
    error
        Its error, propagated to first order from the fit's covariance.

    Examples
    --------
    >>> import rooflow as rf
    >>> ratio = rf.fit(rf.on_off(on=57, off=447, tau=10)).derived("s / b")
    >>> round(ratio.value, 2), round(ratio.error, 2)
    (0.28, 0.18)
    """

    formula: str
    value: float
    error: float

    def rows(self) -> Sequence[Sequence[str]]:
        return [(self.formula, figure(self.value, self.error))]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fit(Result):
    """Maximum-likelihood estimates with errors from the Hessian, as `rooflow.fit` returns them.

    Attributes
    ----------
    values
        The values of all parameters by name, the fixed ones too.
    errors
        The errors of the floating parameters by name, in the order of `covariance`.
    nll
        The negative log-likelihood at the minimum. Its constant depends on the model's form and on the
        engine; for a binned model on Newton, twice it is the deviance.
    converged
        Whether the minimiser converged. `rooflow.fit` raises an error rather than return a fit that did not.
    at_bound
        The names of the floating parameters that ended at a bound.
    covariance_parts
        The covariance in the compact form from which `covariance` is made.
    channels
        A digest of the data of each fitted channel, by which other functions check that the fit belongs to
        their model.
    has_stand_ins
        Whether any channel was blind, so that its expected background stood in for its data.
    hidden
        The names of the parameters whose values are shown with a secret offset.
    offsets
        For each hidden parameter, a label that tells whether a model hides it in the same way.
    choices
        For the index of each ``MultiPdf``, the name of the function that fits best.
    unused
        The names of the parameters of the functions that were not chosen.
    errors_down, errors_up
        The shifts at which -2 ln lambda reaches 1, by name; those down are negative. Both are None unless the
        fit was made with ``minos``.
    deriver
        The function that does the work of `derived`.

    Examples
    --------
    >>> import rooflow as rf
    >>> result = rf.fit(rf.on_off(on=57, off=447, tau=10))
    >>> round(result.values["s"], 1), round(result.errors["s"], 1)
    (12.3, 7.8)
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
        """The covariance matrix of the floating parameters, in the order of ``errors``.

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
        kept, order = dict.fromkeys(names), {name: place for place, name in enumerate(self.errors)}
        if not kept:
            raise ModelError("a subset needs at least one parameter; name those to keep")
        for name in kept:
            if name not in self.errors:
                raise unknown("floating parameter", name, self.errors)
        places = [order[name] for name in kept]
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
        """Convert the fit to a RooFitResult."""
        return self.original.root_object or fit_result(self.values, self.errors, self.covariance, self.nll)
