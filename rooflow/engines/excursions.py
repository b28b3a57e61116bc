"""The search for further minima along the parameters that enter the yields non-linearly.

The NLL is first evaluated along each such parameter, on a ladder that covers all scales. Its dips
are starts for descents. So are values spread over the stretch in which the prediction changes; there
the parameter is pinned at first, so that the others can make up for it. Several such parameters are
also moved at once. All of it works on many data sets together, and on either engine.
"""

from itertools import product
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.engines.protocol import Minimum

type Rows = NDArray[np.int64]

NO_PIN = -1
_DEEPER = 1e-6
_SAME_DEPTH = 1e-5
_SAME_PLACE = 2e-3  # relative
_WORTH_FINISHING = 4.0  # the NLL that flipping same-side systematics may still gain
_WORTH_FENCING = 25.0  # above the fit
_FENCE = 7 / 8
_UNFINISHED_GAIN = 1e-3  # a descent that fails this far below the best minimum shows that it is none
_ROUNDS = 4
_MOST_SEARCHED = 16
_SPREAD_VALUES = 24
_SIZES = 2.0 ** np.arange(-24.0, 25.0)
_SUBSTEPS = np.arange(1, 8) / 8  # a quartic's ridge can lie within a third of the dip behind it
_FLAT = 0.05  # a change of the NLL over a doubling that hides no dip
# The ridge between two close minima lies half way, so steps of 1.5 from one show both it and the other.
_OFFSETS = 1.5 ** np.arange(-18.0, -2.0)


class Ends(NamedTuple):
    """Where descents ended, and the data set of each."""

    rows: Rows
    points: Array
    nll: Array
    converged: NDArray[np.bool_]

    @staticmethod
    def of(fits: list[Minimum], size: int) -> Ends:
        """Fits of one data set, with ``size`` parameters."""
        points = np.reshape([fit.values for fit in fits], (len(fits), size))
        nll, converged = np.array([fit.nll for fit in fits]), np.array([fit.converged for fit in fits], bool)
        return Ends(np.zeros(len(fits), np.int64), points, nll, converged)

    def take(self, chosen: NDArray[np.bool_] | Rows) -> Ends:
        return Ends(self.rows[chosen], self.points[chosen], self.nll[chosen], self.converged[chosen])

    def as_minima(self) -> list[Minimum]:
        """The deepest first."""
        order = np.argsort(self.nll, kind="stable")
        return [Minimum(self.points[i], float(self.nll[i]), bool(self.converged[i])) for i in order]


class Effort(NamedTuple):
    """The starts of a search: pinned ones along one parameter, and scattered ones for each of several."""

    pinned: int
    scattered: int
    expects_dips: bool = True
    """False if the yields are linear in each parameter alone, so that a coarse ladder will do."""


def _joined(*parts: Ends) -> Ends:
    return Ends(*(np.concatenate(field) for field in zip(*parts, strict=True)))


class Landscape(Protocol):
    """The NLLs of some data sets, within bounds. ``rows`` names the data set of each point."""

    lower: Array
    upper: Array
    stored: Array

    @property
    def events(self) -> Array:
        """The size of each data set."""

    def along(self, rows: Rows, points: Array, position: int, values: Array) -> Array:
        """The NLL with one parameter of each point replaced by each of its row of ``values``."""

    def descend(self, rows: Rows, starts: Array, pins: Rows, fences: Array) -> Ends:
        """Downhill, each with `NO_PIN` or with one parameter between fences. A start may be impossible."""

    def finish(self, rows: Rows, starts: Array) -> Ends:
        """Fits from these starts, with the engine's own search among the constrained parameters."""


def explore(landscape: Landscape, first: Ends, positions: list[int], effort: Effort) -> tuple[Ends, Ends]:
    """The deepest minimum for each of the fits ``first``, and all the distinct minima that were met.

    ``positions`` are the parameters to search along, the most important first.
    """
    best, found = first, first.take(first.converged & (first.nll < np.inf))
    lowest, active = np.full(len(first.rows), np.inf), np.arange(len(first.rows))
    for _ in range(_ROUNDS):
        depth = np.where(best.converged, best.nll, np.inf)
        ends = _descents(landscape, best.take(active), positions[:_MOST_SEARCHED], effort)
        np.fmin.at(lowest, np.searchsorted(best.rows, ends.rows), ends.nll)
        new = _distinct(ends.take(ends.converged & (ends.nll < np.inf)), found, positions)
        close = new.take(new.nll < depth[np.searchsorted(best.rows, new.rows)] + _WORTH_FINISHING)
        finished = landscape.finish(
            close.rows, _slid(landscape, close, positions if effort.expects_dips else [])
        )
        found = _joined(found, new)
        found = _joined(
            found, _distinct(finished.take(finished.converged & (finished.nll < np.inf)), found, positions)
        )
        best = _deepest(best, found, landscape.stored, positions)
        active = np.flatnonzero(best.converged & (best.nll < depth - _DEEPER))
        if not active.size:
            break
    is_undercut = lowest + _UNFINISHED_GAIN * (1 + 1e-2 * np.abs(lowest)) < best.nll
    return best._replace(converged=best.converged & ~is_undercut), found


