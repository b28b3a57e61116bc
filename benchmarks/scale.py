"""Combinations. The unit is the time in which LAPACK inverts a matrix of their shared parameters."""

import time

import numpy as np
from harness import duration, group, heading, in_new_process, line, timed
from inputs import DATA, pyhf_file
from scipy.linalg import lapack

import rooflow as rf

SIZES = {
    "medium": (100, 30, 1000, 50),
    "large": (100, 100, 5000, 100),
}  # channels, bins in each, nuisances, POIs
JOBS = {
    "A fit with all errors": "rf.fit(model)",
    "A limit with its band": "rf.Asymptotic(model).upper_limit()",
    "A scan of 21 points": "rf.ProfileLikelihood(model).scan(points=21)",
    "The 20 largest impacts, by refits": "rf.impacts(model, top=20)",
    "Yields before and after the fit": "rf.yields(model).to_pandas()",
}
_BACKGROUNDS, _SAMPLES_OF_A_NUISANCE = 28, 6


def combination(channels, bins, nuisances, pois):
    """Two signals and 28 backgrounds in each channel, with statistical errors and sparse nuisances."""
    rng, x = np.random.default_rng(7), np.linspace(0, 1, bins)
    falls = np.exp(-rng.uniform(0, 3, (channels * _BACKGROUNDS, 1)) * x)
    yields = 0.2 + rng.uniform(2, 30, (len(falls), 1)) * falls
    modifiers = [[] for _ in yields]
    for number in range(nuisances):
        for sample in rng.choice(len(yields), _SAMPLES_OF_A_NUISANCE, replace=False):
            change = yields[sample] * rng.normal(0, (0.05, 0.02)).dot([2 * x - 1, np.ones(bins)])
            down, up = yields[sample] - rng.uniform(0.7, 1.3) * change, yields[sample] + change
            modifiers[sample].append(
                rf.Norm(f"n{number}", rng.uniform(0.01, 0.15))
                if number % 2
                else rf.Shape(f"n{number}", down=down, up=up)
            )
    tested, other = (8 * np.exp(-50 * (x - centre) ** 2) for centre in (0.7, 0.4))
    built = {}
    for channel, own in enumerate(np.arange(len(yields)).reshape(channels, -1)):
        samples = {
            f"b{i}": rf.Sample(yields[s], stat=0.1 * yields[s], modifiers=modifiers[s])
            for i, s in enumerate(own)
        }
        samples["other"] = rf.Sample(
            other, modifiers=[rf.Free(f"mu{channel % (pois - 1)}", bounds=(-20, 20))]
        )
        counts = rng.poisson(yields[own].sum(axis=0) + other + 0.3 * tested)
        built[f"c{channel}"] = rf.Channel(counts, signal=tested, backgrounds=samples)
    return rf.templates(built).with_poi("mu", *(f"mu{i}" for i in range(pois - 1)))


def _unit(size):
    matrix = np.random.default_rng(0).uniform(0, 1 / size, (size, size))
    matrix = np.asfortranarray(matrix + matrix.T + 3 * np.eye(size))
    return timed(lambda: lapack.dpotri(lapack.dpotrf(matrix)[0]) and None).seconds


@group
def combinations():
    heading("Combinations, each job in a new process", "Job", "Model", "Time", "Units", "Peak memory")
    for name, size in SIZES.items():
        unit = _unit(size[2] + size[3])
        line("The unit", name, duration(unit), "1", "")
        for job, code in JOBS.items():
            warm = f"from scale import combination\nmodel = combination(20, 30, 100, 5)\n{code}\n"
            seconds, memory = in_new_process(f"{warm}model = combination(*{size})\n{code}")
            line(job, name, duration(seconds), f"{seconds / unit:.1f}", f"{memory:.0f} MB")


@group
def sleptons():
    heading(
        "A likelihood with shifts of a factor of 24 to both sides", "Job", "Sleptons", "Four-top", "Ratio"
    )
    folder = DATA / "pyhf" / "sleptons"
    models = rf.load(folder / "BkgOnly.json", patch=folder / "patch.json"), rf.load(pyhf_file("four-top"))
    for job, run, count in (
        ("A toy", lambda model: rf.Frequentist(model, toys=50).cls(1.0), 100),
        ("The ranking by refits", rf.impacts, 1),
    ):
        times = []
        for model in models:
            rf.fit(model)
            started = time.perf_counter()
            run(model)
            times.append((time.perf_counter() - started) / count)
        line(job, *map(duration, times), f"{times[0] / times[1]:.0f}")
