"""Parametric models through the runners, against likelihoods written out with scipy."""

import numpy as np
import pytest
from reference_data import PROJECT
from scipy import integrate, optimize, stats

import rooflow as rf
from rooflow._root import root

MASSES = np.loadtxt(PROJECT / "workspaces/mass_peak.csv", skiprows=1)
WIDE_PEAK = "Gaussian::peak(x[-50,50], mean[0,-5,5], 2)"


def minimum(nll, start):
    return optimize.minimize(nll, start, method="Nelder-Mead", options={"xatol": 1e-6, "fatol": 1e-9})


def peak_nll(mu, resolution, slope, continuum):
    falling = slope * np.exp(slope * (MASSES - 105)) / np.expm1(slope * 55)
    rate = 40 * mu * stats.norm.pdf(MASSES, 125, resolution) + continuum * falling
    return 40 * mu + continuum - np.log(rate).sum() + ((resolution - 1.7) / 0.2) ** 2 / 2


def test_extended_mass_peak():
    def profile(mu):
        return minimum(lambda others: peak_nll(mu, *others), [1.7, -0.03, 450]).fun

    model = rf.load(PROJECT / "workspaces/mass_peak.yaml")
    best = minimum(lambda point: peak_nll(*point), [1, 1.7, -0.03, 450])
    values = rf.fit(model).values
    found = [values[name] for name in ("mu", "resolution", "slope", "n_continuum")]
    assert found == pytest.approx(best.x, rel=2e-3)
    assert rf.Asymptotic(model).significance().z == pytest.approx(
        (2 * (profile(0) - best.fun)) ** 0.5, rel=1e-3
    )
    interval = rf.ProfileLikelihood(model).interval()
    assert [profile(interval.lower), profile(interval.upper)] == pytest.approx([best.fun + 0.5] * 2, abs=3e-3)


def test_double_exponential_is_integrated_over_bins():
    pdf = rf.formula("dbexp(x,a,b,c)", x=(0, 20), a=(0.4, 0, 1), b=(3, 0.01, 20), c=(9, 0.01, 20))
    counts = [109, 70, 48, 33, 33, 18, 16, 16, 17, 8, 8, 9, 5, 6, 4]
    events = np.repeat((np.arange(15) + 0.5) * 20 / 15, counts)
    values = rf.fit(rf.parametric(pdf, data=events, macros=PROJECT / "macros/models.cc").binned(15)).values
    assert [values[name] for name in "abc"] == pytest.approx([0.2666, 1.7508, 7.7582], rel=3e-3)


def test_simultaneous_fit_is_a_weighted_mean():
    both = "SIMUL::both(tag[a,b], a=peak, b=Gaussian(x, mean, 1))"
    data = {"x": [0.5, 1, -1], "tag": ["a", "b", "a"]}
    result = rf.fit(rf.parametric(WIDE_PEAK, both, data=data, constraints={"mean": (1, 0.5)}))
    mean, precision = np.average([0.5, 1, -1, 1], weights=[0.25, 1, 0.25, 4], returned=True)
    assert (result.values["mean"], result.errors["mean"]) == pytest.approx((mean, precision**-0.5), rel=2e-3)


def test_fit_range():
    x = np.random.default_rng(1).normal(1, 2, 300)
    inside = x[(x > 0) & (x < 4)]
    best = minimum(lambda m: -stats.truncnorm.logpdf(inside, -m / 2, (4 - m) / 2, m, 2).sum(), [1])
    result = rf.fit(rf.parametric(WIDE_PEAK, data=x, fit_range=(0, 4)))
    assert result.values["mean"] == pytest.approx(best.x[0], abs=2e-3)


def test_errors_do_not_depend_on_the_scale_of_the_weights():
    x = np.random.default_rng(1).normal(1, 2, 1000)
    result = rf.fit(rf.parametric(WIDE_PEAK, data=x, weights=np.full(1000, 0.01)))
    assert result.values["mean"] == pytest.approx(x.mean(), abs=2e-3)
    assert result.errors["mean"] == pytest.approx(x.std() / 1000**0.5, rel=0.03)


def test_expected_significance_of_a_narrow_peak():
    def integrand(x):
        signal = 20 * stats.norm.pdf(x, 50, 0.1)
        return 2 * ((signal + 10) * np.log1p(signal / 10) - signal)

    model = rf.parametric("SUM(mu[1,0,9]*20*Gaussian(x[0,100], 50, 0.1), 1000*Uniform(x))")
    runner = rf.Asymptotic(model.with_data(model.generate(seed=1)))
    assert runner.significance().expected_z == pytest.approx(
        integrate.quad(integrand, 49, 51)[0] ** 0.5, rel=3e-3
    )


def test_on_off_in_factory_strings():
    on = "Poisson::on(n[0,60], sum(s[15,0,100], b[50,0,100]))"
    model = rf.parametric(on, data=[57], poi="s", constraints="Poisson(447, prod(10, b))")
    assert rf.Asymptotic(model).significance().z == pytest.approx(1.675026, rel=1e-3)
    assert rf.Bayesian(model).upper_limit().observed == pytest.approx(26.86, rel=2e-3)


def test_two_simple_hypotheses():
    readings = "Gaussian::g1(d1[0,50], rho[2.6,2,3], 0.5)", "Gaussian::g2(d2[0,50], rho, 0.2)"
    model = rf.parametric(*readings, "PROD::model(g1, g2)", data={"d1": [2.69947], "d2": [2.11305]})
    result = rf.Frequentist(model, toys=2000, seed=1, workers=1).test(null={"rho": 2.6}, alt={"rho": 2.2})
    assert result.p_value == pytest.approx(0.01438, abs=3 * (0.01438 / 2000) ** 0.5)
    assert result.power(0.05) == pytest.approx(0.6947, abs=0.05)


def test_a_saved_binned_model_keeps_its_macro_and_fit_range(tmp_path):
    pdf = rf.formula("peak_on_decay(x,mu,5,0.5,c)", x=(0, 20), mu=(0.2, 0, 1), c=(9, 0.1, 50))
    model = rf.parametric(pdf, macros=PROJECT / "macros/models.cc", fit_range=(2, 12))
    model = model.with_data(model.generate(2000, seed=1)).binned(20)
    model.workspace.writeToFile(str(tmp_path / "model.root"))
    with root().TFile(str(tmp_path / "model.root")) as file:
        loaded = rf.Model.from_workspace(file["w"])
    assert rf.fit(loaded).values == pytest.approx(rf.fit(model).values, rel=1e-6)
    assert rf.fit(loaded).values["mu"] == pytest.approx(0.2, abs=0.04)
