"""The marginal posterior of one parameter."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rooflow._types import Array
from rooflow.results.base import Result, figure


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Posterior(Result):
    """The cumulative probability at rising ``edges``. A sampled one also says how well it converged."""

    poi: str
    prior: str
    edges: Array = field(metadata={"json": False})
    cumulative: Array = field(metadata={"json": False})
    samples: int | None = None
    r_hat: float | None = None

    def quantile(self, probability: ArrayLike) -> Any:
        return np.interp(np.asarray(probability, float), self.cumulative, self.edges)

    @property
    def mode(self) -> float:
        """Where the density is highest; for a sampled posterior, the middle of its densest fifth."""
        lower, upper = self.shortest(0.2 if self.samples else 0.002)
        return lower if lower == self.edges[0] else (lower + upper) / 2

    def central(self, cl: float) -> tuple[float, float]:
        """The interval that leaves equal probability on both sides."""
        return float(self.quantile((1 - cl) / 2)), float(self.quantile((1 + cl) / 2))

    def shortest(self, cl: float) -> tuple[float, float]:
        """The shortest single interval that holds the probability ``cl``."""
        below = np.linspace(0, 1 - cl, 20_001)
        lower, upper = self.quantile(below), self.quantile(below + cl)
        lower[0] = self.edges[0]
        best = np.argmin(upper - lower)
        return float(lower[best]), float(upper[best])

    def title(self) -> str:
        return f"Posterior of {self.poi} with prior {self.prior}"

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [(f"{100 * p:g}% quantile", figure(self.quantile(p))) for p in (0.025, 0.16, 0.5, 0.84, 0.975)]
        return rows + ([("samples", f"{self.samples} (R-hat {self.r_hat:.3f})")] if self.samples else [])

    def to_pandas(self) -> Any:
        """A row for each cell: its middle ``value``, ``density`` and ``cumulative`` probability."""
        import pandas as pd

        value, cumulative = ((a[1:] + a[:-1]) / 2 for a in (self.edges, self.cumulative))
        density = np.diff(self.cumulative) / np.diff(self.edges)
        return pd.DataFrame({"value": value, "density": density, "cumulative": cumulative})
