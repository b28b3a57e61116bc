"""``poi_map``, and several cards as one model, in Python and on the command line."""

import json
from pathlib import Path

import numpy as np
import pytest
from card_files import assert_same_compiled_likelihood, counts_nll, points
from scipy.optimize import minimize

import rooflow as rf
from rooflow.cli import main
from rooflow.errors import ModelError

SR = """
bin low high
observation 14 9
bin     low low low high high high
process ggH qqH top ggH  qqH  top
process -1  0   1   -1   0    1
rate    3   1   8   1    4    2
jes lnN -   -   1.1 -    -    1.2
k rateParam * top 1 [0,5]
"""
CR = """
shapes * * shapes.root $CHANNEL_$PROCESS
bin low
observation -1
bin low
process top
process 1
rate -1
jes lnN 1.05
k rateParam * * 1 [0,5]
"""
MERGED = """
shapes * * FAKE
shapes * cr shapes.root low_$PROCESS
bin sr_low sr_high cr
observation 14 9 -1
bin     sr_low sr_low sr_low sr_high sr_high sr_high cr
process ggH qqH top ggH  qqH  top top
process -1  0   1   -1   0    1   1
rate    3   1   8   1    4    2   -1
jes lnN -   -   1.1 -    -    1.2 1.05
k rateParam * top 1 [0,5]
"""
BOTH = "sr=sr.txt,cr=cr.txt"


@pytest.fixture(autouse=True)
def cards(tmp_path, monkeypatch, write_histograms):
    monkeypatch.chdir(tmp_path)
    write_histograms({"low_top": [60, 40], "low_data_obs": [55, 42]})
    for name, text in {"sr": SR, "cr": CR, "merged": MERGED}.items():
        Path(f"{name}.txt").write_text(text)


def signal_region(ggH, qqH, jes, k, top=1):
    expected = ggH * np.array([3, 1]) + qqH * np.array([1, 4])
    expected = expected + top * k * np.array([8 * 1.1**jes, 2 * 1.2**jes])
    return counts_nll(np.array([14, 9]), expected) + jes**2 / 2


def both_regions(r, jes, k, qqH=None):
    control = counts_nll(np.array([55, 42]), k * 1.05**jes * np.array([60, 40]))
    return signal_region(r, r if qqH is None else qqH, jes, k) + control


@pytest.mark.parametrize(
    ("poi_map", "pois", "factors"),
    [
        ({".*/ggH": "a[1,-5,5]", ".*/qqH": "b[1,0,9]"}, "ab", lambda a, b, k: (a, b, 1)),
        ({".*/ggH, .*/q{1,2}H": "a[1,0,5]"}, "a", lambda a, k: (a, a, 1)),
        ({".*H": "a[1,0,5]", "hi.*/q": "b[1,0,5]"}, "ab", lambda a, b, k: (a, np.array([a, b]), 1)),
        ({".*/ggH": "a[1,0,5]", ".*/top": "a", ".*/qqH": "k"}, "a", lambda a, k: (a, k, a)),
        ({".*/ggH": "a[1,0,3]^2", ".*/qqH": "a * b[1,0,3]"}, "ab", lambda a, b, k: (a**2, a * b, 1)),
        ({"none": "a[1,0,3]", ".*H": 'f=expr;;f("@0*@0",a)'}, "a", lambda a, k: (a**2, a**2, 1)),
        ({".*/g": "a[1,0,3]", ".*/q": "f=prod;;f(a,b[1,0,3],2)"}, "a", lambda a, b, k: (a, 2 * a * b, 1)),
        ({".*/g": "a[1,0,3]", ".*/q": "sum::f(a,k)"}, "a", lambda a, k: (a, a + k, 1)),
        ({".*": 1, ".*/ggH": "a[0,2]"}, "a", lambda a, k: (a, 1, 1)),
        ({".*/qqH": 0, ".*/ggH": "a[1,0,2]"}, "a", lambda a, k: (a, 0, 1)),
    ],
    ids=range(10),
)
def test_poi_map(poi_map, pois, factors):
    def by_hand(jes, **others):
        ggH, qqH, top = factors(**others)
        return signal_region(ggH, qqH, jes, others["k"], top)

    model, names = rf.load("sr.txt", poi_map=poi_map), factors.__code__.co_varnames
    assert (model.pois, model.notes) == (tuple(pois), ())
    assert_same_compiled_likelihood(model, by_hand, points(jes=0.5, **dict.fromkeys(names, 1)))


def test_a_signal_that_no_key_matches_keeps_its_rate():
    model = rf.load("sr.txt", poi_map={".*/ggH": "a[2,-1,5]"})
    assert "low/qqH" in model.notes[0]
    assert [(p.value, p.lower, p.upper) for p in model.parameters if p.name == "a"] == [(2, -1, 5)]
    assert_same_compiled_likelihood(model, lambda a, **p: signal_region(a, 1, **p), points(a=1, jes=1, k=1))


