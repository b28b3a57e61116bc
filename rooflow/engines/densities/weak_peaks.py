"""Looks along the parameters of a weak term of a sum, such as a small peak's mass, for a better place.

A descent sees only the events near the peak. Once its yield has fallen to zero, it sees none.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from rooflow._root import root
from rooflow._types import Array
from rooflow.engines.densities.descent import TOLERANCE, descend, sigmas_alone
from rooflow.engines.densities.likelihood import Likelihood
from rooflow.engines.densities.objective import Objective
from rooflow.engines.densities.region import Region, moved
from rooflow.engines.protocol import Minimum
from rooflow.workspace.composites import Sum, without_yield

_STRONG = 15.0  # the NLL that a term gains, from which its place is beyond doubt
_LIFT = 2.0  # errors of a yield, with which a term tries each place
_SPACING = 1.5  # errors of the parameter, between places
_FEWEST_PLACES, _MOST_PLACES = 6, 400
_MOST_DESCENTS = 3
_LOOSE = 20  # errors of a parameter, within which its whole range lies


class Peak(NamedTuple):
    """A term: the positions of the parameters of its size, of those of its shape alone, and its sums."""

    sizes: list[int]
    shape: list[int]
    places: list[tuple[Sum, int]]


def peaks_of(likelihood: Likelihood) -> list[Peak]:
    """The terms whose shapes have floating parameters with bounds and no constraint."""
    sums = [
        Sum(pdf, c.normalisation)
        for c in likelihood.factors.channels
        if isinstance(pdf := without_yield(c.pdf), root().RooAddPdf)
    ]
    usable = {i for i, p in enumerate(likelihood.parameters) if not (p.fixed or p.constraint)}
    bounded = {
        i for i in usable if np.isfinite(likelihood.parameters[i].upper - likelihood.parameters[i].lower)
    }
    found: dict[tuple[int, ...], Peak] = {}
    for total in sums:
        reads = [likelihood.positions_in(without_yield(term)) for term in total.terms]
        uses = Counter(index for own in reads for index in own)
        for slot, (term, own) in enumerate(zip(total.terms, reads, strict=True)):
            if shape := [index for index in own if uses[index] == 1 and index in bounded]:
                scaling = likelihood.positions_in(
                    *(total.factors[slot : slot + 1] if total.factors else [term])
                )
                peak = found.setdefault(tuple(shape), Peak([], shape, []))
                peak.sizes.extend(i for i in scaling if i in usable and i not in (*own, *peak.sizes))
                peak.places.append((total, slot))
    return [peak for peak in found.values() if peak.sizes]


def best_joined(objective: Objective, best: Minimum, region: Region, peak: Peak) -> Minimum:
    """The fit, or a deeper one with a tail that starts elsewhere. A joint that is loose has ripples."""
    if not (shape := np.array([index for index in peak.shape if index in region.free], int)).size:
        return best
    objective.walls = False
    sigmas = sigmas_alone(objective, best.values, region._replace(free=shape))
    for index in shape[(region.upper - region.lower)[shape] < _LOOSE * sigmas]:
        values = np.linspace(region.lower[index], region.upper[index], 2 * _FEWEST_PLACES + 1)
        starts = [moved(best.values, index, value) for value in values]
        heights = np.array([np.inf, *map(objective, starts), np.inf])
        is_dip = (heights[1:-1] < heights[:-2]) & (heights[1:-1] <= heights[2:])
        is_apart = np.abs(values - best.values[index]) > values[1] - values[0]
        for place in np.flatnonzero(is_dip & is_apart & (heights[1:-1] < best.nll + 1)):
            trial = descend(objective, starts[place], region)
            best = trial if trial.converged and trial.nll < best.nll - TOLERANCE else best
    return best


def best_placed(objective: Objective, best: Minimum, region: Region, stored: Array, peak: Peak) -> Minimum:
    """The fit, or a deeper one with a weak term somewhere else."""
    shape = [index for index in peak.shape if index in region.free]
    objective.likelihood.variables.set(best.values)
    if not shape or all(total.shares()[slot] > 0.5 for total, slot in peak.places):
        return best
    objective.walls = False
    without = moved(best.values, peak.sizes, 0.0)
    floor = objective(without)
    if not floor - best.nll < _STRONG:
        return best
    start, sizes = best.values.copy(), [index for index in peak.sizes if index in region.free]
    if not (sizes or start[peak.sizes].all()):
        return best
    start[shape] = np.clip(stored, region.lower, region.upper)[shape]  # an unseen peak drifts anywhere
    if sizes:
        # A factor that multiplies another has no error while that is zero.
        start[sizes] = np.where(start[sizes] == 0, 1e-6 * (np.abs(stored[sizes]) + 1e-3), start[sizes])
        lifts = _LIFT * sigmas_alone(objective, start, region._replace(free=np.array(sizes)))
        start[sizes] = np.minimum(np.maximum(np.abs(start[sizes]), lifts), region.upper[sizes])
    if objective(start) == np.inf:
        return best
    hopes = []
    for index, sigma in zip(
        shape, sigmas_alone(objective, start, region._replace(free=np.array(shape))), strict=True
    ):
        low, high = region.lower[index], region.upper[index]
        count = min((high - low) / (_SPACING * sigma), _MOST_PLACES)
        if _FEWEST_PLACES < count < np.inf or (np.isfinite(count) and best.values[peak.sizes].min() <= 0):
            values = np.linspace(low, high, max(int(count), _FEWEST_PLACES) + 1)
            heights = np.array([np.inf, *(objective(moved(start, index, value)) for value in values), np.inf])
            dips = np.flatnonzero((heights[1:-1] < heights[:-2]) & (heights[1:-1] <= heights[2:]))
            hopes += [
                (heights[i + 1], index, values[i])
                for i in dips
                if floor < best.nll + 0.1 or abs(values[i] - best.values[index]) > sigma
            ]
    # With a yield of n errors where z are seen, the NLL changes by n (n / 2 - z), and could by z^2 / 2.
    seen = np.sqrt(2 * max(floor - best.nll, 0.0))
    least = max(floor + _LIFT * (_LIFT / 2 - 0.6 * seen), best.nll + _LIFT) if sizes else best.nll + _LIFT
    for height, index, value in sorted(hopes)[:_MOST_DESCENTS]:
        if height < least:
            trial = descend(objective, moved(start, index, value), region)
            best = trial if trial.converged and trial.nll < best.nll - TOLERANCE else best
    return best
