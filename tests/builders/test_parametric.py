import gc
import math

import hist
import numpy as np
import pandas as pd
import pytest
import uproot
from reference_data import PROJECT
from scipy import integrate, special, stats

from rooflow._root import label, owned, quiet, root
from rooflow.builders.formula import formula
from rooflow.builders.parametric import parametric
from rooflow.converters import to_pandas
from rooflow.errors import ModelError

PEAK = "Gaussian::peak(x[0,10], mean[5,0,10], width[1,0.1,5])"
COUNT = "Poisson::count(n[0,10], sum::rate(s[1,0,50], b[3,0,50]))"
EVENTS = np.array([3.5, 4.5, 5.25, 6.5])


def density(model, x, **values):
    built = model.root_model
    observables = built.config.GetObservables()
    for name, value in values.items():
        built.variable(name).setVal(value)
    with quiet():
        return [(observables[0].setVal(each), built.pdf.getVal(observables))[1] for each in x]


def nll(model, **values):
    """RooFit's own negative log-likelihood."""
    built = model.root_model
    for name, value in values.items():
        built.variable(name).setVal(value)
    with quiet():
        return owned(built.config.createNLL(built.data)).getVal()


def names(members):
    return [label(node) for node in members or ()]


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("Gaussian(x, 4, 3)", stats.norm(4, 3).pdf),
        ("RooExponential(x, -0.3)", stats.expon(scale=1 / 0.3).pdf),
        ("CBShape(x, 5, 1, 1.5, 3)", stats.crystalball(1.5, 3, 5).pdf),
        ("CrystalBall(x, 5, 1, 1.5, 3, 9, 2)", stats.crystalball(1.5, 3, 5).pdf),
        ("Voigtian(x, 5, 0.4, 0.3)", lambda x: special.voigt_profile(x - 5, 0.3, 0.2)),
        ("ArgusBG(x, 10, -2)", stats.argus(2, scale=10).pdf),
        ("Polynomial(x, {0.5, 0.1})", lambda x: 1 + 0.5 * x + 0.1 * x**2),
        ("Chebychev(x, {0.5})", lambda x: 1 + 0.5 * (x - 5) / 5),
        ("Bernstein(x, {1, 3})", lambda x: 1 + 0.2 * x),
        ("Uniform(x)", lambda x: 1),
        ("SUM(2*3*0.5*Uniform(x), 1*Polynomial(x, {1}))", lambda x: 3 / 10 + (1 + x) / 60),
        ("SUM(ExtendPdf(Uniform(x), 3), ExtendPdf(Polynomial(x, {1}), 1))", lambda x: 3 / 10 + (1 + x) / 60),
        ("Gaussian(x, sum(2*2, 0.5, 1*1*0.25), 1)", stats.norm(4.75).pdf),
        ("Gaussian(x, sum(a[2], a, prod(a, a), -1, -1), a)", stats.norm(6, 2).pdf),
        (
            "SUM(f[0.25]*Uniform::u(x), f*u, Polynomial(x, {f, f}))",
            lambda x: 0.05 + (4 + x + x * x) * 3 / 2540,
        ),
        ("RSUM(0.5*Uniform::u(x), 0.5*Polynomial(x, {1}), u)", lambda x: 0.075 + (1 + x) / 240),
        ("EXPR('1/2 + x^2', x)", lambda x: 0.5 + x**2),
        ("EXPR('1e-20 * exp(-x*x)')", lambda x: np.exp(-x * x)),
        ("EXPR('1 + 99*exp(-((x-3.33)/0.005)^2)')", lambda x: 1 + 99 * np.exp(-(((x - 3.33) / 0.005) ** 2))),
        ("Gaussian(x, expr('(@0-@1)*1e7', 1.0000005, 1.0000001), 1)", stats.norm(4).pdf),
    ],
)
def test_shapes(text, shape):
    x = [1, 3.33, 5, 7]
    area = integrate.quad(shape, 0, 10, points=[3.3, 3.33, 3.36], epsabs=0, epsrel=1e-10)[0]
    assert density(parametric("x[0,10]", text), x) == pytest.approx([shape(v) / area for v in x], rel=1e-6)


