"""The parts of an NLL. Each is a simple convex loss of some predictions, which RooFit computes.

Only the predictions are differentiated numerically. They bend far less than the NLL does, and the
outer product of their slopes gives the Fisher matrix at no further cost.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from math import inf

import numpy as np

from rooflow._types import Array

type Predict = Callable[[Array], None]
"""Fills an array with the predictions at the parameters' present values."""

NEGLIGIBLE = 1e-4
"""An error of the NLL so small that its slopes need not be looked at."""

_LEAST_DENSITY = 1e-9  # of the mean; less than this below zero is rounding


class Part(ABC):
    """``reads`` are the positions of the parameters that change its ``size`` predictions."""

    events = 1.0
    """How many events measure them."""
    is_opaque = False
    """Whether its one prediction is the loss itself, whose curvature takes second differences."""
    barrier = 0.0
    """The weight of a logarithmic barrier that keeps predictions without events above zero."""
    was_barred = False

    def __init__(self, predict: Predict, size: int, reads: Sequence[int]) -> None:
        self.predict, self.size, self.reads = predict, size, reads

    @abstractmethod
    def loss(self, predicted: Array) -> float:
        """Its share of the NLL. It may be NaN."""

    @abstractmethod
    def slopes(self, predicted: Array, *, exact: bool) -> tuple[Array, Array]:
        """The loss's first derivatives, and its second ones or, unless ``exact``, their expectation.

        Predictions beyond their length play no role.
        """

    def is_negative(self, predicted: Array) -> bool:
        """Whether a pdf is negative where it has no events."""
        return False

    def is_at_wall(self, predicted: Array) -> bool:
        """Whether a pdf falls to zero in a straight line, as it does where a fit was stopped by that."""
        return False


class EventPart(Part):
    """Predicts the number of events, then their density at each event, then that at some ``guards``."""

    def __init__(self, predict: Predict, weights: Array, guards: int, reads: Sequence[int]) -> None:
        super().__init__(predict, 1 + len(weights) + guards, reads)
        self._weights, self._seen, self._has_guards = weights, 1 + len(weights), guards > 0
        self._signed = np.concatenate([[0.0], weights])
        self._sizes = np.abs(self._signed)
        self.events = max(float(self._sizes.sum()), 1.0)

    def _lifted(self, predicted: Array) -> Array:
        guards = predicted[self._seen :]
        return guards + _LEAST_DENSITY * abs(guards.mean())

    def loss(self, predicted: Array) -> float:
        loss = predicted[0] - self._weights.dot(np.log(predicted[1 : self._seen]))
        if self.barrier and self._has_guards:
            loss -= self.barrier * np.log(self._lifted(predicted)).sum()
        return float(loss) if predicted[0] >= 0 else inf

    def slopes(self, predicted: Array, *, exact: bool) -> tuple[Array, Array]:
        inverse = 1 / predicted[: self._seen]
        inverse[0] = 0.0
        first = -self._signed * inverse
        inverse = np.minimum(inverse, 1e140)  # whose square must not overflow, far out in a tail
        second = (self._signed if exact else self._sizes) * inverse * inverse
        first[0] = 1.0
        if self.barrier and self._has_guards:
            inverse = 1 / self._lifted(predicted)
            return np.append(first, -self.barrier * inverse), np.append(second, self.barrier * inverse**2)
        return first, second

    def is_negative(self, predicted: Array) -> bool:
        if not self._has_guards or predicted[self._seen :].min() >= 0:
            return False
        return not self._lifted(predicted).min() >= 0

    def is_at_wall(self, predicted: Array) -> bool:
        if not self._has_guards:
            return False
        guards = predicted[self._seen :]
        lowest = int(guards.argmin())
        beside = guards[max(lowest - 1, 0) : lowest + 2].max()
        return bool(self.was_barred and beside > 1e-6 * guards.mean() and guards[lowest] < 1e-3 * beside)


class CountPart(Part):
    """Predicts the means of Poisson counts. A negative mean counts as 0."""

    def __init__(self, predict: Predict, counts: Array, reads: Sequence[int]) -> None:
        super().__init__(predict, len(counts), reads)
        self._counts, self._seen, self._empty = counts, np.flatnonzero(counts), np.flatnonzero(counts == 0)
        self._filled = counts[self._seen]
        self._sizes = np.abs(self._filled)
        self.events = max(float(self._sizes.sum()), 1.0)

    def loss(self, predicted: Array) -> float:
        means = predicted[self._seen]
        excess = means - self._filled
        # The deviance, in a form that keeps its digits at huge counts.
        loss = (excess - self._filled * np.log1p((means - self._sizes) / self._sizes)).sum()
        if self._empty.size:
            means = predicted[self._empty]
            loss += np.maximum(means, 0.0).sum()
            if self.barrier:
                loss -= self.barrier * np.log(means + 1e-3 * self.barrier).sum()
        return float(loss)

    def slopes(self, predicted: Array, *, exact: bool) -> tuple[Array, Array]:
        inverse = np.where(predicted > 1e-100, 1 / predicted, 0.0)
        ratio = self._counts * inverse
        first, second = 1 - ratio, ratio * inverse if exact else inverse
        first[predicted < 0] = 0.0
        if self.barrier:
            inverse = 1 / (predicted[self._empty] + 1e-3 * self.barrier)
            first[self._empty] -= self.barrier * inverse
            second[self._empty] = self.barrier * inverse**2
        return first, second


class NormalPart(Part):
    """Predicts the centres of measurements, which have one width ``below`` them and one ``above``."""

    def __init__(
        self,
        predict: Predict,
        measured: Array,
        below: Array,
        above: Array,
        constant: float,
        reads: Sequence[int],
    ) -> None:
        super().__init__(predict, len(measured), reads)
        self._measured, self._precisions, self._constant = measured, (below**-2.0, above**-2.0), constant

    def loss(self, predicted: Array) -> float:
        first = self.slopes(predicted, exact=True)[0]
        return float(first.dot(predicted - self._measured)) / 2 + self._constant

    def slopes(self, predicted: Array, *, exact: bool) -> tuple[Array, Array]:
        precision = np.where(predicted < self._measured, *self._precisions)
        return precision * (predicted - self._measured), precision


class OpaquePart(Part):
    """A constraint of any other form."""

    is_opaque = True

    def loss(self, predicted: Array) -> float:
        return float(predicted[0])

    def slopes(self, predicted: Array, *, exact: bool) -> tuple[Array, Array]:
        return np.ones(1), np.zeros(1)
