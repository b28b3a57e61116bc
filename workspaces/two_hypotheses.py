"""Two simple hypotheses: is a stone's density 2.6 or 2.2, given the readings of two instruments?

Usage: python workspaces/two_hypotheses.py [FOLDER_FOR_FIGURES]
"""

import sys
from pathlib import Path

import rooflow as rf

figures = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
figures.mkdir(parents=True, exist_ok=True)

readings = 2.69947, 2.11305
model = rf.parametric(
    "Gaussian::coarse(d1[0,50], rho[2.6,2,3], 0.5)",
    "Gaussian::fine(d2[0,50], rho, 0.2)",
    "PROD::model(coarse, fine)",
    data={"d1": [readings[0]], "d2": [readings[1]]},
)
runner = rf.Frequentist(model, toys=2000, seed=1)
null, alt = {"rho": 2.6}, {"rho": 2.2}

ratio = runner.test(null, alt)
print(ratio)
print(f"At size 5%: critical value {ratio.critical_value(0.05):.3f}, power {ratio.power(0.05):.3f}")

# Large values must speak against the null hypothesis, hence the sign.
mean = runner.test(null, alt, statistic=lambda data: -(data["d1"][0] + data["d2"][0]) / 2)
print(f"The plain mean has the power {mean.power(0.05):.3f}")

by_roostats = rf.Frequentist(model, toys=1000, seed=1, engine="roostats").test(null, alt)
print(*model.factory_strings, by_roostats, rf.to_pandas(by_roostats.to_root()), sep="\n")

ax = rf.plots.distributions(ratio)
ax.set_xlabel(r"$-\ln(L_\mathrm{null} / L_\mathrm{alt})$")
rf.plots.save(ax, figures / "stone_toys.pdf")
rf.plots.save(rf.plots.power({"Likelihood ratio": ratio, "Plain mean": mean}), figures / "stone_power.pdf")


def log_ratio(d1, d2):
    return sum(((d - 2.6) ** 2 - (d - 2.2) ** 2) / (2 * width**2) for d, width in ((d1, 0.5), (d2, 0.2)))


plane = {"Coarse reading": (1.0, 3.8), "Fine reading": (1.6, 3.3)}
ax = rf.plots.rejection_region(log_ratio, ratio.critical_value(0.05), plane, label="Rejected by the ratio")
rf.plots.rejection_region(
    lambda d1, d2: -(d1 + d2) / 2,
    mean.critical_value(0.05),
    plane,
    label="Rejected by the mean",
    points={"Null hypothesis": (2.6, 2.6), "Alternative": (2.2, 2.2)},
    observed=readings,
    ax=ax,
)
rf.plots.save(ax, figures / "stone_rejection.pdf")
