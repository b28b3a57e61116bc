"""Pdfs that change from event to event, where RooFit's arrays cannot be trusted."""

import numpy as np
import pytest
import ROOT
from scipy import optimize, stats

import rooflow as rf

MIXING = (
    "BMixDecay::d(t[0,30], mix[m=-1,u=1], tag[b=1,a=-1], 1.5, dm[0.5,0.1,1], {}, 0, "
    "TruthModel(t), SingleSided)"
)


def least(nll, low, high):
    return optimize.minimize_scalar(nll, bounds=(low, high), options={"xatol": 1e-9}).x


@pytest.fixture(scope="module")
def smeared():
    rng = np.random.default_rng(1)
    error = rng.uniform(0.1, 0.5, 1000)
    return {"t": rng.exponential(1.5, 1000) + rng.normal(0, error), "error": error}


def test_each_event_has_its_own_chance_of_the_fit_range(smeared):
    t, error = (smeared[name][smeared["t"] > 0.3] for name in ("t", "error"))

    def chances(tau, low):
        return np.diff(stats.exponnorm(tau / error, 0, error).cdf([[low], [25]]), axis=0)[0]

    tau = least(
        lambda x: -(stats.exponnorm(x / error, 0, error).logpdf(t) - np.log(chances(x, 0.3))).sum(), 1, 2
    )
    decay = "Decay(t[-3,25], tau[1,0.3,4], GaussModel(t, 0, 1, error[0.1,0.5]), SingleSided)"
    model = rf.parametric(f"ExtendPdf({decay}, n[900,0,9000])", data=smeared, conditional="error")
    fit = rf.fit(ranged := model.with_fit_range({"t": (0.3, 25)}))
    whole = (chances(tau, -3) / chances(tau, 0.3)).sum()
    assert (fit.values["tau"], fit.values["n"]) == pytest.approx((tau, whole), rel=1e-5)
    assert rf.projection(ranged, fit=fit).to_pandas()["expected"].sum() == pytest.approx(len(t), rel=1e-3)


def test_a_prompt_peak_with_a_fit_range(smeared):
    strings = (
        "GaussModel::prompt(t[-3,25], 0, 1, error[0.1,0.5])",
        "Decay::d(t, tau[1,0.3,4], prompt, SingleSided)",
    )
    model = rf.parametric(*strings, "SUM(f[0.9]*d, prompt)", data=smeared, conditional="error")
    almost_whole = rf.fit(model.with_fit_range({"t": (-2.9, 24.9)}))
    assert almost_whole.values["tau"] == pytest.approx(rf.fit(model).values["tau"], rel=1e-4)


@pytest.fixture(scope="module")
def tagged():
    rng = np.random.default_rng(2)
    t, eta = rng.exponential(1.5, 1500), rng.uniform(0.02, 0.45, 1500)
    mix = np.where(2 * rng.random(1500) < 1 + (1 - 2 * eta) * np.cos(0.5 * t), 1, -1)
    return {"t": t, "eta": eta, "mix": mix, "tag": rng.choice([-1, 1], 1500)}


def frequency(tagged, eta):
    return least(
        lambda dm: -np.log(1 + tagged["mix"] * (1 - 2 * eta) * np.cos(dm * tagged["t"])).sum(), 0.3, 0.7
    )


def test_each_event_has_its_own_mistag(tagged):
    model = rf.parametric(MIXING.format("eta[0,0.5]"), data=tagged, conditional="eta")
    assert rf.fit(model).values["dm"] == pytest.approx(frequency(tagged, tagged["eta"]), rel=1e-4)


def test_mixing_with_an_acceptance(tagged):
    model = rf.parametric(MIXING.format(0.2), "EffProd(d, expr('t / (0.3 + t)'))", data=tagged)
    assert rf.fit(model).values["dm"] == pytest.approx(frequency(tagged, 0.2), rel=1e-4)


def test_bins_are_not_fitted_at_their_centres(tagged):
    with pytest.raises(rf.ModelError, match="cannot be integrated over bins"):
        rf.fit(rf.parametric(MIXING.format(0.2), data=tagged).binned(15))


def test_a_resolution_too_narrow_to_convolve_is_refused():
    with pytest.raises(rf.ModelError, match="TruthModel"):
        rf.parametric("Decay(t[0,10], tau[1,0.3,4], GaussModel(t, 0, 1e-7), SingleSided)")


def test_a_multivariate_gaussian_is_normalised_over_its_ranges():
    covariance = [[1, 0.6], [0.6, 2]]
    points = stats.multivariate_normal([0, 0], covariance).rvs(1000, random_state=1)
    points = points[(points[:, 0] > -1) & (np.abs(points) < 3).all(axis=1)]

    def nll(mean):
        normal = stats.multivariate_normal([mean, 0], covariance)
        return len(points) * np.log(normal.cdf([3, 3], lower_limit=[-1, -3])) - normal.logpdf(points).sum()

    text = "MultiVarGaussian({x[-1,3], y[-3,3]}, {mean[0,-1,1], zero[0]}, {{1, 0.6}, {0.6, 2}})"
    fit = rf.fit(rf.parametric(text, data=dict(zip("xy", points.T, strict=True))))
    assert fit.values["mean"] == pytest.approx(least(nll, -1, 1), abs=1e-3)


def test_a_range_that_starts_at_another_observable():
    rng = np.random.default_rng(3)
    start = rng.uniform(0, 2, 2000)
    t = start + stats.truncexpon(5 - start).rvs(random_state=rng)
    workspace = ROOT.RooWorkspace("w")
    for text in ("t[0,5]", "start[0,0,5]", "Exponential::model(t, slope[-1.5,-10,-0.1])"):
        workspace.factory(text)
    observables = [workspace["t"], workspace["start"]]
    workspace.Import(rf.to_dataset({"t": t, "start": start}, observables, name="obsData"))
    workspace["t"].setRange(workspace["start"], ROOT.RooFit.RooConst(5))
    config = ROOT.RooStats.ModelConfig("ModelConfig", workspace)
    config.SetPdf("model")
    config.SetObservables("t,start")
    config.SetParametersOfInterest("slope")
    workspace.Import(config)
    slope = least(lambda k: -(k * t - np.log((np.exp(5 * k) - np.exp(k * start)) / k)).sum(), -3, -0.2)
    assert rf.fit(rf.Model.from_workspace(workspace)).values["slope"] == pytest.approx(slope, rel=1e-4)
