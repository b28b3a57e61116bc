"""Credible intervals and limits, with flat priors on the nuisance parameters."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf, sqrt
from typing import Any

import numpy as np

from rooflow import _arguments
from rooflow._types import Array
from rooflow.engines.calculators import AnyResult
from rooflow.engines.selection import EngineName, calculator_for
from rooflow.errors import FitError, ModelError
from rooflow.model import Model
from rooflow.results import Interval, Limit, Posterior
from rooflow.runners import marginalisation
from rooflow.runners.base import beyond_bound, bound_notes, check_level
from rooflow.runners.driving import DrivingRunner
from rooflow.runners.marginalisation import Marginal
from rooflow.runners.poi_prior import Prior
from rooflow.runners.profile import Profile
from rooflow.runners.profile_likelihood import ONE_SIGMA, pieces_note
from rooflow.runners.toy_scheduler import check_seed, derived_seed
from rooflow.runners.workers import Workers

_MOST_INTEGRATED = 4
_FIRST_CHAIN = 1000
_LONGEST_CHAIN = 300_000
_MOST_R_HAT = 1.03
_RIVAL = 9.0  # in -2 ln lambda: other peaks up to here are named

type Read = Callable[[Posterior], tuple[float, ...]]


class Bayesian(DrivingRunner):
    """Credible intervals and upper limits from the marginal posterior of the POI.

    Nuisance parameters have flat priors, times their constraints. Up to four of them are integrated out
    numerically, and more are sampled with Markov chains. The result does not depend on parts of a parameter's
    range that hold no probability.

    Parameters
    ----------
    model
        The model, with its data. Later changes to it do not reach the runner.
    prior
        The prior density of the POI: ``"flat"``, ``"1/sqrt"`` for one over its square root, or a function of
        an array of its values, which need not be normalised.
    precision
        Where the posterior is sampled, the chains grow until they agree and the sampling error is this
        fraction of the limit, or of the interval's width.
    seed
        The seed of the chains, which fixes a sampled result.
    workers
        How many cores share the chains; by default all.
    engine
        ``"newton"``, which ``"auto"`` chooses, or ``"roostats"``. With the latter the answers are those of
        BayesianCalculator, or beyond four nuisance parameters of MCMCCalculator, wherever they agree with
        Newton's.
    poi
        The name of the parameter of interest (POI); by default the model's first.

    Examples
    --------
    >>> from rooflow import counting
    >>> round(Bayesian(counting(observed=4, signal=1, backgrounds=1)).upper_limit().observed, 2)
    8.16
    """

    method = "bayesian"

    def __init__(
        self,
        model: Model,
        *,
        prior: str | Callable[[Any], Any] = "flat",
        precision: float = 0.01,
        seed: int = 0,
        workers: int | None = None,
        engine: EngineName = "auto",
        poi: str | None = None,
    ) -> None:
        super().__init__(model, engine=engine, poi=poi)
        if not (_arguments.is_number(precision) and 1e-4 <= precision < 1):
            raise ModelError(f"the precision is {precision!r}; give a fraction from 1e-4 to 1, such as 0.01")
        self._prior = Prior(prior)
        self._precision: float = precision
        self._seed = check_seed(seed)
        self._workers = Workers(workers)
        self._latest: Posterior | None = None
        self._integrated: dict[float, Marginal | None] = {}

    @property
    def _has_few_nuisances(self) -> bool:
        return (
            sum(not p.fixed and p.name != self.poi.name for p in self.engine.parameters) <= _MOST_INTEGRATED
        )

    def _profile(self, lower: float) -> Profile:
        return Profile(
            self.engine, self.engine.observed, self.poi.name, (max(lower, self._prior.lower), self.poi.upper)
        )

    def _new_driver(self, copy: Any) -> Any:
        name, prior = "BayesianCalculator" if self._has_few_nuisances else "MCMCCalculator", self._prior
        first = (
            self._latest or self._answer(max(self.poi.lower, 0.0), lambda p: (float(p.quantile(0.95)),))[1]
        )
        best, density = self._profile(first.edges[0]).best.values, None if prior.is_flat else prior.density
        return calculator_for(name, copy, self.engine, first, best, density)

    def _calculated(
        self, result: AnyResult, lower: float, read: Read, *, shortest: bool = False
    ) -> AnyResult:
        """As `_redone`, for the latest posterior."""
        newton = self._latest
        assert newton
        bounds, flat = (max(lower, self._prior.lower), self.poi.upper), Prior("flat")

        def posterior(marginal: Marginal, **sampling: Any) -> Posterior:
            # The calculator's chain has felt the prior already.
            return replace(newton, edges=marginal.edges, cumulative=flat.cumulative(*marginal), **sampling)

        def sample(chain: Callable[[float], Array]) -> tuple[Posterior, list[Any]]:
            def quarters(size: int) -> Array:
                return marginalisation.as_chains(
                    np.array_split(chain(size / _FIRST_CHAIN), marginalisation.CHAINS)
                )

            return self._sampled(quarters, bounds, (), posterior, read)[1:]

        given = {
            "posterior": newton,
            "floor": bounds[0],
            "shortest": shortest,
            "seed": derived_seed(self._seed, "chain", 0),
        }
        return self._redone(result, **given, sample=sample, notes=lambda table: self._summary(table)["notes"])

    def _answer(self, lower: float, read: Read) -> tuple[Marginal, Posterior, list[Any]]:
        """The posterior from ``lower`` upwards, and the sampling errors of what ``read`` takes from it."""
        name, engine, profile = self.poi.name, self.engine, self._profile(lower)
        basins = marginalisation.basins_of(profile, self._prior)
        ridges = tuple(basin.upper for basin in basins[:-1])
        reaches = [
            np.clip(b.centre + side * 2 * b.width, b.lower, b.upper) for b in basins for side in (-1, 1)
        ]
        notes = (profile.others(_RIVAL), *bound_notes(profile.stops(map(float, reaches))))

        def posterior(marginal: Marginal, **sampling: Any) -> Posterior:
            cumulative = self._prior.cumulative(marginal.edges, marginal.likelihood)
            return Posterior(
                poi=name,
                prior=self._prior.name,
                edges=marginal.edges,
                cumulative=cumulative,
                ridges=ridges,
                **sampling,
                **self._about(*notes),
            )

        if lower not in self._integrated:
            marginalisation.require_proper(profile, self._prior, basins)
            # A quadrature stays around one minimum of the other parameters.
            few = self._has_few_nuisances and not (
                engine.nonlinear([name]) and len(marginalisation.modes_of(profile)) > 1
            )
            self._integrated[lower] = (
                marginalisation.integrated(profile, self._prior, basins) if few else None
            )
        if marginal := self._integrated[lower]:
            found = marginal, posterior(marginal), list[Any]([None, None])
        else:
            chains = partial(marginalisation.run_chains, profile, seed=self._seed, workers=self._workers)
            found = self._sampled(chains, profile.bounds, ridges, posterior, read)
        self._latest = found[1]
        return found

    def _sampled(
        self,
        run: Callable[[int], Array],
        bounds: tuple[float, float],
        ridges: tuple[float, ...],
        posterior: Callable[..., Posterior],
        read: Read,
    ) -> tuple[Marginal, Posterior, list[Any]]:
        """As `_answer`, from ever longer chains."""
        size = _FIRST_CHAIN
        while True:
            chains = run(size)
            marginal, parts = marginalisation.histograms(chains, bounds, ridges)
            whole = posterior(marginal, samples=chains.size, r_hat=marginalisation.r_hat(chains))
            edges = read(whole)
            errors = np.std([read(posterior(part)) for part in parts], axis=0, ddof=1) / sqrt(len(parts))
            excess = errors.max() / (self._precision * (np.ptp(edges) if len(edges) > 1 else abs(edges[0])))
            if excess <= 1 and (whole.r_hat or inf) <= _MOST_R_HAT:
                return marginal, whole, errors.tolist()
            if size >= _LONGEST_CHAIN:
                raise FitError(
                    f"sampling did not converge with {chains.size} samples (R-hat {whole.r_hat:.3f}, "
                    "relative error "
                    f"{excess * self._precision:.2g}); ask for less precision, "
                    "or check that the posterior is proper"
                )
            size = min(int(size * min(max(1.3 * excess**2, 2), 16)), _LONGEST_CHAIN)

    def _refuse_truncation(self, marginal: Marginal, posterior: Posterior, what: str) -> None:
        """Refuse where a bound other than zero cuts off probability that a wider range would hold."""
        density = np.diff(posterior.cumulative) / np.diff(marginal.edges)
        width = np.ptp(posterior.central(ONE_SIGMA))
        for end, bound in ((0, self.poi.lower), (-1, self.poi.upper)):
            if (
                bound != 0
                and marginal.edges[end] == bound
                and density[end] * width > 2e-3
                and self._prior.is_standard
            ):
                error = beyond_bound(f"part of the posterior that decides {what}", self.poi.name, bound)
                error.args = (f"{error}; if the bound is meant, give the prior as a function",)
                raise error

    def posterior(self) -> Posterior:
        """Compute the marginal posterior over the POI's stored range.

        Returns
        -------
        Posterior
            The distribution, from which quantiles and intervals can be read.

        Examples
        --------
        >>> from rooflow import counting
        >>> posterior = Bayesian(counting(observed=4, signal=1)).posterior()
        >>> round(float(posterior.quantile(0.5)), 1)
        4.7
        """
        read = partial(Posterior.central, cl=ONE_SIGMA)
        return self._calculated(self._answer(self.poi.lower, read)[1], self.poi.lower, read)

    def upper_limit(self, cl: float = 0.95) -> Limit:
        """Find the credible upper limit on the POI, with the prior taken as zero below zero.

        Parameters
        ----------
        cl
            The posterior probability that lies below the limit.

        Returns
        -------
        Limit
            The limit is in ``observed``, with an ``observed_error`` if the posterior was sampled. There is no
            expected band.

        Examples
        --------
        >>> from rooflow import counting
        >>> round(Bayesian(counting(observed=0, signal=1)).upper_limit(0.9).observed, 1)
        2.3
        """
        check_level(cl)
        self.engine.require_testable(self.poi.name)
        if self.poi.upper <= 0:
            raise beyond_bound("any signal", self.poi.name, self.poi.upper)

        def read(posterior: Posterior) -> tuple[float]:
            return (float(posterior.quantile(cl)),)

        marginal, posterior, errors = self._answer(lower := max(self.poi.lower, 0.0), read)
        self._refuse_truncation(marginal, posterior, "the limit")
        fields = {"observed": read(posterior)[0], "observed_error": errors[0], **self._summary(posterior)}
        return self._calculated(Limit(poi=self.poi.name, cl=cl, **fields), lower, read)

    def interval(self, cl: float = ONE_SIGMA, *, shortest: bool = False) -> Interval:
        """Find a credible interval for the POI, within its stored range.

        Parameters
        ----------
        cl
            The posterior probability that the interval holds; by default 68.27%, or one sigma.
        shortest
            Take the values of highest posterior density, which can form several pieces. By default the
            interval is central: it leaves equal probability on both sides.

        Returns
        -------
        Interval
            Its ``best`` is the posterior's mode.

        Examples
        --------
        >>> from rooflow import counting
        >>> interval = Bayesian(counting(observed=4, signal=1)).interval()
        >>> round(interval.lower, 1), round(interval.upper, 1)
        (2.8, 7.2)
        """
        cl, shortest, modes = check_level(cl), _arguments.flag("shortest", shortest), []

        def read(posterior: Posterior) -> tuple[float, float]:
            if not shortest:
                return posterior.central(cl)
            # The first posterior decides which piece is meant, so that all parts of a chain read that one.
            modes.append(posterior.mode)
            return min(posterior.pieces(cl), key=lambda piece: max(piece[0] - modes[0], modes[0] - piece[1]))

        marginal, posterior, errors = self._answer(self.poi.lower, read)
        self._refuse_truncation(marginal, posterior, "the interval")
        modes.clear()
        lower, upper = read(posterior)
        pieces = posterior.pieces(cl) if shortest else ((lower, upper),)
        result = Interval(
            poi=self.poi.name,
            cl=cl,
            lower=lower,
            upper=upper,
            best=posterior.mode,
            pieces=pieces,
            lower_error=errors[0],
            upper_error=errors[1],
            **self._summary(posterior, pieces_note(pieces)),
        )
        return self._calculated(result, self.poi.lower, read, shortest=shortest)

    def _summary(self, posterior: Posterior, *notes: str | None) -> dict[str, Any]:
        sampled = (
            f"from {posterior.samples} samples, with R-hat {posterior.r_hat:.3f}"
            if posterior.samples
            else None
        )
        return self._about(*posterior.notes, *notes, sampled)
