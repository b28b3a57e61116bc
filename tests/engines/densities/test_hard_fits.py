"""Fits of pdfs on hard ground, against likelihoods written in numpy and scipy."""

import numpy as np
import parametric_campaign
import pytest
from model_kinds import EVENTS, every_class
from numpy.polynomial.chebyshev import chebval
from root_workspaces import adopted, workspace_of
from scipy import integrate, optimize, special, stats

import rooflow as rf
from rooflow._root import quiet, root
from rooflow.engines.densities.vectorised import Vectorised
from rooflow.engines.selection import engine_as_stored


def solved(nll, start, scales):
    """The minimum, and the errors from second differences."""
    start, scales = np.array(start, float), np.array(scales, float)
    options = {"xatol": 1e-6, "fatol": 1e-10, "initial_simplex": np.eye(len(start) + 1, len(start))}
    shift = optimize.minimize(
        lambda u: nll(*(start + u * scales)), 0 * start, method="Nelder-Mead", options=options
    ).x
    best, steps = start + shift * scales, 0.03 * np.diag(scales)
    bend = [
        [sum(s * t * nll(*(best + s * a + t * b)) for s in (1, -1) for t in (1, -1)) for a in steps]
        for b in steps
    ]
    return best, np.sqrt(np.diag(np.linalg.inv(bend))) * 0.06 * scales


def assert_fit(model, nll, **guesses):
    fit = rf.fit(model)
    values, errors = solved(nll, *zip(*guesses.values(), strict=True))
    assert [fit.errors[name] for name in guesses] == pytest.approx(errors, rel=0.01)
    assert ([fit.values[name] for name in guesses] - values) / errors == pytest.approx(0 * errors, abs=0.01)


def falling(rng, size, slope, low, high):
    return low + np.log1p(rng.random(size) * np.expm1(slope * (high - low))) / slope


@pytest.mark.parametrize("seed", [1, 2, 3, 8])
def test_campaign(seed):
    assert parametric_campaign.faults(seed) == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", [113, 125, 136, 166, 329, 355, 487])
def test_the_hard_models_of_the_campaign(seed):
    assert parametric_campaign.faults(seed) == []


