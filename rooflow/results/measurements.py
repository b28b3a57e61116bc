"""The results of the steps of a measurement: an F-test, a toy study and sWeights."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import nan
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.errors import unknown
from rooflow.results.base import NOT_IN_JSON, Result, data_frame, frame_of, toy_rows
from rooflow.results.fit import Fit
from rooflow.results.rounding import figure


@dataclass(frozen=True)
class Candidate:
    """A model's fit. ``statistic`` is -2 ln lambda against the one before, and ``p_value`` its chance."""

    position: int
    parameters: int
    nll: float
    statistic: float | None = None
    p_value: float | None = None


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FTest(Result):
    """The choice among nested models, as `rooflow.f_test` returns it.

    Attributes
    ----------
    chosen
        The index of the first model that the next does not improve, or of the last if each improves on the
        one before.
    alpha
        The p-value below which a model counts as an improvement.
    candidates
        For each model, its number of floating ``parameters`` and its ``nll``. From the second on,
        ``statistic`` is -2 ln lambda against the one before, and ``p_value`` its chi-square probability.
    fits
        The fit of each model.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.counting(observed=70, signal=10, backgrounds=50)
    >>> result = rf.f_test([model.fixed(mu=0), model])
    >>> result.chosen, round(result.candidates[1].p_value, 3)
    (1, 0.008)
    """

    chosen: int
    alpha: float
    candidates: tuple[Candidate, ...]
    fits: tuple[Fit, ...] = field(metadata=NOT_IN_JSON)

    def title(self) -> str:
        return f"F-test at {100 * self.alpha:g}%"

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [("model", "parameters", "-2 ln lambda", "p-value", "")]
        for each in self.candidates:
            tested = ("", "") if each.statistic is None else (f"{each.statistic:.4g}", f"{each.p_value:.3g}")
            rows.append(
                (str(each.position), str(each.parameters), *tested, "chosen" * (each.position == self.chosen))
            )
        return rows

    def to_pandas(self) -> Any:
        """A row for each model."""
        return frame_of(self.candidates, Candidate, "model")


@dataclass(frozen=True)
class PullSummary:
    """A parameter over all toys. Its pull is (fit - ``truth``) / error, for the ``toys`` that have one."""

    name: str
    truth: float
    mean: float = nan
    spread: float = nan
    mean_error: float = nan
    pull_mean: float = nan
    pull_mean_error: float = nan
    pull_width: float = nan
    pull_width_error: float = nan
    toys: int = 0


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ToyStudy(Result):
    """The fits to many toys, as `rooflow.toy_study` returns them.

    Attributes
    ----------
    poi
        The name of the model's first parameter of interest, or None if it has none that floats.
    parameters
        For each floating parameter, its ``truth``, the ``mean`` and ``spread`` of its fits, and the
        ``pull_mean`` and ``pull_width`` with their errors. A pull is (fit - truth) / error.
    toys, failed
        The number of toys, and of those whose fit failed.
    seed
        The seed of the toys.
    values, errors
        The fitted values and their errors, with a row for each toy and a column for each of ``parameters``.
        The row of a failed toy is all NaN.

    Examples
    --------
    >>> import rooflow as rf
    >>> study = rf.toy_study(rf.on_off(on=500, off=4000, tau=10, signal=100), toys=20, workers=1)
    >>> study.values.shape, study.parameters[0].truth
    ((20, 2), 100.0)
    """

    poi: str | None
    parameters: tuple[PullSummary, ...]
    toys: int
    failed: int
    seed: int
    values: Array = field(metadata=NOT_IN_JSON)
    errors: Array = field(metadata=NOT_IN_JSON)

    def title(self) -> str:
        return "Toy study"

    def rows(self) -> Sequence[Sequence[str]]:
        rows: list[Sequence[str]] = [
            ("parameter", "truth", "mean", "spread", "mean error", "pull mean", "pull width")
        ]
        for p in self.parameters:
            if np.isnan(p.truth + p.mean):  # its function does not both draw and fit the toys
                known = (p.truth, p.mean, p.spread)
                rows.append((p.name, *("none" if np.isnan(each) else f"{each:.4g}" for each in known)))
                continue
            numbers = (f"{number:.4g}" for number in (p.truth, p.mean, p.spread, p.mean_error))
            pulls = (
                f"{p.pull_mean:+.3f} +- {p.pull_mean_error:.3f}",
                f"{p.pull_width:.3f} +- {p.pull_width_error:.3f}",
            )
            rows.append((p.name, *numbers, *pulls))
        return [*rows, *toy_rows(self.toys, self.failed)]

    def summary(self) -> Any:
        """A frame with a row for each parameter."""
        return frame_of(self.parameters, PullSummary, "parameter")

    def to_pandas(self) -> Any:
        """A row for each toy, with ``NAME``, ``NAME_error`` and ``NAME_pull`` for each floating parameter."""
        pulls = (self.values - [p.truth for p in self.parameters]) / self.errors
        columns = [p.name + suffix for p in self.parameters for suffix in ("", "_error", "_pull")]
        table = np.stack([self.values, self.errors, pulls], axis=2).reshape(len(pulls), -1)
        return data_frame(table, columns=columns).rename_axis("toy")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SWeights(Result):
    """The weights that single out each species of events, as `rooflow.sweights` returns them.

    ``result["n_sig"]`` gives a copy of the weights for the yield ``n_sig``.

    Attributes
    ----------
    yields
        The sum of the weights for each yield, by name; NaN if the model has a hidden parameter.
    errors
        The error of each yield, with the shapes held at their fitted values.
    weights
        For each yield, an array with a weight for each event, in the order of the data.

    Examples
    --------
    >>> import rooflow as rf
    >>> text = "SUM::model(s[9,0,99]*Gaussian(x[0,10], 5, 0.4), b[9,0,99]*Uniform(x))"
    >>> result = rf.sweights(rf.parametric(text, data=[1, 2, 3, 5, 5, 5, 5, 8]))
    >>> result["s"].round(1).tolist()
    [-0.1, -0.1, -0.1, 1.0, 1.0, 1.0, 1.0, -0.1]
    """

    yields: dict[str, float]
    errors: dict[str, float]
    weights: dict[str, Array] = field(metadata=NOT_IN_JSON)

    def __getitem__(self, name: str) -> Array:
        if name not in self.weights:
            raise unknown("yield", name, self.weights)
        return self.weights[name].copy()

    def title(self) -> str:
        return "sWeights"

    def rows(self) -> Sequence[Sequence[str]]:
        return [
            (name, "hidden" if np.isnan(total) else figure(total, self.errors[name]))
            for name, total in self.yields.items()
        ]

    def to_pandas(self) -> Any:
        """A row for each event and a column for each yield. The index counts the events from 0."""
        return data_frame(self.weights)
