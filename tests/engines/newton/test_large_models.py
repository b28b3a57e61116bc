"""Models that are large enough for sparse Hessians, factored covariances and reused factorisations."""

import numpy as np
import pytest
from scipy.optimize import minimize

import rooflow as rf
from rooflow.errors import ModelError

CHANNELS, BINS, NUISANCES = 20, 24, 420


class Combination:
    """Each nuisance scales one of two backgrounds in three channels, and each bin has a Gaussian factor."""

    def __init__(self):
        rng = np.random.default_rng(3)
        self.yields = rng.uniform(20, 200, (CHANNELS, 2, BINS))
        self.signal = rng.uniform(0, 5, (CHANNELS, BINS))
        self.counts = rng.poisson(self.yields.sum(axis=1) + self.signal)
        self.logs = np.zeros((NUISANCES, CHANNELS, 2))
        for own in self.logs:
            own.flat[rng.choice(own.size, 3, replace=False)] = rng.uniform(0.01, 0.05, 3)
        self.widths = np.hypot.reduce(0.05 * self.yields, axis=1) / self.yields.sum(axis=1)

    def model(self, *extra):
        def background(channel, sample):
            logs, own = self.logs[:, channel, sample], self.yields[channel, sample]
            norms = [
                rf.Norm(f"n{n}", down=np.exp(-logs[n]), up=np.exp(logs[n])) for n in np.flatnonzero(logs)
            ]
            return rf.Sample(
                own, stat=0.05 * own, modifiers=[*norms, *(extra if channel == sample == 0 else ())]
            )

        return rf.templates(
            {
                f"c{c}": rf.Channel(
                    self.counts[c], self.signal[c], {f"b{s}": background(c, s) for s in range(2)}
                )
                for c in range(CHANNELS)
            }
        )

    @property
    def names(self):
        per_bin = [f"stat_c{c}[{b}]" for c in range(CHANNELS) for b in range(BINS)]
        return ["mu", *(f"n{n}" for n in range(NUISANCES)), *per_bin]

    def samples(self, point):
        pulls, factors = point[1 : 1 + NUISANCES], point[1 + NUISANCES :].reshape(CHANNELS, 1, BINS)
        return self.yields * np.exp(np.tensordot(pulls, self.logs, 1))[:, :, None] * factors

    def nll_and_gradient(self, point):
        pulls, factors = point[1 : 1 + NUISANCES], point[1 + NUISANCES :].reshape(CHANNELS, BINS)
        samples = self.samples(point)
        means = samples.sum(axis=1) + point[0] * self.signal
        slopes, offsets = 1 - self.counts / means, (factors - 1) / self.widths
        nll = (means - self.counts * (1 + np.log(means / self.counts))).sum() + (
            pulls @ pulls + (offsets**2).sum()
        ) / 2
        by_pulls = np.tensordot(self.logs, (samples * slopes[:, None]).sum(axis=2), 2) + pulls
        by_factors = slopes * samples.sum(axis=1) / factors + offsets / self.widths
        return nll, np.concatenate([[(slopes * self.signal).sum()], by_pulls, by_factors.ravel()])

    def minimum(self, mu=None):
        start = np.concatenate([[1.0 if mu is None else mu], np.zeros(NUISANCES), np.ones(CHANNELS * BINS)])
        bounds = [(mu, mu)] + [(None, None)] * NUISANCES + [(0.5, 2)] * (CHANNELS * BINS)
        options = {"ftol": 1e-15, "gtol": 1e-7, "maxiter": 5000, "maxcor": 40}
        return minimize(self.nll_and_gradient, start, jac=True, bounds=bounds, options=options)

    def covariance(self, point):
        steps = 1e-5 * np.eye(len(point))
        rows = [self.nll_and_gradient(point + s)[1] - self.nll_and_gradient(point - s)[1] for s in steps]
        return np.linalg.inv(np.array(rows) / 2e-5)


@pytest.fixture(scope="module")
def by_hand():
    combination = Combination()
    best = combination.minimum()
    return combination, best, combination.covariance(best.x)


