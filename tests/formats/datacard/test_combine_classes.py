"""Combine's classes against their formulas, written out here."""

import json
import subprocess
import sys
from math import comb

import numpy as np
import pytest
from card_files import (
    EVENTS,
    assert_same_compiled_likelihood,
    assert_same_likelihood,
    counts_nll,
    peak,
    points,
)
from scipy.integrate import quad
from scipy.interpolate import CubicSpline

import rooflow as rf
from rooflow.errors import ModelError

CARD = """
shapes sig a DIR/%s
shapes bkg a DIR/%s
shapes data_obs a DIR/%s
bin a
observation -1
bin a a
process sig bkg
process 0 1
rate %s
"""
TAILS = {"mean": 5, "width": 0.8, "alpha1": 1, "n1": 3, "alpha2": 1.5, "n2": 5}
EDGES, COUNTS, TEMPLATE = np.array([0, 1, 4, 10]), np.array([7, 12, 5]), np.array([1, 3, 2])
MANY = CubicSpline([3, 3.6, 4.5, 5, 6.2, 7], [1, 4, 2, 3, 5, 2], bc_type="natural")


@pytest.fixture
def folder(combine_files):
    return combine_files


def over_flat(shape):
    return CARD % (shape, "pdfs.root w:flat", "pdfs.root w:events", "3 6")


def mixture(signal, density):
    return signal - np.log(signal * density + 0.6).sum()


def crystal_ball(mean, width, alpha1, n1, alpha2, n2):
    def height(x):
        t = (x - mean) / width
        alpha, n = (alpha1, n1) if t < 0 else (alpha2, n2)
        if abs(t) < alpha:
            return np.exp(-(t**2) / 2)
        return np.exp(-(alpha**2) / 2) * (1 + alpha / n * (abs(t) - alpha)) ** -n

    area = quad(height, 0, 10, points=[mean - alpha1 * width, mean + alpha2 * width], epsrel=1e-11)[0]
    return np.array([height(x) for x in EVENTS]) / area


def bernstein(*coefficients):
    n, u = len(coefficients), EVENTS / 10
    terms = [c * comb(n, k) * u**k * (1 - u) ** (n - k) for k, c in enumerate([1, *coefficients])]
    return sum(terms) * (n + 1) / (10 * (1 + sum(coefficients)))


@pytest.mark.parametrize(
    ("shape", "more"),
    [
        ("pdfs.root w:fast", {"MH": 5}),
        ("pdfs.root w:slow", {}),
        ("later.root w:fast", {}),
        ("later.root w:slow", {"xp": 0.3}),
        ("pdfs.root w:slow", {"n1": 200, "n2": 200}),
        ("later.root w:fast", {"n1": 200, "n2": 200}),
    ],
)
def test_crystal_balls(card, shape, more):
    def by_hand(r, mean, xp=0, MH=None, **tails):
        return mixture(3 * r * (MANY(MH) / 2 if MH else 1), crystal_ball(mean + xp, **tails))

    assert_same_likelihood(card(over_flat(shape)), by_hand, points(r=1, **TAILS | more))


@pytest.mark.parametrize(
    ("name", "density", "centres"),
    [
        ("line", bernstein, {"c1": 0.5}),
        ("cubic", bernstein, {"c1": 0.5, "c2": 2, "c3": 1}),
        ("rising", lambda c: (c + 1) * EVENTS**c / 10 ** (c + 1), {"power": 0.7}),
    ],
)
def test_backgrounds(card, name, density, centres):
    model = card(over_flat(f"pdfs.root w:{name}"))
    assert_same_likelihood(model, lambda r, **p: mixture(3 * r, density(*p.values())), points(r=1, **centres))


@pytest.mark.parametrize(
    ("name", "curve"),
    [
        ("two", lambda m: 1 + 0.75 * (m - 3)),
        ("three", CubicSpline([3, 4.5, 7], [1, 4, 2], bc_type="natural")),
        ("many", MANY),
        ("ramps", lambda m: np.interp(m, [3, 4.5, 5, 7], [1, 4, 2, 3])),
    ],
)
def test_splines(card, name, curve):
    text = over_flat("pdfs.root w:flat") + f"{name} rateParam a sig DIR/pdfs.root:w"
    masses = [{"MH": mass} for mass in np.linspace(3, 7, 18)]
    assert_same_likelihood(card(text), lambda MH: mixture(3 * curve(MH), 0.1 + 0 * EVENTS), masses)


@pytest.mark.parametrize("more", ["", "MH param 5 1", "MH extArg 5 [0,9]"])
def test_edits_stay_within_a_spline(card, more):
    model = card(over_flat("pdfs.root w:fast") + more, mass=5)
    assert [(p.lower, p.upper) for p in model.with_poi("MH").parameters if p.name == "MH"] == [(3, 7)]
    with pytest.raises(ModelError, match=r"outside its bounds \[3, 7\]"):
        model.fixed(MH=8)
    with pytest.raises(ModelError, match="has points only from 3 to 7"):
        model.with_range("MH", 3, 8)


def test_a_spline_beside_pdfs_follows_an_edit_of_the_mass(card):
    model = card(over_flat("pdfs.root w:flat") + "many rateParam a sig DIR/pdfs.root:w", mass=5).fixed(MH=4)
    assert_same_likelihood(model, lambda r: mixture(3 * r * MANY(4), 0.1 + 0 * EVENTS), points(r=1))


COUNTING = "bin a\nobservation 9\nbin a a\nprocess sig bkg\nprocess 0 1\nrate 2 7\n"


