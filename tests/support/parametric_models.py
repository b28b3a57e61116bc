"""Random parametric models, each as factory strings and as a likelihood in numpy and scipy."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special, stats

import rooflow as rf

NODES, WEIGHTS = np.polynomial.legendre.leggauss(5)
LAST_TIME = 8.0


class Variable(NamedTuple):
    truth: float
    start: float
    lower: float
    upper: float


def crystal_ball(x, mean, width, turn):
    return stats.crystalball.pdf((x - mean) / width, turn, 3.0)


def two_sided(x, mean, left, right):
    return np.exp(-0.5 * ((x - mean) / np.where(x < mean, left, right)) ** 2)


class ParametricModel:
    """A peak on a background, in one of several ways of putting them together."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng([13, seed])
        self.low = float(rng.choice([0, -5, 100, 5200]))
        self.span = float(rng.choice([1, 10, 60, 400]))
        self.form = rng.choice(["yields", "extended terms", "fraction", "strength", "product", "categories"])
        self.is_poorly_started, self.variables = rng.random() < 0.4, {}
        self.size = round(10 ** rng.uniform(2.4, 4.7))
        self.centre, self.width = (
            self.low + self.span * rng.uniform(0.35, 0.65),
            self.span * 10 ** rng.uniform(-2, -1.2),
        )
        self.share = max(10 ** rng.uniform(-1.7, -0.3), 4 / np.sqrt(self.size))
        self.edges = self.low + self.span * np.linspace(0, 1, rng.choice([20, 60]) + 1)
        kept = [[(0, 20)], [(0, 20)], [(2, 17)], [(0, 2), (4, 16), (18, 20)]][rng.integers(4)]
        self.intervals = np.array(kept) * self.span / 20 + self.low
        self.is_binned = (
            self.form not in ("product", "categories") and len(self.edges) > 30 and rng.random() < 0.5
        )
        self.is_weighted = not self.is_binned and rng.random() < 0.2
        self.measured_width = self.width * rng.normal(1, 0.1) if rng.random() < 0.3 else None
        self.peak, self.peak_string = self._peak()
        self.backgrounds = [self._background(i) for i in range(1 + (self.form == "categories"))]
        self.strings = self._strings()
        self.names = list(self.variables)
        self.truth, self.start, self.lower, self.upper = np.array(list(self.variables.values())).T
        half = self.span / 2400
        self.grid = (self.low + half * (2 * np.arange(1200)[:, None] + 1 + NODES)).ravel()
        self.volumes = np.tile(half * WEIGHTS, 1200)
        self.data = [self._drawn(i) for i in range(len(self.backgrounds))]

    def _variable(self, name, truth, lower, upper, poor):
        start = np.clip(poor if self.is_poorly_started else truth + 0.05 * (poor - truth), lower, upper)
        self.variables[name] = Variable(*map(float, (truth, start, lower, upper)))
        return f"{name}[{float(start)!r},{float(lower)!r},{float(upper)!r}]"

    def _scale(self, name, truth, room=8):
        return self._variable(name, truth, truth / room, truth * room, truth * 2.5 ** self.rng.uniform(-1, 1))

    def _yield(self, name, truth):
        return self._variable(name, truth, 0, 100 * truth, truth * 10 ** self.rng.uniform(-1, 1))

    def _peak(self):
        centre, width = self.centre, self.width
        mean = self._variable(
            "mean", centre, centre - 5 * width, centre + 5 * width, centre + width * self.rng.uniform(-2, 2)
        )
        both = f"x, {mean}, {self._scale('width', width, 4)}"
        match self.rng.integers(5):
            case 0:
                return lambda x, v: stats.norm.pdf(x, v["mean"], v["width"]), f"Gaussian::peak({both})"
            case 1:
                return lambda x, v: stats.cauchy.pdf(
                    x, v["mean"], v["width"] / 2
                ), f"BreitWigner::peak({both})"
            case 2:
                turn = self._scale("turn", 1.2, 3) if self.size * self.share > 1000 else "1.2"
                return lambda x, v: crystal_ball(
                    x, v["mean"], v["width"], v.get("turn", 1.2)
                ), f"CBShape::peak({both}, {turn}, 3)"
            case 3:
                return lambda x, v: two_sided(
                    x, v["mean"], v["width"], 1.5 * v["width"]
                ), f"BifurGauss::peak({both}, prod(1.5, width))"
        string = f"Voigtian::peak(x, {mean}, {width / 2!r}, {both.split(', ')[2]})"
        return lambda x, v: special.voigt_profile(x - v["mean"], v["width"], width / 4), string

    def _background(self, i):
        rng, low, span, a, b = self.rng, self.low, self.span, f"a{i}", f"b{i}"
        match rng.integers(4):
            case 0:
                slope = self._variable(
                    a, rng.uniform(-3, 0.5) / span, -10 / span, 5 / span, rng.uniform(-8, 3) / span
                )
                return lambda x, v: np.exp(v[a] * (x - low)), f"Exponential::rest{i}(x, {slope})"
            case 1:
                terms = [
                    self._variable(n, rng.uniform(-0.3, 0.2), -1, 1, rng.uniform(-0.45, 0.45)) for n in (a, b)
                ]
                string = f"Chebychev::rest{i}(x, {{{', '.join(terms)}}})"
                return lambda x, v: chebyshev.chebval(2 * (x - low) / span - 1, [1, v[a], v[b]]), string
            case 2:
                terms = [self._variable(n, rng.uniform(0.3, 1.2), 0, 20, rng.uniform(0, 5)) for n in (a, b)]
                string = f"Bernstein::rest{i}(x, {{1, {', '.join(terms)}}})"
                return lambda x, v: np.polyval(
                    [1 - 2 * v[a] + v[b], 2 * v[a] - 2, 1], (x - low) / span
                ), string
        power = self._variable(a, rng.uniform(0.5, 3), -3, 12, rng.uniform(-2, 8))
        string = f"EXPR::rest{i}('pow(1 + (x - ({low!r})) / {span!r}, -{a})', x, {power})"
        return lambda x, v: (1 + (x - low) / span) ** -v[a], string

    def _strings(self):
        signal, rest = self.size * self.share, self.size * (1 - self.share)
        strings = [
            f"x[{self.low!r},{self.low + self.span!r}]",
            self.peak_string,
            *(b[1] for b in self.backgrounds),
        ]
        self.scale = float(signal) if self.form == "strength" else 1.0
        if self.form == "fraction":
            share = self._variable("s", self.share, 0, 1, self.rng.uniform(0.01, 0.9))
            return [
                *strings,
                f"SUM::model({share}*peak, rest0)",
            ]
        s, n = self._yield("s", signal / self.scale), self._yield("n0", rest)
        if self.form == "extended terms":
            return [*strings, f"SUM::model(ExtendPdf(peak, {s}), ExtendPdf(rest0, {n}))"]
        if self.form == "product":
            slopes = [
                self._variable(k, t, -6, -0.01, t * 2 ** self.rng.uniform(-1, 1))
                for k, t in (("ks", -0.6), ("kb", -1.4))
            ]
            terms = f"Exponential(t[0,{LAST_TIME}], {slopes[0]})", f"Exponential(t, {slopes[1]})"
            return [*strings, f"SUM::model({s}*PROD(peak, {terms[0]}), {n}*PROD(rest0, {terms[1]}))"]
        strings.append(f"SUM::first({s}*{self.scale!r}*peak, {n}*rest0)")
        if self.form == "categories":
            strings += [
                f"SUM::second(s*0.5*peak, {self._yield('n1', rest)}*rest1)",
                "SIMUL::model(tag[c0,c1], c0=first, c1=second)",
            ]
        return strings

    def _terms(self, v, i):
        """For the peak and the background of a category: a factor, the shape, and that on the grid."""
        sizes = (
            (v["s"], 1 - v["s"]) if self.form == "fraction" else (v["s"] * self.scale / (1 + i), v[f"n{i}"])
        )
        for size, shape in zip(sizes, (self.peak, self.backgrounds[i][0]), strict=True):
            on_grid = shape(self.grid, v) * self.volumes
            yield size / on_grid.sum(), shape, on_grid

    def _is_fitted(self, x):
        return np.searchsorted(self.intervals.ravel(), x) % 2 == 1

    def _drawn(self, i):
        v, rng, columns = dict(zip(self.names, self.truth, strict=True)), self.rng, []
        for (size, _, on_grid), slope in zip(
            self._terms(v, i), (v.get("ks", -1), v.get("kb", -1)), strict=True
        ):
            count = rng.poisson(size * on_grid.sum() * (self.size if self.form == "fraction" else 1))
            cumulative = np.append(0, np.cumsum(on_grid.reshape(-1, len(NODES)).sum(axis=1)))
            x = np.interp(
                rng.random(count) * cumulative[-1], cumulative, self.low + np.linspace(0, self.span, 1201)
            )
            columns.append([x, np.log1p(rng.random(count) * np.expm1(slope * LAST_TIME)) / slope])
        x, t = np.hstack(columns)
        return x, t, rng.uniform(0.3, 1.7, len(x)) if self.is_weighted else np.ones(len(x))

    def logs(self, point):
        """ln of the intensity at the fitted events or bins, their weights, and the rest of the NLL."""
        v, logs, weights, rest = dict(zip(self.names, point, strict=True)), [], [], 0.0
        for i, (x, t, w) in enumerate(self.data):
            x, t, w = (each[self._is_fitted(x)] for each in (x, t, w))
            terms = list(self._terms(v, i))
            on_grid = sum(size * own for size, _, own in terms) * self._is_fitted(self.grid)
            if on_grid.min() < 0:
                return np.zeros(1), np.zeros(1), np.inf
            if self.is_binned:
                w = np.histogram(x, self.edges)[0]
                heights, w = on_grid.reshape(len(w), -1).sum(axis=1)[w > 0], w[w > 0]
            else:
                times = (
                    [k * np.exp(k * t) / np.expm1(k * LAST_TIME) for k in (v["ks"], v["kb"])]
                    if "ks" in v
                    else (1, 1)
                )
                heights = sum(
                    size * shape(x, v) * time for (size, shape, _), time in zip(terms, times, strict=True)
                )
            logs.append(np.log(heights / on_grid.sum() if self.form == "fraction" else heights))
            weights.append(w)
            rest += 0.0 if self.form == "fraction" else on_grid.sum()
        if self.measured_width:
            rest += 0.5 * ((v["width"] - self.measured_width) / (0.1 * self.width)) ** 2
        return np.concatenate(logs), np.concatenate(weights), rest

    def nll(self, point):
        with np.errstate(all="ignore"):
            logs, weights, rest = self.logs(point)
        return float(np.nan_to_num(rest - weights @ logs, nan=1e30, posinf=1e30))

    def built(self):
        x, t, w = np.hstack(self.data)
        data = {"x": x} | ({"t": t} if self.form == "product" else {})
        if self.form == "categories":
            data["tag"] = np.repeat(["c0", "c1"], [len(own[0]) for own in self.data])
        model = rf.parametric(
            *self.strings,
            data=data,
            poi="s",
            weights=w if self.is_weighted else None,
            fit_range={"x": self.intervals.tolist()}
            if np.ptp(self.intervals[0]) < self.span * 0.99
            else None,
            constraints={"width": (self.measured_width, 0.1 * self.width)} if self.measured_width else None,
        )
        return model.binned(len(self.edges) - 1) if self.is_binned else model
