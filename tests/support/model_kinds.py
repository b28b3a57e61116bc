"""Models of every origin, as built and after edits, for the tests of factory strings and macros."""

from functools import cache

import numpy as np
from examples import four_leptons, two_bins
from reference_data import CASES, PROJECT, WORKSPACES, reference_file
from reference_specs import every_feature

import rooflow as rf
from rooflow._root import root
from rooflow.workspace.factory_classes import PDFS

HOSTILE = 'a "b" \\ */ ??/ \n"); gSystem->Exit(7); // } µ\\'
EVENTS = np.linspace(0.3, 9.7, 40)


def peak(**options):
    signal = "Gaussian::g(x[0,10],m[5,3,7],0.7123456789)"
    text = f"SUM::model(s[8,0,50]*{signal},b[30,0,99]*Exponential(x,k[-0.1,-1,1]))"
    return rf.parametric(text, **{"data": EVENTS, "poi": "s", "constraints": {"m": (5.1, 0.3)}} | options)


def in_cpp():
    pdf = rf.formula("dbexp(x,a,b,c)", x=(0, 20), a=(0.4, 0, 1), b=(3, 0.01, 20), c=(9, 0.01, 20))
    return rf.parametric(pdf, macros=PROJECT / "macros" / "models.cc", data=EVENTS)


def categories():
    return rf.parametric(
        "ExtendPdf::a(Gaussian(x[0,10],m[5,3,7],2),na[20,0,99])",
        "ExtendPdf::b(Polynomial(x,{p[0.1,0,1]},2),nb[20,0,99])",
        "SIMUL::model(tag[plus=1,minus=-1],plus=a,minus=b)",
        data={"x": EVENTS, "tag": ["plus", "minus"] * 20},
        poi="m",
    )


def every_class():
    """Each signature of each pdf, with arguments that all differ, in a recursive sum."""
    special = {"m0": "11", "dm0": "0.05", "kappa": "1.7", "mu": "-0.5", "{coefficients}": "{0.2,0.1}"}
    special |= {"{exponents}": "{1,2}", "{observables}": "{x}", "tail": "0.1", "xi": "0.1", "c": "1.5"}
    special |= {"rho_left": "-0.1", "rho_right": "-0.2", "mean": "at", "peak": "at", "beta": "0.1"}
    pdfs = []
    for kind, signatures in PDFS.items():
        for signature in signatures:
            words = signature.replace("?", "").split(", ")
            values = ["1" if w[0] == "#" else special.get(w, f"{1 + i / 7}") for i, w in enumerate(words)]
            pdfs.append(f"{kind}({','.join([special.get(words[0], 'x'), *values[1:]])})")
    pdfs.append("EffProd(Gaussian(x,at,3),PolyVar(x,{0.1,0.01},1))")
    total = f"RSUM::model({','.join(f'f[0.05,0,1]*{pdf}' for pdf in pdfs[:-1])},{pdfs[-1]})"
    return rf.parametric("x[0.1,10]", "at[5,4,6]", total, data=EVENTS, observables="x")


def conditional():
    return rf.parametric(
        "PROD::model(Gaussian(x[0,10],sum(m[4,3,7],y[0,1]),e[1,3])|{y,e},Uniform({y,e}))",
        data={"x": EVENTS, "y": EVENTS[::-1] / 10, "e": 1 + EVENTS / 5},
    )


def by_hand():
    model = two_bins()
    model.workspace.var("lumi").setVal(0.25)
    model.workspace.var("lumi").setConstant(True)
    model.workspace.var("nom_jes").setVal(0.4)
    model.workspace.function("top_sr_Hist_alpha").setAllInterpCodes(0)
    return model


