"""The probability of a fit range, for a pdf that is normalised over the whole range.

RooFit integrates a whole sum numerically if it must do that for one term, and can lose a factor of a product.
So sums and products are taken apart, and what has no closed form is integrated here.
"""

from collections.abc import Callable, Sequence
from itertools import product
from math import prod
from operator import mul

import numpy as np

from rooflow._root import as_set, label, owned, root
from rooflow._types import Array, RootObject
from rooflow._variables import is_interval
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.densities.quadrature import first_edges, gauss_legendre, grid, halved
from rooflow.engines.densities.vectorised import Vectorised
from rooflow.errors import ModelError
from rooflow.workspace.composites import Sum, independent_factors, is_plain_sum, without_yield
from rooflow.workspace.fit_ranges import fit_intervals, has_fit_range, in_fit_range

type Chance = Callable[[], float]

_PANELS = {1: 128, 2: 24}
_MOST_NODES = 300_000
_PRECISION = 3e-8


def chance_of_range(keep: Keeper, pdf: RootObject, observables: Sequence[RootObject]) -> Chance:
    """What computes it, for a pdf that depends on each of the observables."""
    pdf = without_yield(pdf)
    if not any(map(has_fit_range, observables)):
        return lambda: 1.0
    if is_plain_sum(pdf, observables):
        total = Sum(pdf, keep(as_set(observables)))
        terms = [chance_of_range(keep, term, observables) for term in total.terms]
        return lambda: sum(map(mul, total.shares(), [term() for term in terms], strict=False))
    if parts := independent_factors(pdf, observables):
        factors = [chance_of_range(keep, *part) for part in parts]
        return lambda: prod(factor() for factor in factors)
    if (
        len(observables) in _PANELS
        and all(map(is_interval, observables))
        and not _has_closed_form(pdf, observables)
    ):
        return _Quadrature(keep, pdf, observables)
    return _range_integral(keep, pdf, observables).getVal


def mean_chance(chances: Array, weights: Array) -> float:
    """That of all events, from the chances of those in the range: each stands for one over its own."""
    return float(weights.sum() / (weights / chances).sum())


def _range_integral(keep: Keeper, pdf: RootObject, observables: Sequence[RootObject]) -> RootObject:
    """RooFit's node for it: one integral for each box of the range."""
    ranged, everything = list(filter(has_fit_range, observables)), keep(as_set(observables))

    def integral(boxes: list[Sequence[Array]], purpose: str) -> RootObject:
        parts = []
        for number, box in enumerate(boxes):
            name = f"rooflow_{purpose}_{id(everything):x}_{number}"
            for node, ends in zip(ranged, box, strict=True):
                node.setRange(name, *ends)
            parts.append(keep(pdf.createIntegral(everything, NormSet=everything, Range=name)))
        return keep.node("RooAddition", purpose, parts)

    if len(ranged) and len(owned(pdf.getComponents())) > 1 and all(map(is_interval, ranged)):
        cuts = [np.linspace(node.getMin(), node.getMax(), 3) for node in ranged]
        if abs(integral(list(product(*([own[:2], own[1:]] for own in cuts))), "halves").getVal() - 1) > 1e-3:
            raise ModelError(
                f"RooFit integrates pdf {label(pdf)!r} wrongly over a range; narrow the observables instead"
            )
    return integral(list(product(*map(fit_intervals, ranged))), "acceptance")


class _Quadrature:
    """Panels over the whole range. They are halved whenever the density no longer adds up to 1 on them."""

    def __init__(self, keep: Keeper, pdf: RootObject, observables: Sequence[RootObject]) -> None:
        self._density, self._observables = Vectorised(keep, pdf, observables), observables
        self._tolerance = _PRECISION
        self._use([first_edges(pdf, node, _PANELS[len(observables)]) for node in observables])

    def _use(self, edges: list[Array]) -> None:
        self._edges, (self._nodes, volumes) = edges, grid(list(map(gauss_legendre, edges)))
        self._weights = np.array([volumes, volumes * in_fit_range(self._observables, self._nodes)])

    def _sums(self) -> list[float]:
        heights = self._density.view(self._nodes)
        return (
            self._weights.dot(heights) if heights.size > 1 else self._weights.sum(axis=1) * heights
        ).tolist()

    def __call__(self) -> float:
        whole, inside = self._sums()
        while abs(whole - 1) > self._tolerance and self._nodes.size * 2 ** len(self._edges) < _MOST_NODES:
            before, edges = (whole, inside), self._edges
            self._use(list(map(halved, edges)))
            whole, inside = self._sums()
            if abs(whole - before[0]) < min(_PRECISION, 1e-3 - abs(whole - 1)):  # RooFit's norm is no better
                self._use(edges)
                self._tolerance = 3 * abs(whole - 1) + _PRECISION
                return before[1]
        return inside


def _has_closed_form(pdf: RootObject, observables: Sequence[RootObject]) -> bool:
    """Whether a pdf of one observable, which reaches it by no other way, integrates itself."""
    x, known = observables[0], root().RooArgSet()
    readers = [server for server in pdf.servers() if server.dependsOn(x)]
    if len(observables) > 1 or len(readers) > 1 or readers[0].GetName() != x.GetName():
        return False
    return bool(pdf.getAnalyticalIntegral(as_set([x]), known, "fit")) and len(known) == 1
