"""Yields of channels that the fit has not seen."""

import json
from math import hypot, inf

import numpy as np
import pytest
from examples import both_engines

import rooflow as rf


def search(*in_signal_region, leak=None, control=(900,)):
    """The control region measures k to 1 in 30, and the signal region expects 90 k events of it."""
    top = rf.Sample([90], modifiers=[rf.Free("k"), *in_signal_region])
    nominal = rf.Sample([600 / len(control)] * len(control), modifiers=[rf.Free("k")])
    return rf.templates(
        {
            "sr": rf.Channel([500], [12], {"top": top, "rare": [7]}),
            "cr": rf.Channel(list(control), leak, {"top": nominal}),
        }
    )


def spectra():
    return rf.parametric(
        "Gaussian::peak(x[0,10], 5, 1)",
        "Uniform::flat(x)",
        "Exponential::falling(x, slope[-0.2,-2,0])",
        "SUM::in_sr(mu[1,0,20]*15*peak, prod::carried(b[50,0,900], ratio[0.5,0,2])*falling)",
        "SUM::in_cr(b*flat)",
        "Gaussian::measured(ratio_0[0.5], ratio, 0.1)",
        "PROD::with_ratio(in_sr, measured)",
        "SIMUL::model(c[sr,cr], sr=with_ratio, cr=in_cr)",
        data={"x": [5.0, *np.linspace(1, 9, 100)], "c": ["sr"] + ["cr"] * 100},
    )


@both_engines
@pytest.mark.parametrize("fixed", [{}, {"mu": 0}, {"mu": 2}])
def test_a_blind_channel_has_the_errors_that_the_others_leave(engine, fixed):
    result = rf.yields(search(rf.Norm("transfer", 0.2)).fixed(fixed).blinded("sr"), engine=engine)
    assert result.total("top", "sr") == pytest.approx((135, hypot(135 / 30, 27)), rel=2e-3)
    assert result.total(channels="cr") == pytest.approx((900, 30), rel=2e-3)
    assert result.total(result.channel("sr").samples[0]) == pytest.approx((12 * fixed.get("mu", 0), 0))
    assert any("'mu', so it is held at 0" in note for note in result.notes) == (not fixed)


@both_engines
def test_a_fit_of_the_control_region_predicts_as_blinding_does(engine):
    model = search(rf.Norm("transfer", 0.2))
    given = rf.yields(model, fit=rf.fit(model.selected("cr"), engine=engine))
    assert given.total(channels="sr") == pytest.approx((142, hypot(135 / 30, 27)), rel=2e-3)
    assert given.channel("sr").observed == [500]


@both_engines
def test_a_poi_floats_only_if_the_open_channels_measure_it(engine):
    trace = rf.yields(search(leak=[1]).blinded("sr"), engine=engine)
    assert trace.total(channels="sr") == pytest.approx((142, 4.5), rel=2e-3)
    # 300 k = 400 and 300 k + 50 mu = 500, so the signal region expects 0.3 n1 + 0.24 (n2 - n1) + 7.
    shaped = rf.yields(search(leak=[0, 50], control=(400, 500)).blinded("sr"), engine=engine)
    assert shaped.total(channels="sr") == pytest.approx((151, hypot(0.06 * 20, 0.24 * 500**0.5)), rel=3e-3)


@both_engines
def test_a_factor_that_only_blind_channels_see_has_no_finite_error(engine):
    result = rf.yields(search(rf.Free("own")).blinded("sr"), engine=engine)
    assert result.total("top", "sr") == pytest.approx((135, inf), rel=1e-3)
    assert result.total("rare") == (7, 0)
    assert result.total("top", "cr").error == pytest.approx(30, rel=2e-3)
    assert any("'own'" in note and "no finite error" in note for note in result.notes)
    json.dumps(result.to_dict(), allow_nan=False)
    main = rf.plots.yields(result, "sr").axes[0]
    assert "No finite error" in main.get_legend_handles_labels()[1]
    assert main.get_ylim()[1] < 300


def test_a_wholly_blind_model_keeps_its_prior_errors():
    result = rf.yields(search(rf.Norm("transfer", 0.2)).fixed("k").blinded())
    assert result.total("top", "sr") == pytest.approx((90, 18))
    assert result.total(channels="sr").value == pytest.approx(97)


def test_a_blind_spectrum():
    result = rf.yields(spectra().blinded("sr"))
    # The unknown slope moves events between bins, and leaves their sum.
    assert result.total(channels="sr") == pytest.approx((50, hypot(5, 10)), rel=3e-3)
    assert np.isinf(result.bins("sr").error[0])


def test_a_projection_takes_the_same_fits():
    model = spectra()
    (panel,) = rf.projection(model.blinded("sr")).panels
    assert (panel.category, panel.expected.sum()) == ("cr", pytest.approx(100, rel=1e-3))
    panels = rf.projection(model, fit=rf.fit(model.selected("cr"))).panels
    assert {p.category: p.expected.sum() for p in panels} == pytest.approx({"sr": 50, "cr": 100}, rel=1e-3)


def test_a_constraint_carries_the_fit_over_to_a_parameter_that_it_lacks():
    def pdf(*terms):
        return rf.parametric("Uniform::flat(x[0,1])", *terms, data={"x": np.linspace(0.1, 0.9, 121)})

    model = pdf(
        "SUM::events(b[100,0,900]*flat)",
        "Gaussian::first(a_0[100], a[100,0,900], 20)",
        "Gaussian::second(d_0[0], expr::difference('b-a', b, a), 5)",
        "PROD::model(events, first, second)",
    )
    result = rf.yields(model.with_poi(), fit=rf.fit(pdf("SUM::events(a[100,0,900]*flat)")))
    assert result.total() == pytest.approx((121, hypot(11, 5)), rel=3e-3)


def test_fits_that_cannot_serve_are_refused():
    blind = search().blinded("sr")
    with pytest.raises(rf.ModelError, match="stand-in data"):
        rf.yields(blind, fit=rf.fit(blind))
    for other in (rf.on_off(57, 447, 10), rf.counting(5, 7, (5, 2))):
        with pytest.raises(rf.ModelError, match="not a fit of this model"):
            rf.yields(search(), fit=rf.fit(other))