def test_a_fit_with_its_whole_covariance(by_hand):
    combination, best, covariance = by_hand
    fit, errors = rf.fit(combination.model()), np.sqrt(covariance.diagonal())
    assert fit.nll == pytest.approx(best.fun, abs=1e-4)
    assert [fit.errors[name] for name in combination.names] == pytest.approx(errors, rel=1e-3)
    found = fit.subset(*combination.names).covariance
    assert np.abs((found - covariance) / np.outer(errors, errors)).max() < 1e-3


def test_the_error_of_a_derived_number(by_hand):
    combination, _, covariance = by_hand
    slopes = np.zeros(len(covariance))
    slopes[[0, 8, -1]] = 2, -1, 3
    derived = rf.fit(combination.model()).derived(f"2*mu - n7 + 3*{combination.names[-1]}")
    assert derived.error == pytest.approx(np.sqrt(slopes @ covariance @ slopes), rel=1e-3)


def test_a_scan_whose_fits_share_a_factorisation(by_hand):
    combination, best, _ = by_hand
    scan = rf.ProfileLikelihood(combination.model()).scan([0.0, 2.0, 6.0])
    assert scan.statistic == pytest.approx(
        [2 * (combination.minimum(mu).fun - best.fun) for mu in (0, 2, 6)], abs=1e-3
    )


def test_errors_of_yields(by_hand):
    combination, best, covariance = by_hand
    result = rf.yields(combination.model())

    def total(point):
        return combination.samples(point)[3:5, 1].sum()

    slopes = np.array([total(best.x + s) - total(best.x - s) for s in 1e-5 * np.eye(len(best.x))]) / 2e-5
    expected = total(best.x), np.sqrt(slopes @ covariance @ slopes)
    assert tuple(result.total("b1", ["c3", "c4"])) == pytest.approx(expected, rel=1e-3)


def test_a_formula_and_free_factors_on_bins_beside_the_statistical_ones(by_hand, monkeypatch):
    model = by_hand[0].model(rf.Factor("1 + 0.1*c", c=(0, -5, 5)), rf.Free("k", per_bin=True)).fixed("k[0]")
    sparse = rf.fit(model)
    monkeypatch.setattr("rooflow.engines.newton.engine._MANY_PARAMETERS", 10**6)
    dense = rf.fit(model)
    errors = np.array(list(dense.errors.values()))
    assert np.abs((sparse.covariance - dense.covariance) / np.outer(errors, errors)).max() < 1e-6


def test_factors_that_the_data_cannot_tell_apart_leave_the_other_errors(by_hand):
    with pytest.warns(rf.RooflowWarning, match="do not determine 'a', 'b'"):
        twice = rf.fit(by_hand[0].model(rf.Free("a"), rf.Free("b")))
    once = rf.fit(by_hand[0].model(rf.Free("a")))
    assert twice.errors["mu"] == pytest.approx(once.errors["mu"], rel=1e-3)


def one_sample_with(nuisances):
    sample = rf.Sample([50, 40], modifiers=[rf.Norm(f"n{n}", 0.001) for n in range(nuisances)])
    return rf.templates({"sr": rf.Channel([55, 45], [5, 5], {"b": sample})})


@pytest.mark.slow
def test_a_model_of_thousands_of_nuisances_is_saved_and_opened(tmp_path):
    model = one_sample_with(4000)
    model.save(tmp_path / "model.root")
    opened = rf.load(tmp_path / "model.root")
    assert rf.Asymptotic(opened).significance().z == pytest.approx(rf.Asymptotic(model).significance().z)


def test_too_large_a_workspace_is_refused(tmp_path):
    bins = np.ones(61_000)
    model = rf.templates({"sr": rf.Channel(bins, bins, {"b": rf.Sample(bins, stat=0.1 * bins)})})
    with pytest.raises(ModelError, match="more than the limit of 60000"):
        model.save(tmp_path / "model.root")


def test_too_many_shared_parameters_are_refused():
    with pytest.raises(ModelError, match="more than the limit of 10000"):
        rf.fit(one_sample_with(10_001))
