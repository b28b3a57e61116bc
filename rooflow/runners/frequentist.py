"""Tests, limits and intervals from toys."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from math import exp, floor, inf, isfinite, log, sqrt
from numbers import Real
from typing import Any, Literal

from rooflow._types import FilePath
from rooflow.engines.protocol import Test
from rooflow.engines.selection import EngineName
from rooflow.errors import FitError, ModelError, unknown
from rooflow.model import Model
from rooflow.results import Band, CLs, CLsScan, HypothesisTest, Interval, Limit, Significance, ToyDistribution
from rooflow.results.base import SIGMAS
from rooflow.runners.base import Runner, check_level
from rooflow.runners.exclusion import Exclusion
from rooflow.runners.formulas import log_tail, quantile, z_with_error
from rooflow.runners.profile import Profile
from rooflow.runners.profile_likelihood import ONE_SIGMA, edge_or_zero, zero_note
from rooflow.runners.toy_cls import ExclusionToys, smoothed_tail, upper_bound
from rooflow.runners.toy_points import ToyPoints
from rooflow.runners.toy_search import Crossing, Measured, ToySearch
from rooflow.runners.toys import MAX_TOYS, ToySource, whole_number
from rooflow.runners.workers import Workers

_TEST_TOYS = 10_000
_SEARCH_TOYS = 1000
_SEARCH_PRECISION = 0.02
_BAND_LENIENCY = (4, 2.5, 1, 2.5, 4)  # the tails of the band would cost a hundred times the toys
_MOST_BATCHES = 10_000  # at one point, when toys are added for precision
_LIMIT_STEP = 0.25  # of the lattice, in ln POI


class Frequentist(Runner):
    """Tests with toys, which draw the global observables too, at the conditional fit to the data.

    On the RooStats engine it drives FrequentistCalculator.

    Parameters
    ----------
    toys
        The number for each hypothesis and point. By default a test takes 10,000, and limits and
        intervals add toys until they are precise to 2%.
    precision
        Add toys until the relative error of a p-value, CLs or limit is this small; for an interval,
        the error of each edge over its half width.
    seed
        Fixes the result, whatever the number of workers.
    workers, executor
        How many cores to use, by default all; or a ``concurrent.futures`` executor or Dask client.
    checkpoint
        A file that keeps finished toys. A run that finds it resumes from it.
    hybrid
        Draw the constrained parameters from their constraints instead (prior-predictive toys).
    """

    method = "frequentist"

    def __init__(
        self,
        model: Model,
        *,
        toys: int | None = None,
        precision: float | None = None,
        seed: int = 0,
        workers: int | None = None,
        executor: Any = None,
        checkpoint: FilePath | None = None,
        hybrid: bool = False,
        engine: EngineName = "auto",
        poi: str | None = None,
    ) -> None:
        super().__init__(model, engine=engine, poi=poi)
        if precision is not None and not (isinstance(precision, Real) and 1e-5 <= precision < 1):
            raise ModelError(f"the precision is {precision!r}; give a fraction from 1e-5 to 1, such as 0.02")
        self._toys = None if toys is None else whole_number("toys", toys, 10, MAX_TOYS)
        self._precision, self._hybrid = precision, hybrid
        self._source = ToySource(
            self.engine, seed=seed, hybrid=hybrid, workers=Workers(workers, executor), checkpoint=checkpoint
        )

    def _points(self) -> ToyPoints:
        return ToyPoints(self.engine, self._source, self._hybrid)

    @cached_property
    def _most_toys(self) -> int:
        return min(
            _MOST_BATCHES * self.engine.batch_size(self.engine.point({}), hybrid=self._hybrid), MAX_TOYS
        )

    def _until_precise(self, relative_error: Callable[[int], float]) -> tuple[int, str | None]:
        """The number of toys that a single test needs, and a note if that does not suffice."""
        toys = self._toys or _TEST_TOYS
        while self._precision and (excess := relative_error(toys) / self._precision) > 1:
            if toys >= self._most_toys:
                return toys, f"the precision was not reached with {toys} toys"
            toys = min(int(toys * min(max(1.1 * excess**2, 1.3), 8)), self._most_toys)
        return toys, None

    def _tested(self, test: Test, alt_toys: Callable[[int], int]) -> tuple[float, float, dict[str, Any]]:
        """The p-value of a test and its error, and the fields that all such results share."""
        points = self._points()
        observed = points.observed(test)
        toys, note = self._until_precise(
            lambda n: smoothed_tail(points.distributions([(test, test.null, n)])[0], observed)[1]
        )
        null, alt = points.distributions([(test, test.null, toys), (test, test.alternative, alt_toys(toys))])
        p_value, error = null.tail(observed)
        fields = {"statistic": observed, "is_bound": p_value == 0, "null_toys": null, "alt_toys": alt}
        return (
            p_value or upper_bound(null),
            error,
            fields | points.totals() | self._about(note, _tail_note(null, observed)),
        )

    def significance(self, signal: float | None = None) -> Significance:
        """Test POI = 0. The expected Z is for the POI at ``signal``, by default its nominal value."""
        name, signal = self.poi.name, self.signal_value(signal)
        exclusion = Exclusion(self.engine, self.poi)
        exclusion.require_free_estimate()
        exclusion.require_sensitivity(signal)
        test = Test("discovery", {name: 0.0}, {name: signal}, exclusion.observed.bounds)
        # The alternative's toys only have to place a median.
        p_value, error, fields = self._tested(test, lambda toys: min(max(toys // 10, min(toys, 200)), 10**5))
        null, alt = fields["null_toys"], fields["alt_toys"]
        step = 0.5 / sqrt(alt.size)
        low, median, high = (
            z_with_error(*null.tail(alt.quantile(0.5 + shift * step))) for shift in (-1, 0, 1)
        )
        resolved = high[0] < inf
        if not resolved:
            fields["notes"] += ("the expected Z is beyond what these toys resolve",)
        z, z_error = z_with_error(p_value, error)
        result = Significance(
            poi=name,
            z=z,
            z_error=None if fields["is_bound"] else z_error,
            p_value=p_value,
            p_value_error=None if fields["is_bound"] else error,
            signal=signal,
            expected_z=median[0] if resolved else None,
            expected_z_error=sqrt(median[1] ** 2 + (high[0] - low[0]) ** 2 / 4) if resolved else None,
            **fields,
        )
        return self._blinded(result)

    def test(
        self,
        null: Mapping[str, float],
        alt: Mapping[str, float],
        *,
        statistic: Callable[[Any], float] | None = None,
    ) -> HypothesisTest:
        """Test one hypothesis against another. Parameters that they do not name are fitted.

        The statistic is -ln(L_null / L_alt), or a function of the data as a frame. Large values
        must speak against the null hypothesis.
        """
        for hypothesis in (null, alt):
            if not (
                isinstance(hypothesis, Mapping)
                and hypothesis
                and all(isinstance(v, Real) and isfinite(v) for v in hypothesis.values())
            ):
                raise ModelError(
                    f"the hypothesis {hypothesis!r} is not usable; give values by name, such as {{'mu': 0}}"
                )
        test = Test("ratio" if statistic is None else "custom", dict(null), dict(alt), function=statistic)
        p_value, error, fields = self._tested(test, lambda toys: toys)
        return HypothesisTest(null=dict(null), alt=dict(alt), p_value=p_value, p_value_error=error, **fields)

    def _exclusion_toys(
        self, points: ToyPoints, values: Sequence[float], toys: int, background_toys: int
    ) -> list[ExclusionToys]:
        name = self.poi.name
        tests = [Test("exclusion", {name: value}, {name: 0.0}, (0.0, self.poi.upper)) for value in values]
        found = points.distributions(
            [r for t in tests for r in ((t, t.null, toys), (t, t.alternative, background_toys))]
        )
        return [
            ExclusionToys(points.observed(test), *found[2 * i : 2 * i + 2]) for i, test in enumerate(tests)
        ]

    def _cls(self, value: float, found: ExclusionToys, *notes: str | None) -> CLs:
        observed, signal, background = found
        (clsb, _), (clb, _), (cls, error) = (
            signal.tail(observed),
            background.tail(observed),
            found.cls(observed),
        )
        band = [found.expected(edge) for edge in range(5)]
        if any(relative > 1 for _, relative in band):
            notes += ("too few toys to resolve the low edges of the band, which may be far smaller",)
        rising = [min(1.0, *(cls for cls, _ in band[edge:])) for edge in range(5)]
        failed = signal.failed + background.failed
        result = CLs(
            poi=self.poi.name,
            value=value,
            observed=min(cls if clsb else upper_bound(signal) / (clb or 1e-300), 1.0),
            observed_error=cls * error if clsb else None,
            expected=Band(*rising),
            expected_error=Band(*(cls * relative for cls, relative in band)),
            clsb=clsb or upper_bound(signal),
            clb=clb,
            is_bound=clsb == 0,
            statistic=observed,
            null_toys=signal,
            alt_toys=background,
            toys=signal.size + background.size + failed,
            failed=failed,
            **self._about(*notes, _tail_note(signal, observed)),
        )
        return self._blinded(result)

    def cls(self, value: float | None = None) -> CLs:
        """Test the POI at a value, by default its nominal one."""
        value, points = self.signal_value(value), self._points()
        Exclusion(self.engine, self.poi).require_sensitivity(value)

        def toys_at(size: int) -> ExclusionToys:
            return self._exclusion_toys(points, [value], size, size)[0]

        toys, note = self._until_precise(lambda size: (found := toys_at(size)).cls(found.observed)[1])
        return self._cls(value, _resolving_clb(toys_at(toys)), note)

    def _solve(self, search: ToySearch, start: int, leniency: float = 1) -> Crossing | None:
        precision = self._precision or (None if self._toys else _SEARCH_PRECISION)
        return search.solve(
            start, self._toys or _SEARCH_TOYS, self._most_toys, precision and precision * leniency
        )

    def _precision_note(self, crossing: Crossing | None, scale: float) -> str | None:
        precision = self._precision or (inf if self._toys else _SEARCH_PRECISION)
        return (
            "the precision was not reached"
            if crossing and crossing.error > 1.01 * precision * scale
            else None
        )

    def upper_limit(self, cl: float = 0.95, *, band: bool = True) -> Limit:
        """The value of the POI at which CLs falls to 1 - ``cl``: observed and, with ``band``, expected."""
        alpha, points = 1 - check_level(cl), self._points()
        exclusion, tested = Exclusion(self.engine, self.poi), dict[float, ExclusionToys]()
        guesses = exclusion.limits(cl, self.signal_value(None))[0]

        def measure(curve: int, values: Sequence[float], toys: int) -> list[Measured]:
            # With fewer toys than this, none would lie in the tail at the crossing.
            toys = max(toys, int(2 / (alpha * exp(log_tail(-SIGMAS[curve - 1] if curve else 0)))))
            # CLb is the larger tail by 1 / alpha, so its toys are needed less.
            found = self._exclusion_toys(points, values, toys, min(toys, max(toys // 4, _SEARCH_TOYS)))
            tested.update(zip(values, found, strict=True))
            heights = [f.expected(curve - 1) if curve else f.cls(f.observed) for f in found]
            return [
                Measured(x, log(cls / alpha), error) for x, (cls, error) in zip(values, heights, strict=True)
            ]

        def position(k: float) -> float:
            return min(exp(_LIMIT_STEP * k), self.poi.upper)

        crossings: list[Crossing] = []
        for curve, leniency in enumerate((1, *_BAND_LENIENCY) if band else (1,)):
            search, guess = (
                ToySearch(position, partial(measure, curve), abs),
                min(guesses[curve], self.poi.upper),
            )
            found = self._solve(search, floor(log(guess) / _LIMIT_STEP), leniency) if guess < inf else None
            crossings.append(found or Crossing(inf, inf))
            if not curve and found:
                _resolving_clb(tested[min(tested, key=lambda value: abs(value - crossings[0].x))])
        notes = exclusion.check_limits([crossing.x for crossing in crossings])
        observed, *expected = crossings
        edges = [edge.x for edge in expected]
        # Each edge has its own noise, and the outer ones have the most.
        edges = [min(edges[i:3]) if i < 2 else max(edges[2 : i + 1]) for i in range(len(edges))]
        scan = tuple(self._cls(value, tested[value]) for value in sorted(tested))
        result = Limit(
            poi=self.poi.name,
            cl=cl,
            observed=observed.x,
            observed_error=observed.error,
            expected=Band(*edges) if band else None,
            expected_error=Band(*(edge.error for edge in expected)) if band else None,
            scan=CLsScan(poi=self.poi.name, points=scan, **self._about()),
            **points.totals(),
            **self._about(*notes, self._precision_note(observed, observed.x)),
        )
        return self._blinded(result)

    def interval(
        self, cl: float = ONE_SIGMA, *, ordering: Literal["feldman-cousins", "central"] = "feldman-cousins"
    ) -> Interval:
        """Neyman's construction, ordered by the likelihood ratio or with equal tails."""
        if ordering not in ("feldman-cousins", "central"):
            raise unknown("ordering", ordering, ("feldman-cousins", "central"))
        name, bounds, points = self.poi.name, (self.poi.lower, self.poi.upper), self._points()
        profile = Profile(self.engine, self.engine.observed, name, bounds)
        wilks = profile.crossings(quantile((1 - check_level(cl)) / 2) ** 2)
        best, alpha = profile.estimate, (1 - cl) / (2 if ordering == "central" else 1)
        reach = max(abs(edge - best) for edge in (*wilks, best) if edge is not None) or edge_or_zero(
            None, name, 1, bounds[1]
        )

        def measure(side: int, values: Sequence[float], toys: int) -> list[Measured]:
            kind: Any = "two-sided" if ordering != "central" else "exclusion" if side > 0 else "discovery"
            tests = [Test(kind, {name: value}, poi_bounds=bounds) for value in values]
            found = points.distributions([(test, test.null, toys) for test in tests])
            tails = [smoothed_tail(f, points.observed(test)) for f, test in zip(found, tests, strict=True)]
            return [Measured(x, log(p / alpha), error) for x, (p, error) in zip(values, tails, strict=True)]

        def position(side: int, k: float) -> float:
            return min(max(best + side * k * reach / 3, bounds[0]), bounds[1])

        lower, upper = (
            self._solve(ToySearch(partial(position, side), partial(measure, side), lambda _: reach), 3)
            for side in (-1, 1)
        )
        return Interval(
            poi=name,
            cl=cl,
            upper=edge_or_zero(upper and upper.x, name, +1, bounds[1]),
            lower=edge_or_zero(lower and lower.x, name, -1, bounds[0]),
            best=best,
            lower_error=lower and lower.error,
            upper_error=upper and upper.error,
            **points.totals(),
            **self._about(
                zero_note(name, lower and lower.x, upper and upper.x),
                *(self._precision_note(edge, reach) for edge in (lower, upper)),
            ),
        )


def _tail_note(toys: ToyDistribution, observed: float) -> str | None:
    beyond = toys.beyond(observed)
    if toys.failed > 0.1 * beyond:
        return f"{toys.failed} failed toys are left out, against {beyond} beyond the data"
    return None if beyond else "no toy lies beyond the data, so this is a 95% bound; use more toys"


def _resolving_clb(found: ExclusionToys) -> ExclusionToys:
    if found.background.beyond(found.observed) < 3:
        raise FitError(
            f"the data lie further below the background than nearly all of its {found.background.size} toys, "
            "so CLs is not resolved; use more toys, or the asymptotic method"
        )
    return found
