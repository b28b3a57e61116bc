"""An earlier fit as a constraint, and constraints whose measured values need no name."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

import rooflow as rf
from rooflow.engines.selection import select_engine
from rooflow.errors import ModelError
from rooflow.results.covariance import Dense

PEAK = "Gaussian::peak(x[-20,20], mean[0,-9,9], width[2,0.1,5])"
EVENTS = np.random.default_rng(1).normal(1.2, 0.8, 60)
COVARIANCE = np.array([[0.01, 0.006], [0.006, 0.008]])
COUNT = "Poisson::count(n[0,inf], sum(s[10,0,100], b[50,1,200]))"


@pytest.fixture(scope="module")
def earlier():
    errors = dict(zip(("width", "mean"), np.sqrt(np.diag(COVARIANCE)), strict=True))
    fit = rf.fit(rf.parametric(PEAK, data=EVENTS))
    return replace(fit, values={"mean": 1.0, "width": 1.1}, errors=errors, covariance_parts=Dense(COVARIANCE))


def minimum(*terms):
    def nll(p):
        return -stats.norm.logpdf(EVENTS, *p).sum() - sum(term(*p) for term in terms)

    return optimize.minimize(nll, [1, 1], tol=1e-7, method="Nelder-Mead").x


def correlated(mean, width):
    return stats.multivariate_normal([1.1, 1.0], COVARIANCE).logpdf([width, mean])


def fitted(model):
    values = rf.fit(model).values
    return pytest.approx([values["mean"], values["width"]], abs=2e-4)


def test_a_fit_is_a_multivariate_gaussian_that_survives_files_and_edits(earlier, tmp_path):
    model = rf.parametric(PEAK, data=EVENTS[:5], constraints=earlier)
    assert {each.name: each.value for each in model.parameters} == {"mean": 1.0, "width": 1.1}
    model.with_data(EVENTS).save(tmp_path / "model.root")
    loaded = rf.load(tmp_path / "model.root")
    assert set(loaded.root_model.structure.global_observables) == {"mean_observed", "width_observed"}
    assert minimum(correlated) == fitted(loaded)
    held = optimize.minimize_scalar(
        lambda w: -stats.norm.logpdf(EVENTS, 1.1, w).sum() - correlated(1.1, w), bounds=(0.5, 2)
    )
    assert [1.1, held.x] == fitted(loaded.fixed(mean=1.1))


def test_fits_stand_in_a_list_with_other_constraints(earlier):
    listed = [earlier.subset("mean"), {"width": (0.9, 0.1)}, "Gaussian(mean, 1.3, 0.2)"]
    expected = minimum(
        lambda m, _: stats.norm.logpdf(m, [1.0, 1.3], [0.008**0.5, 0.2]).sum(),
        lambda _, w: stats.norm.logpdf(w, 0.9, 0.1),
    )
    assert expected == fitted(rf.parametric(PEAK, data=EVENTS, constraints=listed))


@pytest.mark.parametrize("size", [1e-2, 1e-5])
def test_a_precise_fit_keeps_its_errors(earlier, size):
    precise = replace(earlier, covariance_parts=Dense(COVARIANCE * size**2))
    fit = rf.fit(rf.parametric(PEAK, data=EVENTS, constraints=precise)).subset("width", "mean")
    assert fit.covariance / size**2 == pytest.approx(COVARIANCE, rel=0.01)


def test_toys_draw_the_measured_values(earlier):
    engine, _ = select_engine(rf.parametric(PEAK, data=EVENTS[:3], constraints=earlier), "newton")
    term = engine.likelihood.factors.constraints[0]
    draw, rng = term.sampler(), np.random.default_rng(1)
    drawn = np.array([draw(rng) for _ in range(4000)])
    assert drawn.mean(axis=0) == pytest.approx([1.1, 1.0], abs=0.006)
    assert np.cov(drawn.T) == pytest.approx(COVARIANCE, rel=0.1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"covariance_parts": Dense(COVARIANCE * np.nan)}, "no finite errors"),
        ({"at_bound": ("width",)}, "'width' at its bound"),
        ({"has_stand_ins": True}, "stand-ins"),
        ({"hidden": ("mean",)}, "hides the value of 'mean'"),
        ({"converged": False}, "did not converge"),
        ({"values": {"mean": 10, "width": 1}}, "cannot reach"),
        ({"values": {"mean": 1, "n": 1}, "errors": {"mean": 1, "n": 1}}, "'n'.*subset"),
    ],
)
def test_a_fit_that_no_gaussian_describes_is_refused(earlier, changes, message):
    with pytest.raises(ModelError, match=message):
        rf.parametric(PEAK, constraints=replace(earlier, **changes))


@pytest.mark.parametrize("shape", ["101", "k[101]", "sum(k[100], 1)"])
def test_a_gamma_constraint_is_a_poisson_count(shape):
    model = rf.parametric(COUNT, data=[72], poi="s", constraints=f"Gamma(b, {shape}, 0.5, 0)")
    assert [node.getVal() for node in model.root_model.structure.global_observables.values()] == [100]
    assert rf.Asymptotic(model).significance().z == pytest.approx(
        rf.Asymptotic(rf.on_off(on=72, off=100, tau=2)).significance().z, abs=1e-4
    )


@pytest.mark.parametrize("reading", ["50", "seen[50]"])
def test_a_reading_with_a_gamma_distribution(reading):
    model = rf.parametric(COUNT, data=[72], poi="s", constraints=f"Gamma({reading}, b, 1, 0)")
    best = optimize.minimize_scalar(lambda b: -stats.gamma.logpdf(50, b), bounds=(1, 200)).x
    assert [node.getVal() for node in model.root_model.structure.global_observables.values()] == [50]
    assert rf.fit(model).values["b"] == pytest.approx(best, abs=0.01)
