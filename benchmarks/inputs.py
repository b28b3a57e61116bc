"""The models that are timed: public likelihoods, and generated ones of any size."""

import json
import os
import tempfile
from functools import cache
from pathlib import Path

import jsonpatch
import numpy as np

import rooflow as rf

PROJECT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("ROOFLOW_REFERENCE_DATA", PROJECT.parent / "shared" / "data"))
SBOTTOM = DATA / "pyhf" / "sbottom"
LHC = ("sbottom A", "sbottom A, another point", "sbottom B", "stau", "four-top")
SYNTHETIC = ("200 bins", "one bin")

_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name)


def _patched(region, point):
    background, patch = (SBOTTOM / region / name for name in ("BkgOnly.json", f"patch.sbottom_{point}.json"))
    return jsonpatch.apply_patch(json.loads(background.read_text()), json.loads(patch.read_text()))


def _stau_with_signal():
    workspace = json.loads((DATA / "pyhf" / "stau_bkgonly.json").read_text())
    modifiers = [{"name": "mu_SIG", "type": "normfactor", "data": None}]
    modifiers.append({"name": "signal_theory", "type": "normsys", "data": {"hi": 1.15, "lo": 0.87}})
    for channel in workspace["channels"]:
        if channel["name"].startswith("SR"):
            channel["samples"].append({"name": "signal", "data": [6.0], "modifiers": modifiers})
    return workspace


@cache
def pyhf_file(name):
    files = {"four-top": "four_top", "200 bins": "wide_200_bins", "one bin": "one_bin"}
    if name in files:
        return DATA / "pyhf" / f"{files[name]}.json"
    points = {"sbottom A": ("RegionA", "1300_205_60"), "sbottom B": ("RegionB", "1000_205_60")}
    workspace = (
        _stau_with_signal() if name == "stau" else _patched(*points.get(name, ("RegionA", "1400_550_60")))
    )
    path = SCRATCH / f"{name.replace(' ', '_').replace(',', '')}.json"
    path.write_text(json.dumps(workspace))
    return path


def generated(bins, nuisances, samples=5):
    """Templates with a statistical factor in every bin. Each nuisance moves a sample's size and shape."""
    rng = np.random.default_rng(1)
    yields = rng.uniform(20, 200, (samples, bins))
    modifiers = [[] for _ in range(samples)]
    for k in range(nuisances):
        nominal, shift = yields[k % samples], rng.normal(0, 0.2 / np.sqrt(nuisances), bins)
        modifiers[k % samples] += [
            rf.Norm(f"np{k}", rng.uniform(0.01, 0.4) / np.sqrt(nuisances)),
            rf.Shape(f"np{k}", down=nominal * (1 - 0.9 * shift), up=nominal * (1 + shift)),
        ]
    backgrounds = {
        f"b{s}": rf.Sample(yields[s], stat=0.05 * yields[s], modifiers=modifiers[s]) for s in range(samples)
    }
    channel = rf.Channel(
        rng.poisson(yields.sum(axis=0)), rng.uniform(0, 200 / np.sqrt(bins), bins), backgrounds
    )
    return rf.templates({"sr": channel})


def double_exponential(events):
    rng = np.random.default_rng(1)
    x = rng.exponential(np.where(rng.random(int(1.2 * events) + 100) < 0.4, 3.0, 9.0))
    pdf = rf.formula("dbexp(x,a,b,c)", x=(0, 20), a=(0.4, 0, 1), b=(3, 0.01, 20), c=(9, 0.01, 20))
    return rf.parametric(pdf, data={"x": x[x < 20][:events]}, macros=[PROJECT / "macros" / "models.cc"])


def four_leptons():
    return rf.counting(25, (17.3, 1.3), {"zz": (6.8, 0.3), "zx": (2.6, 0.3)})


def narrow_four_leptons():
    """Stock BayesianCalculator is right only on ranges like these."""
    model = four_leptons()
    for name, upper in {"mu": 4, "signal": 25, "zz": 10, "zx": 5}.items():
        model = model.with_range(name, 0, upper)
    return model
