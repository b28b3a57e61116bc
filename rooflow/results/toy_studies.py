"""The results of studies with toys. Every fraction and mean has its Monte Carlo error."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from rooflow._types import Array
from rooflow.results.base import NOT_IN_JSON, Result, frame_of, p_figure, toy_rows
from rooflow.results.distribution import ToyDistribution
from rooflow.results.rounding import figure


@dataclass(frozen=True)
class Injection:
    """What toys with the POI at ``injected`` give.

    ``interval_coverage`` and ``limit_coverage`` are the fractions whose profile interval and whose
    asymptotic CLs limit hold the truth. ``bias`` is the mean of fit - truth. A pull is the signed root of
    -2 ln lambda at the truth, which is standard normal where Wilks' theorem holds. ``discovery`` is the
    fraction with Z >= 5.
    """

    injected: float
    interval_coverage: float
    interval_coverage_error: float
    limit_coverage: float
    limit_coverage_error: float
    bias: float
    bias_error: float
    spread: float
    pull_mean: float
    pull_mean_error: float
    pull_width: float
    pull_width_error: float
    median_z: float
    median_z_error: float
    discovery: float
    discovery_error: float
    failed: int


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Coverage(Result):
    """Coverage, bias and sensitivity at each injected signal. ``estimates`` are the toys' fitted POIs."""

    poi: str
    cl: float
    limit_cl: float
    points: tuple[Injection, ...]
    toys: int
    seed: int
    estimates: tuple[Array, ...] = field(metadata=NOT_IN_JSON)

    def title(self) -> str:
        return f"Coverage and bias of {self.poi}, from {self.toys} toys each"

    def rows(self) -> Sequence[Sequence[str]]:
        shown = {
            f"{100 * self.cl:.4g}% interval covers": "interval_coverage",
            f"{100 * self.limit_cl:.4g}% limit covers": "limit_coverage",
            "bias": "bias",
            "pull width": "pull_width",
            "median Z": "median_z",
        }
        rows = [
            (
                f"{p.injected:.4g}",
                *(f"{getattr(p, n):.3g} +- {getattr(p, f'{n}_error'):.2g}" for n in shown.values()),
                str(p.failed),
            )
            for p in self.points
        ]
        return [("injected", *shown, "failed"), *rows]

    def to_pandas(self) -> Any:
        """A row for each injected value."""
        return frame_of(self.points, Injection, "injected")


@dataclass(frozen=True)
class LocalTest:
    """One signal hypothesis, with its fitted POI and its asymptotic significance."""

    name: str
    best: float
    z: float
    p_value: float


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class GlobalSignificance(Result):
    """How often the background gives, at any of the hypotheses, an excess as large as the data's largest.

    With ``is_bound`` no toy did, and ``p_value`` is a 95% upper bound. ``extrapolated_p_value`` is the bound
    of Gross and Vitells from the toys' upcrossings, for a scan along one ``parameter`` with these ``values``.
    """

    poi: str
    hypotheses: tuple[LocalTest, ...]
    largest: str
    local_z: float
    local_p_value: float
    z: float
    z_error: float | None
    p_value: float
    p_value_error: float | None
    is_bound: bool
    trials_factor: float | None
    extrapolated_p_value: float | None
    extrapolated_p_value_error: float | None
    parameter: str | None
    values: tuple[float, ...] | None
    toys: int
    failed: int
    seed: int
    null_toys: ToyDistribution = field(metadata=NOT_IN_JSON)

    def title(self) -> str:
        return f"Global significance over {len(self.hypotheses)} hypotheses"

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [
            ("largest excess", self.largest),
            ("local Z", figure(self.local_z)),
            ("local p-value", figure(self.local_p_value)),
            ("global Z", f"> {self.z:.3g}" if self.is_bound else figure(self.z, self.z_error)),
            ("global p-value", p_figure(self.p_value, self.p_value_error, self.is_bound)),
        ]
        if self.trials_factor is not None:
            rows.append(("trials factor", f"{self.trials_factor:.3g}"))
        if self.extrapolated_p_value is not None:
            rows.append(
                ("from upcrossings", figure(self.extrapolated_p_value, self.extrapolated_p_value_error))
            )
        return rows + toy_rows(self.toys, self.failed)

    def local(self) -> Any:
        """A frame with a row for each hypothesis."""
        return frame_of(self.hypotheses, LocalTest, "hypothesis")


Verdict = Literal["hold", "do not hold", "undecided"]


@dataclass(frozen=True)
class Check:
    """A number from the formulas and from toys. ``difference`` is asymptotic / toys - 1."""

    quantity: str
    asymptotic: float
    toys: float
    toys_error: float
    difference: float
    difference_error: float
    verdict: Verdict


@dataclass(frozen=True, kw_only=True, repr=False)
class AsymptoticsCheck(Result):
    """Whether the asymptotic formulas are within ``tolerance`` of toys. ``difference`` is the largest."""

    poi: str
    verdict: Verdict
    difference: float
    difference_error: float
    tolerance: float
    checks: tuple[Check, ...]
    toys: int
    failed: int
    seed: int

    def title(self) -> str:
        within = f"to {100 * self.tolerance:g}% for {self.poi}"
        if self.verdict == "undecided":
            return f"More toys are needed to tell whether the asymptotic formulas hold {within}"
        return f"The asymptotic formulas {self.verdict} {within}"

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [
            (
                c.quantity,
                f"{c.asymptotic:.5g}",
                figure(c.toys, c.toys_error),
                f"{c.difference:+.1%} +- {c.difference_error:.1%}",
                c.verdict,
            )
            for c in self.checks
        ]
        return [
            ("quantity", "asymptotic", "toys", "difference", "formulas"),
            *rows,
            ("toys", "", f"{self.toys} ({self.failed} failed)", "", ""),
        ]

    def to_pandas(self) -> Any:
        """A row for each quantity."""
        return frame_of(self.checks, Check, "quantity")
