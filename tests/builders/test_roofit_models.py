"""The kinds of model that RooFit's tutorials show, each fitted by rooflow and by plain RooFit."""

import hist
import numpy as np
import pytest
from scipy import optimize, stats

import rooflow as rf
from rooflow._root import as_set, owned, quiet, root
from rooflow.workspace.datasets.roofit_generator import seeded

PEAK = "Gaussian::peak(x[0,10],m[5,3,7],s[0.6,0.1,3])"
BACKGROUND = "Chebychev::flat(x[0,10],{a[0.3,-1,1],-0.1})"
BOTH = f"SUM::model(ns[400,0,5000]*{PEAK},nb[900,0,5000]*{BACKGROUND})"
FALLING = "Exponential::fall(x[0,10],k[-0.3,-2,0])"
SLIDING = "Gaussian::slide(x[-6,6],PolyVar::line(y[-4,4],{a[0.3,-3,3],b[0.6,-2,2]}),s[0.8,0.1,3])"
TIME, TAU, TAG = "t[-8,8]", "tau[1.4,0.5,4]", "tag[plus=1,minus=-1]"
SHARP = f"TruthModel::sharp({TIME})"
PER_EVENT = f"Decay::decay({TIME},{TAU},GaussModel::blur(t,0,s[1.2,0.3,4],e[0.1,1]),DoubleSided)"
SIDES = [(0, 3.5), (6.5, 10)]

# Strings that both factories read alike, the observables, and options of the fit.
MODELS = {
    "101": ([PEAK], "x", {}),
    "103 pdf": (["EXPR::model('2+cos(w*x)',x[0,10],w[1.3,1,1.6])"], "x", {}),
    "103 function": (["Gaussian::model(x[0,10],expr::m('sqrt(q)',q[20,1,80]),s[1,0.1,3])"], "x", {}),
    "201": ([f"RSUM::model(f[0.4,0,1]*{BACKGROUND},g[0.6]*{PEAK},Gaussian::wide(x,m,1.5))"], "x", {}),
    "202": ([BOTH], "x", {}),
    "203": ([f"SUM::model(f[0.5,0,1]*{PEAK},Uniform::even(x))"], "x", {"fit_range": [(2, 8)]}),
    "204a": ([BOTH], "x", {"fit_range": [(0, 5.5), (7, 10)]}),
    "204b": ([f"SUM::model(n[1500,0,9000]*{FALLING})"], "x", {"fit_range": SIDES}),
    "209": (
        [
            f"AddModel::two({{GaussModel::core({TIME},0,0.4),GaussModel::tail(t,0,2)}},{{f[0.6,0,1]}})",
            f"Decay::model(t,{TAU},two,DoubleSided)",
        ],
        "t",
        {},
    ),
    "212": ([FALLING], "x", {"fit_range": SIDES}),
    "303": ([SLIDING], "x,y", {"conditional": "y"}),
    "304": ([f"PROD::model({PEAK},Gaussian::other(y[-5,5],n[1,-3,3],2))"], "x,y", {}),
    "305": ([f"PROD::model({SLIDING}|y,Gaussian::other(y,0,w[2,1,5]))"], "x,y", {}),
    "306": ([PER_EVENT], "t,e", {"conditional": "e"}),
    "312": (
        [
            f"SUM::model(f[0.5,0,1]*PROD::spot({PEAK},Gaussian::gy(y[0,10],n[5,3,7],1)),Uniform::even({{x,y}}))"
        ],
        "x,y",
        {"fit_range": {"x": [(0, 6)], "y": [(0, 4.5), (5.5, 10)]}},
    ),
    "501": (
        [
            f"SUM::main(f[0.3,0,1]*{PEAK},{BACKGROUND})",
            "SUM::side(g[0.6,0,1]*Gaussian::known(x,3,s),Uniform::even(x))",
            "SIMUL::model(kind[physics,control],physics=main,control=side)",
        ],
        "x,kind",
        {"given": "kind"},
    ),
    "504": (
        [PEAK, "Gaussian::moved(x,m2[4,3,7],s)", "SIMUL::model(run[early,late],early=peak,late=moved)"],
        "x,run",
        {"given": "run"},
    ),
    "604": ([f"PROD::model(SUM::mix(f[0.5,0,1]*{PEAK},{FALLING}),Gaussian::prior(f,0.6,0.02))"], "x", {}),
    "605": ([f"SUM::model(f[0.5,0,1]*{PEAK},Gaussian::wide(x,m,2.5))"], "x", {}),
    "606": (["ArgusBG::model(x[5.2,5.3],end[5.29,5.25,5.3],c[-25,-80,-1])"], "x", {}),
    "612": (["Polynomial::model(x[-4,4],{a[0.1,-5,5],b[0.3,-5,5],0.01})"], "x", {}),
    "613": ([f"PROD::model({PEAK},Gaussian::prior(seen[5.1],m,0.03))"], "x", {}),
    "701": (
        ["Efficiency::model(expr::eff('a+b*x',a[0.3,0,0.6],b[0.04,0,0.06],x[0,10]),cut[lost,kept],'kept')"],
        "cut,x",
        {"conditional": "x"},
    ),
    "703": ([f"EffProd::model({FALLING},expr::eff('x*x/(c+x*x)',x,c[2,0.1,9]))"], "x", {}),
    "704": (
        [
            "prod::even(PolyVar::p(c[-1,1],{1,0.2,0.4}),expr::ch('exp(-t/2)*cosh(t/8)',t[0,9]))",
            "prod::odd(PolyVar::q(c,{0.2,0,3}),expr::sh('exp(-t/2)*sinh(t/8)',t))",
            "ASUM::model(f[0.4,0,1]*even,odd)",
        ],
        "c,t",
        {},
    ),
    "708 mixing": (
        [f"BMixDecay::model({TIME},mix[yes=-1,no=1],{TAG},{TAU},dm[0.5,0.2,1],0.1,0.04,{SHARP},DoubleSided)"],
        "t,mix,tag",
        {},
    ),
    "708 cp": (
        [f"BCPEffDecay::model({TIME},{TAG},{TAU},0.5,0.1,-1,1,im[0.6,-1,1],1,0.04,{SHARP},DoubleSided)"],
        "t,tag",
        {},
    ),
    "708 general": (
        [
            f"expr::odd('0.8*a*tag',a[0.6,-1,1],{TAG})",
            f"BDecay::model({TIME},{TAU},0.3,1,0.5,0,odd,0.5,{SHARP},DoubleSided)",
        ],
        "t,tag",
        {},
    ),
}


