"""The RooStats engine beside the stock calls that it makes. Both start from a workspace that is built."""

from functools import partial

import peers
from harness import group, heading, row, timed
from inputs import PROJECT, four_leptons, narrow_four_leptons, pyhf_file

import rooflow as rf

MODELS = {
    "four leptons": four_leptons,
    "mass peak": partial(rf.load, PROJECT / "workspaces" / "mass_peak.yaml"),
    "sbottom A": lambda: rf.load(pyhf_file("sbottom A")),
}
TOYS = {"four leptons": 3000, "mass peak": 500, "sbottom A": 20}


def _built(make):
    model = make()
    _ = model.root_model
    return model


def _cls(model):
    return rf.Asymptotic(model, engine="roostats").cls(1.0).observed


def _limit(model):
    return rf.Asymptotic(model, engine="roostats").upper_limit().observed


def _interval(model):
    return rf.ProfileLikelihood(model, engine="roostats").interval().upper


def _toys(model, toys):
    rf.Frequentist(model, toys=toys, engine="roostats").significance()


def _credible(model):
    return rf.Bayesian(model, engine="roostats").upper_limit().observed


def _row(job, make, ours, stock, per=1):
    theirs = timed(stock, lambda: make().workspace, per=per)
    row(job, timed(ours, partial(_built, make), per=per), {"stock": theirs})


@group
def calculators():
    heading("The RooStats engine, with Newton's check")
    for name, make in MODELS.items():
        top, toys = 1.5 * rf.Asymptotic(make()).upper_limit().observed, TOYS[name]
        _row(f"One CLs, {name}", make, _cls, peers.roostats_cls)
        _row(
            f"A limit from 12 points, {name}", make, _limit, partial(peers.roostats_limit, top=top, points=12)
        )
        _row(f"A profile interval, {name}", make, _interval, peers.roostats_interval)
        thrown = toys + max(toys // 10, min(toys, 200))  # with those for the expected Z
        _row(
            f"One toy, {name}",
            make,
            partial(_toys, toys=toys),
            partial(peers.roostats_toys, toys=thrown),
            thrown,
        )
    _row("A Bayesian limit, four leptons", narrow_four_leptons, _credible, peers.roostats_bayesian_limit)
