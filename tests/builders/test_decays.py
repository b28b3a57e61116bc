"""Decays, resolutions and the other classes whose arguments are more than numbers."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import rooflow as rf
from rooflow._root import as_set, quiet, root
from rooflow._variables import set_observable
from rooflow.engines.densities import sampling
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.densities.vectorised import Vectorised
from rooflow.engines.selection import select_engine
from rooflow.errors import ModelError

TAU, TAG, BLUR = "p[1.5,0,4]", "tag[b=1,bbar=-1]", "GaussModel(t,0.1,0.4)"
CLASSES = {
    "truth": f"Decay(t,{TAU},TruthModel(t),DoubleSided)",
    "gauss": f"Decay(t,{TAU},{BLUR},SingleSided)",
    "gexp": f"Decay(t,{TAU},GExpModel(t,0.1,0.3,0.5,1,1,1,Flipped),DoubleSided)",
    "sum": f"Decay(t,{TAU},AddModel({{{BLUR},GaussModel(t,0,1.2)}},{{0.7}}),Flipped)",
    "prompt": f"SUM(0.3*GaussModel::r(t,0,0.3),Decay(t,{TAU},r,SingleSided))",
    "mixing": f"BMixDecay(t,mix[yes=-1,no=1],{TAG},{TAU},0.5,0.1,0.05,{BLUR},DoubleSided)",
    "cp_eff": f"BCPEffDecay(t,{TAG},{TAU},0.5,0.1,-1,0.9,0.6,1,0.05,{BLUR},DoubleSided)",
    "cp_gen": f"BCPGenDecay(t,{TAG},{TAU},0.5,0.1,0.2,0.6,0.05,0.02,{BLUR},DoubleSided)",
    "general": f"BDecay(t,{TAU},0.2,1,0.3,expr('0.2*tag',{TAG}),expr('0.5*tag'),0.5,{BLUR},SingleSided)",
    "non_cp": f"NonCPEigenDecay(t,{TAG},{TAU},0.5,0.1,0,q[u=1,d=-1],1,0,0.1,0.2,0,0.3,0,{BLUR},DoubleSided)",
    "efficiency": f"PROD(Efficiency(expr('p*(t+8)/70',{TAU}),cut[no,yes],yes)|t,Gaussian(t,0,3))",
    "hypatia": f"Hypatia2(t,l[-2],0,0,{TAU},0.5,2,3,2.5,2)",
    "legendre": f"PROD(ASUM(0.2*{TAU}*Legendre(c[-0.5,1],2),Legendre(c,0)),Uniform(t))",
    "choice": f"SUM(0.4*Gaussian(t,{TAU},1),MultiPdf(index,Exponential(t,k[-0.1,-1,1]),Uniform(t)))",
    "multivariate": f"MultiVarGaussian({{t,y[-9,9]}},{{{TAU},1}},{{{{1,0.5}},{{0.5,2}}}})",
}
WITH_STRINGS = ("truth", "gauss", "sum", "prompt", "mixing", "general", "efficiency", "hypatia")


def with_events(text, count=600):
    model = rf.parametric("t[-8,8]", text, poi="p")
    return model.with_data(model.generate(count, seed=1))


def one_by_one(built, columns):
    observables, heights = built.config.GetObservables(), []
    with quiet():
        for row in np.transpose(columns).tolist():
            for node, value in zip(observables, row, strict=True):
                set_observable(node, value)
            heights.append(built.pdf.getVal(observables))
    return np.array(heights)


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_is_evaluated_drawn_fitted_and_projected(name):
    model = with_events(CLASSES[name])
    fit = rf.fit(model)
    assert fit.values["p"] == pytest.approx(1.5, abs=3.5 * fit.errors["p"])
    assert rf.projection(model, "t").to_pandas().shape[0] > 5
    engine, _ = select_engine(model, "newton")
    point, channel = engine.point(fit.values), engine.likelihood.factors.channels[0]
    with quiet():
        (toy,) = sampling.sampler(engine.likelihood, point)(np.random.default_rng(1)).events
        (expected,) = sampling.asimov(engine.likelihood, point).events
    axis = [node.GetName() for node in channel.observables].index("t")
    mean = np.average(expected.columns[axis], weights=expected.weights)
    assert toy.columns[axis].mean() == pytest.approx(mean, abs=4 * toy.columns[axis].std() / 600**0.5)
    built = model.root_model
    observables = list(built.config.GetObservables())
    with quiet():
        columns = np.array([built.data.to_numpy()[node.GetName()][:50] for node in observables], float)
        keep = Keeper()
        at_once = Vectorised(keep, built.pdf, observables)(columns)
    assert at_once == pytest.approx(one_by_one(built, columns), rel=1e-9)


@pytest.mark.parametrize("name", WITH_STRINGS)
def test_factory_strings_make_the_same_pdf(name):
    model = with_events(CLASSES[name], 30)
    built, workspace = model.root_model, root().RooWorkspace()
    with quiet():
        pdf = [workspace.factory(text) for text in model.factory_strings][-1]
        observables = workspace.argSet(",".join(node.GetName() for node in built.config.GetObservables()))
        for each in (workspace, built.workspace):
            each["t"].setVal(0.7)
        assert pdf.getVal(observables) == pytest.approx(built.pdf.getVal(built.config.GetObservables()), 1e-5)


def test_a_decay_with_a_tailed_resolution_adds_up_to_one():
    built = rf.parametric("Decay(t[-8,8], 1.5, GExpModel(t, 0.3, 1), DoubleSided)").root_model
    t = np.linspace(-8, 8, 401)
    assert integrate.simpson(one_by_one(built, [t]), t) == pytest.approx(1, abs=1e-6)


def test_a_macro_refuses_a_class_without_a_string_by_name(tmp_path):
    with pytest.raises(ModelError, match="RooGExpModel"):
        rf.export(with_events(CLASSES["gexp"], 30), tmp_path / "model.C")


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("Decay(t[-2,9],1.5,GaussModel(t,0.1,0.4),SingleSided)", stats.exponnorm(1.5 / 0.4, 0.1, 0.4).pdf),
        ("Decay(t[-9,2],1.5,GaussModel(t,0,0.4),Flipped)", lambda t: stats.exponnorm(3.75, 0, 0.4).pdf(-t)),
        ("GExpModel(t[-2,4],0.3,0.6,Flipped)", stats.exponnorm(2, 0, 0.3).pdf),
        ("GExpModel(t[-9,9],0.3,2.4,Flipped)", stats.exponnorm(8, 0, 0.3).pdf),
        ("ASUM(2*Legendre(t[-0.5,1],0),1*Legendre(t,3))", lambda t: 2 + special.eval_legendre(3, t)),
        ("Hypatia2(t[-3,3],-2,0,0,0.8,0.2,90,2,90,2)", stats.t(4, 0.2, 0.4).pdf),
    ],
)
def test_densities_match_scipy(text, shape):
    built = rf.parametric(text).root_model
    low, high = built.workspace["t"].getMin(), built.workspace["t"].getMax()
    t = np.linspace(low, high, 9)[1:-1]
    assert one_by_one(built, [t]) == pytest.approx(shape(t) / integrate.quad(shape, low, high)[0], rel=1e-6)


def test_lifetime_with_errors_for_each_event_an_acceptance_and_weights():
    rng = np.random.default_rng(1)
    error = rng.uniform(0.05, 0.4, 3000)
    t = rng.exponential(1.5, 3000) + rng.normal(0, 1.2 * error)
    kept = (t > -1) & (t < 10) & (rng.random(3000) < special.expit((t - 0.1) / 0.5))
    t, error, weight = t[kept], error[kept], rng.normal(1, 0.6, kept.sum())
    model = rf.parametric(
        "Decay::decay(t[-1,10], tau[1.2,0.5,3], GaussModel(t, 0, s[1,0.3,3], error[0.01,0.5]), SingleSided)",
        "EffProd(decay, expr('1/(1+exp(-(t-0.1)/0.5))'))",
        data={"t": t, "error": error, "weight": weight},
        conditional="error",
    )
    fit = rf.fit(model)
    grid, errors = np.linspace(-1, 10, 801)[:, None], np.linspace(0.05, 0.4, 100)

    def height(t, error, tau, s):
        return stats.exponnorm.pdf(t, tau / (s * error), 0, s * error) * special.expit((t - 0.1) / 0.5)

    def nll(values):
        totals = integrate.simpson(height(grid, errors, *values), grid[:, 0], axis=0)
        return -weight @ np.log(height(t, error, *values) / np.interp(error, errors, totals))

    best = optimize.minimize(nll, [1.5, 1.2], tol=1e-3).x
    for name, value in zip(("tau", "s"), best, strict=True):
        assert fit.values[name] == pytest.approx(value, abs=0.02 * fit.errors[name])


@pytest.mark.parametrize("resolution", ["GaussModel(t,0,1,e[0.05,0.5])", "GExpModel(t,1,2,e[0.05,0.5])"])
def test_interpolated_integrals_equal_those_of_each_event(resolution):
    built = rf.parametric(
        f"Decay::decay(t[0,10], 1.5, {resolution}, SingleSided)",
        "SUM(0.6*EffProd(decay, expr('t/(1+t)')), 0.1*decay, EffProd(Gaussian(t,0,e), expr('1+t')))",
        conditional="e",
    ).root_model
    t, e = built.workspace["t"], built.workspace["e"]
    columns, described = np.array([np.linspace(0.1, 5, 150), np.linspace(0.5, 0.05, 150)]), as_set([t])
    with quiet(), Keeper() as keep:
        at_once = Vectorised(keep, built.pdf, [t, e], [t])(columns)
    for (time, error), height in zip(columns.T[::30], at_once[::30], strict=True):
        t.setVal(time)
        e.setVal(error)
        assert height == pytest.approx(built.pdf.getVal(described), rel=1e-7)


def test_the_index_of_a_choice_is_made_and_is_no_observable():
    events = {"x": np.random.default_rng(1).uniform(0, 9, 200), "index": np.arange(200)}
    model = rf.parametric("MultiPdf(index, Exponential::e(x[0,9],k[-1,-2,1]), Uniform::u(x))", data=events)
    assert [node.GetName() for node in model.root_model.config.GetObservables()] == ["x"]
    assert [str(name) for name, _ in model.workspace["index"]] == ["e", "u"]
    assert "'u' is fitted" in rf.fit(model).notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Decay(t,1,TruthModel(t),OneSided)", "OneSided.*SingleSided"),
        ("Decay(t,1,Gaussian(t,0,1),SingleSided)", "write Decay"),
        ("Decay(t,1,TruthModel(u[0,1]),SingleSided)", "give both one variable"),
        ("SUM(0.5*TruthModel(t),Uniform(t))", "no density"),
        ("TruthModel(t)", "no density"),
        ("AddModel({GaussModel(t,0,1),GaussModel(t,0,2)},{0.5,0.5})", "each but the last"),
        ("BMixDecay(t,a[no,yes],b[no,yes],1,1,0,0,TruthModel(t),DoubleSided)", "minus=-1"),
        ("MultiPdf(i[a,b,c],Uniform(t),Gaussian(t,0,1))", "as many states"),
        ("MultiPdf(i,ExtendPdf(Uniform(t),n[5,0,9]),Gaussian(t,0,1))", "drop the yields"),
        ("Efficiency(0.5,cut[no,yes],maybe)", "maybe"),
        ("Efficiency(0.5,cut[no,yes],'a\");exit(1);//')", "expected a name"),
        ("ASUM(1*Legendre(t,2))", "cosine"),
        ("IntegralMorph(Uniform(t),Gaussian(t,0,1),t,a[0,2])", r"within \[0, 1\]"),
        ("MultiVarGaussian({t,y[0,1]},{0,0},{{1,2},{2,1}})", "positive definite"),
        ("MultiVarGaussian({t,y[0,1]},{0,0},{{1,0}})", "2 rows of 2"),
        ("RooSpHarmonic(t,t,1,1)", "from_workspace"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(ModelError, match=message):
        rf.parametric("t[-8,8]", text)
