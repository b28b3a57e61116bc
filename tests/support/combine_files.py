"""A script that fills the working directory with workspaces of classes that are stored as Combine's are.

The classes have the names, versions and members, and no mathematics. They must not reach the tests' process.
"""

import os
import sys

import numpy as np
import ROOT

CLASS = """
%(template)s struct %(name)s : %(base)s {
   %(members)s
   %(name)s() {}
   %(name)s(const char *name, const RooArgList &a) : %(made)s {}
   %(name)s(const %(name)s &o, const char *name = nullptr) : %(copied)s {}
   TObject *clone(const char *name) const override { return new %(name)s(*this, name); }
   double evaluate() const override { return 1; }
   ClassDefInlineOverride(%(name)s, %(version)d);
};
"""
TAILS = ["mean", "width", "alpha1", "n1", "alpha2", "n2"]
EDGES = np.array([0, 1, 4, 10.0])
EVENTS = np.array([0.5, 1.2, 2.0, 4.4, 4.9, 5.1, 5.3, 7.5, 9.0])
SPLINES = {
    "two": ("CSPLINE", [3, 7], [1, 4]),
    "three": ("CSPLINE", [3, 4.5, 7], [1, 4, 2]),
    "many": ("CSPLINE", [3, 3.6, 4.5, 5, 6.2, 7], [1, 4, 2, 3, 5, 2]),
    "ramps": ("LINEAR", [3, 4.5, 5, 7], [1, 4, 2, 3]),
}


def source(name, version, proxies, lists=(), plain=(), base="RooAbsPdf", template=""):
    plain = dict(plain)
    members = {**dict.fromkeys(proxies, "RooRealProxy"), **dict.fromkeys(lists, "RooListProxy"), **plain}
    made = [f'{each}("{each}", "", this, (RooAbsReal &)a[{i}])' for i, each in enumerate(proxies)]
    made += [f'{each}("{each}", "", this)' for each in lists]
    copied = [f'{each}("{each}", this, o.{each})' for each in (*proxies, *lists)]
    copied += [f"{each}(o.{each})" for each in plain]
    arguments = "".join(f", (RooAbsReal &)a[{i}]" for i in range(7) if base == "RooCrystalBall")
    return CLASS % {
        "template": template,
        "name": name,
        "base": base,
        "version": version,
        "members": " ".join(f"{kind} {each}{'{}' * (each in plain)};" for each, kind in members.items()),
        "made": ", ".join([f'{base}(name, ""{arguments})', *made]),
        "copied": ", ".join([f"{base}(o, name)", *copied]),
    }


def workspace(*strings):
    w = ROOT.RooWorkspace("w")
    w.factory("x[0,10]").setBinning(ROOT.RooBinning(3, EDGES))
    for text in strings:
        w.factory(text)
    return w


def add(w, kind, name, arguments, **members):
    node = kind(name, ROOT.RooArgList([w.arg(each) for each in arguments]))
    for key, value in members.items():
        if key in ("pars", "_coefList", "_coeffList"):
            getattr(node, key).add(ROOT.RooArgList([w.arg(each) for each in value]))
        else:
            setattr(node, key, value)
    w.Import(node, RecycleConflictNodes=True, Silence=True)


def add_histogram(w, name, contents):
    histogram = ROOT.RooDataHist(name, "", {w["x"]})
    for index, content in enumerate(contents):
        histogram.set(index, content, content**0.5)
    w.Import(histogram)


def peaks():
    tails = ["alpha1[1,0.1,5]", "n1[3,0.5,400]", "alpha2[1.5,0.1,5]", "n2[5,0.5,400]"]
    return workspace("mean[5,0,10]", "width[0.8,0.1,3]", "xp[0.3,-1,1]", *tails)


def write_later_versions():
    ROOT.gInterpreter.Declare(
        source("RooDoubleCBFast", 2, [], base="RooCrystalBall")
        + source("RooDoubleCB", 1, ["x", "xp", *TAILS])
    )
    w = peaks()
    add(w, ROOT.RooDoubleCBFast, "fast", ["x", *TAILS])
    add(w, ROOT.RooDoubleCB, "slow", ["x", "xp", *TAILS])
    w.writeToFile("later.root")


def write_pdfs():
    w = peaks()
    for text in ("c1[0.5,0,5]", "c2[2,0,5]", "c3[1,0,5]", "power[0.7,-3,3]", "MH[5,3,7]", "Uniform::flat(x)"):
        w.factory(text)
    w.factory("Gaussian::peak(x,mean,width)")
    add(w, ROOT.RooDoubleCBFast, "fast", ["x", *TAILS])
    add(w, ROOT.RooDoubleCB, "slow", ["x", *TAILS])
    add(w, ROOT.RooBernsteinFast[1], "line", ["x"], _coefList=["c1"])
    add(w, ROOT.RooBernsteinFast[3], "cubic", ["x"], _coefList=["c1", "c2", "c3"])
    add(w, ROOT.RooPower, "rising", ["x", "power"])
    for name, (method, knots, values) in SPLINES.items():
        add(w, ROOT.RooSpline1D, name, ["MH"], x_=knots, y_=values, type_=method)
    w.factory("prod::fast_norm(many,0.5)")
    w.Import(ROOT.RooDataSet.from_numpy({"x": EVENTS}, [w["x"]], name="events"))
    w.writeToFile("pdfs.root")


