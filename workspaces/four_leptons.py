"""A search in the four-lepton channel: 25 events, with an uncertain signal and two backgrounds.

Usage: python workspaces/four_leptons.py [FOLDER_FOR_FIGURES]
"""

import sys
from pathlib import Path

import rooflow as rf

figures = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
figures.mkdir(parents=True, exist_ok=True)

# Each estimate x +- d stands for an unrounded Poisson count (x/d)^2.
yields = {"observed": 25, "signal": (17.3, 1.3), "backgrounds": {"zz": (6.8, 0.3), "zx": (2.6, 0.3)}}
rf.counting(**yields).save(figures / "four_leptons.root")
model = rf.load(figures / "four_leptons.root")

fit, significance = rf.fit(model), rf.Asymptotic(model).significance()
profile, bayesian = rf.ProfileLikelihood(model), rf.Bayesian(model)
interval, limit = profile.interval(), profile.upper_limit()
credible, credible_limit = bayesian.interval(), bayesian.upper_limit()
print(fit, significance, interval, limit, credible, credible_limit, sep="\n")

by_roostats = rf.ProfileLikelihood(model, engine="roostats").interval()
print(*model.factory_strings, by_roostats, rf.to_pandas(by_roostats.to_root()), sep="\n")

gaussian = rf.counting(**yields, constraint="normal")
print(f"With Gaussian constraints, Z = {rf.Asymptotic(gaussian).significance().z:.4f}")

rf.plots.save(rf.plots.scan(profile.scan(), interval), figures / "four_leptons_scan.pdf")
shaded = {"68.3% central": credible, "95% limit": credible_limit}
rf.plots.save(rf.plots.posterior(bayesian.posterior(), shaded), figures / "four_leptons_posterior.pdf")
