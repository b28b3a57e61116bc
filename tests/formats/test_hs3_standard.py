"""HS3 in both directions, against the standard's formulas in numpy."""

import json
from math import inf

import numpy as np
import pytest
from scipy import integrate, special, stats

import rooflow as rf
from rooflow.engines.selection import engine_as_stored
from rooflow.spec import DefaultRange
from rooflow.workspace.names import safe_name


def norm_factor(x, lo, hi):
    """Exponential beyond 1, and the polynomial that meets it twice differentiably."""
    if abs(x) >= 1:
        return hi**x if x > 0 else lo**-x
    basis = [np.polynomial.Polynomial.basis(n) for n in range(1, 7)]
    sides = [(1, hi, np.log(hi)), (-1, lo, -np.log(lo))]
    rows = [[b.deriv(order)(at) for b in basis] for at, _, _ in sides for order in range(3)]
    wanted = [end * slope**order - (order == 0) for _, end, slope in sides for order in range(3)]
    return 1 + np.linalg.solve(rows, wanted) @ [b(x) for b in basis]


class Standard:
    """The likelihood of a file's first analysis. It knows only types and keys that the standard has."""

    def __init__(self, document, values):
        self.nodes = {n["name"]: n for n in document["distributions"] + document.get("functions", [])}
        self.data = {d["name"]: d for d in document["data"]}
        self.likelihood = document["likelihoods"][0]
        start = next(p for p in document["parameter_points"] if p["name"] == document["analyses"][0]["init"])
        self.values = {p["name"]: p["value"] for p in start["parameters"]} | values
        self.shifts, self.axis = set(), {"name": None}

    def __getitem__(self, name):
        if not isinstance(name, str):
            return name
        if name not in self.nodes:
            return self.values[name]
        node = self.nodes[name]
        if node["type"] == "product":
            return np.prod([self[factor] for factor in node["factors"]])
        return eval(node["expression"], {"exp": np.exp, "log": np.log, "sqrt": np.sqrt}, self)

    def density(self, name):
        node = self.nodes[name]
        if node["type"] == "product_dist":
            return np.prod(np.broadcast_arrays(*map(self.density, node["factors"])), axis=0)
        if node["type"] == "mixture_dist":
            weights = np.array([self[c] for c in node["coefficients"]])
            return weights @ [self.density(summand) for summand in node["summands"]] / weights.sum()
        x = node.get("x", self.axis["name"])
        if x != self.axis["name"]:
            return self.shape(node, self[x])
        total = integrate.quad(
            lambda t: self.shape(node, t), self.axis["min"], self.axis["max"], epsrel=1e-12
        )
        return self.shape(node, self.events) / total[0]

    def shape(self, node, x):
        match node["type"]:
            case "gaussian_dist":
                return stats.norm.pdf(x, self[node["mean"]], self[node["sigma"]])
            case "poisson_dist":
                return np.exp(x * np.log(self[node["mean"]]) - self[node["mean"]] - special.gammaln(x + 1))
            case "exponential_dist":
                return np.exp(-self[node["c"]] * x)
            case "lognormal_dist":
                return stats.norm.pdf(np.log(x), self[node["mu"]], self[node["sigma"]]) / x
        assert node["type"] == "generic_dist"
        self.values[self.axis["name"]] = x
        return self[node["name"]]

    def yields(self, sample):
        nominal = np.array(sample["data"]["contents"], float)
        total, scale = nominal, 1.0
        for m in sample.get("modifiers", []):
            if m["type"] == "shapefactor":
                scale = scale * np.array([self[name] for name in m["parameters"]])
                continue
            x = self[m["parameter"]]
            if m["type"] == "normfactor":
                scale = scale * x
                continue
            assert m["constraint"] == "Gauss"
            self.shifts.add(m["parameter"])
            if m["type"] == "normsys":
                scale = scale * norm_factor(x, m["data"]["lo"], m["data"]["hi"])
            else:
                down, up = (m["data"][side]["contents"] - nominal for side in ("lo", "hi"))
                even = abs(x) if abs(x) > 1 else x**2 * (15 - 10 * x**2 + 3 * x**4) / 8
                total = total + x * (up - down) / 2 + even * (up + down) / 2
        return total * scale

    def log_term(self, name, data):
        node = self.nodes[name]
        if node["type"] == "histfactory_dist":
            means = sum(map(self.yields, node["samples"]))
            return (data["contents"] * np.log(means) - means).sum()
        if node["type"] == "product_dist":
            constraints = [f for f in node["factors"] if self.nodes[f]["type"] != "mixture_dist"]
            (events,) = set(node["factors"]) - set(constraints)
            return self.log_term(events, data) + sum(np.log(self.density(f)) for f in constraints)
        (self.axis,), self.events = data["axes"], np.ravel(data["entries"])
        assert node["extended"]
        rate = sum(self[c] for c in node["coefficients"])
        return np.log(rate * self.density(name)).sum() - rate

    def nll(self):
        pairs = zip(self.likelihood["distributions"], self.likelihood["data"], strict=True)
        total = sum(self.log_term(name, self.data[data]) for name, data in pairs)
        total += sum(np.log(self.density(name)) for name in self.likelihood.get("aux_distributions", []))
        return sum(self[name] ** 2 / 2 for name in self.shifts) - total


