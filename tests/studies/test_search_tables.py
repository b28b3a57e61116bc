"""Expected data, validation regions, and the tables of a search."""

import json

import numpy as np
import pytest
from examples import both_engines, four_leptons
from scipy import stats

import rooflow as rf
from rooflow.cli import main
from rooflow.results.rounding import figure


def search(validation=40):
    def channel(seen, top, signal=None, **options):
        modifiers = [rf.Free("k")] + [rf.Norm("theory", 0.1)] * (top < 100)
        return rf.Channel([seen], signal, {"top": rf.Sample([top], modifiers=modifiers)}, **options)

    regions = {"CR": channel(400, 200), "SR1": channel(70, 30, [9]), "SR2": channel(15, 10, [9])}
    return rf.templates(regions | {"VR": channel(validation, 25, role="validation")})


@both_engines
def test_validation_regions_are_in_no_fit(engine, tmp_path):
    search(4000).save(tmp_path / "model.root")
    for model in (search(4000), rf.load(tmp_path / "model.root")):
        own, masked = (
            rf.Asymptotic(m, engine=engine).cls(1).observed for m in (model, search().masked("VR"))
        )
        assert own == pytest.approx(masked, rel=1e-6)
    for study in (rf.fit, rf.goodness_of_fit, rf.pulls, rf.impacts, rf.breakdown, rf.compatibility):
        assert repr(study(search(4000))) == repr(study(search().masked("VR")))
    with pytest.raises(rf.ModelError, match="would be fitted"):
        rf.export(search(), tmp_path / "model.json")


def test_control_regions_predict_the_others():
    predicted = rf.yields(search(), control="CR")
    table = predicted.regions().to_pandas()
    assert table.loc["VR", ["observed", "background", "error"]].tolist() == pytest.approx(
        [40, 50, 50 * np.hypot(0.05, 0.1)], rel=1e-4
    )
    on_off = rf.Asymptotic(rf.on_off(70, off=(tau := 60 / table.loc["SR1", "error"] ** 2) * 60, tau=tau))
    assert table.loc["SR1", "z"] == pytest.approx(on_off.significance().z, rel=1e-5)
    assert table.loc["VR", "z"] < 0
    sources = predicted.uncertainties({"Control region": "k"}, channels="SR*").to_pandas()
    assert sources["SR2"].to_dict() == pytest.approx(
        {"(all)": 5**0.5, "theory": 2, "Control region": 1}, rel=1e-4
    )


def test_the_discovery_table_is_that_of_counts_with_a_side_band():
    model = search().pruned("theory")
    (row,) = rf.discovery_table(model, "SR1", control="CR", luminosity=139).regions
    plain = rf.Asymptotic(rf.on_off(70, off=400, tau=200 / 30))
    limit, test = plain.upper_limit(), plain.significance()
    assert (row.limit, 139 * row.cross_section, *row.expected) == pytest.approx(
        (limit.observed, limit.observed, *limit.expected), rel=1e-4
    )
    assert (row.background, row.p_value, row.clb) == pytest.approx(
        (60, test.p_value, plain.cls(limit.observed).clb), rel=1e-4
    )
    deficit, blind = rf.discovery_table(model.blinded("SR1"), ["SR2", "SR1"]).regions
    assert (deficit.p_value, blind.limit, blind.expected.median) == (
        0.5,
        None,
        pytest.approx(rf.Asymptotic(rf.on_off(60, 400, 200 / 30)).upper_limit().observed, rel=1e-4),
    )


def test_the_discovery_table_takes_toys_at_low_counts():
    model = rf.counting(observed=0, signal=1, backgrounds=0.5)
    (row,) = rf.discovery_table(model, "*", workers=1).regions
    assert (row.method, row.limit) == ("frequentist", pytest.approx(-np.log(0.05), rel=0.05))


def test_a_fit_to_expected_data_ends_at_the_truth():
    model = four_leptons().blinded()
    truth = {"mu": 2.0, "zz": 7.2, "zx": 2.6, "signal": 17.3}
    assert rf.fit(model.asimov(mu=2, zz=7.2)).values == pytest.approx(truth, rel=1e-6)
    fit = rf.fit(four_leptons(), fixed={"mu": 0})
    assert rf.fit(model.asimov(fit=fit, mu=1)).values == pytest.approx(fit.values | {"mu": 1}, rel=1e-6)


