"""Toy studies beside RooMCStudy, and sWeights beside SPlot and hepstats."""

import json
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import peers
from harness import Timing, group, heading, output_of, row, timed

import rooflow as rf
from rooflow._root import owned, root

PEAK = "Gaussian::peak(x[5000,5600],mean[5280,5250,5310],width[20,5,60])"
TAILS = "CBShape::peak(x[5000,5600],mean[5280,5250,5310],width[20,5,60],1.4,4)"
REST = "Exponential::rest(x,slope[-0.003,-0.02,0.01])"
TOYS = 200


def _strings(peak, events):
    return peak, REST, f"SUM::model(s[{events // 5},0,1e7]*peak,b[{4 * events // 5},0,1e7]*rest)"


def _plain(strings, events=None):
    with peers.stock():
        workspace = root().RooWorkspace("w")
        for string in strings:
            workspace.factory(string)
        if events is not None:
            workspace.Import(rf.to_dataset(events, [workspace["x"]], name="data"))
    return workspace


def _mc_study(workspace, toys):
    with peers.stock():
        options = {"Silence": True, "Extended": True, "FitOptions": {"PrintLevel": -1}}
        root().RooMCStudy(workspace["model"], [workspace["x"]], **options).generateAndFit(toys)


def _splot(workspace):
    """The fit of all parameters, then the weights."""
    with peers.stock():
        model, data = workspace["model"], workspace["data"]
        owned(model.fitTo(data, Save=True, PrintLevel=-1))
        for name in ("mean", "width", "slope"):
            workspace[name].setConstant()
        splot = root().RooStats.SPlot("splot", "", data, model, [workspace["s"], workspace["b"]])
        return np.square(splot.GetSDataSet().to_numpy()["s_sw"]).sum()


def _hepstats(events):
    """zfit needs TensorFlow, which has no build for every Python."""
    if not (python := os.environ.get("ZFIT_PYTHON")):
        return None, None
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "events.npy", events["x"].to_numpy())
        whole, last, answer = json.loads(output_of(python, "hepstats_sweights.py", path).splitlines()[-1])
    return Timing(whole, answer), Timing(last, answer)


def _sweights(model, fit=None):
    return np.square(rf.sweights(model, fit=fit)["s"]).sum()


@group
def measurement():
    heading("The steps of a measurement")
    for name, peak, events in (
        ("Gaussian", PEAK, 1000),
        ("Gaussian", PEAK, 10_000),
        ("CBShape", TAILS, 10_000),
    ):
        strings, theirs = _strings(peak, events), 400_000 // events
        study = partial(rf.toy_study, toys=TOYS, workers=1)
        row(
            f"A toy of a study, {name}, {events:,} events",
            timed(
                lambda model, study=study: study(model) and None, partial(rf.parametric, *strings), per=TOYS
            ),
            {"RooMCStudy": timed(partial(_mc_study, toys=theirs), partial(_plain, strings), per=theirs)},
        )
    for size in (10_000, 1_000_000):
        strings = _strings(PEAK, size)
        events = (empty := rf.parametric(*strings)).generate(seed=1)
        fresh, (whole, last) = partial(empty.with_data, events), _hepstats(events)
        stock = timed(_splot, partial(_plain, strings, events))
        row(
            f"A fit and sWeights, {size:,} events",
            timed(_sweights, fresh),
            {"SPlot": stock, "hepstats": whole},
        )
        if last:
            fit = rf.fit(model := fresh())
            row("  sWeights from a given fit", timed(partial(_sweights, model, fit)), {"hepstats": last})
