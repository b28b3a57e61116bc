"""Intervals and scans of the profile likelihood."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import ceil, inf, isfinite
from typing import Any

import numpy as np

from rooflow import _arguments
from rooflow._types import Array
from rooflow.engines.calculators import NoAnswer
from rooflow.engines.protocol import Engine
from rooflow.engines.selection import EngineName, calculator_for
from rooflow.engines.stops import Stop
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.results import Interval, Limit, ProfileScan
from rooflow.runners.base import (
    beyond_bound,
    bound_notes,
    check_level,
    checked_fit,
    no_effect,
    scan_values,
)
from rooflow.runners.driving import DrivingRunner
from rooflow.runners.fitting import fit_on
from rooflow.runners.low_counts import low_count_note
from rooflow.runners.profile import Piece, Profile
from rooflow.runners.tail_formulas import quantile
from rooflow.runners.toy_scheduler import ToyScheduler
from rooflow.runners.weighted_intervals import from_bootstrap, from_covariance
from rooflow.runners.workers import Workers

ONE_SIGMA = 0.682689492137086
_SCANNED = 3.3  # sigma
_STEP = 5e-3  # a downward bend of the NLL between neighbours that is worth a second look


def edge_or_zero(edge: float | None, name: str, side: int, bound: float) -> float:
    """An interval's edge. Where there is no crossing, only the physical bound at zero may stand in."""
    if edge is not None:
        return edge
    if bound == 0:
        return 0.0
    which = "upper" if side > 0 else "lower"
    raise beyond_bound(f"the {which} edge", name, bound) if isfinite(bound) else no_effect(name)


def zero_note(name: str, *edges: float | None) -> str | None:
    return f"the interval reaches the bound {name} = 0" if None in edges else None


def interval_fields(profile: Profile, pieces: Sequence[Piece]) -> tuple[dict[str, Any], list[str | None]]:
    """An `Interval`'s edges and pieces, and notes on them. The edges are those around the best fit."""
    name, (low, high) = profile.name, profile.bounds
    own = min(pieces, key=lambda piece: not piece.holds(profile.estimate))
    upper, lower = edge_or_zero(own.upper, name, +1, high), edge_or_zero(own.lower, name, -1, low)
    closed = tuple((low if a is None else a, high if b is None else b) for a, b in pieces)
    cut = [end for end in (closed[0][0], closed[-1][1]) if end in profile.bounds and end and isfinite(end)]
    fields = {"poi": name, "lower": lower, "upper": upper, "best": profile.estimate, "pieces": closed}
    notes = [f"the bound {end:g} on {name!r} cuts off a piece of the interval" for end in cut]
    return fields, [zero_note(name, *own), pieces_note(closed), *notes]


def pieces_note(pieces: Sequence[tuple[float, float]]) -> str | None:
    listed = " and ".join(f"[{lower:.4g}, {upper:.4g}]" for lower, upper in pieces)
    return f"the interval has gaps: it is {listed}" if len(pieces) > 1 else None


