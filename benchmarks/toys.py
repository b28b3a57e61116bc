"""Toys and posteriors."""

from functools import partial

import peers
from harness import Timing, all_cores, group, heading, row, timed
from inputs import LHC, PROJECT, four_leptons, narrow_four_leptons, pyhf_file

import rooflow as rf


def _nextstat_toy(name, toys):
    def job(model):
        peers.nextstat().hypotest_toys(1.0, model, n_toys=toys)

    return timed(job, partial(peers.nextstat_model, pyhf_file(name)), per=2 * toys, once=True)


@group
def toys():
    heading("Toys: the time for each, unless the row says otherwise")
    sizes = dict.fromkeys(LHC, (1000, 20)) | {
        "four-top": (300, 10),
        "200 bins": (2000, 500),
        "one bin": (10_000, 10_000),
    }
    peer_times = {}
    for name, (ours, theirs) in sizes.items():
        own = timed(
            lambda m, n=ours: rf.Frequentist(m, toys=n).cls(1.0) and None,
            partial(rf.load, pyhf_file(name)),
            per=2 * ours,
        )
        peer_times[name] = _nextstat_toy(name, theirs)
        label = f"{name}: 20,000 toys, of which rooflow fits equal ones once" if name == "one bin" else name
        row(label, own, {"NextStat": peer_times[name]})

    limit = timed(
        lambda m: rf.Frequentist(m).upper_limit(band=False) and None, partial(rf.load, pyhf_file("sbottom A"))
    )
    row(
        "A whole observed limit to 2%, sbottom A",
        limit,
        {"2,000 times NextStat's toy": Timing(2000 * peer_times["sbottom A"].seconds)},
    )

    peak = partial(rf.load, PROJECT / "workspaces" / "mass_peak.yaml")
    stock = timed(partial(peers.roostats_toys, toys=200), lambda: peak().workspace, per=200)
    row(
        "Unbinned mass peak",
        timed(lambda m: rf.Frequentist(m, toys=200).significance() and None, peak, per=400),
        {"RooStats": stock},
    )


@group
def workers():
    heading("Two workers against one")
    for name, model, toys in (
        ("Newton, sbottom A", rf.load(pyhf_file("sbottom A")), 4000),
        ("RooStats, four leptons", four_leptons(), 1500),
    ):

        def job(workers, model=model, toys=toys, name=name):
            engine = name.split(",")[0].lower()
            return rf.Frequentist(model, toys=toys, workers=workers, engine=engine).cls(1.0).observed

        with all_cores():
            row(name, timed(partial(job, 2)), {"one worker": timed(partial(job, 1))})


@group
def posteriors():
    heading("Bayesian limits")
    stock = {"RooStats": timed(peers.roostats_bayesian_limit, lambda: narrow_four_leptons().workspace)}
    row("Four leptons", timed(lambda m: rf.Bayesian(m).upper_limit().observed, narrow_four_leptons), stock)
