"""Tests by FrequentistCalculator, and limits and intervals by HypoTestInverter on it.

Its sampler has the runner throw the toys, in batches that workers share and that checkpoints keep.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from ctypes import c_int
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np

from rooflow._root import as_set, data_member, owned, root
from rooflow._types import RootObject
from rooflow.converters.result_fields import inverted_limits
from rooflow.converters.result_frames import test_row, test_toys
from rooflow.engines.calculators import Tested, Thrower, ToyCalculator, ToyRequest
from rooflow.engines.protocol import Test
from rooflow.engines.roostats import inverter
from rooflow.engines.roostats.engine import RooStatsEngine
from rooflow.engines.roostats.toy_sampler import USUAL_TOYS
from rooflow.errors import ModelError
from rooflow.results import ToyDistribution


class ToyTests(ToyCalculator):
    """``first`` is the test that the calculator is set up for until it has run one."""

    name = "FrequentistCalculator"

    def __init__(self, engine: RooStatsEngine, first: Test) -> None:
        self.engine: RooStatsEngine = engine
        self._first = first
        self._thrown: list[ToyDistribution] = []

    @cached_property
    def live(self) -> RootObject:
        stock, parts, start = (
            self.engine.stock,
            self.engine.sampler,
            self.engine.fit(self.engine.observed).values,
        )
        with stock.running():
            parts.aim(self._first, start)
            parts.release()
            self._configs = [stock.config(name, self._known(self._first.null)) for name in ("null", "alt")]
            self._hypothesise(self._first)
            null, alternative = self._configs
            return stock.own(
                root().RooStats.FrequentistCalculator(stock.data, alternative, null, parts.sampler)
            )

    def _known(self, hypothesis: Mapping[str, float]) -> dict[str, float]:
        """A ModelConfig needs a snapshot of at least one real variable."""
        variables = self.engine.stock.variables
        first = next(iter(variables))
        return {n: v for n, v in hypothesis.items() if n in variables} or {first: variables[first].getVal()}

    def _hypothesise(self, test: Test) -> None:
        for config, hypothesis in zip(self._configs, (test.null, test.alternative or test.null), strict=True):
            self.engine.stock.hypothesise(config, self._known(hypothesis))

    @contextmanager
    def _asking(self, request: ToyRequest, throw: Thrower) -> Iterator[None]:
        """Set the calculator up for a request, for as long as the block lasts."""
        test, calculator, parts = request.test, self.live, self.engine.sampler
        sampler, self._thrown = parts.sampler, []
        start, usual = throw(test, test.null, 1)[0], sampler.GetNToys()
        null = test.null, request.null_toys
        # HypoTestInverter crashes without toys for an alternative, even where it has no use for them.
        planned = [null, (test.alternative, request.alternative_toys) if test.alternative else null]

        def supply() -> RootObject:
            truth, size = planned.pop(0)
            self._thrown.append(toys := throw(test, truth, size)[1])
            return _as_dataset(toys, observed)

        with self.engine.stock.running():
            parts.aim(test, start)
            self._hypothesise(test)
            observed = sampler.EvaluateTestStatistic(
                self.engine.stock.data, owned(self._configs[0].GetSnapshot())
            )
            # The toys come from the engine's conditional fits, so the calculator need not make its own.
            variables = as_set(self.engine.stock.variables.values())
            calculator.SetConditionalMLEsNull(variables)
            calculator.SetConditionalMLEsAlt(variables)
            sampler.supply = parts.guard.guarded(supply, root().nullptr)
            try:
                yield
            finally:
                parts.release()
                sampler.SetNToys(usual)
                calculator.SetConditionalMLEsNull(root().nullptr)
                calculator.SetConditionalMLEsAlt(root().nullptr)

    def own_toys(self) -> tuple[int, int] | None:
        null, alternative, *tails = (
            data_member(self.live, f"fNToys{name}", c_int).value
            for name in ("Null", "Alt", "NullTail", "AltTail")
        )
        if any(tails):
            raise ModelError(
                "toys in batches know no SetNToysInTails; set it to 0, and give the runner precision="
            )
        usual = self.engine.sampler.sampler.GetNToys()
        if null < 0 and alternative < 0 and usual == USUAL_TOYS:
            return None
        return max(usual if null < 0 else null, 1), max(usual if alternative < 0 else alternative, 1)

    def test(self, request: ToyRequest, throw: Thrower) -> tuple[Tested, dict[str, Any]]:
        with self._asking(request, throw):
            result = self.engine.stock.own(self.live.GetHypoTest())
            result.SetBackgroundAsAlt(request.test.statistic == "exclusion")  # or its CLs() is upside down
        null, alternative = (
            ToyDistribution.of(
                [(values, counts.astype(int)), (np.array([np.nan]), np.array([like.failed]))],
                like.resolution / 2,
            )
            for (values, counts), like in zip(test_toys(result), self._thrown, strict=True)
        )
        return Tested(test_row(result)["statistic"], null, alternative), self.engine.stock.origin(
            self.name, result
        )

    def invert(
        self, requests: Sequence[ToyRequest], throw: Thrower, cl: float, *, band: bool
    ) -> tuple[list[float], dict[str, Any]]:
        stock, poi, made = self.engine.stock, requests[0].test.poi, None
        # The result takes the POI's range from the first point, which must therefore be the farthest.
        for request in sorted(requests, key=lambda request: -abs(request.test.null[poi])):
            with self._asking(request, throw):
                made = made or inverter.inverter(
                    stock, self.live, poi, cl, use_cls=request.alternative_toys > 0
                )
                scan = inverter.scanned(stock, made, [request.test.null[poi]])
        with stock.running():
            limits = inverted_limits(scan, band=band)
        return limits, stock.origin(f"{inverter.NAME} on {self.name}", scan)


def _as_dataset(toys: ToyDistribution, observed: float) -> RootObject:
    """RooStats counts only exact ties, so the values are rounded, on a grid that holds the observed one."""
    values = toys.values
    if toys.resolution and isfinite(observed):
        rounded = observed + np.round((values - observed) / toys.resolution) * toys.resolution
        values = np.where((values == 0) & (rounded != observed), 0.0, rounded)
    column = root().RooRealVar("statistic", "statistic", 0.0)
    dataset = root().RooDataSet.from_numpy(
        {"statistic": np.repeat(np.clip(values, -1e29, 1e29), toys.counts)}, [column]
    )
    root().SetOwnership(dataset, False)  # the calculator deletes it
    return dataset
