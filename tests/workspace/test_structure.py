"""All that reads a workspace sees the same channels, samples and constraints."""

import numpy as np
import pytest
from reference_specs import every_feature

import rooflow as rf
from rooflow._root import root


def two_bins():
    shape = rf.Shape("jes", down=[48, 51], up=[53, 54])
    top = rf.Sample([50, 52], stat=[3, 7], modifiers=[rf.Norm("lumi", 0.05), shape])
    return rf.templates({"sr": rf.Channel(observed=[61, 58], signal=[12, 11], backgrounds={"top": top})})


def test_yields_and_projection_see_the_terms_within_an_extended_sum():
    rng = np.random.default_rng(1)
    model = rf.parametric(
        "ExtendPdf::m(SUM(f[0.2,0,1]*Gaussian::peak(x[0,10],5,0.5), Uniform::flat(x)), n[1000,0,5000])",
        data=np.r_[rng.normal(5, 0.5, 200), rng.uniform(0, 10, 800)],
        poi="f",
    )
    values, (panel,) = rf.fit(model).values, rf.projection(model).panels
    flat = values["n"] * (1 - values["f"])
    assert rf.yields(model).total("flat").value == pytest.approx(flat, rel=1e-4)
    assert panel.components["flat"] == pytest.approx(flat / 10, rel=1e-4)


def test_yields_follow_a_narrow_peak_that_the_fit_moves():
    rng = np.random.default_rng(1)
    model = rf.parametric(
        "SUM(s[300,0,2000]*Gaussian::peak(x[0,100], m[50,49,51], w[0.5,1e-3,1]), b[100,0,900]*Uniform(x))",
        data=np.r_[rng.normal(50.3, 0.004, 400), rng.uniform(0, 100, 100)],
    )
    fit = rf.fit(model)
    assert fit.values["w"] < 0.01
    assert rf.yields(model, fit=fit).total("peak") == pytest.approx(
        (fit.values["s"], fit.errors["s"]), rel=1e-3
    )


def test_a_per_bin_family_is_a_name_everywhere():
    model = two_bins()
    fixed = [p.name for p in model.fixed("stat_sr").parameters if p.fixed]
    (group,) = rf.breakdown(model, {"mc": "stat_sr"}).groups
    assert (fixed, group.parameters) == (["stat_sr[0]", "stat_sr[1]"], 2)


@pytest.mark.parametrize("constraint", ["BifurGauss::c(b, b0[50], 5, 10)", "BifurGauss::c(b, 50, 5, 10)"])
@pytest.mark.parametrize(("count", "width"), [(40, 5), (60, 10)])
def test_a_two_sided_gaussian_is_a_constraint(constraint, count, width):
    model = rf.parametric("Poisson::n_pdf(n[0,inf], b[50,0,200])", data=[count], constraints=constraint)
    # Where the slopes 1 - count / b and (b - 50) / width^2 cancel.
    wanted = max(np.roots([1, width**2 - 50, -count * width**2]))
    assert rf.fit(model).values["b"] == pytest.approx(wanted, rel=1e-4)
    assert len(model.model_config.GetGlobalObservables()) == 1


@pytest.mark.parametrize("bins", [1, 3])
def test_looking_at_the_workspace_changes_nothing(bins):
    model = rf.Model(every_feature(bins))
    before = model.parameters, model.channels, model.blind_channels, model.pois, dict(model.groups)
    assert model.workspace
    assert (model.parameters, model.channels, model.blind_channels, model.pois, model.groups) == before


def test_a_simultaneous_pdf_times_a_constraint_has_its_channels_everywhere():
    workspace = root().RooWorkspace("w")
    workspace.factory("SUM::a(n[100,0,900]*Gaussian(x[0,10], m[3,0,10], 1))")
    workspace.factory("SUM::b(k[300,0,900]*Gaussian(x, 7, 1))")
    workspace.factory("PROD::top(SIMUL::both(c[A,B], A=a, B=b), Gaussian::aux(m0[3], m, 0.5))")
    model = rf.Model.from_workspace(workspace, config="top", data={"x": [3.0, 7.0], "c": ["A", "B"]})
    events = model.generate(4000, seed=1).groupby("c", observed=True)["x"]
    assert model.channels == ("A", "B")
    assert events.mean().tolist() == pytest.approx([3, 7], abs=0.15)
    assert events.size().tolist() == pytest.approx([1000, 3000], abs=110)
