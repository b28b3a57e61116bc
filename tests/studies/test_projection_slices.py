"""Bands, gaps, bins, components and slices of a projection, against closed forms."""

import json

import numpy as np
import pytest
from figure_models import efficiency, lifetime, mixing, sidebands
from root_workspaces import adopted, workspace_of
from scipy import stats

import rooflow as rf
from rooflow._root import quiet, root

NESTED = (
    "SUM::sig(f[0.7,0,1]*Gaussian::core(m[5000,5600], 5280, 8), Gaussian::tail(m, 5280, 22))",
    "SUM::model(ns[800,0,1e4]*sig, nb[2000,0,1e4]*Uniform::low(m))",
)


def generated(*strings, events, **options):
    model = rf.parametric(*strings, **options)
    return model.with_data(model.generate(events, seed=1))


def with_error(function, fit):
    """A function of the floating parameters at the fit, and its error by numpy alone."""
    best, steps = np.array([fit.values[name] for name in fit.errors]), 1e-4 * np.diag([*fit.errors.values()])

    def at(point):
        return function(**dict(zip(fit.errors, point, strict=True)))

    slopes = np.array([(at(best + step) - at(best - step)) / (2 * step.sum()) for step in steps])
    return at(best), np.sqrt(np.einsum("ix,ij,jx->x", slopes, fit.covariance, slopes))


@pytest.mark.parametrize("is_binned", [False, True])
def test_the_curve_and_its_band_go_through_the_blind_window(is_binned):
    result = rf.projection(sidebands().binned(16) if is_binned else sidebands())
    (panel,), frame = result.panels, result.to_pandas()

    def shape(slope):
        return stats.truncexpon(-80 * slope, 100, -1 / slope)

    curve = with_error(lambda n, slope: n * shape(slope).pdf(panel.x), result.fit)
    bins = with_error(lambda n, slope: n * np.diff(shape(slope).cdf(panel.edges)), result.fit)
    assert np.array([panel.curve, panel.curve_errors]) == pytest.approx(np.array(curve), rel=1e-5)
    assert pytest.approx(np.array(bins), rel=1e-5) == frame[["expected", "expected_error"]].to_numpy().T
    inside = list((frame.low >= 120) & (frame.high <= 130))
    assert any(inside)
    assert list(frame.observed.isna()) == list(frame.pull.isna()) == inside
    assert panel.window == (120, 130)
    assert None in json.loads(json.dumps(result.to_dict(), allow_nan=False))["panels"][0]["observed"]
    assert "nan" not in repr(result)


def test_templates_go_through_a_gap_with_their_components():
    workspace = workspace_of("x[0,4]")
    workspace["x"].setBins(4)
    shapes = {"rising": np.array([1.0, 2, 3, 4]), "bump": np.array([0.0, 6, 3, 1])}
    for name, counts in shapes.items():
        histogram = root().RooDataHist.from_numpy(counts, [workspace["x"]], bins=[4], ranges=[(0, 4)])
        with quiet():
            workspace.Import(root().RooHistPdf(name, "", workspace["x"], histogram))
    workspace.factory("SUM::model(a[100,0,1000]*rising, b[50,0,1000]*bump)")
    workspace["x"].setStringAttribute("rooflow.fit_range", "[[0, 2], [3, 4]]")
    data = root().RooDataHist.from_numpy(
        np.array([10.0, 50, 0, 45]), [workspace["x"]], bins=[4], ranges=[(0, 4)]
    )
    frame = rf.projection(adopted(workspace, data, "a")).to_pandas()
    assert frame.expected.to_numpy() == pytest.approx([10, 50, 45, 45], rel=1e-3)
    assert frame.bump.to_numpy() == pytest.approx([0, 30, 15, 5], rel=1e-3)
    assert list(frame.observed.isna()) == [False, False, True, False]


def test_default_bins_end_on_an_odd_window_and_given_ones_that_cut_it_are_noted():
    model = sidebands(window=(121.3, 128.9))
    (panel,) = rf.projection(model).panels
    assert {100, 121.3, 128.9, 180} <= set(panel.edges)
    assert np.diff(panel.edges).min() == pytest.approx(1)
    assert "cuts bins of 'mass'" in rf.projection(model, bins=16).notes[-1]


