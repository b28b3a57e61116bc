"""Conditional observables, choices of functions, nested pdfs and constraints of any form."""

import pickle
import warnings

import numpy as np
import pytest
from root_workspaces import adopted, workspace_of
from scipy import integrate, optimize, stats

import rooflow as rf
from rooflow._root import quiet, root
from rooflow.engines.selection import select_engine

WITH_ERRORS = "Gaussian::model(x[-30,30], mu[0.05,-5,5], prod(1.2, err[0.1,4]))"


@pytest.fixture(scope="module")
def events():
    rng = np.random.default_rng(1)
    error = rng.uniform(0.2, 3, 800)
    return {"x": rng.normal(0.06, 1.2 * error), "err": error}


def sigma_of(events):
    return 1.2 / np.sqrt((events["err"] ** -2.0).sum())


@pytest.mark.parametrize("roles", [{"observables": ["x"]}, {"conditional": "err"}])
def test_an_error_for_each_event(events, roles):
    model, mean = (
        rf.parametric(WITH_ERRORS, data=events, **roles),
        np.average(events["x"], weights=events["err"] ** -2.0),
    )
    fit, significance = rf.fit(model), rf.Asymptotic(model).significance()
    assert (fit.values["mu"], fit.errors["mu"]) == pytest.approx((mean, sigma_of(events)), rel=1e-4)
    assert significance.expected_z == pytest.approx(0.05 / sigma_of(events), rel=2e-3)


def test_toys_take_conditional_observables_from_the_data(events):
    model = rf.parametric(WITH_ERRORS, data=events, conditional="err")
    toys = rf.Frequentist(model, toys=300, seed=1, workers=1).significance()
    assert toys.p_value == pytest.approx(
        rf.Asymptotic(model).significance().p_value, abs=3 * toys.p_value_error + 0.005
    )
    drawn = model.generate(seed=1)
    assert drawn["err"].to_numpy() == pytest.approx(events["err"])
    assert stats.kstest((drawn["x"] - 0.05) / drawn["err"] / 1.2, "norm").pvalue > 0.01
    with pytest.raises(rf.ModelError, match="'err' is conditional"):
        model.binned(5)
    with pytest.raises(rf.ModelError, match="'err', whose values must come from data"):
        rf.parametric(WITH_ERRORS, conditional="err").generate(10)


def test_each_event_has_its_own_chance_to_be_in_a_fit_range(events):
    seen = events["x"] > -0.5
    x, width = events["x"][seen], 1.2 * events["err"][seen]
    best = optimize.minimize_scalar(
        lambda mu: (stats.norm.logsf(-0.5, mu, width) - stats.norm.logpdf(x, mu, width)).sum()
    ).x
    model = rf.parametric(WITH_ERRORS, data=events, conditional="err", fit_range={"x": (-0.5, 30)})
    assert rf.fit(model).values["mu"] == pytest.approx(best, abs=1e-4)


def test_a_lower_end_for_each_event():
    rng, workspace = (
        np.random.default_rng(1),
        workspace_of("first[0,0,2]", "Exponential::model(t[0,90], c[-1,-9,-0.3])"),
    )
    workspace["t"].setRange(workspace["first"], root().RooFit.RooConst(90))
    first, waits = rng.uniform(0, 2, 2000), rng.exponential(0.7, 2000)
    with quiet():
        data = root().RooDataSet("events", "", {workspace["t"], workspace["first"]})
        for start, wait in zip(first, waits, strict=True):
            workspace["first"].setVal(start)
            workspace["t"].setVal(start + wait)
            data.add({workspace["t"], workspace["first"]})
        workspace["first"].setVal(1)
    fit = rf.fit(adopted(workspace, data, "c", is_stored=True))
    assert (fit.values["c"], fit.errors["c"]) == pytest.approx(
        np.array([-1, 2000**-0.5]) / waits.mean(), rel=1e-4
    )


