"""Measurements to draw: sidebands, mixing, an efficiency and per-event errors."""

import numpy as np
from root_workspaces import adopted, workspace_of

import rooflow as rf


def sidebands(events=3000, window=(120.0, 130.0)):
    masses = 100 + np.random.default_rng(1).exponential(30, events)
    masses = masses[(masses < 180) & ((masses < window[0]) | (masses > window[1]))]
    model = rf.parametric(
        "ExtendPdf::model(Exponential(mass[100,180], slope[-0.03,-1,0]), n[2000,0,1e6])",
        data={"mass": masses},
        fit_range=[(100, window[0]), (window[1], 180)],
    )
    model.workspace["mass"].setStringAttribute("rooflow.blind_window", str(list(window)))
    return model


def mixing(events=4000):
    """The asymmetry of unmixed and mixed decays is (1 - 2 w) cos(dm t)."""
    workspace = workspace_of(
        "t[0,12]",
        "mixing[mixed=-1,unmixed=1]",
        "tag[B0=1,B0bar=-1]",
        "TruthModel::sharp(t)",
        "tau[1.5,0.5,3]",
        "BMixDecay::model(t, mixing, tag, tau, dm[0.5,0.2,1], w[0.1,0,0.5], 0, sharp, SingleSided)",
    )
    rng = np.random.default_rng(1)
    t = rng.exponential(1.5, events)
    t = t[t < 12]
    states = np.where(rng.random(len(t)) < (1 + 0.8 * np.cos(0.5 * t)) / 2, "unmixed", "mixed")
    return adopted(workspace, {"t": t, "mixing": states, "tag": rng.choice(["B0", "B0bar"], len(t))}, "dm")


def efficiency(events=2000):
    """Of events at any x, the share a + b x is accepted."""
    workspace = workspace_of(
        "expr::share('a + b*x', a[0.3,0.01,0.5], b[0.04,0,0.06], x[0,10])",
        "Efficiency::model(share, cut[reject=0,accept=1], 'accept')",
    )
    rng = np.random.default_rng(1)
    x = 10 * rng.beta(1.5, 2, events)
    data = {"x": x, "cut": np.where(rng.random(events) < 0.3 + 0.04 * x, "accept", "reject")}
    return adopted(workspace, data, "a", ConditionalObservables="x")


def lifetime(events=10_000):
    """A decay time with an error for each event, in a range that is far too wide."""
    workspace = workspace_of(
        "GaussModel::resolution(t[-20,100], 0, scale[1,0.3,3], err[0.01,2])",
        "Decay::model(t, tau[1.4,0.5,3], resolution, SingleSided)",
    )
    rng = np.random.default_rng(1)
    err = 0.05 + rng.gamma(4, 0.05, events)
    data = {"t": rng.exponential(1.5, events) + rng.normal(0, err), "err": err}
    return adopted(workspace, data, "tau", ConditionalObservables="err")
