"""``--plot FILE`` on every command and method."""

import matplotlib as mpl
import pytest
from reference_data import WORKSPACES

import rooflow as rf
from rooflow.cli import main

TOYS = "--method frequentist --toys 2000 --workers 1"


def drawn(arguments, tmp_path):
    """The figure as SVG, with its words as text."""
    with mpl.rc_context({"svg.fonttype": "none"}):
        assert main([*map(str, arguments), "--plot", str(tmp_path / "figure.svg")]) == 0
    return (tmp_path / "figure.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fit two_regions.yaml --fix mu=0", "diboson"),
        ("fit mass_peak.yaml", "continuum"),
        ("significance on_off.yaml", "Observed 2.806"),
        (f"significance on_off.yaml {TOYS}", "s = 0, toys"),
        ("cls on_off.yaml", "s = 15, asymptotic"),
        (f"cls on_off.yaml {TOYS}", "s = 15, toys"),
        ("limit on_off.yaml", "s &lt; 26."),
        (f"limit on_off.yaml {TOYS}", "s &lt; 2"),
        ("limit four_leptons.yaml --method profile", "95% limit: 1.459"),
        ("limit four_leptons.yaml --method bayesian", "95% limit: 1.504"),
        ("interval four_leptons.yaml", "[0.6261, 1.224]"),
        (f"interval on_off.yaml {TOYS}", "(frequentist)"),
        ("interval on_off.yaml --method bayesian --shortest", "flat prior"),
        ("scan on_off.yaml", "68.3%"),
        ("scan two_regions.yaml --poi mu --poi k_top", "Best fit"),
        ("gof two_regions.yaml", "control region"),
    ],
)
def test_commands(command, words, tmp_path):
    name, model, *options = command.split()
    assert words in drawn([name, WORKSPACES / model, *options], tmp_path)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("m1,m2,bin_0\n1,1,5\n1,2,20\n2,1,40\n", "Exclusion at 95% CL"),
        ("m1,m2,m3,bin_0\n1,1,7,5\n1,2,7,20\n2,1,7,40\n1,1,3,9\n", "m3 = 7"),
        ("m1,m2,bin_0\n1,1,5\n2,2,20\n3,3,40\n", ">m1<"),
        ("name,bin_0\nlight,5\nheavy,20\n", ">heavy<"),
        ("name,kind,bin_0\nlight,a,5\nheavy,b,20\n", ">heavy<"),
    ],
)
def test_grids(table, words, tmp_path):
    (tmp_path / "signals.csv").write_text(table)
    assert words in drawn(
        ["grid", WORKSPACES / "on_off.yaml", "--signals", tmp_path / "signals.csv"], tmp_path
    )


def test_a_fit_to_one_reading_shows_its_likelihood(tmp_path):
    rf.parametric("Gaussian::g(x[-50,50], mass[0,-9,9], 1)", data={"x": [1.0]}).save(tmp_path / "one.root")
    assert ">mass<" in drawn(["fit", tmp_path / "one.root"], tmp_path)


def test_an_unknown_format_is_one_message(tmp_path, capsys):
    assert main(["fit", str(WORKSPACES / "on_off.yaml"), "--plot", str(tmp_path / "figure.doc")]) == 2
    assert "end it in .pdf" in capsys.readouterr().err
