"""The RooStats engine against closed forms, quadrature and stock RooFit."""

import json
import pickle
from functools import cache

import numpy as np
import pytest
from reference_data import reference_file
from reference_specs import every_feature, random_points, reference_nll
from scipy import integrate, stats
from scipy.interpolate import CubicSpline

import rooflow as rf
from rooflow._root import owned, quiet, root
from rooflow.engines.densities.engine import DensityEngine
from rooflow.engines.densities.vectorised import Vectorised
from rooflow.engines.protocol import Test
from rooflow.engines.roostats.engine import RooStatsEngine
from rooflow.spec import BinnedSpec, ChannelSpec, Factor, Normal, NormShift, Parameter, SampleSpec
from rooflow.workspace.build import build_workspace
from rooflow.workspace.root_model import RootModel

PEAK = (
    "Gaussian::peak(x[0,100], 50.3, 0.1)",
    "Uniform::flat(x)",
    "SUM::model(s[20,0,200]*peak, b[1000,0,5000]*flat)",
)
MIXTURE = (
    "Gaussian::peak(x[0,10], m[5,3,7], w[0.5,0.1,2])",
    "Exponential::fall(x, c[-0.3,-2,-0.01])",
)


def engine_of(model):
    return RooStatsEngine(model.root_model)


def raw_engine(factory, data, poi, global_observables=""):
    """An engine on a workspace as a RooFit user writes it, with nothing repaired."""
    workspace = root().RooWorkspace("w")
    with quiet():
        pdf = [workspace.factory(text) for text in factory][-1]
        observables = root().RooArgSet([workspace[name] for name in data])
        dataset = root().RooDataSet.from_numpy({k: np.array(v, float) for k, v in data.items()}, observables)
        workspace.Import(dataset, Rename="obsData")
        config = root().RooStats.ModelConfig("ModelConfig", workspace)
        config.SetPdf(pdf)
        config.SetObservables(observables)
        config.SetParametersOfInterest(poi)
        if global_observables:
            config.SetGlobalObservables(global_observables)
        workspace.Import(config)
    return RooStatsEngine(RootModel(workspace))


def best_values(engine, data=None, **options):
    minimum = engine.fit(engine.observed if data is None else data, **options)
    assert minimum.converged
    return dict(zip(engine.positions, minimum.values, strict=True))


def errors(engine):
    point = engine.fit(engine.observed).values
    return dict(
        zip(engine.positions, np.sqrt(engine.covariance(engine.observed, point).variances), strict=True)
    )


def tail(toys, observed):
    assert not np.isnan(toys.values).any()
    return toys.counts[toys.values >= observed - 1e-4].sum() / toys.counts.sum()