def foreign():
    """Names that the factory would misread, and global observables in the data."""
    roofit = root()
    x, mean = roofit.RooRealVar("x-1", HOSTILE, 0, 10, "GeV"), roofit.RooRealVar("2 mean", "", 5, 0, 10)
    measured, width = roofit.RooRealVar("measured", "", 5, -99, 99), roofit.RooRealVar("width", "", 2, 1, 4)
    twice = roofit.RooFormulaVar("twice", "", "2 * width", [width])
    parts = [
        roofit.RooGaussian("a,b", "", x, mean, twice),
        roofit.RooGaussian("c", "", measured, mean, roofit.RooFit.RooConst(0.87654321)),
    ]
    data = roofit.RooDataSet("data", "", {x})
    for value in EVENTS:
        x.setVal(value)
        data.add({x})
    data.setGlobalObservables({roofit.RooRealVar("measured", "", 5.5)})
    workspace = roofit.RooWorkspace("my workspace")
    workspace.Import(roofit.RooProdPdf("model", "", parts), Silence=True)
    workspace.Import(data)
    return rf.Model.from_workspace(workspace)


def histogram_pdf():
    """A histogram in two observables, with other bins than they have."""
    workspace = root().RooWorkspace("w")
    workspace.factory("PROD::signal(Gaussian(x[0,10],m[5,3,7],1),Uniform(y[0,2]))")
    x, y = workspace.var("x"), workspace.var("y")
    x.setBins(4)
    y.setBins(2)
    table = root().RooDataHist("table", "", [x, y])
    for index in range(8):
        table.set(index, 1 + index**2, 0)
    workspace.Import(root().RooHistPdf("background", "", [x, y], table))
    x.setBins(20)
    workspace.factory("SUM::model(s[5,0,50]*signal,b[30,0,99]*background)")
    return rf.Model.from_workspace(workspace, data={"x": EVENTS, "y": EVENTS[::-1] / 5})


def _loaded(path):
    return lambda: rf.load(path)


def _published(name):
    return lambda: rf.load(reference_file(name))


_KINDS = {
    **{
        path.name: _loaded(path)
        for path in [*sorted(WORKSPACES.glob("*.yaml")), WORKSPACES / "yields.csv"]
        if path.name != "search.yaml"
    },  # which needs its ntuples
    "every count": lambda: rf.Model(every_feature(1)),
    "every template": lambda: rf.Model(every_feature(3)),
    "pyhf": _loaded(CASES / "awkward_names.json"),
    "counting card": _published("datacards/datacard-1-counting-experiment.txt"),
    "shape card": _published("datacards/datacard-2-template-analysis.txt"),
    "parametric card": _published("datacards/datacard-3-parametric-analysis.txt"),
    "card of histograms and pdfs": _published("datacards/probes/d_datahist.txt"),
    "histfactory": _published("workspaces/histfactory_lognorm.root"),
    "hs3": _published("hs3/simultaneous_unbinned.json"),
    "cpp": in_cpp,
    "every class": every_class,
    "conditional": conditional,
    "convolution": lambda: rf.parametric(
        "FCONV::model(x[0,10],BreitWigner(x,m[5,4,6],1),Gaussian(x,0,0.5))", data=EVENTS
    ),
    "fit range": lambda: peak(fit_range=[(0, 4), (4.5, 9)]),
    "weighted": lambda: peak().with_data({"x": EVENTS}, weights=1 + EVENTS / 7),
    "weighted bins": lambda: peak().with_data({"x": EVENTS}, weights=1 + EVENTS / 7).binned([0, 3, 4, 10]),
    "no data": lambda: peak(data=None),
    "edited": lambda: peak().fixed(k=-0.2).with_range("s", 2, None).with_range("b", 1, 80),
    "binned categories": lambda: categories().binned(4),
    "blinded": lambda: categories().blinded("minus"),
    "masked": lambda: categories().masked("plus"),
    "renamed": lambda: categories().renamed({"m": HOSTILE, "plus": HOSTILE.replace(";", "")}),
    "hostile counts": lambda: four_leptons().renamed({"zz": HOSTILE}).fixed(mu=2),
    "combined": lambda: rf.combine([two_bins(), peak(), four_leptons()], share_poi=False, separate="*"),
    "combined twice": lambda: rf.combine(
        {"a": two_bins(), "b": two_bins(), "peak": peak()}, share_poi=False, shared="lumi", separate="*"
    ),
    "by hand": by_hand,
    "histogram pdf": histogram_pdf,
    "foreign": foreign,
}
KINDS = tuple(_KINDS)


@cache
def model_of(kind):
    return _KINDS[kind]()
