"""Likelihoods with several minima, or with no slope at their start, against Poisson terms on a grid."""

import nonlinear_campaign
import numpy as np
import pytest
from examples import both_engines
from nonlinear_models import cls
from reference_data import reference_file
from scipy import optimize, special

import rooflow as rf
from rooflow.spec.linearity import nonlinear_parameters

LEVEL_95 = 3.841459


class Coupling:
    """Counts whose means are a background plus yields times formulas of ``c``."""

    def __init__(self, observed, background, terms):
        self.observed, self.background, self.terms = np.array(observed, float), background, terms

    def model(self, folder, declared="0", lines=()):
        rates = {"s": [1.0] * len(self.observed), "b": self.background}
        rates |= {f"t{i}": yields for i, (_, _, yields) in enumerate(self.terms)}
        columns = [(b, i, name) for b in range(len(self.observed)) for i, name in enumerate(rates)]
        text = [
            "bin " + " ".join(f"b{b}" for b in range(len(self.observed))),
            "observation " + " ".join(map(str, self.observed)),
            "bin " + " ".join(f"b{b}" for b, _, _ in columns),
            "process " + " ".join(name for _, _, name in columns),
            "process " + " ".join(str(i) for _, i, _ in columns),
            "rate " + " ".join(str(rates[name][b]) for b, _, name in columns),
            f"c extArg {declared}",
            *(f"f{i} rateParam * t{i} {formula} c" for i, (formula, _, _) in enumerate(self.terms)),
            *(f"{line} lnN " + " ".join("1.0001" if c[2] == "b" else "-" for c in columns) for line in lines),
        ]
        (folder / "card.txt").write_text("\n".join(text))
        return rf.load(folder / "card.txt").with_poi("c").fixed(r=0)

    def deviance(self, grid, counts=None):
        means = self.background + sum(np.outer(function(grid), yields) for _, function, yields in self.terms)
        return 2 * special.kl_div(self.observed if counts is None else counts, means).sum(axis=1)


def eft(observed, linear, square):
    return Coupling(observed, [100.0, 40.0], [("@0", np.positive, linear), ("@0*@0", np.square, square)])


def interference(observed, signal, destructive, background):
    terms = [("@0", np.positive, signal), ("-sqrt(@0)", lambda c: -np.sqrt(c), destructive)]
    return Coupling(observed, background, terms)


def stretches(grid, is_inside):
    steps = np.diff(np.concatenate([[0], is_inside, [0]]))
    return np.column_stack([grid[steps[:-1] > 0], grid[steps[1:] < 0]])


SQUARE = Coupling([150, 70], [100.0, 40.0], [("@0*@0", np.square, [10, 6])])
UNEQUAL = eft([97, 73], [20, 4], [10, 10])
TWO_PIECES = eft([131, 55], [20, 9], [10, 5])
BOTH_SIGNS, POSITIVE = np.linspace(-6, 6, 120_001), np.linspace(0, 5.5, 110_001) ** 2


@both_engines
@pytest.mark.parametrize("declared", ["1 [0,10]", "0 [0,10]", "0"])
def test_signal_that_goes_with_a_square(tmp_path, declared, engine):
    model, deviance = SQUARE.model(tmp_path, declared), SQUARE.deviance(POSITIVE)
    assert rf.fit(model, engine=engine).values["c"] == pytest.approx(POSITIVE[deviance.argmin()], abs=1e-3)
    z = rf.Asymptotic(model, engine=engine).significance().z
    assert z == pytest.approx(np.sqrt(deviance[0] - deviance.min()), abs=2e-3)
    assert z == pytest.approx(6.323, abs=2e-3)


def test_toys_leave_a_start_without_slope(tmp_path):
    result = rf.Frequentist(SQUARE.model(tmp_path), toys=2000, workers=1).significance()
    assert result.is_bound
    assert result.null_toys.tail(1.0)[0] == pytest.approx(special.ndtr(-1), abs=0.03)


def test_a_fit_names_its_mirror_image(tmp_path):
    assert "minimum at c = -2.236" in " ".join(rf.fit(SQUARE.model(tmp_path)).notes)