def mixture_events(size, seed=1):
    rng = np.random.default_rng(seed)
    falling = stats.truncexpon(3, scale=1 / 0.3).rvs(size - size // 5, random_state=rng)
    return np.concatenate([rng.normal(5, 0.5, size // 5), falling])


@cache
def four_leptons():
    return rf.counting(observed=25, signal=(17.3, 1.3), backgrounds={"zz": (6.8, 0.3), "zx": (2.6, 0.3)})


@pytest.mark.parametrize("bins", [1, 3])
def test_every_spec_feature_in_a_worker(bins):
    spec = every_feature(bins)
    engine = RooStatsEngine(pickle.loads(pickle.dumps(build_workspace(spec))))
    points = random_points(spec, 10)
    nlls = engine.nll(engine.observed, np.array([engine.point(point) for point in points]))
    assert np.ptp(nlls - [reference_nll(spec, point) for point in points]) < 1e-8
    truth = engine.point(points[0])
    assert engine.fit(engine.expected(truth)).values == pytest.approx(truth, abs=2e-3)
    frame = engine.frame(engine.observed)
    assert list(frame.itertuples(index=False)) == [
        (channel.name, index, count)
        for channel in spec.channels
        for index, count in enumerate(channel.observed)
    ]


@pytest.mark.parametrize("bins", [1, 2])
@pytest.mark.parametrize(("signal", "background"), [(1e-6, 50.0), (1e6, 50.0), (1e4, 1e9), (1.0, 0.0)])
def test_any_scale_of_poi_and_counts(signal, background, bins):
    count = background + 3 * np.sqrt(background) + 2.5
    samples = (
        SampleSpec("s", np.full(bins, signal), (Factor("mu"),)),
        SampleSpec("b", np.full(bins, background)),
    )
    spec = BinnedSpec((ChannelSpec("sr", np.full(bins, count), samples),), (Parameter("mu", 1, 0),), ("mu",))
    engine = RooStatsEngine(build_workspace(spec))
    assert best_values(engine)["mu"] == pytest.approx((count - background) / signal, rel=1e-3)
    assert errors(engine)["mu"] == pytest.approx(np.sqrt(count / bins) / signal, rel=3e-3)
    at_zero = engine.fit(engine.observed, fixed={"mu": 0.0})
    assert at_zero.converged
    assert (at_zero.nll == np.inf) == (background == 0)


@pytest.mark.parametrize(("down", "up", "start"), [(1.22, 1.22, 0.0), (1.3, 1.12, 1.0), (1.12, 1.3, -1.0)])
def test_same_side_systematic_gives_the_deepest_minimum(down, up, start):
    shift = (NormShift("generator", down, up),)
    signal = SampleSpec("s", np.array([9.0]), (Factor("mu"),))
    channels = (
        ChannelSpec("cr", np.array([352.0]), (SampleSpec("b", np.array([300.0]), shift),)),
        ChannelSpec("sr", np.array([51.0]), (signal, SampleSpec("b", np.array([40.0]), shift))),
    )
    spec = BinnedSpec(channels, (Parameter("mu", 1, 0), Parameter("generator", start, constraint=Normal())))
    engine = RooStatsEngine(build_workspace(spec))
    scan = [reference_nll(spec, {"mu": 1, "generator": pull}) for pull in np.linspace(-2, 2, 201)]
    assert reference_nll(spec, best_values(engine, fixed={"mu": 1.0})) <= min(scan) + 1e-6


def test_second_minimum_on_the_same_side_of_a_pull():
    model = rf.load(reference_file("pyhf/stau_bkgonly.json"))
    assert best_values(engine_of(model))["TopSystHardCodeSR1"] == pytest.approx(1.175, abs=2e-3)


def test_parameters_that_cannot_be_told_apart_have_no_error():
    engine = raw_engine(["Poisson::p(n[0,100], sum::mean(s[1,0,50], b[1,0,50]))"], {"n": [20]}, "s")
    assert np.isnan(errors(engine)["s"])


def test_counts_are_neither_rounded_nor_truncated():
    engine = raw_engine(["Poisson::p(n[0,10], s[1,0,50])"], {"n": [8.78]}, "s")
    assert best_values(engine)["s"] == pytest.approx(8.78, rel=1e-4)
    toys = engine.toys(
        Test("custom", {"s": 9.0}, function=lambda frame: frame["n"][0]), np.array([9.0]), 1000, 1
    )
    assert np.average(toys.values, weights=toys.counts) == pytest.approx(9, abs=0.3)


@pytest.mark.parametrize("declared", ["g", ""])
def test_global_observable_is_drawn_beyond_its_range(declared):
    factory = ["g[50]", "Poisson::p(n[0,200], sum::m(s[1,0,100], b[50,0,200]))", "Gaussian::c(g, b, 10)"]
    engine = raw_engine([*factory, "PROD::model(p, c)"], {"n": [72]}, "s", declared)
    test, point = Test("discovery", {"s": 0.0}), engine.fit(engine.observed, fixed={"s": 0.0}).values
    observed = engine.statistic(engine.observed, test)
    assert tail(engine.toys(test, point, 600, seed=1), observed) == pytest.approx(0.047, abs=0.026)


def test_constraint_of_any_class_gets_asimov_data():
    factory = ["y[16,0,200]", "Gamma::c(k[1,0.01,5], sum::shape(y, 1), 0.0625, 0)"]
    factory += ["Poisson::p(n[0,200], sum::m(s[5,0,100], prod::b(k, 20)))", "PROD::model(p, c)"]
    engine = raw_engine(factory, {"n": [30]}, "s", "y")
    truth = engine.point({"k": 1.3, "s": 7.0})
    assert engine.fit(engine.expected(truth)).values == pytest.approx(truth, rel=1e-3)


def test_significance_beyond_the_underflow_of_a_poisson():
    engine = engine_of(rf.on_off(on=600, off=447, tau=10))
    assert np.sqrt(engine.statistic(engine.observed, Test("discovery", {"s": 0.0}))) == pytest.approx(
        39.162, abs=1e-3
    )


def test_toys_reach_the_exact_p_value_and_follow_the_seed():
    engine = engine_of(rf.counting(observed=229, signal=10, backgrounds=200))
    test, point = Test("discovery", {"mu": 0.0}), engine.point({"mu": 0.0})
    toys = engine.toys(test, point, 10_000, seed=1)
    assert tail(toys, engine.statistic(engine.observed, test)) == pytest.approx(0.023764, abs=0.0045)
    first, again, other = (engine.toys(test, point, 200, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first[:2], again[:2])
    assert not np.array_equal(first.counts, other.counts)


def test_hybrid_toys_smear_the_background():
    engine = engine_of(rf.counting(observed=5, signal=7, backgrounds=(5, 2)))
    test = Test("custom", {"mu": 0.0}, function=lambda frame: frame["observed"][0])
    toys = engine.toys(test, engine.point({"mu": 0.0}), 2000, seed=1, hybrid=True)
    counts, exact = np.repeat(toys.values, toys.counts), stats.nbinom(7.25, 1.25 / 2.25)
    assert counts.mean() == pytest.approx(exact.mean(), abs=0.22)
    assert counts.var() == pytest.approx(exact.var(), rel=0.13)


def test_two_simple_hypotheses():
    factory = [
        "Gaussian::g1(d1[0,50], rho[2.6,2,3], 0.5)",
        "Gaussian::g2(d2[0,50], rho, 0.2)",
        "PROD::m(g1, g2)",
    ]
    engine = raw_engine(factory, {"d1": [2.69947], "d2": [2.11305]}, "rho")
    test = Test("ratio", {"rho": 2.6}, {"rho": 2.2})
    assert engine.statistic(engine.observed, test) == pytest.approx(2.3903, abs=1e-4)
    assert tail(engine.toys(test, np.array([2.2]), 1500, seed=1), 1.2231) == pytest.approx(0.6947, abs=0.036)


def test_error_in_a_users_statistic_reaches_the_caller():
    engine = engine_of(four_leptons())
    test = Test("custom", {"mu": 0.0}, function=lambda frame: {25: 1.0}[frame["observed"][0]])
    with pytest.raises(KeyError):
        engine.toys(test, engine.point({}), 20, seed=1)


def posterior_quantiles(engine, name, grid, shares):
    profile = [engine.fit(engine.observed, fixed={name: value}) for value in grid]
    logs, fine = engine.marginal(name, profile), np.linspace(grid[0], grid[-1], 20_001)
    cumulative = integrate.cumulative_trapezoid(np.exp(CubicSpline(grid, logs - logs.max())(fine)), initial=0)
    return np.interp(shares, cumulative / cumulative[-1], fine)


@pytest.mark.parametrize("widening", [1, 10])
def test_the_marginal_ignores_empty_ranges(widening):
    model = four_leptons()
    for parameter in model.parameters:
        model = model.with_range(parameter.name, 0, 4 * widening * parameter.value)
    found = posterior_quantiles(engine_of(model), "mu", np.linspace(0, 3, 16), [0.158655, 0.841345, 0.95])
    assert found == pytest.approx([0.6587, 1.2658, 1.5038], rel=2e-3)


def test_posterior_without_nuisances():
    engine = raw_engine(["Poisson::p(n[0,100], sum::m(s[1,0,50], 1))"], {"n": [4]}, "s")
    assert posterior_quantiles(engine, "s", np.linspace(0, 25, 51), 0.95) == pytest.approx(8.159, rel=1e-3)


@pytest.mark.parametrize("off", [0, 2])
def test_marginal_with_a_nuisance_against_its_bound(off):
    engine = engine_of(rf.on_off(on=3, off=off, tau=2))
    grid = np.array([0.0, 1.0, 4.0, 10.0])
    exact = [
        integrate.quad(lambda b, s=s: (s + b) ** 3 * b**off * np.exp(-s - 3 * b), 0, 50)[0] for s in grid
    ]
    found = engine.marginal("s", [engine.fit(engine.observed, fixed={"s": value}) for value in grid])
    assert np.ptp(found - np.log(exact)) < 1e-3


def test_markov_chain_samples_the_posterior():
    engine = engine_of(four_leptons())
    best = engine.fit(engine.observed)
    chain = engine.chain("mu", (0.0, np.inf), [best], 8000, seed=1)
    assert len(chain) >= 8000
    assert np.quantile(chain, [0.158655, 0.841345]) == pytest.approx([0.6587, 1.2658], abs=0.04)
    assert np.array_equal(*(engine.chain("mu", (0.0, np.inf), [best], 50, seed=2) for _ in range(2)))


def test_workspace_and_global_state_are_left_alone(capfd):
    model = rf.parametric(*PEAK, data={"x": np.linspace(1, 99, 50)}, poi="s")
    generator, options = root().RooRandom.randomGenerator(), root().Math.MinimizerOptions

    def state():
        mode, kill = (
            root().RooAbsReal.evalErrorLoggingMode(),
            root().RooMsgService.instance().globalKillBelow(),
        )
        defaults = options.DefaultTolerance(), options.DefaultStrategy(), options.DefaultPrintLevel()
        return model.root_model.parameters, type(generator)(generator).Rndm(), mode, kill, defaults

    before, engine = state(), engine_of(model)
    best, test = engine.fit(engine.observed), Test("exclusion", {"s": 3.0}, {"s": 0.0})
    engine.toys(test, best.values, 3, seed=1)
    rf.Asymptotic(model, engine="roostats").cls(3.0)
    rf.ProfileLikelihood(model, engine="roostats", poi="b").interval()
    rf.fit(model, engine="roostats")
    assert state() == before
    assert capfd.readouterr() == ("", "")


def test_asimov_data_resolve_a_narrow_peak():
    engine = engine_of(rf.parametric(*PEAK, data={"x": [1.0, 2.0]}, poi="s"))
    nominal = engine.point({})

    def density(x):
        return 10 + 20 * stats.norm.pdf(x, 50.3, 0.1)

    def integral(function):
        return integrate.quad(function, 0, 100, points=[49.5, 50.3, 51.1])[0]

    discovery = engine.statistic(engine.expected(nominal), Test("discovery", {"s": 0.0}))
    assert discovery == pytest.approx(
        2 * integral(lambda x: density(x) * np.log(density(x) / 10.2)), rel=1e-5
    )
    rise = np.diff(
        engine.nll(engine.expected(engine.point({"s": 0})), np.array([engine.point({"s": 0}), nominal]))
    )
    assert rise == pytest.approx(20 - 10 * integral(lambda x: np.log(density(x) / 10)), rel=1e-5)


def test_binned_data_are_fitted_with_integrals():
    counts = np.array([109, 70, 48, 33, 33, 18, 16, 16, 17, 8, 8, 9, 5, 6, 4])
    pdf = rf.formula(
        "a*exp(-x/b)/b+(1-a)*exp(-x/c)/c", x=(0, 20), a=(0.4, 0, 1), b=(3, 0.01, 20), c=(9, 0.01, 20)
    )
    events = np.repeat((np.arange(15) + 0.5) * 20 / 15, counts)
    engine = engine_of(rf.parametric(pdf, data={"x": events}, poi="a").binned(15))
    assert best_values(engine) == pytest.approx({"a": 0.2666, "b": 1.7508, "c": 7.7582}, rel=2e-3)
    assert not engine.weighted
    assert engine.frame(engine.generate(engine.point({}), 1))["observed"].sum() == counts.sum()


@pytest.mark.parametrize("binned", [False, True], ids=["events", "bins"])
@pytest.mark.parametrize("fit_range", [None, (2.0, 8.0)], ids=["whole", "range"])
@pytest.mark.parametrize("total", ["s[200,0,9000]*peak, b[800,0,9000]*fall", "s[0.2,0,1]*peak, fall"])
def test_shapes_with_and_without_yield_range_and_bins(total, fit_range, binned):
    events = mixture_events(1000)
    model = rf.parametric(*MIXTURE, f"SUM::model({total})", data={"x": events}, poi="s", fit_range=fit_range)
    engine = engine_of(model.binned(20) if binned else model)
    lower, upper = fit_range or (0, 10)
    inside, edges = events[(events > lower) & (events < upper)], np.arange(lower, upper + 0.1, 0.5)

    def nll(point):
        at = dict(zip(engine.positions, point, strict=True))
        peak = stats.truncnorm(-at["m"] / at["w"], (10 - at["m"]) / at["w"], at["m"], at["w"])
        fall, rest = stats.truncexpon(-10 * at["c"], scale=-1 / at["c"]), at.get("b", 1 - at["s"])
        means = np.diff(at["s"] * peak.cdf(edges) + rest * fall.cdf(edges))
        heights = at["s"] * peak.pdf(inside) + rest * fall.pdf(inside)
        logs = np.histogram(inside, edges)[0] @ np.log(means) if binned else np.log(heights).sum()
        return (means.sum() if "b" in at else len(inside) * np.log(means.sum())) - logs

    points = engine.point({}) * np.random.default_rng(1).uniform(0.9, 1.1, (4, len(engine.parameters)))
    assert np.ptp(engine.nll(engine.observed, points) - [nll(point) for point in points]) < 1e-5
    assert engine.fit(engine.expected(points[0])).values == pytest.approx(points[0], rel=5e-4)
    toy = engine.frame(engine.generate(engine.point({}), seed=1))
    assert toy["x"].between(lower, upper).all()
    size = toy["observed"].sum() if binned else len(toy)
    assert size == pytest.approx(len(inside), abs=130 if "b" in engine.positions else 0)


def test_simultaneous_fit_with_a_constraint():
    rng = np.random.default_rng(1)
    first, second = rng.normal(0.3, 1, 40), rng.normal(0.8, 2, 60)
    model = rf.parametric(
        "Gaussian::a(x[-20,20], m[0,-3,3], 1)",
        "Gaussian::b(x, sum::shifted(m, d[0,-5,5]), 2)",
        "SIMUL::model(run[first,second], first=a, second=b)",
        data={"x": [*first, *second], "run": ["first"] * 40 + ["second"] * 60},
        constraints={"d": (0.0, 0.5)},
        poi="m",
    )
    engine = engine_of(model)
    covariance = np.linalg.inv([[40 + 15, 15], [15, 15 + 4]])
    m, d = covariance @ [first.sum() + second.sum() / 4, second.sum() / 4]
    assert {name: best_values(engine)[name] for name in "md"} == pytest.approx({"m": m, "d": d}, abs=1e-4)
    assert errors(engine)["m"] == pytest.approx(np.sqrt(covariance[0, 0]), rel=1e-3)
    assert engine.frame(engine.generate(engine.point({}), 1))["run"].value_counts().to_dict() == {
        "first": 40,
        "second": 60,
    }
    truth = engine.point({"m": 0.4, "d": -0.7})
    assert engine.fit(engine.expected(truth)).values == pytest.approx(truth, abs=1e-4)


def test_conditional_product_of_two_observables():
    factory = [
        "Gaussian::gy(y[-8,8], m[0.2,-1,1], 1)",
        "Gaussian::gx(x[-20,20], prod::line(k[0.5,-1,1], y), 1)",
    ]
    rng = np.random.default_rng(1)
    y = rng.normal(0.2, 1, 200)
    x = rng.normal(0.5 * y)
    engine = raw_engine([*factory, "PROD::model(gx|y, gy)"], {"x": x, "y": y}, "k")
    assert best_values(engine) == pytest.approx({"k": x @ y / (y @ y), "m": y.mean()}, abs=1e-4)
    assert engine.fit(engine.expected(engine.point({}))).values == pytest.approx(engine.point({}), abs=1e-4)


def test_weighted_events_get_the_sandwich_covariance():
    rng = np.random.default_rng(1)
    x = rng.normal(size=1000)
    weights = 0.01 * (1 + x**2)
    factory = "Gaussian::g(x[-20,20], m[0,-3,3], 1)", "ExtendPdf::model(g, n[20,0,100])"
    engine = engine_of(rf.parametric(*factory, data={"x": x}, weights=weights, poi="m"))
    residuals = weights * (x - np.average(x, weights=weights))
    assert engine.weighted
    assert errors(engine)["m"] == pytest.approx(np.linalg.norm(residuals) / weights.sum(), rel=2e-3)
    assert errors(engine)["n"] == pytest.approx(np.linalg.norm(weights), rel=2e-3)


def test_many_events_need_few_full_evaluations(monkeypatch):
    total = "SUM::model(s[10000,0,1e6]*peak, b[50000,0,1e6]*fall)"
    model = rf.parametric(*MIXTURE, total, data={"x": mixture_events(100_000)}, poi="s")
    engine, sizes, evaluate = DensityEngine(model.root_model), [], Vectorised.view

    def counting(self, columns):
        sizes.append(columns.shape[1])
        return evaluate(self, columns)

    monkeypatch.setattr(Vectorised, "view", counting)
    values = best_values(engine)
    assert 0 < sum(sizes) < 200_000
    with quiet():
        nll = owned(model.root_model.pdf.createNLL(model.root_model.data, Offset="initial"))
        minimizer = root().RooMinimizer(nll)
        minimizer.setEps(1e-3)
        minimizer.migrad()
        minimizer.hesse()
    stock = model.root_model.variables()
    for name, error in errors(engine).items():
        assert values[name] == pytest.approx(stock[name].getVal(), abs=0.01 * error)
        assert error == pytest.approx(stock[name].getError(), rel=2e-3)


@pytest.mark.parametrize(
    ("name", "interval"), [("gauss", (-0.5970, 1.1152, 0.6114)), ("lognorm", (-0.5904, 1.1147, 0.6010))]
)
def test_workspaces_of_an_old_histfactory(name, interval):
    (path,) = reference_file("workspaces").glob(f"histfactory_*{name}*.root")
    with quiet(), root().TFile.Open(str(path)) as file:
        workspace = owned(file.Get("combined"))
    engine = RooStatsEngine(RootModel(workspace))
    best, poi = engine.fit(engine.observed), engine.pois[0]
    estimate = best.values[engine.position(poi)]
    found = rf.ProfileLikelihood(rf.Model.from_workspace(workspace), engine="roostats").interval()
    lower, upper = found.lower, found.upper
    assert found.source == "ProfileLikelihoodCalculator"
    assert (lower - estimate, estimate, upper - estimate) == pytest.approx(interval, abs=2e-3)
    assert engine.fit(engine.expected(best.values)).values == pytest.approx(best.values, abs=1e-3)


def test_published_cls_of_an_lhc_search():
    folder = reference_file("pyhf")
    region = folder / "sbottom" / "RegionA"
    model = rf.load(region / "BkgOnly.json", patch=region / "patch.sbottom_1300_205_60.json")
    key = "sbottom/RegionA/BkgOnly.json + patch.sbottom_1300_205_60.json"
    known = json.loads((folder / "expected.json").read_text())[key]
    runner = rf.Asymptotic(model, engine="roostats")
    cls, limit = runner.cls(1.0), runner.upper_limit()
    assert (cls.source, limit.source) == ("AsymptoticCalculator", "HypoTestInverter on AsymptoticCalculator")
    assert rf.fit(model, engine="roostats").source == "RooMinimizer"
    assert rf.ProfileLikelihood(model, engine="roostats").interval().source == "ProfileLikelihoodCalculator"
    assert [cls.observed, *cls.expected] == pytest.approx([known["cls_obs"], *known["cls_exp"]], rel=3e-3)