def true_minima(landscape: Landscape, found: Ends, positions: list[int]) -> list[Minimum]:
    """The deepest first, without the ends that have no slope but are a top or a terrace."""
    return found.take((_slid(landscape, found, positions) == found.points).all(axis=1)).as_minima()


def _slid(landscape: Landscape, ends: Ends, positions: list[int]) -> Array:
    """The points after sliding down along each parameter. A descent can stall on a top or beside a root."""
    points, nll, each = ends.points.copy(), ends.nll.copy(), np.arange(len(ends.rows))
    for position, side in product(positions[:_MOST_SEARCHED], (-1, 1)):
        steps = points[:, [position]] + side * _SIZES * _scale(landscape, position)
        values = np.clip(steps, landscape.lower[position], landscape.upper[position])
        changes = landscape.along(ends.rows, points, position, values) - nll[:, None]
        has_risen = changes > np.minimum(np.minimum.accumulate(changes, axis=1), 0) + _UNFINISHED_GAIN
        changes[np.logical_or.accumulate(has_risen, axis=1)] = 0
        foot = changes.argmin(axis=1)
        slides = changes[each, foot] < -_UNFINISHED_GAIN
        points[slides, position] = values[each, foot][slides]
        nll[slides] += changes[each, foot][slides]
    return points


def _deepest(best: Ends, found: Ends, stored: Array, positions: list[int]) -> Ends:
    """Of minima that are equally deep, the one with the stored signs stands, and else the earliest."""

    def merit(ends: Ends) -> Array:
        other_signs = ((ends.points[:, positions] < 0) != (stored[positions] < 0)).sum(axis=1)
        return np.where(ends.converged, ends.nll + 4 * _DEEPER * other_signs, np.inf)

    best = best.take(np.arange(len(best.rows)))  # a copy
    places, present, offered = np.searchsorted(best.rows, found.rows), merit(best), merit(found)
    least = present.copy()
    np.minimum.at(least, places, offered)
    deepest = np.flatnonzero((offered < present[places] - _DEEPER) & (offered <= least[places] + _DEEPER))
    improved, earliest = np.unique(places[deepest], return_index=True)
    winners = found.take(deepest[earliest])
    best.points[improved], best.nll[improved], best.converged[improved] = winners.points, winners.nll, True
    return best


def _distinct(ends: Ends, known: Ends, positions: list[int]) -> Ends:
    """Those that are neither known nor repeated. Mirror images have one depth, so their places count too."""
    both = _joined(known, ends)
    values = both.points[:, positions]
    sizes = 1e-3 * np.abs(values).max(axis=0, initial=1e-300)
    places = np.arcsinh(values / sizes) @ np.sqrt(np.arange(1.0, len(positions) + 1))
    order = np.lexsort((places, both.rows))
    opens = np.ones(len(order), bool)
    opens[1:] = (np.diff(both.rows[order]) != 0) | (np.diff(places[order]) > _SAME_PLACE)
    opens[1:] |= np.abs(np.diff(both.nll[order])) > _SAME_DEPTH * (1 + 1e-3 * np.abs(both.nll[order][1:]))
    earliest = np.sort(np.minimum.reduceat(order, np.flatnonzero(opens))) if len(order) else order
    return both.take(earliest[earliest >= len(known.rows)])


