"""The signals of a grid have the uncertainties of the model's own."""

import io

import hist
import numpy as np
import pandas as pd
import pytest
import uproot

import rooflow as rf
from rooflow.cli import main


def assert_grid_gives(model, yields, direct, rel=1e-4):
    (row,) = rf.grid(model, [yields], limits=True, workers=1).points
    runner = rf.Asymptotic(direct)
    limit = runner.upper_limit()
    assert row["error"] is None
    assert (row["cls_observed"], row["limit_observed"], row["limit_expected"]) == pytest.approx(
        (runner.cls().observed, limit.observed, limit.expected[2]), rel=rel
    )
    return row["notes"] or ""


def two_signals(scale):
    a, b = np.array([6, 2]) * scale, np.array([1, 3]) * scale
    shape = rf.Shape("jes", down=a * [0.7, 1.1], up=a * [1.2, 0.8])
    signals = {
        "a": rf.Sample(a, stat=0.3 * a, modifiers=[rf.Norm("theory", 0.3), shape]),
        "b": rf.Sample(b, stat=0.1 * b, modifiers=[rf.Norm("lumi", 0.1)]),
    }
    background = rf.Sample([30, 20], modifiers=[rf.Norm("lumi", 0.1)])
    return rf.templates({"sr": rf.Channel([33, 18], signals, {"top": background})})


def test_norms_shapes_and_errors_of_several_samples():
    assert not assert_grid_gives(two_signals(1), [3.5, 15], two_signals(np.array([0.5, 3])))


@pytest.mark.parametrize("constraint", ["poisson", "normal", "lognormal"])
@pytest.mark.parametrize("bins", [1, 2])
def test_an_uncertain_signal_of_a_counting_model(constraint, bins):
    def model(signal):
        return rf.counting([20] * bins, (signal, 0.25 * signal), [19] * bins, constraint=constraint)

    new = np.array([12.0, 3.0])[:bins]
    assert_grid_gives(model(np.full(bins, 5.0)), new, model(new))


def test_a_displaced_pull_moves_the_signal_before_it_is_rescaled():
    def model(signal, pull):
        sample = rf.Sample(signal, modifiers=[rf.Norm("theory", 0.3)])
        return rf.templates({"sr": rf.Channel([33, 18], sample, {"top": [30, 20]})}).fixed(theory=pull)

    assert_grid_gives(model([6, -1], 1.5), [9, -3], model([9, -3], 0))


def test_bins_and_channels_without_signal_get_its_normalisation():
    def model(first, second):
        norms = [rf.Norm("theory", 0.3)]
        near = rf.Sample(first, stat=[0.2 * first[0], 0], modifiers=norms)
        far = second and rf.Sample(second, modifiers=norms)
        return rf.templates(
            {"sr": rf.Channel([30, 20], near, {"b": [30, 20]}), "cr": rf.Channel([50], far, {"b": [50]})}
        )

    notes = assert_grid_gives(model([5, 0], None), [8, 4, 6], model([8, 4], [6]))
    assert "'sr', bin 1" in notes
    assert "'cr', bin 0" in notes


def test_a_background_model_and_an_empty_bin_with_an_error():
    def model(signal):
        return rf.templates({"sr": rf.Channel([30, 9], signal, {"b": [30, 5]})})

    assert_grid_gives(model(None), [9, 2], model([9, 2]))
    assert_grid_gives(model(rf.Sample([4, 0], stat=[1, 1])), [8, 0], model(rf.Sample([8, 0], stat=[2, 2])))


@pytest.mark.parametrize(
    ("kind", "last"),
    [("shape", ""), ("shapeN", ""), ("shape", "* autoMCStats 0 1"), ("shape", "* autoMCStats 900")],
)
def test_a_datacard_gives_what_one_with_rescaled_histograms_does(tmp_path, kind, last):
    def card(name, scale):
        signal = np.array([8.0, 5, 2]) * scale
        contents = {"data_obs": [52, 28, 11], "b": [50, 30, 10], "s": signal}
        contents |= {"s_jesUp": signal * [0.8, 1.1, 1.5], "s_jesDown": signal * [1.15, 0.9, 0.6]}
        with uproot.recreate(tmp_path / f"{name}.root") as file:
            for key, values in contents.items():
                made = hist.Hist.new.Reg(3, 0, 3).Weight()
                made[...] = np.column_stack([values, (0.15 * np.array(values)) ** 2])
                file[key] = made
        (tmp_path / f"{name}.txt").write_text(
            f"shapes * * {name}.root $PROCESS $PROCESS_$SYSTEMATIC\nbin sr\nobservation -1\nbin sr sr\n"
            f"process s b\nprocess 0 1\nrate -1 -1\njes {kind} 1 -\nlumi lnN 1.1 -\n"
            f"eff rateParam * s 0.5\nnuisance edit freeze eff\n{last}\n"
        )
        return rf.load(tmp_path / f"{name}.txt")

    assert_grid_gives(card("old", 1), [1, 5, 8], card("new", np.array([0.25, 2, 8])))


def test_a_bound_on_the_poi_stays_and_the_limits_notes_are_kept():
    (row,) = rf.grid(rf.counting(30, 5, 30).with_range("mu", 0, 1.5), [[2]], limits=True).points
    assert "bound 1.5" in row["error"]
    # The full bin decides the test of this large signal, and the nearly empty one its limit.
    model = rf.counting([0, 400], [1000, 1000], [0.5, 400])
    (row,) = rf.grid(model, [[1000, 1000]], limits=True).points
    said = rf.Asymptotic(model).upper_limit().notes
    assert said
    assert all(note in row["notes"] for note in said)


def test_a_poi_in_events_becomes_a_multiple_of_the_signal():
    model = rf.on_off(57, 447, 10, signal=15).with_range("s", 0, 90)
    (row,) = rf.grid(model, [[15]], limits=True).points
    assert 15 * row["limit_observed"] == pytest.approx(rf.Asymptotic(model).upper_limit().observed, rel=1e-4)
    assert "divided by 15" in row["notes"]


def test_a_signal_that_is_not_linear_is_refused(tmp_path):
    (tmp_path / "card.txt").write_text(
        "bin a\nobservation 9\nbin a a a\nprocess s i b\nprocess 0 1 2\nrate 3 1 8\n"
        "f rateParam * i sqrt(@0) r\n"
    )
    assert "'i' is not proportional" in rf.grid(tmp_path / "card.txt", [[4]]).points[0]["error"]


def test_the_command_opens_the_model_and_takes_a_level(tmp_path, capsys):
    (tmp_path / "yields.csv").write_text("cut,data,signal,top\n200,30,5,28\n")
    (tmp_path / "signals.csv").write_text("name,bin_0\na,8\n")
    command = ["grid", str(tmp_path / "yields.csv"), "--backgrounds", "top"]
    assert main([*command, "--signals", str(tmp_path / "signals.csv"), "--limits", "--cl", "0.9"]) == 0
    expected = rf.Asymptotic(rf.counting(30, 8, 28)).upper_limit(0.9).observed
    assert pd.read_csv(io.StringIO(capsys.readouterr().out)).limit_observed.item() == pytest.approx(expected)
    assert main([*command, "--patches", str(tmp_path)]) == 2
    assert "--backgrounds cannot go with --patches" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{"limits": "no"}, {"cl": 95}, {"measurement": "m"}, {"engine": "fast"}])
def test_options_that_cannot_be_used_are_refused(options):
    with pytest.raises(rf.ModelError):
        rf.grid(rf.counting(3, 1, 2), [[1]], **options)
