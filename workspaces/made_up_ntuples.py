"""Made-up ntuples for search.py. The data hold no signal, and 1.1 times the simulated top quarks."""

import shutil
from pathlib import Path

import numpy as np
import uproot


def _events(rng, count, total, met, tags):
    missing = rng.exponential(met, count)
    n_b = rng.binomial(3, tags, count).astype("int32")
    meff = 500 + 0.8 * missing + rng.gamma(2, 0.9 * met, count)
    factors = {"sf": np.ones(count), "sf_up": 1.04**n_b, "sf_down": 0.96**n_b}
    return {"met": missing, "meff": meff, "n_b": n_b, "w": np.full(count, total / count), **factors}


def _write(path, **trees):
    with uproot.recreate(path) as file:
        for name, columns in trees.items():
            file.mktree(name, {key: values.dtype for key, values in columns.items()}).extend(columns)


def cross_section(stop, *_):
    """In femtobarns, after the preselection."""
    return 220 * (300 / stop) ** 6


def write_signal(folder, stop=800, neutralino=100):
    """The missing momentum grows with the gap between the masses."""
    count = 139 * cross_section(stop)
    _write(
        Path(folder) / "stop.root",
        events=_events(np.random.default_rng(0), 5000, count, 0.4 * (stop - neutralino), 0.6),
    )


def write_ntuples(folder):
    """Returns the model file."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(1)
    top, wjets = _events(rng, 40_000, 4000, 90, 0.55), _events(rng, 30_000, 6000, 75, 0.08)

    def scaled(factor):
        return top | {name: top[name] * rng.normal(factor, 0.03, 40_000) for name in ("met", "meff")}

    _write(Path(folder) / "top.root", events=top, jes_up=scaled(1.02), jes_down=scaled(0.98))
    _write(Path(folder) / "wjets.root", events=wjets)
    seen = _events(rng, rng.poisson(4400), 1, 90, 0.55), _events(rng, rng.poisson(6000), 1, 75, 0.08)
    _write(
        Path(folder) / "data.root",
        events={n: np.append(seen[0][n], seen[1][n]) for n in ("met", "meff", "n_b")},
    )
    write_signal(folder)
    return shutil.copy(Path(__file__).with_name("search.yaml"), folder)
