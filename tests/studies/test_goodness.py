import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference_data import WORKSPACES
from scipy import optimize, stats

import rooflow as rf
from rooflow.cli import main

both_engines = pytest.mark.parametrize("engine", ["newton", "roostats"])


def deviance(observed, expected):
    return 2 * np.sum(stats.poisson.logpmf(observed, observed) - stats.poisson.logpmf(observed, expected))


@both_engines
def test_equal_bins_match_scipy(engine):
    observed = [31, 18, 25, 40]
    result = rf.goodness_of_fit(rf.counting(observed=observed, signal=[1, 1, 1, 1]), engine=engine)
    pearson, ratio = stats.chisquare(observed), stats.power_divergence(observed, lambda_=0)
    assert (result.ndf, result.toys, result.engine) == (3, None, engine)
    assert (result.pearson, result.pearson_p_value) == pytest.approx(tuple(pearson), rel=1e-3)
    assert (result.deviance, result.deviance_p_value) == pytest.approx(tuple(ratio), rel=1e-5)
    table = result.to_pandas()
    assert list(table.observed) == observed
    assert table.expected.to_numpy() == pytest.approx(28.5, rel=1e-3)
    assert list(np.sign(table.pull)) == [1, -1, -1, 1]


@both_engines
@pytest.mark.parametrize(
    ("constraint", "term"),
    [
        ("poisson", lambda b: deviance(100, 2 * b)),
        ("normal", lambda b: ((b - 50) / 5) ** 2),
        ("lognormal", lambda b: (np.log(b / 50) / np.log(1.1)) ** 2),
    ],
)
def test_deviance_includes_the_constraint(engine, constraint, term):
    model = rf.counting(observed=72, signal=10, backgrounds={"b": (50, 5)}, constraint=constraint)
    result = rf.goodness_of_fit(model, fixed={"mu": 0}, engine=engine)
    best = optimize.minimize_scalar(lambda b: deviance(72, b) + term(b), bounds=(40, 80))
    assert result.ndf == 1
    assert result.deviance == pytest.approx(best.fun, rel=1e-5)
    pulled = result.to_pandas(constraints=True)
    assert list(pulled.parameter) == ["b"]
    assert pulled.deviance.item() == pytest.approx(term(best.x), rel=2e-3)
    assert pulled.pearson.sum() + result.to_pandas().pearson.sum() == pytest.approx(result.pearson)


@both_engines
def test_a_held_parameter_takes_its_constraint_with_it(engine):
    model = rf.counting(observed=72, signal=10, backgrounds={"b": (50, 5)})
    result = rf.goodness_of_fit(model, fixed={"mu": 0, "b": 60}, engine=engine)
    assert (result.ndf, result.deviance) == (1, pytest.approx(deviance(72, 60)))


def test_engines_agree_on_templates():
    model = rf.load(WORKSPACES / "two_regions.yaml")
    newton, roostats = (rf.goodness_of_fit(model, engine=engine) for engine in ("newton", "roostats"))
    assert newton.ndf == roostats.ndf == 5 - 2
    assert newton.deviance == pytest.approx(2 * rf.fit(model).nll)
    assert (roostats.deviance, roostats.pearson) == pytest.approx((newton.deviance, newton.pearson), rel=3e-3)
    columns = ["channel", "bin", "observed"]
    assert roostats.to_pandas()[columns].equals(newton.to_pandas()[columns])


def test_toys_follow_the_chi_square_at_high_counts():
    result = rf.goodness_of_fit(rf.load(WORKSPACES / "two_regions.yaml").with_range("mu"), toys=2000)
    for toys in (result.pearson_toys, result.deviance_toys):
        assert stats.kstest(np.repeat(toys.values, toys.counts), stats.chi2(result.ndf).cdf).pvalue > 0.01


@pytest.mark.parametrize(("engine", "toys"), [("newton", None), ("roostats", 300)])
def test_low_counts_take_toys_that_match_enumeration(engine, toys):
    result = rf.goodness_of_fit(
        rf.counting(observed=[3, 0], signal=[1, 1]), engine=engine, toys=toys, workers=1
    )
    a, b = np.meshgrid(np.arange(25), np.arange(25))
    chance = stats.poisson.pmf(a, 1.5) * stats.poisson.pmf(b, 1.5)
    exact = chance[(a - b) ** 2 / np.maximum(a + b, 1) >= 3].sum()
    assert result.toys == (toys or 1000)
    assert abs(result.pearson_p_value - exact) < 3 * result.pearson_p_value_error
    assert result.pearson_chi2_p_value == pytest.approx(stats.chi2.sf(3, 1), rel=1e-3)


def test_a_parameter_at_its_bound_takes_toys():
    result = rf.goodness_of_fit(rf.counting(observed=[80, 100], signal=[5, 1], backgrounds=[100, 100]))
    assert result.method == "toys"
    assert "'mu' is fitted at its bound" in result.notes[-1]


