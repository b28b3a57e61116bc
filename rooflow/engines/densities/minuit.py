"""Minuit on the NLL, for the kinks, steps and noise at which Newton steps cannot finish."""

from collections.abc import Callable

import numpy as np

from rooflow._root import owned, root
from rooflow._types import Array
from rooflow.engines.densities.guards import Guard
from rooflow.engines.densities.objective import Objective
from rooflow.engines.densities.region import Region
from rooflow.engines.protocol import Minimum

_SETTLED = 1e-4  # the NLL that a further round gains, at most
_ROUNDS = 8
_WALL = 1e4
_MOST_FOR_SIMPLEX = 12
_REACH = 1e3  # in sigmas; Minuit's transformation of a wider range loses its digits


class Callback(Guard):
    """A Python function of an array as ROOT's ``function``."""

    def __init__(self, height: Callable[[Array], float], size: int) -> None:
        super().__init__()
        self._guarded = self.guarded(lambda pointer: float(height(np.frombuffer(pointer, count=size))), _WALL)
        self.function = root().Math.Functor(self._guarded, size)


def by_minuit(objective: Objective, start: Array, region: Region, sigmas: Array) -> Minimum:
    """Rounds of Migrad and Simplex, in units of the floating parameters' ``sigmas``, until none gains."""
    free, best = region.free, Minimum(start, objective(start), False)

    def height(shifts: Array) -> float:
        nonlocal best
        point = centre.values.copy()
        point[free] += sigmas * shifts
        if (nll := objective(point := np.clip(point, region.lower, region.upper))) < best.nll:
            best = Minimum(point, nll, False)
        return min(nll - centre.nll, _WALL)

    callback = Callback(height, len(free))
    for _ in range(_ROUNDS):
        before = best.nll
        for algorithm in ("Migrad", "Simplex")[: 1 + (len(free) <= _MOST_FOR_SIMPLEX)]:
            centre = best
            minimizer = owned(root().Math.Factory.CreateMinimizer("Minuit2", algorithm))
            minimizer.SetPrintLevel(-1)
            minimizer.SetErrorDef(0.5)
            minimizer.SetTolerance(1e-3 if algorithm == "Migrad" else 1e-6)
            minimizer.SetMaxFunctionCalls(500 + 200 * len(free))
            minimizer.SetFunction(callback.function)
            for slot, (index, sigma) in enumerate(zip(free.tolist(), sigmas.tolist(), strict=True)):
                ends = (np.array([region.lower[index], region.upper[index]]) - centre.values[index]) / sigma
                low, high = np.clip(ends, -_REACH, _REACH).tolist()
                margin = min(0.01, (high - low) / 10)  # on a bound, the transformed slope is zero
                minimizer.SetLimitedVariable(
                    slot, str(slot), min(max(0.0, low + margin), high - margin), 30 * margin, low, high
                )
            minimizer.Minimize()
            callback.reraise()
        if before - best.nll < _SETTLED:
            return best._replace(converged=True)
    return best
