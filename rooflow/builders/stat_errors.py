"""The parameters for the statistical errors of templates: one in each bin for a group of samples."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.spec import BinFactors, Modifier, Normal, Parameter, Poisson, SampleSpec, ShapeShift

EMPTY_BIN = re.compile(r"stat_.*_empty\[\d+\]$")
"""Finds the parameters of empty bins."""

# Yields between these multiples of their error are empty. A factor on one would have to be huge to raise
# it, or to change sign. Further below, the yield is meant to be negative and no fit takes it across zero.
_EMPTY_FROM, _EMPTY_TO = -5.0, 1e-4
# A negative yield may fall by this multiple of itself, so that its freedom to fall ends at a yield of zero.
_DEEPEST_FALL = 10.0
# One simulated event is as large as its error, but for rounding. No count is smaller.
_ONE_EVENT = 0.999
_BINS_NAMED = 8


class StatErrors(NamedTuple):
    samples: list[SampleSpec]
    parameters: list[Parameter]
    notes: list[str]


def with_stat_errors(templates: Sequence[SampleSpec], name: str, constraint: str, rest: Array) -> StatErrors:
    """Turn the templates' ``errors`` into modifiers.

    A bin has a factor on the templates with errors. If it is empty it has a shift instead, which adds
    events to each of them in proportion to its variance. ``rest`` is the yield of other samples.
    """
    simulated = {t.name: (t.nominal, t.errors) for t in templates if t.errors is not None}
    if not any(errors.any() for _, errors in simulated.values()):
        return StatErrors(list(templates), [], [])
    yields, errors = np.array(list(simulated.values())).swapaxes(0, 1)
    total, error = yields.sum(axis=0), np.hypot.reduce(errors)
    empty = (error > 0) & (total >= _EMPTY_FROM * error) & (total <= _EMPTY_TO * error)
    scaled = (error > 0) & ~empty
    counted = scaled & (np.abs(total) >= _ONE_EVENT * error) & (constraint == "poisson")

    parameters = {}
    for i in np.flatnonzero(scaled).tolist():
        sigma = float(error[i] / abs(total[i]))
        measured = Poisson(sigma**-2, sigma**-2) if counted[i] else Normal(1.0, sigma)
        parameters[i] = Parameter(f"{name}[{i}]", 1.0, 0.0, constraint=measured)
    # pyhf has one kind of constraint for a set of factors.
    factors: list[Modifier] = [
        BinFactors(name, tuple(parameters[i].name if chosen else None for i, chosen in enumerate(bins)))
        for bins in (counted, scaled & ~counted)
        if bins.any()
    ]

    exact = rest + sum(t.nominal for t in templates if t.errors is None)
    prediction = total + np.maximum(exact, 0)
    shifts: dict[str, list[Modifier]] = {sample: [] for sample in simulated}
    for i in np.flatnonzero(empty).tolist():
        room = max(0.0, float(min(prediction[i], -_DEEPEST_FALL * total[i]) / error[i]))
        parameters[i] = Parameter(f"{name}_empty[{i}]", 0.0, -room if room else 0.0, constraint=Normal())
        for sample, own in zip(simulated, errors[:, i], strict=True):
            if own:
                step = np.where(np.arange(len(total)) == i, own**2 / error[i], 0.0)
                shifts[sample].append(ShapeShift(parameters[i].name, -step, step))

    deficit = np.where(empty, np.maximum(-prediction, 0), 0.0)
    raised = dict(zip(simulated, _raised(yields, deficit), strict=True))
    samples = [
        SampleSpec(t.name, raised[t.name], (*factors, *shifts[t.name])) if t.name in simulated else t
        for t in templates
    ]
    remarks = [
        (deficit > 0, "the prediction is negative within its statistical error, and is taken as 0"),
        (
            (error > 0) & ~counted & (constraint == "poisson"),
            "the yield is too small for a count with its statistical error, so the constraint is Gaussian",
        ),
    ]
    notes = [f"{name!r}, {listed_bins(bins)}: {remark}" for bins, remark in remarks if bins.any()]
    return StatErrors(samples, list(parameters.values()), notes)


def _raised(yields: Array, deficit: Array) -> Array:
    """The yields, of which the negative ones shrink until they have made up for each bin's deficit."""
    negative = -np.minimum(yields, 0).sum(axis=0)
    share = np.divide(deficit, negative, out=np.zeros_like(deficit), where=deficit > 0)
    # The margin keeps rounding from leaving the sum below zero.
    return np.where(yields < 0, yields * np.maximum(1 - share - 1e-12 * (share > 0), 0) + 0.0, yields)


def listed_bins(chosen: NDArray[np.bool_]) -> str:
    """Bins for a message.

    >>> listed_bins(np.array([True, False, True]))
    'bins 0, 2'
    """
    bins = np.flatnonzero(chosen).tolist()
    more = f" and {len(bins) - _BINS_NAMED} more" if len(bins) > _BINS_NAMED else ""
    return f"bin{'s' * (len(bins) > 1)} {', '.join(map(str, bins[:_BINS_NAMED]))}{more}"
