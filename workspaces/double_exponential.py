"""Unbinned and binned fits of a density that is written in C++, and their goodness.

Usage: python workspaces/double_exponential.py [FOLDER_FOR_FIGURES]
"""

import sys
from pathlib import Path

import numpy as np

import rooflow as rf

figures = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
figures.mkdir(parents=True, exist_ok=True)
macros = [Path(__file__).resolve().parents[1] / "macros" / "models.cc"]

pdf = rf.formula("dbexp(x,a,b,c)", x=(0, 20), a=(0.4, 0, 1), b=(3, 0.01, 20), c=(9, 0.01, 20))
model = rf.parametric(pdf, macros=macros)

generated = model.with_data(model.generate(400, seed=1))
unbinned, binned = rf.projection(generated), rf.projection(generated.binned(15))
print("400 generated events", unbinned.fit, "The same in 15 bins", binned.fit, sep="\n")
rf.plots.save(rf.plots.fit(unbinned), figures / "double_exponential_unbinned.pdf")
rf.plots.save(rf.plots.fit(binned), figures / "double_exponential_binned.pdf")

# The total of a histogram is fixed, so the likelihood is multinomial: K = 15 - 1 - 3.
counts = [109, 70, 48, 33, 33, 18, 16, 16, 17, 8, 8, 9, 5, 6, 4]
events = np.repeat((np.arange(15) + 0.5) * 20 / 15, counts)
histogram = model.with_data({"x": events}).binned(15)
fit, goodness = rf.fit(histogram), rf.goodness_of_fit(histogram)
table = goodness.to_pandas()[["low", "high", "observed", "expected", "pull"]]
print("A given histogram", fit, table.round(2), goodness, sep="\n")
by_roostats = rf.fit(histogram, engine="roostats")
print(*histogram.factory_strings, by_roostats, rf.to_pandas(by_roostats.to_root()), sep="\n")
rf.plots.save(rf.plots.goodness(goodness), figures / "double_exponential_goodness.pdf")

# Any other function of the macro takes its place in one line.
pdf = rf.formula(
    "peak_on_decay(x,a,m,w,t)", x=(0, 20), a=(0.2, 0, 1), m=(8, 5, 11), w=(1, 0.3, 3), t=(5, 1, 20)
)
other = rf.parametric(pdf, macros=macros)
peak = rf.projection(other.with_data(other.generate(400, seed=1)))
print("A peak on a decay", peak.fit, sep="\n")
rf.plots.save(rf.plots.fit(peak), figures / "peak_on_decay.pdf")