def stock(*strings):
    workspace = root().RooWorkspace("stock")
    with quiet():
        made = [workspace.factory(text) for text in strings]
    return workspace, made[-1]


def drawn(workspace, pdf, observables, given=None, count=1500):
    """Events from RooFit's generator, with the ``given`` observable spread evenly."""
    with quiet(), seeded(3):
        described = workspace.argSet(",".join(name for name in observables.split(",") if name != given))
        if given is None:
            return owned(pdf.generate(described, NumEvents=count, AutoBinned=False))
        node, rng = workspace[given], np.random.default_rng(1)
        values = (
            rng.integers(0, 2, count)
            if node.isCategory()
            else rng.uniform(node.getMin(), node.getMax(), count)
        )
        even = rf.to_dataset({given: values}, [node])
        return owned(pdf.generate(described, ProtoData=even))


def stock_fit(pdf, data, **options):
    with quiet():
        result = owned(pdf.fitTo(data, Save=True, PrintLevel=-1, Strategy=2, **options))
    return {each.GetName(): (each.getVal(), each.getError()) for each in result.floatParsFinal()}


def assert_agree(fit, expected, *, errors=True):
    assert fit.converged
    assert set(fit.errors) == set(expected)
    for name, (value, error) in expected.items():
        assert fit.values[name] == pytest.approx(value, abs=0.05 * error), name
        assert not errors or fit.errors[name] == pytest.approx(error, rel=0.03), name


@pytest.mark.parametrize("name", MODELS)
def test_same_strings_give_the_same_fit(name):
    strings, observables, options = MODELS[name]
    workspace, pdf = stock(*strings)
    options, own = dict(options), {}
    data = drawn(workspace, pdf, observables, options.pop("given", options.get("conditional")))
    if "conditional" in options:
        own["ConditionalObservables"] = workspace.argSet(options["conditional"])
    if intervals := options.get("fit_range"):
        by_axis = intervals if isinstance(intervals, dict) else {"x": intervals}
        count = max(map(len, by_axis.values()))
        for axis, pairs in by_axis.items():
            for place in range(count):
                with quiet():
                    workspace[axis].setRange(f"part{place}", *pairs[place % len(pairs)])
        own["Range"] = ",".join(f"part{place}" for place in range(count))
    fit = rf.fit(rf.parametric(*strings, data=data, **options))
    assert_agree(fit, stock_fit(pdf, data, **own), errors=name != "606")  # an end point's NLL is no parabola


