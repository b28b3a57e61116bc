"""Workspaces built from specs, against the likelihood written out in numpy."""

import json
import pickle

import numpy as np
import pytest
from reference_specs import channel_yields, every_feature, random_points, reference_nll

from rooflow._root import label, owned, quiet, root
from rooflow.model import Model
from rooflow.spec import (
    BinnedSpec,
    ChannelSpec,
    Factor,
    Parameter,
    SampleSpec,
)
from rooflow.workspace import attributes, root_model
from rooflow.workspace.build import build_workspace


def stock_nlls(model, points):
    variables, values = model.variables(), []
    with quiet():
        nll = owned(model.pdf.createNLL(model.data, GlobalObservables=model.config.GetGlobalObservables()))
        for point in points:
            for name, value in point.items():
                variables[name].setVal(value)
            values.append(nll.getVal())
    return np.array(values)


@pytest.mark.parametrize("bins", [1, 3])
def test_stock_nll_is_the_spec_likelihood(bins):
    spec = every_feature(bins)
    model = pickle.loads(pickle.dumps(build_workspace(spec)))
    # RooFit leaves out the constraint of a parameter that nothing reads.
    points = [point | {"unused": 0.0} for point in random_points(spec, 20)]
    differences = stock_nlls(model, points) - [reference_nll(spec, point) for point in points]
    assert model.pdf.ClassName() == ("RooProdPdf" if bins == 1 else "RooSimultaneous")
    assert np.ptp(differences) < 1e-9


@pytest.mark.parametrize("bins", [1, 3])
def test_users_names_bounds_and_groups_survive(bins):
    spec = every_feature(bins)
    model = build_workspace(spec).copy()
    assert model.parameters == spec.parameters
    assert model.pois == ("mu",)
    assert model.groups == spec.groups
    assert all(node.GetName().isidentifier() for node in model.workspace.components())
    channels = {
        label(p): p for p in model.workspace.allPdfs() if p.getStringAttribute(attributes.CHANNEL_POSITION)
    }
    assert set(channels) == {"z sr", "z-sr", "low"}
    assert json.loads(channels["z-sr"].getStringAttribute(attributes.EDGES)) == [0, 1, 5, 7.5][: bins + 1]
    assert [name for name, pdf in channels.items() if pdf.getAttribute(attributes.BLIND)] == ["low"]
    assert "t t̄" in map(label, model.workspace.allFunctions())


def one_channel(signal, parameters, pois=("mu",)):
    factors = tuple(Factor(p.name) for p in parameters)
    samples = (SampleSpec("s", np.array([signal]), factors), SampleSpec("b", np.array([50.0])))
    return BinnedSpec((ChannelSpec("sr", np.array([55.0]), samples),), parameters, pois)


def test_counting_model_reads_as_factory_strings():
    model = Model(one_channel(5.0, (Parameter("mu", 1.0, 0.0, 20.0),)))
    assert model.factory_strings == (
        "mu[1.0,0.0,20.0]",
        "n_sr[55.0,0.0,1e+30]",
        "ConstVar::s_sr_nominal(5.0)",
        "prod::s_sr(mu,s_sr_nominal)",
        "ConstVar::b_sr_nominal(50.0)",
        "prod::b_sr(b_sr_nominal)",
        "sum::sr_expected(s_sr,b_sr)",
        "Poisson::sr_model(n_sr,sr_expected,1)",
        "PROD::model(sr_model)",
    )


def test_snapshots_hold_the_floating_poi_alone():
    model = build_workspace(one_channel(5.0, (Parameter("mu", 2.0, 0.0, fixed=True), Parameter("k", 1.0))))
    assert model.parameters[0] == Parameter("mu", 2.0, 0.0, fixed=True)
    for name, value in ((root_model.SIGNAL_CONFIG, 2.0), (root_model.BACKGROUND_CONFIG, 0.0)):
        snapshot = model.workspace.obj(name).GetSnapshot()
        assert [(v.GetName(), v.getVal(), v.isConstant()) for v in snapshot] == [("mu", value, False)]


@pytest.mark.parametrize("signal", [1e-6, 1.0, 1e6])
def test_default_poi_range_holds_the_limit(signal):
    model = build_workspace(one_channel(signal, (Parameter("mu", 1.0, 0.0),)))
    assert 50 / signal < model.variable("mu").getMax() < np.inf
    assert model.parameters[0].upper == np.inf


def test_absent_poi_keeps_its_place():
    model = build_workspace(one_channel(5.0, (Parameter("k", 1.0),), pois=("mu", "k")))
    assert model.pois == ("mu", "k")
    assert list(model.variables()) == ["k"]


def test_stock_expected_events_are_exact():
    spec = every_feature(3)
    model = build_workspace(spec)
    at = {p.name: p.value for p in spec.parameters}
    for state, channel in zip(("z_sr", "z_sr_2", "low"), spec.channels, strict=True):
        observables = root().RooArgSet(model.workspace[f"obs_x_{state}"])
        with quiet():
            total = model.pdf.getPdf(state).expectedEvents(observables)
        assert total == pytest.approx(channel_yields(channel, at).sum(), rel=1e-12)


@pytest.mark.parametrize("bins", [1, 2])
def test_negative_total_counts_as_zero(bins):
    signal = SampleSpec("s", np.array([2.0, 1.0][:bins]), (Factor("mu"),))
    channel = ChannelSpec(
        "sr", np.array([0.0, 5.0][:bins]), (signal, SampleSpec("b", np.array([1.0, 6.0][:bins])))
    )
    spec = BinnedSpec((channel,), (Parameter("mu", 1.0),), ("mu",))
    points = [{"mu": mu} for mu in (1.0, -0.5, -2.0)]
    differences = stock_nlls(build_workspace(spec), points) - [reference_nll(spec, p) for p in points]
    assert np.ptp(differences) < 1e-12
