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
    """Coverage, bias and sensitivity at each injected signal, as `rooflow.coverage` returns them.

    Attributes
    ----------
    poi
        The name of the parameter of interest.
    cl, limit_cl
        The confidence levels of the profile intervals and of the asymptotic CLs limits.
    points
        For each ``injected`` value, the fractions of toys whose interval and limit hold it
        (``interval_coverage`` and ``limit_coverage``), the ``bias`` of the fit, its ``pull_mean`` and
        ``pull_width``, the ``median_z``, and the fraction that reach five sigma (``discovery``). Each has its
        Monte Carlo error, under its name with ``_error``.
    toys
        The number of toys for each injected value.
    seed
        The seed of the toys.
    estimates
        For each injected value, an array of the POI as fitted to each toy.

    Examples
    --------
    >>> import rooflow as rf
    >>> result = rf.coverage(rf.on_off(on=57, off=447, tau=10), injected=30, toys=20, workers=1)
    >>> result.points[0].injected, len(result.estimates[0])
    (30.0, 20)
    """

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
    """The largest excess with the look-elsewhere effect, as `rooflow.global_significance` returns it.

    Attributes
    ----------
    poi
        The name of the parameter of interest.
    hypotheses
        For each signal hypothesis, its ``name``, its fitted POI ``best``, and its local ``z`` and
        ``p_value``.
    largest
        The name of the hypothesis with the largest excess.
    local_z, local_p_value
        The asymptotic significance and p-value of that hypothesis alone.
    z, p_value
        The global significance and p-value: how often background toys give so large an excess at any
        hypothesis.
    z_error, p_value_error
        Their Monte Carlo errors; None for a bound.
    is_bound
        Whether no toy reached the data, so that ``p_value`` is a 95% upper bound and ``z`` a lower one.
    trials_factor
        The global p-value over the local one; None for a bound.
    extrapolated_p_value, extrapolated_p_value_error
        The bound of Gross and Vitells on the global p-value, from the toys' upcrossings of q0 = 1, and its
        error. They are None unless one parameter was scanned and ``local_z`` is above 2.
    parameter, values
        The name and the values of the scanned parameter, if there is exactly one.
    toys, failed
        The number of toys, and of those whose fit failed.
    seed
        The seed of the toys.
    null_toys
        The distribution of each toy's largest q0.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.counting(observed=[26, 19], signal=[1, 1], backgrounds=[20, 20])
    >>> result = rf.global_significance(model, {"low": [5, 0], "high": [0, 5]}, toys=50, workers=1)
    >>> result.largest, round(result.local_p_value, 2)
    ('low', 0.1)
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
    """Whether the asymptotic formulas agree with toys, as `rooflow.check_asymptotics` returns it.

    Attributes
    ----------
    poi
        The name of the parameter of interest.
    verdict
        ``"hold"``, ``"do not hold"``, or ``"undecided"`` if more toys are needed.
    difference, difference_error
        The relative difference, asymptotic / toys - 1, that is largest in size, and its Monte Carlo error.
    tolerance
        The relative difference that is still acceptable.
    checks
        For each ``quantity`` that was compared, its ``asymptotic`` value, that from ``toys``, their
        ``difference`` and its own ``verdict``.
    toys, failed
        The number of toys in all, and of those whose fit failed.
    seed
        The seed of the toys.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.counting(observed=0, signal=1, backgrounds=0.1)
    >>> check = rf.check_asymptotics(model, toys=2000, workers=1).checks[0]
    >>> check.quantity, round(check.asymptotic), round(check.toys)
    ('observed limit', 2, 3)
    """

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
