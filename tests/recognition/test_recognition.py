"""Workspaces read back to specs, against the specs they came from and RooFit's own NLL."""

from dataclasses import replace

import numpy as np
import pytest
from histfactory_inputs import CONSTRAINTS, write_inputs
from reference_specs import every_feature, random_points, reference_nll
from stock_likelihood import nll_spread

import rooflow as rf
from rooflow._root import quiet, root
from rooflow.likelihood.binned_likelihood import BinnedLikelihood
from rooflow.recognition import recognise
from rooflow.spec import BinFactors, BinnedSpec, Normal, Poisson
from rooflow.workspace.build import build_workspace


def two_regions():
    top = rf.Sample(
        [50, 52], stat=[3, 7], modifiers=[rf.Norm("lumi", 0.02), rf.Shape("jes", down=[48, 51], up=[53, 54])]
    )
    channel = rf.Channel(observed=[51, 48], signal=[12, 11], backgrounds={"top": top})
    return rf.templates({"sr": channel, "cr": channel})


def edit(model, *strings):
    """Run factory strings, and make the last pdf the model's."""
    with quiet():
        made = [model.workspace.factory(text) for text in strings]
        assert all(made)
        model.model_config.SetPdf(made[-1])


def of_class(workspace, name):
    return [node for node in workspace.components() if node.ClassName().endswith(name)]


@pytest.mark.parametrize("bins", [1, 3])
def test_every_feature_of_a_spec_comes_back(bins):
    spec = replace(every_feature(bins), pois=("absent", "mu"))
    spec = replace(spec, channels=(*spec.channels[:2], replace(spec.channels[2], observed=np.zeros(bins))))
    found = recognise(replace(build_workspace(spec).copy(), built_from=None))
    assert (found.parameters, found.pois, found.groups) == (spec.parameters, spec.pois, spec.groups)
    for ours, theirs in zip(found.channels, spec.channels, strict=True):
        assert (ours.name, ours.blind, ours.floor) == (theirs.name, theirs.blind, theirs.floor)
        assert [s.name for s in ours.samples] == [s.name for s in theirs.samples]
        assert np.array_equal(ours.edges, theirs.edges)
        assert ours.pooled_errors == theirs.pooled_errors
    points = random_points(spec, 20)
    nlls = BinnedLikelihood(found).nll(np.array([list(point.values()) for point in points]))
    assert np.ptp(nlls - [reference_nll(spec, point) for point in points]) < 1e-9


@pytest.mark.parametrize("bins", [1, 3])
def test_a_known_spec_lends_the_names_of_bin_factors(bins):
    spec = every_feature(bins)
    top = recognise(build_workspace(spec)).channels[0].samples[1]
    assert [m.name for m in top.modifiers if isinstance(m, BinFactors)] == ["stat"]


def test_the_workspace_is_left_as_it_was():
    model = two_regions()
    lumi = model.workspace.var("lumi")
    lumi.setVal(3)
    lumi.setRange(-1, 1)
    lumi.setConstant(True)

    def state():
        return [(v.GetName(), v.getVal(), v.getMin(), v.isConstant()) for v in model.workspace.allVars()]

    before, size = state(), len(model.workspace.components())
    assert isinstance(model.binned_spec(), BinnedSpec)
    assert (state(), len(model.workspace.components())) == (before, size)


def test_edited_values_ranges_flags_measurements_and_data_count():
    model = two_regions()
    workspace = model.workspace
    workspace.var("mu").setVal(2)
    workspace.var("mu").setMax(7)
    workspace.var("lumi").setConstant(True)
    workspace.var("nom_jes").setVal(0.4)
    rows = root().RooDataSet(model.data)
    model.data.reset()
    for index, count in enumerate([56, 48, 0, 40]):
        model.data.add(rows.get(index), count)
    spec = model.binned_spec()
    parameters = {p.name: p for p in spec.parameters}
    assert (parameters["mu"].value, parameters["mu"].upper, parameters["lumi"].fixed) == (2, 7, True)
    assert parameters["jes"].constraint == Normal(0.4, 1.0)
    assert [channel.observed.tolist() for channel in spec.channels] == [[56, 48], [0, 40]]
    assert nll_spread(spec, model.root_model) < 1e-8


def test_measurements_stored_with_the_data_go_first():
    model = two_regions()
    stored = root().RooRealVar(model.workspace.var("nom_jes"))
    stored.setVal(-0.7)
    model.data.setGlobalObservables(root().RooArgSet(stored))
    assert {p.name: p.constraint for p in model.binned_spec().parameters}["jes"] == Normal(-0.7, 1.0)
    assert model.workspace.var("nom_jes").getVal() == 0


