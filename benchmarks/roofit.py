"""Workspaces, datacards and parametric models, beside stock ROOT."""

import contextlib
import shutil
from functools import partial

import numpy as np
import peers
from harness import Timing, group, heading, in_new_process, output_of, row, timed
from inputs import DATA, PROJECT, SCRATCH, double_exponential, pyhf_file

import rooflow as rf
from rooflow._root import quiet, root


def _opened(path):
    with quiet():
        file = root().TFile(str(path))
        return next(
            file[key.GetName()] for key in file.GetListOfKeys() if key.GetClassName() == "RooWorkspace"
        )


def _limit(model):
    return rf.Asymptotic(model).upper_limit().observed


@group
def workspaces():
    heading("Workspaces and datacards")
    path = DATA / "workspaces" / "sbottom_A_1300_205_60.root"
    stock = {"HypoTestInverter": timed(lambda: peers.roostats_limit(_opened(path), 7))}
    if hasattr(root().Experimental, "XRooFit"):
        stock["xRooFit"] = timed(lambda: peers.xroofit_limit(_opened(path)))
    row("Opening sbottom A as a ROOT file, and a limit", timed(lambda: _limit(rf.load(path))), stock)
    for card, top in (
        ("realistic-counting-experiment", 7),
        ("datacard-2-template-analysis", 1),
        ("datacard-3-parametric-analysis", 4),
    ):
        load = partial(rf.load, DATA / "datacards" / f"{card}.txt", mass=125)
        stock = {
            "HypoTestInverter": timed(
                partial(peers.roostats_limit, top=top), lambda load=load: load().workspace
            )
        }
        row(f"A limit, {card}", timed(_limit, load), stock)

    folder = SCRATCH / "xml"
    folder.mkdir(exist_ok=True)
    with contextlib.chdir(folder):
        output_of("pyhf", "json2xml", pyhf_file("four-top"), "--output-dir", ".")
        theirs = timed(lambda: output_of(shutil.which("hist2workspace"), "FitConfig.xml") and None)
    ours = timed(
        lambda: (
            output_of("rooflow", "build", pyhf_file("four-top"), "--output", SCRATCH / "built.root") and None
        )
    )
    opening = "from rooflow._root import root\nroot().RooWorkspace\nmodel = rf.load(pyhf_file('four-top'))\n"
    first = Timing(in_new_process(opening + "model.workspace")[0])
    row("Building four-top's workspace, first in a process", first, {"hist2workspace": theirs})
    later = timed(lambda m: m.workspace and None, partial(rf.load, pyhf_file("four-top")))
    row("The same, later in that process", later, {"hist2workspace": theirs})
    row("The same as `rooflow build`, with start-up and read-back check", ours, {"hist2workspace": theirs})


@group
def parametric():
    heading("Parametric models")

    def estimates(found):
        return [number for name in "abc" for number in found[name]]

    def ours(model):
        fit = rf.fit(model)
        return estimates({name: (fit.values[name], fit.errors[name]) for name in "abc"})

    for events in (5000, 10**6):
        make = partial(double_exponential, events)
        x = rf.to_pandas(make().data)["x"].to_numpy()
        stock = {
            "fitTo": timed(lambda w: estimates(peers.fit_to(w)), lambda make=make: make().workspace),
            "iminuit": timed(lambda x=x: estimates(peers.iminuit_double_exponential(x))),
        }
        row(f"Double exponential, {events:,} events", timed(ours, make), stock)

    peak = partial(rf.load, PROJECT / "workspaces" / "mass_peak.yaml")
    top = 1.5 * _limit(peak())
    row(
        "A limit, mass peak",
        timed(_limit, peak),
        {"HypoTestInverter": timed(partial(peers.roostats_limit, top=top), lambda: peak().workspace)},
    )
    stock = {"ProfileLikelihoodCalculator": timed(peers.roostats_interval, lambda: peak().workspace)}
    row(
        "A profile interval, mass peak",
        timed(lambda m: rf.ProfileLikelihood(m).interval().upper, peak),
        stock,
    )


@group
def closed_forms():
    from scipy import stats

    heading("Closed forms on a million points")
    rng = np.random.default_rng(1)
    s, b = rng.uniform(1, 20, 10**6), rng.uniform(1, 100, 10**6)
    db, p = b * rng.uniform(0.05, 0.5, 10**6), 10 ** rng.uniform(-9, -0.5, 10**6)

    aux, tau = (b / db) ** 2, b / db**2

    def root_of_statistic(n, alternative, null, fitted, logpmf):
        free = logpmf(n, alternative) + logpmf(aux, aux)
        return np.sqrt(2 * (free - logpmf(n, null + fitted) - logpmf(aux, tau * fitted)))

    def unrounded_poisson(n, mean):
        return stats.gamma.logpdf(mean, n + 1)

    def significance():
        return root_of_statistic(s + b, s + b, 0, (s + b + aux) / (1 + tau), unrounded_poisson)

    def significance_by_algebra():
        fitted = (s + b + (b / db) ** 2) / (1 + b / db**2)
        return np.sqrt(2 * ((s + b) * np.log((s + b) / fitted) + (b / db) ** 2 * np.log(b / fitted)))

    def profiled():
        half = (b - s) / 2
        return half + np.sqrt(half**2 + b * s / (1 + db**2 / b))

    def cls():
        return stats.norm.sf(root_of_statistic(b, b, s, profiled(), unrounded_poisson)) / stats.norm.cdf(0)

    def cls_by_algebra():
        fitted = profiled()
        q = (
            s
            + (1 + b / db**2) * (fitted - b)
            - b * np.log((s + fitted) / b)
            - (b / db) ** 2 * np.log(fitted / b)
        )
        return 2 * stats.norm.sf(np.sqrt(2 * q))

    for name, plain, by_algebra in (
        ("expected_significance", significance, significance_by_algebra),
        ("expected_cls", cls, cls_by_algebra),
    ):
        ours = timed(partial(getattr(rf.stats, name), s, b, db))
        row(f"`{name}`", ours, {"scipy.stats' densities": timed(plain)})
        row(f"`{name}`, against simplified algebra", ours, {"numpy": timed(by_algebra)})
    for name, ours, plain in (
        ("z_from_p", partial(rf.stats.z_from_p, p), partial(stats.norm.isf, p)),
        ("p_from_z", partial(rf.stats.p_from_z, s), partial(stats.norm.sf, s)),
        ("chi2_p_value", partial(rf.stats.chi2_p_value, s, 10), partial(stats.chi2.sf, s, 10)),
    ):
        row(f"`{name}`", timed(ours), {"scipy.stats": timed(plain)})