def assert_parallel(model, reference, points):
    """The model's NLL and the reference differ by a constant."""
    engine = engine_as_stored(model, "auto")
    ours = engine.nll(engine.observed, np.array([engine.point(point) for point in points], float))
    assert np.ptp(ours) > 0.1
    assert np.ptp(ours - [reference(**point) for point in points]) < 1e-6  # RooFit integrates to 1e-7


def templates(stat_constraint):
    jes = [rf.Shape("jes", down=[48, 8], up=[53, 10.5]), rf.Norm("jes", down=0.95, up=1.02)]
    top = rf.Sample([50, 9], stat=[4, 0], modifiers=jes)
    fakes = [
        rf.Sample([11, 4], stat=[2, 0], modifiers=[rf.Norm("x-sec", down=d, up=1.1)]) for d in (0.8, 0.7)
    ]
    channels = {  # ROOT's names for the two fakes would be one
        "sr": rf.Channel([66, 15], [4, 9], {"Z(ll)+jets": top, "top_fake": fakes[0]}),
        "sr_top": rf.Channel([9, 7], [1, 1], {"fake": fakes[1]}),
    }
    return rf.templates(channels, stat_constraint=stat_constraint)


def card(folder):
    (folder / "card.txt").write_text(
        "bin a\nobservation 9\nbin a a\nprocess s b\nprocess 0 1\nrate 2 8\nlumi lnN 1.1 0.8/1.1\n"
        "side gmN 4 - 2\nk extArg 1 [0.5,2]\nf rateParam a b sqrt(@0) k\n"
    )
    return rf.load(folder / "card.txt")


def events(signal, background):
    pdf = f"SUM::model(s[20,5,60]*{signal}, b[60,20,99]*{background})"
    data = np.random.default_rng(4).uniform(1, 9, 80)
    return rf.parametric(pdf, data={"x": data}, poi="s", constraints={"m": (5.1, 0.3)})


WRITTEN = {
    "normal errors": lambda _: templates("normal"),
    "Poisson errors": lambda _: templates("poisson"),
    "log-normal count": lambda _: rf.counting(4, 1, (3, 1), constraint="lognormal"),
    "datacard": card,
    "peak": lambda _: events("Gaussian::p(x[0,10], m[5,4,6], 0.7)", "Exponential::e(x, c[-0.1,-1,-0.01])"),
    "skewed peak": lambda _: events(
        "Lognormal::p(x[0,10], m[5,4,6], 1.2)", "Chebychev::e(x, {c[0.1,-0.5,0.5], 0.1})"
    ),
}


@pytest.mark.parametrize("build", WRITTEN.values(), ids=WRITTEN)
def test_a_written_file_has_the_models_likelihood_by_the_standard(build, tmp_path):
    model, path = build(tmp_path), tmp_path / "model.hs3.json"
    rf.export(model, path)
    document, rng = json.loads(path.read_text()), np.random.default_rng(0)

    def near(p):
        return np.clip(p.value * rng.uniform(0.7, 1.3) if p.value else rng.uniform(-2, 2), p.lower, p.upper)

    def reference(**point):
        return Standard(document, {safe_name(name): value for name, value in point.items()}).nll()

    points = [{p.name: near(p) for p in model.parameters if not p.fixed} for _ in range(6)]
    assert_parallel(model, reference, points)
    rf.export(rf.load(path), path)
    assert_parallel(rf.load(path), reference, points)


def document(distributions, data, ranges, values, paired=None, **analysis):
    """A file whose domain and start only its analysis names."""
    paired = paired or {distributions[0]["name"]: data[0]["name"]}
    return {
        "metadata": {"hs3_version": "0.2"},
        "distributions": distributions,
        "data": data,
        "domains": [{"name": "own", "type": "product_domain", "axes": axes(**ranges)}],
        "parameter_points": [
            {"name": "start", "parameters": [{"name": n, "value": v} for n, v in values.items()]}
        ],
        "likelihoods": [{"name": "l", "distributions": list(paired), "data": list(paired.values())}],
        "analyses": [{"name": "a", "likelihood": "l", "domain": "own", "init": "start", **analysis}],
    }


