"""The scripts and the notebook in workspaces/, against independently computed values."""

import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from pytest import approx  # noqa: PT013
from reference_data import WORKSPACES, reference_file
from with_pyhf import pyhf_cls

import rooflow as rf


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a script, check that it printed and drew, and give its variables."""

    def run(name, figures, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        variables = runpy.run_path(str(WORKSPACES / f"{name}.py"), run_name="__main__")
        assert capsys.readouterr().out
        assert len(list(Path(arguments[0] if arguments else "figures").glob("*.pdf"))) == figures
        return SimpleNamespace(**variables)

    return run


def ends(interval):
    return interval.lower, interval.upper


def assert_converges(toys, exact):
    assert toys.p_value_error < 0.25 * exact
    assert abs(toys.p_value - exact) < 3 * toys.p_value_error


def assert_stands(result, source):
    assert (result.source, result.engine) == (source, "roostats")
    assert not any("Newton" in note for note in result.notes)


def test_p_values(run):
    found = run("p_values", 1)
    assert found.one_sided == approx([1.282, 1.645, 2.326], abs=5e-4)
    assert found.central == approx([1.645, 1.960, 2.576], abs=5e-4)
    assert (found.p_coin, found.p_excess) == approx((0.002577, 1.7212e-4), rel=1e-4)
    assert found.p_chi2 == approx([0.13206, 9.039e-4], rel=1e-4)


def test_tea_tasting(run):
    found = run("tea_tasting", 1, "elsewhere")
    assert (found.halves.critical_count(), found.halves.size()) == approx((4, 1 / 70))
    assert found.cups_needed == 26
    assert (found.guesses.critical_count(), found.guesses.power(0.9)) == approx((7, 0.8131), abs=1e-4)


def test_two_hypotheses(run):
    found = run("two_hypotheses", 3)
    assert found.ratio.statistic == approx(2.3903, abs=1e-4)
    assert_converges(found.ratio, 0.01438)
    # A 5% quantile of 2000 toys has the error 0.047 sigma, and this statistic's sigma is 2.15.
    assert found.ratio.critical_value(0.05) == approx(1.2231, abs=3 * 0.102)
    for test, exact in ((found.ratio, 0.6947), (found.mean, 0.437)):
        at_five = test.power_curve([0.05]).iloc[0]
        assert abs(at_five.power - exact) < 3 * at_five.power_error < 0.09
    assert_stands(found.by_roostats, "FrequentistCalculator")
    assert abs(found.by_roostats.p_value - 0.01438) < 3 * (0.01438 / 1000) ** 0.5
    assert found.log_ratio(*found.readings) == approx(found.ratio.statistic)


def test_poisson_intervals(run):
    found = run("poisson_intervals", 2)
    assert ends(found.neyman) == approx((2.08566, 7.16275), abs=1e-5)
    assert ends(found.central) == approx((2.84031, 7.16275), abs=1e-5)
    assert_stands(found.by_roostats, "BayesianCalculator")
    assert ends(found.by_roostats) == approx((2.84031, 7.16275), rel=1e-3)
    assert ends(found.shortest) == approx((2.28988, 6.40286), abs=1e-5)
    assert found.unified.lower == approx([0.15, 2.63, 1.47], abs=0.005)
    assert found.unified.upper == approx([8.47, 13.50, 8.60], abs=0.005)


def test_known_background(run):
    found = run("known_background", 2)
    assert found.asymptotic.z == approx(2.003827, abs=1e-5)
    assert_converges(found.toys, 0.023764)
    assert_stands(found.by_roostats, "FrequentistCalculator")
    assert_converges(found.by_roostats, 0.023764)
    for n, exact in ((0, 2.9957), (3, 5.3954)):
        assert abs(found.limits[n].observed - exact) < 3 * found.limits[n].observed_error < 0.01 * exact


def test_on_off(run):
    found = run("on_off", 4)
    assert found.fit.values == approx({"s": 12.3, "b": 44.7})
    assert (found.asymptotic.p_value, found.asymptotic.z) == approx((0.046965, 1.675026), abs=2e-6)
    assert_stands(found.by_roostats, "AsymptoticCalculator")
    assert (found.by_roostats.p_value, found.by_roostats.expected_z) == approx((0.046965, 2.028), rel=1e-3)
    assert found.asymptotic.expected_z == approx(2.028, abs=5e-4)
    for toys, exact in ((found.toys, 0.045258), (found.larger[73], 1.1804e-4), (found.larger[86], 1.1727e-7)):
        assert_converges(toys, exact)


def test_four_leptons(run):
    found = run("four_leptons", 2)
    assert (found.fit.values["mu"], found.significance.z) == approx((0.9017, 4.1502), abs=1e-4)
    assert_stands(found.by_roostats, "ProfileLikelihoodCalculator")
    assert ends(found.by_roostats) == approx((0.6261, 1.2237), abs=2e-4)
    assert found.fit.errors["mu"] == approx(0.296, abs=2e-3)
    assert (*ends(found.interval), found.limit.observed) == approx((0.6261, 1.2237, 1.4586), abs=1e-4)
    assert (*ends(found.credible), found.credible_limit.observed) == approx((0.659, 1.266, 1.504), abs=1e-3)


def test_double_exponential(run):
    found = run("double_exponential", 4)
    a, b, c = (found.fit.values[name] for name in "abc")
    assert ((a, b, c) if b < c else (1 - a, c, b)) == approx((0.2666, 1.7508, 7.7582), abs=1e-3)
    assert_stands(found.by_roostats, "RooMinimizer")
    assert found.by_roostats.values == approx(found.fit.values, rel=1e-3)
    result = found.goodness
    assert (result.pearson, result.deviance, result.ndf) == approx((5.325, 5.215, 11), abs=1e-3)
    assert (result.pearson_p_value, result.deviance_p_value) == approx((0.914, 0.920), abs=1e-3)
    assert found.unbinned.panels[0].observed.sum() == found.binned.panels[0].observed.sum() == 400
    assert abs(found.peak.fit.values["m"] - 8) < 3 * found.peak.fit.errors["m"]


def test_search_sensitivity(run):
    found = run("search_sensitivity", 4)
    assert (found.discovery.z, found.closed_z[0]) == approx((1.83103, 1.83103), abs=1e-5)
    assert (found.cls.observed, found.closed_cls[0]) == approx((0.038364, 0.038364), abs=1e-6)
    assert found.cls.expected == approx((0.001029, 0.006725, 0.038364, 0.168893, 0.482703), abs=1e-6)
    assert found.limit.expected == approx((0.47172, 0.64850, 0.93802, 1.39151, 2.02437), abs=2e-5)
    assert_stands(found.by_roostats, "HypoTestInverter on AsymptoticCalculator")
    assert found.by_roostats.expected == approx(found.limit.expected, rel=1e-3)
    assert found.z_bi == approx(1.6226, abs=1e-4)
    excluded = found.table.cls_expected < 0.05
    assert 0 < excluded.mean() < 1
    assert excluded.equals(found.table.limit_expected < 1)


def test_search_sensitivity_on_the_wh_grid(run):
    table = run("search_sensitivity", 4, "figures", reference_file("wh_grid/signals.json").parent).table
    assert ((table.cls_expected < 0.05).sum(), len(table)) == (92, 125)
    limits = table[table.y == 150].set_index("x").limit_expected
    assert list(limits[[300, 500, 800, 900]]) == approx([1.0838, 0.3025, 0.7780, 1.1401], abs=1e-4)


@pytest.mark.slow
def test_notebook(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(WORKSPACES / "interactive.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.append(nbformat.v4.new_code_cell("print(before.z, after.z)"))
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 4
    # With the background fixed at 44.7, Z^2 = 2 (n ln(n / b) - n + b).
    assert list(map(float, outputs[-1].text.split())) == approx([1.675026, 1.763765], abs=1e-4)


def test_measurement(run, monkeypatch):
    monkeypatch.syspath_prepend(WORKSPACES)
    found = run("measurement", 4)
    assert found.opened.values["ratio"] == approx(0.08, abs=2 * found.opened.errors["ratio"])
    assert abs(found.fit.values["ratio"] - found.opened.values["ratio"]) > 0.03
    assert found.lifetime.best == approx(1.52, abs=found.lifetime.upper - found.lifetime.lower)
    assert found.fit.choices == {"form": "falling"}
    assert found.study.failed == 0
    assert found.study.summary().loc["ratio", "pull_width"] == approx(1, abs=0.15)


def test_search(run, monkeypatch):
    import pyhf

    monkeypatch.syspath_prepend(WORKSPACES)
    found = run("search", 7)
    assert abs(found.predicted.regions().to_pandas().z).max() < 2  # the data hold no signal
    assert rf.fit(found.model).values["k_top"] == approx(1.1, abs=0.1)
    assert {path.stem for path in found.folder.glob("*.tex")} == {"yields", "uncertainties", "discovery"}
    background, patches = (
        json.loads((found.folder / "hepdata" / f"{name}_limits.json").read_text())
        for name in ("background", "patchset")
    )
    point = next(
        point for point in found.grid.points if (point["stop_mass"], point["lsp_mass"]) == (950, 100)
    )
    at_limit = pyhf_cls(pyhf.PatchSet(patches).apply(background, (950, 100)), point["limit_observed"])
    assert at_limit[0] == approx(0.05, rel=0.01)
