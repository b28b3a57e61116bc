"""Toy results at low counts against sums over all counts, and the rule that says when toys are needed."""

import json

import numpy as np
import pytest
from scipy import special, stats

import rooflow as rf
from rooflow.cli import main

NO_EVENT_LIMIT = -np.log(0.05)


def feldman_cousins(observed, background, cl):
    """The outermost accepted signals."""
    signal, counts = np.arange(0.0005, 2 * observed + 8, 0.001), np.arange(4 * observed + 40.0)[:, None]
    deviance = special.kl_div(counts, signal + background) - special.kl_div(
        counts, np.maximum(counts, background)
    )
    p_value = (stats.poisson.pmf(counts, signal + background) * (deviance >= deviance[observed] - 1e-9)).sum(
        axis=0
    )
    return signal[p_value > 1 - cl][[0, -1]]


@pytest.mark.parametrize("toys", [None, 1000])
@pytest.mark.parametrize(("observed", "background"), [(3, 0), (1, 0), (20, 5), (6, 3)])
def test_toy_intervals_have_honest_errors(observed, background, toys):
    model, exact = rf.counting(observed, 1, background), feldman_cousins(observed, background, 0.9)
    found = [rf.Frequentist(model, toys=toys, seed=seed, workers=1).interval(0.9) for seed in range(10)]
    misses = np.array([(r.lower, r.upper) for r in found]) - exact
    errors = np.array([(r.lower_error or np.inf, r.upper_error) for r in found])
    assert np.sqrt(np.mean((misses / np.hypot(errors, 0.001)) ** 2, axis=0)).max() < 1.5
    assert toys or np.abs(misses).max() < 0.005 * np.ptp(exact)


def test_a_smooth_toy_interval_is_the_gaussian_one():
    model = rf.counting(10_300, 100, (10_000, 100), constraint="normal").with_range("mu")
    found = rf.Frequentist(model, workers=1).interval(0.9)
    assert (found.lower, found.upper) == pytest.approx(
        3 + 1.645 * np.sqrt(2.03) * np.array([-1, 1]), abs=0.15
    )


@pytest.mark.parametrize("background", [6, 9, 12])
def test_a_toy_limit_on_a_deficit(background):
    runner = rf.Frequentist(rf.counting(0, 1, background), seed=1, workers=1)
    limit, test = runner.upper_limit(band=False), runner.cls(2)
    assert limit.observed == pytest.approx(NO_EVENT_LIMIT, abs=3 * limit.observed_error)
    assert limit.observed_error < 0.021 * limit.observed
    assert test.observed == pytest.approx(np.exp(-2), abs=3 * test.observed_error)


def test_profile_results_say_when_toys_are_needed():
    def says(result):
        return any("toys are needed" in note for note in result.notes)

    assert says(rf.ProfileLikelihood(rf.counting(0, 1, 1)).upper_limit())
    assert says(rf.ProfileLikelihood(rf.counting(3, 1, 0.1)).interval())
    assert not says(rf.ProfileLikelihood(rf.counting(100, 1, 0.1)).interval())
    assert not says(rf.ProfileLikelihood(rf.counting(20, 1, 20)).upper_limit())


@pytest.fixture
def command(tmp_path, capsys):
    def run(name, observed, backgrounds, *options):
        model = {"observed": observed, "signal": np.ones_like(observed).tolist(), "backgrounds": backgrounds}
        (file := tmp_path / "model.yaml").write_text(json.dumps({"version": 1, "counting": model}))
        assert main([name, str(file), "--json", "--workers", "1", *options]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_commands_take_toys_where_the_formulas_fail(command):
    limit, formulas = command("limit", 0, 0.2), command("limit", 0, 0.2, "--method", "asymptotic")
    assert (limit["method"], formulas["method"]) == ("frequentist", "asymptotic")
    assert limit["observed"] == pytest.approx(NO_EVENT_LIMIT, rel=0.06)
    assert f"the formulas give {formulas['observed']:.4g}" in limit["notes"][0]
    assert command("cls", 0, 0.2, "--mu", "3")["observed"] == pytest.approx(np.exp(-3), rel=0.15)
    assert command("interval", 3, 0.2, "--cl", "0.9")["upper"] == pytest.approx(
        feldman_cousins(3, 0.2, 0.9)[1], abs=0.02
    )


def test_a_discovery_by_toys_is_not_cut_down_to_a_bound(command):
    assert command("significance", 7, 0.2)["p_value"] == pytest.approx(stats.poisson.sf(6, 0.2), rel=0.25)


def test_commands_keep_the_formulas_elsewhere(command):
    assert command("limit", 20, 20)["method"] == "asymptotic"
    assert command("limit", 0, 0.2, "--prefit")["method"] == "asymptotic"
    assert command("cls", 20, 20, "--toys", "500")["toys"] == 1000
    many = command("limit", [0] * 31, {"b": {"estimate": [0.01] * 31, "uncertainty": [0.001] * 31}})
    assert many["method"] == "asymptotic"
    assert "toys are needed" in " ".join(many["notes"])
