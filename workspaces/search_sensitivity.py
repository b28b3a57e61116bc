"""The sensitivity of a search: one bin, then a grid of signals on one background.

Usage: python workspaces/search_sensitivity.py [FOLDER_FOR_FIGURES [GRID_FOLDER]]

A grid folder holds background.json, a list of yields, and signals.json, a list of objects with the
masses "x" and "y" and the yields "data". Without one, the grid is made up.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import rooflow as rf

figures = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
figures.mkdir(parents=True, exist_ok=True)

discovery = rf.Asymptotic(rf.counting(observed=12, signal=7, backgrounds=(5, 2))).significance()
runner = rf.Asymptotic(rf.counting(observed=5, signal=7, backgrounds=(5, 2)))
cls, limit = runner.cls(1.0), runner.upper_limit()
print(discovery, cls, limit, sep="\n")
by_roostats = rf.Asymptotic(runner.model, engine="roostats").upper_limit()
print(*runner.model.factory_strings, by_roostats, rf.to_pandas(by_roostats.to_root()), sep="\n")
closed_z, closed_cls = rf.stats.expected_significance(7, 5, [2, 0]), rf.stats.expected_cls(7, 5, [2, 0])
print("Closed forms for b = 5 +- 2 and for b = 5: Z", closed_z.round(5), "CLs", closed_cls.round(6))
z_bi = rf.stats.z_bi(57, 447, tau=10)
print(f"Z_Bi for 57 on and 447 off, with tau = 10: {z_bi:.4f}")
rf.plots.save(rf.plots.cls(runner.scan()), figures / "search_cls.pdf")


def made_up_signal(x, y):
    """A heavy particle is rare, and a large gap to the light one puts its events in the late bins."""
    shape = np.exp(-0.5 * ((np.arange(9) - (x - y) / 90) / 1.8) ** 2)
    return 4000 * (200 / x) ** 4 * (1 - np.exp(-(((x - y) / 420) ** 3))) * shape / shape.sum()


if len(sys.argv) > 2:
    background = json.loads(Path(sys.argv[2], "background.json").read_text())
    points = json.loads(Path(sys.argv[2], "signals.json").read_text())
else:
    background = 40 * np.exp(-0.4 * np.arange(9))
    masses = [(x, y) for x in range(200, 1251, 50) for y in range(0, min(x - 50, 550), 50)]
    points = [{"x": x, "y": y, "data": made_up_signal(x, y)} for x, y in masses]

signals = pd.DataFrame([point["data"] for point in points]).add_prefix("bin_")
signals = signals.assign(x=[point["x"] for point in points], y=[point["y"] for point in points])
model = rf.counting(observed=background, signal=points[0]["data"], backgrounds=background)
grid = rf.grid(model, signals, limits=True)
table = grid.to_pandas()
print(f"{(table.cls_expected < 0.05).sum()} of {len(table)} points are excluded")
print(table[table.y == 150].sort_values("x")[["x", "cls_expected", "limit_expected"]].to_string(index=False))

shown = {f"x = {p['x']}, y = 150": p["data"] for p in points if p["y"] == 150 and p["x"] in (300, 500, 800)}
rf.plots.save(rf.plots.signals(background, shown), figures / "search_signals.pdf")
ax = rf.plots.limits(grid, "x", where={"y": 150})
ax.set(xlabel="Heavy mass x [GeV]", ylabel="95% CL limit on signal strength")
rf.plots.save(ax, figures / "search_limits.pdf")
ax = rf.plots.exclusion(grid)
ax.set(xlabel="Heavy mass x [GeV]", ylabel="Light mass y [GeV]")
rf.plots.save(ax, figures / "search_exclusion.pdf")
