"""The rules that come from Combine, against likelihoods written out here."""

import numpy as np
import pytest
import uproot
from card_files import (
    EVENTS,
    assert_same_compiled_likelihood,
    assert_same_likelihood,
    counts_nll,
    falling,
    peak,
    points,
    save,
    writing,
)
from scipy.optimize import brentq, minimize
from scipy.stats import gamma, norm

import rooflow as rf
from rooflow._root import root
from rooflow.errors import ModelError

WEIGHTS = np.array([9.5, 7.25, 8.5, 6.2, 7.7, 5.1, 3.4, 4.5, 2.75])
SIGNAL, FLAT, COUNTS = np.array([0.5, 1, 2, 1, 0.5]), np.full(5, 3.0), np.array([6.0, 7, 7, 0, 1])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("rules")
    common = ["Gaussian::sig(x,MH[5,3,7],1)", "Exponential::bkg(x,slope[-0.2,-2,1])"]
    histograms = {"peak": SIGNAL, "flat": FLAT, "counts": COUNTS}
    strings = [*common, "bkg_norm[8,0,500]", "flat_norm[2,0,9]"]
    with writing(path / "a.root", strings, histograms, EVENTS) as w:
        columns = {"x": EVENTS, "weight": WEIGHTS}
        w.Import(root().RooDataSet.from_numpy(columns, [w["x"]], name="weighted", weight_name="weight"))
    save(path / "b.root", [*common, "bkg_norm[5,0,500]"])
    for name, factor in (("twice", 2), ("thrice", 3)):
        functions = [f"prod::inner(k[1,0,5],{factor})", "prod::bkg_norm(inner,held[4])"]
        save(path / f"{name}.root", [*common, *functions])
    return path


ONE = """
shapes * * DIR/a.root w:$PROCESS
shapes data_obs * DIR/a.root w:events
bin a
observation -1
bin a a
process sig bkg
process 0 1
rate 2 1
"""
TWO = """
shapes * * DIR/a.root w:$PROCESS
shapes bkg b DIR/b.root w:bkg
shapes data_obs * DIR/a.root w:events
bin a b
observation -1 -1
bin a a b b
process sig bkg sig bkg
process 0 1 0 1
rate 2 1 3 1
"""
NORMS = ["shapeBkg_bkg_a__norm", "shapeBkg_bkg_b__norm"]


def channel_nll(s, b, slope=-0.2, mass=5, weights=1):
    return s + b - np.sum(weights * np.log(s * peak(EVENTS, mass, 1) + b * falling(EVENTS, slope)))


@pytest.mark.parametrize(("second", "start"), [("b.root", 5), ("a.root", 8)])
def test_each_channel_has_its_own_norm(card, second, start):
    def by_hand(r, **norms):
        first, other = norms.values()
        return channel_nll(2 * r, first) + channel_nll(3 * r, other) + (other - 6) ** 2 / 8

    text = TWO.replace("b.root", second)
    assert [p.value for name in NORMS for p in card(text).parameters if p.name == name] == [8, start]
    model = card(text + f"{NORMS[1]} param 6 2")
    assert_same_likelihood(model, by_hand, points(r=1, **dict.fromkeys(NORMS, 7)))


TEMPLATES = ONE.replace("sig bkg", "peak flat").replace("2 1", "-1 -1").replace("events", "counts")


def test_a_norm_does_not_scale_a_histogram(card):
    model = card(TEMPLATES)
    assert_same_compiled_likelihood(model, lambda r: counts_nll(COUNTS, r * SIGNAL + FLAT), points(r=1))
    assert "flat_norm" in model.notes[0]


def test_the_mass_floats_unless_it_is_given(card):
    def by_hand(r, MH=4.5):
        return channel_nll(2 * r, 8, mass=MH)

    for options, free in (({}, {"MH": 5}), ({"mass": 4.5}, {})):
        model = card(ONE, **options)
        assert {p.name for p in model.parameters if not p.fixed} == {"r", "slope", "bkg_norm", *free}
        assert_same_likelihood(model, by_hand, points(r=1, **free))
    constrained = card(ONE + "MH param 4 0.5", mass=4.5)
    assert "'MH' floats although mass=4.5" in constrained.notes[0]
    assert_same_likelihood(constrained, lambda r, MH: by_hand(r, MH) + 2 * (MH - 4) ** 2, points(r=1, MH=5))