@both_engines
@pytest.mark.parametrize("observed", [[160, 60], [175, 62], [188, 72], [204, 83]])
def test_interference_that_goes_with_a_root(tmp_path, observed, engine):
    source = interference(observed, [20, 30], [60, 50], [200.0, 80.0])
    deviance, runner = (
        source.deviance(POSITIVE),
        rf.Asymptotic(source.model(tmp_path, "1 [0,100]"), engine=engine),
    )
    assert runner.significance().z == pytest.approx(np.sqrt(deviance[0] - deviance.min()), abs=5e-3)


@pytest.mark.parametrize(
    ("source", "limit", "has_gap"),
    [
        (interference([204, 83], [20, 30], [60, 50], [200.0, 80.0]), 0.071, False),
        (interference([92], [10], [40], [100.0]), 18.8, None),
        (interference([102, 51], [10, 5.2], [40, 20], [100.0, 50.0]), 19.0, True),
    ],
)
def test_a_limit_is_the_last_value_that_is_not_excluded(tmp_path, source, limit, has_gap):
    deviance, asimov = source.deviance(POSITIVE), source.deviance(POSITIVE, source.background)
    statistic = np.where(POSITIVE[deviance.argmin()] < POSITIVE, deviance - deviance.min(), 0)
    result = rf.Asymptotic(source.model(tmp_path)).upper_limit()
    assert result.observed == pytest.approx(POSITIVE[cls(statistic, asimov) > 0.05].max(), rel=2e-3)
    assert result.observed == pytest.approx(limit, rel=0.03)
    assert result.expected.median == pytest.approx(POSITIVE[asimov < LEVEL_95].max(), rel=2e-3)
    assert has_gap is None or has_gap == any("excluded too" in note for note in result.notes)


@pytest.mark.slow
def test_a_toy_limit_reaches_the_far_stretch(tmp_path):
    model = interference([1020, 510], [100, 52], [400, 200], [1000.0, 500.0]).model(tmp_path)
    toys = rf.Frequentist(model, toys=1000, workers=1).upper_limit(band=False)
    assert toys.observed == pytest.approx(rf.Asymptotic(model).upper_limit().observed, rel=0.02)
    assert toys.observed > 15


@both_engines
def test_the_deeper_of_two_minima(tmp_path, engine):
    model, deviance = UNEQUAL.model(tmp_path, "0 [-10,10]"), UNEQUAL.deviance(BOTH_SIGNS)
    assert rf.fit(model, engine=engine).values["c"] == pytest.approx(BOTH_SIGNS[deviance.argmin()], abs=1e-3)
    interval = rf.ProfileLikelihood(model, engine=engine).interval(0.95)
    assert np.array(interval.pieces) == pytest.approx(
        stretches(BOTH_SIGNS, deviance < deviance.min() + LEVEL_95), abs=2e-3
    )
    assert (interval.lower, interval.upper) == pytest.approx((-2.39, -1.54), abs=0.01)


def test_a_one_sided_test_says_that_the_other_sign_fits_better(tmp_path):
    assert "fits better" in " ".join(rf.Asymptotic(UNEQUAL.model(tmp_path)).significance().notes)


def test_intervals_and_scans_have_both_pieces(tmp_path):
    model, deviance = TWO_PIECES.model(tmp_path), TWO_PIECES.deviance(BOTH_SIGNS)
    right = stretches(BOTH_SIGNS, deviance < deviance.min() + LEVEL_95)
    interval, scan = rf.ProfileLikelihood(model).interval(0.95), rf.ProfileLikelihood(model).scan()
    assert len(right) == 2
    assert np.array(interval.pieces) == pytest.approx(right, abs=2e-3)
    assert interval.lower < BOTH_SIGNS[deviance.argmin()] < interval.upper
    assert "gaps" in " ".join(interval.notes)
    assert rf.ProfileLikelihood(model).upper_limit(0.975).observed == pytest.approx(right.max(), abs=2e-3)
    assert scan.axes["c"].min() < right.min() < right.max() < scan.axes["c"].max()
    assert scan.statistic == pytest.approx(TWO_PIECES.deviance(scan.axes["c"]) - deviance.min(), abs=1e-4)
    toys = rf.Frequentist(model, toys=400, workers=1).interval(0.95)
    assert np.array(toys.pieces) == pytest.approx(right, abs=0.25)


