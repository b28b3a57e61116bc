"""What `load` and the writers say about their arguments and about the disk."""

import gzip
import re
import resource
import signal
from contextlib import contextmanager

import pytest

import rooflow as rf
from rooflow.plots import canvas

CARD = b"bin a\nobservation 9\nbin a a\nprocess s b\nprocess 0 1\nrate 2 5\n"


def test_a_packed_datacard_opens_unless_it_is_cut_short(tmp_path):
    (tmp_path / "card.txt.gz").write_bytes(gzip.compress(CARD))
    assert rf.fit(rf.load(tmp_path / "card.txt.gz")).values["r"] == pytest.approx(2, abs=1e-4)
    (tmp_path / "card.txt.gz").write_bytes(gzip.compress(CARD)[:-12])
    with pytest.raises(rf.ModelError, match="cannot be unpacked"):
        rf.load(tmp_path / "card.txt.gz")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: rf.load(None), "not a NoneType"),
        (lambda: rf.load(["a.json"]), "not a list"),
        (lambda: rf.load({"channels": {1, 2}}), "holds a set"),
        (lambda: rf.load("a.json", measurement=0), "measurement is 0"),
        (lambda: rf.load("a.json", patch=3), "patch is 3"),
        (lambda: rf.load("a.root", compile_macros="no"), "True or False"),
        (lambda: rf.load("a.txt", keywords=["YEAR=2018"]), "a mapping"),
        (lambda: rf.export(rf.counting(3, 1, 2), None), "give the path of a file"),
        (lambda: rf.export("a.json", rf.counting(3, 1, 2)), "expected a Model"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call, words):
    with pytest.raises(rf.ModelError, match=words):
        call()


@contextmanager
def little_room():
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("name", ["figure.pdf", "model.hs3.json", "model.root"])
def test_a_full_disk_is_reported_with_the_users_path(tmp_path, name):
    path, model = tmp_path / name, rf.parametric("Gaussian::g(x[0,10], m[5,0,10], 1)", data=[4.0, 6.0])
    write, item = (canvas.save, canvas.axes()) if name.endswith("pdf") else (rf.export, model)
    write(item, path)
    before = path.read_bytes()
    with pytest.raises(rf.RooflowError, match=f"^cannot write {re.escape(str(path))}.*room"), little_room():
        write(item, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_a_prior_that_a_workspace_carries_is_noted(tmp_path):
    model = rf.counting(3, 1, 2)
    model.model_config.SetPriorPdf(model.workspace.factory("Exponential::falling(mu, -1)"))
    model.save(tmp_path / "model.root")
    assert "prior 'falling' is not used" in rf.load(tmp_path / "model.root").binned_spec().notes[0]
