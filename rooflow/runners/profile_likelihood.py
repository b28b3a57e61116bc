"""Intervals and scans of the profile likelihood."""

from collections.abc import Mapping
from functools import cached_property
from math import inf, isfinite
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.engines.protocol import Engine
from rooflow.engines.selection import EngineName
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.results import Interval, Limit, ProfileScan
from rooflow.runners.base import Runner, beyond_bound, bound_notes, check_level, no_effect, scan_values
from rooflow.runners.formulas import quantile
from rooflow.runners.profile import Profile
from rooflow.runners.workers import Workers

ONE_SIGMA = 0.682689492137086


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


class ProfileLikelihood(Runner):
    """Intervals by Wilks' theorem. On the RooStats engine it drives ProfileLikelihoodCalculator.

    ``workers`` and ``executor`` share out the points of scans, as they do toys in `Frequentist`.

    Examples
    --------
    >>> from rooflow import on_off
    >>> interval = ProfileLikelihood(on_off(on=57, off=447, tau=10)).interval()
    >>> round(interval.lower, 2), round(interval.upper, 2)
    (4.76, 20.45)
    """

    method = "profile"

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
        self._workers = Workers(workers, executor)

    def _profile_of(self, name: str) -> Profile:
        parameter = self.engine.parameters[self.engine.position(name)]
        return Profile(self.engine, self.engine.observed, name, (parameter.lower, parameter.upper))

    @cached_property
    def _profile(self) -> Profile:
        return self._profile_of(self.poi.name)

    def interval(self, cl: float = ONE_SIGMA) -> Interval:
        """The values around the best fit where -2 ln lambda is below the chi-square quantile of ``cl``."""
        profile, name = self._profile, self.poi.name
        lower, upper = profile.crossings(quantile((1 - check_level(cl)) / 2) ** 2)
        return Interval(
            poi=name,
            cl=cl,
            upper=edge_or_zero(upper, name, +1, self.poi.upper),
            lower=edge_or_zero(lower, name, -1, self.poi.lower),
            best=profile.estimate,
            **self._about(zero_note(name, lower, upper), *bound_notes(self.engine, profile.best.values)),
        )

    def upper_limit(self, cl: float = 0.95) -> Limit:
        """The one-sided limit: the upper edge of the interval at 2 ``cl`` - 1."""
        if check_level(cl) <= 0.5:
            raise ModelError(f"a one-sided profile limit needs a confidence level above 0.5, not {cl:g}")
        profile, name = self._profile, self.poi.name
        observed = edge_or_zero(profile.crossings(quantile(cl) ** 2)[1], name, +1, self.poi.upper)
        return Limit(
            poi=name, cl=cl, observed=observed, **self._about(*bound_notes(self.engine, profile.best.values))
        )

    def scan(self, values: Any = None, *, points: int | None = None) -> ProfileScan:
        """-2 ln lambda on a grid over one or two parameters.

        Parameters
        ----------
        values
            Values of the POI; or a list of parameters' names; or a mapping of names to their values.
            Where values are missing or None, ``points`` of them span a little over three sigma.
        """
        if isinstance(values, str):
            values = [values]
        if isinstance(values, list | tuple) and values and all(isinstance(name, str) for name in values):
            values = dict.fromkeys(values)
        wanted = values if isinstance(values, Mapping) else {self.poi.name: values}
        if len(wanted) not in (1, 2):
            raise ModelError(f"a scan runs over one or two parameters, not {len(wanted)}")
        count = points or (51 if len(wanted) == 1 else 31)
        if not 2 <= count <= 10_000:
            raise ModelError(f"a scan cannot have {count} points along an axis; give 2 to 10000")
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
            best = self.engine.fit(self.engine.observed, start=fitted[np.nanargmin(nll), 1:])
        return ProfileScan(
            axes=axes,
            statistic=np.maximum(2 * (nll - best.nll), 0.0).reshape(grid.shape[:-1]),
            best={name: float(best.values[self.engine.position(name)]) for name in axes},
            **self._about(f"{failures} fits failed, and are NaN" if failures else None),
        )

    def _axis(self, profile: Profile, given: Any, count: int) -> Array:
        low, high = profile.bounds
        if given is not None:
            axis = scan_values(given)
            if axis.min() < low or axis.max() > high:
                raise beyond_bound("part of the scan", profile.name, low if axis.min() < low else high)
            return axis
        reach = 3.3 * profile.sigma()
        lower, upper = (profile.crossing(3.3**2, side, reach) for side in (-1, 1))
        lower = max(low, profile.estimate - 3 * reach) if lower is None else lower
        return np.linspace(lower, min(high, profile.estimate + 3 * reach) if upper is None else upper, count)


def _fit_line(engine: Engine, job: tuple[list[str], Array, Array]) -> Array:
    """For each point of a line, the NLL followed by the parameters. Each fit starts from the last."""
    names, line, start = job
    rows = []
    for values in line.tolist():
        fit = engine.fit(engine.observed, fixed=dict(zip(names, values, strict=True)), start=start)
        rows.append([fit.nll if fit.converged else np.nan, *fit.values])
        start = fit.values if fit.converged and fit.nll < inf else start
    return np.array(rows)