@pytest.mark.parametrize("pulls", [0, 2, pytest.param(5, marks=pytest.mark.slow)])
@pytest.mark.parametrize("source", [UNEQUAL, TWO_PIECES])
def test_a_posterior_covers_both_minima(tmp_path, source, pulls):
    """The pulls are too small to matter, but five of them are sampled."""
    runner = rf.Bayesian(source.model(tmp_path, lines=[f"pull{i}" for i in range(pulls)]), workers=1)
    density = np.exp(-source.deviance(BOTH_SIGNS) / 2)
    posterior, cumulative = runner.posterior(), np.cumsum(density) / density.sum()
    assert (posterior.samples is not None) == (pulls == 5)
    found = np.interp(BOTH_SIGNS, posterior.edges, posterior.cumulative)
    assert np.abs(found - cumulative).max() < (0.03 if posterior.samples else 1e-3)
    ordered = np.sort(density)[::-1]
    densest = stretches(
        BOTH_SIGNS, density > ordered[np.searchsorted(np.cumsum(ordered), 0.9 * density.sum())]
    )
    assert np.array(runner.interval(0.9, shortest=True).pieces) == pytest.approx(
        densest, abs=0.12 if posterior.samples else 5e-3
    )


def test_a_posterior_with_a_cusp(tmp_path):
    source = interference([102, 51], [10, 5.2], [40, 20], [100.0, 50.0])
    mass = np.cumsum(np.exp(-source.deviance(POSITIVE) / 2) * np.gradient(POSITIVE))
    limit = rf.Bayesian(source.model(tmp_path)).upper_limit()
    assert limit.observed == pytest.approx(np.interp(0.95, mass / mass[-1], POSITIVE), rel=2e-3)


def _products(*samples):
    def sample(yields, names):
        return rf.Sample(yields, modifiers=[rf.Free(name) for name in names])

    return {f"sample{i}": sample(*each) for i, each in enumerate(samples)}


def test_a_product_of_free_factors_with_two_solutions():
    backgrounds = _products(([1000, 0, 0], "ab"), ([0, 1000, 100], "a"), ([0, 900, 30], "b"))
    means = 1000 * 6, 1000 * 1.0 + 900 * 6, 100 * 1.0 + 30 * 6
    for start in ({}, {"a": 6.0, "b": 1.0}):
        model = rf.templates({"sr": rf.Channel(means, backgrounds=backgrounds)})
        fit = rf.fit(model.fixed(start).with_poi("a", "b") if start else model)
        assert (fit.values["a"], fit.values["b"]) == pytest.approx((1, 6), rel=1e-5)


def test_models_that_are_linear_in_effect_are_not_searched():
    def searched(model):
        return nonlinear_parameters(model.binned_spec(), [p.name for p in model.parameters if not p.fixed])

    scaled = rf.Sample([5, 2], modifiers=[rf.Free("k")])
    assert searched(rf.templates({"sr": rf.Channel([9, 9], scaled, _products(([7, 7], "k")))})) == []
    assert searched(rf.load(reference_file("datacards/datacard-4-abcd.txt"))) == []


@pytest.mark.slow
def test_free_backgrounds_that_trade_places():
    """Combine 10.6.0 gives 7.7832. Its fits move one background to zero and another far up."""
    model = rf.load(reference_file("datacards/vhbb/vhbb_Zee_SR_150_250_noj_13TeV.txt"), mass=125)
    scan = rf.ProfileLikelihood(model, workers=1).scan(np.linspace(7, 8, 11))
    assert (np.diff(scan.statistic) > 0).all()
    assert np.abs(np.diff(scan.statistic, 2)).max() < 0.05
    with pytest.warns(rf.RooflowWarning, match="SF_"):
        assert rf.Asymptotic(model).upper_limit().observed == pytest.approx(7.7832, rel=5e-3)