def test_global_observables_that_the_data_carry():
    strings = "Gaussian::g(x[-10,10], mu[0,-5,5], 1)", "PROD::model(g, Gaussian(seen[1], mu, 0.5))"
    workspace = workspace_of(*strings)
    workspace["seen"].setVal(0.3)
    data = rf.to_dataset({"x": [0.1, 0.5]}, [workspace["x"]])
    data.setGlobalObservables({workspace["seen"]})
    assert rf.fit(rf.parametric(*strings, data=data)).values["mu"] == pytest.approx(
        (0.6 + 4 * 0.3) / 6, abs=1e-5
    )


def test_a_choice_of_functions_is_profiled_with_its_penalty():
    shapes = "Exponential::e(x[0,50],l[-0.02,-0.2,0.02])", "Chebychev::p(x,{a[-0.5,-1,1],b[-0.1,-0.5,0.5]})"
    total = "SUM::model(s[50,0,900]*Gaussian::g(x,25,2), n[3000,0,9000]*{})"
    x = rf.parametric(shapes[1].replace("(x,", "(x[0,50],"), total.format("p")).generate(
        seed=2, values={"b": -0.25}
    )["x"]
    workspace, index = workspace_of(*shapes), root().RooCategory("index", "")
    with quiet():
        workspace.Import(
            root().RooMultiPdf("choice", "", index, root().RooArgList(workspace["e"], workspace["p"]))
        )
        workspace.factory(total.format("choice"))
    model = adopted(workspace, {"x": x}, "s")
    alone = [
        rf.parametric("x[0,50]", shape, total.format(name), data=x, poi="s")
        for name, shape in zip("ep", shapes, strict=True)
    ]
    for fixed in ({}, {"s": 0}, {"s": 400}):
        depths = [rf.fit(each, fixed=fixed).nll + 0.5 * count for count, each in enumerate(alone, 1)]
        fit = rf.fit(model, fixed=fixed)
        assert fit.values["index"] == np.argmin(depths)
        assert fit.nll - min(depths) == pytest.approx(0.5, abs=1e-4)  # RooFit counts the observable too


