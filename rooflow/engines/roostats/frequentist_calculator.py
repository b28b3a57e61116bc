"""Drives FrequentistCalculator with rooflow's statistic and toys.

The stock sampler generates at bin centres and ignores fit ranges; the stock statistic keeps failed
fits, and lets minimiser noise decide ties. Both are replaced through RooStats' own extension points.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from rooflow._root import as_set, root
from rooflow._types import Array, RootObject
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.protocol import Test
from rooflow.engines.roostats.scratch_model import ScratchModel
from rooflow.errors import FitError

_LIVE_TOYS = 1000


@cache
def _classes() -> tuple[Any, Any]:
    class Statistic(root().RooStats.TestStatistic):  # type: ignore[misc]
        """The calculator asks it about the observed data alone, since the sampler evaluates the toys."""

        def Evaluate(self, data: RootObject, null: RootObject) -> float:
            return 0.0

        def GetVarName(self) -> RootObject:
            return root().TString("statistic")

    class Sampler(root().RooStats.ToyMCSampler):  # type: ignore[misc]
        def GetSamplingDistributionsSingleWorker(self, point: RootObject) -> RootObject:
            try:
                values = np.fromiter(self.values if self.GetNToys() else (), float, self.GetNToys())
            except BaseException as error:  # which must not unwind the calculator
                self.error, values = error, np.zeros(0)
            values = values[~np.isnan(values)]  # the calculator sorts them
            if not len(values):
                return root().nullptr
            column = root().RooRealVar("statistic", "statistic", 0.0)
            dataset, row = root().RooDataSet("toys", "toys", as_set([column])), as_set([column])
            for value in values:
                column.setVal(value)
                dataset.add(row)
            root().SetOwnership(dataset, False)
            return dataset

    return Statistic, Sampler


def toy_statistics(scratch: ScratchModel, test: Test, size: int, statistics: Iterable[float]) -> Array:
    """Run the calculator at the present point, where toys have these ``statistics``. Failed ones are NaN."""
    statistic_class, sampler_class = _classes()
    variables = list(scratch.variables.values())
    statistic = statistic_class()
    sampler = sampler_class(statistic, size)
    sampler.error = None
    sampler.values = statistics
    hypothesis = {name: scratch.variables[name].getVal() for name in test.null or list(scratch.variables)[:1]}
    with Keeper() as keep:
        null, alternative = (keep(scratch.config(name, hypothesis)) for name in ("null", "alternative"))
        calculator = keep(
            root().RooStats.FrequentistCalculator(scratch.model.data, alternative, null, sampler)
        )
        calculator.SetConditionalMLEsNull(as_set(variables))
        calculator.SetConditionalMLEsAlt(as_set(variables))
        calculator.SetToys(size, 0)
        result = keep(calculator.GetHypoTest())
        sampler.values = None  # PyROOT never frees the sampler, which would keep the whole engine
        if sampler.error is not None:
            raise sampler.error
        if not result:
            raise FitError(
                "FrequentistCalculator gave no result; check that the data hold the model's observables"
            )
        distribution = result.GetNullDistribution()
        values = np.array(distribution.GetSamplingDistribution()) if distribution else np.zeros(0)
    return np.append(values, np.full(size - len(values), np.nan))


def configured(scratch: ScratchModel, test: Test) -> RootObject:
    """A calculator for CLs with q-tilde, made of stock parts so that all its settings can be changed."""
    keep, roostats, model = scratch.keep, root().RooStats, scratch.model
    null, alternative = (
        keep(scratch.config("null", test.null)),
        keep(scratch.config("alternative", test.alternative)),
    )
    statistic = keep(roostats.ProfileLikelihoodTestStat(model.pdf))
    statistic.SetOneSided(True)
    sampler = keep(roostats.ToyMCSampler(statistic, _LIVE_TOYS))
    if model.data and not model.pdf.canBeExtended():
        sampler.SetNEventsPerToy(round(model.data.sumEntries()))
    calculator = roostats.FrequentistCalculator(model.data, alternative, null, sampler)
    calculator.SetToys(_LIVE_TOYS, _LIVE_TOYS)
    return calculator
