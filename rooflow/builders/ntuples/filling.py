"""Filling all histograms of a file in one pass over it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rooflow._progress import progress_bar
from rooflow._types import Array
from rooflow.builders.ntuples.columns import Source, checked_size, pieces
from rooflow.spec import Expression
from rooflow.spec.factor_values import evaluate


class Selection(NamedTuple):
    """Which events go into which bin. With ``overflow``, the outer bins take those beyond the edges."""

    cuts: tuple[Expression, ...]
    variable: Expression
    edges: tuple[float, ...]
    overflow: bool


class Request(NamedTuple):
    """A histogram to fill."""

    sources: tuple[Source, ...]
    selection: Selection
    weight: Expression


@dataclass
class Filled:
    """Sums of weights and of their squares, and the numbers of events that are in neither."""

    sums: Array
    squares: Array
    outside: int = 0
    not_finite: int = 0


class Rivals(NamedTuple):
    """Histograms that should share no event. Only the first ``claiming`` count against others."""

    requests: Sequence[Request]
    claiming: int
    shared: Counter[tuple[int, int]]
    """By two places among the requests, how many events are in both."""


@dataclass
class _Reading:
    """What is wanted of one source. Histograms that differ only in their weight share a selection."""

    wanted: dict[Selection, list[tuple[Expression, Filled]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    @property
    def branches(self) -> list[str]:
        formulas = [each for own in self.wanted for each in (*own.cuts, own.variable)]
        formulas += [weight for own in self.wanted.values() for weight, _ in own]
        return list(dict.fromkeys(name for formula in formulas for name in formula.variables()))


def fill(requests: Iterable[Request], rivals: Sequence[Rivals]) -> dict[Request, Filled]:
    """Nothing is read before every file, tree and branch has been found."""
    found = {each: Filled(*np.zeros((2, len(each.selection.edges) - 1))) for each in requests}
    readings: dict[Source, _Reading] = defaultdict(_Reading)
    for request, filled in found.items():
        for source in request.sources:
            readings[source].wanted[request.selection].append((request.weight, filled))
    total = sum(checked_size(source, reading.branches) for source, reading in readings.items())
    with progress_bar("ntuples", total, "event") as bar, np.errstate(all="ignore"):
        for source, reading in readings.items():
            for size, columns in pieces(source, reading.branches):
                events = _Events(size, columns)
                watched = [own for own in rivals if source in own.requests[0].sources]
                kept = {request.selection for own in watched for request in own.requests}
                rows = {}
                for selection, histograms in reading.wanted.items():
                    is_filled = _add(events, selection, histograms)
                    if selection in kept:
                        rows[selection] = events.passing(selection.cuts)[0].rows[is_filled]
                for own in watched:
                    _count_shared(own, rows, size)
                bar.update(size)
    return found


class _Events:
    """A piece of a file, or some of its rows. Branches are taken as doubles, and each cut is made once."""

    def __init__(self, size: int, columns: Mapping[str, Any], rows: Any = slice(None)) -> None:
        self.size, self._columns, self.rows = size, columns, rows
        self._doubles: dict[str, Array] = {}
        self._passing: dict[tuple[Expression, ...], tuple[_Events, int]] = {}

    def _branch(self, name: str) -> Array:
        if name not in self._doubles:
            self._doubles[name] = np.asarray(self._columns[name][self.rows], float)
        return self._doubles[name]

    def values(self, formula: Expression) -> Array:
        return np.broadcast_to(evaluate(formula, self._branch), self.size)

    def passing(self, cuts: tuple[Expression, ...]) -> tuple[_Events, int]:
        """Those events, and how many others have a NaN among the numbers that are cut on."""
        if cuts not in self._passing:
            is_in, has_nan = np.ones(self.size, bool), np.zeros(self.size, bool)
            for cut in cuts:
                is_in &= np.abs(self.values(cut)) > 0
                for name in cut.variables():
                    has_nan |= np.isnan(self._branch(name))
            rows = np.flatnonzero(is_in)
            self._passing[cuts] = _Events(len(rows), self._columns, rows), int((has_nan & ~is_in).sum())
        return self._passing[cuts]


def _add(piece: _Events, selection: Selection, histograms: Sequence[tuple[Expression, Filled]]) -> Any:
    """Gives which of the events that pass the cuts are within the edges."""
    events, undecided = piece.passing(selection.cuts)
    values, bins = events.values(selection.variable), len(selection.edges) - 1
    # Place 0 is below the edges, bins + 1 above them, and bins + 2 not finite.
    places = np.searchsorted(selection.edges, values, side="right")
    if selection.overflow:
        places = places.clip(1, bins)
    places[~np.isfinite(values)] = bins + 2
    counts = np.bincount(places, minlength=bins + 3)
    for formula, filled in histograms:
        weights, own, where = events.values(formula), counts, places
        if not np.isfinite(weights.sum()):
            where = np.where(np.isfinite(weights), places, bins + 2)
            own = np.bincount(where, minlength=bins + 3)
        filled.sums += np.bincount(where, weights, bins + 3)[1:-2]
        filled.squares += np.bincount(where, weights * weights, bins + 3)[1:-2]
        filled.outside += int(own[0] + own[-2])
        filled.not_finite += int(own[-1]) + undecided
    return (places > 0) & (places <= bins)


def _count_shared(rivals: Rivals, rows: Mapping[Selection, Any], size: int) -> None:
    owners = np.zeros(size, np.intp)  # one more than the place of the histogram that has each event
    for place, request in enumerate(rivals.requests):
        own = rows[request.selection]
        counts = np.bincount(owners[own])[1:]
        rivals.shared.update(
            {(other, place): int(counts[other]) for other in np.flatnonzero(counts).tolist()}
        )
        if place < rivals.claiming:
            owners[own] = place + 1