def test_weights_are_counts(card):
    def by_hand(point):
        return channel_nll(2 * point[0], *point[1:], weights=WEIGHTS)

    model = card(ONE.replace("w:events", "w:weighted"), mass=5)
    best = minimize(by_hand, [5, 40, -0.2], method="Nelder-Mead", tol=1e-9)
    steps = np.diag([1e-3, 1e-2, 1e-4])
    second = [
        [sum(i * j * by_hand(best.x + i * a + j * b) for i in (1, -1) for j in (1, -1)) for a in steps]
        for b in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(second))) * 2 * np.diag(steps)
    fit, names = rf.fit(model), ("r", "bkg_norm", "slope")
    assert [fit.values[name] for name in names] == pytest.approx(best.x, rel=2e-3)
    assert [fit.errors[name] for name in names] == pytest.approx(errors, rel=0.01)

    def profile(nll, r):
        return minimize(lambda rest: nll([r, *rest]), [50, -0.2], method="Nelder-Mead", tol=1e-6)

    x, (size, slope) = np.arange(0.05, 10, 0.1), profile(by_hand, 0).x

    def asimov(point):
        density = 2 * point[0] * peak(x, 5, 1) + point[1] * falling(x, point[2])
        return counts_nll(0.1 * size * falling(x, slope), 0.1 * density)

    def cls(r):
        seen = np.sqrt(2 * (profile(by_hand, r).fun - best.fun))
        return norm.sf(seen) / norm.cdf(
            np.sqrt(2 * (profile(asimov, r).fun - asimov([0, size, slope]))) - seen
        )

    limit = rf.Asymptotic(model).upper_limit().observed
    assert limit == pytest.approx(
        brentq(lambda r: cls(r) - 0.05, 0.95 * limit, 1.05 * limit, xtol=0.01), rel=0.02
    )


def test_weights_stay_counts_beside_events(card, tmp_path):
    def by_hand(r, **norms):
        first, other = norms.values()
        return channel_nll(2 * r, first, weights=WEIGHTS) + channel_nll(3 * r, other)

    model = card("shapes data_obs a DIR/a.root w:weighted" + TWO, mass=5).fixed("slope")
    assert_same_likelihood(model, by_hand, points(r=1, **dict.fromkeys(NORMS, 7)))
    model.save(tmp_path / "saved.root")
    fit = rf.fit(model, fixed={"r": 0})
    for same in (model, rf.load(tmp_path / "saved.root"), model.asimov(fit=fit), model.binned(4)):
        errors = rf.fit(same, fixed={"r": 0}).errors
        assert [errors[name] ** 2 for name in NORMS] == pytest.approx([WEIGHTS.sum(), 9], rel=0.01)


def test_counts_in_bins_are_merged(card):
    edges = [0, 4, 6, 10]
    model = card(ONE.replace("w:events", "w:counts"), mass=5).fixed("slope")
    events = card(ONE, mass=5).fixed("slope").with_data(np.repeat([1, 3, 5, 7, 9], COUNTS.astype(int)))
    merged, expected = rf.fit(model.binned(edges)), rf.fit(events.binned(edges))
    assert merged.values == pytest.approx(expected.values, rel=1e-4)
    assert merged.errors == pytest.approx(expected.errors, rel=1e-3)
    with pytest.raises(ModelError, match="binned in 'x' already, and the new edges cut a bin at 5"):
        model.binned(2)


def test_a_param_on_a_norm_of_one_of_several_cards(folder, tmp_path):
    cards, text = {"x": tmp_path / "x.txt", "y": tmp_path / "y.txt"}, ONE.replace("DIR", str(folder))
    cards["x"].write_text(text)
    cards["y"].write_text(text + "bkg_norm param 8 1")
    with pytest.raises(ModelError, match=r"y\.txt, line 10: .* write shapeBkg_bkg_y__norm$"):
        rf.load(cards)
    cards["y"].write_text(text + f"{NORMS[0]} param 8 1")
    with pytest.warns(rf.RooflowWarning, match="for param to constrain"):
        assert NORMS[0] in rf.load(cards).notes[0]


