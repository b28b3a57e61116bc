"""Templates from ntuples, beside cabinetry: 6 regions, 16 systematics of the weight and 4 of the variable."""

import tempfile
from pathlib import Path

import numpy as np
from harness import Timing, group, heading, in_new_process, line, row, timed_up_to

CUTS = [(f"met {met} 200", f"n_b {tags}") for met in ("<=", ">") for tags in ("== 0", "== 1", ">= 2")]
EDGES = list(range(0, 2001, 200))
SAMPLES = ["top", "wjets"]
VARIATIONS = {f"sf{i}": ("weight", f"w * sf{i}", f"w / sf{i}") for i in range(16)}
VARIATIONS |= {f"jes{i}": ("variable", f"meff_up{i}", f"meff_down{i}") for i in range(4)}
_BASKET = 100_000


def _write(folder, events):
    import uproot

    rng = np.random.default_rng(1)

    def basket(size):
        columns = {
            "met": rng.exponential(150, size),
            "meff": rng.gamma(4, 150, size),
            "w": rng.uniform(0, 0.01, size),
        }
        columns |= {f"sf{i}": rng.uniform(1, 1.1, size) for i in range(16)}
        for i in range(4):
            columns |= {f"meff_up{i}": 1.02 * columns["meff"], f"meff_down{i}": 0.98 * columns["meff"]}
        return {n: c.astype("float32") for n, c in columns.items()} | {
            "n_b": rng.poisson(1.2, size).astype("int32")
        }

    for name, size in {"data": 10_000, **dict.fromkeys(SAMPLES, events // 2)}.items():
        with uproot.recreate(folder / f"{name}.root", compression=uproot.ZSTD(1)) as file:
            tree = file.mktree("events", {key: column.dtype for key, column in basket(1).items()})
            for first in range(0, size, _BASKET):
                tree.extend(basket(min(_BASKET, size - first)))


def ours(folder):
    return {
        "folder": folder,
        "regions": {
            f"r{i}": {"cut": " && ".join(cuts), "variable": "meff", "edges": EDGES}
            for i, cuts in enumerate(CUTS)
        },
        "data": "data.root",
        "backgrounds": {name: {"files": f"{name}.root", "weight": "w"} for name in SAMPLES},
        "systematics": {
            name: {key: {"up": up, "down": down}} for name, (key, up, down) in VARIATIONS.items()
        },
    }


def cabinetrys(folder):
    general = {
        "Measurement": "m",
        "POI": "",
        "HistogramFolder": f"{folder}/h/",
        "InputPath": f"{folder}/{{SamplePath}}",
    }
    samples = [
        {"Name": name, "Tree": "events", "SamplePath": f"{name}.root", "Weight": "w"} for name in SAMPLES
    ]
    return {
        "General": general,
        "Regions": [
            {"Name": f"r{i}", "Variable": "meff", "Filter": "({}) & ({})".format(*cuts), "Binning": EDGES}
            for i, cuts in enumerate(CUTS)
        ],
        "Samples": [{"Name": "data", "Tree": "events", "SamplePath": "data.root", "Data": True}, *samples],
        "Systematics": [
            {"Name": name, "Up": {key.title(): up}, "Down": {key.title(): down}, "Type": "NormPlusShape"}
            for name, (key, up, down) in VARIATIONS.items()
        ],
        "NormFactors": [],
    }


@group
def ntuples():
    heading("Templates from ntuples, each in a new process")
    for events in (100_000, 10_000_000):
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder), events)
            seconds, megabytes = in_new_process(
                f"import uproot; build = rf.from_ntuples\nbuild(**{ours(folder)})"
            )
            theirs = f"import cabinetry\ncabinetry.templates.build({cabinetrys(folder)})"
            row(
                f"{events:,} events",
                Timing(seconds),
                {"cabinetry": timed_up_to(max(60, int(8 * seconds)), theirs)},
            )
    line("Peak memory there", f"{megabytes:.0f} MB", "", "", "", "")
