"""The commands, as a user types them."""

import json
import subprocess
import sys

import pytest
from reference_data import PROJECT

from rooflow.cli import main

MODEL = str(PROJECT / "workspaces" / "four_leptons.yaml")
CASES = PROJECT / "tests" / "cases"


@pytest.mark.parametrize(
    ("command", "key", "expected"),
    [
        ("significance", "z", 4.1502),
        ("significance --engine roostats", "z", 4.1502),
        ("cls --mu 0.9017", "clsb", 0.5),
        ("limit --method profile", "observed", 1.4586),
        ("limit --method bayesian", "observed", 1.5038),
        ("interval", "lower", 0.6261),
        ("interval --method bayesian", "upper", 1.2658),
        ("interval --poi zx --range mu 0 none", "best", 2.6),
        ("cls --method frequentist --toys 200 --seed 3", "toys", 400),
    ],
)
def test_json(capsys, command, key, expected):
    name, *options = command.split()
    assert main([name, MODEL, *options, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[key] == pytest.approx(expected, rel=1e-3)


def test_fit_prints_values_and_errors(capsys):
    assert main(["fit", MODEL, "--fix", "zx=2.6"]) == 0
    assert "0.90 +- 0.30" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["limit", "missing.json"], "missing.json"),
        (["limit", str(PROJECT / "LICENSE")], "ending"),
        (["limit", str(CASES / "duplicate_modifier.json")], "btag"),
        (["limit", str(CASES / "limit_beyond_explicit_bound.json")], "--range"),
        (["limit", MODEL, "--cl", "95"], "confidence level"),
        (["limit", MODEL, "--method", "asymptotic", "--toys", "100"], "--method"),
        (["limit", MODEL, "--poi", "nu"], "'mu'"),
        (["limit", MODEL, "--mass", "125"], "mass"),
        (["cls", MODEL, "--mu", "-1"], "positive"),
        (["fit", MODEL, "--fix", "mu=big"], "not a number"),
    ],
)
def test_bad_input_gives_one_message(capsys, arguments, words):
    assert main(arguments) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert words in printed.err


def imported_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stderr.split()
    )


def test_heavy_imports_wait_until_they_are_needed():
    heavy = {"ROOT", "matplotlib", "pandas", "scipy.stats"}
    assert not imported_by("import rooflow.cli; rooflow.cli.make_parser()") & {*heavy, "numba", "numpy"}
    assert not imported_by(f"import rooflow.cli; rooflow.cli.main(['limit', {MODEL!r}])") & heavy


def test_without_root_the_remedy_is_named():
    script = "import sys; sys.modules['ROOT'] = None; from rooflow.cli import main; sys.exit(main())"
    run = subprocess.run(
        [sys.executable, "-c", script, "fit", MODEL, "--engine", "roostats"], capture_output=True, text=True
    )
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert "conda install" in run.stderr
