"""Fits, intervals and toys of parametric models, beside stock RooFit."""

from functools import partial

import numpy as np
import peers
from harness import Timing, group, heading, line, row, timed

import rooflow as rf
from rooflow._root import owned, quiet, root

TOYS = 100


def _categories(count):
    strings = ["x[2900,3300]", "s[1200,0,1e5]", "mass[3097,3080,3110]"]
    for i in range(count):
        peak, rest = (
            f"Gaussian::p{i}(x,mass,w{i}[{12 + 4 * i},5,60])",
            f"Chebychev::r{i}(x,{{c{i}[-0.3,-1,1]}})",
        )
        strings.append(f"SUM::m{i}(prod(s,{1 / count})*{peak},n{i}[{900 * (i + 1)},0,1e6]*{rest})")
    states = [f"k{i}" for i in range(count)]
    return [
        *strings,
        f"SIMUL::model(k[{','.join(states)}],{','.join(f'{s}=m{i}' for i, s in enumerate(states))})",
    ]


MODELS = {
    "A peak of fixed shape, 600 events": [
        "SUM::model(s[50,0,1e3]*Gaussian::p(x[60,120],91,2.5),n[550,0,1e4]*Exponential::r(x,c[-0.02,-0.2,0.1]))"
    ],
    "A Johnson peak, 3,000 events": [
        "Johnson::p(x[1780,1950],mass[1865,1850,1880],w[12,3,40],0.1,tails[1.5,0.5,5])",
        "SUM::model(s[2000,0,1e5]*p,n[1000,0,1e5]*Chebychev::r(x,{c[-0.2,-1,1]}))",
    ],
    "A peak on ARGUS's function, 12,000 events": [
        "ArgusBG::r(x[5.2,5.29],5.29,c[-20,-80,-1])",
        "SUM::model(s[2000,0,1e5]*Gaussian::p(x,mass[5.279,5.27,5.285],w[0.003,0.001,0.01]),n[10000,0,1e6]*r)",
    ],
    "A dijet formula, 30,000 events": [
        "EXPR::r('pow(1-x/13,a)/pow(x/13,b)',x[1,6],a[8,0,30],b[2,0,8])",
        "SUM::model(s[150,0,1e4]*Gaussian::p(x,3,0.15),n[30000,0,1e6]*r)",
    ],
    "Five categories, 15,000 events": _categories(5),
    "Mass and angle, 40,000 events": [
        "PROD::p(Gaussian::px(x[5000,5700],mass[5367,5300,5400],w[25,8,80]),Polynomial::py(y[-1,1],{0,a[0.8,-1,3]}))",
        "PROD::r(Exponential::rx(x,c[-0.002,-0.02,0.01]),Chebychev::ry(y,{b[0.2,-1,1]}))",
        "SUM::model(s[10000,0,1e6]*p,n[30000,0,1e6]*r)",
    ],
    "Two peaks with tails, 200,000 events": [
        "CBShape::p(x[9,10.5],mass[9.46,9.3,9.6],w[0.07,0.02,0.2],turn[1.6,0.5,4],3)",
        "CBShape::q(x,sum(mass,0.563),prod(1.06,w),turn,3)",
        "SUM::model(s[8e4,0,1e7]*p,t[3e4,0,1e7]*q,n[9e4,0,1e7]*Bernstein::r(x,{1,a[0.9,0,5],b[0.7,0,5]}))",
    ],
}


def _stock_fit(workspace, **options):
    with quiet():
        owned(workspace["model"].fitTo(workspace["obsData"], Save=True, PrintLevel=-1, **options))
    return workspace["s"]


def _stock_interval(workspace):
    signal = _stock_fit(workspace, Minos=workspace.argSet("s"))
    return signal.getVal() + signal.getErrorLo(), signal.getVal() + signal.getErrorHi()


def _stock_toys(workspace, toys):
    """Each is generated and fitted once, without errors."""
    with peers.stock():
        workspace.saveSnapshot("truth", workspace.allVars())
        for _ in range(toys):
            workspace.loadSnapshot("truth")
            data = owned(
                workspace["model"].generate(workspace["ModelConfig"].GetObservables(), Extended=True)
            )
            owned(workspace["model"].fitTo(data, Save=True, PrintLevel=-1, Hesse=False))


def _fit(model):
    fit = rf.fit(model)
    return fit.values["s"], fit.errors["s"]


def _interval(model):
    interval = rf.ProfileLikelihood(model).interval()
    return interval.lower, interval.upper


def _toys(model):
    """Half of them under each of two hypotheses. Each is fitted twice."""
    signal = next(p.value for p in model.parameters if p.name == "s")
    rf.Frequentist(model, toys=TOYS // 2, seed=1, workers=1).test({"s": 0.9 * signal}, {"s": signal})


@group
def pdfs():
    times: dict[str, list[tuple[str, Timing, Timing]]] = {
        "A fit with errors": [],
        "An interval": [],
        "A toy": [],
    }
    for name, strings in MODELS.items():
        with quiet():
            plain = root().RooWorkspace("w")
            for string in strings:
                plain.factory(string)
        empty = rf.parametric(*strings, poi="s")
        events = empty.generate(seed=1)
        observables = [plain.arg(column) for column in events]
        with quiet():
            plain.Import(rf.to_dataset(events, observables, name="obsData"))
            config = root().RooStats.ModelConfig("ModelConfig", plain)
            config.SetPdf("model")
            config.SetObservables(observables)
            plain.Import(config)
        ours, theirs, toys = (
            partial(empty.with_data, events),
            partial(root().RooWorkspace, plain),
            2 + 20_000 // len(events),
        )
        pairs = (
            (timed(_fit, ours), timed(lambda w: ((s := _stock_fit(w)).getVal(), s.getError()), theirs)),
            (timed(_interval, ours), timed(_stock_interval, theirs)),
            (timed(_toys, ours, per=TOYS), timed(partial(_stock_toys, toys=toys), theirs, per=toys)),
        )
        for rows, pair in zip(times.values(), pairs, strict=True):
            rows.append((name, *pair))
    for (job, rows), peer in zip(times.items(), ("fitTo", "MINOS", "generate and fitTo"), strict=True):
        heading(f"{job} of a freshly made parametric model")
        for name, own, stock in rows:
            row(name, own, {peer: stock})
        line(
            "Geometric mean",
            "",
            "",
            f"{np.exp(np.mean([np.log(b.seconds / a.seconds) for _, a, b in rows])):.3g}",
            "",
            "",
        )
