"""The parameters for the statistical errors of templates: one in each bin for a group of samples."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.spec import BinFactors, Factor, Modifier, Normal, Parameter, Poisson, SampleSpec, ShapeShift
from rooflow.spec.binned import Simulation
from rooflow.spec.histograms import listed_bins
from rooflow.spec.validation import factors_at

# Yields between these multiples of their error are empty. A factor on one would have to be huge to raise
# it, or to change sign. Further below, the yield is meant to be negative and no fit takes it across zero.
_EMPTY_FROM, _EMPTY_TO = -5.0, 1e-4
# A negative yield may fall by this multiple of itself, so that its freedom to fall ends at a yield of zero.
_DEEPEST_FALL = 10.0
# One simulated event is as large as its error, but for rounding. No count is smaller.
_ONE_EVENT = 0.999


class StatErrors(NamedTuple):
    samples: list[SampleSpec]
    parameters: list[Parameter]
    notes: list[str]


def with_stat_errors(
    templates: Sequence[SampleSpec],
    name: str,
    constraint: str,
    beneath: Sequence[SampleSpec],
    values: Mapping[str, float],
) -> StatErrors:
    """Turn the templates' ``errors`` into further modifiers.

    A bin has a factor on the templates with errors. If it is empty it has a shift instead, which adds
    events to each of them in proportion to its variance. The samples ``beneath`` add to the prediction,
    and ``values`` are those at which the free factors start.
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

    scales = np.array([factors_at(t, values) for t in templates if t.errors is not None])
    others = [*beneath, *(t for t in templates if t.errors is None)]
    exact = sum((t.nominal * factors_at(t, values) for t in others), np.zeros(len(total)))
    prediction = (yields * scales).sum(axis=0) + np.maximum(exact, 0)
    unscaled = total + np.maximum(sum((t.nominal for t in others), np.zeros(len(total))), 0)
    # A yield is raised only where all samples have the same free factors, so that no start value matters.
    is_negative = empty & (total < 0) & (np.where(prediction == 0, unscaled, prediction) < 0)
    for i in np.flatnonzero(is_negative).tolist():
        _require_common_factors([t for t in (*beneath, *templates) if t.nominal[i]], i)
    shifts: dict[str, list[Modifier]] = {sample: [] for sample in simulated}
    for i in np.flatnonzero(empty).tolist():
        events_per_sigma = float(scales[:, i] @ errors[:, i] ** 2 / error[i])
        to_zero = float(prediction[i]) / events_per_sigma if events_per_sigma > 0 else 0.0
        room = max(0.0, min(to_zero, float(-_DEEPEST_FALL * total[i] / error[i])))
        parameters[i] = Parameter(f"{name}_empty[{i}]", 0.0, -room if room else 0.0, constraint=Normal())
        for sample, own in zip(simulated, errors[:, i], strict=True):
            if own:
                step = np.where(np.arange(len(total)) == i, own**2 / error[i], 0.0)
                shifts[sample].append(ShapeShift(parameters[i].name, -step, step))

    deficit = np.where(is_negative, np.maximum(-unscaled, 0), 0.0)
    raised = dict(zip(simulated, _raised(yields, deficit), strict=True))
    samples = [
        SampleSpec(
            t.name,
            raised[t.name],
            (*t.modifiers, *factors, *shifts[t.name]),
            simulation=Simulation(simulated[t.name][1], raised[t.name] - t.nominal),
        )
        if t.name in simulated
        else t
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


def _require_common_factors(samples: Sequence[SampleSpec], index: int) -> None:
    free = [{m for m in sample.modifiers if isinstance(m, Factor | BinFactors)} for sample in samples]
    uneven = [m for own in free for m in own if any(m not in other for other in free)]
    if uneven:
        name = min(m.parameter if isinstance(m, Factor) else m.name for m in uneven)
        raise ModelError(
            f"bin {index} has a negative prediction where the free factor {name!r} starts, but not for all "
            "its values; start it nearer to its fitted value, or merge the bin with a neighbour"
        )


def _raised(yields: Array, deficit: Array) -> Array:
    """The yields, of which the negative ones shrink until they have made up for each bin's deficit."""
    negative = -np.minimum(yields, 0).sum(axis=0)
    share = np.divide(deficit, negative, out=np.zeros_like(deficit), where=deficit > 0)
    # The margin keeps rounding from leaving the sum below zero.
    return np.where(yields < 0, yields * np.maximum(1 - share - 1e-12 * (share > 0), 0) + 0.0, yields)