COUNTING = "bin a\nobservation 9\nbin a a\nprocess sig bkg\nprocess 0 1\nrate 2 7\n"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["k rateParam a bkg 2 [0,5]", "k extArg 3 [1,4]"], (3, 1, 4)),
        (["k extArg 2 [0,5]", "k extArg 3 [1,4]", "k rateParam a bkg 1"], (3, 1, 4)),
        (["k rateParam a sig 2 [0,5]", "k rateParam a bkg 3 [1,4]"], (2, 0, 5)),
        (["k rateParam a bkg 2 [0,5]", "k param 1 0.1 [0.5,1.5]"], (1, 0.5, 1.5)),
        (["k param 1 0.1", "k rateParam a bkg 2 [0,5]"], (1, -np.inf, np.inf)),
    ],
)
def test_which_definition_holds(read, lines, expected):
    (found,) = (p for p in read(COUNTING + "\n".join(lines)).parameters if p.name == "k")
    assert (found.value, found.lower, found.upper) == expected


def test_a_definition_without_effect_is_noted(read):
    assert "line 8 holds" in read(COUNTING + "k rateParam a bkg 2 [0,5]\nk extArg 3 [1,4]").notes[0]
    assert "has no effect" in read(COUNTING + "k rateParam a bkg 2 [0,5]\nk param 1 0.1").notes[0]


def test_a_gamma_factor(read):
    def by_hand(r, k):
        return counts_nll(9, 2 * r + 7 * k) - gamma.logpdf(k, 0.3**-2, scale=0.3**2)

    model = read(COUNTING + "k gmM - 0.3")
    assert_same_compiled_likelihood(model, by_hand, points(r=1, k=1))
    assert_same_likelihood(model, by_hand, points(r=1, k=1))


TH1 = COUNTING.replace("9", "-1").replace("2 7", "-1 -1")
TH1 = "shapes * * shapes.root $PROCESS $PROCESS_$SYSTEMATIC\n" + TH1


@pytest.mark.parametrize("newer", [FLAT, 2 * FLAT])
def test_the_cycle_that_root_reads(read, write_histograms, tmp_path, newer):
    write_histograms({"sig": SIGNAL, "bkg": FLAT, "data_obs": COUNTS})
    with uproot.update(tmp_path / "shapes.root") as file:
        file["bkg"] = newer, np.linspace(100, 200, 6)
    with root().TFile(str(tmp_path / "shapes.root")) as file:
        expected = [file.Get("bkg").GetBinContent(i) for i in range(1, 6)]
    model = read(TH1)
    assert model.spec.channels[0].samples[1].nominal == pytest.approx(expected)
    assert any("newer cycle" in note for note in model.notes) == (newer is not FLAT)


def test_a_negative_total(read, write_histograms):
    odd = np.array([1.0, -4, 0.5, -1, 0])
    write_histograms({"sig": SIGNAL, "bkg": FLAT, "odd": odd, "data_obs": COUNTS})
    text = (
        TH1.replace("a a", "a a a")
        .replace("bkg", "bkg odd")
        .replace("0 1", "0 1 2")
        .replace("-1 -1", "-1 -1 -1")
    )
    with pytest.raises(ModelError, match=r"no positive yield \(-3.5\)"):
        read(text)
    model, rest = read(text + "a autoMCStats -1"), FLAT + np.maximum(odd, 0)
    assert_same_compiled_likelihood(model, lambda r: counts_nll(COUNTS, r * SIGNAL + rest), points(r=1))
    assert "only its positive bins count" in model.notes[0]


FUNCTIONS = TWO.replace("b.root", "twice.root").replace("* * DIR/a.root", "* * DIR/twice.root")


def test_a_function_as_the_norm_of_two_channels(card):
    def by_hand(r, k):
        return channel_nll(2 * r, 8 * k) + channel_nll(3 * r, 8 * k)

    assert_same_likelihood(card(FUNCTIONS), by_hand, points(r=1, k=1))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (ONE + "bkg_norm param 8 1", "write shapeBkg_bkg_a__norm"),
        (FUNCTIONS.replace("b DIR/twice", "b DIR/thrice"), "different functions 'inner'"),
        (FUNCTIONS + "k extArg 1 [const]", "'k' is free in 'bkg_norm'"),
        (FUNCTIONS + "held extArg 4 [0,9]", "'held' is constant in 'bkg_norm'"),
        (FUNCTIONS + "held lnN 1.1 - - -", "'held' is constant in 'bkg_norm'"),
        (TEMPLATES + "nuisance edit add flat a jes shape 1", "'jes' would be lost"),
        (COUNTING + "u lnN - 1.1\nv lnN - 1.2\nnuisance edit rename bkg a u v", "would overwrite"),
        (COUNTING + "k gmM - 1.3", "at most 1"),
    ],
    ids=range(8),
)
def test_refusals(card, text, words):
    with pytest.raises(ModelError, match=words):
        card(text)