class ProfileLikelihood(DrivingRunner):
    """Intervals, limits and scans of the profile likelihood ratio lambda, by Wilks' theorem.

    Parameters
    ----------
    model
        The model, with its data. Later changes to it do not reach the runner.
    engine
        ``"newton"``, which ``"auto"`` chooses, or ``"roostats"``. With the latter the answers are those of
        ProfileLikelihoodCalculator, wherever they agree with Newton's.
    poi
        The name of the parameter of interest (POI); by default the model's first.
    workers
        How many cores share the fits of a scan or a bootstrap; by default all.
    executor
        A ``concurrent.futures`` executor or a Dask client that does the work instead of the local cores.

    Examples
    --------
    >>> from rooflow import on_off
    >>> interval = ProfileLikelihood(on_off(on=57, off=447, tau=10)).interval()
    >>> round(interval.lower, 2), round(interval.upper, 2)
    (4.76, 20.45)
    """

    method = "profile"
    _takes_weights = True

    def __init__(
        self,
        model: Model,
        *,
        engine: EngineName = "auto",
        poi: str | None = None,
        workers: int | None = None,
        executor: Any = None,
    ) -> None:
        super().__init__(model, engine=engine, poi=poi)
        self._workers, self._pool = Workers(workers, executor), (workers, executor)

    def _profile_of(self, name: str) -> Profile:
        return Profile(self.engine, self.engine.observed, name)

    @cached_property
    def _profile(self) -> Profile:
        return self._profile_of(self.poi.name)

    def _new_driver(self, copy: Any) -> Any:
        poi = self._poi or next(p.name for p in self.engine.parameters if not p.fixed)  # a scan needs none
        best = self._profile.best if self._poi else checked_fit(self.engine, self.engine.observed)
        return calculator_for("ProfileLikelihoodCalculator", copy, self.engine, poi, best.values)

    def _cautions(self, edges: Sequence[float]) -> tuple[str | None, ...]:
        """Notes on bounds, and on low counts at the best fit or at an edge below it."""
        profile, edges = self._profile, [edge for edge in edges if isfinite(edge)]
        best = profile.best.values
        points = [
            self.engine.point({self.poi.name: edge}, best) for edge in edges if edge != profile.estimate
        ]
        pairs = [pair for point in points for pair in ((best, point), (point, best))]
        few = next(filter(None, (low_count_note(self.engine, *pair, "events") for pair in pairs)), None)
        return *bound_notes(profile.stops(edges) | self._own_stops()), few

    def _own_stops(self) -> set[Stop]:
        return {stop for stop in self.engine.stops(self._profile.best.values) if stop.name == self.poi.name}

    def interval(self, cl: float = ONE_SIGMA, *, bootstrap: int | None = None, seed: int = 0) -> Interval:
        """Find the values of the POI where -2 ln lambda is below the chi-square quantile of ``cl``.

        Wilks' theorem does not hold for weighted events. Their interval is symmetric, and comes from the
        fit's error, which is corrected for the weights.

        Parameters
        ----------
        cl
            The confidence level; by default 68.27%, or one sigma.
        bootstrap
            Take the interval from the fits to this many resampled copies of the events instead.
        seed
            The seed with which those copies are drawn.

        Returns
        -------
        Interval
            Its ``method`` is ``"profile"``, ``"corrected covariance"`` or ``"bootstrap"``.

        Examples
        --------
        >>> from rooflow import on_off
        >>> interval = ProfileLikelihood(on_off(on=100, off=400, tau=10)).interval(cl=0.95)
        >>> round(interval.lower), round(interval.upper)
        (41, 81)
        """
        if self.engine.weighted or bootstrap is not None:
            return self._without_profile(check_level(cl), bootstrap, seed)
        profile, level = self._profile, quantile((1 - check_level(cl)) / 2) ** 2
        fields, notes = interval_fields(profile, profile.pieces(level))
        cautions = self._cautions([edge for piece in fields["pieces"] for edge in piece])
        return self._redone(
            Interval(cl=cl, **fields, **self._about(*notes, profile.others(level), *cautions))
        )

    def _without_profile(self, cl: float, bootstrap: int | None, seed: int) -> Interval:
        name, fit = self.poi.name, fit_on(self.model, self.engine)
        if bootstrap is None:
            fields, notes = from_covariance(self.engine, fit, name, cl)
        else:
            least = max(10, ceil(4 / (1 - cl)))  # for two copies beyond each edge
            self.engine.resampled(self.engine.point(fit.values), 1)  # which refuses what it cannot resample
            scheduler = ToyScheduler(
                self.engine, seed=seed, workers=self._pool[0], executor=self._pool[1], checkpoint=None
            )
            fields, notes = from_bootstrap(
                self.engine,
                fit,
                name,
                cl,
                _arguments.whole_number("bootstrap", bootstrap, least, 10**7),
                scheduler,
            )
        pieces = ((fields["lower"], fields["upper"]),)
        result = Interval(
            poi=name, cl=cl, best=fit.values[name], pieces=pieces, **self._about(*fit.notes, *notes) | fields
        )

        def refuse(_: Any) -> Interval:
            raise NoAnswer("knows no weights and no bootstrap")

        return self._confirmed(result, refuse)

    def _refuse_weights(self) -> None:
        if self.engine.weighted:
            raise ModelError(
                "the events are weighted, so -2 ln lambda has no known distribution; use interval"
            )

    def upper_limit(self, cl: float = 0.95) -> Limit:
        """Find the one-sided limit: the largest value in the two-sided interval at 2 ``cl`` - 1.

        This is not a CLs limit, so a deficit can make it exclude signals to which the data have no
        sensitivity.

        Parameters
        ----------
        cl
            The one-sided confidence level, which must be above 0.5.

        Returns
        -------
        Limit
            The limit is in ``observed``. There is no expected band.

        Examples
        --------
        >>> from rooflow import on_off
        >>> round(ProfileLikelihood(on_off(on=57, off=447, tau=10)).upper_limit().observed)
        26
        """
        self._refuse_weights()
        if check_level(cl) <= 0.5:
            raise ModelError(f"a one-sided profile limit needs a confidence level above 0.5, not {cl:g}")
        profile, name, level = self._profile, self.poi.name, quantile(cl) ** 2
        observed = edge_or_zero(profile.pieces(level)[-1].upper, name, +1, self.poi.upper)
        notes = self._about(profile.others(level), *self._cautions([observed]))
        return self._redone(Limit(poi=name, cl=cl, observed=observed, **notes))

    def scan(self, values: Any = None, *, points: int | None = None) -> ProfileScan:
        """Compute -2 ln lambda on a grid over one or two parameters, fitting all others at each point.

        Parameters
        ----------
        values
            What to scan: values of the POI, a list of parameters' names, or a mapping of names to their
            values. By default it is the POI. A parameter without values, or with None, is scanned to a little
            over three sigma on each side.
        points
            The number of values for each parameter that is given none; by default 51 in a scan of one
            parameter, and 31 in a scan of two.

        Returns
        -------
        ProfileScan
            The grid, and -2 ln lambda relative to the best fit.

        Examples
        --------
        >>> from rooflow import on_off
        >>> ProfileLikelihood(on_off(on=57, off=447, tau=10)).scan([0, 12.3]).statistic.round(1).tolist()
        [2.8, 0.0]
        """
        self._refuse_weights()
        if isinstance(values, str):
            values = [values]
        if isinstance(values, list | tuple) and values and all(isinstance(name, str) for name in values):
            values = dict.fromkeys(values)
        wanted = values if isinstance(values, Mapping) else {self.poi.name: values}
        if len(wanted) not in (1, 2):
            raise ModelError(f"a scan runs over one or two parameters, not {len(wanted)}")
        if points is not None and all(given is not None for given in wanted.values()):
            raise ModelError("a scan takes either its values or a number of points; leave one out")
        usual = 51 if len(wanted) == 1 else 31
        count = _arguments.whole_number("points", usual if points is None else points, 2, 10_000)
        profiles = {name: self._profile_of(name) for name in wanted}
        axes = {name: self._axis(profiles[name], given, count) for name, given in wanted.items()}
        best = min((profile.best for profile in profiles.values()), key=lambda fit: fit.nll)

        grid = np.stack(np.meshgrid(*axes.values(), indexing="ij"), axis=-1)
        lines = grid if len(axes) == 2 else np.array_split(grid, -(-len(grid) // 64))
        jobs = [(list(axes), line, best.values) for line in lines]
        fitted = np.concatenate(
            self._workers.map(_fit_line, self.engine, jobs, "scan", threads=self.engine.thread_safe)
        )
        nll, failures = fitted[:, 0], int(np.isnan(fitted[:, 0]).sum())
        if np.nanmin(nll, initial=inf) < best.nll - 1e-5:
            best = checked_fit(self.engine, self.engine.observed, start=fitted[np.nanargmin(nll), 1:])
        stops = self.engine.stops(best.values) | self.engine.stops(fitted[np.isfinite(nll), 1:], held=axes)
        result = ProfileScan(
            axes=axes,
            statistic=np.maximum(2 * (nll - best.nll), 0.0).reshape(grid.shape[:-1]),
            best={name: float(best.values[self.engine.position(name)]) for name in axes},
            **self._about(f"{failures} fits failed, and are NaN" if failures else None, *bound_notes(stops)),
        )
        return self._redone(result)

    def _axis(self, profile: Profile, given: Any, count: int) -> Array:
        low, high = profile.bounds
        if given is not None:
            axis = scan_values(given)
            if axis.min() < low or axis.max() > high:
                raise beyond_bound("part of the scan", profile.name, low if axis.min() < low else high)
            return axis
        reach, pieces = _SCANNED * profile.sigma(), profile.pieces(_SCANNED**2)
        lower, upper, dips = pieces[0].lower, pieces[-1].upper, profile.dips(_SCANNED**2)
        lower = max(low, dips[0] - 3 * reach) if lower is None else lower
        return np.linspace(lower, min(high, dips[-1] + 3 * reach) if upper is None else upper, count)


def _fit_line(engine: Engine, job: tuple[list[str], Array, Array]) -> Array:
    """For each point of a line, the NLL followed by the parameters. Each fit starts from the last."""
    names, line, start = job

    def row(index: int, start: Array) -> Array:
        fit = engine.fit(
            engine.observed, fixed=dict(zip(names, line[index].tolist(), strict=True)), start=start
        )
        return np.append(fit.nll if fit.converged else np.nan, fit.values)

    rows = np.empty((len(line), 1 + len(start)))
    for index in range(len(line)):
        rows[index] = row(index, start)
        start = rows[index, 1:] if rows[index, 0] < inf else start
    # Where the line steps down into a deeper minimum, the fits before the step may have missed it.
    with np.errstate(invalid="ignore"):
        steps = np.flatnonzero(np.diff(rows[:, 0], 2) < -_STEP) + 1
    for last in steps.tolist():
        for index in range(last, -1, -1):
            again = row(index, rows[index + 1, 1:])
            if not again[0] < rows[index, 0] - 1e-5:
                break
            rows[index] = again
    return rows
