"""Finite ranges and first steps for a spec's parameters, as plain RooFit and RooStats need them."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from rooflow.spec import BinnedSpec, Factor, Parameter
from rooflow.spec.modifiers import formulas_of, parameters_of

_SIGMAS = 10
_FORMULA_REACH = 1e3


class Range(NamedTuple):
    """The meant bounds, completed by default ones, and a rough uncertainty."""

    lower: float
    upper: float
    step: float


def finite_ranges(spec: BinnedSpec) -> dict[str, Range]:
    """A range for each parameter that holds its value and all that the data allow."""
    scales = _free_scales(spec)
    return {p.name: _range(p, *scales.get(p.name, (10.0, 0.1))) for p in spec.parameters}


def _range(parameter: Parameter, reach: float, step: float) -> Range:
    value = parameter.value
    if prior := parameter.prior:
        (lower, upper), step = prior.at(np.array([-_SIGMAS, _SIGMAS], float)).tolist(), prior.width
    else:
        upper = 10.0 ** math.ceil(math.log10(max(reach, 10 * abs(value))))
        lower = -upper
    lower = parameter.lower if math.isfinite(parameter.lower) else min(lower, value - step)
    upper = parameter.upper if math.isfinite(parameter.upper) else max(upper, value + step)
    return Range(lower, upper, min(step, (upper - lower) / 10))


def _free_scales(spec: BinnedSpec) -> dict[str, tuple[float, float]]:
    """For each factor, the value that overfills a bin tenfold, and the change that a bin can notice."""
    values = {parameter.name: parameter.value for parameter in spec.parameters}
    scales: dict[str, tuple[float, float]] = {}
    for channel in spec.channels:
        slopes: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(1))
        total = np.zeros(len(channel.observed))
        for sample in channel.samples:
            factors = [m.parameter for m in sample.modifiers if isinstance(m, Factor)]
            for name in factors:
                others = math.prod(values[other] or 1.0 for other in factors if other != name)
                slopes[name] = slopes[name] + abs(sample.nominal * others)
            if not set(factors) & set(spec.pois):
                total += abs(sample.nominal * math.prod(values[name] for name in factors))
            for modifier in sample.modifiers:
                if formulas_of(modifier):
                    for name in parameters_of(modifier):
                        scales.setdefault(name, (_FORMULA_REACH, 0.1))
        counts = np.maximum(total, channel.observed) + 10
        for name, slope in slopes.items():
            if slope.any():
                found = 10 / np.max(slope / counts), 1 / np.max(slope / np.sqrt(counts))
                scales[name] = min(found, scales.get(name, found))
    return scales
