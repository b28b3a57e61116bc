"""A workspace's NLL on one data set, summed from its parts."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import repeat
from math import inf

import numpy as np

from rooflow._types import Array
from rooflow.engines.densities.channels import Approximation, Channel
from rooflow.engines.densities.factors import Data
from rooflow.engines.densities.likelihood import Likelihood
from rooflow.engines.densities.parts import NEGLIGIBLE, Part
from rooflow.engines.densities.region import Region
from rooflow.engines.densities.tilt import Tilt, tilt_at

_NOWHERE = b"-"  # the bytes of no point; those of a model without parameters are empty
_BASIN, _TRUSTED = 2.5, 1e-3  # in the NLL


class Objective:
    """The NLL with condensed events and rough integrals. With ``walls``, no pdf may be negative anywhere."""

    def __init__(
        self,
        likelihood: Likelihood,
        data: Data,
        *,
        only_constraints: bool = False,
        levels: Sequence[int] = (),
    ) -> None:
        self.likelihood, self.data, self.walls = likelihood, data, False
        self.is_toy = False
        self.curvatures: tuple[bytes, Array] = _NOWHERE, np.zeros(0)
        """The point at which a descent last ended, and the diagonal of its matrix."""
        self.last_fitted: dict[int, float] = {}
        """Where each parameter last ended in a fit that chose among functions."""
        self.tolerance = 1e-8
        """The NLL that a descent may leave ungained."""
        self.negligible = NEGLIGIBLE
        """An error of the NLL whose slopes need not be looked at."""
        each = zip(
            likelihood.factors.channels, data.events, likelihood.reads, levels or repeat(0), strict=False
        )
        self._approximations = [c.approximation(events, reads, level) for c, events, reads, level in each]
        terms = (
            likelihood.parts_of(first=len(likelihood.factors.readings))
            if only_constraints
            else likelihood.term_parts
        )
        self._terms = terms(data.measured)
        self._gather()

    def _gather(self) -> None:
        self.parts: list[Part] = [*(each.part for each in self._approximations), *self._terms]
        self.predicted = [np.empty(part.size) for part in self.parts]
        """At the point last evaluated."""
        self._last: tuple[bytes, float] = _NOWHERE, inf
        self.is_rough = any(each.is_rough for each in self._approximations)
        self.fineness = sum(each.level for each in self._approximations)
        self.tilt: Tilt | None = None
        self._last_trusted = _NOWHERE
        self._trusted: tuple[Array, float, float] | None = None
        self._verified: tuple[bytes, list[tuple[float, float]]] = _NOWHERE, []

    def set_barrier(self, weight: float) -> None:
        for part in self.parts:
            part.barrier, part.was_barred = weight, True
        self._last = _NOWHERE, inf

    def __call__(self, point: Array) -> float:
        """The NLL, which is infinite where the pdf is not valid."""
        likelihood = self.likelihood
        if not likelihood.move(point, self.data.measured):
            return inf
        if (key := point.tobytes()) != self._last[0]:
            nll = likelihood.penalty() + (self.tilt(point) if self.tilt else 0.0)
            for part, predicted in zip(self.parts, self.predicted, strict=True):
                part.predict(predicted)
                nll += part.loss(predicted)
            self._last = key, nll if abs(nll) < 1e300 else inf
        return inf if self.walls and self.is_negative() else self._last[1]

    def is_negative(self) -> bool:
        """Whether a pdf is negative somewhere, at the point last evaluated."""
        return any(part.is_negative(own) for part, own in zip(self.parts, self.predicted, strict=True))

    def heights(self, points: Array) -> Array:
        """The NLL at each row."""
        return np.array([self(point) for point in points])

    def lowest_densities(self) -> Iterator[tuple[Channel, str]]:
        """The channels whose pdf is not well above zero at the point last evaluated, and how so."""
        for channel, part, own in zip(
            self.likelihood.factors.channels, self.parts, self.predicted, strict=False
        ):
            if part.is_negative(own):
                yield channel, "is negative somewhere"
            elif part.is_at_wall(own):
                yield channel, "is kept from turning negative"

    def _losses(self, point: Array) -> list[tuple[float, float]]:
        """For each channel, that of its part and the true one. The point must be the last evaluated."""
        if self._verified[0] != (key := point.tobytes()):
            pairs = zip(self._approximations, self.predicted, strict=False)
            self._verified = key, [(loss := a.part.loss(own), a.exact(loss)) for a, own in pairs]
        return self._verified[1]

    def _gap(self, point: Array) -> float:
        return sum(exact - rough for rough, exact in self._losses(point))

    def _gaps(self, suspects: list[Approximation], points: list[Array]) -> Array:
        """As `_gap`, around the first point, with that of all but the ``suspects`` held as it is there."""
        self(points[0])
        gaps, have_moved = np.full(len(points), self._gap(points[0])), np.array(points) != points[0]
        for each in suspects:
            rows = [0, *np.flatnonzero(have_moved[:, each.part.reads].any(axis=1)).tolist()]
            losses, predicted = np.empty((2, len(rows))), np.empty(each.part.size)
            # RooFit keeps what it can while the events stay the same, so each kind has its turn.
            for slot, row in enumerate(rows):
                self.likelihood.move(points[row], self.data.measured)
                each.part.predict(predicted)
                losses[0, slot] = each.part.loss(predicted)
            for slot, row in enumerate(rows):
                self.likelihood.move(points[row], self.data.measured)
                losses[1, slot] = each.exact(losses[0, slot])
            gaps[rows] += losses[1] - losses[0] - (losses[1, 0] - losses[0, 0])
        return gaps

    def checked(self, point: Array) -> float:
        """The NLL with the finer points and integrals that serve as the check."""
        if (nll := self(point)) < inf:
            nll += self._gap(point) - (self.tilt(point) if self.tilt else 0.0)
        return nll if abs(nll) < 1e300 else inf

    def finest(self) -> Objective:
        """The same NLL with at least nine times the points that it started with."""
        levels = [max(each.level + 1, 2) for each in self._approximations]
        return Objective(self.likelihood, self.data, levels=levels)

    def _is_trusted(self, point: Array) -> bool:
        """Whether a point is in the basin of one at which a check found next to no error."""
        if self._trusted is None:
            return False
        there, nll, _ = self._trusted
        if not abs(self(point) - nll) < _BASIN:
            return False
        if (key := point.tobytes()) != self._last_trusted:
            # The same depth may be that of another minimum.
            self._last_trusted = key if self((point + there) / 2) < nll + _BASIN else _NOWHERE
        return key == self._last_trusted

    def exact(self, point: Array) -> float:
        """As `checked`, but for the work where that is known to change nothing."""
        nll = self(point)
        return nll + self._trusted[2] if self._trusted and self._is_trusted(point) else self.checked(point)

    def refined(self, point: Array, region: Region, sigmas: Callable[[], Array]) -> bool:
        """Correct the parts whose error could matter at a point, and say whether there were any.

        ``sigmas`` gives the errors of the floating parameters there, each alone.
        """
        if self._is_trusted(point) or (nll := self(point)) == inf:
            return False
        if (
            not (is_changed := self._corrected(point, nll, region, sigmas))
            and self.is_rough
            and abs(gap := self._gap(point)) < _TRUSTED
        ):
            self._trusted, self._last_trusted = (
                (point.copy(), nll, gap - (self.tilt(point) if self.tilt else 0.0)),
                point.tobytes(),
            )
        return is_changed

    def _corrected(self, point: Array, nll: float, region: Region, sigmas: Callable[[], Array]) -> bool:
        pairs = list(zip(self._approximations, self._losses(point), strict=True))
        misses = {each: abs(exact - rough) for each, (rough, exact) in pairs if each.is_rough}
        # A term whose yield is on its bound, zero, leaves no trace in the NLL, however badly it is described.
        bounded = set(region.free[(point <= region.lower)[region.free]].tolist()) if misses else set()
        suspects = [
            each
            for each, miss in misses.items()
            if not miss <= self.negligible or bounded.intersection(each.part.reads)
        ]
        if (self.tilt or suspects) and all(miss < each.most_tilted for each, miss in misses.items()):
            if self.tilt and self.tilt.holds(point, region, self._gap(point), nll):
                return self._refine([pair for pair in pairs if not pair[0].is_rough])
            errors = sigmas()
            is_new = not (self.tilt and self.tilt.is_from(point, errors, region))
            rough = nll - (self.tilt(point) if self.tilt else 0.0)
            if is_new and (
                tilt := tilt_at(
                    partial(self._gaps, list(misses) if self.tilt else suspects), point, rough, region, errors
                )
            ):
                self.tilt, self._last, self._trusted = tilt, (_NOWHERE, inf), None
                return True
            self(point)
            pairs = [(each, (0.0, inf) if each.is_rough else losses) for each, losses in pairs]
        return self._refine(pairs)

    def _refine(self, pairs: list[tuple[Approximation, tuple[float, float]]]) -> bool:
        changes = [each.refined(*losses) for each, losses in pairs]
        if any(changes):
            self._gather()
        return any(changes)