def write_histograms():
    w = workspace("b0[6,0,90]", "b1[9,0,90]", "b2[4,0,90]", "t[0,-4,4]", "u[0,-4,4]", "free_norm[20,0,90]")
    w.factory("Gaussian::peak(x,5,1)")
    morphs = {"_coeffList": ["t", "u"], "_diffs": [[2, 0], [-1, 1], [0, 0.5]]}
    morphs["_sums"] = [[0.5, 0], [0.2, -0.4], [0, 0.3]]
    plain = {"pars": ["b0", "b1", "b2"], "bins": EDGES.tolist()}
    for name in ("summed", "free", "bare"):
        add(w, ROOT.RooParametricHist, name, ["x"], **plain)
    for name, region in (("kinked", 0), ("smooth", 1)):
        add(w, ROOT.RooParametricHist, name, ["x"], **plain, **morphs, _smoothRegion=region)
    w.factory("sum::summed_norm(b0,b1,b2)")
    add_histogram(w, "template", [1, 3, 2])
    add_histogram(w, "counts", [7, 12, 5])
    w.Import(ROOT.RooDataSet.from_numpy({"x": EVENTS}, [w["x"]], name="events"))
    w.writeToFile("histograms.root")


def write_regions():
    """Free bins f, and bins that follow from them by a transfer factor, or from three regions."""
    free = [
        f"{region}{i}[{start},0,900]"
        for region, start in (("f", 90), ("c", 40), ("d", 150))
        for i in range(3)
    ]
    w = workspace("p0[0.2,0,2]", "p1[0,-1,1]", *free)
    for i, centre in enumerate([0.05, 0.25, 0.7]):
        w.factory(f"expr::pass{i}('@0*@1*exp(@2*@3)',f{i},p0,p1,{centre})")
        w.factory(f"expr::a{i}('@0*@1/@2',f{i},c{i},d{i})")
    for name in ("f", "c", "d", "pass", "a"):
        bins = [f"{name}{i}" for i in range(3)]
        add(w, ROOT.RooParametricHist, f"qcd_{name}", ["x"], pars=bins, bins=EDGES.tolist())
        w.factory(f"sum::qcd_{name}_norm({','.join(bins)})")
    counts = {
        "f": [120, 95, 60],
        "c": [35, 42, 30],
        "d": [170, 150, 110],
        "pass": [26, 35, 15],
        "a": [27, 39, 18],
    }
    for name, contents in counts.items():
        add_histogram(w, f"data_obs_{name}", contents)
    add_histogram(w, "signal", [1, 9, 2])
    w.writeToFile("regions.root")


def write_refused():
    w = workspace("MH[5,3,7]")
    add(w, ROOT.RooSpline1D, "xs", ["MH"], x_=[3, 4, 5, 6, 7], y_=[1, 2, 1, 2, 1], type_="AKIMA")
    w.writeToFile("akima.root")
    w = workspace()
    add(w, ROOT.RooPrivateShape, "shape", ["x"])
    w.writeToFile("private.root")


def main():
    ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)
    ROOT.gSystem.Load("libRooFit")
    if not os.fork():  # a process can have one version of a class
        write_later_versions()
        os._exit(0)
    row, table = "std::vector<double>", "std::vector<std::vector<double>>"
    histogram = {"N_bins": "int", "bins": row, "widths": row, "_smoothRegion": "double"}
    histogram |= {"_diffs": table, "_sums": table}
    ROOT.gInterpreter.Declare(
        source("RooDoubleCBFast", 1, ["x", *TAILS])
        + source("RooDoubleCB", 1, ["x", *TAILS])
        + source("RooBernsteinFast", 1, ["_x"], ["_coefList"], template="template <int N>")
        + source("RooPower", 1, ["x", "c"])
        + source(
            "RooSpline1D", 1, ["xvar_"], (), {"x_": row, "y_": row, "type_": "std::string"}, "RooAbsReal"
        )
        + source("RooParametricHist", 2, ["x"], ["pars", "_coeffList"], histogram)
        + source("RooPrivateShape", 1, ["x"])
    )
    for write in (write_pdfs, write_histograms, write_regions, write_refused):
        write()
    assert os.wait()[1] == 0

    import rooflow

    rooflow.load(sys.argv[1]).save("read_beside_the_classes.root")


if __name__ == "__main__":
    main()
