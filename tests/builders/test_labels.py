"""Labels that say what numbers are: those of a Series, of a table's columns and of its last rows."""

import json

import pandas as pd
import pytest

import rooflow as rf
from rooflow.cli import main

FORWARD, BACKWARD = pd.Series({"low": 5, "high": 1}), pd.Series({"high": 1, "low": 5})


@pytest.mark.parametrize(
    "build",
    [
        lambda other: rf.counting(FORWARD, other, [3, 3]),
        lambda other: rf.counting([4, 4], [1, 1], (FORWARD, other)),
        lambda other: rf.templates({"sr": rf.Channel([4, 4], FORWARD, {"b": rf.Sample([3, 3], stat=other)})}),
        lambda other: rf.grid(rf.counting([4, 4], [1, 1], [3, 3]), [FORWARD, other], workers=1),
    ],
)
def test_series_must_have_one_order(build):
    build(FORWARD)
    with pytest.raises(rf.ModelError, match="in bin 0, but other input has it in bin 1"):
        build(BACKWARD)


def test_a_grids_signal_goes_by_channel():
    model = rf.templates(
        {"low": rf.Channel([12], [1], {"b": [10]}), "high": rf.Channel([90], None, {"b": [99]})}
    )
    signals = [[5, 1], BACKWARD, {"high": [1], "low": 5}, [5, 0], {"low": 5}, {"high": 1}, {"lo": 1}]
    rows = rf.grid(model, signals, workers=1).points
    cls = [row["cls_observed"] for row in rows]
    assert cls[0] == cls[1] == cls[2] != cls[3] == cls[4]
    assert "'low' is missing" in rows[5]["error"]
    assert "unknown channel 'lo'" in rows[6]["error"]


@pytest.mark.parametrize("pull", [1, -0.4])
def test_a_grids_yields_include_a_fixed_pull(pull):
    modifiers = [rf.Norm("theory", 0.2), rf.Shape("theory", down=[3, 0], up=[6, 0])]
    channel = rf.Channel([12, 7], rf.Sample([4, 0], modifiers=modifiers), {"b": [10, 6]})
    (row,) = rf.grid(rf.templates({"sr": channel}).fixed(theory=pull), [[5, 2]], workers=1).points
    plain = rf.Asymptotic(rf.counting([12, 7], [5, 2], [10, 6])).cls()
    assert row["cls_observed"] == pytest.approx(plain.observed)


@pytest.mark.parametrize("heading", ["TF", "Excess", "top (pre-fit)", "Fake rate", "Low mass DY"])
def test_a_doubtful_column_is_refused_or_named(heading):
    table = {"data": [31], "signal": [4], "top": ["21 +- 3"], heading: ["7 +- 1"], "checked": ["yes"]}
    with pytest.raises(rf.ModelError, match="does not look like"):
        rf.from_table(table)
    assert rf.from_table(table, backgrounds="top").notes[0].endswith(f"left out: {heading!r}")


def test_load_and_the_commands_take_a_tables_options(tmp_path, capsys):
    path = tmp_path / "yields.csv"
    path.write_text("region,observed,signal A,signal B,top,w\nlow,31,4,3,22,0+-0.5\n")
    options = {"signal": "signal B", "backgrounds": ["top", "w"], "constraint": "normal"}
    assert rf.fit(rf.load(path, **options)).values["mu"] == pytest.approx(3, abs=1e-3)
    chosen = ["--signal", "signal B", "--backgrounds", "top", "--backgrounds", "w", "--constraint", "normal"]
    main(["fit", str(path), *chosen, "--json"])
    assert json.loads(capsys.readouterr().out)["values"]["mu"] == pytest.approx(3, abs=1e-3)


def test_an_average_is_neither_an_event_nor_a_region(tmp_path):
    (tmp_path / "events.csv").write_text("run,mass\n1,125\n2,124\nAverage,124.5\n")
    model = "version: 1\nparametric:\n  factory:\n    - Gaussian::g(mass[0,500],m[100,0,500],5)\n"
    (tmp_path / "model.yaml").write_text(model + "  data: events.csv\n")
    with pytest.raises(rf.ModelError, match="row 3 is labelled 'Average'"):
        rf.load(tmp_path / "model.yaml")
    with pytest.raises(rf.ModelError, match="'Average' sums up"):
        rf.from_table({"region": ["a", "b", "Average"], "data": [2, 4, 3], "signal": [1] * 3, "bkg": [2] * 3})