def test_convolution_208():
    """RooFit's own result is displaced by its grid, so the reference is a sum in numpy."""
    text = "FCONV::model(x[-8,25],Landau::loss(x,m[4,0,9],1),Gaussian::blur(x,0,s[1.5,0.3,4]))"
    data = drawn(*stock(text), "x", count=500)
    x, grid = data.to_numpy()["x"], np.linspace(-8, 25, 1321)
    places, shares = np.polynomial.hermite_e.hermegauss(60)
    table = np.linspace(-70, 90, 32001)
    # scipy's Landau distribution has another origin and scale than ROOT's.
    landau = stats.landau(np.log(np.pi / 2), np.pi / 2).pdf(table)

    def nll(values):
        height = np.interp(grid[:, None] - values[0] - values[1] * places, table, landau) @ shares
        return -np.log(np.interp(x, grid, height / np.trapezoid(height, grid))).sum()

    fit = rf.fit(rf.parametric(text, data=data))
    for name, value in zip("ms", optimize.minimize(nll, [4, 1.5], method="Nelder-Mead").x, strict=True):
        assert fit.values[name] == pytest.approx(value, abs=0.05 * fit.errors[name])


def test_a_gaussian_as_a_pdf_of_two_observables_301():
    workspace, pdf = stock(SLIDING.replace("s[0.8,0.1,3]", "0.8"))
    data = drawn(workspace, pdf, "x,y", count=500)
    formula = "EXPR('exp(-0.5*((x-a-b*y)/0.8)^2)',x[-6,6],y[-4,4],a[0.3,-3,3],b[0.6,-2,2])"
    assert_agree(rf.fit(rf.parametric(formula, data=data)), stock_fit(pdf, data))


def stock_template(workspace, name, axis, counts):
    workspace[axis].setBins(len(counts))
    table = root().RooDataHist(f"{name}_counts", "", workspace.argSet(axis))
    for index, count in enumerate(counts):
        table.set(index, float(count), 0.0)
    with quiet():
        workspace.Import(root().RooHistPdf(name, "", workspace.argSet(axis), table))


def histogram(counts, low, high):
    made = hist.Hist.new.Reg(len(counts), low, high).Double()
    made[...] = counts
    return made


@pytest.mark.parametrize(
    ("first", "last", "axis", "observables"),
    [
        (PER_EVENT, "PROD::model(decay|e,table)", "e", "t,e"),
        (PEAK, "SUM::model(f[0.3,0,1]*peak,table)", "x", "x"),
    ],
    ids=["307", "706"],
)
def test_templates(first, last, axis, observables):
    counts, (workspace, _) = [20, 90, 70, 40, 25, 10], stock(first)
    stock_template(workspace, "table", axis, counts)
    with quiet():
        pdf = workspace.factory(last)
    data = drawn(workspace, pdf, observables)
    shape = histogram(counts, workspace[axis].getMin(), workspace[axis].getMax())
    model = rf.parametric(first, last, shapes={f"table({axis})": shape}, data=data)
    assert_agree(rf.fit(model), stock_fit(pdf, data))


def test_a_threshold_for_each_event_314():
    """A narrow resolution stands for the sharp start, since no string lets a range end at a variable."""
    rng = np.random.default_rng(2)
    start = rng.uniform(0, 1, 1500)
    time = start + rng.exponential(0.7, 1500)
    events = {"t": time[time < 5], "start": start[time < 5]}
    text = "Decay(t[0,5],tau[1,0.1,4],GaussModel(t,start[0,1],1e-3),SingleSided)"
    workspace, pdf = stock("start[0,1]", "Exponential::model(t[0,5],expr::k('-1/tau',tau[1,0.1,4]))")
    with quiet():
        data = root().RooDataSet.from_numpy(events, list(workspace.argSet("t,start")))
        workspace["t"].setRange(workspace["start"], root().RooFit.RooConst(5))
    expected = stock_fit(pdf, data, ConditionalObservables=workspace.argSet("start"))
    assert_agree(rf.fit(rf.parametric(text, data=events, conditional="start")), expected)


def test_weighted_events_403():
    text = "Polynomial::model(x[-3,3],{a[0,-1,1],b[0.5,0,5]})"
    x = np.random.default_rng(4).uniform(-3, 3, 1000)
    events, (workspace, pdf) = {"x": x, "weight": 2 + x * x}, stock(text)
    data = root().RooDataSet.from_numpy(events, [workspace["x"]], weight_name="weight")
    assert_agree(rf.fit(rf.parametric(text, data=events)), stock_fit(pdf, data, AsymptoticError=True))


