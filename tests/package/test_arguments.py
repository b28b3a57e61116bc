"""Arguments that Python would quietly take for something else."""

import numpy as np
import pytest
from examples import on_off, two_bins

import rooflow as rf


def x():
    return rf.parametric("Gaussian::g(x[-9,9], m[0,-3,3], 1)", data=[0.1, 0.5, 1.2])


def cls(value):
    return rf.Asymptotic(on_off()).cls(value)


REFUSED = {
    "fit is 'no'": lambda m: rf.yields(m, fit="no"),
    "fit is None": lambda m: rf.yields(m, fit=None),
    "unknown engine": lambda m: rf.yields(m, fit=False, engine="minuit"),
    "bins is True": lambda m: rf.yields(m, bins=True),
    "expected a Model": lambda m: rf.yields("model.yaml", fit=False),
    "per_bin is": lambda m: rf.yields(m).to_pandas(per_bin="no"),
    "fit is False": lambda m: rf.projection(x(), fit=False),
    "asymmetric is": lambda m: rf.pulls(m, asymmetric="false"),
    "top is True": lambda m: rf.impacts(m, top=True),
    "poi is ''": lambda m: rf.impacts(m, poi=""),
    "refit is": lambda m: rf.breakdown(m, refit=None),
    "'jets' in groups": lambda m: rf.breakdown(m, {"jets": {"jes": 1}}),
    "groups is": lambda m: rf.compatibility(m, []),
    "toys is False": lambda m: rf.goodness_of_fit(m, toys=False),
    "'mu' in fixed": lambda m: rf.goodness_of_fit(m, fixed={"mu": True}),
    "prefit is": lambda m: rf.coverage(m, prefit="no"),
    "injected is '12'": lambda m: rf.coverage(m, "12"),
    "seed is True": lambda m: rf.compare_methods(m, seed=True),
    "workers is True": lambda m: rf.check_asymptotics(m, workers=True),
    "not the model's": lambda m: rf.global_significance(m, {"other": m.with_data([60, 60])}),
    "title is None": lambda m: rf.write_report(m, "unwritten.html", title=None),
    "cannot read absent.txt": lambda m: rf.write_report(m, "unwritten.html", inputs="absent.txt"),
    "'jes' in the values": lambda m: m.fixed(jes=True),
    "a parameter to fix": lambda m: m.fixed([{"jes": 1}]),
    "a POI is": lambda m: m.with_poi({"jes": 1}),
    "lower bound": lambda m: m.with_range("mu", False, 5),
    "take no weights": lambda m: m.with_data(m.generate().assign(weight=2)),
    "has weights already": lambda m: m.with_data(m.data, weights=[2, 2]),
    "events is 2.5": lambda m: m.generate(2.5),
    "'mu' in values": lambda m: m.generate(values={"mu": "2"}),
    "bins is True; give a list": lambda m: x().binned(True),
    "source of a Model": lambda m: rf.Model("model.yaml"),
    "'variance' but no weights": lambda m: rf.to_datahist({"x": [1], "variance": [4]}, x().workspace["x"]),
    "two_sided is": lambda m: rf.stats.z_from_p(0.05, two_sided="no"),
    "b must be a real number": lambda m: rf.stats.poisson_upper_limit(3, True),
    "log is": lambda m: rf.plots.yields(rf.yields(m), log="y"),
    "channels is": lambda m: rf.plots.yields(rf.yields(m), []),
    "cl is 95": lambda m: rf.plots.cls(rf.Asymptotic(m).scan([1, 2]), cl=95),
    "depth is '1'": lambda m: rf.plots.graph(m, depth="1"),
    "test the same value": lambda m: rf.plots.distributions(cls(10), asymptotic=cls(20)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_wrong_argument_is_refused_by_name(message):
    with pytest.raises(rf.ModelError, match=message):
        REFUSED[message](two_bins())


def test_numpys_types_and_whole_floats_are_accepted():
    model = two_bins()
    assert model.generate(1e2, seed=np.int64(1))["observed"].sum() == 100
    assert len(rf.impacts(model, top=np.int32(2), refit=np.False_).parameters) == 2


def test_an_option_without_effect_is_named():
    assert "bins=5 has no effect" in rf.yields(two_bins(), bins=5).notes[-1]
    assert "'newton' has no effect" in rf.yields(two_bins(), fit=False, engine="newton").notes[-1]
    assert "group 'held'" in rf.breakdown(two_bins().fixed("jes"), {"held": "jes"}, refit=False).notes[-1]
