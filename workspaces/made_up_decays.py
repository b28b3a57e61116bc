"""Made-up events for measurement.py. The ratio of the modes is 0.08, and the lifetime 1.52 ps."""

import numpy as np
import pandas as pd
from scipy import stats

PEAK = stats.crystalball(1.6, 4, loc=5279, scale=18)


def _events(rng, mode, count, mass, lifetime):
    size = 4 * count
    error = rng.uniform(0.03, 0.15, size)
    t = rng.exponential(lifetime, size) + rng.normal(0, error)
    frame = pd.DataFrame({"mode": mode, "mass": mass.rvs(size, random_state=rng), "t": t, "error": error})
    is_seen = frame["mass"].between(5000, 5600) & frame["t"].between(0.3, 10)
    return frame[is_seen & (rng.random(size) < t / (0.5 + t))][: rng.poisson(count)]


def simulation():
    """Signal alone."""
    return _events(np.random.default_rng(1), "usual", 20_000, PEAK, 1.52)


def collisions():
    """Signal and background in two decay modes."""
    rng, falling = np.random.default_rng(2), stats.truncexpon(1.5, loc=5000, scale=400)
    parts = [("rare", 640, PEAK, 1.52), ("usual", 8000, PEAK, 1.52)]
    parts += [("rare", 3000, falling, 0.8), ("usual", 2000, falling, 0.8)]
    return pd.concat([_events(rng, *part) for part in parts], ignore_index=True)
