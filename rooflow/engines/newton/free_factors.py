"""Which free factors the data leave so loose that the shifts of their samples could make a second minimum.

Backgrounds of similar shapes can stand in for each other, each with its own pulls. The yields are
linear in every single factor, so only the product of a factor and a shift bends the NLL down.
"""

import numpy as np

from rooflow._types import Array
from rooflow.engines.newton.fisher import Fisher, solve
from rooflow.engines.newton.jacobian import add_bin_changes, onto_parameters
from rooflow.engines.newton.vectors import dot
from rooflow.likelihood.jit import kernel
from rooflow.likelihood.layout import Signed
from rooflow.likelihood.nll import curvature_along
from rooflow.likelihood.state import State

_MOST_BENDING = 1.25  # that shifts are taken to give for each unit of a factor's relative variance
_DEGENERATE = 100.0  # the growth of a factor's variance, through the others, that counts as fully bent


@kernel
def measure_bending(
    state: State, fisher: Fisher, x: Array, factors: Signed, least: float, bending: Array
) -> None:
    """Fill, at a minimum, how far the product with shifts bends the NLL along each factor's profile.

    That is relative to the curvature that the counts give it. It is 0 for a factor that is too well
    measured to reach ``least``.
    """
    unit, solved, through_counts, exact = (
        np.zeros(len(x)),
        np.empty(len(x)),
        np.empty(len(x)),
        np.empty(len(x)),
    )
    for i, p in enumerate(factors):
        unit.fill(0.0)
        unit[p], bending[i] = 1.0, 0.0
        solve(state, fisher, unit, solved)
        variance = solved[p]
        if 0 < _MOST_BENDING * variance < least * x[p] ** 2:
            continue
        in_bins = np.zeros(len(state.counts))
        add_bin_changes(state, fisher.jacobian, 1.0, unit, in_bins)
        for b, count in enumerate(state.counts):
            in_bins[b] *= count / state.real.expected[b] ** 2 if count > 0 else 0.0
        onto_parameters(state, fisher.jacobian, in_bins, through_counts)
        if variance == 0:  # it is held at a bound
            solve(state, fisher, through_counts, solved)
            variance = 1 / max(through_counts[p] - dot(through_counts, solved), 1e-300)
        curvature_along(state, unit, exact)
        for q in range(len(x)):
            exact[q] -= through_counts[q]
        solve(state, fisher, exact, solved)
        bending[i] = variance * dot(exact, solved)
        if variance * through_counts[p] > _DEGENERATE and variance > x[p] ** 2:
            bending[i] += 1
