"""Random counting models whose POI and free factors enter as polynomials, products and roots.

Each is written as a datacard, and also answers for itself with numpy and scipy. Nothing here uses rooflow.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

# For each form: the formulas of its terms, as a card writes them and as numpy evaluates them.
FORMS = {
    "linear": [("@0", lambda x: x)],
    "square": [("@0*@0", lambda x: x * x)],
    "quadratic": [("@0", lambda x: x), ("@0*@0", lambda x: x * x)],
    "cubic": [("@0", lambda x: x), ("pow(@0,3)", lambda x: x**3)],
    "quartic": [("@0", lambda x: x), ("@0*@0", lambda x: x * x), ("pow(@0,4)", lambda x: x**4)],
    "root": [("sqrt(@0)", np.sqrt), ("@0", lambda x: x)],
}
STARTS = (6, 14, 48)  # by the number of free factors


@dataclass
class Variable:
    name: str
    form: str
    start: float
    lower: float
    upper: float
    unit: float

    @property
    def least(self):
        return max(self.lower, 0.0) if self.form == "root" else self.lower

    def spread(self, shares):
        """Values over all that can matter, denser towards zero."""
        power = 2 if self.form == "root" else 1
        ends = np.clip([-80.0, 80.0**power], self.least / self.unit, self.upper / self.unit)
        low, high = np.arcsinh(ends ** (1 / power))
        values = self.unit * np.sinh(low + (high - low) * np.asarray(shares)) ** power
        return np.clip(values, self.least, self.upper)


@dataclass
class Term:
    """Yields times a product of (variable's place, formula, function), and log-normal factors."""

    yields: np.ndarray
    factors: list
    kappas: np.ndarray


def _variable(rng, name, form):
    unit = 10 ** rng.uniform(-3, 3) if rng.random() < 0.25 else 1.0
    lower, upper = [(-np.inf, np.inf), (0.0, 30.0), (-30.0, 30.0), (-rng.uniform(0.5, 4), rng.uniform(2, 6))][
        rng.choice(4, p=[0.4, 0.2, 0.25, 0.15])
    ]
    return Variable(name, form, rng.choice([0.0, 1.0]) * unit, lower * unit, upper * unit, unit)


class NonlinearModel:
    """The first variable is the POI. A point holds the variables, then the pulls."""

    def __init__(self, seed):
        rng = np.random.default_rng([seed, 2])
        others, self.pulls = rng.choice(3, p=[0.35, 0.4, 0.25]), rng.integers(0, 3)
        self.variables = [
            _variable(rng, name, rng.choice(list(FORMS), p=[0.12, 0.15, 0.28, 0.1, 0.1, 0.25]))
            for name in ("c", "k", "l")[: 1 + others]
        ]
        bins = int(rng.integers(1, 4) + 2 * others)
        background = 10 ** rng.uniform(1, 4) * rng.uniform(0.4, 2.5, bins)
        size = np.minimum(np.sqrt(background) * 10 ** rng.uniform(0, 1), 0.3 * background)
        self.terms = []

        def add(yields, factors):
            kappas = np.where(rng.random(self.pulls) < 0.6, rng.uniform(1.01, 1.15, self.pulls), 1.0)
            self.terms.append(Term(yields, factors, kappas))

        add(background, [])
        for place, variable in enumerate(self.variables):
            terms = FORMS[variable.form]
            for order, (text, function) in enumerate(terms):
                is_leading = order == len(terms) - 1
                weights = (
                    rng.uniform(0.1, 1, bins) if is_leading else rng.normal(rng.normal(0, 1.5), 0.5, bins)
                )
                add(size * weights / function(variable.unit), [(place, text, function)])
            for earlier, partner in enumerate(self.variables[:place]):
                if rng.random() < 0.6:
                    pair = [(each, *FORMS["linear"][0]) for each in (earlier, place)]
                    add(size * rng.normal(0.5, 0.5, bins) / (variable.unit * partner.unit), pair)
        self.lower = np.array([v.least for v in self.variables] + [-np.inf] * self.pulls)
        self.upper = np.array([v.upper for v in self.variables] + [np.inf] * self.pulls)
        self.units = np.array([v.unit for v in self.variables] + [1.0] * self.pulls)
        while True:
            truth = rng.normal(0, 1.2, len(self.units)) * self.units
            truth[0] *= rng.random() < 0.6
            means = self.means(np.clip(truth, self.lower, self.upper))
            if (means > 0.2 * background).all():
                break
        self.observed = (rng.poisson(means).astype(float), np.zeros(self.pulls))

    def card(self):
        """Rates are positive, so a term whose yields have both signs becomes two processes."""
        columns, lines = [], []
        for number, term in enumerate(self.terms):
            for sign, name in ((1, f"plus{number}"), (-1, f"minus{number}")):
                rates = np.maximum(sign * term.yields, 0)
                if rates.any():
                    columns.append((name, rates, term.kappas))
                if rates.any() and term.factors:
                    texts = [text.replace("@0", f"@{i}") for i, (_, text, _) in enumerate(term.factors)]
                    names = ",".join(self.variables[place].name for place, _, _ in term.factors)
                    lines.append(f"f_{name} rateParam * {name} {'-' * (sign < 0)}{'*'.join(texts)} {names}")
        bins, identities = range(len(self.observed[0])), [1, 0, *range(2, len(columns))]
        cells = [(b, i, *column) for b in bins for i, column in zip(identities, columns, strict=True)]
        rows = [
            ["bin", *(f"b{b}" for b in bins)],
            ["observation", *self.observed[0]],
            ["bin", *(f"b{cell[0]}" for cell in cells)],
            ["process", *(cell[2] for cell in cells)],
            ["process", *(cell[1] for cell in cells)],
            ["rate", *(rates[b] for b, _, _, rates, _ in cells)],
            *([f"pull{j} lnN", *(cell[4][j] for cell in cells)] for j in range(self.pulls)),
            *(
                [v.name, "extArg", v.start, f"[{v.lower},{v.upper}]" * (v.upper < np.inf)]
                for v in self.variables
            ),
        ]
        return "\n".join([*(" ".join(map(str, row)) for row in rows), *lines, ""])

    def means(self, points):
        total = 0.0
        for term in self.terms:
            scale = np.exp(points[..., len(self.variables) :] @ np.log(term.kappas))
            for place, _, function in term.factors:
                scale = scale * function(points[..., place])
            total = total + scale[..., None] * term.yields
        return np.maximum(total, 0)

    def residuals(self, points, data):
        """Their squares add up to -2 ln L, less its saturated value."""
        counts, centres = data
        means = np.maximum(self.means(points), 1e-200)
        deviance = 2 * special.kl_div(counts, means)
        signed = np.sign(means - counts) * np.sqrt(np.maximum(deviance, 0))
        return np.concatenate([signed, points[..., len(self.variables) :] - centres], axis=-1)

    def deviance(self, points, data):
        return (self.residuals(points, data) ** 2).sum(axis=-1)

    def _descended(self, points, data, lower, upper, steps):
        """Damped least squares on many points at once, in all coordinates but the POI."""
        points, damping = points.copy(), np.full(points.shape[:-1], 1e-2)
        size = points.shape[-1] - 1
        for _ in range(steps if size else 0):
            here = self.residuals(points, data)
            nudges = np.where(points + 1e-6 * self.units > upper, -1e-6, 1e-6)[..., 1:]
            moved = points[..., None, :] + nudges[..., None] * np.diag(self.units)[1:]
            slopes = (self.residuals(moved, data) - here[..., None, :]) / nudges[..., None]
            gradient = (slopes @ here[..., None])[..., 0]
            is_held = ((points <= lower)[..., 1:] & (gradient > 0)) | (
                (points >= upper)[..., 1:] & (gradient < 0)
            )
            slopes[is_held], gradient[is_held] = 0, 0
            matrix = slopes @ slopes.swapaxes(-1, -2)
            matrix += (damping[..., None, None] * (matrix + 1) + 1e-9 * matrix) * np.eye(size)
            trial = points.copy()
            trial[..., 1:] -= np.linalg.solve(matrix, gradient[..., None])[..., 0] * self.units[1:]
            trial = np.clip(trial, lower, upper)
            is_better = self.deviance(trial, data) < (here**2).sum(axis=-1)
            points[is_better], damping = trial[is_better], np.where(is_better, damping / 5, damping * 6)
        return points

    def profile(self, values, data, *, polish=False):
        """The least deviance at each value of the POI, from many starts, and the points that have it."""
        values, others = np.atleast_1d(values), self.variables[1:]
        count = STARTS[len(others)] * (3 if polish else 1)
        starts = np.zeros((len(values), count, len(self.units)))
        starts[..., 0] = values[:, None]
        shares = stats.qmc.Halton(4, seed=0).random(count)
        starts[:, 1::2, len(self.variables) :] = 6 * shares[1::2, 2 : 2 + self.pulls] - 3
        for place, variable in enumerate(others, 1):
            starts[..., place] = variable.spread(np.clip(1.1 * shares[:, place - 1] - 0.05, 0, 1))
            starts[:, place::7, place] = np.clip(0.0, variable.least, variable.upper)
        with np.errstate(all="ignore"):
            ends = self._descended(starts, data, self.lower, self.upper, 60 if polish else 22)
            best = ends[np.arange(len(values)), np.nanargmin(self.deviance(ends, data), axis=1)]
            best = self._descended(best, data, self.lower, self.upper, 30)
        if polish:
            best = np.array([self.polished(point, data, point[0], point[0]) for point in best])
        return self.deviance(best, data), best

    def polished(self, point, data, low, high):
        """What scipy makes of a point, with the POI between two values."""
        bounds = np.column_stack([[low, *self.lower[1:]], [high, *self.upper[1:]]]) / self.units[:, None]
        if (bounds[:, 0] == bounds[:, 1]).all():
            return point
        with np.errstate(all="ignore"):
            found = optimize.minimize(
                lambda x: self.deviance(x * self.units, data), point / self.units, bounds=bounds, tol=1e-12
            )
        found = np.clip(found.x * self.units, [low, *self.lower[1:]], [high, *self.upper[1:]])
        return min(point, found, key=lambda each: self.deviance(each, data))

    def least(self, grid, heights, points, data):
        """The deepest minimum over a profile's grid, with each dip polished, and its point."""
        padded = np.concatenate([[np.inf], heights, [np.inf]])
        dips = np.flatnonzero((heights <= padded[:-2]) & (heights <= padded[2:]))
        dips = dips[np.argsort(heights[dips])[:5]]
        found = [
            self.polished(points[i], data, grid[max(i - 1, 0)], grid[min(i + 1, len(grid) - 1)]) for i in dips
        ]
        best = min(found, key=lambda point: self.deviance(point, data))
        return self.deviance(best, data), best


def cls(observed, asimov):
    """CLs from q-tilde on the data and on Asimov data (arXiv:1007.1727, equations 65 to 67)."""
    root, root_asimov = np.sqrt(observed), np.sqrt(np.maximum(asimov, 1e-8))
    is_beyond = observed > asimov
    signal = np.where(is_beyond, (observed + asimov) / (2 * root_asimov), root)
    background = np.where(is_beyond, (observed - asimov) / (2 * root_asimov), root - root_asimov)
    return np.exp(special.log_ndtr(-signal) - special.log_ndtr(-background))
