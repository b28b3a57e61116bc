"""A branching ratio and a lifetime, from simulation and sidebands to sWeights. The events are made up.

Usage: python workspaces/measurement.py [FOLDER_FOR_FIGURES]
"""

import sys
from pathlib import Path

from made_up_decays import collisions, simulation

import rooflow as rf

figures = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
figures.mkdir(parents=True, exist_ok=True)
events = collisions()
rare = events[events["mode"] == "rare"]


def draw(name, projection, **options):
    rf.plots.save(rf.plots.fit(projection, **options), figures / f"{name}.pdf")


PEAK = "CBShape::peak(mass[5000,5600], mean[5280,5250,5310], width[20,5,50], turn[1.5,0.5,4], 4)"
shape = rf.fit(rf.parametric(PEAK, data=simulation())).subset("mean", "width", "turn")

terms = ["c1[0,-1,1]", "c2[0,-1,1]", "c3[0,-1,1]"]
orders = [f"Chebychev(mass[5000,5600], {{{', '.join(terms[:n])}}})" for n in (1, 2, 3)]
blind = [rf.parametric(f"ExtendPdf::rest({pdf}, n[3000,0,1e5])", data=rare) for pdf in orders]
blind = [model.blinded(window={"mass": (5150, 5350)}) for model in blind]
choice = rf.f_test(blind)
in_window = rf.yields(blind[choice.chosen], window=True)
mass = {"labels": {"mass": r"$m(K\mu\mu)$"}, "units": {"mass": "MeV"}}
draw("sidebands", rf.projection(blind[choice.chosen]), **mass)

model = rf.parametric(
    PEAK,
    f"MultiPdf::rest(form, Exponential::falling(mass, a[-0.002,-0.02,0.01]), {orders[choice.chosen]})",
    "SUM::rare(prod::n_rare(ratio[0.1,0,1], n_usual[8000,0,1e5])*peak, b_rare[3000,0,1e5]*rest)",
    "SUM::usual(n_usual*peak, b_usual[3000,0,1e5]*Exponential::other(mass, b[-0.002,-0.02,0.01]))",
    "SIMUL::model(mode[rare,usual], rare=rare, usual=usual)",
    constraints=shape,
    poi="ratio",
    data=events,
).hidden("ratio", key="open the box")
fit = rf.fit(model, minos="ratio")
study = rf.toy_study(model.with_values(fit), toys=200, seed=1)
rf.plots.save(rf.plots.toy_study(study), figures / "toy_study.pdf")
names = {"peak": "Signal", "rest": "Background", "other": "Background"}
draw("masses", rf.projection(model, fit=fit), labels=mass["labels"] | names, units=mass["units"])

decays = rf.parametric(
    "GaussModel::smearing(t[0.3,10], 0, 1, error[0.02,0.2])",
    "EffProd::seen(Decay(t, tau[1.5,0.5,3], smearing, SingleSided), expr('t / (0.5 + t)'))",
    conditional="error",
    data=events,
    weights=rf.sweights(model, fit=fit).to_pandas().eval("n_rare + n_usual"),
)
lifetime = rf.ProfileLikelihood(decays).interval()
draw("lifetime", rf.projection(decays), log=True, labels={"t": "$t$"}, units={"t": "ps"})

opened = rf.fit(model.revealed("ratio", key="open the box"), minos="ratio")
print(shape, choice, in_window, fit, study, lifetime, opened.derived("n_rare"), opened, sep="\n\n")