def test_nested_simultaneous_pdfs():
    workspace = workspace_of(
        "x[-50,50]",
        "mu[0,-5,5]",
        *(f"Gaussian::g{i}(x, mu, {i + 1})" for i in range(4)),
        "SIMUL::early(side[left,right], left=g0, right=g1)",
        "SIMUL::late(side, left=g2, right=g3)",
        "SIMUL::model(run[first,second], first=early, second=late)",
    )
    rng = np.random.default_rng(1)
    state = rng.integers(4, size=400)
    x = rng.normal(0.5, 1.0 + state)
    data = {
        "x": x,
        "side": np.array(["left", "right"])[state % 2],
        "run": np.array(["first", "second"])[state // 2],
    }
    assert rf.fit(adopted(workspace, data, "mu")).values["mu"] == pytest.approx(
        np.average(x, weights=(1.0 + state) ** -2), abs=1e-5
    )


@pytest.mark.parametrize(
    "constraint", ["PROD::c(Gaussian::c1(g1[20],b1,3), Gaussian::c2(g2[10],b2,2))", 1, -1]
)
@pytest.mark.slow
def test_external_constraints_get_asimov_data_and_toys(constraint):
    workspace = workspace_of("Poisson::model(n[0,500], sum::mean(s[10,0,100], b1[20,1,60], b2[10,1,40]), 1)")
    with quiet():
        if constraint in (1, -1):  # the order of the two vectors of a multivariate Gaussian
            covariance = root().TMatrixDSym(2, np.array([9.0, 0, 0, 4]))
            measured, means = (
                [workspace.factory("g1[20]"), workspace.factory("g2[10]")],
                [workspace["b1"], workspace["b2"]],
            )
            workspace.Import(
                root().RooMultiVarGaussian("c", "", *[measured, means][::constraint], covariance),
                RecycleConflictNodes=True,
            )
        else:
            workspace.factory(constraint)
    model = adopted(workspace, {"n": [44]}, "s", ExternalConstraints="c", GlobalObservables="g1,g2")
    plain = rf.parametric(
        "Poisson::p(n[0,inf], sum(s[10,0,100], b[30,1,90]))",
        data=[44],
        poi="s",
        constraints={"b": (30, 13**0.5)},
    )
    ours, theirs = (rf.Asymptotic(each).upper_limit() for each in (model, plain))
    assert (ours.observed, *ours.expected) == pytest.approx((theirs.observed, *theirs.expected), rel=1e-3)
    toys = rf.Frequentist(model, toys=600, seed=1, workers=1).significance()
    assert toys.p_value == pytest.approx(rf.Asymptotic(plain).significance().p_value, abs=0.02)


def heavy_tailed(constraint):
    count = "Poisson::p(n[0,inf], sum(s[8,0,100], b[20,1,80]))"
    return rf.parametric(count, data=[33], poi="s", constraints=constraint, global_observables=["g"])


@pytest.mark.filterwarnings("ignore::rooflow.RooflowWarning")
@pytest.mark.parametrize("s", [10, 25])
def test_a_heavy_tailed_constraint_can_give_way_to_asimov_data(s):
    b = np.linspace(1, 80, 100_001)

    def deviance(n, g, s):
        return 2 * (s + b - n - n * np.log((s + b) / n) + np.log1p((b - g) ** 2 / 4))

    background = b[deviance(33, 20, 0).argmin()]
    expected = 2 * stats.norm.sf(np.sqrt(deviance(background, background, s).min()))
    assert rf.Asymptotic(heavy_tailed("BreitWigner(g[20],b,4)")).cls(s).expected.median == pytest.approx(
        expected, rel=2e-3
    )


def test_a_global_observable_without_a_range_is_drawn_from_any_constraint():
    engine = select_engine(heavy_tailed("BreitWigner(g[20],b,4)"), "auto")[0]
    drawn = [engine.generate(engine.point({"b": 25}), seed).measured[-1] for seed in range(1, 1500)]
    assert stats.kstest(drawn, stats.cauchy(25, 2).cdf).pvalue > 0.01


@pytest.mark.parametrize("fit_range", [None, {"x": [(-3, -1), (0, 3)]}])
def test_toys_follow_the_pdf_in_two_observables(fit_range):
    strings = (
        "Gaussian::g(y[-9,9], x[-3,3], 0.5)",
        "ExtendPdf::m(PROD(g|x, Exponential(x, c[-0.5,-2,0])), n[20000,0,1e6])",
    )
    model = rf.parametric(*strings, observables=["x", "y"], poi="n", fit_range=fit_range)
    engine = pickle.loads(pickle.dumps(select_engine(model, "auto")[0]))
    toy = engine.frame(engine.generate(engine.point({}), 1))
    edges = np.linspace(-3, 3, 13)
    means = (
        20000
        * np.diff(stats.truncexpon(3, -3, 2).cdf(edges))
        * (not fit_range or (edges[:-1] < -1) | (edges[:-1] >= 0))
    )
    assert np.abs(np.histogram(toy["x"], edges)[0] - means).max() < 3.5 * np.sqrt(means.max())
    assert stats.kstest((toy["y"] - toy["x"]) / 0.5, "norm").pvalue > 0.01


def test_a_lone_channel_is_unblinded_with_its_own_events():
    x = np.random.default_rng(1).uniform(0, 1, 50)
    model = rf.parametric("ExtendPdf::m(Uniform(x[0,1]), n[30,0,200])", data=x)
    assert rf.fit(model.blinded().with_data(x)).values["n"] == pytest.approx(50, rel=1e-5)


@pytest.mark.parametrize("ending", ["root", "hs3"])
def test_a_fit_range_of_two_intervals_is_stored(ending, tmp_path):
    x = np.random.default_rng(1).uniform(0, 10, 500)
    model = rf.parametric(
        "ExtendPdf::m(Exponential(x[0,10], c[-0.1,-1,1]), n[300,0,2000])",
        data=x,
        poi="n",
        fit_range=[(0, 2), (7, 9)],
    )
    rf.export(model, tmp_path / f"model.{ending}")
    fit = rf.fit(rf.load(tmp_path / f"model.{ending}"), fixed={"c": 0})
    assert fit.values["n"] == pytest.approx(((x < 2) | (np.abs(x - 8) < 1)).sum() / 0.4, rel=1e-5)


def test_each_term_of_a_conditional_sum_keeps_its_share(events):
    string = "SUM::model(f[0.5,0,1]*Gaussian(x[-30,30], 0, err[0.1,4]), Uniform(x))"
    model = rf.parametric(string, data=events, conditional="err", poi="f")
    drawn = model.generate(40_000, seed=1)
    for part in (drawn[drawn["err"] < 1], drawn[drawn["err"] > 2]):
        assert (np.abs(part["x"]) > 15).mean() == pytest.approx(0.25, abs=0.015)


def test_a_sum_of_resolutions_scaled_by_each_events_error(events):
    resolutions = [f"GaussModel::r{k}(t, 0, {k}, err)" for k in (1, 5)]
    workspace = workspace_of(
        "t[-90,90]",
        "err[0.1,4]",
        *resolutions,
        "AddModel::r({r1,r5},{0.7})",
        "Decay::model(t, tau[1,0.1,5], r, SingleSided)",
    )
    model = adopted(workspace, {"t": events["x"], "err": events["err"]}, "tau", ConditionalObservables="err")
    drawn = model.generate(40_000, seed=1)
    for part in (drawn[drawn["err"] < 1], drawn[drawn["err"] > 2]):
        assert ((part["t"] - 1) ** 2).mean() == pytest.approx(
            1 + (0.7 + 0.3 * 25) * (part["err"] ** 2).mean(), rel=0.06
        )


@pytest.mark.parametrize("intervals", [[(-30, 30)], [(-3, -0.5), (0.25, 3)]])
def test_a_projection_sums_over_the_conditions_and_leaves_out_a_gap(events, intervals):
    model, edges = (
        rf.parametric(WITH_ERRORS, data=events, conditional="err", fit_range={"x": intervals}),
        np.array([-3.0, -1, 1, 3]),
    )
    result = rf.projection(model, bins=edges)
    seen = np.searchsorted(np.ravel(intervals), events["x"]) % 2 == 1
    each = stats.norm(result.fit.values["mu"], 1.2 * events["err"][seen, None])
    inside = sum(np.diff(each.cdf(np.clip(edges, *ends))) for ends in intervals)
    assert result.panels[0].expected == pytest.approx(
        (inside / sum(np.diff(each.cdf(ends)) for ends in intervals)).sum(axis=0), rel=1e-3
    )


def test_a_narrow_peak_cannot_hide_between_the_points_of_asimov_data():
    x = np.random.default_rng(1).uniform(0, 10, 20_000)
    string = "SUM::m(s[10,0,500]*Gaussian(x[0,10], mass[{}], 0.002), b[20000,0,1e5]*Uniform(x))"
    fixed, moving = (
        rf.Asymptotic(rf.parametric(string.format(mass), data=x, poi="s")) for mass in ("5", "5,4.9,5.1")
    )
    with warnings.catch_warnings(action="ignore", category=rf.RooflowWarning):
        assert moving.cls(10).expected == pytest.approx(fixed.cls(10).expected, rel=1e-3)


def test_a_narrow_peak_among_many_events_is_seen_from_a_yield_of_zero():
    x = np.append(np.random.default_rng(1).uniform(0, 10, 200_000), np.linspace(4.9999, 5.0001, 25))
    model = rf.parametric("SUM::m(f[0,0,1]*Gaussian(x[0,10], 5, 1e-4), Uniform(x))", data=x, poi="f")
    excess = 10 * stats.norm.pdf(x, 5, 1e-4) - 1
    assert rf.fit(model).values["f"] == pytest.approx(
        optimize.brentq(lambda f: (excess / (1 + f * excess)).sum(), 0, 0.1), rel=1e-3
    )


def test_two_choices_of_functions_are_both_profiled():
    workspace = workspace_of("x[0,1]", "Uniform::flat(x)", "Exponential::steep(x, -4)", "tag[a,b]")
    with quiet():
        for state in "ab":
            index = root().RooCategory(f"index_{state}", "")
            options = root().RooArgList(workspace["flat"], workspace["steep"])
            workspace.Import(
                root().RooMultiPdf(f"choice_{state}", "", index, options), RecycleConflictNodes=True
            )
            workspace.factory(
                f"ExtendPdf::{state}_whole(choice_{state}, n[100,0,900])"
                if state == "a"
                else "ExtendPdf::b_whole(choice_b, n)"
            )
        workspace.factory("SIMUL::model(tag, a=a_whole, b=b_whole)")
    even = np.linspace(0, 1, 100)
    model = adopted(workspace, {"x": np.append(even**4, even), "tag": np.repeat(["a", "b"], 100)}, "n")
    assert rf.fit(model).values == pytest.approx({"n": 100, "index_a": 1, "index_b": 0})
    assert rf.fit(model, fixed={"index_a": 0}).values["index_a"] == 0


@pytest.mark.parametrize("categories", [2, 6])
@pytest.mark.slow
def test_a_posterior_is_integrated_or_sampled(categories):
    """Each category has a flat background, so its yield integrates out by Gauss-Laguerre's rule."""
    rng, states = np.random.default_rng(1), [f"c{i}" for i in range(categories)]
    x, tags = rng.uniform(0, 10, 15 * categories), np.repeat(states, 15)
    terms = [f"{c}=SUM(s*peak, b_{c}[15,0,200]*flat)" for c in states]
    strings = (
        "s[1,0,50]",
        "Gaussian::peak(x[0,10],5,0.5)",
        "Uniform::flat(x)",
        f"SIMUL::m(tag[{','.join(states)}], {','.join(terms)})",
    )
    limit = rf.Bayesian(
        rf.parametric(*strings, data={"x": x, "tag": tags}, poi="s"), seed=1, workers=1
    ).upper_limit()
    s, (b, weights) = np.linspace(0, 25, 2501), np.polynomial.laguerre.laggauss(10)
    heights = s[:, None, None] * stats.norm.pdf(x, 5, 0.5) + b[:, None] / 10
    posterior = np.exp(-categories * s) * (
        weights @ heights.reshape(len(s), len(b), categories, 15).prod(axis=3)
    ).prod(axis=1)
    cumulative = integrate.cumulative_trapezoid(posterior, s, initial=0)
    wanted = np.interp(0.95 * cumulative[-1], cumulative, s)
    assert limit.observed == pytest.approx(wanted, abs=2e-3 * wanted + 3 * (limit.observed_error or 0))


def test_a_model_file_has_conditional_observables_and_sidebands(events, tmp_path):
    few = {name: column[:50].tolist() for name, column in events.items()}
    (file := tmp_path / "model.yaml").write_text(
        f"version: 1\nparametric:\n  factory: ['{WITH_ERRORS}']\n  conditional: err\n  poi: mu\n"
        f"  fit_range: {{x: [[-9, -1], [0, 9]]}}\n  data: {few}\n"
    )
    built = rf.parametric(WITH_ERRORS, data=few, conditional="err", fit_range={"x": [(-9, -1), (0, 9)]})
    assert rf.fit(rf.load(file)).values == pytest.approx(rf.fit(built).values)


def test_the_counts_of_a_histogram_of_a_category_are_no_weights():
    workspace = workspace_of("cut[no=0,yes=1]", "Efficiency::model(e[0.5,0,1], cut, 'yes')")
    counts = rf.to_datahist({"cut": ["yes"] * 30 + ["no"] * 70}, [workspace["cut"]])
    fit = rf.fit(adopted(workspace, counts, "e", is_stored=True))
    assert (fit.values["e"], fit.errors["e"]) == pytest.approx((0.3, (0.21 / 100) ** 0.5), rel=1e-4)