def test_convolution():
    model = parametric("x[80,100]", "FCONV::smeared(x, BreitWigner(x, 91, 2.5), Gaussian(x, 0, 2))")
    x = np.array([80.1, 85, 91, 99.9])
    area = integrate.quad(special.voigt_profile, -11, 9, args=(2, 1.25))[0]
    assert density(model, x) == pytest.approx(special.voigt_profile(x - 91, 2, 1.25) / area, rel=1e-3)


def test_macro_function():
    pdf = formula("dbexp(x,a,b,c)", x=(0, 20), a=(0.4, 0, 1), b=(np.float64(3), 0.01, 20), c=(9, 0.01, 20))
    model = parametric(pdf, macros=[PROJECT / "macros/models.cc"])
    x = np.array([0.01, 4])
    for b in (3, 0.01):
        area = 0.4 * -np.expm1(-20 / b) + 0.6 * -np.expm1(-20 / 9)
        expected = (0.4 * np.exp(-x / b) / b + 0.6 * np.exp(-x / 9) / 9) / area
        assert density(model, x, b=b) == pytest.approx(expected, rel=1e-7)


def test_names_that_roofit_would_misread():
    model = parametric(formula("exp(-exp*x/τ) + e", x=(0, 1), exp=2, τ=(1, 0.1, 5), e=0), data={"x": [0.5]})
    assert model.root_model.pois == ("τ",)
    assert density(model, [0]) == pytest.approx([2 / -math.expm1(-2)])


def test_workspace_reads_as_roofit_users_expect():
    model = parametric(PEAK, "SUM::all(mu[2,0,9]*10*peak, b[5,0,inf]*Uniform::flat(x))", data=EVENTS)
    gc.collect()
    w = model.workspace
    signal, background = w["ModelConfig"], w["ModelConfig_bonly"]
    assert (w.GetName(), w["obsData"].numEntries(), w["mu"].getVal(), w["b"].hasMax()) == ("w", 4, 2, False)
    assert sorted(names(signal.GetNuisanceParameters())) == ["b", "mean", "width"]
    assert [(p.GetName(), p.getVal()) for c in (signal, background) for p in c.GetSnapshot()] == [
        ("mu", 2),
        ("mu", 0),
    ]
    assert "Gaussian::peak(x,mean,width)" in model.factory_strings


def test_default_poi():
    assert parametric(PEAK).root_model.pois == ()
    assert parametric(PEAK, poi=["mean", "width"]).root_model.pois == ("mean", "width")
    assert parametric("Gaussian::g(x[0,9], m[1,0,9], s[1])").root_model.pois == ("m",)
    assert not any(each.fixed for each in parametric("Gaussian::g(x[0,9], mu[1], s[1,0.1,2])").parameters)


@pytest.mark.parametrize("n", [2.78, 9, 12])
def test_counts_are_neither_rounded_nor_truncated(n):
    model = parametric(COUNT, data={"n": n})
    assert nll(model, s=6) == pytest.approx(9 - n * math.log(9) + math.lgamma(n + 1))


@pytest.mark.parametrize(
    ("strings", "options", "measured"),
    [
        (["PROD::all(count, Gaussian::c(g[1], b, 2))"], {}, "g"),
        (["PROD::all(count, Gaussian::c(b, 1, 2))"], {}, "c_observed"),
        (["Gaussian::c(g[1,0,100], b, 2)"], {"constraints": "c", "global_observables": "g"}, "g"),
        ([], {"constraints": ["Gaussian(b, g[1], 2)"]}, "g"),
        ([], {"constraints": {"b": (1, 2)}}, "b_observed"),
    ],
)
def test_constraints(strings, options, measured):
    model = parametric(COUNT, *strings, data=[4], **options)
    (found,) = model.root_model.config.GetGlobalObservables()
    assert (found.GetName(), found.getVal(), found.isConstant(), found.hasMin()) == (measured, 1, True, False)
    assert nll(model, b=0.5) == pytest.approx(-stats.poisson.logpmf(4, 1.5) - stats.norm.logpdf(1, 0.5, 2))


