"""Discrete profiling against a loop over the functions."""

import numpy as np
import pytest

import rooflow as rf

FUNCTIONS = {
    "falling": "Exponential::falling(m[100,160], a[-0.03,-0.2,0.1])",
    "power": "EXPR::power('pow(m/100, b)', m[100,160], b[-4,-12,0])",
    "curved": "Chebychev::curved(m[100,160], {c1[-0.7,-1,1], c2[0.1,-1,1]})",
}
PARAMETERS = {"falling": 1, "power": 1, "curved": 2}
SIGNALS = np.linspace(-40, 160, 11)


def with_peak(background, *strings, data=None):
    total = f"SUM::model(s[60,-200,400]*Gaussian(m, 125, 2), n[2000,0,9000]*{background})"
    return rf.parametric(*strings, total, data=data, poi="s")


@pytest.fixture(scope="module")
def events():
    return with_peak("power", FUNCTIONS["power"]).generate(seed=3)


@pytest.fixture(scope="module")
def envelope(events):
    return with_peak("MultiPdf::rest(form, falling, power, curved)", *FUNCTIONS.values(), data=events)


def test_the_envelope_is_the_lowest_of_the_penalised_profiles(events, envelope):
    alone = {name: with_peak(name, text, data=events) for name, text in FUNCTIONS.items()}

    def lowest(fixed=None):
        heights = {name: 2 * rf.fit(each, fixed=fixed).nll + PARAMETERS[name] for name, each in alone.items()}
        return min(heights.values()), min(heights, key=heights.get)

    (least, best), loop = lowest(), [lowest({"s": s}) for s in SIGNALS]
    scan = rf.ProfileLikelihood(envelope, workers=1).scan(SIGNALS).to_pandas()
    assert len({name for _, name in loop}) > 1
    assert scan["statistic"].to_numpy() == pytest.approx([height - least for height, _ in loop], abs=1e-3)
    fit = rf.fit(envelope, minos="s")
    assert fit.choices == {"form": best}
    for side in (fit.errors_down, fit.errors_up):
        assert lowest({"s": fit.values["s"] + side["s"]})[0] - least == pytest.approx(1, abs=2e-3)


def test_a_function_is_kept_by_name(events, envelope):
    kept = rf.fit(envelope.fixed(form="curved"))
    alone = rf.fit(with_peak("curved", FUNCTIONS["curved"], data=events))
    assert kept.values["s"] == pytest.approx(alone.values["s"], abs=1e-2)
    assert (kept.choices, kept.unused) == ({"form": "curved"}, ("a", "b"))


def test_toys_are_drawn_from_a_fits_function(envelope):
    fit = rf.fit(envelope.fixed(form="curved"))
    for model, truth in ((envelope, fit), (envelope.with_values(fit), None)):
        truths = rf.toy_study(model, toys=10, truth=truth, workers=1).summary()["truth"]
        assert truths.dropna().to_dict() == {name: fit.values[name] for name in ("c1", "c2", "n", "s")}


def test_a_kept_function_has_no_penalty(events, envelope):
    alone = [with_peak(name, FUNCTIONS[name], data=events) for name in ("falling", "curved")]
    mixed = rf.f_test([alone[0], envelope.fixed(form="curved")]).candidates[1]
    assert (mixed.parameters, mixed.statistic) == pytest.approx((4, rf.f_test(alone).candidates[1].statistic))


def test_a_bias_study_draws_from_one_function_and_fits_another(envelope):
    study = rf.toy_study(
        envelope.fixed(form="falling"), truth={"form": "power"}, toys=20, workers=1
    ).summary()
    assert (study.loc["b", "truth"], study.loc["a", "mean"]) == pytest.approx((-4, -0.032), abs=0.003)


def test_what_an_envelope_cannot_answer_is_refused(events, envelope):
    other = rf.fit(with_peak("falling", FUNCTIONS["falling"], data=events))
    for reason, question in {
        "weighted": lambda: rf.fit(envelope.with_data(events, weights=np.full(len(events), 10.0))),
        "chooses among": lambda: rf.f_test([envelope, envelope]),
        "did not choose": lambda: rf.fit(envelope, fixed={"form": "curved"}).derived("a"),
        "another model": lambda: rf.toy_study(
            with_peak("power", FUNCTIONS["power"], data=events), truth=other
        ),
    }.items():
        with pytest.raises(rf.ModelError, match=reason):
            question()