def _descents(landscape: Landscape, fits: Ends, positions: list[int], effort: Effort) -> Ends:
    """The ends of all descents that are tried around these fits."""
    is_alone = np.count_nonzero(landscape.lower < landscape.upper) == 1
    pinned_starts = 0 if is_alone else min(effort.pinned, max(4 * effort.pinned // len(positions), 2))
    origins, pins, values, spreads = [], [], [], []
    for position in positions:
        ladder, heights = _slices(landscape, fits, position, finely=effort.expects_dips)
        spreads.append(_spread(landscape, fits.rows, position, ladder, heights))
        chosen = _is_corner(landscape, position, ladder) & _is_in_reach(landscape, fits.rows, heights)
        chosen |= _dips(heights) & effort.expects_dips
        chosen &= ~((ladder == fits.points[:, [position]]) & fits.converged[:, None])
        chosen[:, 1:] &= ladder[:, 1:] != ladder[:, :-1]
        evenly = ((np.arange(pinned_starts) + 0.5) * _SPREAD_VALUES / max(pinned_starts, 1)).astype(int)
        origins.append(np.append(np.nonzero(chosen)[0], np.repeat(np.arange(len(ladder)), pinned_starts)))
        values.append(np.append(ladder[chosen], spreads[-1][:, evenly]))
        pins.append(np.full(len(values[-1]), position))
    origin, pin, value = np.concatenate(origins), np.concatenate(pins), np.concatenate(values)
    starts = fits.points[origin]
    starts[np.arange(len(pin)), pin] = value
    pinned = landscape.descend(fits.rows[origin], starts, pin, np.column_stack([value, value]))

    possible = pinned.nll < np.inf
    rows, starts = pinned.rows[possible], pinned.points[possible]
    if len(positions) > 1 and effort.scattered:
        count = min(len(positions), 4) * effort.scattered
        rows = np.append(rows, np.repeat(fits.rows, count))
        starts = np.vstack([starts, _scattered(fits.points, positions, spreads, count)])
    released = landscape.descend(rows, starts, np.full(len(rows), NO_PIN), np.zeros((len(rows), 2)))
    # Where the slope is infinite or jumps, no descent ends by itself, and the pinned fit is the minimum.
    stuck = np.flatnonzero(possible)[~released.converged[: np.count_nonzero(possible)]]
    ends = _joined(released, pinned.take(stuck[_is_corner(landscape, pin[stuck], value[stuck])]))
    if not effort.expects_dips:
        return ends
    # A long step can pass over a shallow basin, so descents that were low and went far are redone fenced in.
    fences = _fences(landscape, origin, pin, value, fits.points[origin, pin])
    reached = value.copy()
    reached[possible] = released.points[np.arange(np.count_nonzero(possible)), pin[possible]]
    again = (pinned.nll < fits.nll[origin] + _WORTH_FENCING) & (reached != np.clip(reached, *fences.T))
    fenced = landscape.descend(pinned.rows[again], pinned.points[again], pin[again], fences[again])
    gaps = fenced.points[np.arange(len(fenced.rows)), pin[again], None] - fences[again]
    return _joined(ends, fenced.take((np.abs(gaps) > 1e-6 * np.diff(fences[again])).all(axis=1)))


def _fences(landscape: Landscape, origin: Rows, pin: Rows, value: Array, fitted: Array) -> Array:
    """For each pinned start, limits most of the way to the next ones along its parameter, or to the fit."""
    line = origin * len(landscape.lower) + pin
    marks, place = np.unique(np.column_stack([line, value]), axis=0, return_inverse=True)
    before, after = (np.roll(marks, shift, axis=0)[place] for shift in (1, -1))
    below = np.where((before[:, 0] == line) & (before[:, 1] < value), before[:, 1], landscape.lower[pin])
    above = np.where((after[:, 0] == line) & (after[:, 1] > value), after[:, 1], landscape.upper[pin])
    below = np.where(fitted < value, np.maximum(below, fitted), below)
    above = np.where(fitted > value, np.minimum(above, fitted), above)
    reach = 10 * (np.abs(value) + np.abs(fitted))[:, None]
    return value[:, None] + _FENCE * np.clip(np.column_stack([below, above]) - value[:, None], -reach, reach)


def _scale(landscape: Landscape, position: int) -> float:
    return abs(float(landscape.stored[position])) or 1.0


def _slices(landscape: Landscape, fits: Ends, position: int, *, finely: bool) -> tuple[Array, Array]:
    """For each fit, rising values of a parameter and the NLL at each.

    They cover all scales. ``finely``, they also crowd around the fit and wherever the NLL is lively.
    """
    lower, upper = landscape.lower[position], landscape.upper[position]
    coarse = np.concatenate([-_SIZES, [0.0], _SIZES]) * _scale(landscape, position)
    if np.isfinite(upper - lower):
        coarse = np.append(coarse, np.linspace(lower, upper, 33))
    coarse = np.unique(np.clip(coarse, lower, upper))
    ladder = np.tile(coarse, (len(fits.rows), 1))
    heights = landscape.along(fits.rows, fits.points, position, ladder)
    if not finely:
        return ladder, heights

    in_reach = _is_in_reach(landscape, fits.rows, heights)
    with np.errstate(invalid="ignore"):
        is_lively = (in_reach[:, 1:] | in_reach[:, :-1]) & (np.abs(np.diff(heights)) > _FLAT)
    steps = np.flatnonzero(is_lively.any(axis=0))
    between = (coarse[steps, None] + np.diff(coarse)[steps, None] * _SUBSTEPS).ravel()
    nearby = np.outer(fits.points[:, position], np.concatenate([[-1.0, 1.0], 1 - _OFFSETS, 1 + _OFFSETS]))
    fine = np.hstack([np.tile(between, (len(ladder), 1)), np.clip(nearby, lower, upper)])
    ladder = np.hstack([ladder, fine])
    heights = np.hstack([heights, landscape.along(fits.rows, fits.points, position, fine)])
    order = np.argsort(ladder, kind="stable")
    return np.take_along_axis(ladder, order, axis=1), np.take_along_axis(heights, order, axis=1)


def _is_corner(landscape: Landscape, position: int | Rows, values: Array) -> NDArray[np.bool_]:
    return (values == 0) | (values == landscape.lower[position]) | (values == landscape.upper[position])


def _dips(heights: Array) -> NDArray[np.bool_]:
    """Where each row starts to rise after a fall, ignoring rounding noise."""
    padded = np.pad(heights, ((0, 0), (1, 1)), constant_values=np.inf)
    with np.errstate(invalid="ignore"):
        steps = np.diff(padded)
        noise = 1e-9 * (1 + np.abs(np.minimum(padded[:, 1:], padded[:, :-1])))
    slopes = (steps > noise).astype(int) - (steps < -noise)
    latest = np.maximum.accumulate(np.where(slopes != 0, np.arange(slopes.shape[1]), 0), axis=1)
    return (np.take_along_axis(slopes, latest, axis=1)[:, :-1] < 0) & (slopes[:, 1:] > 0)


def _rises(landscape: Landscape, rows: Rows, heights: Array) -> Array:
    """Heights above the lowest, as shares of the height at which the prediction is several times off."""
    lowest = heights.min(axis=1, keepdims=True)
    return (heights - np.where(lowest < np.inf, lowest, 0.0)) / (2 * landscape.events[rows, None] + 50)


def _is_in_reach(landscape: Landscape, rows: Rows, heights: Array) -> NDArray[np.bool_]:
    return _rises(landscape, rows, heights) < 1


def _spread(landscape: Landscape, rows: Rows, position: int, ladder: Array, heights: Array) -> Array:
    """Values of the ladder between which the prediction changes by about equal amounts."""
    distance = np.sqrt(np.minimum(_rises(landscape, rows, heights), 1.0))
    steps = np.abs(np.diff(distance, prepend=distance[:, :1]))
    # A parameter whose partner in a product is zero changes nothing, so its stored size must serve.
    size = np.abs(ladder) / _scale(landscape, position)
    steps += 1e-9 * ((size > 0.2) & (size < 5)) + 1e-15
    # Of the two ends of a step, the lower is the one that is possible.
    ends = np.where(np.diff(distance, prepend=0.0) > 0, np.hstack([ladder[:, :1], ladder[:, :-1]]), ladder)
    covered = np.cumsum(steps, axis=1) / steps.sum(axis=1, keepdims=True)
    shares = (np.arange(_SPREAD_VALUES) + 0.5) / _SPREAD_VALUES
    return np.take_along_axis(ends, (covered[:, None, :] < shares[:, None]).sum(axis=2), axis=1)


def _scattered(points: Array, positions: list[int], spreads: list[Array], count: int) -> Array:
    """``count`` starts for each point, with all searched parameters moved as in a Latin hypercube."""
    starts, rng = np.repeat(points[:, None], count, axis=1), np.random.default_rng(0)
    for position, spread in zip(positions, spreads, strict=True):
        shares = (rng.permutation(count) + 0.5) / count
        starts[:, :, position] = spread[:, (shares * _SPREAD_VALUES).astype(int)]
    return starts.reshape(-1, points.shape[1])
