"""Points and weights that integrate a pdf exactly enough to serve as unbinned Asimov data."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from rooflow._root import label, owned, root
from rooflow._types import Array, RootObject
from rooflow._variables import states
from rooflow.errors import ModelError
from rooflow.workspace.fit_ranges import fit_intervals

type Rule = tuple[Array, Array]
type Density = tuple[Callable[[Array], Array], list[int]]

MAX_POINTS = 2_000_000
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)
_FIRST_PANELS = {1: 128, 2: 16, 3: 6}
_MOST_EVEN_PANELS = {1: 100_000, 2: 200}
_PANEL_ERROR = 1e-9
_LOST_PROBABILITY = 1e-4
_HEADROOM = 1.1
_BATCH = 300_000
_CELLS = 4  # in a panel, for drawing events


def limits(observable: RootObject) -> tuple[float, float]:
    """The start and the end of an observable's fit range."""
    intervals = fit_intervals(observable)
    return float(intervals[0, 0]), float(intervals[-1, 1])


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


def halved(edges: Array, chosen: NDArray[np.bool_] | slice = slice(None)) -> Array:
    """The edges with the chosen panels cut in two."""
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


def first_edges(pdf: RootObject, observable: RootObject, panels: int) -> Array:
    """Those of even panels, of the fit range, and of the pdf's histograms."""
    if not (observable.hasMin() and observable.hasMax()):
        raise ModelError(
            f"observable {label(observable)!r} needs a finite range for Asimov data; give it one"
        )
    steps = steps_of(pdf, observable)
    even = np.linspace(observable.getMin(), observable.getMax(), panels + 1)
    return np.unique(
        [
            *even,
            *np.clip(fit_intervals(observable).ravel(), even[0], even[-1]),
            *(() if steps is None else steps),
        ]
    )


def weighted_nodes(
    pdf: RootObject,
    observables: Sequence[RootObject],
    densities: Sequence[Density],
    widths: Sequence[float] = (),
) -> Rule:
    """A grid on which each density, of the listed axes, adds up to 1.

    It also resolves a peak of the ``widths`` anywhere.
    """
    return grid(_resolving(pdf, observables, densities, widths)[0])


def inverse_cdf(
    pdf: RootObject, observable: RootObject, densities: Sequence[Density], checked: Callable[[Array], Array]
) -> Callable[[int, np.random.Generator], Array]:
    """What draws events of the first density in the fit range. ``checked`` sees the cells' probabilities."""
    panels = _resolving(pdf, [observable], densities)[1][0]
    edges = np.interp(np.arange((len(panels) - 1) * _CELLS + 1) / _CELLS, np.arange(len(panels)), panels)
    is_fitted = np.searchsorted(fit_intervals(observable).ravel(), (edges[1:] + edges[:-1]) / 2) % 2 == 1
    nodes, weights = (each.reshape(-1, len(_NODES))[is_fitted] for each in gauss_legendre(edges))
    masses = checked(densities[0][0](nodes.reshape(1, -1)) * weights.ravel()).reshape(weights.shape)
    shares, starts, widths = masses.sum(axis=1), edges[:-1][is_fitted], np.diff(edges)[is_fitted]
    # Within a cell the density is the straight line that has the right mean.
    tilts = np.clip(3 * (masses @ _NODES) / np.maximum(shares, 1e-300), -1, 1)

    def draw(count: int, rng: np.random.Generator) -> Array:
        counts, u = rng.multinomial(count, shares / shares.sum()), rng.random(count)
        tilt = tilts.repeat(counts)
        within = 2 * u / (1 - tilt + np.sqrt((1 - tilt) ** 2 + 4 * tilt * u) + 1e-300)
        return (starts.repeat(counts) + widths.repeat(counts) * within)[None]

    return draw


def by_rejection(
    pdf: RootObject,
    observables: Sequence[RootObject],
    densities: Sequence[Density],
    checked: Callable[[Array], Array],
) -> Callable[[int, np.random.Generator], Array]:
    """What draws events of the first density, under a roof that is flat over each panel."""
    density, panels = densities[0][0], list(_resolving(pdf, observables, densities)[1].values())
    inner = np.array([1e-9, 0.25, 0.5, 0.75, 1 - 1e-9])
    probes = [(edges[:-1, None] + np.diff(edges)[:, None] * inner).ravel() for edges in panels]
    heights = checked(density(grid([(axis, axis) for axis in probes])[0]))
    table = heights.reshape([size for edges in panels for size in (len(edges) - 1, len(inner))])
    roofs = _HEADROOM * table.max(axis=tuple(range(1, table.ndim, 2))).ravel()
    corners, volumes = grid([(edges[:-1], np.diff(edges)) for edges in panels])
    widths = grid([(np.diff(edges),) * 2 for edges in panels])[0]

    def draw(count: int, rng: np.random.Generator) -> Array:
        drawn, own = np.zeros((len(panels), 0)), roofs.copy()
        while (missing := count - drawn.shape[1]) > 0:
            masses = own * volumes
            cells = np.arange(len(own)).repeat(rng.poisson(masses * min(missing + 4 * missing**0.5, _BATCH)))
            points = corners[:, cells] + widths[:, cells] * rng.random((len(panels), len(cells)))
            ratios = density(points) / own[cells]
            if (ratios > 1).any():  # a peak between the probes
                np.maximum.at(own, cells, _HEADROOM * ratios * own[cells] * (ratios > 1))
                drawn = drawn[:, :0]
                continue
            kept = np.flatnonzero(rng.random(len(cells)) < ratios)
            spare = rng.choice(len(kept), max(len(kept) - missing, 0), replace=False)
            drawn = np.hstack([drawn, points[:, np.delete(kept, spare)]])
        return drawn

    return draw


def _resolving(
    pdf: RootObject,
    observables: Sequence[RootObject],
    densities: Sequence[Density],
    widths: Sequence[float] = (),
) -> tuple[list[Rule], dict[int, Array]]:
    """The rule of each axis, and the panels of the continuous ones.

    Panels are halved where that changes their integral, and everywhere while a peak has yet to be found.
    """
    discrete = {i: v for i, o in enumerate(observables) if (v := _discrete_values(pdf, o)) is not None}
    panels = _FIRST_PANELS.get(len(observables) - len(discrete), 2)
    most = _MOST_EVEN_PANELS.get(len(observables), panels)
    needed = {
        i: min((o.getMax() - o.getMin()) / width, most)
        for i, (o, width) in enumerate(zip(observables, widths, strict=False))
        if width < np.inf
    }
    edges = {
        i: first_edges(pdf, o, max(panels, int(needed.get(i, 0))))
        for i, o in enumerate(observables)
        if i not in discrete
    }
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
        return (
            np.moveaxis(np.where(table == np.inf, 0.0, table), axes.index(axis), 0)
            .reshape(count, -1)
            .sum(axis=1)
        )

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
                # Where a term is negative, as it may be outside the fit range, RooFit gives NaN.
                lost |= abs(float(coarse.sum()) - 1) > _LOST_PROBABILITY
            refined[axis] = halved(own, rough)
        if all(len(refined[axis]) == len(own) for axis, own in edges.items()):
            if not lost:
                return rules(edges), edges
            refined = {axis: halved(own) for axis, own in edges.items()}
        edges = refined
    raise ModelError(
        f"pdf {label(pdf)!r} does not add up to 1 on a grid of {MAX_POINTS} points, so there are no Asimov "
        "data; narrow the observables' ranges around its peaks, or use toys"
    )
