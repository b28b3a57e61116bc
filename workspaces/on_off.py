"""An on/off experiment: the background is measured where there is ten times as much of it.

Usage: python workspaces/on_off.py [FOLDER_FOR_FIGURES]
"""

import sys
from pathlib import Path

import rooflow as rf

figures = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
figures.mkdir(parents=True, exist_ok=True)

model = rf.on_off(on=57, off=447, tau=10, signal=15)
fit = rf.fit(model)
asymptotic = rf.Asymptotic(model).significance()
toys = rf.Frequentist(model, toys=1_000_000, seed=1).significance()
print(fit, asymptotic, toys, sep="\n")

# What builds the workspace, and what RooStats makes of it.
by_roostats = rf.Asymptotic(model, engine="roostats").significance()
print(*model.factory_strings, by_roostats, rf.to_pandas(by_roostats.to_root()), sep="\n")

# Toys that repeat are fitted once, so even five sigma is within reach.
larger = {}
for on, size in ((73, 10**7), (86, 10**10)):
    result = larger[on] = rf.Frequentist(model.with_data([on]), toys=size, seed=1).significance()
    print(f"With {on} events: p = {result.p_value:.3e} +- {result.p_value_error:.1e}, Z = {result.z:.3f}")

profile = rf.ProfileLikelihood(model)
rf.plots.save(rf.plots.distributions(toys, asymptotic=asymptotic), figures / "on_off_toys.pdf")
rf.plots.save(rf.plots.scan(profile.scan(), profile.interval()), figures / "on_off_scan.pdf")
rf.plots.save(rf.plots.scan(profile.scan(["s", "b"])), figures / "on_off_contours.pdf")
rf.plots.save(rf.plots.graph(model), figures / "on_off_graph.pdf")
