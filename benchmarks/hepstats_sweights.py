"""Print the seconds of zfit's fit with hepstats' sWeights and of the weights alone, and their squares."""

import json
import sys
import time

import numpy as np
import zfit
from hepstats.splot import compute_sweights

events = np.load(sys.argv[1])
space = zfit.Space("x", limits=(5000, 5600))
data = zfit.Data(events, obs=space)
starts = {"mean": 5280, "width": 20, "slope": -0.003, "s": len(events) // 5, "b": 4 * len(events) // 5}
steps = {"mean": 0.1, "width": 0.1, "slope": 1e-5, "s": 100, "b": 100}
p = {name: zfit.Parameter(name, value, stepsize=steps[name]) for name, value in starts.items()}
peak = zfit.pdf.Gauss(p["mean"], p["width"], space, extended=p["s"])
model = zfit.pdf.SumPDF([peak, zfit.pdf.Exponential(p["slope"], space, extended=p["b"])])
loss = zfit.loss.ExtendedUnbinnedNLL(model, data)
for _ in range(2):  # the first time, TensorFlow traces its graphs
    zfit.param.set_values(list(p.values()), list(starts.values()))
    start = time.perf_counter()
    zfit.minimize.Minuit(verbosity=0).minimize(loss)
    fitted = time.perf_counter()
    weights = compute_sweights(model, data)[p["s"]]
    end = time.perf_counter()
print(json.dumps([end - start, end - fitted, float(np.square(weights).sum())]))