def test_a_spline_at_a_given_mass_is_a_number(card):
    model = card(COUNTING + "many rateParam a sig DIR/pdfs.root:w", mass=4.2)
    assert_same_compiled_likelihood(model, lambda r: counts_nll(9, 2 * r * MANY(4.2) + 7), points(r=1))
    model = card(COUNTING + "many rateParam a sig DIR/pdfs.root:w\nk rateParam a bkg @0/4 MH", mass=4.2)
    assert "does not follow an edit of 'MH'" in model.notes[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (COUNTING + "xs rateParam a sig DIR/akima.root:w", "'xs' is of the kind AKIMA"),
        (COUNTING + "many rateParam a sig DIR/pdfs.root:w", "from 3 to 7, but MH is 8"),
        (over_flat("pdfs.root w:fast"), "from 3 to 7, but MH is 8"),
        (over_flat("private.root w:shape"), r"line 2: private\.root: it needs .* RooPrivateShape,"),
    ],
    ids=range(4),
)
def test_refusals(card, text, words):
    with pytest.raises(ModelError, match=words):
        card(text, mass=8)


def histogram_card(signal, background, data, rates):
    return CARD % (*(f"histograms.root w:{name}" for name in (signal, background, data)), rates)


def morphed(bins, pulls, region):
    differences = np.array([[2, 0], [-1, 1], [0, 0.5]])
    sums = np.array([[0.5, 0], [0.2, -0.4], [0, 0.3]])
    step = np.array([(3 * x**5 - 10 * x**3 + 15 * x) / 8 if abs(x) < region else np.sign(x) for x in pulls])
    return bins * np.prod(1 + np.array(pulls) / 2 * (differences + step * sums) / bins[:, None], axis=1)


def background(name, b0, b1, b2, free_norm=1, t=0, u=0):
    bins = morphed(np.array([b0, b1, b2]), [t, u], region=name == "smooth")
    return 2 * bins * (1 if name == "summed" else free_norm / bins.sum())


HISTOGRAMS = [
    ("summed", {}),
    ("free", {"free_norm": 10}),
    ("bare", {}),
    ("kinked", {"t": 0.9, "u": -0.5}),
    ("smooth", {"t": 1, "u": -0.5}),
]


@pytest.mark.parametrize(("name", "more"), HISTOGRAMS)
def test_a_parametric_histogram_beside_a_template_is_binned(card, name, more):
    def by_hand(r, **others):
        return counts_nll(COUNTS, r * TEMPLATE + background(name, **others))

    model = card(histogram_card("template", name, "counts", "-1 2"))
    assert model.spec.channels[0].edges.tolist() == EDGES.tolist()
    assert_same_compiled_likelihood(model, by_hand, points(r=1, b0=6, b1=9, b2=4, **more))


def test_unbinned_data_are_counted_in_a_parametric_histogram(card):
    def by_hand(r, **bins):
        return counts_nll(np.array([1, 2, 6]), r * TEMPLATE + background("summed", **bins))

    model = card(histogram_card("template", "summed", "events", "-1 2"))
    assert_same_compiled_likelihood(model, by_hand, points(r=1, b0=6, b1=9, b2=4))


@pytest.mark.parametrize("data", ["events", "counts"])
@pytest.mark.parametrize(("name", "more"), [*HISTOGRAMS[:2], HISTOGRAMS[-1]])
def test_a_parametric_histogram_beside_a_pdf_is_a_pdf(card, data, name, more):
    x, weights = (EVENTS, 1) if data == "events" else (np.array([0.5, 2.5, 7]), COUNTS)

    def by_hand(r, **others):
        bins = background(name, **others)
        density = 3 * r * peak(x, 5, 1) + (bins / np.diff(EDGES))[np.digitize(x, EDGES) - 1]
        return 3 * r + bins.sum() - np.sum(weights * np.log(density))

    model, where = card(histogram_card("peak", name, data, "3 2")), points(r=1, b0=6, b1=9, b2=4, **more)
    assert_same_likelihood(model, by_hand, where)
    assert model.spec is None
    first, second = (rf.fit(model, fixed=point).nll - by_hand(**point) for point in where[:2])
    assert first == pytest.approx(second, abs=1e-7)


PLAIN_ROOT = """
import json, sys, ROOT
file = ROOT.TFile(sys.argv[1])
w = file["w"]
config = w["ModelConfig"]
nll, values = config.GetPdf().createNLL(w.allData().front()), []
for point in json.loads(sys.argv[2]):
    for name, value in point.items():
        w[name].setVal(value)
    values.append(nll.getVal())
assert "rooflow" not in sys.modules
print(json.dumps(values))
"""


def test_a_model_read_beside_combines_classes_opens_in_plain_root(folder):
    def by_hand(r, MH, c1, c2, c3, power, b0, b1, b2, **tails):
        s, bins = 3 * r * MANY(MH) / 2, background("summed", b0, b1, b2)
        density = s * crystal_ball(**tails) + 6 * bernstein(c1, c2, c3)
        density += (power + 1) * EVENTS**power / 10 ** (power + 1)
        density += (bins / np.diff(EDGES))[np.digitize(EVENTS, EDGES) - 1]
        return s + bins.sum() - np.log(density).sum()

    where = points(r=1, MH=5, c1=0.5, c2=2, c3=1, power=0.7, b0=6, b1=9, b2=4, **TAILS)
    command = [sys.executable, "-c", PLAIN_ROOT, folder / "read_beside_the_classes.root", json.dumps(where)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    differences = np.array(json.loads(done.stdout.splitlines()[-1])) - [by_hand(**p) for p in where]
    assert np.ptp(differences) < 1e-7
