import numpy as np
import pytest
from reference_data import WORKSPACES
from scipy import stats

import rooflow as rf


def with_events(*strings, events, **options):
    model = rf.parametric(*strings, **options)
    return model.with_data(model.generate(events, seed=1))


def test_a_peak_and_its_components():
    result = rf.projection(rf.load(WORKSPACES / "mass_peak.yaml"), bins=11)
    (panel,), values = result.panels, result.fit.values
    peak = stats.norm(125, values["resolution"])
    rest = stats.truncexpon(-55 * values["slope"], 105, -1 / values["slope"])
    expected = 40 * values["mu"] * peak.cdf(panel.edges) + values["n_continuum"] * rest.cdf(panel.edges)
    assert panel.expected == pytest.approx(np.diff(expected), rel=1e-6)
    assert panel.components["peak"] == pytest.approx(40 * values["mu"] * peak.pdf(panel.x), abs=1e-6)
    assert panel.components["continuum"] == pytest.approx(values["n_continuum"] * rest.pdf(panel.x))
    masses = np.loadtxt(WORKSPACES / "mass_peak.csv", skiprows=1)
    assert list(panel.observed) == list(np.histogram(masses, 11, (105, 160))[0])
    logs = stats.poisson.logpmf(panel.observed, [panel.observed, panel.expected])
    assert result.to_pandas().pull.to_numpy() ** 2 == pytest.approx(2 * (logs[0] - logs[1]))


def test_a_narrow_peak_is_resolved_within_a_fit_range():
    strings = "SUM::model(f[0.3,0,1]*Gaussian::peak(x[0,100], 41, 0.02), Uniform::flat(x))"
    result = rf.projection(with_events(strings, events=500, observables=["x"], fit_range=(20, 60)), bins=2)
    (panel,), f = result.panels, result.fit.values["f"]
    shares = np.array([0.2 * (1 - f), 0.2 * (1 - f) + f])
    assert list(panel.edges) == [20, 40, 60]
    assert panel.expected == pytest.approx(panel.observed.sum() * shares / shares.sum(), rel=1e-5)
    assert list(panel.components) == ["peak", "flat"]


def test_other_observables_are_summed_over():
    strings = "PROD::model(Gaussian(x[-5,5], m[0,-2,2], 1), Exponential(y[0,4], -1))"
    result = rf.projection(with_events(strings, events=300, observables=["x", "y"]), bins={"y": [0, 1, 4]})
    x, y = result.panels
    assert x.curve == pytest.approx(300 * stats.norm.pdf(x.x, result.fit.values["m"]), rel=1e-4)
    assert y.expected == pytest.approx(300 * np.diff(stats.truncexpon(4).cdf([0, 1, 4])), rel=1e-5)


def test_categories_and_binned_data():
    model = with_events(
        "ExtendPdf::a(Gaussian(x[-5,5], m[0,-2,2], 1), na[100,0,1000])",
        "ExtendPdf::b(Gaussian(x, m, 2), nb[300,0,1000])",
        "SIMUL::model(tag[barrel,endcap], barrel=a, endcap=b)",
        events=400,
        observables=["x", "tag"],
    ).binned(5)
    result = rf.projection(model)
    assert [panel.category for panel in result.panels] == ["barrel", "endcap"]
    table = rf.goodness_of_fit(model, toys=10, workers=1).to_pandas()
    assert result.to_pandas().expected.to_numpy() == pytest.approx(table.expected.to_numpy(), rel=1e-5)


def test_equal_weights_leave_the_pulls_unchanged():
    events = {"x": np.random.default_rng(1).normal(size=200)}
    plain, weighted = (
        rf.projection(rf.parametric("Gaussian::g(x[-5,5], m[0,-2,2], 1)", data=events, weights=w)).panels[0]
        for w in (None, np.full(200, 0.1))
    )
    assert weighted.variances == pytest.approx(0.01 * plain.observed)
    assert weighted.pulls == pytest.approx(plain.pulls, abs=0.01)


def test_refusals():
    model = rf.load(WORKSPACES / "mass_peak.yaml")
    fit, counting = rf.fit(model), rf.on_off(on=57, off=447, tau=10)
    for bins in (0, 10**9, [120], [130, 120], [0, 120], "many", {"mas": 3}):
        with pytest.raises(rf.ModelError, match=r"bins|unknown observable"):
            rf.projection(model, bins=bins, fit=fit)
    with pytest.raises(rf.ModelError, match="not a fit of this model"):
        rf.projection(model, fit=rf.fit(counting))
    with pytest.raises(rf.ModelError, match="single counts"):
        rf.projection(counting)