def test_a_fit_as_a_pdf_608():
    fit = rf.fit(rf.parametric(PEAK, data=drawn(*stock(PEAK), "x"))).subset("m", "s")
    means, rows = list(fit.values.values()), fit.covariance.tolist()
    numbers = f"{means},{rows}".translate(str.maketrans("[]", "{}"))
    built = rf.parametric(f"MultiVarGaussian({{m[3,7],s[0.1,3]}},{numbers})").root_model
    point = np.add(means, [0.02, -0.01])
    for name, value in zip("ms", point, strict=True):
        built.workspace[name].setVal(value)
    expected = stats.multivariate_normal(means, rows).pdf(point)
    assert built.pdf.getVal(built.config.GetObservables()) == pytest.approx(expected)


def test_steep_pdf_in_wide_bins_614():
    workspace, pdf = stock("Exponential::model(x[0,5],k[-1.5,-5,0])")
    workspace["x"].setBins(8)
    counts = np.rint(1e4 * np.diff(stats.expon(scale=1 / 1.7).cdf(np.linspace(0, 5, 9))))
    data = root().RooDataHist.from_numpy(counts, [workspace["x"]])
    model = rf.parametric("Exponential(x[0,5],k[-1.5,-5,0])", data=histogram(counts, 0, 5))
    assert_agree(rf.fit(model), stock_fit(pdf, data, IntegrateBins=1e-6))


def test_discrete_profiling_619():
    """Against a loop over the pairs of functions, with half a unit of NLL for each parameter."""
    shapes = [
        PEAK,
        "Landau::skew(x,m,w[0.4,0.1,2])",
        FALLING,
        "Chebychev::cheb(x,{a[-0.8,-1,1],b[0.2,-1,1]})",
    ]
    whole = "SUM::first(f[0.3,0,1]*Gaussian::bump(x,m,0.5),{})", "SUM::second(g[0.5,0,1]*{},Uniform::even(x))"
    joint = "SIMUL::model(kind[one,two],one=first,two=second)"
    workspace, pdf = stock(*shapes, whole[0].format("fall"), whole[1].format("peak"), joint)
    data, tried = drawn(workspace, pdf, "x,kind", "kind"), []
    for background in ("fall", "cheb"):
        for signal in ("peak", "skew"):
            _, pdf = kept = stock(*shapes, whole[0].format(background), whole[1].format(signal), joint)
            values = stock_fit(pdf, data)
            with quiet():
                tried.append((owned(pdf.createNLL(data)).getVal() + len(values) / 2, values))
            del kept
    choices = whole[0].format("MultiPdf(i,fall,cheb)"), whole[1].format("MultiPdf(j,peak,skew)")
    fit = rf.fit(rf.parametric(*shapes, *choices, joint, data=data))
    for name, (value, error) in min(tried, key=lambda each: each[0])[1].items():
        assert fit.values[name] == pytest.approx(value, abs=0.05 * error)


def test_morphing_705():
    text = "IntegralMorph::model(Gaussian::a(x[-15,15],-4,1),Gaussian::b(x,4,2),x,alpha[0.7,0,1])"
    built, (workspace, pdf) = rf.parametric(text).root_model, stock(text)
    workspace["x"].setBins(1000, "cache")
    observables = workspace.argSet("x")
    for x in np.linspace(-4, 1, 6):
        for each in (workspace, built.workspace):
            each["x"].setVal(x)
        with quiet():
            assert built.pdf.getVal(built.config.GetObservables()) == pytest.approx(pdf.getVal(observables))


def test_kernel_estimate_707():
    """The widths and the treatment of the ends differ, so the two agree only within their noise."""
    workspace, pdf = stock(BACKGROUND)
    data, x = drawn(workspace, pdf, "x", count=3000), workspace["x"]
    with quiet():
        keys = root().RooKeysPdf("keys", "", x, data, root().RooKeysPdf.MirrorBoth)
    built = rf.parametric("x[0,10]", shapes={"own": data}).root_model
    for value in np.linspace(1, 9, 9):
        x.setVal(value)
        built.workspace["x"].setVal(value)
        own = built.pdf.getVal(built.config.GetObservables())
        assert own == pytest.approx(keys.getVal(as_set([x])), rel=0.04)
