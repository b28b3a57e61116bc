"""Models of the kinds on which other tools are reported to fail."""

import json

import campaign
import numpy as np
import pytest
from examples import both_engines
from random_models import as_model
from reference_data import CASES
from scipy import optimize, stats

import rooflow as rf

EXPECTED = json.loads((CASES / "expected.json").read_text())


@both_engines
@pytest.mark.parametrize("name", [name for name in EXPECTED if "refuse" not in EXPECTED[name]])
def test_answer(name, engine):
    model, expected = rf.load(CASES / f"{name}.json"), EXPECTED[name]
    runner = rf.Asymptotic(model, engine=engine)
    limit = runner.upper_limit()
    assert rf.fit(model, engine=engine).values[model.poi] == pytest.approx(
        expected["mu_hat"], rel=2e-3, abs=1e-4
    )
    assert runner.cls(1.0).observed == pytest.approx(expected["cls_obs"], rel=3e-3)
    assert (limit.observed, limit.expected.median) == pytest.approx(
        (expected["limit_obs"], expected["limit_exp"]), rel=2e-3
    )


@both_engines
@pytest.mark.parametrize("name", [name for name in EXPECTED if "refuse" in EXPECTED[name]])
def test_refusal(name, engine):
    with pytest.raises(rf.RooflowError) as refusal:
        rf.Asymptotic(rf.load(CASES / f"{name}.json"), engine=engine).upper_limit()
    assert all(word in str(refusal.value) for word in EXPECTED[name]["refuse"])


def test_only_the_limit_is_refused_at_a_bound_and_the_remedy_works():
    model = rf.load(CASES / "limit_beyond_explicit_bound.json")
    assert 0.5 < rf.Asymptotic(model).cls(1.0).observed < 1
    assert rf.Asymptotic(model.with_range("mu_sig", 0, None)).upper_limit().observed > 5


@both_engines
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_results_scale_with_the_signal(scale, engine):
    plain, scaled = (rf.counting(12, 7 * s, (5, 2)) for s in (1, scale))
    limits = [rf.Asymptotic(model, engine=engine).upper_limit() for model in (plain, scaled)]
    assert np.multiply([limits[1].observed, *limits[1].expected], scale) == pytest.approx(
        [limits[0].observed, *limits[0].expected], rel=1e-3
    )
    assert rf.ProfileLikelihood(scaled, engine=engine).interval().upper * scale == pytest.approx(
        rf.ProfileLikelihood(plain).interval().upper, rel=1e-3
    )


@both_engines
def test_significance_far_above_38(engine):
    z = rf.Asymptotic(rf.counting(5000, 10, 1000), engine=engine).significance().z
    assert z == pytest.approx(np.sqrt(2 * (5000 * np.log(5) - 4000)), rel=1e-6)


@both_engines
@pytest.mark.parametrize("question", ["significance", "cls", "upper_limit"])
def test_poi_without_effect_is_refused(question, engine):
    with pytest.raises(rf.ModelError, match="nothing about 'mu'"):
        getattr(rf.Asymptotic(rf.counting(4, 0, (5, 1)), engine=engine), question)()


def test_poi_that_a_free_background_absorbs_is_refused_by_the_fit():
    background = rf.Sample([10, 20], modifiers=[rf.Free("k")])
    with pytest.raises(rf.ModelError, match="nothing about 'mu'"):
        rf.fit(rf.templates({"sr": rf.Channel([12, 27], [1, 2], {"b": background})}))


def _one_channel(background, modifiers, observed):
    signal = {
        "name": "s",
        "data": [3.0] * len(background),
        "modifiers": [{"name": "mu", "type": "normfactor", "data": None}],
    }
    return as_model(
        {
            "channels": [
                {"name": "c", "samples": [signal, {"name": "b", "data": background, "modifiers": modifiers}]}
            ],
            "observations": [{"name": "c", "data": observed}],
            "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
        }
    )


def test_normsys_with_a_factor_of_zero_is_roots():
    model = _one_channel([10.0], [{"name": "a", "type": "normsys", "data": {"hi": 1.5, "lo": 0.0}}], [4])
    limits = [rf.Asymptotic(model, engine=engine).upper_limit() for engine in ("newton", "roostats")]
    assert (limits[0].observed, *limits[0].expected) == pytest.approx(
        (limits[1].observed, *limits[1].expected), rel=3e-3
    )


@both_engines
def test_minimum_where_a_variation_empties_a_bin(engine):
    shift = {"name": "a", "type": "histosys", "data": {"hi_data": [55.0, 40.0], "lo_data": [45.0, -20.0]}}
    model = _one_channel([50.0, 10.0], [shift], [55, 0])

    def nll(a):
        return -stats.poisson.logpmf(55, 50 + 5 * a) + max(10 + 30 * a, 0) + a * a / 2

    best = optimize.minimize_scalar(nll, bounds=(-2, 2), options={"xatol": 1e-9}).x
    assert rf.fit(model, engine=engine, fixed={"mu": 0}).values["a"] == pytest.approx(best, abs=1e-4)


def test_events_without_any_background_are_infinitely_significant():
    result = rf.Asymptotic(rf.counting(2, 1.5)).significance()
    assert (result.z, result.p_value) == (np.inf, 0)


@pytest.mark.parametrize("seed", [0, 1, 2, 3])
def test_campaign(seed):
    assert campaign.faults(seed) == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", [4, 48, 63, 80, 118, 175, 199, 295, 465, 754, 928, 1041, 1106, 1686, 1833])
def test_the_hard_models_of_the_campaign(seed):
    assert campaign.faults(seed) == []


def test_a_minimum_at_another_root_of_a_polynomial():
    """The shift's polynomial is zero at -0.78 and -0.46, and only there is the large sample gone."""
    large = rf.Sample([1e6, 0], modifiers=[rf.Norm("a", down=0.01, up=23.91)])
    channel = rf.Channel([10, 12], [1, 1], {"large": large, "flat": [10, 10]})
    fit = rf.fit(rf.templates({"sr": channel}).with_values({"a": -0.78}), fixed={"mu": 0})
    assert fit.values["a"] == pytest.approx(-0.46, abs=0.01)


def test_a_root_that_must_cancel_a_factor_of_1e12():
    """The second bin holds b at 9, which magnifies the first bin's sample until only the root is left."""
    magnified = rf.Sample([1, 0], modifiers=[rf.Norm("a", down=0.01, up=23.91), rf.Norm("b", down=24, up=24)])
    control = rf.Sample([0, 1e6], modifiers=[rf.Norm("b", down=1 / 1.1, up=1.1)])
    backgrounds = {"magnified": magnified, "control": control, "flat": [10, 0]}
    model = rf.templates({"sr": rf.Channel([14, round(1e6 * 1.1**9)], [1, 0], backgrounds)})
    fit = rf.fit(model.with_range("b", -20, 20), fixed={"mu": 0})
    assert fit.nll == pytest.approx((9**2 + 0.4606**2) / 2, abs=0.01)
