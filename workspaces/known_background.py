"""A count over a known background, where toys can be held to exact answers.

Usage: python workspaces/known_background.py [FOLDER_FOR_FIGURES]
"""

import sys
from pathlib import Path

import rooflow as rf

figures = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
figures.mkdir(parents=True, exist_ok=True)

excess = rf.counting(observed=229, signal=30, backgrounds=200)
asymptotic = rf.Asymptotic(excess).significance()
toys = rf.Frequentist(excess, toys=1_000_000, seed=1).significance()
print(asymptotic, toys, f"Exact p-value: {rf.stats.poisson_test(200).p_value(229):.6f}", sep="\n")

by_roostats = rf.Frequentist(excess, toys=2000, seed=1, engine="roostats").significance()
print(*excess.factory_strings, by_roostats, rf.to_pandas(by_roostats.to_root()), sep="\n")

# With one signal event for mu = 1, the limit is a number of events.
limits = {}
for n in (0, 3):
    few = rf.counting(observed=n, signal=1, backgrounds=3)
    limit = limits[n] = rf.Frequentist(few, precision=0.003, seed=1).upper_limit()
    exact = rf.stats.poisson_upper_limit(n, b=3)
    print(
        f"95% CLs limit for n = {n}, b = 3: {limit.observed:.3f} +- {limit.observed_error:.3f} ({exact:.4f})"
    )

rf.plots.save(rf.plots.distributions(toys, asymptotic=asymptotic), figures / "known_background_toys.pdf")
rf.plots.save(rf.plots.cls(limits[3]), figures / "known_background_cls.pdf")
