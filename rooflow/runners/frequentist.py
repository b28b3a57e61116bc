"""Tests, limits and intervals from toys."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy as shallow_copy
from dataclasses import replace
from functools import cached_property, partial
from math import exp, floor, inf, log, log2, sqrt
from typing import Any, Literal

from rooflow import _arguments
from rooflow._types import FilePath
from rooflow.engines.calculators import AnyResult, ToyRequest
from rooflow.engines.protocol import Test
from rooflow.engines.selection import EngineName, calculator_for, select_engine
from rooflow.errors import FitError, ModelError
from rooflow.model import Model
from rooflow.results import Band, CLs, CLsScan, HypothesisTest, Interval, Limit, Significance, ToyDistribution
from rooflow.results.base import SIGMAS
from rooflow.runners.base import check_level, check_quantiles
from rooflow.runners.calculator_points import CalculatorPoints
from rooflow.runners.driving import DrivingRunner
from rooflow.runners.exclusion import Exclusion
from rooflow.runners.neyman import WORTH_TOYS, Neyman
from rooflow.runners.profile import Piece, Profile
from rooflow.runners.profile_likelihood import ONE_SIGMA, interval_fields
from rooflow.runners.tail_formulas import band_sigmas, band_slopes, log_tail, z_with_error
from rooflow.runners.toy_points import ToyPoints
from rooflow.runners.toy_scheduler import IN_TOYS, MAX_TOYS, ToyScheduler, check_toys
from rooflow.runners.toy_search import Crossing, Measure, Measured, ToySearch, growth
from rooflow.runners.toy_tails import ENOUGH_BEYOND, ExclusionToys, PValue, quantile_with_error, smoothed_tail

_TEST_TOYS = 10_000
_SEARCH_TOYS = 1000
_SEARCH_PRECISION = 0.02
_BAND_LENIENCY = (4, 2.5, 1, 2.5, 4)  # the tails of the band would cost a hundred times the toys
_MOST_BATCHES = 10_000  # at one point, when toys are added for precision
_LIMIT_STEP = 0.25  # of the lattice, in ln POI
_CHECKING_TOYS = 200, 1000  # the fewest and the most of Newton's, where they are not nearly free
_DEFICIT = 0.1  # the CLb below which the usual number of toys is too small


class Frequentist(DrivingRunner):
    """Tests, upper limits and intervals from toy experiments, which hold at low counts too.

    Toys are drawn with the nuisance parameters at their fit to the data under the hypothesis in question, and
    each toy has new global observables. Toys that tie with the data count in the tail.

    Parameters
    ----------
    model
        The model, with its data. Later changes to it do not reach the runner.
    toys
        The number of toys for each hypothesis and each tested point. By default a test takes 10,000, and
        limits and intervals add toys until they are precise to 2%.
    precision
        Add toys until the relative error of a p-value, CLs or limit is this small. For an interval it is the
        error of each edge over the half width.
    seed
        The seed of the toys. It fixes the result, whatever the number of workers.
    workers, executor
        How many cores to use, by default all; or a ``concurrent.futures`` executor or Dask client.
    checkpoint
        A file that keeps finished toys. A run that finds it resumes from it.
    hybrid
        Draw the constrained parameters from their constraints for each toy (prior-predictive toys), instead
        of drawing the global observables.
    engine
        ``"newton"``, which ``"auto"`` chooses, or ``"roostats"``. With the latter the answers are those of
        FrequentistCalculator, and of HypoTestInverter for limits and intervals, wherever they agree with
        Newton's.
    poi
        The name of the parameter of interest (POI); by default the model's first.

    Examples
    --------
    >>> from rooflow import counting
    >>> runner = Frequentist(counting(observed=6, signal=3, backgrounds=3), toys=2000, seed=1, workers=1)
    >>> round(runner.significance().p_value, 1)
    0.1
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
        if precision is not None and not (_arguments.is_number(precision) and 1e-5 <= precision < 1):
            raise ModelError(f"the precision is {precision!r}; give a fraction from 1e-5 to 1, such as 0.02")
        self._toys = None if toys is None else check_toys(toys, MAX_TOYS)
        self._precision, self._hybrid = precision, _arguments.flag("hybrid", hybrid)
        self._schedule = partial(ToyScheduler, seed=seed, workers=workers, executor=None, checkpoint=None)
        self._scheduler = self._schedule(self._copy or self.engine, executor=executor, checkpoint=checkpoint)
        self._checking = self._schedule(self.engine, executor=executor) if self._copy else self._scheduler
        self._is_shared_out = executor is not None or checkpoint is not None

    def _new_copy(self) -> Any:
        return select_engine(self.model, "roostats")[0]

    def _new_driver(self, copy: Any) -> Any:
        first = (
            self._exclusion_test(self.signal_value(None))
            if self._poi and self.poi.upper > 0
            else Test("ratio", {})
        )
        return calculator_for("FrequentistCalculator", copy, first)

    def _answer(self, question: Callable[[Frequentist, ToyPoints], AnyResult]) -> AnyResult:
        """The answer on Newton's toys or, on the RooStats engine, on the calculator's."""

        def by_newton(runner: Frequentist) -> AnyResult:
            return question(runner, ToyPoints(self.engine, self._checking, self._hybrid))

        def against(newton: AnyResult) -> AnyResult:
            result = self._confirmed(newton, partial(self._by_calculator, question))
            # The stock statistic does not tell what held its fits.
            notes = dict.fromkeys([*result.notes, *(note for note in newton.notes if IN_TOYS in note)])
            return replace(result, notes=tuple(notes))

        if not self._on_roostats:
            return self._blinded(by_newton(self))
        if not self.engine.is_quick:
            fewest, most = _CHECKING_TOYS
            light = self._with_toys(min(max((self._toys or _TEST_TOYS) // 5, fewest), most))
            with suppress(FitError):
                if (result := against(by_newton(light))).source != self.engine.name:
                    return self._blinded(result)
        return self._blinded(against(by_newton(self)))

    def _with_toys(self, toys: int) -> Frequentist:
        other = shallow_copy(self)
        other._toys, other._precision = toys, None
        return other

    def _by_calculator(
        self, question: Callable[[Frequentist, ToyPoints], AnyResult], driver: Any
    ) -> AnyResult:
        if not self._is_handed_out:
            return question(self, CalculatorPoints(driver, self._scheduler, self._hybrid))
        # Its settings may have changed, which neither stored toys nor a cluster's workers would know.
        runner = self._with_toys(own[0]) if (own := driver.own_toys()) else self
        result = question(runner, CalculatorPoints(driver, self._schedule(driver.engine), self._hybrid))
        note = "the calculator has been handed out, so its toys use no checkpoint and no executor"
        return replace(result, notes=(*result.notes, note)) if self._is_shared_out else result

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
            toys = min(int(toys * growth(excess)), self._most_toys)
        return toys, None

    def _tested(
        self, points: ToyPoints, test: Test, alt_toys: Callable[[int], int]
    ) -> tuple[PValue, dict[str, Any]]:
        """The p-value of a test, and the fields that all such results share."""
        observed = points.observed(test)
        toys, note = self._until_precise(
            lambda n: smoothed_tail(points.distributions([(test, test.null, n)])[0], observed)[1]
        )
        (observed, null, alt), origin = points.tested(ToyRequest(test, toys, alt_toys(toys)))
        p_value = PValue.of(null, observed)
        fields = {"statistic": observed, "null_toys": null, "alt_toys": alt, **origin}
        return p_value, fields | points.totals() | self._about(note, *p_value.notes, *points.notes())

    def significance(self, signal: float | None = None) -> Significance:
        """Test the hypothesis of no signal, POI = 0, with the statistic q0.

        Parameters
        ----------
        signal
            The value of the POI for which the expected significance is given. The default is the nominal
            signal: the POI's stored value, or 1 if that is not positive.

        Returns
        -------
        Significance
            Z and the p-value with their Monte Carlo errors. If no toy lies beyond the data, ``is_bound`` is
            true and the p-value is a 95% upper bound.

        Examples
        --------
        >>> from rooflow import counting
        >>> runner = Frequentist(counting(observed=6, signal=3, backgrounds=3), toys=10**5, seed=1, workers=1)
        >>> round(runner.significance().z, 1)
        1.4
        """
        return self._answer(partial(Frequentist._significance, signal=self.signal_value(signal)))

    def _significance(self, points: ToyPoints, signal: float) -> Significance:
        name, exclusion = self.poi.name, Exclusion(self.engine, self.poi)
        exclusion.require_free_estimate()
        exclusion.require_sensitivity(signal)
        test = Test("discovery", {name: 0.0}, {name: signal}, exclusion.observed.bounds)
        # The alternative's toys only have to place a median.
        p_value, fields = self._tested(points, test, lambda toys: min(max(toys // 10, min(toys, 200)), 10**5))
        if note := exclusion.other_side():
            fields["notes"] += (note,)
        null, alt = fields["null_toys"], fields["alt_toys"]
        low, median, high = (z_with_error(*null.tail(q)) for q in quantile_with_error(alt, 0.5))
        resolved = high[0] < inf
        if not resolved:
            fields["notes"] += ("the expected Z is beyond what these toys resolve",)
        return Significance(
            poi=name,
            **p_value.significance(),
            signal=signal,
            expected_z=median[0] if resolved else None,
            expected_z_error=sqrt(median[1] ** 2 + (high[0] - low[0]) ** 2 / 4) if resolved else None,
            **fields,
        )

    def test(
        self,
        null: Mapping[str, float],
        alt: Mapping[str, float],
        *,
        statistic: Callable[[Any], float] | None = None,
    ) -> HypothesisTest:
        """Test one hypothesis against another, with toys drawn under each.

        Parameters
        ----------
        null, alt
            The null and the alternative hypothesis, as values by name, such as ``{"mu": 0}``. Parameters that
            they do not name are fitted.
        statistic
            A function that takes a data set as a pandas frame and returns a number. Large values must speak
            against the null hypothesis. The default is -ln(L_null / L_alt).

        Returns
        -------
        HypothesisTest
            The p-value of the null hypothesis, and the toys from which it gives critical values and power.

        Examples
        --------
        >>> from rooflow import counting
        >>> runner = Frequentist(counting(observed=6, signal=3, backgrounds=3), toys=10**5, seed=1, workers=1)
        >>> round(runner.test(null={"mu": 0}, alt={"mu": 1}).p_value, 1)
        0.1
        """
        for name, hypothesis in (("the null hypothesis", null), ("the alternative hypothesis", alt)):
            if not _arguments.numbers_by_name(name, hypothesis):
                raise _arguments.refused(name, hypothesis, "values by name, such as {'mu': 0}")
        if not (statistic is None or callable(statistic)):
            raise _arguments.refused("statistic", statistic, "a function of the data as a frame")
        test = Test("ratio" if statistic is None else "custom", dict(null), dict(alt), function=statistic)
        return self._answer(partial(Frequentist._test, test=test))

    def _test(self, points: ToyPoints, test: Test) -> HypothesisTest:
        p_value, fields = self._tested(points, test, lambda toys: toys)
        error = fields["null_toys"].tail(fields["statistic"])[1]  # which this result gives for a bound too
        fields |= p_value._replace(error=error).fields()
        return HypothesisTest(null=dict(test.null), alt=dict(test.alternative), **fields)

    def _exclusion_test(self, value: float) -> Test:
        return Test("exclusion", {self.poi.name: value}, {self.poi.name: 0.0}, (0.0, self.poi.upper))

    def _exclusion_toys(
        self, points: ToyPoints, values: Sequence[float], toys: int, background_toys: int
    ) -> list[ExclusionToys]:
        tests = [self._exclusion_test(value) for value in values]
        found = points.distributions(
            [r for t in tests for r in ((t, t.null, toys), (t, t.alternative, background_toys))]
        )
        return [
            ExclusionToys(points.observed(test), *found[2 * i : 2 * i + 2]) for i, test in enumerate(tests)
        ]

    def _cls(self, value: float, found: ExclusionToys, *notes: str | None) -> CLs:
        observed, signal, background = found
        clsb, clb = PValue.of(signal, observed), background.tail(observed)[0]
        cls, error = found.cls(observed)
        band = [found.expected(sigma) for sigma in SIGMAS]
        if any(relative > 1 for _, relative in band):
            notes += ("too few toys to resolve the low edges of the band, which may be far smaller",)
        rising = [min(1.0, *(cls for cls, _ in band[edge:])) for edge in range(5)]
        failed = signal.failed + background.failed
        return CLs(
            poi=self.poi.name,
            value=value,
            observed=min(clsb.value / (clb or 1e-300) if clsb.is_bound else cls, 1.0),
            observed_error=None if clsb.is_bound else cls * error,
            expected=Band(*rising),
            expected_error=Band(*(cls * relative for cls, relative in band)),
            clsb=clsb.value,
            clb=clb,
            is_bound=clsb.is_bound,
            statistic=observed,
            null_toys=signal,
            alt_toys=background,
            toys=signal.size + background.size + failed,
            failed=failed,
            **self._about(*notes, *clsb.notes),
        )

    def _toys_per_clb(self, points: ToyPoints, value: float, toys: int) -> int:
        """By how much a deficit multiplies the toys that CLs needs: about 1 / CLb, or 1 if that is large.

        Background toys are added until enough of them lie beyond the data.
        """
        test = self._exclusion_test(value)
        observed = points.observed(test)
        while True:
            background = points.distributions([(test, test.alternative, toys)])[0]
            if (beyond := background.beyond(observed)) >= ENOUGH_BEYOND:
                return 2 ** max(floor(log2(_DEFICIT * background.size / beyond)) + 1, 0)
            if toys * ENOUGH_BEYOND * 20 >= self._most_toys:
                raise _unresolved_clb(background)
            toys *= 10

    def cls(self, value: float | None = None) -> CLs:
        """Test whether the data exclude one value of the POI, with the statistic q-tilde.

        Parameters
        ----------
        value
            The value to test. The default is the nominal signal: the POI's stored value, or 1 if that is not
            positive.

        Returns
        -------
        CLs
            The observed CLs and the band that is expected without signal, with their Monte Carlo errors.

        Examples
        --------
        >>> from rooflow import counting
        >>> runner = Frequentist(counting(observed=3, signal=3, backgrounds=3), toys=10**5, seed=1, workers=1)
        >>> round(runner.cls(1.0).observed, 1)
        0.2
        """
        return self._answer(partial(Frequentist._cls_at, value=self.signal_value(value)))

    def _cls_at(self, points: ToyPoints, value: float) -> CLs:
        exclusion = Exclusion(self.engine, self.poi)
        exclusion.require_sensitivity(value)
        more = 1 if self._toys else self._toys_per_clb(points, value, _TEST_TOYS)

        def enough(size: int) -> int:
            return size if more == 1 else min(max(size, more * _SEARCH_TOYS), self._most_toys)

        def relative_error(size: int) -> float:
            found = self._exclusion_toys(points, [value], enough(size), enough(size))[0]
            return found.cls(found.observed)[1]

        toys, note = self._until_precise(relative_error)
        tested, origin = points.tested(ToyRequest(self._exclusion_test(value), enough(toys), enough(toys)))
        found = ExclusionToys(*tested)
        if found.background.beyond(found.observed) < 3:
            raise _unresolved_clb(found.background)
        return replace(self._cls(value, found, note, exclusion.other_side(), *points.notes()), **origin)

    @property
    def _search_precision(self) -> float | None:
        return self._precision or (None if self._toys else _SEARCH_PRECISION)

    def _precision_note(self, crossing: Crossing | None, scale: float) -> str | None:
        precision = self._search_precision or inf
        return (
            "the precision was not reached"
            if crossing and crossing.error > 1.01 * precision * scale
            else None
        )

    def _last_crossing(
        self, profile: Profile, guess: float, measure: Measure, leniency: float
    ) -> Crossing | None:
        """The end of the last stretch that toys accept. Each minimum of the profile may hold one."""
        toys, precision, end = self._toys or _SEARCH_TOYS, self._search_precision, self.poi.upper

        def solve(position: Callable[[float], float], start: int) -> Crossing | None:
            search = ToySearch(lambda k: min(position(k), end), measure, abs)
            return search.solve(start, toys, self._most_toys, precision and precision * leniency)

        if not profile.is_simple:
            for centre, _, _, width in reversed(profile.basins(WORTH_TOYS)):
                if centre == profile.estimate or measure([centre], 4 * toys)[0].y > 0:
                    return solve(partial(_beyond, centre, width), 4)
        if guess == inf:
            return None
        return solve(lambda k: exp(_LIMIT_STEP * k), floor(log(min(guess, end)) / _LIMIT_STEP))

    def upper_limit(
        self, cl: float = 0.95, *, band: bool = True, quantiles: Sequence[float] | None = None
    ) -> Limit:
        """Find the largest value of the POI that CLs does not exclude. The search places its own points.

        Parameters
        ----------
        cl
            The confidence level. A value is excluded if its CLs is below 1 - ``cl``.
        band
            Also find the band of limits that is expected without signal. False saves the toys for that.
        quantiles
            Five rising probabilities with 0.5 in the middle, at which to put the edges of the band. By
            default the edges are at -2, -1, 0, 1 and 2 sigma.

        Returns
        -------
        Limit
            The observed limit and the expected band, with their Monte Carlo errors.

        Examples
        --------
        >>> from rooflow import counting
        >>> runner = Frequentist(counting(observed=1, signal=1, backgrounds=1), toys=2000, seed=1, workers=1)
        >>> round(runner.upper_limit(band=False).observed)
        4
        """
        cl, band, quantiles = check_level(cl), _arguments.flag("band", band), check_quantiles(quantiles)
        if quantiles and not band:
            raise ModelError("quantiles place the band, and band=False leaves it out; give only one of them")
        return self._answer(lambda runner, points: runner._limit(points, cl, band, quantiles))

    def _limit(self, points: ToyPoints, cl: float, band: bool, quantiles: tuple[float, ...] | None) -> Limit:
        alpha, sigmas = 1 - cl, band_sigmas(quantiles)
        exclusion, tested = Exclusion(self.engine, self.poi), dict[float, ExclusionToys]()
        guesses = exclusion.limits(cl, self.signal_value(None), quantiles)[0]
        more = 1
        if guesses[0] < inf and not exclusion.log_clb(guesses[0]) > log(2 * _DEFICIT):
            more = self._toys_per_clb(points, guesses[0], _SEARCH_TOYS)

        def measure(curve: int, values: Sequence[float], toys: int) -> list[Measured]:
            # With fewer toys than this, none would lie in the tail at the crossing.
            least = 2 / (alpha * exp(log_tail(-sigmas[curve - 1] if curve else 0)))
            if not curve and more > 1:
                toys, least = toys if self._toys else toys * more, 5 * least * more
            toys = min(max(toys, int(least)), self._most_toys)
            # CLb is the larger tail by 1 / alpha, so its toys are needed less.
            found = self._exclusion_toys(points, values, toys, min(toys, max(toys // 4, _SEARCH_TOYS)))
            tested.update(zip(values, found, strict=True))
            heights = [f.expected(sigmas[curve - 1]) if curve else f.cls(f.observed) for f in found]
            return [
                Measured(x, log(cls / alpha), error) for x, (cls, error) in zip(values, heights, strict=True)
            ]

        crossings: list[Crossing] = []
        for curve, leniency in enumerate((1, *_BAND_LENIENCY) if band else (1,)):
            profile = exclusion.background if curve else exclusion.observed
            found = self._last_crossing(profile, guesses[curve], partial(measure, curve), leniency)
            nearest = found and _nearest(tested, found.x)
            if found and nearest and curve and profile.is_simple:
                # With few toys in the tail, noise can make the curve look steep, and its crossing precise.
                slope = band_slopes(alpha, sigmas)[curve - 1]
                least = found.x * nearest.expected(sigmas[curve - 1])[1] / (slope * sqrt(3))
                found = found._replace(error=max(found.error, least))
            crossings.append(found or Crossing(inf, inf))
            if nearest and not curve and nearest.background.beyond(nearest.observed) < 3:
                raise _unresolved_clb(nearest.background)
        notes = exclusion.check_limits([crossing.x for crossing in crossings], quantiles)
        precision_note = self._precision_note(crossings[0], crossings[0].x)
        # A calculator's band is read at whole sigmas, so at other quantiles the searches' edges stand.
        read = 1 if quantiles else len(crossings)
        (_, *standing), origin = points.inverted([None, *crossings[:read]], cl)
        observed, *expected = filter(None, [*standing, *crossings[read:]])
        edges = [edge.x for edge in expected]
        # Each edge has its own noise, and the outer ones have the most.
        edges = [min(edges[i:3]) if i < 2 else max(edges[2 : i + 1]) for i in range(len(edges))]
        scan = tuple(self._cls(value, tested[value]) for value in sorted(tested))
        gaps = exclusion.gap_note(below=observed.x)
        cautions = gaps and f"by the asymptotic formulas, {gaps}", exclusion.other_side(), *points.notes()
        return Limit(
            poi=self.poi.name,
            cl=cl,
            observed=observed.x,
            observed_error=observed.error,
            expected=Band(*edges) if band else None,
            expected_error=Band(*(edge.error for edge in expected)) if band else None,
            quantiles=quantiles,
            scan=CLsScan(poi=self.poi.name, points=scan, **self._about(), **origin),
            **points.totals(),
            **self._about(*notes, precision_note, *cautions),
            **origin,
        )

    def interval(
        self, cl: float = ONE_SIGMA, *, ordering: Literal["feldman-cousins", "central"] = "feldman-cousins"
    ) -> Interval:
        """Find a confidence interval for the POI by Neyman's construction.

        Parameters
        ----------
        cl
            The confidence level; by default 68.27%, or one sigma.
        ordering
            ``"feldman-cousins"`` orders the outcomes by their likelihood ratio, and ``"central"`` leaves
            equal probability in both tails.

        Returns
        -------
        Interval
            Its edges are the outermost values that the toys accept, and have Monte Carlo errors.

        Examples
        --------
        >>> from rooflow import counting
        >>> runner = Frequentist(counting(observed=4, signal=1), toys=1000, seed=1, workers=1)
        >>> interval = runner.interval()
        >>> round(interval.lower), round(interval.upper)
        (2, 7)
        """
        _arguments.choice("ordering", ordering, ("feldman-cousins", "central"))
        return self._answer(
            partial(Frequentist._interval, cl=check_level(cl), is_central=ordering == "central")
        )

    def _interval(self, points: ToyPoints, cl: float, is_central: bool) -> Interval:
        profile = Profile(self.engine, self.engine.observed, self.poi.name)
        construction = Neyman(profile, points, cl, is_central=is_central)
        edges = construction.edges(self._toys or _SEARCH_TOYS, self._most_toys, self._search_precision)
        (lower, upper), origin = points.inverted(
            [edges.lower, edges.upper], (1 + cl) / 2 if is_central else cl
        )
        pieces = edges.pieces if len(edges.pieces) > 1 else [Piece(lower and lower.x, upper and upper.x)]
        fields, notes = interval_fields(profile, pieces)
        notes += [profile.others(construction.sigmas**2)]
        notes += [self._precision_note(edge, construction.reach) for edge in (edges.lower, edges.upper)]
        return Interval(
            cl=cl,
            **fields,
            lower_error=lower and lower.error,
            upper_error=upper and upper.error,
            **points.totals(),
            **self._about(*notes, *points.notes()),
            **origin,
        )


def _nearest(tested: Mapping[float, ExclusionToys], x: float) -> ExclusionToys:
    return tested[min(tested, key=lambda value: abs(value - x))]


def _beyond(centre: float, width: float, k: float) -> float:
    """A lattice above a minimum that is as fine as its width, and never passes it."""
    return centre + width * exp(_LIMIT_STEP * (k - 2))


def _unresolved_clb(background: ToyDistribution) -> FitError:
    return FitError(
        f"the data lie further below the background than nearly all of its {background.size} toys, "
        "so CLs is not resolved; use more toys, or the asymptotic method"
    )