@pytest.mark.parametrize(
    ("text", "log_density"),
    [
        ("Poisson(2.5, b)", 2.5 * math.log(3) - 3 - math.lgamma(3.5)),
        ("Lognormal(2.5, b, 1.2)", stats.lognorm.logpdf(2.5, math.log(1.2), scale=3)),
    ],
)
def test_other_constraints(text, log_density):
    assert nll(parametric(COUNT, data=[4], constraints=text)) == pytest.approx(
        -stats.poisson.logpmf(4, 4) - log_density
    )


def test_simultaneous_pdf_counts_a_constraint_once():
    model = parametric(
        "Gaussian::one(x[-50,50], mean[0,-5,5], 1)",
        "SIMUL::both(tag[a,b], a=ExtendPdf(one, 2), b=ExtendPdf(Gaussian::two(x, mean, 2), 1))",
        "PROD::all(both, Gaussian::prior(mean, 1, 0.5))",
        data={"x": [0.5, 1, -1], "tag": ["a", "b", "a"]},
    )
    assert model.root_model.pdf.ClassName() == "RooSimultaneous"
    exact = [-stats.norm.logpdf([0.5, 1, -1, 1], mean, [1, 2, 1, 0.5]).sum() for mean in (0, 2)]
    assert nll(model, mean=2) - nll(model, mean=0) == pytest.approx(exact[1] - exact[0])


def test_conditional_product():
    model = parametric(
        "PROD::all(Gaussian::g(x[0,9], m[1,0,9], error[0.5,2])|error, Uniform::u(error))",
        data={"x": [1, 2], "error": [0.5, 1.5]},
    )
    sigma = np.array([0.5, 1.5])
    exact = stats.truncnorm.logpdf([1, 2], -1 / sigma, 8 / sigma, 1, sigma).sum() - 2 * math.log(1.5)
    assert nll(model) == pytest.approx(-exact)


def test_fit_range():
    model = parametric(PEAK, data=EVENTS, fit_range=(4, 7))
    x = model.workspace["x"]
    assert (x.getMin("fit"), x.getMax("fit"), x.getMin()) == (4, 7, 0)


def test_every_kind_of_events(tmp_path):
    columns = {"x": EVENTS, "w": np.array([1, 2, 0.5, 1]), "run": np.arange(4)}
    with uproot.recreate(tmp_path / "events.root") as file:
        file.mktree("events", {name: values.dtype for name, values in columns.items()}).extend(columns)
    frame, file = pd.DataFrame(columns), root().TFile(str(tmp_path / "events.root"))
    tree = file["events"]
    sources = [
        frame,
        frame.to_records(),
        tree,
        root().RDataFrame(tree),
        uproot.open(tmp_path / "events.root")["events"],
    ]
    models = [parametric(PEAK, data=data, weights="w") for data in sources]
    models += [parametric(PEAK, data=data, weights=columns["w"]) for data in (frame["x"], EVENTS[:, None])]
    models.append(parametric(PEAK, data=models[0].root_model.data))
    for model in models:
        assert to_pandas(model.root_model.data).to_dict("list") == {
            "x": list(EVENTS),
            "weight": [1, 2, 0.5, 1],
        }


def test_every_kind_of_histogram():
    edges = np.array([0.0, 4, 6, 10])
    modern = hist.Hist.new.Variable(edges).Weight().fill(EVENTS, weight=0.5)
    classic = root().TH1D("h", "", 3, edges)
    classic.SetDirectory(0)
    classic.FillN(4, EVENTS, np.full(4, 0.5))
    first = parametric(PEAK, data=modern)
    for data in (classic, uproot.from_pyroot(classic), first.root_model.data):
        model = parametric(PEAK, data=data)
        table = to_pandas(model.root_model.data)
        assert table[["x_low", "weight", "variance"]].to_numpy().tolist() == [
            [0, 0.5, 0.25],
            [4, 1, 0.5],
            [6, 0.5, 0.25],
        ]
        assert model.workspace["x"].numBins() == 3


