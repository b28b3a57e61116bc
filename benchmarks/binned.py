"""Fits, tests, limits and diagnostics on binned likelihoods."""

from functools import partial

import numpy as np
import peers
from harness import group, heading, or_failure, row, timed, timed_up_to
from inputs import LHC, SCRATCH, SYNTHETIC, pyhf_file

import rooflow as rf
from rooflow._root import quiet


def beside_nextstat(name, ours, theirs, **options):
    path = pyhf_file(name)
    own = timed(ours, partial(rf.load, path), **options)
    return own, {
        "NextStat": or_failure(partial(timed, theirs, partial(peers.nextstat_model, path), **options))
    }


@group
def cls():
    heading("One CLs with its band, on a freshly loaded model")
    for name in (*LHC, *SYNTHETIC):
        ours, others = beside_nextstat(
            name, lambda m: rf.Asymptotic(m).cls(1.0).observed, partial(peers.nextstat().hypotest, 1.0)
        )
        if name in ("sbottom A", "four-top", "200 bins"):
            loaded = peers.pyhf_model(pyhf_file(name))
            peers.pyhf_cls(loaded)  # compiles
            others["pyhf"] = timed(partial(peers.pyhf_cls, loaded), once=True)
            others["RooStats"] = timed(
                peers.roostats_cls, lambda name=name: rf.load(pyhf_file(name)).workspace
            )
        row(name, ours, others)


@group
def limits():
    heading("A limit with its band, on a freshly loaded model")

    def ours(model):
        limit = rf.Asymptotic(model).upper_limit()
        return [limit.observed, *limit.expected]

    def theirs(model):
        observed, band = peers.nextstat().upper_limit(model, method="root", lo=0.01)
        return [observed, *sorted(band)]

    for name in (*LHC, *SYNTHETIC):
        row(name, *beside_nextstat(name, ours, theirs))


@group
def other_jobs():
    heading("Other jobs on binned models")
    nextstat, values = peers.nextstat(), np.linspace(0.1, 5, 21).tolist()
    for name in ("sbottom A", "four-top", "200 bins"):
        path = pyhf_file(name)
        ours = timed(lambda path=path: rf.Asymptotic(rf.load(path)).cls(1.0).observed)
        theirs = timed(lambda path=path: nextstat.hypotest(1.0, peers.nextstat_model(path)))
        row(f"Opening and one CLs, {name}", ours, {"NextStat": theirs})
        row(
            f"Fit with errors, {name}",
            *beside_nextstat(name, lambda m: rf.fit(m) and None, lambda m: nextstat.fit(m) and None),
        )
        scans = beside_nextstat(
            name,
            lambda m: rf.ProfileLikelihood(m).scan(values) and None,
            lambda m: nextstat.profile_scan(m, values) and None,
        )
        row(f"Scan of 21 points, {name}", *scans)


@group
def diagnostics():
    import cabinetry

    heading("Diagnostics")
    for name in ("sbottom A", "four-top"):
        row(
            f"Ranking by refits, {name}",
            *beside_nextstat(
                name, lambda m: rf.impacts(m) and None, lambda m: peers.nextstat().ranking(m) and None
            ),
        )
    path = pyhf_file("sbottom A")
    data, pdf = peers.pyhf_model(path)

    @quiet()
    def cabinetry_yields():
        cabinetry.model_utils._YIELD_STDEV_CACHE.clear()
        cabinetry.model_utils.prediction(pdf, fit_results=cabinetry.fit.fit(pdf, data))

    row(
        "Post-fit yields, sbottom A",
        timed(lambda m: rf.yields(m) and None, partial(rf.load, path)),
        {"cabinetry": timed(cabinetry_yields)},
    )
    with quiet():
        theirs = timed(lambda: cabinetry.fit.fit(pdf, data, goodness_of_fit=True) and None)
    row(
        "Goodness of fit, sbottom A",
        timed(lambda m: rf.goodness_of_fit(m, toys=0) and None, partial(rf.load, path)),
        {"cabinetry": theirs},
    )

    ranking = """import cabinetry, peers
data, pdf = peers.pyhf_model(pyhf_file("four-top"))
cabinetry.fit.ranking(pdf, data)"""
    report = timed(
        lambda m: rf.write_report(m, SCRATCH / "report.html") and None,
        partial(rf.load, pyhf_file("four-top")),
        once=True,
    )
    row(
        "The whole report, four-top",
        report,
        {"cabinetry's ranking": timed_up_to(40, ranking)},
    )
