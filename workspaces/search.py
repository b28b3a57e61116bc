"""A search for stops, from ntuples and search.yaml to a paper's tables and figures, and to HEPData.

The events are made up. Usage: python workspaces/search.py [FOLDER]
"""

import sys
from pathlib import Path

from made_up_ntuples import cross_section, write_ntuples, write_signal

import rooflow as rf

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
model_file = write_ntuples(folder / "ntuples")


def at_masses(stop, neutralino):
    write_signal(folder / "ntuples", stop, neutralino)
    return rf.load(model_file).pruned(below=0.005)


model = at_masses(800, 100)
expected = model.blinded("SR*").asimov(mu=1)
predicted = rf.yields(model, control="CR*")
sources = predicted.uncertainties({"Simulation": "stat_*"}, channels="SR*")
discovery = rf.discovery_table(model, "SR*", luminosity=139)
masses = [
    (stop, light) for stop in range(500, 1401, 225) for light in (0, 100, 300, 550) if light < stop - 200
]
grid = rf.grid(
    {each: at_masses(*each).masked("VR*") for each in masses},
    coordinates=["stop_mass", "lsp_mass"],
    limits=True,
)

labels = {"top": r"$t\bar{t}$", "wjets": "$W$ + jets", "stop": r"$\tilde{t}$ (800, 100)"}
labels |= {"stop_mass": r"$m(\tilde{t})$", "lsp_mass": r"$m(\tilde{\chi}^0_1)$"}
units = dict.fromkeys(grid.coordinates, "GeV")
for name, table in {"yields": predicted, "uncertainties": sources, "discovery": discovery}.items():
    (folder / f"{name}.tex").write_text(table.to_latex(labels))

plane = {"x": "stop_mass", "y": "lsp_mass", "theory": 0.15, "forbidden": lambda x, y: y > x - 173}
with rf.plots.Style(experiment="Demo", energy=13, luminosity=139, labels=labels, units=units):
    figures = {
        "systematic": rf.plots.systematic(
            {"smoothed": model, "symmetrised": model.symmetrised("jes")}, "jes", channel="SR_low"
        ),
        "ranking": rf.plots.impacts(rf.impacts(expected, top=10)),
        "regions": rf.plots.regions(
            predicted, groups={"Control": "CR*", "Validation": "VR*", "Signal": "SR*"}
        ),
        "shapes": rf.plots.yields(predicted, ["SR_low", "SR_high"], signal="overlaid", per=100),
        "pulls": rf.plots.pulls(rf.pulls(model), mc_stats="hidden"),
        "exclusion": rf.plots.exclusion(grid, **plane),
        "cross_sections": rf.plots.limits(
            grid, "stop_mass", where={"lsp_mass": 100}, cross_section=cross_section, unit="fb", theory=0.15
        ),
    }
for name, figure in figures.items():
    rf.plots.save(figure, folder / f"{name}.pdf")

contours = rf.plots.contours(grid, **plane)
tables = {
    "Limits": grid,
    "Contours": contours,
    "Yields": predicted,
    "Uncertainties": sources,
    "Discovery": discovery,
}
submission = rf.hepdata(
    folder / "hepdata",
    tables,
    model=model.masked("VR*"),
    abstract="A search for stops in made-up events.",
    units=units,
    energy=13,
    inspire=1,
)
print(predicted.regions(), sources, discovery, submission, sep="\n\n")
