"""The share of single events in the NLL, from as few points as will do."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from rooflow._types import Array
from rooflow.engines.densities.channels import Approximation
from rooflow.engines.densities.condensing import CHUNK, cells_for, condensed
from rooflow.engines.densities.parts import NEGLIGIBLE, EventPart
from rooflow.workspace.rows import Events

_WIDEST_CELL = 1.5  # in widths of a peak
_MOST_TILTED = 2e-3  # of the NLL; a finer grid that differs by more is itself in doubt


class CondensedEvents(Approximation):
    """In one observable, a grid three times finer is the check. In more, all the events are."""

    def __init__(
        self,
        predict: Callable[[Array, Array, Array], None],
        guards: Array,
        events: Events,
        reads: Sequence[int],
        *,
        level: int,
        can_condense: bool,
        widths: Sequence[float] = (),
    ) -> None:
        columns, weights, _ = events
        if not weights.all():
            columns, weights = columns[:, weights != 0], weights[weights != 0]
        self._predict, self._guards, self._reads, self._events = predict, guards, reads, (columns, weights)
        self.level, self._can_condense = level, can_condense
        self._extents = [1.0] * len(columns)
        if self._cells(level):
            spans, peaks = np.ptp(columns, axis=1), np.array(widths or np.inf)
            if len(columns) > 1:
                self._extents = np.fmax(
                    spans / np.minimum(peaks, columns[:, :CHUNK].std(axis=1)), 1.0
                ).tolist()
            # A peak that falls between the points would pass unseen, by the check too.
            while (cells := self._cells(self.level)) and (
                spans / peaks > _WIDEST_CELL * np.array(cells)
            ).any():
                self.level += 1
        self._condense()

    def _cells(self, level: int) -> list[int]:
        return cells_for(self._extents, len(self._events[1]), level) if self._can_condense else []

    def _condense(self) -> None:
        cells, is_flat = self._cells(self.level), len(self._events[0]) == 1
        finer = self._cells(self.level + 1) if is_flat and cells else []
        self._check = condensed(*self._events, finer) if finer else self._events
        self.is_rough, self.most_tilted = bool(cells), _MOST_TILTED if finer else np.inf
        columns, weights = condensed(*self._check, cells) if cells else self._events
        predict = partial(self._predict, np.concatenate([columns, self._guards], axis=1), weights)
        self.part = EventPart(predict, weights, self._guards.shape[1], self._reads)
        self._checked = [
            (self._check[0][:, first : first + CHUNK], self._check[1][first : first + CHUNK])
            for first in range(0, len(self._check[1]) * bool(cells), CHUNK)
        ]

    def exact(self, loss: float) -> float:
        if not self._checked:
            return loss
        loss = 0.0
        for columns, weights in self._checked:
            self._predict(columns, weights, predicted := np.empty(1 + len(weights)))
            loss -= weights.dot(np.log(predicted[1:]))
        return float(loss + predicted[0])

    def refined(self, loss: float, exact: float) -> bool:
        if not self.is_rough or abs(loss - exact) < NEGLIGIBLE:
            return False
        self.level += 1
        self._condense()
        return True