def axes(**ranges):
    return [{"name": name, "min": low, "max": high} for name, (low, high) in ranges.items()]


def gaussian(name, x, mean, sigma):
    return {"name": name, "type": "gaussian_dist", "x": x, "mean": mean, "sigma": sigma}


def unbinned(entries, **ranges):
    return {"name": "d", "type": "unbinned", "axes": axes(**ranges), "entries": entries}


def test_the_analysis_and_the_data_go_before_the_defaults():
    x = np.array([0.2, 0.9, 1.7])
    pdfs = [
        {"name": "e", "type": "rate_extended_dist", "rate": "n", "dist": "g"},
        gaussian("g", "x", "m", "s"),
    ]
    data = [unbinned(x[:, None].tolist(), x=(0, 2))]
    source = document(pdfs, data, {"m": (-1, 3), "n": (0, 9)}, {"m": 2, "n": 3}, prior="g")
    source["domains"].append(
        {"name": "default_domain", "type": "product_domain", "axes": axes(x=(-9, 9), m=(0, 1))}
    )
    defaults = [{"name": "m", "value": 0.5, "const": True}, {"name": "s", "value": 0.8, "const": True}]
    source["parameter_points"].append({"name": "default_values", "parameters": defaults})
    model = rf.load(source)
    m = next(p for p in model.parameters if p.name == "m")
    assert (m.value, m.lower, m.upper, m.fixed) == (2, -1, 3, False)
    assert "prior 'g' is not used" in model.root_model.notes[0]

    def reference(m, n):
        return n - np.log(n * stats.truncnorm.pdf(x, -m / 0.8, (2 - m) / 0.8, m, 0.8)).sum()

    assert_parallel(model, reference, [{"m": -0.5, "n": 2}, {"m": 1, "n": 3}, {"m": 2.5, "n": 7}])
    source["parameter_points"][0]["parameters"].append({"name": "M", "value": 1})
    with pytest.raises(rf.ModelError, match="unknown variable 'M'"):
        rf.load(source)


def test_coordinates_follow_the_order_of_the_axes():
    pdfs = [{"name": "p", "type": "product_dist", "factors": ["gx", "gy"]}]
    pdfs += [gaussian("gx", "x", "a", 1), gaussian("gy", "y", "b", 1)]
    data = [unbinned([[1, -2], [2, -4]], y=(-20, 20), x=(-20, 20))]
    fit = rf.fit(rf.load(document(pdfs, data, {"a": (-5, 5), "b": (-5, 5)}, {"a": 0, "b": 0})))
    assert (fit.values["a"], fit.values["b"]) == pytest.approx((-3, 1.5), abs=5e-3)


@pytest.mark.parametrize(
    "first", [{"name": "d", "type": "point", "value": 1.0}, unbinned([[1.0]], x=(-30, 30))]
)
def test_points_and_inline_numbers_are_measurements(first):
    pdfs = [gaussian("one", "x", "m", 1), gaussian("two", "x", "m", 2), gaussian("three", "z", "m", 0.5)]
    data = [first, {"name": "e", "type": "point", "value": 4.0}]
    paired = {"one": "d", "two": "e", "three": -1}
    fit = rf.fit(
        rf.load(document(pdfs, data, {"m": (-5, 5)}, {"m": 0}, paired, parameters_of_interest=["m"]))
    )
    assert (fit.values["m"], fit.errors["m"]) == pytest.approx((-2 / 5.25, 5.25**-0.5), abs=2e-3)


