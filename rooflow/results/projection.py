"""A fitted model and its data along observables, as numbers to draw."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from rooflow import _arguments as check
from rooflow.errors import ModelError
from rooflow.results.asymmetry import Asymmetry, asymmetry_of
from rooflow.results.base import NOT_IN_JSON, Result, data_frame, for_json
from rooflow.results.fit import Fit
from rooflow.results.panel import Panel
from rooflow.results.rounding import figure

_COLUMNS = ("category", "observable", "low", "high", "observed", "expected", "expected_error", "pull")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Projection(Result):
    """A fitted model and its data along observables, as `rooflow.projection` returns them.

    Attributes
    ----------
    panels
        One for each slice and observable. A panel has the bins' ``edges``, the ``observed`` and ``expected``
        events and ``pulls`` in them, and the fitted ``curve`` and its ``components`` at the points ``x``, in
        events per unit of the observable.
    fit
        The fit at whose parameters the model is shown.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.parametric("Gaussian::peak(x[-4,4], mean[0,-1,1], 1)", data=[-1, -0.5, 0.5, 1])
    >>> rf.projection(model, bins=2).to_pandas()["expected"].round(1).tolist()
    [2.0, 2.0]
    """

    panels: tuple[Panel, ...] = field(metadata=NOT_IN_JSON)
    fit: Fit = field(metadata=NOT_IN_JSON)

    def title(self) -> str:
        return "Projection of the fit"

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [("observable", "category", "bins", "observed", "expected", "largest pull")]
        for panel in self.panels:
            seen = panel.fitted_widths > 0
            sums = figure(panel.observed[seen].sum()), figure(panel.expected[seen].sum())
            largest = f"{max(panel.pulls[seen], key=abs):+.2f}" if seen.any() else "none"
            rows.append((panel.observable, panel.category or "", str(len(panel.pulls)), *sums, largest))
        return rows

    def to_dict(self) -> dict[str, Any]:
        """The attributes as JSON can hold them, with the numbers of each panel under ``panels``."""
        names = [item.name for item in fields(Panel) if item.name != "prediction"]
        panels = [{name: for_json(getattr(panel, name)) for name in names} for panel in self.panels]
        return super().to_dict() | {"panels": panels}

    def to_pandas(self) -> Any:
        """A row for each bin of each panel, with a column for the expected events of each component.

        ``observed`` and ``pull`` are NaN in a blind window and in any gap of the fit range.
        A component that has the name of another column gets ``_component`` appended.
        """
        import pandas as pd

        columns = {name: name for panel in self.panels for name in panel.components}
        for name in filter(_COLUMNS.__contains__, columns):
            while columns[name] == name or columns[name] in columns:
                columns[name] += "_component"
        frames = []
        for panel in self.panels:
            own = (
                panel.category, panel.observable, panel.edges[:-1], panel.edges[1:], panel.observed,
                panel.expected, panel.expected_errors, panel.pulls,
            )  # fmt: skip
            components = {columns[name]: counts for name, counts in panel.expected_components.items()}
            frames.append(data_frame(dict(zip(_COLUMNS, own, strict=True)) | components))
        frame = pd.concat(frames, ignore_index=True)
        return frame if any(panel.category for panel in self.panels) else frame.drop(columns="category")

    def asymmetry(self, first: str, second: str, observable: str | None = None) -> Asymmetry:
        """(N1 - N2) / (N1 + N2) of two slices, in the data and in the fit.

        Parameters
        ----------
        first, second
            The states with N1 and N2 events, of the category that `projection` was given as ``slices``.
        observable
            Needed if the projection has several.

        Returns
        -------
        Asymmetry
            The data's errors are central 68.3% Clopper-Pearson intervals, or for weighted events linear.
        """
        observables = list(dict.fromkeys(panel.observable for panel in self.panels))
        if observable is None and len(observables) > 1:
            raise ModelError(f"the projection is along {' and '.join(observables)}; name one as observable")
        along = observables[0] if observable is None else check.choice("observable", observable, observables)
        panels = {p.category: p for p in self.panels if p.observable == along and p.category}
        remedy = "name the category as slices= in rooflow.projection"
        if not panels:
            raise ModelError(f"an asymmetry needs two slices, and the projection has none; {remedy}")
        one, other = (panels[check.choice("state", state, panels)] for state in (first, second))
        if one is other:
            raise ModelError(f"an asymmetry needs two states, not {first!r} twice; give another")
        if not (np.array_equal(one.edges, other.edges) and np.array_equal(one.x, other.x)):
            raise ModelError(f"{first!r} and {second!r} do not share their bins and points; {remedy}")
        return asymmetry_of(one, other, self)
