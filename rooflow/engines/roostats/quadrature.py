"""Points and weights that integrate a pdf exactly enough to serve as unbinned Asimov data."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from rooflow._root import label, owned, root
from rooflow._types import Array, RootObject
from rooflow._variables import states
from rooflow.errors import ModelError
from rooflow.workspace.attributes import FIT_RANGE

Rule: TypeAlias = tuple[Array, Array]
Density: TypeAlias = tuple[Callable[[Array], Array], list[int]]

MAX_POINTS = 2_000_000
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)
_FIRST_PANELS = {1: 128, 2: 16, 3: 6}
_PANEL_ERROR = 1e-9
_LOST_PROBABILITY = 1e-4


def limits(observable: RootObject) -> tuple[float, float]:
    """The fit range of an observable, or else its whole range."""
    if observable.hasRange(FIT_RANGE):
        return observable.getMin(FIT_RANGE), observable.getMax(FIT_RANGE)
    return observable.getMin(), observable.getMax()


def steps_of(pdf: RootObject, observable: RootObject) -> Array | None:
    """The edges of the histograms within a pdf, if it has any."""
    lower, upper = observable.getMin(), observable.getMax()
    found = owned(pdf.binBoundaries(observable, lower, upper))
    if not found:
        return None
    edges = np.unique(list(found))
    margin = 1e-9 * (upper - lower)
    inner = edges[(edges > lower + margin) & (edges < upper - margin)]
    return np.array([lower, *inner[np.diff(inner, prepend=lower) > margin], upper])


def grid(rules: Sequence[Rule]) -> tuple[Array, Array]:
    """The product of one rule for each axis: a row of coordinates for each, and the weights."""
    nodes, weights = (np.meshgrid(*parts, indexing="ij") for parts in zip(*rules, strict=True))
    return np.array([axis.ravel() for axis in nodes]), np.prod(weights, axis=0).ravel()


def gauss_legendre(edges: Array) -> Rule:
    """Four points in each panel."""
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()


def _halved(edges: Array, chosen: Array | slice = slice(None)) -> Array:
    return np.union1d(edges, ((edges[1:] + edges[:-1]) / 2)[chosen])


def _discrete_values(pdf: RootObject, observable: RootObject) -> Array | None:
    if observable.isCategory():
        return np.array(list(states(observable).values()), float)
    means = [
        node.getMean().getVal()
        for node in owned(pdf.getComponents())
        if isinstance(node, root().RooPoisson) and node.getX().GetName() == observable.GetName()
    ]
    if not means:
        return None
    reach = 8 * np.sqrt(max(means)) + 16
    return np.arange(max(np.floor(min(means) - reach), 0), max(means) + reach)


def _first_edges(pdf: RootObject, observable: RootObject, panels: int) -> Array:
    if not (observable.hasMin() and observable.hasMax()):
        raise ModelError(
            f"observable {label(observable)!r} needs a finite range for Asimov data; give it one"
        )
    steps = steps_of(pdf, observable)
    even = np.linspace(observable.getMin(), observable.getMax(), panels + 1)
    return np.unique([*even, *limits(observable), *(() if steps is None else steps)])


def weighted_nodes(pdf: RootObject, observables: Sequence[RootObject], densities: Sequence[Density]) -> Rule:
    """A grid on which each density, of the listed axes, adds up to 1.

    Panels are halved where that changes their integral, and everywhere while a peak has yet to be found.
    """
    discrete = {i: v for i, o in enumerate(observables) if (v := _discrete_values(pdf, o)) is not None}
    panels = _FIRST_PANELS.get(len(observables) - len(discrete), 2)
    edges = {i: _first_edges(pdf, o, panels) for i, o in enumerate(observables) if i not in discrete}
    tolerance = _PANEL_ERROR if len(edges) == 1 else 1e3 * _PANEL_ERROR

    def rules(panel_edges: dict[int, Array]) -> list[Rule]:
        return [
            (discrete[i], np.ones(len(discrete[i]))) if i in discrete else gauss_legendre(panel_edges[i])
            for i in range(len(observables))
        ]

    def integrals(density: Density, panel_edges: dict[int, Array], axis: int, count: int) -> Array:
        """The probability in each of ``count`` equal runs of an axis' nodes."""
        (function, axes), every = density, rules(panel_edges)
        columns, weights = grid([every[i] for i in axes])
        table = (function(columns) * weights).reshape([len(every[i][0]) for i in axes])
        return np.moveaxis(table, axes.index(axis), 0).reshape(count, -1).sum(axis=1)

    while np.prod([float(len(nodes)) for nodes, _ in rules(edges)]) <= MAX_POINTS:
        refined, lost = dict(edges), False
        for axis, own in edges.items():
            rough = np.zeros(len(own) - 1, bool)
            for density in (d for d in densities if axis in d[1]):
                coarse = integrals(density, edges, axis, len(rough))
                middles = np.insert(own, range(1, len(own)), (own[1:] + own[:-1]) / 2)
                rough |= (
                    abs(coarse - integrals(density, edges | {axis: middles}, axis, len(rough))) > tolerance
                )
                lost |= abs(float(coarse.sum()) - 1) > _LOST_PROBABILITY
            refined[axis] = _halved(own, rough)
        if all(len(refined[axis]) == len(own) for axis, own in edges.items()):
            if not lost:
                return grid(rules(edges))
            refined = {axis: _halved(own) for axis, own in edges.items()}
        edges = refined
    raise ModelError(
        f"pdf {label(pdf)!r} does not add up to 1 on a grid of {MAX_POINTS} points, so there are no Asimov "
        "data; narrow the observables' ranges around its peaks, or use toys"
    )
