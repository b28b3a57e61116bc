"""What the report says. Each section yields its blocks, and may stop with an error that tells why."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate, combinations
from typing import Any

from rooflow import plots
from rooflow.engines.selection import select_engine
from rooflow.errors import ModelError, RooflowError
from rooflow.model import Model
from rooflow.plots.labels import percent
from rooflow.report import page
from rooflow.results import Result
from rooflow.results.rounding import asymmetric
from rooflow.runners.asymptotic import Asymptotic
from rooflow.runners.fitting import fit_on
from rooflow.runners.profile_likelihood import ProfileLikelihood
from rooflow.studies.all_methods import compare_methods
from rooflow.studies.asymptotics_check import check_asymptotics
from rooflow.studies.breakdown import breakdown
from rooflow.studies.compatibility import compatibility
from rooflow.studies.goodness import goodness_of_fit
from rooflow.studies.impacts import impacts
from rooflow.studies.inspection import inspect
from rooflow.studies.projection import projection
from rooflow.studies.pulls import pulls
from rooflow.studies.yields import yields

_SMALL = 30  # floating parameters, up to which toys and refits of all are cheap on any binned model
_DEFAULT_TOYS = 4000
_DRAWN_CHANNELS = 30
_DRAWN_YIELDS = 30_000  # of samples in bins; each takes about 100 bytes of the page
_DRAWN_PULLS = 300
_MOST_POIS = 12
_LARGE = 1000  # floating parameters, from which a page shows one POI and refits few
_EVENT_BINS = 20
_FINDINGS = 500
_CROSS_CHECK_TOYS = 500


@dataclass
class Sections:
    """``engine``, ``poi`` and ``pool`` are the keyword arguments that the studies share."""

    model: Model
    cl: float
    toys: int | None
    seed: int
    engine: dict[str, Any]
    poi: dict[str, Any]
    pool: dict[str, Any]
    cross_check: bool
    _cards: list[tuple[str, str, str]] = field(default_factory=list)
    _said: set[str] = field(default_factory=set)
    _is_fast: bool = False

    def in_order(self) -> dict[str, Callable[[], Iterator[str]]]:
        return {
            "Model": self._model,
            "Fit": self._fit,
            "Interval": self._interval,
            "Significance": partial(self._for_each_poi, self._significance),
            "Limit": partial(self._for_each_poi, self._limit),
            "Asymptotics": self._asymptotics,
            **({"Cross-check": self._cross_check} if self.cross_check else {}),
            "Yields": self._yields,
            "Goodness of fit": self._goodness,
            "Pulls": self._pulls,
            "Impacts": partial(self._for_each_poi, self._impacts),
            "Uncertainty": partial(self._for_each_poi, self._breakdown),
            "Channels": partial(self._for_each_poi, self._compatibility),
        }

    def summary(self) -> list[str]:
        """The headline numbers of the sections that have run."""
        blind = ", ".join(self.model.blind_channels)
        warning = (
            f"Blind: {blind}. No data of these channels are read or shown. Fits hold the expected "
            "background in their place, so fitted values, pulls and impacts are not measurements. "
            "The post-fit yields rest on the other channels alone."
        )
        return [*([page.paragraph(warning, "note")] if blind else []), page.cards(self._cards)]

    def _shown(self, result: Result, *, header: bool = True) -> Iterator[str]:
        """A result's table, and those of its notes that the page has not given yet."""
        yield page.table(f"{result.title()} ({result.method})", result.rows(), header=header)
        yield from (page.paragraph(note, "note") for note in result.notes if note not in self._said)
        self._said.update(result.notes)

    def _for_each_poi(self, section: Callable[[str | None], Iterator[str]]) -> Iterator[str]:
        """For the one that was asked for, or else for all. One without an answer does not stop the others."""
        if self.poi["poi"] or len(self.model.pois) < 2:
            yield from section(self.poi["poi"])
            return
        for name in self.model.pois[: self._most_pois]:
            try:
                yield from section(name)
            except RooflowError as error:
                yield page.no_answer(f"{name}: {error}")
        if len(self.model.pois) > self._most_pois:
            shown = "This is the first POI" if self._is_large else f"These are the first {_MOST_POIS} POIs"
            yield page.paragraph(f"{shown}; --poi (poi= in Python) gives another.")

    @cached_property
    def _is_large(self) -> bool:
        return sum(not p.fixed for p in self.model.parameters) >= _LARGE

    @property
    def _most_pois(self) -> int:
        return 1 if self._is_large else _MOST_POIS

    def _require_data(self) -> None:
        if self.model.blind_channels:
            raise ModelError("this needs the data of all channels, and some are blind")

    def _model(self) -> Iterator[str]:
        found = inspect(self.model)
        tables = found.tables(findings=_FINDINGS)
        if not found.findings:
            del tables["Findings"]
        yield from (page.table(name, rows) for name, rows in tables.items() if len(rows) > 1)
        if found.channels and not found.findings:
            yield page.paragraph("No template is empty, negative, one-sided or duplicated.")
        if self.model.spec is None and self.model.factory_strings:
            yield page.table("Factory strings", [[line] for line in self.model.factory_strings], header=False)
        yield from (page.paragraph(note, "note") for note in found.notes)

    def _fit(self) -> Iterator[str]:
        engine, notes = select_engine(self.model, self.engine["engine"])
        best, self._is_fast = fit_on(self.model, engine, notes), engine.is_quick
        yield page.paragraph(f"{len(best.errors)} floating parameters, fitted on the {best.engine} engine.")
        yield from self._shown(best, header=False)
        if len(best.errors) > 1:
            yield page.image(plots.correlations(best), "Correlations of the parameters")
        if self.model.spec is None and not self.model.blind_channels:
            with suppress(ModelError):  # counts and readings have no axis
                yield page.image(plots.fit(projection(self.model)), "The fitted pdf with the data")

    def _interval(self) -> Iterator[str]:
        names = list(dict.fromkeys([self.poi["poi"] or self.model.poi, *self.model.pois]))[: self._most_pois]
        self._require_data()
        for name in names:
            runner = ProfileLikelihood(self.model, poi=name, **self.engine, **self.pool)
            interval = runner.interval()
            best = asymmetric(interval.best, interval.lower - interval.best, interval.upper - interval.best)
            self._cards.append((f"Best fit of {interval.poi}", best, "profile likelihood, 68%"))
            yield from self._shown(interval, header=False)
            yield page.image(plots.scan(runner.scan(points=31), interval), f"Profile of {interval.poi}")
        for pair in combinations(names[:2], 2):
            yield page.image(plots.scan(runner.scan(pair, points=21)), "Contours of two POIs")

    def _significance(self, poi: str | None) -> Iterator[str]:
        result = Asymptotic(self.model, **self.engine, poi=poi).significance()
        of = f" of {result.poi}" * (len(self.model.pois) > 1)
        self._cards.append((f"Significance{of}", _observed(result.z), f"expected {result.expected_z:.3g}"))
        yield from self._shown(result, header=False)

    def _limit(self, poi: str | None) -> Iterator[str]:
        runner = Asymptotic(self.model, **self.engine, poi=poi)
        limit = runner.upper_limit(self.cl)
        expected = f"expected {limit.expected.median:.3g}" if limit.expected else ""
        self._cards.append(
            (f"{percent(self.cl)} CLs limit on {limit.poi}", _observed(limit.observed), expected)
        )
        yield from self._shown(limit, header=False)
        yield page.image(plots.cls(runner.scan(), cl=self.cl), "CLs against the POI")

    @property
    def _is_small(self) -> bool:
        return self._is_fast and sum(not p.fixed for p in self.model.parameters) <= _SMALL

    def _cross_check(self) -> Iterator[str]:
        toys = _CROSS_CHECK_TOYS * self._is_small if self.toys is None else self.toys
        methods = ["asymptotic", *["frequentist"] * bool(toys), "profile", *["bayesian"] * self._is_small]
        options = {"cl": self.cl, "toys": toys or None, "seed": self.seed, **self.poi, **self.pool}
        result = compare_methods(self.model, methods=methods, cross_check=True, **options)
        verdict = {True: "agrees", False: "differs", None: "has no answer"}[result.agrees]
        self._cards.append(
            ("RooStats", verdict, ", ".join(a.method for a in result.answers if a.agrees is not None))
        )
        yield from self._shown(result)

    def _asymptotics(self) -> Iterator[str]:
        toys = _DEFAULT_TOYS * self._is_small if self.toys is None else self.toys
        if not toys:
            raise ModelError(
                "no toys were drawn; --toys N (toys= in Python) checks the formulas against them"
            )
        check = check_asymptotics(
            self.model, toys=toys, cl=self.cl, seed=self.seed, **self.engine, **self.poi, **self.pool
        )
        size = f"up to {abs(check.difference):.1%} ± {check.difference_error:.1%} from toys"
        self._cards.append(("Asymptotic formulas", check.verdict, size))
        yield from self._shown(check)
        yield page.image(plots.asymptotics(check), "Asymptotic results against toys")

    def _yields(self) -> Iterator[str]:
        for stage in ("prefit", "postfit"):  # apart, since the first stands even if the fit fails
            result = (
                yields(self.model, **self.engine) if stage == "postfit" else yields(self.model, fit=False)
            )
            sizes = accumulate(region.rows for region in result.channels[:_DRAWN_CHANNELS])
            drawn = result.channels[: max(sum(size <= _DRAWN_YIELDS for size in sizes), 1)]
            yield page.image(plots.yields(result, [region.name for region in drawn]), f"Yields, {stage}")
        if len(drawn) < len(result.channels):
            yield page.paragraph(
                f"The figures show the first {len(drawn)} of {len(result.channels)} channels."
            )
        yield from self._shown(result)

    def _goodness(self) -> Iterator[str]:
        self._require_data()
        model = self.model
        if model.spec is None and (data := model.root_model.data) and _is_unbinned(data):
            model = model.binned(_EVENT_BINS)
            yield page.paragraph(f"For this test the events are fitted in {_EVENT_BINS} equal bins.")
        toys = (
            None
            if self._is_fast and self.toys is None and len(model.parameters) <= _SMALL
            else self.toys or 0
        )
        result = goodness_of_fit(model, toys=toys, seed=self.seed, **self.engine, **self.pool)
        yield from self._shown(result)
        yield page.image(plots.goodness(result), "Observed and fitted counts")

    def _pulls(self) -> Iterator[str]:
        result = pulls(self.model, **self.engine)
        top = _DRAWN_PULLS if len(result.parameters) > _DRAWN_PULLS else None
        yield page.image(plots.pulls(result, top=top), "Pulls and constraints")
        yield from self._shown(result)

    def _impacts(self, poi: str | None) -> Iterator[str]:
        top = _DRAWN_PULLS if self._is_fast and not self._is_large else _SMALL
        result = impacts(self.model, top=top, **self.engine, poi=poi, **self.pool)
        if not result.parameters:
            raise ModelError("the model has no nuisance parameter to rank")
        yield page.image(plots.impacts(result), "Impacts on the POI")
        if len(result.parameters) == top:
            yield page.paragraph(f"Only the {top} parameters that the covariance ranks first are refitted.")
        yield from self._shown(result)

    def _breakdown(self, poi: str | None) -> Iterator[str]:
        result = breakdown(self.model, **self.engine, poi=poi, **self.pool)
        yield from self._shown(result)
        yield page.image(plots.breakdown(result), "The uncertainty by source")

    def _compatibility(self, poi: str | None) -> Iterator[str]:
        self._require_data()
        if self._is_large and len(self.model.channels) > _DRAWN_CHANNELS:
            raise ModelError(
                "a profile for each of so many channels takes long; give rooflow.compatibility groups of them"
            )
        result = compatibility(self.model, **self.engine, poi=poi)
        yield from self._shown(result, header=False)
        yield page.image(plots.compatibility(result), "The POI in each channel")


def _observed(value: float | None) -> str:
    return "blind" if value is None else f"{value:.3g}"


def _is_unbinned(data: Any) -> bool:
    return bool(data.InheritsFrom("RooDataSet") and not data.isWeighted() and data.numEntries() > 1)
