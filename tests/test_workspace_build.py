"""Workspaces built from specs, against the likelihood written out in numpy."""

import json
import pickle
import re

import numpy as np
import pytest

from rooflow._root import owned, quiet, root
from rooflow.spec import (
    BinFactors,
    BinnedSpec,
    ChannelSpec,
    Factor,
    FormulaFactor,
    LogNormal,
    Normal,
    NormShift,
    Parameter,
    Poisson,
    SampleSpec,
    ShapeShift,
    parse_formula,
)
from rooflow.workspace import attributes, root_model
from rooflow.workspace.build import build_workspace
from rooflow.workspace.factory import run_factory
from rooflow.workspace.root_model import label


def blend(x, down, up, width):
    t = x / width if width else np.inf
    even = width * t**2 * (15 - 10 * t**2 + 3 * t**4) / 8 if abs(t) < 1 else abs(x)
    return x * (up - down) / 2 + even * (up + down) / 2


def norm_factor(x, shift):
    if shift.width is not None or abs(x) >= 1:
        return np.exp(blend(x, np.log(shift.down), np.log(shift.up), shift.width or 0))
    rows, targets = [], []
    for edge, value in ((1, shift.up), (-1, shift.down)):
        for order in range(3):
            rows.append([np.polynomial.Polynomial.basis(k).deriv(order)(edge) for k in range(1, 7)])
            targets.append(value * (edge * np.log(value)) ** order - (order == 0))
    return 1 + np.linalg.solve(rows, targets) @ x ** np.arange(1, 7)


def channel_yields(channel, at):
    total = variance = 0
    for sample in channel.samples:
        shifts = [m for m in sample.modifiers if isinstance(m, ShapeShift)]
        shift = sum(blend(at[m.parameter], m.down, m.up, m.width) for m in shifts)
        shape = sample.nominal * np.exp(shift) if sample.log_morphing else sample.nominal + shift
        if sample.floor is not None:
            shape = np.maximum(shape, sample.floor)
        if sample.normalised:
            shape = shape * sample.nominal.sum() / shape.sum()
        scale = 1
        for m in sample.modifiers:
            if isinstance(m, Factor):
                scale *= at[m.parameter]
            elif isinstance(m, NormShift):
                scale *= norm_factor(at[m.parameter], m)
            elif isinstance(m, FormulaFactor):
                scale *= eval(m.expression.text(lambda name: repr(float(at[name]))), {"exp": np.exp})
            elif isinstance(m, BinFactors):
                shape = shape * [at.get(name, 1) for name in m.parameters]
        total = total + scale * shape
        if sample.errors is not None:
            variance = variance + (scale * sample.errors) ** 2
    if channel.pooled_errors:
        total = total + np.sqrt(variance) * [at.get(name, 0) for name in channel.pooled_errors]
    return np.maximum(total, channel.floor)


def reference_nll(spec, at):
    nll = 0
    for channel in spec.channels:
        mean, seen = channel_yields(channel, at), channel.observed > 0
        nll += mean.sum() - channel.observed[seen] @ np.log(mean[seen])
    for parameter in spec.parameters:
        value = at[parameter.name]
        match parameter.constraint:
            case Normal(observed, sigma, below):
                nll += ((value - observed) / (below if below and value < observed else sigma)) ** 2 / 2
            case Poisson(observed, scale):
                nll += scale * value - observed * np.log(value)
            case LogNormal(observed, kappa):
                nll += (np.log(value / observed) / np.log(kappa)) ** 2 / 2
    return nll


