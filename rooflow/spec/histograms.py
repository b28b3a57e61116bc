"""Users' histograms and numbers as arrays."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.errors import ModelError, first_few

type Axes = tuple[Array | list[str], ...]
"""The edges or the labels of each axis."""

_COUNTED = "no variances are stored and the contents are whole numbers, so errors of sqrt(N) are assumed"
_EXACT = "no variances are stored and the contents are not counts, so there are no statistical errors"
_ROOTS = "the stored errors are the square roots of contents that are not counts, and are used as they are"


class Binned(NamedTuple):
    """``remark`` says how the errors came about, if they may not be the user's own.

    ``index_labels`` are those of a pandas Series.
    """

    values: Array
    errors: Array | None = None
    axes: Axes = ()
    remark: str | None = None
    index_labels: tuple[Any, ...] = ()


def edges_of(axes: Axes) -> Array | None:
    """The edges, if there is one axis and it has them."""
    return axes[0] if len(axes) == 1 and isinstance(axes[0], np.ndarray) else None


def as_floats(values: Any) -> Array | None:
    """A copy of real numbers, or None. NumPy alone would read True and "12", and look behind a mask."""
    if np.ma.is_masked(values):
        return None
    try:
        cells = np.asarray(values, None if hasattr(values, "dtype") else object)
        if cells.dtype.kind not in "iufO":
            return None
        if cells.dtype.kind == "O" and any(isinstance(c, bool | np.bool_ | str | bytes) for c in cells.flat):
            return None
        return np.array(cells, float, ndmin=1)
    except TypeError, ValueError, OverflowError:
        return None


class Histogram(NamedTuple):
    """What a UHI histogram holds, without its overflows. Axes are unrolled, the last fastest.

    ``variances`` are the stored ones. ``has_lost_variances`` if it was weighted and could not store them.
    Each of ``axes`` has a pair of edges for each bin, or else the bin's label.
    """

    values: Array
    variances: Array | None
    has_lost_variances: bool
    axes: list[NDArray[Any]]


def as_histogram(what: str, source: Any) -> Histogram | None:
    """The contents of a UHI histogram (TH1, hist, uproot), or None for anything else."""
    try:
        is_histogram = hasattr(source, "axes") and callable(getattr(source, "values", None))
    except ReferenceError:
        raise ModelError(f"{what} is a null ROOT object; check the name by which it was looked up") from None
    if not is_histogram:
        return None
    if getattr(source, "kind", "COUNT") != "COUNT":
        raise ModelError(f"{what} is a profile, not a histogram of counts; give the yields")
    values = np.array(source.values(), float)
    variances, is_stored = _variances(source, values)
    stored = np.array(variances, float).ravel() if is_stored and variances is not None else None
    if not (np.isfinite(values).all() and (stored is None or np.isfinite(stored).all())):
        raise ModelError(f"{what} has bins that are not finite; look for such weights among its events")
    axes = [np.array([axis[index] for index in range(len(axis))]) for axis in source.axes]
    return Histogram(values.ravel(), stored, variances is None, axes)


def axis_title(source: Any) -> str:
    """That of a histogram with one axis. Anything else has none."""
    axes: Any = getattr(source, "axes", ())
    if len(axes) != 1 or hasattr(source, "iloc"):
        return ""
    if hasattr(type(source), "GetXaxis"):
        return str(source.GetXaxis().GetTitle())
    title = axes[0].member("fTitle") if hasattr(axes[0], "member") else getattr(axes[0], "label", "")
    return "" if title in ("xaxis", "Axis 0") else str(title)  # which libraries make up


def read_histogram(what: str, source: Any) -> Binned | None:
    """A histogram as yields, or None for anything else.

    Its errors are the stored ones. Without such, whole numbers are counts and other contents are exact.
    """
    if not (histogram := as_histogram(what, source)):
        return None
    values, axes = histogram.values, tuple(map(_axis, histogram.axes))
    errors = None if histogram.variances is None else np.sqrt(np.abs(histogram.variances))
    are_counts = bool((values == np.abs(np.round(values))).all())
    if errors is None:
        return (
            Binned(values, np.sqrt(values), axes, _COUNTED)
            if are_counts
            else Binned(values, None, axes, _EXACT)
        )
    # ROOT fills in such errors when it scales or adds a histogram that had none.
    are_roots = not are_counts and np.allclose(errors**2, np.abs(values), rtol=1e-6, atol=0)
    return Binned(values, errors, axes, _ROOTS if are_roots else None)


def _variances(source: Any, values: Array) -> tuple[Any, bool]:
    """The variances, and whether they are stored. Where they are not, each library makes up its own."""
    if hasattr(type(source), "GetBinError"):
        if not source.GetSumw2N():
            return values, False
        # PyROOT's variances() fails beyond one axis.
        cells = (source.GetBin(*(i + 1 for i in index)) for index in np.ndindex(values.shape))
        return list(map(source.GetSumw2().At, cells)), True
    variances = source.variances()
    if hasattr(source, "storage_type"):  # hist and boost-histogram
        return variances, source.storage_type.__name__ == "Weight"
    # uproot tells; of any other library, only variances unlike the contents are sure to be its own
    return variances, getattr(source, "weighted", not np.array_equal(variances, values))


def error_notes(histograms: Iterable[tuple[str, Binned]]) -> tuple[str, ...]:
    """A sentence for each way in which errors came about, with the names of the samples concerned."""
    names: dict[str, dict[str, None]] = {}
    for name, histogram in histograms:
        if histogram.remark:
            names.setdefault(histogram.remark, {})[repr(name)] = None
    return tuple(f"in histograms of {', '.join(own)}, {remark}" for remark, own in names.items())


def observation_notes(observed: Binned) -> tuple[str, ...]:
    """A sentence if the observation has errors of its own, for which a Poisson likelihood has no place."""
    if observed.errors is None or np.allclose(observed.errors**2, observed.values, rtol=1e-6):
        return ()
    return (
        "an observed histogram has errors other than sqrt(N), which are not used: its contents are counts",
    )


def lost_error_notes(lost: Mapping[str, NDArray[np.bool_]], tool: str) -> tuple[str, ...]:
    """A sentence on the bins of each channel whose statistical error is a factor on no events."""
    bins = [f"{name}[{i}]" for name, chosen in lost.items() for i in np.flatnonzero(chosen)]
    if not bins:
        return ()
    return (f"as in {tool}, bins without a positive yield lose their statistical error: {first_few(bins)}",)


def listed_bins(chosen: NDArray[np.bool_]) -> str:
    """Bins for a message.

    >>> listed_bins(np.array([True, False, True]))
    'bins 0, 2'
    """
    bins = np.flatnonzero(chosen).tolist()
    return f"bin{'s' * (len(bins) > 1)} {first_few(bins)}"


def _axis(bins: NDArray[Any]) -> Array | list[str]:
    return list(map(str, bins.tolist())) if bins.ndim == 1 else np.array([*bins[:, 0], bins[-1, 1]], float)


def check_same_bins(what: str, axes: Axes, others: Axes) -> None:
    """Refuse a histogram whose bins are not those of the channel, where both are known."""
    if (
        axes
        and others
        and not (len(axes) == len(others) and all(map(_same_axis, axes, others, strict=False)))
    ):
        raise ModelError(f"{what} has other bin edges or labels than the rest of the channel; rebin it")


def series_labels(source: Any) -> tuple[Any, ...]:
    """The labels of a pandas Series. Other numbers have none."""
    return tuple(source.index) if hasattr(source, "to_frame") and hasattr(source, "index") else ()


class LabelOrder:
    """The places of the bins' labels so far. Bins go by position, so a label must keep its place."""

    def __init__(self) -> None:
        self._places: dict[Any, list[int]] = {}

    def check(self, what: str, binned: Binned) -> Binned:
        """The same bins, unless a label was elsewhere in earlier ones."""
        named = binned.axes[0] if len(binned.axes) == 1 and isinstance(binned.axes[0], list) else ()
        places: dict[Any, list[int]] = {}
        for place, label in enumerate(binned.index_labels or named):
            places.setdefault(label, []).append(place)
        for label, own in places.items():
            if (earlier := self._places.setdefault(label, own)) != own:
                raise ModelError(
                    f"{what} has the label {label!r} in bin {own[0]}, but other input has it in bin "
                    f"{earlier[0]}; give all Series one order, as with series.reindex(other.index)"
                )
        return binned


def _same_axis(one: Array | list[str], other: Array | list[str]) -> bool:
    if isinstance(one, list) or isinstance(other, list):
        return list(one) == list(other)
    return len(one) == len(other) and bool(
        np.isclose(one, other, rtol=1e-6, atol=1e-6 * np.diff(one).min()).all()
    )
