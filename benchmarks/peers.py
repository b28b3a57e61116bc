"""The same jobs in the other tools, with their own defaults."""

import json
from contextlib import contextmanager

import numpy as np

from rooflow._root import quiet, root


def nextstat():
    import nextstat as module

    module.set_threads(1)
    return module


def nextstat_model(path):
    return nextstat().from_pyhf(path.read_text())


def pyhf_model(path, backend="jax"):
    import pyhf

    pyhf.set_backend(backend)
    workspace = pyhf.Workspace(json.loads(path.read_text()))
    pdf = workspace.model()
    return workspace.data(pdf), pdf


def pyhf_cls(loaded):
    import pyhf

    return float(pyhf.infer.hypotest(1.0, *loaded, return_expected_set=True)[0])


@contextmanager
def stock():
    with quiet():
        root().RooStats.AsymptoticCalculator.SetPrintLevel(-1)
        yield root().RooStats


def hypotheses(workspace, value=None):
    """The data, the POI, and ModelConfigs with and without signal."""
    signal = workspace["ModelConfig"]
    poi, background = signal.GetParametersOfInterest().first(), signal.Clone("background")
    poi.setMin(0)
    for config, held in ((background, 0), (signal, poi.getVal() if value is None else value)):
        poi.setVal(held)
        config.SetSnapshot(root().RooArgSet(poi))
    return workspace.data("obsData"), poi, signal, background


def roostats_cls(workspace):
    with stock() as roostats:
        data, _, signal, background = hypotheses(workspace, 1)
        calculator = roostats.AsymptoticCalculator(data, background, signal)
        calculator.SetOneSided(True)
        result = calculator.GetHypoTest()
        return result.NullPValue() / result.AlternatePValue()


def roostats_limit(workspace, top, points=20):
    with stock() as roostats:
        data, _, signal, background = hypotheses(workspace)
        calculator = roostats.AsymptoticCalculator(data, background, signal)
        calculator.SetOneSided(True)
        inverter = roostats.HypoTestInverter(calculator)
        inverter.UseCLs(True)
        inverter.SetFixedScan(points, top / points, top)
        return inverter.GetInterval().UpperLimit()


def roostats_interval(workspace):
    with stock() as roostats:
        data, poi, signal, _ = hypotheses(workspace)
        calculator = roostats.ProfileLikelihoodCalculator(data, signal)
        calculator.SetConfidenceLevel(0.682689)
        return calculator.GetInterval().UpperLimit(poi)


def roostats_toys(workspace, toys):
    with stock() as roostats:
        data, _, signal, background = hypotheses(workspace)
        calculator = roostats.FrequentistCalculator(data, signal, background)
        statistic = roostats.ProfileLikelihoodTestStat(signal.GetPdf())
        statistic.SetOneSidedDiscovery(True)
        sampler = calculator.GetTestStatSampler()
        sampler.SetTestStatistic(statistic)
        if not signal.GetPdf().canBeExtended():
            sampler.SetNEventsPerToy(1)
        calculator.SetToys(toys, 0)
        calculator.GetHypoTest()


def roostats_bayesian_limit(workspace):
    with stock() as roostats:
        data, poi, signal, _ = hypotheses(workspace)
        signal.SetPriorPdf(workspace.factory(f"Uniform::prior({poi.GetName()})"))
        calculator = roostats.BayesianCalculator(data, signal)
        calculator.SetLeftSideTailFraction(0)
        return calculator.GetInterval().UpperLimit()


def xroofit_limit(workspace):
    with quiet():
        node = root().Experimental.XRooFit.xRooNode(workspace)
        space = node[workspace["ModelConfig"].GetPdf().GetName()].nll("obsData").hypoSpace()
        return space.limits("cls")["obs"].value()


def fit_to(workspace):
    with quiet():
        result = workspace["ModelConfig"].GetPdf().fitTo(workspace["obsData"], Save=True, PrintLevel=-1)
        return {p.GetName(): (p.getVal(), p.getError()) for p in result.floatParsFinal()}


def iminuit_double_exponential(x):
    from iminuit import Minuit, cost

    def density(x, a, b, c):
        inside = 1 - a * np.exp(-20 / b) - (1 - a) * np.exp(-20 / c)
        return (a * np.exp(-x / b) / b + (1 - a) * np.exp(-x / c) / c) / inside

    minuit = Minuit(cost.UnbinnedNLL(x, density), a=0.4, b=3, c=9)
    minuit.limits = (0, 1), (0.01, 20), (0.01, 20)
    minuit.migrad().hesse()
    return {name: (minuit.values[name], minuit.errors[name]) for name in "abc"}