@pytest.mark.parametrize("seed", [0, 1, 2, 3])
def test_campaign(seed):
    assert nonlinear_campaign.faults(seed) == ([], [])


@pytest.mark.slow
@pytest.mark.parametrize("seed", [360, 419, 638, 987, 1408])
def test_the_hard_models_of_the_campaign(seed):
    assert nonlinear_campaign.faults(seed) == ([], [])


def test_a_cube_has_a_limit_and_an_error_though_it_has_no_curvature(tmp_path):
    source = Coupling([50, 20], [50.0, 20.0], [("@0*@0*@0", lambda c: c**3, [10, 12])])
    model, grid = source.model(tmp_path), np.linspace(-1.1, 2, 31_001)
    deviance = source.deviance(grid)
    assert rf.Asymptotic(model).upper_limit().observed == pytest.approx(
        grid[deviance < LEVEL_95].max(), abs=1e-3
    )
    assert rf.fit(model).errors["c"] == pytest.approx(np.ptp(grid[deviance < 1]) / 2, abs=1e-3)


def test_a_top_without_slope_is_not_called_a_minimum(tmp_path):
    source = Coupling([58, 26], [50.0, 20.0], [("@0*@0", np.square, [10, 12])])
    assert rf.fit(source.model(tmp_path, "0 [0,10]")).notes == ()


@pytest.mark.parametrize(
    ("formula", "function", "best"),
    [
        ("abs(@0-1)", lambda c: np.abs(c - 1), 1),
        ("max(@0-1,2-2*@0)", lambda c: np.maximum(c - 1, 2 - 2 * c), 1),
        ("sqrt(@0*@0)", np.abs, 0),
    ],
)
def test_a_minimum_on_a_kink(tmp_path, formula, function, best):
    source = Coupling([45, 16], [50.0, 20.0], [(formula, function, [10, 12])])
    model, deviance = source.model(tmp_path, lines=["pull"]), source.deviance(BOTH_SIGNS)
    fit, inside = rf.fit(model), BOTH_SIGNS[deviance < deviance.min() + 1]
    assert fit.values["c"] == pytest.approx(best, abs=1e-5)
    assert fit.errors["c"] == pytest.approx(np.ptp(inside) / 2, abs=1e-3)
    assert rf.coverage(model, best, toys=20, workers=1).points[0].failed == 0


def test_two_free_backgrounds_of_one_shape():
    """One is fitted at zero at first, where its shape's pull has no slope. scipy finds the minimum."""
    yields = np.array([[197.9, 106.5, 219.4, 30.1], [218.0, 114.0, 227.2, 34.2]])
    slopes, observed = np.array([[90.0, -28, 17, 8], [36, 19, -22, 1]]), np.array([520, 190, 500, 66])
    backgrounds = {
        f"b{i}": rf.Sample(y, modifiers=[rf.Free(f"k{i}"), rf.Shape(f"a{i}", down=y - d, up=y + d)])
        for i, (y, d) in enumerate(zip(yields, slopes, strict=True))
    }
    model, signal = (
        rf.templates({"c": rf.Channel(observed, [30, 5, 2, 9], backgrounds)}),
        np.array([30, 5, 2, 9]),
    )
    for mu in (0, 1, 3):

        def nll(x, mu=mu):
            means = mu * signal + x[:2] @ (yields + x[2:, None] * slopes)
            return special.kl_div(observed, np.maximum(means, 1e-9)).sum() + x[2:] @ x[2:] / 2

        starts = np.random.default_rng(1).uniform([0, 0, -2, -2], 2, (12, 4))
        least = min(
            optimize.minimize(nll, x, bounds=[(0, None)] * 2 + [(None, None)] * 2).fun for x in starts
        )
        assert rf.fit(model, fixed={"mu": mu}).nll == pytest.approx(least, abs=1e-4)


def test_figures_shade_every_piece(tmp_path):
    runner = rf.ProfileLikelihood(TWO_PIECES.model(tmp_path))
    ax = rf.plots.scan(runner.scan(), runner.interval(0.95))
    assert len(ax.patches) == 2
    assert "] and [" in ax.get_legend().get_texts()[0].get_text()