@pytest.mark.parametrize("order", [2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_bernstein_backgrounds_end_no_higher_than_in_stock_roofit(order, seed):
    terms = ",".join(f"c{i}[0.3,0,10]" for i in range(order))
    strings = (
        f"Bernstein::b(m[100,180],{{1,{terms}}})",
        "SUM::model(s[60,-300,600]*Gaussian::g(m,125,1.7),n[5000,0,2e4]*b)",
    )
    x = 100 * (1 + np.random.default_rng(seed).pareto(3.5, 6000))
    fit, stock = rf.fit(rf.parametric(*strings, data={"m": x[x < 180]}, poi="s")), workspace_of(*strings)
    with quiet():
        data = root().RooDataSet.from_numpy({"m": x[x < 180]}, [stock["m"]])
        assert fit.nll < stock["model"].fitTo(data, Save=True, PrintLevel=-1).minNll() + 1e-4


@pytest.mark.parametrize(
    "total",
    [
        "SUM::m(s[5,0,900]*g, b[1500,0,9000]*e)",
        "SUM::m(ExtendPdf(g,s[5,0,900]), ExtendPdf(e,b[1500,0,9000]))",
    ],
)
def test_a_fit_range_makes_no_signal_of_background(total):
    x = falling(np.random.default_rng(3), 2000, -0.3, 0, 10)
    model = rf.parametric(
        "Gaussian::g(x[0,10],5,0.3)",
        "Exponential::e(x,c[-0.2,-2,-0.01])",
        total,
        data=x,
        poi="s",
        fit_range=(3, 8),
    )
    seen = x[(x > 3) & (x < 8)]

    def nll(s, b, c):
        chance = (np.exp(8 * c) - np.exp(3 * c)) / np.expm1(10 * c)
        return (
            s
            + b * chance
            - np.log(s * stats.norm.pdf(seen, 5, 0.3) + b * c * np.exp(c * seen) / np.expm1(10 * c)).sum()
        )

    free, null = (
        solved(nll, [0, 2000, -0.3], [15, 90, 0.02])[0],
        solved(lambda *v: nll(0, *v), [2000, -0.3], [90, 0.02])[0],
    )
    z = np.sqrt(2 * (nll(0, *null) - nll(*free))) * (free[0] > 0)
    assert rf.Asymptotic(model).significance().z == pytest.approx(z, abs=1e-3)


def test_sidebands_of_a_bernstein_polynomial():
    x = np.random.default_rng(1).beta(0.9, 1.4, 3000) * 80 + 100
    string = "ExtendPdf::m(Bernstein::p(x[100,180], {1, a[0.5,0,5], b[0.5,0,5]}), n[1000,0,1e5])"
    seen = (x[(x < 120) | (x > 130)] - 100) / 80

    def nll(n, a, b):
        shape = np.polynomial.Polynomial([1, 2 * a - 2, 1 - 2 * a + b]) * (3 * n / (1 + a + b))
        return n - np.diff(shape.integ()([0.25, 0.375]))[0] - np.log(shape(seen)).sum()

    assert_fit(
        rf.parametric(string, data=x, poi="n", fit_range=[(100, 120), (130, 180)]),
        nll,
        n=(3000, 60),
        a=(0.5, 0.05),
        b=(0.2, 0.03),
    )


def test_a_range_of_two_observables_that_depend_on_each_other():
    rng = np.random.default_rng(2)
    y = rng.uniform(-1, 1, 4000)
    x = rng.normal(0.8 * y, 1.0)
    strings = "Gaussian::g(x[-9,9], prod(k[0.3,-2,2], y[-1,1]), w[1.4,0.5,3])", "PROD::m(g|y, Uniform(y))"
    model = rf.parametric(
        *strings, data={"x": x, "y": y}, poi="k", fit_range={"x": (-1, 4), "y": [(-1, -0.5), (0, 1)]}
    )
    seen = (x > -1) & (x < 4) & ((y < -0.5) | (y > 0))

    def nll(k, w):
        chance = sum(
            integrate.quad(lambda v: np.diff(special.ndtr(np.array([-1 - k * v, 4 - k * v]) / w))[0], *ends)[
                0
            ]
            for ends in ((-1, -0.5), (0, 1))
        )
        return seen.sum() * np.log(chance) - stats.norm.logpdf(x[seen], k * y[seen], w).sum()

    assert_fit(model, nll, k=(0.8, 0.04), w=(1, 0.02))


def test_a_range_that_an_earlier_fit_left_cuts_nothing():
    workspace, x = (
        workspace_of("Exponential::model(x[0,10],c[-0.2,-2,-0.01])"),
        falling(np.random.default_rng(1), 900, -0.3, 0, 10),
    )
    with quiet():
        workspace["model"].fitTo(
            root().RooDataSet.from_numpy({"x": x}, [workspace["x"]]), Range=(4.0, 6.0), PrintLevel=-1
        )
    assert_fit(
        adopted(workspace, {"x": x}, "c"),
        lambda c: len(x) * np.log(np.expm1(10 * c) / c) - c * x.sum(),
        c=(-0.3, 0.02),
    )


def test_an_exponential_far_from_zero():
    x = falling(np.random.default_rng(1), 3000, -0.1, 9000, 9050)
    model = rf.parametric("Exponential::e(x[9000,9050], c[-0.01,-1,0])", data=x)
    assert_fit(model, lambda c: len(x) * np.log(np.expm1(50 * c) / c) - c * (x - 9000).sum(), c=(-0.1, 0.002))


@pytest.mark.parametrize(("low", "high"), [(70, 120), (0, 200)])
def test_a_convolution_is_not_displaced(low, high):
    rng = np.random.default_rng(1)
    x, grid = 91 + rng.standard_cauchy(6000) + rng.normal(0, 2, 6000), np.linspace(low, high, 4001)
    x = x[(x > low) & (x < high)]
    strings = (
        f"BreitWigner::line(x[{low},{high}], m[90,85,95], 2)",
        "FCONV::z(x, line, Gaussian(x, 0, s[1.5,0.3,5]))",
    )

    def nll(m, s):
        norm = integrate.simpson(special.voigt_profile(grid - m, s, 1), x=grid)
        return -np.log(special.voigt_profile(x - m, s, 1) / norm).sum()

    assert_fit(rf.parametric(*strings, data=x, poi="m"), nll, m=(91, 0.04), s=(2, 0.05))


def test_a_line_stops_where_it_would_turn_negative():
    x = np.array([0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5])
    fit = rf.fit(rf.parametric("Chebychev::p(x[0,1], {c[-0.2,-30,30]})", data=x))
    assert fit.values["c"] == pytest.approx(-1, abs=1e-4)
    assert "negative" in " ".join(fit.notes)


def test_weighted_whole_numbers_are_not_taken_for_bins():
    x = np.random.default_rng(1).normal(50, 8, 2000).round()
    fit = rf.fit(
        rf.parametric("Gaussian::g(x[-0.5,99.5], m[45,30,70], 8)", data=x, weights=np.full(2000, 0.05))
    )
    assert (fit.values["m"], fit.errors["m"]) == pytest.approx((x.mean(), x.std() / np.sqrt(2000)), rel=1e-4)


def shifted_template(seed):
    """A model whose template has kinks and no known integral; the template's events; and the data."""
    rng, workspace = (
        np.random.default_rng(seed),
        workspace_of("y[-7,7]", "expr::shifted('x+d',x[-5,5],d[0.05,-1,1])"),
    )
    workspace["y"].setBins(50)
    with quiet():
        template = rf.to_datahist({"y": (simulated := rng.normal(size=20_000))}, [workspace["y"]])
        workspace.Import(
            root().RooHistPdf("t", "", [workspace["shifted"]], [workspace["y"]], template, 1),
            RecycleConflictNodes=True,
        )
        workspace.factory("SUM::model(0.99*t,Uniform::u(x))")
    return adopted(workspace, {"x": (x := rng.normal(size=1000))}, "d"), simulated, x


@pytest.mark.parametrize("seed", [1, 2])
def test_the_error_of_a_shift_between_the_kinks_of_a_template(seed):
    assert rf.fit(shifted_template(seed)[0]).errors["d"] == pytest.approx(1000**-0.5, rel=0.3)


def test_a_numeric_normalisation_leaves_no_pits_in_the_likelihood():
    model, simulated, x = shifted_template(3)
    heights, edges = np.histogram(simulated, 50, (-7, 7))
    shifts, fine = np.linspace(-0.1, 0.1, 101), np.linspace(-5, 5, 20_001)

    def nll(shift):
        at_events, on_grid = (np.interp(v + shift, (edges[1:] + edges[:-1]) / 2, heights) for v in (x, fine))
        return -np.log(0.99 * at_events / np.trapezoid(on_grid, fine) + 0.001).sum()

    found = rf.ProfileLikelihood(model, workers=1).scan(shifts).statistic / 2
    assert np.ptp(found - list(map(nll, shifts))) < 2e-3


@pytest.mark.parametrize("seed", range(3))
def test_the_interval_of_an_end_point_stays_above_the_last_event(seed):
    x = 5.29 * stats.argus.rvs(7.0, size=1500, random_state=seed)
    x = x[x > 5.2]

    def profile(end):
        def nll(k):
            def shape(m):
                return m * np.sqrt(1 - (m / end) ** 2) * np.exp(k * (1 - (m / end) ** 2))

            return len(x) * np.log(integrate.quad(shape, 5.2, end)[0]) - np.log(shape(x)).sum()

        return optimize.minimize_scalar(nll, bounds=(-80, 30), method="bounded").fun

    model = rf.parametric("ArgusBG::a(m[5.2,5.3], end[5.295,5.2,5.3], k[-30,-80,30])", data=x, poi="end")
    interval = rf.ProfileLikelihood(model).interval()
    assert [
        profile(edge) - profile(interval.best) for edge in (interval.lower, interval.upper)
    ] == pytest.approx([0.5, 0.5], abs=2e-3)


def test_a_start_at_which_most_events_are_far_out_in_the_tail():
    x = np.random.default_rng(1).normal(6, 1, 500)
    fit = rf.fit(rf.parametric("Gaussian::g(x[-20,20], m[-8,-10,10], w[0.5,0.1,3])", data=x, poi="m"))
    assert (fit.values["m"], fit.values["w"]) == pytest.approx((x.mean(), x.std()), abs=1e-4)


def test_a_weak_peak_is_found_far_from_its_start():
    rng = np.random.default_rng(5)
    x, masses = np.append(rng.uniform(0, 100, 2000), rng.normal(71, 1, 45)), np.arange(5, 95, 0.02)
    model = rf.parametric(
        "SUM::m(f[0.01,0,1]*Gaussian(x[0,100], mass[20,5,95], 1), Uniform(x))", data=x, poi="f"
    )
    gains = [
        np.log1p(np.outer(np.arange(0, 0.04, 2e-4), 100 * stats.norm.pdf(x, m) - 1)).sum(axis=1).max()
        for m in masses[::25]
    ]
    assert rf.fit(model).values["mass"] == pytest.approx(masses[::25][np.argmax(gains)], abs=0.3)
    assert 0 <= rf.Asymptotic(model).significance().z - np.sqrt(2 * max(gains)) < 0.05


def test_bins_in_two_observables():
    rng = np.random.default_rng(1)
    x, y, edges = rng.normal(0.2, 1, 5000), falling(rng, 5000, -0.5, -6, 6), np.linspace(-6, 6, 7)
    string = "PROD::m(Gaussian(x[-6,6], mean[0,-2,2], w[2,0.3,4]), Exponential(y[-6,6], c[-1,-3,0]))"
    counts = np.histogram2d(x, y, [edges, edges])[0]

    def nll(mean, w, c):
        shares = np.outer(np.diff(special.ndtr((edges - mean) / w)), -np.diff(np.exp(c * edges)))
        return -(counts * np.log(shares / shares.sum())).sum()

    assert_fit(
        rf.parametric(string, data={"x": x, "y": y}, poi="c").binned(6),
        nll,
        mean=(0.2, 0.02),
        w=(1, 0.02),
        c=(-0.5, 0.01),
    )


@pytest.mark.parametrize("dimensions", [1, 2])
def test_condensing_many_events_hides_no_small_narrow_peak(dimensions):
    rng = np.random.default_rng(4)
    x, y = (
        np.append(rng.triangular(0, 0, 1, 60_000) * 0.5, rng.normal(0.3, 0.001, 300)),
        rng.normal(0, 1, 60_300),
    )
    x = np.where(x < 0.4, x, rng.uniform(0, 0.4, len(x)))
    strings = [
        "SUM::along(f[0.004,0,1]*Gaussian(x[0,0.4], m[0.3,0.29,0.31], 0.001), Chebychev(x, {c[-0.5,-1,1]}))"
    ]
    strings += ["PROD::both(along, Gaussian(y[-9,9], 0, 1))"] * (dimensions - 1)
    model = rf.parametric(*strings, data={"x": x, "y": y} if dimensions == 2 else x, poi="f")

    def nll(f, m, c):
        return -np.log(f * stats.norm.pdf(x, m, 0.001) + (1 - f) * chebval(5 * x - 1, [1, c]) / 0.4).sum()

    assert_fit(model, nll, f=(0.005, 5e-4), m=(0.3, 1e-4), c=(-0.6, 0.006))


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize(
    "text",
    [
        "Polynomial::model(x[0,2],{{a[0.5,0,9]}},{})",
        "EXPR::model('1+f',PolyVar::f(x[0,2],{{a[0.5,0,9]}},{}))",
    ],
)
def test_a_polynomial_that_starts_at_a_higher_order(text, order):
    x = 2 * np.linspace(0.01, 0.99, 200) ** 0.7

    def nll(a):
        return -np.log((1 + a * x**order) / (2 + a * 2 ** (order + 1) / (order + 1))).sum()

    best, model = optimize.minimize_scalar(nll, bounds=(0, 9)), rf.parametric(text.format(order), data=x)
    for engine in ("newton", "roostats"):
        fit = rf.fit(model, engine=engine)
        assert (fit.values["a"], fit.notes) == (pytest.approx(best.x, rel=2e-3), ())


def test_each_class_has_the_density_that_roofit_gives_point_by_point():
    engine = engine_as_stored(every_class())
    workspace, stock = engine.likelihood.model.workspace, every_class().workspace
    engine.likelihood.variables.set(engine.point({}))
    alone, expected = root().RooArgSet(stock["x"]), []
    with quiet():
        for value in EVENTS:
            stock["x"].setVal(value)
            expected.append([pdf.getVal(alone) for pdf in stock["model"].pdfList()])
        found = [
            Vectorised(engine.likelihood.keep, pdf, [workspace["x"]])(EVENTS[None].copy())
            for pdf in workspace["model"].pdfList()
        ]
    assert np.transpose(found) == pytest.approx(np.array(expected), rel=1e-4, abs=1e-12)