def test_histograms_of_two_axes_and_of_lost_variances():
    plane = [PEAK, "PROD::both(peak, Uniform::flat(y[0,2]))"]
    classic = root().TH2D("h", "", 2, 0, 10, 2, 0, 2)
    classic.SetDirectory(0)
    classic.Fill(7, 0.5, 3)
    table = to_pandas(parametric(*plane, data=classic, observables=["x", "y"]).data)
    assert table.query("weight > 0")[["x", "y", "weight", "variance"]].to_numpy().tolist() == [
        [7.5, 0.5, 3, 9]
    ]
    with pytest.raises(ModelError, match="weights without variances"):
        parametric(PEAK, data=hist.Hist.new.Regular(2, 0, 10).Double().fill(EVENTS, weight=2))


TWO = ["Gaussian::g1(d1[0,50], rho[2.6,2,3], 0.5)", "Gaussian::g2(d2[0,50], rho, 0.2)", "PROD::model(g1, g2)"]


@pytest.mark.parametrize(
    ("strings", "options", "message"),
    [
        ([], {}, "no factory string defines a pdf"),
        ([PEAK], {"data": [1, 11, np.nan]}, "not a finite number"),
        ([PEAK], {"data": [1, 11]}, "outside"),
        ([PEAK], {"data": []}, "no events"),
        ([PEAK], {"data": "events.csv"}, "read the file"),
        ([PEAK], {"data": {"mass": [1]}}, "no column for 'x'; they have 'mass'"),
        ([PEAK], {"data": {"x": [1], "mean": [1]}}, "'mean', but in the model that looks like a parameter"),
        ([PEAK], {"data": {"x": [1], "width": [1]}, "observables": ["x", "width"]}, "no pdf of its own"),
        ([PEAK], {"poi": "means"}, "unknown parameter 'means'"),
        ([PEAK], {"poi": "x"}, "only one of"),
        ([PEAK], {"fit_range": (5, 11)}, "exceeds its range"),
        ([PEAK], {"constraints": {"mean": (5, 0)}}, "positive uncertainty"),
        ([PEAK], {"constraints": "mean"}, "not a pdf"),
        ([PEAK], {"macros": "absent.cc"}, "cannot read absent.cc"),
        (["Exponential::e(t[0,inf], -1)"], {}, "'e' needs a finite range of 't'"),
        (TWO, {"data": {"d1": [2.7]}}, r"'g2' depends on no observable.*\(d2, rho\)"),
        (TWO, {"data": [2.7, 2.1]}, "1 unnamed columns"),
        (
            [*TWO, "SUM::all(n[1,0,9]*model)"],
            {"data": {"d1": [2.7]}},
            "describes 'd2', which is not an observable",
        ),
        (["EXPR::f('x*y', x[0,1], y[0,1])"], {"data": {"x": [0.5]}}, "'y' has only a range"),
        (["EXPR::f('x*y', x[0,1], y[0,1])"], {}, "cannot tell the observables"),
        (["mean[5,0,10]", "Gaussian::c(mean, 5, 1)", PEAK], {}, "'c' is not part of the model"),
        (["Gaussian::g(x[0,100], mu[1,-9,9], 1)"], {"data": [1]}, r"write x\[-inf,inf\]"),
        ([PEAK, "PROD::p(ExtendPdf(peak, 1), ExtendPdf(Uniform(y[0,1]), 2))"], {}, "each have a yield"),
        ([PEAK, "SIMUL::s(c[a,b], a=peak, b=ExtendPdf(peak, 2))"], {}, "no yield but others do"),
        ([PEAK, "SIMUL::s(c[a,b], a=peak, b=peak)"], {"data": {"x": [1]}}, "category 'c'"),
    ],
)
def test_refusals(strings, options, message):
    with pytest.raises(ModelError, match=message):
        parametric(*strings, **options)


@pytest.mark.parametrize(
    ("text", "variables"),
    [("x', y) ", {}), ("x", {"x": "0,1"}), ("x", {"x": (math.nan, 1)}), ("x", {"x],y[": 1})],
)
def test_formula_cannot_smuggle_syntax(text, variables):
    with pytest.raises(ModelError):
        formula(text, **variables)
