"""Discrete profiling: which function of each RooMultiPdf fits best.

Channels are tied only by the parameters that they share. So the fits with one index changed tell
nearly where the fit with several changed will end, and one evaluation there shows whether it can win.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import product
from math import inf, prod

import numpy as np

from rooflow._types import Array
from rooflow.engines.densities.objective import Objective
from rooflow.engines.densities.region import Region, restricted
from rooflow.engines.protocol import Minimum

_MOST_COMBINATIONS = 64  # that are all considered; beyond that, only those of the most promising changes
_MOST_PROMISING = 6
_ROUGH = 1e-3  # the NLL that a fit may leave ungained until it is known to be a contender
_HOPE = 1.0  # in the NLL, by which the estimate of a fit may lose and the fit still be made

type Choice = tuple[int, ...]
type Fitter = Callable[[Array, Region, bool], Minimum]
"""Takes a start, the region, and whether the start is far from the minimum."""


class Envelope:
    """The fits of one data set in one region. ``sizes`` has the number of functions of each index."""

    def __init__(self, objective: Objective, region: Region, sizes: Mapping[int, int], fit: Fitter) -> None:
        self._objective, self._region, self._fit = objective, region, fit
        self._indices, self._sizes = list(sizes), list(sizes.values())
        self._regions: dict[Choice, Region] = {}
        self.fits: dict[Choice, Minimum] = {}

    @property
    def best(self) -> Minimum:
        return min(self.fits.values(), key=lambda fit: (fit.nll, not fit.converged))

    def choice_of(self, point: Array) -> Choice:
        return tuple(point[self._indices].astype(int).tolist())

    def region_of(self, point: Array) -> Region:
        """Without the parameters of the functions that are not chosen."""
        if (choice := self.choice_of(point)) not in self._regions:
            self._regions[choice] = restricted(self._region, self._objective.likelihood.idle(point))
        return self._regions[choice]

    def search(self, start: Array, *, is_cold: bool, is_simple: bool) -> None:
        """Unless the likelihood ``is_simple``, with one minimum for each choice, no estimate is trusted."""
        wanted = self._objective.tolerance
        self._objective.tolerance = max(wanted, _ROUGH)
        try:
            self._survey(start, is_cold, is_simple)
        finally:
            self._objective.tolerance = wanted
        for choice, fit in list(self.fits.items()):
            if fit.nll < self.best.nll + 30 * _ROUGH:
                self.fits[choice] = self._fitted(fit.values, False)

    def _survey(self, start: Array, is_cold: bool, is_simple: bool) -> None:
        centre, self.fits[self.choice_of(start)] = None, self._fitted(start, is_cold)
        while centre is not self.best:
            centre = self.best
            origin = centre.values if centre.nll < inf else start
            changes = {
                (slot, function): self._with_one_change(origin, slot, function)
                for slot, size in enumerate(self._sizes)
                for function in range(size)
                if function != self.choice_of(origin)[slot]
            }
            for together in self._combinations(changes, centre.nll):
                guess = self._joined(origin, together)
                if self.choice_of(guess) in self.fits:
                    continue
                added = centre.nll + sum(each.nll - centre.nll for each in together)
                self._objective.walls = False
                if not (is_simple and inf > min(added, self._objective(guess)) > self.best.nll + _HOPE):
                    self.fits[self.choice_of(guess)] = self._fitted(guess, not is_simple)

    def _fitted(self, start: Array, is_cold: bool) -> Minimum:
        region = self.region_of(start)
        fit = self._fit(start, region, is_cold)
        if fit.converged and fit.nll < inf:
            self._objective.last_fitted |= dict(
                zip(region.free.tolist(), fit.values[region.free], strict=True)
            )
        return fit

    def _with_one_change(self, origin: Array, slot: int, function: int) -> Minimum:
        """The function's own parameters start where they last ended."""
        start, known = origin.copy(), self._objective.last_fitted
        start[self._indices[slot]] = function
        if (choice := self.choice_of(start)) not in self.fits:
            woken = np.setdiff1d(self.region_of(start).free, self.region_of(origin).free).tolist()
            start[woken] = [known.get(position, start[position]) for position in woken]
            self.fits[choice] = self._fitted(start, not known.keys() >= set(woken))
        return self.fits[choice]

    def _joined(self, origin: Array, changes: list[Minimum]) -> Array:
        """The start with the moves of several fits. Each brings the parameters that it alone has."""
        guess, is_common = origin.copy(), np.zeros(len(origin), bool)
        is_common[self.region_of(origin).free] = is_common[self._indices] = True
        for each in changes:
            own = np.append(self.region_of(each.values).free, self._indices)
            guess[own] = each.values[own] + np.where(is_common, guess - origin, 0.0)[own]
        return np.clip(guess, self._region.lower, self._region.upper)

    def _combinations(
        self, changes: Mapping[tuple[int, int], Minimum], nll: float
    ) -> Iterator[list[Minimum]]:
        """Changes of two or more indices, the most promising first."""
        ranked = sorted(changes, key=lambda change: changes[change].nll)
        if prod(self._sizes) > _MOST_COMBINATIONS:
            gains = {slot: changes[slot, k] for slot, k in reversed(ranked) if changes[slot, k].nll < nll}
            yield list(gains.values())
            ranked = ranked[:_MOST_PROMISING]
        options = ([None, *(changes[c] for c in ranked if c[0] == slot)] for slot in range(len(self._sizes)))
        sets = ([each for each in chosen if each] for chosen in product(*options))
        yield from sorted(sets, key=lambda together: sum(each.nll - nll for each in together))
