"""What constraints say of themselves against scipy, and a new kind that is one class."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import stats

import rooflow as rf
from rooflow.spec import Constraint, LogNormal, Normal, Poisson


@pytest.mark.parametrize(
    ("constraint", "measured", "truth"),
    [
        (Normal(2.0, 0.5), stats.norm(3.0, 0.5), stats.norm(2.0, 0.5)),
        (Poisson(9.0, 4.0), stats.poisson(12.0), stats.gamma(10.0, scale=0.25)),
        (
            LogNormal(2.0, 1.5),
            stats.lognorm(np.log(1.5), scale=3.0),
            stats.lognorm(np.log(1.5), scale=2.0 * np.exp(np.log(1.5) ** 2)),
        ),
    ],
)
def test_draws_follow_the_distributions(constraint, measured, truth):
    rng, size = np.random.default_rng(1), 40_000
    for drawn, known in (
        (constraint.draw(np.array([3.0]), size, rng), measured),
        (constraint.draw_values(size, rng), truth),
    ):
        assert drawn.mean() == pytest.approx(known.mean(), abs=4 * known.std() / size**0.5)
        assert drawn.std() == pytest.approx(known.std(), rel=0.03)


def test_standard_deviations_of_a_count_are_quantiles_of_its_posterior():
    sigmas = np.array([-2.0, 0.0, 1.0, 3.0])
    wanted = stats.gamma(10.0, scale=0.25).ppf(stats.norm.cdf(sigmas))
    assert Poisson(9.0, 4.0).at(sigmas) == pytest.approx(wanted, rel=5e-3)


@dataclass(frozen=True)
class CorrelatedPair(Constraint):
    """Two parameters that were measured to be 0 +- 1, with a correlation."""

    correlation: float
    spans: tuple[str, str]

    def is_valid(self, value):
        return abs(self.correlation) < 1

    def alone(self, name):
        return Normal()

    def pdf(self, recipe, first, second):
        slope = recipe.constant("slope", self.correlation)
        rest = recipe.formula("rest", "@0-@1*@2", [second, slope, first])
        parts = Normal().pdf(recipe, first), Normal(0.0, (1 - self.correlation**2) ** 0.5).pdf(recipe, rest)
        return recipe.combined("PROD", "pair", list(parts))


CORRELATION, COUNTS, SHIFT = 0.8, 1e4, 100.0


def correlated_model(bins):
    def channel(name, observed, signal):
        shape = rf.Shape(name, down=[(COUNTS - SHIFT) / bins] * bins, up=[(COUNTS + SHIFT) / bins] * bins)
        background = rf.Sample([COUNTS / bins] * bins, modifiers=[shape])
        return rf.Channel([observed / bins] * bins, signal, {"bkg": background})

    channels = {"sr": channel("a", COUNTS + 500, [500 / bins] * bins), "cr": channel("b", COUNTS, None)}
    spec, pair = rf.templates(channels).spec, CorrelatedPair(CORRELATION, ("a", "b"))
    parameters = tuple(replace(p, constraint=p.constraint and pair) for p in spec.parameters)
    return rf.Model(replace(spec, parameters=parameters))


def error_of_mu(control_regions):
    # A control region measures b to SHIFT / sqrt(COUNTS) = 1, and that narrows a.
    variance_of_a = 1 - CORRELATION**2 / 2 * control_regions
    return np.sqrt(COUNTS + 500 + SHIFT**2 * variance_of_a) / 500


@pytest.mark.parametrize("bins", [1, 2])
def test_a_constraint_on_two_parameters_is_one_class(bins):
    model = correlated_model(bins)
    assert rf.fit(model).errors["mu"] == pytest.approx(error_of_mu(1), rel=2e-3)
    assert rf.fit(model.selected("sr")).errors["mu"] == pytest.approx(error_of_mu(0), rel=2e-3)
    assert rf.fit(model.renamed({"a": "c"})).errors["mu"] == pytest.approx(error_of_mu(1), rel=2e-3)
    total = rf.yields(model, fit=False).total()
    assert total.error == pytest.approx(SHIFT * np.sqrt(2 + 2 * CORRELATION), rel=1e-3)
    assert rf.Asymptotic(model).significance().expected_z == pytest.approx(1 / error_of_mu(1), rel=0.02)


def test_what_cannot_keep_a_shared_constraint_whole_is_refused(tmp_path):
    model = correlated_model(2)
    with pytest.raises(rf.ModelError, match="shares its constraint"):
        model.pruned("a")
    with pytest.raises(rf.ModelError, match="constrained together"):
        rf.combine([model, correlated_model(1)], shared="a", separate="*")
    with pytest.raises(rf.ModelError, match="CorrelatedPair"):
        rf.export(model, tmp_path / "model.json")
