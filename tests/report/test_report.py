"""The report, the commands and the figures."""

import hashlib
import json
import re
import shlex
from html.parser import HTMLParser

import pytest
from matplotlib.text import Text

import rooflow as rf
from rooflow.cli import main

NAME = r"<b>$\t$ & co"
CARD = """bin a b
observation 7771 64
bin a a b b
process sig bkg sig bkg
process 0 1 0 1
rate 100 7600 20 40
<i>$\\x$ lnN - 1.01 - 1.2
"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def awkward_model():
    sample = rf.Sample([7600], modifiers=[rf.Norm(NAME, 0.01)])
    other = rf.Channel([64], signal=[20], backgrounds={"bkg": [40]})
    return rf.templates({NAME: rf.Channel([7771], signal=[100], backgrounds={NAME: sample}), "b": other})


@pytest.fixture
def card(tmp_path):
    (tmp_path / "my card.txt").write_text(CARD)
    return tmp_path / "my card.txt"


def test_the_page_stands_alone_and_its_command_remakes_it(card, tmp_path, monkeypatch):
    output = tmp_path / "report.html"
    assert (
        main(
            [
                "report",
                str(card),
                "-o",
                str(output),
                "--toys",
                "2000",
                "--range",
                "r",
                "0",
                "50",
                "--workers",
                "1",
            ]
        )
        == 0
    )
    page, first = Page(output), output.read_bytes()
    assert all(link.startswith(("#", "data:image/")) for link in page.links)
    assert not any(text.startswith("No answer") for text in page.texts)
    assert "i" not in page.tags
    assert "<i>$\\x$" in page.texts
    assert hashlib.sha256(card.read_bytes()).hexdigest() in page.texts
    assert f"{rf.Asymptotic(rf.load(card)).upper_limit().observed:.3g}" in page.texts

    assert str(tmp_path).encode() not in first

    output.unlink()
    monkeypatch.chdir(tmp_path)
    (command,) = (text for text in page.texts if text.startswith("rooflow report"))
    assert main(shlex.split(command)[1:]) == 0
    assert output.read_bytes() == first


def test_a_blind_report_has_no_trace_of_the_counts(tmp_path):
    model, output = awkward_model(), tmp_path / "blind.html"
    rf.write_report(model.blinded(NAME), output, toys=0, title="<script>", workers=1)
    page = Page(output)
    assert "script" not in page.tags
    assert not any(re.search(r"\b7771\b", text) for text in page.texts)  # a digest may hold these digits
    assert page.texts.count("blind") == 2
    assert sum("some are blind" in text for text in page.texts) == 3


def test_sections_without_an_answer_say_why(tmp_path):
    model = rf.parametric("Gaussian::g(x[-inf,inf], m[0,-5,5], 1)", data=[0.3])
    rf.write_report(model, tmp_path / "report.html", workers=1)
    texts = Page(tmp_path / "report.html").texts
    assert "No answer: the model has no nuisance parameter to rank." in texts
    assert "0.3 -1.0 +1.0" in texts


@pytest.mark.parametrize(
    ("words", "key"),
    [
        ("inspect", "findings"),
        ("yields --prefit", "table"),
        ("pulls --asymmetric --workers 1", "parameters"),
        ("impacts --covariance", "parameters"),
        ("breakdown --group all * --workers 1", "groups"),
        ("compatibility", "p_value"),
        ("coverage --inject 1 --toys 20 --workers 1", "points"),
        ("check --toys 2000 --workers 1", "verdict"),
    ],
)
def test_commands_print_json(words, key, card, capsys):
    name, *others = words.split()
    assert main([name, str(card), "--json", *others]) == 0
    assert key in json.loads(capsys.readouterr().out, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("report -o page.pdf", "end it in .html"),
        ("report --poi nope", "unknown parameter 'nope'"),
        ("impacts --plot ranking.doc", "not the name of a figure"),
        ("breakdown --group alone", "no members"),
        ("global --scan r 0 1 5", "is the POI"),
    ],
)
def test_bad_options_give_one_message(words, message, card, capsys, monkeypatch):
    monkeypatch.chdir(card.parent)
    name, *others = words.split()
    assert main([name, str(card), *others]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("study", "figure"),
    [
        ("fit", "correlations"),
        ("pulls", "pulls"),
        ("impacts", "impacts"),
        ("yields", "yields"),
        ("compatibility", "compatibility"),
    ],
)
def test_names_in_figures_are_not_typeset(study, figure):
    drawn = getattr(rf.plots, figure)(getattr(rf, study)(awkward_model())).figure
    drawn.draw_without_rendering()  # which would fail on the unknown symbol
    assert NAME.replace("$", r"\$") in [text.get_text() for text in drawn.findobj(Text)]


def test_each_poi_has_its_results(tmp_path):
    signals = {
        n: rf.Sample(own, modifiers=[rf.Free(n)]) for n, own in {"low": [80, 15], "high": [10, 60]}.items()
    }
    background = rf.Sample([50, 50], modifiers=[rf.Norm("theory", 0.1)])
    model = rf.templates({"reco": rf.Channel([170, 120], signals, {"b": background})}, poi=list(signals))
    rf.write_report(model, tmp_path / "report.html", toys=0, workers=1)
    text = (tmp_path / "report.html").read_text()
    for name in signals:
        assert all(f"{title} {name}" in text for title in ("Impacts on", "Upper limit on", "Uncertainty of"))


def test_the_figures_of_a_large_model_leave_channels_out(tmp_path, monkeypatch):
    monkeypatch.setattr("rooflow.report.sections._DRAWN_YIELDS", 13)
    channel = rf.Channel([25, 22], [3, 1], {"b": [20, 20]})
    model = rf.templates(dict.fromkeys("abc", channel))
    rf.write_report(model, tmp_path / "report.html", toys=0, workers=1)
    assert "The figures show the first 2 of 3 channels." in (tmp_path / "report.html").read_text()