@pytest.mark.parametrize(
    ("poi_map", "words"),
    [
        ({".*/ggH": "a[1,0,5]", "ggH": "a"}, "matches no CHANNEL/PROCESS"),
        ({".*/ggH": "a"}, "'a' has no range"),
        ({".*/ggH": "a[1,0,5]*b"}, "'b'"),
        ({".*/ggH": "a[9,0,5]"}, "start in that range"),
        ({".*/ggH": "a[1,0,5]", ".*/qqH": "a[1,0,6]"}, "other numbers"),
        ({".*/ggH": "jes[1,0,5]"}, "another kind"),
        ({".*/ggH": 1}, "gives no process a POI"),
        ({".*/ggH": None}, "give texts"),
        ({"(": "a[1,0,5]"}, r"poi_map\['\('\]"),
        ({".*/ggH": "a[1,0,5]", "qqH": "b[1,0,5]"}, "declares 'b', but scales nothing .* CHANNEL/PROCESS"),
        ({".*/ggH": "a[1,0,5]", ".*H": "b[1,0,5]"}, "declares 'a', but scales nothing"),
    ],
    ids=range(11),
)
def test_faulty_poi_maps(poi_map, words):
    with pytest.raises(ModelError, match=words):
        rf.load("sr.txt", poi_map=poi_map)


@pytest.mark.parametrize(
    ("given", "channels"),
    [
        ("merged.txt", ("sr_low", "sr_high", "cr")),
        ({"sr": "sr.txt", "cr": "cr.txt"}, ("sr_low", "sr_high", "cr")),
        ({"cr": "cr.txt", ".": "sr.txt"}, ("cr", "low", "high")),
        (["sr.txt", "cr.txt"], ("ch1_low", "ch1_high", "ch2")),
    ],
)
def test_several_cards(given, channels):
    model = rf.load(given)
    assert model.channels == channels
    assert_same_compiled_likelihood(model, both_regions, points(r=1, jes=0.5, k=1))


def test_only_general_edits_reach_other_cards():
    Path("cr.txt").write_text(CR + "nuisance edit drop * * jes\nnuisance edit rename jes scale ifexists")

    def by_hand(r, scale, k):
        return signal_region(r, r, scale, k) + counts_nll(np.array([55, 42]), k * np.array([60, 40]))

    assert_same_compiled_likelihood(rf.load(["sr.txt", "cr.txt"]), by_hand, points(r=1, scale=0.5, k=1))


@pytest.mark.parametrize(("other", "words"), [("cr.json", "only datacards"), ("lost.txt", "no such file")])
def test_each_of_several_files_must_be_a_card(other, words):
    with pytest.raises(ModelError, match=f"{other}: {words}"):
        rf.load(["sr.txt", other])


def test_cards_that_disagree():
    with pytest.raises(ModelError, match="two channels would be named 'low'"):
        rf.load({".": "sr.txt", "low": "cr.txt"})
    Path("sr.txt").write_text(SR + "k param 1 0.1")
    Path("cr.txt").write_text(CR + "k param 1 0.2")
    with pytest.raises(ModelError, match=r"cr\.txt, line 11: .*sr\.txt.* another constraint"):
        rf.load(["sr.txt", "cr.txt"])


@pytest.mark.parametrize(
    ("first", "other", "words"),
    [("gmM - - 0.1 - - -", "gmM 0.2", "width"), ("gmN 8 - - 1 - - -", "gmN 50 2", "count")],
)
def test_gamma_rows_that_disagree(first, other, words):
    Path("sr.txt").write_text(f"{SR}side {first}")
    Path("cr.txt").write_text(f"{CR}side {other}")
    with pytest.raises(ModelError, match=rf"cr\.txt, line 11: .* another {words} in sr\.txt, line 10"):
        rf.load(["sr.txt", "cr.txt"])


def test_a_repeated_key_is_refused(capsys):
    assert main(["fit", "sr.txt", "--poi-map", ".*H=a[1,0,5]", "--poi-map", "map=.*H:a"]) == 2
    assert "--poi-map has the key '.*H' twice" in capsys.readouterr().err


def test_fit_on_the_command_line(capsys):
    maps = ["--poi-map", "map=.*/(?:gg)H:a[1,-5,5]", "--poi-map", "none=b[1,0,5]"]
    assert main(["fit", BOTH, *maps, "--poi-map", '.*/qqH=f=expr;;f("@0*@0",b)', "--json"]) == 0
    values = json.loads(capsys.readouterr().out)["values"]
    best = minimize(lambda x: both_regions(*x[:3], qqH=x[3] ** 2), [1, 0, 1, 1]).x
    assert [values[name] for name in ("a", "jes", "k", "b")] == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "written"),
    [
        ([BOTH, "-o", "out.root"], "out.root"),
        ([BOTH], "sr_cr.root"),
        (["sr=DIR/sr.txt,cr=DIR/cr.txt", "-o", "out/"], "out/sr_cr.root"),
        (["DIR/sr.txt,DIR/cr.txt"], "sr_cr.root"),
    ],
)
def test_build(tmp_path, arguments, written):
    assert main(["build", *(word.replace("DIR", str(tmp_path)) for word in arguments)]) == 0
    assert_same_compiled_likelihood(rf.load(written), both_regions, points(r=1, jes=0.5, k=1))


def test_build_overwrites_no_card(capsys):
    assert main(["build", BOTH, "-o", "cr.txt", "--format", "hs3"]) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert Path("cr.txt").read_text() == CR


@pytest.mark.slow
def test_report():
    assert main(["report", BOTH, "--poi-map", ".*H=a[1,0,9]", "--toys", "0", "--workers", "1"]) == 0
    page = Path("report.html").read_text()
    assert all(words in page for words in (f"rooflow report {BOTH}", "sr_high", ".*H=a[1,0,9]"))
