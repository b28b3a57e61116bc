"""The best fit, Z, the limit and the interval of random non-linear models, against numpy and scipy.

Run as ``python tests/support/nonlinear_campaign.py [MODELS [FIRST_SEED]]``. The tests run a slice of it.
"""

import sys
import tempfile
import warnings
from itertools import product
from operator import itemgetter
from pathlib import Path

import numpy as np
from nonlinear_models import NonlinearModel, cls

import rooflow as rf

GRID = 161
LEVEL = 3.841458820694124  # of the 95% interval
TOLERANCE = 5e-3  # in -2 ln lambda


class Truth:
    """Profiles on a grid of the POI. Points that rooflow names are tried too, with this likelihood."""

    def __init__(self, model):
        self.model, self.poi, data = model, model.variables[0], model.observed
        self.grid = np.union1d(self.poi.spread(np.linspace(0, 1, GRID)), [0.0])
        self.heights, points = model.profile(self.grid, data)
        self.best = model.least(self.grid, self.heights, points, data)
        self.positive = self.grid >= 0
        self.best_signal = model.least(*(a[self.positive] for a in (self.grid, self.heights, points)), data)
        (self.null,), (at_zero,) = model.profile(0.0, data, polish=True)
        # Without signal, mirror images are equally deep, and the grid may follow the one that does not fall.
        for signs in product((1, -1), repeat=len(model.variables) - 1):
            start = np.clip(at_zero * [1, *signs, *[1] * model.pulls], model.lower, model.upper)
            point = model.polished(start, data, 0.0, self.poi.upper)
            self.best_signal = min(self.best_signal, (model.deviance(point, data), point), key=itemgetter(0))
        self.asimov = model.means(at_zero), at_zero[len(model.variables) :]

    def at(self, values, data=None):
        return self.model.profile(values, data or self.model.observed, polish=True)[0]

    def cls(self, values, heights, asimov):
        is_tested = np.asarray(values) > self.best_signal[1][0]
        return cls(np.where(is_tested, np.maximum(heights - self.best_signal[0], 0), 0), asimov)


def fit_faults(truth, model):
    fit, names = rf.fit(model), [v.name for v in truth.model.variables]
    point = np.array(
        [fit.values.get(name, 0.0) for name in (*names, *(f"pull{j}" for j in range(truth.model.pulls)))]
    )
    reached = truth.model.deviance(point, truth.model.observed)
    if not reached < truth.best[0] + TOLERANCE:
        yield f"the fit ends at {point} with {reached:.4f}, not at {truth.best[1]} with {truth.best[0]:.4f}"


def significance_faults(truth, model):
    try:
        z = rf.Asymptotic(model).significance().z
    except rf.BoundError:
        if truth.at(truth.poi.upper)[0] > truth.best_signal[0] + TOLERANCE:
            yield "Z is refused, though the best fit is not on the bound"
        return
    right = max(truth.null - truth.best_signal[0], 0)
    if not abs(z**2 - right) < TOLERANCE + 1e-5 * right:
        yield f"Z is {z:.4f}, not {np.sqrt(right):.4f}"


def interval_faults(truth, model):
    rise, bounds = truth.heights - truth.best[0], (truth.poi.least, truth.poi.upper)
    try:
        interval = rf.ProfileLikelihood(model).interval(0.95)
    except rf.BoundError:
        ends = [end for end in bounds if end and np.isfinite(end)]
        if not (ends and (truth.at(ends) - truth.best[0] < LEVEL).any()):
            yield "the interval is refused, though it reaches no bound"
        return
    edges = [edge for piece in interval.pieces for edge in piece if edge not in bounds]
    least = min(truth.best[0], truth.at(interval.best)[0])  # the grid may have missed a narrow minimum
    for edge, height in zip(edges, truth.at(edges) - least if edges else [], strict=True):
        if not abs(height - LEVEL) < 4 * TOLERANCE:
            yield f"-2 ln lambda is {height:.4f} at the interval's edge {edge:.6g}"
    is_inside = np.any([(a <= truth.grid) & (truth.grid <= b) for a, b in interval.pieces], axis=0)
    for value in truth.grid[np.where(is_inside, rise > LEVEL + 0.05, rise < LEVEL - 0.05)][:3]:
        if ((height := truth.at(value)[0] - truth.best[0]) < LEVEL) != is_inside[truth.grid == value]:
            yield f"-2 ln lambda is {height:.3f} at {value:.6g}, against the interval {interval.pieces}"
    if (
        truth.at(interval.best)[0] > truth.best[0] + TOLERANCE
        or not interval.lower <= interval.best <= interval.upper
    ):
        yield f"the interval [{interval.lower:.6g}, {interval.upper:.6g}] lacks the best fit"


def limit_faults(truth, model):
    values = truth.grid[truth.positive]
    asimov = truth.model.profile(values, truth.asimov)[0]
    curves = {
        "observed": truth.cls(values, truth.heights[truth.positive], asimov),
        "median": cls(asimov, asimov),
    }
    try:
        limit = rf.Asymptotic(model).upper_limit()
    except rf.BoundError:
        end = [truth.poi.upper]
        there = truth.at(end, truth.asimov)
        # The top of the band needs the square root of the Asimov statistic to reach 3.657.
        if there[0] > 3.66**2 and truth.cls(end, truth.at(end), there)[0] < 0.049:
            yield "the limit is refused, though it lies within the bounds"
        return
    for name, value in (("observed", limit.observed), ("median", limit.expected.median)):
        tried = [value, *values[(values > value) & (curves[name] > 0.051)][-2:]]
        there = truth.at(tried, truth.asimov)
        at_limit, *beyond = (
            truth.cls(tried, truth.at(tried), there) if name == "observed" else cls(there, there)
        )
        if not abs(at_limit - 0.05) < 5e-4 or max(beyond, default=0) > 0.051:
            yield f"the {name} limit is {value:.6g}, but CLs is {[at_limit, *beyond]} at {tried}"


def faults(seed):
    """The wrong numbers and the refusals for one model."""
    source, wrong, refused = NonlinearModel(seed), [], []
    with tempfile.TemporaryDirectory() as folder:
        (card := Path(folder, "card.txt")).write_text(source.card())
        model = rf.load(card).with_poi("c").fixed(r=1)
    truth = Truth(source)
    for check in (fit_faults, significance_faults, interval_faults, limit_faults):
        try:
            with warnings.catch_warnings(action="ignore", category=rf.RooflowWarning):
                wrong += check(truth, model)
        except rf.RooflowError as error:
            refused.append(f"{check.__name__.removesuffix('_faults')}: {error}")
    return wrong, refused


if __name__ == "__main__":
    models, first = map(int, [*sys.argv[1:], *["1000", "0"][len(sys.argv) - 1 :]])
    counts = np.zeros(2, int)
    for seed in range(first, first + models):
        wrong, refused = faults(seed)
        counts += bool(wrong), bool(refused)
        if wrong or refused:
            print(seed, "; ".join([*wrong, *(f"refused {text}" for text in refused)]), flush=True)
    print(f"of {models} models, {counts[0]} have a wrong number and {counts[1]} a refusal")
    sys.exit(int(counts[0] > 0))
