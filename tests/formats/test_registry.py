"""A format is one file, which `load`, `export` and the commands find."""

import json
import math
import sys

import pytest

import rooflow as rf
from rooflow import formats
from rooflow.cli import main
from rooflow.formats import registry

TALLY = """
import json
from rooflow.formats.registry import Format, Option

def read(content, *, exposure=1.0):
    from rooflow import counting

    observed, signal, background = content["tally"]
    return counting(observed, exposure * signal, exposure * background)

def write(model, path):
    (channel,) = model.binned_spec().channels
    path.write_text(json.dumps({"tally": [*channel.observed, *(s.nominal[0] for s in channel.samples)]}))

FORMAT = Format(
    "tally", "tally sheet", (".tally", ".json"), read, write,
    options=(Option("exposure", "scales all yields; 1 is 100%", float),),
    recognises=lambda content: "tally" in content,
    is_json=True,
)
"""


@pytest.fixture
def add_format(tmp_path, monkeypatch):
    def add(text):
        (tmp_path / "tally.py").write_text(text)
        monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
        registry._formats.cache_clear()

    monkeypatch.chdir(tmp_path)
    yield add
    sys.modules.pop("rooflow.formats.tally", None)
    registry._formats.cache_clear()


def test_a_new_format_is_written_read_and_offered_by_commands(add_format, capsys):
    add_format(TALLY)
    rf.export(rf.counting(12, 2, 4), "pyhf.json")
    rf.export(rf.counting(12, 2, 4), "own.json", "tally")
    assert rf.load("pyhf.json").parameters[0].upper < math.inf == rf.load("own.json").parameters[0].upper
    assert rf.fit(rf.load("own.json")).values["mu"] == pytest.approx(4, abs=1e-4)
    assert rf.fit(rf.load({"tally": [12, 2, 4]}, exposure=2)).values["mu"] == pytest.approx(1, abs=1e-4)
    assert main(["build", "own.json", "--format", "tally"]) == 0
    assert capsys.readouterr().out == "own.tally\n"
    assert main(["fit", "own.tally", "--exposure", "2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["values"]["mu"] == pytest.approx(1, abs=1e-4)
    with pytest.raises(SystemExit):
        main(["fit", "--help"])
    assert "tally sheet: scales all yields; 1 is 100%" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: rf.load({"tally": [12, 2, 4]}, exposure="2"), "exposure is '2'"),
        (lambda: rf.load({"tally": [12, 2, 4]}, exposur=2), "unknown option 'exposur'.*'exposure'"),
        (lambda: rf.load({"tally": [12, 2, 4]}, mass=125), "'mass' does not apply to this tally sheet"),
        (lambda: rf.export(rf.counting(12, 2, (4, 1)), "lossy.tally"), "exactly as tally"),
    ],
)
def test_a_new_format_gets_the_usual_checks(add_format, call, words):
    add_format(TALLY)
    with pytest.raises(rf.ModelError, match=words):
        call()


def test_a_file_that_cannot_be_read_back_is_said_to_be_unchecked(add_format, tmp_path):
    add_format(TALLY.replace("read, write,", "None, write,"))
    with pytest.warns(rf.RooflowWarning, match="not checked"):
        rf.export(rf.counting(12, 2, 4), "model.tally")
    assert json.loads((tmp_path / "model.tally").read_text()) == {"tally": [12, 2, 4]}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("recognises=", "# ", "ending '.json'"),
        ('Option("exposure"', 'Option("mass"', "option 'mass'"),
        ('"tally", "tally sheet"', '"pyhf", "tally sheet"', "name 'pyhf'"),
    ],
)
def test_two_formats_cannot_claim_the_same(add_format, old, new, words):
    add_format(TALLY.replace(old, new))
    with pytest.raises(rf.RooflowError, match=words):
        rf.load({})