def test_nested_components_and_a_name_that_is_a_column():
    model = generated(*NESTED, events=2800, observables=["m"])
    result = rf.projection(model, components=["tail", "sig", "low"])
    frame, values, edges = result.to_pandas(), result.fit.values, result.panels[0].edges
    assert np.diff(edges) == pytest.approx(5)  # the events alone would ask for 10
    tail = values["ns"] * (1 - values["f"]) * np.diff(stats.norm(5280, 22).cdf(edges))
    assert frame["tail"].to_numpy() == pytest.approx(tail, abs=1e-6)
    assert (frame.sig + frame.low_component).to_numpy() == pytest.approx(frame.expected.to_numpy())
    assert list(frame.low) == list(edges[:-1])
    with pytest.raises(rf.ModelError, match="unknown component"):
        rf.projection(model, components="tale")


def test_the_chosen_function_of_a_multipdf_is_a_component():
    workspace = workspace_of("Uniform::flat(x[0,1])", "Exponential::steep(x, -5)", "index[flat,steep]")
    options = root().RooArgList(workspace["flat"], workspace["steep"])
    with quiet():
        workspace.Import(root().RooMultiPdf("choice", "", workspace["index"], options))
        workspace.factory("SUM::model(s[5,0,100]*Gaussian::peak(x, 0.5, 0.05), b[200,0,900]*choice)")
    x = stats.truncexpon(5, 0, 0.2).ppf(np.linspace(0.001, 0.999, 200))
    result = rf.projection(adopted(workspace, {"x": np.append(x, [0.5] * 9)}, "s"), components="steep")
    (panel,) = result.panels
    expected = result.fit.values["b"] * stats.truncexpon(5, 0, 0.2).pdf(panel.x)
    assert panel.components["steep"] == pytest.approx(expected)


def test_per_event_errors_in_a_range_that_follows_the_data():
    model = lifetime()
    result = rf.projection(model)
    (panel,), values = result.panels, result.fit.values
    widths = values["scale"] * model.root_model.data.to_numpy()["err"]
    each = stats.exponnorm(values["tau"] / widths[:, None], scale=widths[:, None])
    assert -4 < panel.edges[0] < panel.edges[-1] < 20
    assert panel.observed.sum() == 10_000
    assert panel.expected == pytest.approx(np.diff(each.cdf(panel.edges)).sum(axis=0), rel=1e-3, abs=1e-3)


def test_the_asymmetry_of_mixing():
    model = mixing()
    result = rf.projection(model, slices="mixing", bins=12)
    asymmetry, (mixed, unmixed) = result.asymmetry("unmixed", "mixed"), result.panels
    curve, errors = with_error(lambda dm, w, tau: (1 - 2 * w) * np.cos(dm * asymmetry.x), result.fit)
    assert asymmetry.curve == pytest.approx(curve, abs=1e-8)
    assert asymmetry.curve_errors == pytest.approx(errors, rel=1e-4)
    for place in np.flatnonzero(mixed.observed + unmixed.observed):
        one, other = int(unmixed.observed[place]), int(mixed.observed[place])
        ends = stats.binomtest(one, one + other).proportion_ci(stats.chi2.cdf(1, 1))
        assert [asymmetry.lower[place], asymmetry.upper[place]] == pytest.approx(2 * np.array(ends) - 1)
    parts = rf.projection(model, slices=["mixing", "tag"], bins=12).panels
    assert {"mixed, B0", "unmixed, B0bar"} < {panel.category for panel in parts}
    assert sum(p.expected for p in parts) == pytest.approx(rf.projection(model, bins=12).panels[0].expected)
    for states, words in {("mixed", "mixed"): "twice", ("mixed", "B0"): "unknown state"}.items():
        with pytest.raises(rf.ModelError, match=words):
            result.asymmetry(*states)
    with pytest.raises(rf.ModelError, match="unknown category"):
        rf.projection(model, slices="t")


def test_an_efficiency_along_its_conditional_observable():
    model = efficiency()
    result = rf.projection(model, slices="cut", bins=5)
    asymmetry, values = result.asymmetry("accept", "reject"), result.fit.values
    curve = with_error(lambda a, b: 2 * (a + b * asymmetry.x) - 1, result.fit)
    assert np.array([asymmetry.curve, asymmetry.curve_errors]) == pytest.approx(np.array(curve), abs=1e-7)
    x = model.root_model.data.to_numpy()["x"]
    accepted = np.histogram(x, 5, (0, 10), weights=values["a"] + values["b"] * x)[0]
    assert {p.category: p for p in result.panels}["accept"].expected == pytest.approx(accepted)


