"""Smooth, closed contours of numbers that are known at scattered points."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.tri import TriAnalyzer, Triangulation, UniformTriRefiner

from rooflow._types import Array
from rooflow.errors import ModelError

_FINE_TRIANGLES = 60_000  # about as many as it takes for no corner to show
_ON_THE_RIM = 1e-6  # of the grid's size, which is above rounding and the precision of a border
_HALVINGS = 20  # of an edge, in the search for the border of the forbidden region


class Plane:
    """A fine mesh between the points, which has each of them as a node, and ends where they do.

    ``is_forbidden`` tells for rows of coordinates whether they are cut out.
    """

    def __init__(self, places: Array, is_forbidden: Callable[[Array], Any] | None = None) -> None:
        # Scaled, so that the triangles do not depend on the coordinates' units.
        self._origin, self._span = places.min(axis=0), np.maximum(np.ptp(places, axis=0), 1e-300)
        self._tested = (places - self._origin) / self._span
        if np.linalg.matrix_rank(self._tested - self._tested[0], tol=1e-9) < 2:
            raise ModelError("the signals lie on one line, which has no contour; draw them with plots.limits")
        coarse = _without_slivers(Triangulation(*self._tested.T))
        halvings = int(np.clip(np.log(_FINE_TRIANGLES / len(coarse.triangles)) / np.log(4), 1, 6))
        fine = UniformTriRefiner(coarse).refine_triangulation(subdiv=halvings)
        self._nodes, self._triangles = np.column_stack([fine.x, fine.y]), fine.get_masked_triangles()
        if is_forbidden is not None:
            self._cut(lambda nodes: is_forbidden(self._origin + self._span * nodes))
        if not len(self._triangles):
            raise ModelError("the whole grid lies in the forbidden region; turn its condition round")
        self._mesh = Triangulation(self._nodes[:, 0], self._nodes[:, 1], self._triangles)

    def _cut(self, is_forbidden: Callable[[Array], Any]) -> None:
        """Keep what is allowed of each triangle, with new nodes where its edges cross the border."""
        is_out = is_forbidden(self._nodes)
        corners_out = is_out[self._triangles].sum(axis=1)
        crossings: dict[tuple[int, int], int] = {}
        parts = []
        for corners in self._triangles[corners_out % 3 > 0].tolist():
            outline = []
            for here, there in zip(corners, [*corners[1:], corners[0]], strict=True):
                if not is_out[here]:
                    outline.append(here)
                if is_out[here] != is_out[there]:
                    edge = (there, here) if is_out[here] else (here, there)
                    outline.append(crossings.setdefault(edge, len(self._nodes) + len(crossings)))
            parts += [[outline[0], *pair] for pair in pairwise(outline[1:])]
        self._triangles = self._triangles[corners_out == 0]
        if crossings:
            inside, outside = self._nodes[np.array(list(crossings)).T]
            for _ in range(_HALVINGS):
                middle = (inside + outside) / 2
                is_beyond = is_forbidden(middle)[:, None]
                inside, outside = np.where(is_beyond, inside, middle), np.where(is_beyond, middle, outside)
            self._nodes = np.vstack([self._nodes, (inside + outside) / 2])
            self._triangles = np.vstack([self._triangles, parts])

    def surface(self, values: Array) -> Array:
        """Values at all nodes, from cubic patches that pass through those at the points."""
        from scipy.interpolate import CloughTocher2DInterpolator, NearestNDInterpolator

        found: Array = CloughTocher2DInterpolator(self._tested, values, tol=1e-10, maxiter=2000)(self._nodes)
        found[: len(values)] = values
        if (outside := np.isnan(found)).any():  # by rounding, on the rim
            found[outside] = NearestNDInterpolator(self._nodes[~outside], found[~outside])(
                self._nodes[outside]
            )
        return found

    def rings(self, surface: Array) -> list[Array]:
        """The closed outlines of where a surface is positive: anticlockwise, and clockwise around holes."""
        filled = (
            Figure().add_subplot().tricontourf(self._mesh, surface, levels=[0, np.abs(surface).max() + 1])
        )
        path = filled.get_paths()[0]
        if path.codes is None or not len(path):
            return []
        starts = np.flatnonzero(np.asarray(path.codes) == Path.MOVETO)
        rings = np.split(np.asarray(path.vertices), starts[1:])
        return [self._origin + self._span * ring for ring in rings if self._holds_a_point(ring)]

    def _holds_a_point(self, ring: Array) -> bool:
        """An island or a hole without a tested point is only the overshoot of a cubic."""
        from scipy.spatial import KDTree

        is_on_rim = KDTree(ring).query(self._tested)[0].min() < _ON_THE_RIM
        return bool(is_on_rim or Path(ring).contains_points(self._tested).any())


def _without_slivers(mesh: Triangulation) -> Triangulation:
    """Slivers along the border join points that are far apart, and would draw spikes between them."""
    slivers = TriAnalyzer(mesh).get_flat_tri_mask(0.05)
    if slivers.mean() >= 0.5:
        return mesh
    is_only_link = ~np.isin(mesh.triangles, mesh.triangles[~slivers]).all(axis=1)
    return Triangulation(mesh.x, mesh.y, mesh.triangles[~slivers | is_only_link])
