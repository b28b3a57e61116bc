"""A fitted model and its data along observables, as numbers to draw."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.results.base import NOT_IN_JSON, Result, figure
from rooflow.results.fit import Fit


@dataclass(frozen=True, eq=False)
class Panel:
    """One observable in one category.

    ``observed``, ``expected`` and ``pulls`` are per bin; ``variances`` are there if the data are weighted.
    ``curve`` and ``components`` are events per unit of the observable at the points ``x``.
    """

    category: str | None
    observable: str
    unit: str
    edges: Array
    observed: Array
    variances: Array | None
    expected: Array
    pulls: Array
    x: Array
    curve: Array
    components: dict[str, Array]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Projection(Result):
    """A `Panel` for each category and observable, at the parameters of ``fit``."""

    panels: tuple[Panel, ...]
    fit: Fit = field(metadata=NOT_IN_JSON)

    def title(self) -> str:
        return "Projection of the fit"

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [("observable", "category", "bins", "observed", "expected", "largest pull")]
        for panel in self.panels:
            sums = figure(panel.observed.sum()), figure(panel.expected.sum())
            largest = f"{panel.pulls[np.argmax(np.abs(panel.pulls))]:+.2f}"
            rows.append((panel.observable, panel.category or "", str(len(panel.pulls)), *sums, largest))
        return rows

    def to_pandas(self) -> Any:
        """A row for each bin of each panel."""
        import pandas as pd

        frames = [
            pd.DataFrame(
                {
                    "category": panel.category,
                    "observable": panel.observable,
                    "low": panel.edges[:-1],
                    "high": panel.edges[1:],
                    "observed": panel.observed,
                    "expected": panel.expected,
                    "pull": panel.pulls,
                }
            )
            for panel in self.panels
        ]
        return pd.concat(frames, ignore_index=True).dropna(axis=1, how="all")