def test_slices_by_a_conditional_category():
    workspace = workspace_of(
        "expr::centre('shift*charge', shift[1,-3,3], charge[minus=-1,plus=1])",
        "Gaussian::model(x[-20,20], centre, err[0.1,3])",
    )
    rng = np.random.default_rng(1)
    signs, err = rng.choice([-1, 1], 1000, p=[0.3, 0.7]), rng.uniform(0.5, 2, 1000)
    data = {"x": rng.normal(signs, err), "err": err, "charge": np.where(signs > 0, "plus", "minus")}
    model = adopted(workspace, data, "shift", ConditionalObservables="err,charge")
    result = rf.projection(model, slices="charge", bins=[-20, -1, 0, 2, 20])
    for panel in result.panels:
        sign = 1 if panel.category == "plus" else -1
        each = stats.norm(sign * result.fit.values["shift"], err[signs == sign, None])
        assert panel.expected == pytest.approx(np.diff(each.cdf(panel.edges)).sum(axis=0), rel=1e-4)


def test_channels_are_summed_and_compared_with_weights():
    rng = np.random.default_rng(1)
    data = {"x": rng.normal(0, np.repeat([1, 1.5], 300)), "side": np.repeat(["a", "b"], 300)}
    weights = rng.uniform(0.5, 1.5, 600)
    model = rf.parametric(
        "SIMUL::model(side[a,b], a=Gaussian(x[-8,8], m[0,-2,2], 1), b=Gaussian(x, m, 1.5))",
        data=data,
        weights=weights,
    )
    result = rf.projection(model, slices=False, bins=[-8, -1, 1, 8])
    (panel,), sizes = result.panels, weights.reshape(2, -1).sum(axis=1)
    curve, errors = with_error(lambda m: sizes @ stats.norm(m, [[1], [1.5]]).pdf(panel.x), result.fit)
    assert panel.curve == pytest.approx(curve, rel=1e-3, abs=1e-3)
    assert panel.curve_errors == pytest.approx(errors, rel=1e-3, abs=1e-3)
    assert panel.observed == pytest.approx(np.histogram(data["x"], panel.edges, weights=weights)[0])
    asymmetry = rf.projection(model, slices="side", bins=[-1, 1]).asymmetry("a", "b")
    inside = np.abs(data["x"]) < 1
    signs, own = np.where(data["side"] == "a", 1, -1)[inside], weights[inside]
    mean = np.average(signs, weights=own)
    error = np.sqrt(np.sum((own * (signs - mean)) ** 2)) / own.sum()
    assert [*asymmetry.lower, *asymmetry.upper] == pytest.approx([mean - error, mean + error])


def test_a_channel_without_events_and_a_pdf_that_is_negative_in_its_gap():
    model = rf.parametric(
        "SUM::a(n[50,0,500]*Gaussian::g(x[-5,5], 0, 1), k[20,0,500]*Uniform::u(x))",
        "SUM::b(p[50,0,500]*g, q[20,0,500]*u)",
        "SIMUL::model(side[a,b], a=a, b=b)",
        data={"x": np.linspace(-3, 3, 60), "side": ["a"] * 60},
    )
    result = rf.projection(model)
    assert [panel.expected.sum() for panel in result.panels] == pytest.approx([60, 0], abs=1e-2)
    assert len(rf.plots.fit(result, log=True).axes) == 4
    ends = 0.7 * (1 - np.sqrt(np.linspace(0.01, 0.99, 200)))
    dip = rf.parametric(
        "Chebychev::p(x[0,2], {a[0,-2,2], b[0.5,-3,3]})",
        data=np.append(ends, 2 - ends),
        fit_range=[(0, 0.7), (1.3, 2)],
    )
    result = rf.projection(dip)
    (panel,) = result.panels
    assert "pdf is negative" in result.notes[-1]
    assert panel.expected[panel.fitted_widths > 0].sum() == pytest.approx(400)
    assert np.isfinite(panel.expected_errors[panel.fitted_widths > 0]).all()
