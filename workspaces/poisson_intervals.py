"""Frequentist and Bayesian intervals for a Poisson mean.

Usage: python workspaces/poisson_intervals.py [FOLDER_FOR_FIGURES]
"""

import sys
from pathlib import Path

import numpy as np

import rooflow as rf
from rooflow import plots, stats

figures = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
figures.mkdir(parents=True, exist_ok=True)

neyman, central, shortest = stats.neyman_interval(4), stats.bayesian_interval(4), stats.shortest_interval(4)
for name, interval in {"Neyman": neyman, "Flat prior": central, "Flat prior, shortest": shortest}.items():
    print(f"{name}, n = 4 at 68.27%: [{interval.lower:.5f}, {interval.upper:.5f}]")

model = rf.counting(observed=4, signal=1)
by_roostats = rf.Bayesian(model, engine="roostats").interval()
print(*model.factory_strings, by_roostats, rf.to_pandas(by_roostats.to_root()), sep="\n")

counts, backgrounds = [6, 10, 4], [3, 3, 0]
unified = stats.feldman_cousins_interval(counts, backgrounds, cl=0.9)
for n, b, lower, upper in zip(counts, backgrounds, unified.lower, unified.upper, strict=True):
    print(f"Feldman-Cousins, n = {n} and b = {b} at 90%: [{lower:.2f}, {upper:.2f}]")

means = np.linspace(0, 14, 1401)
ax = plots.belt(means, stats.neyman_belt(means), observed=4)
ax.set_ylabel("Poisson mean")
plots.save(ax, figures / "poisson_belt.pdf")

ax = plots.posterior((means, stats.poisson_posterior(means, 4)), {"Central": central, "Shortest": shortest})
ax.set_xlabel("Poisson mean")
plots.save(ax, figures / "poisson_posterior.pdf")
