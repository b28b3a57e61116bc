"""Results as text, HTML, JSON, frames and ROOT objects."""

import json
import pickle

import pandas as pd
import pytest
from examples import four_leptons, on_off, one_bin_search

import rooflow as rf


def test_every_form_of_every_result():
    model = four_leptons()
    asymptotic, toys, profile, bayesian = (
        rf.Asymptotic(model),
        rf.Frequentist(model, toys=300),
        rf.ProfileLikelihood(model),
        rf.Bayesian(model),
    )
    results = [
        rf.fit(model),
        asymptotic.significance(),
        asymptotic.cls(),
        asymptotic.upper_limit(),
        asymptotic.scan(),
    ]
    results += [
        toys.significance(),
        toys.cls(),
        toys.upper_limit(),
        toys.interval(),
        toys.test({"mu": 0.5}, {"mu": 1}),
    ]
    results += [profile.interval(), profile.scan(), bayesian.upper_limit(), bayesian.posterior()]
    for result in results:
        assert "newton engine" in str(result)
        assert "<table>" in result._repr_html_()
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["engine"] == "newton"
        pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).to_pandas(), result.to_pandas())


def test_names_stay_text_in_html():
    html = rf.fit(rf.counting(9, 3, {"<script>x</script>": (5, 1)}))._repr_html_()
    assert "<script>" not in html
    assert "&lt;script&gt;" in html


def test_fit_result():
    fit = rf.fit(on_off())
    result = fit.to_root()
    assert result.floatParsFinal().find("s").getError() == pytest.approx((57 + 4.47) ** 0.5)
    assert result.correlation("s", "b") == pytest.approx(fit.correlation().loc["s", "b"])


def test_hypo_test_results():
    asymptotic, toys = rf.Asymptotic(on_off(30)).cls(8), rf.Frequentist(on_off(45), toys=2000).cls(8)
    assert asymptotic.to_root().CLs() == pytest.approx(0.0390, abs=1e-4)
    assert toys.to_root().CLs() == pytest.approx(toys.observed)
    assert rf.Asymptotic(on_off()).significance().to_root().Significance() == pytest.approx(1.675026)


def test_inverter_result_has_the_limit_and_its_band():
    result = rf.Asymptotic(one_bin_search()).upper_limit().to_root()
    assert result.UpperLimit() == pytest.approx(0.93802, rel=2e-3)
    assert result.GetExpectedUpperLimit(1) == pytest.approx(1.39151, rel=2e-3)


def test_interval():
    interval = rf.ProfileLikelihood(four_leptons()).interval().to_root()
    assert (interval.LowerLimit(), interval.UpperLimit()) == pytest.approx((0.6261, 1.2237), abs=1e-4)