def test_declining_toys_at_low_counts_warns():
    with pytest.warns(rf.RooflowWarning, match="counts are low"):
        assert rf.goodness_of_fit(rf.counting(observed=[3, 0], signal=[1, 1]), toys=0).toys is None


@both_engines
def test_toys_depend_on_the_seed_alone(engine):
    model = rf.counting(observed=[7, 2], signal=[1, 1])

    def toys(**options):
        found = rf.goodness_of_fit(model, toys=60, engine=engine, **options).deviance_toys
        return np.repeat(found.values, found.counts).tolist()

    alone = toys(workers=1)
    assert alone == toys(workers=2) != toys(workers=1, seed=1)
    with ThreadPoolExecutor(2) as executor:
        assert alone == toys(executor=executor)


def test_no_toy_beyond_the_data_gives_a_bound():
    result = rf.goodness_of_fit(rf.counting(observed=[90, 10], signal=[1, 1]), toys=100)
    assert result.deviance_is_bound
    assert result.deviance_p_value == pytest.approx(stats.beta.ppf(0.95, 1, 100))
    assert "< 0.0295" in repr(result)


@both_engines
def test_an_empty_bin_is_no_degree_of_freedom(engine):
    result = rf.goodness_of_fit(rf.counting(observed=[30, 0, 10], signal=[1, 0, 1]), engine=engine)
    assert (result.ndf, result.pearson) == (1, pytest.approx(10, rel=1e-3))


def test_two_factors_on_one_sample_cost_one_degree_of_freedom():
    twice = rf.Sample([50, 40, 30, 20], modifiers=[rf.Free("k1"), rf.Free("k2")])
    channel = rf.Channel(observed=[52, 38, 45, 41], signal=[0, 0, 10, 20], backgrounds={"b": twice})
    with pytest.warns(rf.RooflowWarning, match="do not determine"):
        assert rf.goodness_of_fit(rf.templates({"sr": channel})).ndf == 2


@pytest.mark.parametrize("extended", [False, True])
def test_parametric_bins_are_integrated(extended):
    edges, counts = np.array([0, 1, 2, 4, 10]), np.array([200, 105, 120, 75])
    strings = ["Exponential::decay(x[0,10], slope[-1,-5,-0.01])"]
    strings += ["ExtendPdf::model(decay, n[400,0,2000])"] * extended
    events = np.repeat((edges[1:] + edges[:-1]) / 2, counts)
    result = rf.goodness_of_fit(rf.parametric(*strings, data={"x": events}).binned({"x": edges}))

    def means(slope):
        shares = np.diff(np.exp(slope * edges))
        return counts.sum() * shares / shares.sum()

    best = optimize.minimize_scalar(lambda slope: deviance(counts, means(slope)), bounds=(-2, -0.1))
    assert result.ndf == 2  # the total is fixed, or it is fitted
    assert result.deviance == pytest.approx(best.fun, rel=1e-4)
    assert result.to_pandas().expected.to_numpy() == pytest.approx(means(best.x), rel=1e-3)
    assert list(result.to_pandas().low) == list(edges[:-1])


def test_a_known_total_is_tested_too():
    strings = "Exponential::decay(x[0,10], slope[-0.4,-5,-0.01])", "ExtendPdf::model(decay, n[400])"
    model = rf.parametric(*strings, observables=["x"])
    assert rf.goodness_of_fit(model.with_data(model.generate(seed=1)).binned(4)).ndf == 3


def test_blind_channels_are_left_out():
    model = rf.load(WORKSPACES / "two_regions.yaml")
    result = rf.goodness_of_fit(model.blinded("signal region"), fixed={"mu": 0})
    assert (result.ndf, list(result.to_pandas().observed)) == (1, [420, 236])
    with pytest.raises(rf.ModelError, match="all channels are blind"):
        rf.goodness_of_fit(model.blinded(["signal region", "control region"]))


def test_refusals():
    with pytest.raises(rf.ModelError, match=r"model\.binned"):
        rf.goodness_of_fit(rf.load(WORKSPACES / "mass_peak.yaml"))
    with pytest.raises(rf.ModelError, match="no degree of freedom"):
        rf.goodness_of_fit(rf.on_off(on=57, off=447, tau=10))
    for options in ({"toys": -1}, {"toys": 2.5}, {"toys": 10**9}, {"seed": -1}, {"fixed": {"nu": 1}}):
        with pytest.raises(rf.ModelError):
            rf.goodness_of_fit(rf.counting(observed=[30, 10], signal=[1, 1]), **options)


def test_command(capsys):
    assert main(["gof", str(WORKSPACES / "on_off.yaml"), "--fix", "s=0", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["ndf"], printed["deviance"]) == (1, pytest.approx(1.675026**2, rel=1e-5))
    assert main(["gof", str(WORKSPACES / "mass_peak.yaml"), "--bins", "22", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["ndf"] == 22 + 1 - 4