@pytest.mark.parametrize(
    "strings",
    [
        ["Gaussian::wide(jes,nom_jes,2.5)", "EDIT::edited(simPdf,jesConstraint=wide)"],
        ["expr::square('@0*@0+0.25*@0',kappa[1,0,5])", "EDIT::edited(simPdf,mu=square)"],
        ["EDIT::edited(simPdf,lumi=jes,lumiConstraint=jesConstraint)"],
    ],
    ids=["constraint", "formula", "merged"],
)
def test_edited_terms_are_followed(strings):
    model = two_regions()
    edit(model, *strings)
    spec = model.binned_spec()
    assert [(c.name, [s.name for s in c.samples]) for c in spec.channels] == [
        (name, ["signal", "top"]) for name in ("sr", "cr")
    ]
    assert nll_spread(spec, model.root_model) < 1e-8


@pytest.mark.parametrize(
    ("strings", "reason"),
    [
        (["Landau::odd(nom_jes,jes,1)", "EDIT::e(simPdf,jesConstraint=odd)"], "'odd', a RooLandau"),
        (["Gaussian::g(jes,nom_jes,w[1,0.5,2])", "EDIT::e(simPdf,jesConstraint=g)"], "'w' can vary"),
        (["Gaussian::g(jes,nom_lumi,1)", "EDIT::e(simPdf,jesConstraint=g)"], "used outside its constraint"),
        (["Gaussian::g(lumi,nom_jes,1)", "EDIT::e(simPdf,jesConstraint=g)"], "several constraints"),
        (["Lognormal::g(mu,m[1],1.3)", "EDIT::e(simPdf,jesConstraint=g)"], "not the distribution"),
        (["expr::f('sin(@0)',k[1,0,3])", "EDIT::e(simPdf,mu=f)"], "sin"),
        (["expr::f('@0*@1',k[1,0,3],obs_x_sr)", "EDIT::e(simPdf,mu=f)"], "'obs_x_sr'"),
        (["expr::f('1/2*@0',k[1,0,3])", "EDIT::e(simPdf,mu=f)"], "RooFit's yield"),  # C++ makes it 0
    ],
)
def test_what_a_spec_cannot_say_gives_the_reason(strings, reason):
    model = two_regions()
    edit(model, *strings)
    assert reason in model.binned_spec()


def test_a_parametric_model_stays_parametric():
    model = rf.parametric("Poisson::p(n[0,100],sum::m(s[3,0,50],2))", data={"n": [6]})
    assert model.binned_spec() == "it is a parametric model"


@pytest.mark.parametrize("stat", ["Poisson", "Gaussian"])
@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_histfactory_with_every_element(constraint, stat, tmp_path):
    model = rf.load(write_inputs(tmp_path, stat=stat), measurement=constraint)
    spec = model.binned_spec()
    assert nll_spread(spec, model.root_model, reach=2.5) < 1e-7
    channel = spec.channels[0]
    assert [s.name for s in channel.samples] == ["signal", "top", "fakes"]
    assert channel.edges.tolist() == [0, 1, 3, 3.5, 10]
    assert channel.samples[1].nominal == pytest.approx([40, 30, 12, 1])
    kinds = {type(p.constraint) for p in spec.parameters if p.name.startswith("gamma_stat")}
    assert kinds == {Poisson if stat == "Poisson" else Normal}


def test_histfactory_with_two_axes(tmp_path):
    model = rf.load(write_inputs(tmp_path, two_axes=True))
    assert model.binned_spec().channels[0].observed.tolist() == [61, 33, 48, 0]
    assert nll_spread(model.binned_spec(), model.root_model) < 1e-7


@pytest.mark.parametrize(
    ("kind", "code", "reason"),
    [
        ("FlexibleInterpVar", 1, None),
        ("PiecewiseInterpolation", 0, None),
        ("PiecewiseInterpolation", 1, None),
        ("FlexibleInterpVar", 0, "code 0"),
        ("PiecewiseInterpolation", 2, "code 2"),
    ],
)
def test_interpolation_codes(kind, code, reason):
    model = two_regions()
    for node in of_class(model.workspace, kind):
        node.setAllInterpCodes(code)
    if reason:
        assert reason in model.binned_spec()
    else:
        assert nll_spread(model.binned_spec(), model.root_model) < 1e-8


def test_a_normalisation_that_dips_below_zero_is_cut_off_as_in_root():
    model = two_regions()
    lumi, norm = model.workspace.var("lumi"), of_class(model.workspace, "FlexibleInterpVar")[0]
    for node in of_class(model.workspace, "FlexibleInterpVar"):
        node.setHigh(lumi, 60.0)
    spec = model.binned_spec()
    lumi.setVal(-0.3)
    likelihood = BinnedLikelihood(spec)
    point = np.where([p.name == "lumi" for p in spec.parameters], -0.3, likelihood.nominal)
    assert norm.getVal() < 1e-300
    assert likelihood.expected(point).bins == pytest.approx([12, 11, 12, 11])


def test_a_histogram_with_other_bins_than_its_observable_is_noticed():
    model = two_regions()
    model.workspace.var("obs_x_sr").setBinning(root().RooBinning(2, np.array([0, 0.99, 2])))
    model.data.reset()
    assert "RooFit's yield in bin 0 of channel 'sr'" in model.binned_spec()