def every_feature(bins):
    def cut(*values):
        return np.array(values[:bins])

    signal = SampleSpec(
        "signal",
        cut(3.0, 6.0, 0.0),
        (
            Factor("mu"),
            FormulaFactor("f(k)", parse_formula("0.5+exp(k/3)*k^2/1.23456789", ["k"])),
            NormShift("a-b", 0.8, 1.1),
            NormShift("a b", 1.0, 1.0),
        ),
        errors=cut(0.5, 0.4, 0.0),
    )
    top = SampleSpec(
        "t t̄",
        cut(40.0, 20.0, 0.0),
        (
            ShapeShift("a-b", cut(-3.0, 1.0, 0.0), cut(5.0, 2.0, 0.0)),
            ShapeShift("a b", cut(-2.0, 1.0, 0.0), cut(1.0, -3.0, 0.0), width=0.0),
            ShapeShift("exp", cut(-2.0, 4.0, 0.0), cut(3.0, -1.0, 0.0), width=0.6),
            NormShift("a b", 0.7, 1.2, width=0.5),
            NormShift("exp", 0.9, 1.3, width=0.0),
            NormShift("2j", 1 / 1.2, 1.2, width=0.5),
            BinFactors("stat", ("g[0]", None, None)[:bins]),
            Factor("lumi"),
        ),
        errors=cut(2.0, 1.0, 0.0),
    )
    steep = (ShapeShift("2j", cut(-9.0, 1.0, 2.0), cut(2.0, -7.0, 1.0)),)
    logs = (ShapeShift("a-b", cut(-0.3, 0.1, 0.0), cut(0.2, 0.3, -0.4), width=0.8),)
    others = (
        SampleSpec("clipped", cut(4.0, 3.0, 5.0), steep, floor=0.0),
        SampleSpec("rescaled", cut(4.0, 3.0, 5.0), steep, floor=0.5, normalised=True),
        SampleSpec("logs", cut(7.0, 2.0, 5.0), (*logs, Factor("k")), log_morphing=True, normalised=bins > 1),
    )
    sinking = SampleSpec("sinking", cut(4.0, 3.0, 5.0), steep)
    return BinnedSpec(
        (
            ChannelSpec("z sr", cut(47.5, 22.0, 0.0), (signal, top), pooled_errors=("x", None, None)[:bins]),
            ChannelSpec("z-sr", cut(14.0, 0.0, 17.0), others, edges=np.array([0, 1, 5, 7.5][: bins + 1])),
            ChannelSpec("low", cut(2.0, 1.0, 4.0), (sinking,), floor=0.25, blind=True),
        ),
        (
            Parameter("mu", 1.0, 0.0),
            Parameter("k", 1.0, 0.0, 5.0),
            *(Parameter(name, 0.0, constraint=Normal()) for name in ("a-b", "a b", "exp", "x", "unused")),
            Parameter("2j", 0.0, constraint=Normal(0.1, 0.8, sigma_below=1.3)),
            Parameter("g[0]", 1.0, 0.0, constraint=Poisson(8.7, 8.7)),
            Parameter("lumi", 1.0, 0.0, constraint=LogNormal(1.02, 1.3)),
        ),
        pois=("mu",),
        groups={"the ory": ("a-b", "exp")},
    )


def random_points(spec, count):
    rng = np.random.default_rng(1)
    return [
        {p.name: rng.uniform(0.5, 1.5) if p.lower == 0 else rng.uniform(-1.6, 1.6) for p in spec.parameters}
        for _ in range(count)
    ]


def stock_nlls(model, points):
    variables, values = model.variables(), []
    with quiet():
        nll = owned(model.pdf.createNLL(model.data, GlobalObservables=model.config.GetGlobalObservables()))
        for point in points:
            for name, value in point.items():
                variables[name].setVal(value)
            values.append(nll.getVal())
    return np.array(values)


def replayed(model):
    """The model with its pdf made again by RooFit's factory, from the recorded strings."""
    source, workspace = model.workspace, root().RooWorkspace("w")
    with quiet():
        for text in model.factory_strings:
            own = re.match(r"(?:\w+::)?(\w+)", text)[1]
            for name in re.findall(r"\w+", text):
                if name != own and source.arg(name) and not workspace.arg(name):  # histograms and the like
                    workspace.Import(source.arg(name), RecycleConflictNodes=True)
            made, original = run_factory(workspace, text), source.arg(own)
            if made.ClassName() == "RooRealVar" and original:
                made.setRange(original.getMin(), original.getMax())
                made.setBinning(original.getBinning())
            elif made.ClassName() == "PiecewiseInterpolation":
                made.setPositiveDefinite(original.positiveDefinite())
                for parameter, code in zip(made.paramList(), original.interpolationCodes(), strict=True):
                    made.setInterpCode(parameter, code)
    return workspace


@pytest.mark.parametrize("bins", [1, 3])
def test_factory_strings_make_the_same_nodes(bins):
    model = build_workspace(every_feature(bins))
    workspace = replayed(model)
    assert workspace[model.pdf.GetName()].ClassName() == model.pdf.ClassName()
    for original in model.workspace.allFunctions():
        made = workspace[original.GetName()]
        assert {s.GetName() for s in made.servers()} == {s.GetName() for s in original.servers()}
        assert made.getVal() == pytest.approx(original.getVal(), rel=1e-12)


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
    model = build_workspace(one_channel(5.0, (Parameter("mu", 1.0, 0.0, 20.0),)))
    assert model.factory_strings == (
        "mu[1.0,0.0,20.0]",
        "n_sr[55.0]",
        "ConstVar::s_sr_nominal(5.0)",
        "ConstVar::b_sr_nominal(50.0)",
        "prod::s_sr(mu,s_sr_nominal)",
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
