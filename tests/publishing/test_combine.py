"""Combine's outputs, read as its scripts read them: with ROOT, or as JSON."""

import json
from math import log, sqrt
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import chi2, gamma, norm, poisson

import rooflow as rf
from rooflow._root import root
from rooflow.cli import main

QUANTILES = (0.025, 0.16, 0.5, 0.84, 0.975)
STANDARD = "limit/D limitErr/D mh/D syst/I iToy/I iSeed/I iChannel/I t_cpu/F t_real/F quantileExpected/F"
ONE_BIN = "bin a\nobservation {}\nbin a a\nprocess s b\nprocess 0 1\nrate 10 {}\n"
EXCESS = ONE_BIN.format(30, 20)
TWO_BINS = """bin a b
observation 30 50
bin a a b b
process s1 b s2 b
process -1 1 0 1
rate 10 20 10 30
"""
NUISANCES = """bin a c
observation 150 40
bin a a a a c
process s b side top top
process 0 1 2 3 3
rate 50 50 8 40 40
lumi lnN 1.2 - - - -
few gmN 4 - - 2 - -
free rateParam * top 1
tilt rateParam a b 1
tilt param 1 -0.1/+0.2
theory group = lumi
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command, card=EXCESS):
    Path("card.txt").write_text(card)
    name, *options = command.split()
    return main([name, "card.txt", *options])


def read(name, leaves=STANDARD):
    file = root().TFile.Open(f"higgsCombine{name}.root")
    tree = file.Get("limit")
    assert tree.ClassName() == "TTree"
    assert [branch.GetTitle() for branch in tree.GetListOfBranches()] == leaves.split()
    names = [leaf[:-2] for leaf in leaves.split()]
    rows = [[tree.GetLeaf(name).GetValue() for name in names] for _ in tree]
    file.Close()
    return dict(zip(names, np.array(rows).T, strict=True))


def deviance(count, mean):
    return 2 * (mean - count + count * log(count / mean))


def ends(count):
    return [brentq(lambda m: deviance(count, m) - 1, *span) for span in ((1e-3, count), (count, 9 * count))]


def expected_limit(quantile, background=20):
    level = norm.ppf(quantile) + norm.isf(0.05 * quantile)
    return brentq(lambda r: deviance(background, background + 10 * r) - level**2, 1e-3, 99)


@pytest.mark.parametrize("engine", ["auto", "roostats"])
def test_expected_limits_are_at_combines_quantiles(capsys, engine):
    assert run(f"limit --combine --engine {engine}", ONE_BIN.format(20, 20)) == 0
    tree = read("Test.AsymptoticLimits.mH120")
    assert tree["quantileExpected"] == pytest.approx([*QUANTILES, -1])
    assert tree["limit"] == pytest.approx([expected_limit(q) for q in (*QUANTILES, 0.5)], rel=2e-4)
    assert [set(tree[name]) for name in ("mh", "iToy", "iSeed")] == [{120}, {0}, {123456}]
    assert "expected 97.5%" in capsys.readouterr().out


def test_a_blind_limit_has_no_observed_entry():
    assert run("limit --blind a --combine .blind --mass 125.38") == 0
    tree = read(".blind.AsymptoticLimits.mH125.38")
    assert tree["quantileExpected"] == pytest.approx(QUANTILES)
    assert set(tree["mh"]) == {125.38}


def test_low_counts_do_not_change_the_method():
    assert run("limit --combine --mh 125", ONE_BIN.format(0, 0.5)) == 0
    assert len(read("Test.AsymptoticLimits.mH125")["limit"]) == 6


def test_limits_from_toys_have_a_file_for_each_quantile():
    # At this background, 97.5% and two sigma are different counts.
    background = 4.76
    assert run("limit --toys 4000000 --seed 7 --workers 1 --combine", ONE_BIN.format(3, background)) == 0
    counts = {f".quant{q:.3f}": (q, poisson.ppf(q, background)) for q in QUANTILES} | {"": (-1, 3)}
    assert poisson.ppf(norm.cdf(2), background) != poisson.ppf(0.975, background)
    for end, (quantile, count) in counts.items():
        tail = 0.05 * poisson.cdf(count, background)
        tree = read(f"Test.HybridNew.mH120.7{end}")
        assert tree["quantileExpected"] == pytest.approx([quantile])
        assert tree["limit"] == pytest.approx([(gamma.isf(tail, count + 1) - background) / 10], rel=0.015)
        assert tree["limitErr"] > 0


def test_bayesian_limit():
    assert run("limit --method bayesian --combine") == 0
    exact = (gamma.isf(0.05 * gamma.sf(20, 31), 31) - 20) / 10
    assert read("Test.MarkovChainMC.mH120")["limit"] == pytest.approx([exact], rel=1e-3)


@pytest.mark.parametrize(("options", "count", "toy"), [("", 30, 0), ("--asimov 2", 40, -1)])
def test_significance(options, count, toy):
    assert run(f"significance --combine {options}") == 0
    tree = read("Test.Significance.mH120")
    assert tree["limit"] == pytest.approx([sqrt(deviance(count, 20))], rel=1e-4)
    assert (tree["iToy"], tree["quantileExpected"]) == (toy, -1)


def test_an_interval_is_the_best_fit_and_then_its_ends():
    assert run("interval --combine") == 0
    tree = read("Test.MultiDimFit.mH120", f"{STANDARD} r/F deltaNLL/F")
    assert 20 + 10 * tree["r"] == pytest.approx([30, *ends(30)], rel=1e-4)
    assert tree["quantileExpected"] == pytest.approx([-1, -0.32, 0.32])


def test_a_fit_has_the_ends_of_each_poi():
    assert run("fit --poi-per-signal --combine", TWO_BINS) == 0
    tree = read("Test.MultiDimFit.mH120", f"{STANDARD} r_s1/F r_s2/F deltaNLL/F")
    assert 20 + 10 * tree["r_s1"] == pytest.approx([30, *ends(30), 30, 30], rel=1e-4)
    assert 30 + 10 * tree["r_s2"] == pytest.approx([50, 50, 50, *ends(50)], rel=1e-4)


def test_a_scan_of_two_parameters():
    assert run("scan --poi-per-signal --poi r_s1 --poi r_s2 --points 3 --workers 1 --combine", TWO_BINS) == 0
    tree = read("Test.MultiDimFit.mH120", f"{STANDARD} r_s1/F r_s2/F deltaNLL/F")
    pairs = zip(tree["r_s1"], tree["r_s2"], strict=True)
    exact = np.array([deviance(30, 20 + 10 * a) + deviance(50, 30 + 10 * b) for a, b in pairs])
    assert (len(exact), tree["deltaNLL"][0]) == (10, 0)
    assert 2 * tree["deltaNLL"] == pytest.approx(exact, abs=1e-4)
    assert tree["quantileExpected"] == pytest.approx([-1, *chi2.sf(exact[1:], 2)], abs=1e-4)


def test_a_scan_through_its_best_fit_and_an_impossible_point():
    model = rf.counting(observed=10, signal=10)
    rf.write_combine(rf.ProfileLikelihood(model, workers=1).scan([0, 1, 2]), model)
    tree = read("Test.MultiDimFit.mH120", f"{STANDARD} mu/F deltaNLL/F")
    assert tree["deltaNLL"] == pytest.approx([0, 9999, 0, deviance(10, 20) / 2], rel=1e-5, abs=0)


def test_goodness_of_fit_and_its_toys(capsys):
    assert (
        run("gof --fix r=0 --toys 300 --workers 1 --json --combine", TWO_BINS.replace("30 50", "25 35")) == 0
    )
    observed, toys = (read(f"Test.GoodnessOfFit.mH120{end}") for end in ("", ".123456"))
    assert observed["limit"] == pytest.approx([deviance(25, 20) + deviance(35, 30)])
    assert list(toys["iToy"]) == list(range(1, 301))
    p_value = json.loads(capsys.readouterr().out)["deviance_p_value"]
    assert np.mean(toys["limit"] >= observed["limit"] - 1e-3) == pytest.approx(p_value)


def test_impacts():
    assert run("impacts --workers 1 --combine", NUISANCES) == 0
    record = json.loads(Path("impacts.json").read_text())
    found = {each["name"]: each for each in record["params"]}
    kinds = {"lumi": "Gaussian", "few": "Poisson", "free": "Unconstrained", "tilt": "AsymmetricGaussian"}
    assert {name: each["type"] for name, each in found.items()} == kinds
    assert (found["lumi"]["groups"], found["few"]["groups"]) == (["theory"], [])
    # The signal takes up any change in its bin, so each parameter keeps its own measurement.
    for name in ("lumi", "few", "tilt"):
        assert found[name]["fit"] == pytest.approx(found[name]["prefit"], abs=2e-3)
    assert found["tilt"]["prefit"] == pytest.approx([0.9, 1, 1.2])
    assert found["free"]["fit"] == pytest.approx(np.insert(ends(40), 1, 40) / 40, rel=1e-3)
    best = 52 / 50
    assert found["tilt"]["r"] == pytest.approx([best + 0.1, best, best - 0.2], rel=1e-3)
    assert found["tilt"]["impact_r"] == pytest.approx(0.2, rel=1e-3)
    interval = rf.ProfileLikelihood(rf.load("card.txt")).interval()
    assert record["POIs"] == [
        {"name": "r", "fit": pytest.approx([interval.lower, best, interval.upper], rel=1e-3)}
    ]

    assert run("impacts --covariance --combine quick.json", NUISANCES) == 0
    assert json.loads(Path("quick.json").read_text())["method"] == "hesse"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("limit --method profile --combine", "no form"),
        ("interval --method frequentist --combine", "no form"),
        ("interval --cl 0.95 --combine", "one sigma"),
        ("limit --method bayesian --blind a --combine", "blind"),
        ("significance --blind a --combine", "blind"),
        ("fit --blind a --combine", "blind"),
        ("scan --blind a --combine", "blind"),
        ("impacts --blind a --combine", "blind"),
        ("limit --combine ../up", "not a path"),
        ("limit --mh 125", "--combine"),
    ],
)
def test_what_has_no_form_is_refused_before_the_work(capsys, command, message):
    assert run(command) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out
    assert [path.name for path in Path().iterdir()] == ["card.txt"]


def test_results_that_would_mislead_are_refused():
    model = rf.counting(observed=30, signal=10, backgrounds=20)
    hidden, clashing = model.hidden("mu", key="phrase"), model.renamed({"mu": "mh"})
    for result, owner, message in [
        (rf.Asymptotic(model).upper_limit(), model, "other quantiles"),
        (rf.Asymptotic(model).cls(), model, "no form"),
        (rf.fit(hidden), hidden, "hidden"),
        (rf.fit(model.blinded()), model, "blind"),
        (rf.fit(clashing), clashing, "no branch"),
    ]:
        with pytest.raises(rf.ModelError, match=message):
            rf.write_combine(result, owner)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("quantiles", [(0.16, 0.5, 0.84), (0.1, 0.2, 0.3, 0.4, 0.5), (0, 0.2, 0.5, 0.8, 1)])
def test_a_band_needs_five_quantiles_around_the_median(quantiles):
    with pytest.raises(rf.ModelError, match="quantiles"):
        rf.Asymptotic(rf.counting(30, 10, 20)).upper_limit(quantiles=quantiles)
