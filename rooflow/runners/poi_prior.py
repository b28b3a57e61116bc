"""Priors for the parameter of interest."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError, unknown

_STANDARD: dict[str, Callable[[Array], Array]] = {"flat": np.ones_like, "1/sqrt": lambda x: 1 / np.sqrt(x)}


class Prior:
    """A density that need not be normalised."""

    def __init__(self, given: str | Callable[[Any], Any]) -> None:
        if not callable(given) and str(given) not in _STANDARD:
            raise unknown("prior", given, _STANDARD)
        self.is_standard = not callable(given)
        self.is_flat = given == "flat"
        self.name = getattr(given, "__name__", "function") if callable(given) else given
        self.lower = 0.0 if given == "1/sqrt" else -np.inf
        self._function = given if callable(given) else _STANDARD[given]

    def density(self, values: Array) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            try:
                density = np.broadcast_to(np.asarray(self._function(values), float), values.shape)
            except TypeError, ValueError:  # a function of one number
                density = np.array([self._function(value) for value in values], float)
        if not ((density >= 0) & (density < np.inf)).all():
            where = values[np.argmin((density >= 0) & (density < np.inf))]
            raise ModelError(f"the prior is negative or not finite at {where:g}; it must be a density there")
        return density

    def cumulative(self, edges: Array, likelihood: Array) -> Array:
        """The posterior probability below each edge, given the likelihood's integral over each cell."""
        # The middle in the square root of the distance from the first edge is exact for 1/sqrt there.
        roots = np.sqrt(edges - edges[0])
        mass = likelihood * self.density(edges[0] + ((roots[1:] + roots[:-1]) / 2) ** 2)
        if not mass.sum() > 0:
            raise ModelError("the prior vanishes wherever the likelihood does not; widen the prior")
        return np.append(0.0, np.cumsum(mass) / mass.sum())

    def require_integrable(self, edge: float, scale: float) -> None:
        """Refuse a prior that rises like 1 / x towards an edge where the likelihood stays finite."""
        distances = scale * np.array([1e-6, 1e-9])
        near, nearer = self.density(edge + distances) * distances
        if nearer > 0.1 * near:
            raise ModelError(
                f"the posterior is improper, or too nearly so: the prior rises like 1/x at {edge:g}, "
                "where the "
                "likelihood does not vanish; use a prior such as '1/sqrt'"
            )
