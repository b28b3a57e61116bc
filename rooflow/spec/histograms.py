"""Users' histograms as arrays."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError

Axes: TypeAlias = tuple[Array | list[str], ...]
"""The edges or the labels of each axis."""


class Binned(NamedTuple):
    values: Array
    errors: Array | None = None
    axes: Axes = ()

    @property
    def edges(self) -> Array | None:
        return edges_of(self.axes)


def edges_of(axes: Axes) -> Array | None:
    """The edges, if there is one axis and it has them."""
    return axes[0] if len(axes) == 1 and isinstance(axes[0], np.ndarray) else None


def read_histogram(what: str, source: Any) -> Binned | None:
    """A UHI histogram (TH1, hist, uproot) without its overflows. Axes are unrolled, the last fastest."""
    is_root = hasattr(type(source), "GetBinError")
    try:
        is_histogram = hasattr(source, "axes") and callable(getattr(source, "values", None))
    except ReferenceError:
        raise ModelError(f"{what} is a null ROOT object; check the name by which it was looked up") from None
    if not is_histogram:
        return None
    if getattr(source, "kind", "COUNT") != "COUNT":
        raise ModelError(f"{what} is a profile, not a histogram of counts; give the yields")
    values = np.array(source.values(), float)
    errors: Array | None
    if is_root:  # PyROOT's variances() fails beyond one axis, and is negative for negative contents
        cells = (source.GetBin(*(i + 1 for i in index)) for index in np.ndindex(values.shape))
        errors = np.array([source.GetBinError(cell) for cell in cells])
    else:
        variances = source.variances()
        errors = None if variances is None else np.sqrt(np.abs(np.ravel(variances)), dtype=float)
    if not (np.isfinite(values).all() and (errors is None or np.isfinite(errors).all())):
        raise ModelError(f"{what} has bins that are not finite; look for such weights among its events")
    return Binned(values.ravel(), errors, tuple(map(_axis, source.axes)))


def _axis(axis: Any) -> Array | list[str]:
    bins = [axis[index] for index in range(len(axis))]
    if axis.traits.discrete:
        return [str(name) for name in bins]
    return np.array([*(low for low, _ in bins), bins[-1][1]], float)


def check_same_bins(what: str, axes: Axes, others: Axes) -> None:
    """Refuse a histogram whose bins are not those of the channel, where both are known."""
    if axes and others and not (len(axes) == len(others) and all(map(_same_axis, axes, others))):
        raise ModelError(f"{what} has other bin edges or labels than the rest of the channel; rebin it")


def _same_axis(one: Array | list[str], other: Array | list[str]) -> bool:
    if isinstance(one, list) or isinstance(other, list):
        return list(one) == list(other)
    return len(one) == len(other) and bool(
        np.isclose(one, other, rtol=1e-6, atol=1e-6 * np.diff(one).min()).all()
    )
