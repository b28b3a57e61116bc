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
    """``chosen`` is the place in the list of the first model that the next does not improve at ``alpha``."""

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
    """Fits to toys. ``values`` and ``errors`` have a row for each toy, all NaN if its fit ``failed``."""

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
    """For each yield, a weight for each event in the order of the data. ``result["n_sig"]`` gives one's."""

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
