"""Combine's published results for its tutorial cards."""

import json

import pytest
from reference_data import FOLDER, reference_file
from scipy.optimize import brentq
from scipy.special import ndtri

import rooflow as rf
from rooflow.formats.datacard import read_datacard

LISTED = FOLDER / "datacards/expected.json"
EXPECTED = json.loads(LISTED.read_text()) if LISTED.is_file() else {}
WHOLE_ANALYSES = ("vhbb/", "diphoton/", "rhalphabet/")


def card(name, **options):
    return read_datacard(reference_file(f"datacards/{name}.txt"), **options)


def fit_with_errors(model, poi="r", engine="auto"):
    best = rf.fit(model, engine=engine).values[poi]
    interval = rf.ProfileLikelihood(model, poi=poi, engine=engine).interval()
    return [best, interval.lower - best, interval.upper - best]


@pytest.mark.parametrize("engine", ["newton", "roostats"])
def test_asymptotic_limit(engine):
    limit = rf.Asymptotic(card("realistic-counting-experiment"), engine=engine).upper_limit()
    assert [limit.observed, limit.expected.median] == pytest.approx([1.6281, 2.3281], rel=0.01)


@pytest.mark.parametrize(
    ("quantile", "published"), [(0.025, 0.9640), (0.16, 1.4329), (0.84, 3.9800), (0.975, 6.6194)]
)
def test_expected_limits_at_combines_quantiles(quantile, published):
    runner = rf.Asymptotic(card("realistic-counting-experiment"))
    wanted = ndtri(quantile) + ndtri(1 - 0.05 * quantile)
    limit = brentq(lambda r: -ndtri(runner.cls(r).expected.median / 2) - wanted, 0.5, 10, xtol=1e-4)
    assert limit == pytest.approx(published, rel=0.01)


@pytest.mark.parametrize("engine", ["newton", "roostats"])
def test_counting_fit_and_significance(engine):
    model = card("routines")
    found = fit_with_errors(model.with_range("r", -10, 10), engine=engine)
    assert found == pytest.approx([0.261, -1.005, 1.265], abs=0.005)
    assert rf.Asymptotic(model, engine=engine).significance().z == pytest.approx(0.239, abs=0.003)


def test_parametric_significance():
    result = rf.Asymptotic(card("datacard-3-parametric-analysis", mass=125)).significance()
    assert result.z == pytest.approx(2.56729, abs=0.003)


@pytest.mark.parametrize(
    ("poi", "published"), [("r_ggH_hgg", [0.882, -0.749, 0.795]), ("r_qqH_hgg", [4.683, -2.746, 3.464])]
)
def test_one_poi_for_each_signal(poi, published):
    model = card("datacard-5-multi-signal", poi_per_signal=True)
    assert fit_with_errors(model, poi) == pytest.approx(published, abs=0.005)


def test_common_signal_strength():
    assert fit_with_errors(card("datacard-5-multi-signal")) == pytest.approx(
        [1.4812, -0.5987, 0.6644], abs=0.005
    )


@pytest.mark.parametrize(
    ("kind", "published"), [("shape", [0.619, -0.601, 0.608]), ("shapeN", [0.603, -0.606, 0.607])]
)
def test_templates_with_mc_stats(kind, published):
    model = card(f"template-analysis_{kind}Interp", mass=200).with_range("r", -5, 5)
    assert fit_with_errors(model, engine="newton") == pytest.approx(published, abs=0.005)


def test_abcd_formula():
    values = rf.fit(card("datacard-4-abcd")).values
    assert [values[name] for name in ("r", "beta", "gamma", "delta")] == pytest.approx(
        [2, 50, 100, 500], rel=1e-3
    )


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("realistic-counting-experiment", 2.177),
        ("simple-counting-experiment", 0.672292),
        ("datacard-1-counting-experiment", 2.246),
    ],
)
@pytest.mark.slow
def test_bayesian_limits(name, published):
    limit = rf.Bayesian(card(name), precision=0.003, workers=1).upper_limit()
    three_errors = 3 * (limit.observed_error or 0)  # where the posterior is sampled, not integrated
    assert limit.observed == pytest.approx(published, abs=5e-4 + three_errors)


@pytest.mark.parametrize(
    ("name", "toys", "published", "error"),
    [
        ("realistic-counting-experiment", 4000, 1.910, 0.039),
        ("datacard-2-template-analysis", 1500, 0.332, 0.014),
    ],
)
@pytest.mark.slow
def test_toy_limits(name, toys, published, error):
    limit = rf.Frequentist(card(name), toys=toys, seed=1, workers=1).upper_limit(band=False)
    assert limit.observed == pytest.approx(published, abs=3 * error)


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=pytest.mark.slow) if n.startswith(WHOLE_ANALYSES) else n for n in EXPECTED],
)
@pytest.mark.filterwarnings("ignore:.* is fitted at its bound")  # Combine has those bounds too
def test_combines_own_answers(name):
    expected = EXPECTED[name]
    try:
        model = rf.load(reference_file(f"datacards/{name}"), mass=expected["mass"])
    except rf.ModelError:
        if expected.get("or_refuse"):
            return
        raise
    runner = rf.Asymptotic(model)
    if "limit" in expected:
        limit = runner.upper_limit()
        wanted = [expected["limit"], expected["median"]]
        assert [limit.observed, limit.expected.median] == pytest.approx(wanted, rel=0.01)
    if "z" in expected:
        assert runner.significance().z == pytest.approx(expected["z"], abs=0.005)
    if "best" in expected:
        assert rf.fit(model).values["r"] == pytest.approx(expected["best"], abs=0.005)
    for r, rise in expected.get("rise", {}).items():
        assert rf.fit(model, fixed={"r": float(r)}).nll - rf.fit(model).nll == pytest.approx(rise, abs=0.002)