def test_expected_events_of_a_peak(tmp_path):
    text = "SUM::model(s[30,0,500]*Gaussian(x[0,10], 5, w[0.5,0.1,2]), b[200,0,900]*Uniform(x))"
    model = rf.parametric(text, constraints={"w": (0.5, 0.05)}, poi="s", data=np.linspace(1, 9, 200))
    model.asimov(s=40, w=0.6).save(tmp_path / "model.root")
    for each in (
        model.asimov(s=40, w=0.6),
        rf.load(tmp_path / "model.root"),
        model.binned(20).asimov(s=40, w=0.6),
    ):
        assert rf.fit(each).values == pytest.approx({"s": 40, "b": 200, "w": 0.6}, rel=1e-4)
    x, known = np.linspace(0, 10, 20_001), model.fixed("w", "b")
    signal = 30 * stats.norm.pdf(x, 5, 0.5)
    z = np.sqrt(2 * np.trapezoid((signal + 20) * np.log1p(signal / 20) - signal, x))
    assert rf.Asymptotic(known.asimov()).significance().z == pytest.approx(z, rel=1e-4)
    with pytest.raises(rf.ModelError, match="asimov last"):
        known.asimov().with_fit_range((2, 8))


def test_commands_edit_the_model(tmp_path, capsys):
    search().save(path := tmp_path / "model.root")

    def fitted(*options):
        assert main(["fit", str(path), "--json", *options]) == 0
        return json.loads(capsys.readouterr().out)["values"]

    expected = fitted(
        "--asimov", "1.5", "--set", "k=1.2", "--blind", "SR*", "--mask", "SR2[0]", "--fix", "th*"
    )
    assert expected == pytest.approx({"mu": 1.5, "k": 1.2, "theory": 0})
    assert fitted("--mask", "SR*", "--fix", "k=3")["k"] == 3
    assert main(["discovery", str(path), "--region", "SR*", "--luminosity", "139", "--latex"]) == 0
    assert r"SR1 & $70$ & $60 \pm 7$" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.827, 0.119, "0.83 +- 0.12"),
        (0.827, 0.3544, "0.83 +- 0.35"),
        (0.827, 0.3551, "0.8 +- 0.4"),
        (0.827, 0.949, "0.8 +- 0.9"),
        (0.827, 0.95, "0.8 +- 1.0"),
        (2283.1, 999.9, "2300 +- 1000"),
        (-1e-9, 0.5, "0.0 +- 0.5"),
        (125.0912, 0.0024, "125.0912 +- 0.0024"),
        (3.21e9, 4.4e7, "(3.21 +- 0.04)e+09"),
        (4.5, 0, "4.5 +- 0"),
        (4.5, np.inf, "4.5 +- inf"),
    ],
)
def test_rounding_to_the_error(value, error, text):
    assert figure(value, error) == text


def test_names_stay_text_in_latex():
    model = rf.counting(9, 2, {r"[t_b & \input{x} 5% μ": (5, 1), "top": (3, 1)})
    table = rf.yields(model, fit=False).to_latex({"top": r"$t\bar t$"})
    assert r"{[}t\_b \& \textbackslash{}input\{x\} 5\% $\mu$ & $5.0 \pm 1.0$ \\" in table
    assert r"$t\bar t$ & $3.0 \pm 1.0$" in table


def test_only_open_fitted_regions_are_controls():
    plain = rf.discovery_table(search(), "SR1", control="CR").regions
    assert rf.discovery_table(search(4000), "SR1", control="?R").regions == plain
    assert rf.discovery_table(search().blinded("SR2"), "SR1").regions == plain
    with pytest.raises(rf.ModelError, match="no control region"):
        rf.discovery_table(search(), "SR1", control="VR")


def test_a_sample_that_the_poi_only_changes_is_background():
    top = rf.Sample([120], modifiers=[rf.Factor("1 + c*c", c=(0.1, 0, 5))])
    model = rf.templates({"SR": rf.Channel([140], backgrounds={"top": top, "other": [10]})}, poi="c")
    assert rf.yields(model, fit=False).regions().regions[0].background == pytest.approx(131.2)


def test_expected_measurements_do_not_meet_real_data():
    with pytest.raises(rf.ModelError, match="original"):
        four_leptons().asimov(zz=7.5).with_data([25])
