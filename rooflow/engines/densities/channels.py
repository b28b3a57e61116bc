"""A pdf of observables: its fit range, its conditional observables and its expected events."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from rooflow._root import as_set, label, owned
from rooflow._types import Array, RootObject
from rooflow._variables import is_interval
from rooflow.engines.densities.acceptance import chance_of_range, mean_chance
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.densities.parts import Part
from rooflow.engines.densities.per_event import smooth_at_each
from rooflow.engines.densities.vectorised import Vectorised
from rooflow.errors import ModelError
from rooflow.workspace.composites import summed_shapes
from rooflow.workspace.fit_ranges import has_fit_range, in_fit_range
from rooflow.workspace.rows import Events
from rooflow.workspace.structure import ChannelPdf, conditional_observables

_PIECED = {"RooCBShape", "RooCrystalBall", "RooBifurGauss", "RooGaussExpTails", "RooBukinPdf", "RooHypatia2"}


class Approximation(ABC):
    """A channel's share of the NLL on some data, as a ``part`` that is quick, and that can be refined."""

    part: Part
    level = 0
    """How often it has been refined."""
    is_rough = False
    """Whether few points stand for many events."""
    most_tilted = np.inf
    """The error beyond which a `Tilt` is no way to correct it."""

    @abstractmethod
    def exact(self, loss: float) -> float:
        """The true loss at the present values, where the part has this one."""

    def refined(self, loss: float, exact: float) -> bool:
        """Make the part finer if its error could matter, and say whether it was."""
        return False


class Channel(ABC):
    """A pdf of observables, of which it describes all but the ``conditional`` ones."""

    def __init__(self, keep: Keeper, source: ChannelPdf, conditional: Collection[str] = ()) -> None:
        self.keep, self.source, self.pdf, self.observables = keep, source, source.pdf, source.observables
        self.extended = bool(self.pdf.canBeExtended())
        self.ranged = any(map(has_fit_range, self.observables))
        self.conditional = conditional_observables(source, conditional)
        self.described = [node for node in self.observables if not any(node is c for c in self.conditional)]
        self.normalisation = keep(as_set(self.described))
        self.observed: Events | None = None

    @property
    def size(self) -> float:
        """The observed number of events."""
        return 0.0 if self.observed is None else float(self.observed.weights.sum())

    def inside(self, columns: Array, observables: Sequence[RootObject] | None = None) -> Any:
        """Which points are in the fit range."""
        return in_fit_range(observables or self.observables, columns)

    @cached_property
    def density(self) -> Vectorised:
        """Normalised over the whole range."""
        return Vectorised(self.keep, self.pdf, self.observables, self.described)

    @cached_property
    def peak_widths(self) -> list[float]:
        """Along each observable, the least width of a term at the stored values, judged by its height.

        A peak is looked for at the values of its arguments.
        """
        widths = [inf] * len(self.observables)
        for axis, x in enumerate(self.observables):
            if is_interval(x):
                low, high, before, alone = x.getMin(), x.getMax(), x.getVal(), as_set([x])
                for pdf in summed_shapes(self.pdf, x):
                    for value in {
                        node.getVal() for node in pdf.servers() if node is not x and not node.isCategory()
                    }:
                        if low < value < high:
                            x.setVal(value)
                            if (height := pdf.getVal(alone)) > 0:
                                widths[axis] = min(widths[axis], 0.4 / height)
                x.setVal(before)
        return widths

    @cached_property
    def is_pieced(self) -> bool:
        """Whether it is known to have joints, whose error falls slowly with the size of the cells."""
        return len(self.observables) == 1 and any(
            node.ClassName() in _PIECED for node in owned(self.pdf.getComponents())
        )

    def each_condition(self) -> Iterator[tuple[Array, float]]:
        """Set the conditional observables to typical values in turn. Yields those, and their share."""
        yield np.zeros(0), 1.0

    def total(self) -> float:
        """The expected number of events over the whole range of the observables, if there is a yield."""
        return self.pdf.expectedEvents(self.normalisation)

    @cached_property
    def accepted(self) -> Callable[[], float]:
        """Gives the probability of the fit range, at the present values of the conditional observables."""
        return chance_of_range(self.keep, self.pdf, self.described)

    def _chances(self, columns: Array) -> Array:
        """Of each event to be in the fit range, under its conditions."""
        rows = [i for i, node in enumerate(self.observables) if any(node is c for c in self.conditional)]
        return smooth_at_each(self.accepted, [self.observables[row] for row in rows], columns[rows])

    def predict(self, columns: Array, weights: Array, out: Array) -> None:
        """The number of events in the fit range, and their density at some points; see `EventPart`."""
        scale: float | Array
        if not self.ranged:
            scale, accepted = 1.0, 1.0
        elif not self.conditional:
            scale, accepted = 1.0, self.accepted()
        else:  # each event has its own chance to be in the range
            chances = self._chances(columns) if weights.size else np.ones(0)
            accepted = mean_chance(chances, weights) if weights.size else 1.0
            scale = accepted / chances
        if self.extended:
            total = self.total()
            out[0], scale = total * accepted, scale * total
        else:
            out[0], scale = 0.0, scale / accepted if accepted else np.nan
        np.multiply(self.density.view(columns), scale, out=out[1:])

    def impossible(self, events: Events) -> bool:
        """Whether there are events where none are expected at all."""
        return self.extended and bool(events.weights.sum() > 0) and self.total() <= 0

    @abstractmethod
    def approximation(self, events: Events, reads: Sequence[int], level: int) -> Approximation:
        """Its share of the NLL. ``reads`` are the positions of its parameters, and ``level`` its first."""

    @abstractmethod
    def _shares(self) -> tuple[Array, Array]:
        """Points in the fit range, and the probability that each stands for."""

    def expected(self) -> Events:
        """Asimov data."""
        if self.extended and self.total() == 0:
            return Events(np.zeros((len(self.observables), 0)), np.zeros(0))
        columns, shares = self._shares()
        weights = shares * (self.total() if self.extended else self.size / shares.sum())
        return Events(columns, self._as_distribution(weights))

    def _as_distribution(self, weights: Array) -> Array:
        """A fit that ends where the pdf touches zero leaves it a trace below that."""
        kept = np.where(weights > 0, weights, 0.0)
        if not np.isfinite(kept).all() or (kept - weights)[weights < 0].sum() > 1e-5 * kept.sum():
            raise self._not_a_distribution()
        if np.isnan(weights).mean() > 0.02:
            raise self._not_a_distribution()
        return kept

    def _not_a_distribution(self) -> ModelError:
        return ModelError(
            f"pdf {label(self.pdf)!r} is negative or not finite at the parameter values for which data are "
            "wanted; bound the parameters so that it stays positive"
        )

    @abstractmethod
    def sampler(self) -> Callable[[np.random.Generator], Events]:
        """What draws toys. The parameters must have their present values whenever it is called."""
