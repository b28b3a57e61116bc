"""Seeded random pyhf workspaces, ordinary and hard."""

import numpy as np

from rooflow import Model
from rooflow.formats.pyhf.reader import PyhfReader
from rooflow.likelihood.binned_likelihood import BinnedLikelihood


def as_model(workspace):
    return Model(PyhfReader().read(workspace))


def _modifier(name, kind, data=None):
    return {"name": name, "type": kind, "data": data}


def _shifts(rng, yields, names, hard):
    modifiers = []
    for name in names:
        if rng.random() < 0.5:
            size = rng.uniform(0.01, 0.5 if hard else 0.2)
            side = 1 if rng.random() < (0.35 if hard else 0.15) else -1
            up, down = 1 + size, 1 + side * size * (1.0 if rng.random() < 0.3 else rng.uniform(0.3, 1.5))
            if rng.random() < 0.5:
                up, down = 2 - up, 2 - down
            if hard and rng.random() < 0.03:
                down = 0.0
            modifiers.append(_modifier(name, "normsys", {"hi": up, "lo": down}))
        if rng.random() < 0.35:
            size = 1.0 if hard and rng.random() < 0.1 else rng.uniform(0.01, 0.15)
            up = rng.normal(0, size, len(yields))
            down = up * (1 if rng.random() < 0.25 else -1) + rng.normal(0, size / 3, len(yields))
            sides = {"hi_data": (yields * (1 + up)).tolist(), "lo_data": (yields * (1 + down)).tolist()}
            modifiers.append(_modifier(name, "histosys", sides))
    return modifiers


def _channel(rng, name, names, counts, signal_scale, hard):
    bins = int(rng.integers(1, 6))
    level = counts * 10 ** rng.uniform(-0.7, 0.7, bins)
    if hard and bins > 1 and rng.random() < 0.2:
        level[-1] = 0.0
    signal = signal_scale * np.sqrt(level + 0.003 * level**2) * rng.uniform(0.2, 2, bins)
    mild = _shifts(rng, signal, names[:2], hard=False)
    samples = [
        {"name": "signal", "data": signal.tolist(), "modifiers": [_modifier("mu", "normfactor"), *mild]}
    ]
    for i in range(rng.integers(1, 4)):
        yields = level * rng.uniform(0.3, 1, bins)
        if hard and i and rng.random() < 0.2:
            yields *= np.where(rng.random(bins) < 0.5, -0.12, 0.12)
        modifiers = _shifts(rng, yields, names, hard)
        errors = np.abs(yields) * rng.uniform(0.01, 0.3, bins) * (rng.random(bins) > (0.2 if hard else 0))
        choice = rng.random()
        if choice < 0.35:
            modifiers.append(_modifier(f"stat_{name}", "staterror", errors.tolist()))
        elif choice < 0.55:
            modifiers.append(_modifier(f"shape_{name}_{i}", "shapesys", errors.tolist()))
        if rng.random() < 0.3:
            modifiers.append(_modifier("lumi", "lumi"))
        if i == 0 and bins > 2 and rng.random() < 0.3:
            modifiers.append(_modifier("k", "normfactor"))
        samples.append({"name": f"background_{i}", "data": yields.tolist(), "modifiers": modifiers})
    return {"name": name, "samples": samples}


def _shapefactor_channels(rng, counts):
    def channel(name, size):
        sample = {
            "name": "fakes",
            "data": [counts * size] * 2,
            "modifiers": [_modifier("fakes", "shapefactor")],
        }
        return {"name": name, "samples": [sample]}

    return [channel("fakes_a", 3.0), channel("fakes_b", rng.uniform(0.5, 2))]


def random_workspace(seed, *, hard):
    """Hard ones have POI scales of 1e-6 to 1e6, counts of 0 to 1e9, and negative and same-side terms."""
    rng = np.random.default_rng([seed, hard])
    counts = 10 ** (
        rng.uniform(3, 8.3) if hard and rng.random() < 0.2 else rng.uniform(-0.7 if hard else 1, 3)
    )
    signal_scale = 10 ** rng.uniform(-6, 6) if hard and rng.random() < 0.3 else 1.0
    names = [f"syst_{i}" for i in range(rng.integers(0, 7))]
    channels = [
        _channel(rng, f"region_{i}", names, counts, signal_scale, hard) for i in range(rng.integers(1, 4))
    ]
    if rng.random() < 0.15:
        channels += _shapefactor_channels(rng, counts)
    lumi = {"name": "lumi", "auxdata": [1.0], "sigmas": [0.03], "inits": [1.0], "bounds": [[0.5, 1.5]]}
    workspace = {
        "channels": channels,
        "observations": [{"name": c["name"], "data": [0.0] * len(c["samples"][0]["data"])} for c in channels],
        "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": [lumi]}}],
        "version": "1.0.0",
    }

    spec = PyhfReader().read(workspace)
    truth = {name: rng.normal(0, 1.1) for name in names} | {"mu": rng.choice([0, 0, 1, 3]) / signal_scale}
    point = np.array([truth.get(p.name, p.value) for p in spec.parameters])
    observed = rng.poisson(BinnedLikelihood(spec).expected(point).bins).tolist()
    for observation in workspace["observations"]:
        size = len(observation["data"])
        observation["data"], observed = observed[:size], observed[size:]
    return workspace