@pytest.mark.parametrize(
    ("pdf", "shape"),
    [
        (
            {"type": "generic_dist", "expression": "EULER^(x*1e-05) + 1/2*a*cos(PI*x)*(TRUE === 1)"},
            lambda x, a: np.exp(x * 1e-5) + a * np.cos(np.pi * x) / 2,
        ),
        (
            {
                "type": "mixture_dist",
                "summands": ["g", "flat"],
                "coefficients": ["a", 0.5],
                "extended": False,
            },
            lambda x, a: a * stats.truncnorm.pdf(x, 0, 2, 0, 0.5) + 0.5,
        ),
        ({"type": "log_density_function_dist", "function": "f"}, lambda x, a: np.exp(3 * a * x)),
        (
            {"type": "argus_dist", "mass": "x", "resonance": 1.1, "slope": "a", "power": 0.5},
            lambda x, a: x * np.sqrt(u := 1 - (x / 1.1) ** 2) * np.exp(a * u),
        ),
    ],
    ids=lambda value: value["type"] if isinstance(value, dict) else "",
)
def test_types_that_root_reads_otherwise(pdf, shape):
    x = np.array([0.1, 0.15, 0.2, 0.3, 0.35, 0.4])
    pdfs = [
        pdf | {"name": "p"},
        gaussian("g", "x", 0, 0.5),
        {"name": "flat", "type": "uniform_dist", "x": "x"},
    ]
    source = document(pdfs, [unbinned(x[:, None].tolist(), x=(0, 1))], {"a": (-1.5, 1.5)}, {"a": 0.5})
    source["functions"] = [{"name": "f", "type": "product", "factors": [3, "a", "x"]}]

    def reference(a):
        return -np.log(shape(x, a) / integrate.quad(shape, 0, 1, args=(a,))[0]).sum()

    start = -1.4 if pdf["type"] == "argus_dist" else 0.1
    assert_parallel(rf.load(source), reference, [{"a": start}, {"a": 0.6}, {"a": 1.4}])


def template_file(constraint="Gauss"):
    axis = [{"name": "x", "edges": [0, 1, 4]}]
    ends = {"hi": {"contents": [3, -1]}, "lo": {"contents": [1, -3]}}
    stat = {"type": "staterror", "constraint": constraint, "parameters": ["g0", "g1"]}
    signal = [
        {"type": "normfactor", "name": "strength", "parameter": "mu"},
        {"type": "histosys", "parameter": "tilt", "constraint": "Gauss", "data": ends},
    ]
    samples = [
        {"name": "gg (int.)", "data": {"contents": [2, -2]}, "modifiers": signal},
        {"name": "mc", "data": {"contents": [20, 10], "errors": [2, 2]}, "modifiers": [stat]},
        {"data": {"contents": [1, 1]}, "modifiers": [{"type": "shapefactor", "parameters": ["f0", "f1"]}]},
        {"name": "rest", "data": {"contents": [5, 6]}},
    ]
    pdfs = [{"name": "sr", "type": "histfactory_dist", "axes": axis, "samples": samples}]
    data = [{"name": "d", "type": "binned", "axes": axis, "contents": [30, 12]}]
    return document(pdfs, data, {"mu": (0, 8), "g1": (0.1, 6)}, {"g1": 4}, parameters_of_interest=["mu"])


@pytest.mark.parametrize("constraint", ["Gauss", "Poisson"])
def test_templates_follow_the_standard(constraint):
    model = rf.load(template_file(constraint))

    def reference(mu, tilt, g0, g1, f0):
        gammas, widths = np.array([g0, g1]), np.array([0.1, 0.2])
        means = mu * (np.array([2, -2]) + tilt) + gammas * [20, 10] + [f0, 1] + [5, 6]
        penalty = (gammas - 1) ** 2 / 2 if constraint == "Gauss" else gammas - np.log(gammas)
        return (means - [30, 12] * np.log(means) + penalty / widths**2).sum() + tilt**2 / 2

    rows = [(1, 0, 1, 1, 1), (2, -1.5, 1.7, 0.8, 3), (0.5, 6, 0.9, 3, 0.2)]
    assert_parallel(
        model, reference, [dict(zip(["mu", "tilt", "g0", "g1", "f0"], r, strict=True)) for r in rows]
    )
    found = {p.name: (p.value, p.lower, p.upper, p.default_range) for p in model.binned_spec().parameters}
    assert found["tilt"] == (0, -inf, inf, DefaultRange("ROOT", -5, 5))
    assert (found["mu"], found["g1"], found["f0"]) == ((1, 0, 8, None), (4, 0.1, 6, None), (1, 0, inf, None))
    assert found["g0"][:3] == (1, 0, inf)
    assert model.binned_spec().channels[0].samples[0].name == "gg (int.)"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"constraint": "Poisson"}, "constraint 'Poisson', which ROOT cannot build"),
        ({"interpolation": "lin"}, "unknown interpolation of a histosys 'lin'"),
        ({"fixed": True}, "unknown key 'fixed'"),
    ],
)
def test_a_modifier_that_root_would_misread_is_refused(change, words):
    source = template_file()
    source["distributions"][0]["samples"][0]["modifiers"][1] |= change
    with pytest.raises(rf.ModelError, match=words):
        rf.load(source)
