"""What an engine provides. Everything else that a runner does is written once, above this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.engines.predictions import DEFAULT_BINS, Distribution, Predictor, Priors
from rooflow.engines.residuals import Block
from rooflow.engines.stops import WATCHED, Fences, Stop
from rooflow.errors import ModelError, unknown
from rooflow.results.covariance import Covariance, independent
from rooflow.spec import Parameter

type Data = Any
"""Events or counts with the global observables. Only the engine that made it looks inside."""

type Bounds = Mapping[str, tuple[float, float]]


class Minimum(NamedTuple):
    """The end of a fit. ``values`` is a point: all parameters, in the order of `Engine.parameters`."""

    values: Array
    nll: float
    converged: bool


@dataclass(frozen=True)
class Test:
    """A null hypothesis and its statistic, whose large values speak against it.

    ``discovery``, ``exclusion`` and ``two-sided`` are q0, q-tilde and t-tilde of arXiv:1007.1727:
    2 (NLL at ``null`` - NLL of a fit with the POI within ``poi_bounds``), for the one POI in ``null``.
    ``discovery`` is 0 when the fit lies below the null value, ``exclusion`` when it lies above.
    ``ratio`` is NLL at ``null`` - NLL at ``alternative``, all other parameters being fitted.
    ``custom`` is ``function`` of the data as a frame.
    """

    __test__ = False  # for pytest, which goes by the name

    statistic: Literal["discovery", "exclusion", "two-sided", "ratio", "custom"]
    null: Mapping[str, float]
    alternative: Mapping[str, float] = field(default_factory=dict)
    poi_bounds: tuple[float, float] = (0.0, np.inf)
    function: Callable[[Any], float] | None = None

    @property
    def poi(self) -> str:
        return next(iter(self.null))


class Toys(NamedTuple):
    """Values of a statistic, NaN where a fit failed, and the number of toys that gave each."""

    values: Array
    counts: NDArray[np.int64]
    stops: frozenset[Stop] = frozenset()
    """What held any of their fits."""


class Mixture(NamedTuple):
    """A channel's terms: their ``yields`` in the fit range, and ``densities`` at the data's ``rows``."""

    channel: str
    names: tuple[str, ...]
    yields: Array
    rows: NDArray[np.intp]
    densities: Array


class Engine(ABC):
    """A likelihood with its observed data. Parameters go by the user's names."""

    name: str
    parameters: tuple[Parameter, ...]
    """In their stored state, except that no POI is fixed."""
    pois: tuple[str, ...]
    observed: Data
    tie: float = 1e-5
    """Likelihood ratios that differ by less are equal but for what its minimiser leaves."""
    has_stock_toys: bool = False
    """Whether RooStats' own sampler draws its ordinary toys."""
    evaluates_densities: bool = False
    """Whether RooFit computes its predictions. Such engines draw the same toys, and share checkpoints."""
    thread_safe: bool = False
    is_quick: bool = False
    """Whether thousands of fits are a matter of seconds, so that they may be made unasked."""
    blind: bool = False
    """Whether some of `observed` is an expectation that stands in for blind channels."""
    weighted: bool = False
    """Whether events carry weights, for which only `fit` and `covariance` are valid."""
    offsets: Mapping[str, str] = MappingProxyType({})
    """For each parameter whose values here have an offset, a mark that tells it from other offsets."""
    windows: tuple[str, ...] = ()
    """The observables that have a blind window."""

    @property
    def hidden(self) -> tuple[str, ...]:
        """The parameters that have `offsets`."""
        return tuple(self.offsets)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {parameter.name: position for position, parameter in enumerate(self.parameters)}

    def position(self, name: str) -> int:
        """The place of a parameter in a point."""
        if name not in self.positions:
            raise unknown("parameter", name, self.positions)
        return self.positions[name]

    def point(self, values: Mapping[str, float], base: Array | None = None) -> Array:
        """The stored values, or ``base``, with some replaced."""
        point = np.array([p.value for p in self.parameters], float) if base is None else base.copy()
        for name, value in values.items():
            point[self.position(name)] = value
        return point

    @cached_property
    def _fences(self) -> Fences:
        return Fences(self.parameters)

    def stops(self, points: Array, held: Collection[str] = ()) -> set[Stop]:
        """The bounds and default ranges that fits have met. A POI at zero is no news."""
        return {stop for stop in self._fences.met(points, held) if stop.value or stop.name not in self.pois}

    def fit(
        self,
        data: Data,
        *,
        fixed: Mapping[str, float] | None = None,
        bounds: Bounds | None = None,
        start: Array | None = None,
    ) -> Minimum:
        """Find the deepest minimum. ``fixed`` values and ``bounds`` override the stored ranges.

        Where the data are impossible for all values of the floating parameters, the NLL is infinite
        and the fit counts as converged. NLLs on the same data can be subtracted from each other.
        """
        best = self._fit(data, fixed, bounds, start)
        if (stops := WATCHED.get()) is not None and best.converged:
            stops |= self.stops(best.values, fixed or ())
        return best

    @abstractmethod
    def _fit(
        self, data: Data, fixed: Mapping[str, float] | None, bounds: Bounds | None, start: Array | None
    ) -> Minimum: ...

    @abstractmethod
    def nonlinear(self, fixed: Iterable[str] = ()) -> list[str]:
        """The floating parameters whose way into the yields can give the likelihood several minima."""

    @abstractmethod
    def minima(
        self,
        data: Data,
        best: Minimum,
        *,
        fixed: Mapping[str, float] | None = None,
        bounds: Bounds | None = None,
    ) -> list[Minimum]:
        """All the minima that a search around ``best`` meets, the deepest first."""

    @abstractmethod
    def covariance(self, data: Data, point: Array, *, fixed: Mapping[str, float] | None = None) -> Covariance:
        """The inverse Hessian over all parameters."""

    def rough_variance(self, data: Data, point: Array, name: str) -> float:
        """One parameter's, as a scale for searches."""
        return float(self.covariance(data, point).variances[self.position(name)])

    def doubtful_errors(self, fixed: Iterable[str] = ()) -> list[str]:
        """The parameters whose errors in the last `covariance` must be held against their profiles."""
        return self.nonlinear(fixed)

    def unused(self, point: Array) -> set[str]:
        """The parameters of the functions that a point does not choose."""
        return set()

    def form(self) -> object:
        """What must be equal, beside the data, for the NLLs of two models to have the same constant."""
        return None

    def functions(self) -> dict[str, list[str]]:
        """By each index that chooses among functions, their names."""
        return {}

    def profiled(self) -> list[str]:
        """Those indices for which a fit tries all functions."""
        return []

    def choices(self, point: Array) -> dict[str, str]:
        """By each index, the function that a point chooses."""
        return {index: names[int(point[self.position(index)])] for index, names in self.functions().items()}

    def numbers_of(self, what: str, given: Any) -> dict[str, float]:
        """A user's values by name, in which an index may have the name of a function."""
        if isinstance(given, Mapping):
            given, functions = dict(given), self.functions()
            for index, names in functions.items():
                if isinstance(given.get(index), str):
                    given[index] = names.index(check.choice("function", given[index], names))
        return check.numbers_by_name(what, given)

    def require_testable(self, name: str) -> None:
        """Refuse to hold a parameter against zero where that has no meaning."""
        if name in self.hidden:
            raise ModelError(f"{name!r} is hidden, so its zero is not known; use an interval, or reveal it")
        if self.windows:
            raise ModelError(
                f"the window of {self.windows[0]!r} is blind, and sidebands test no signal; for expected "
                "results, blind all the data with model.blinded()"
            )

    def remarks(self, best: Minimum) -> tuple[str, ...]:
        """What else a user must know about a fit to the observed data."""
        return ()

    @abstractmethod
    def nll(self, data: Data, points: Array) -> Array:
        """The NLL at each row of ``points``, with the constant that `fit` uses."""

    def settled_nll(self, points: Array) -> Array:
        """`nll` of the observed data, to digits that do not depend on the fits made so far."""
        return self.nll(self.observed, points)

    @abstractmethod
    def expected(self, point: Array) -> Data:
        """Asimov data, global observables included: a fit to them ends at ``point``."""

    @abstractmethod
    def generate(self, point: Array, seed: int) -> Data:
        """One toy, global observables included."""

    def estimates(self, toy: Data, start: Array) -> tuple[Minimum, Array]:
        """A toy's fit, as precise as a pull needs it, and the variances if it found a minimum."""
        best = self.fit(toy, start=start)
        is_found = best.converged and np.isfinite(best.nll)
        return best, self.covariance(toy, best.values).variances if is_found else np.zeros(0)

    def resampled(self, point: Array, seed: int) -> Data:
        """A bootstrap copy of the observed events, with global observables drawn at a point."""
        raise ModelError("a bootstrap needs single events; leave it out")

    def terms_at_events(self, point: Array) -> tuple[int, list[Mixture]]:
        """The number of rows in the data, and the terms of each channel's sum at its events."""
        raise ModelError("the data are counts in bins, and sWeights need single events")

    @abstractmethod
    def frame(self, data: Data) -> Any:
        """The data as a user's statistic sees them: a row per event, or per bin with its ``observed``."""

    @abstractmethod
    def toys(self, test: Test, point: Array, size: int, seed: int, *, hybrid: bool = False) -> Toys:
        """The statistic on toys drawn at ``point``. The seed, a positive 32-bit number, fixes them.

        Hybrid toys draw the constrained parameters from their constraints, with flat priors, and
        keep the observed global observables.
        """

    def statistic(
        self, data: Data, test: Test, start: Array | None = None, stops: set[Stop] | None = None
    ) -> float:
        """The test's statistic, or NaN if a fit fails. What holds the fits is added to ``stops``."""
        if test.function is not None:
            return float(test.function(self.frame(data)))
        return float(self._likelihood_ratio(partial(self.fit, data), test, start, stops))

    def _likelihood_ratio(
        self, fit: Callable[..., Minimum], test: Test, start: Array | None, stops: set[Stop] | None
    ) -> Array:
        """The statistic from fits of one data set, or of a batch whose minima hold arrays."""
        null = fit(fixed=test.null, start=start)
        with np.errstate(invalid="ignore"):
            if test.statistic == "ratio":
                other = fit(fixed=test.alternative, start=start)
                value = np.subtract(null.nll, other.nll)
            else:
                # Starting from the conditional minimum, the free one cannot be the shallower.
                other = fit(bounds={test.poi: test.poi_bounds}, start=null.values)
                excess = other.values[..., self.position(test.poi)] - test.null[test.poi]
                wrong_side = excess * {"discovery": -1, "exclusion": 1}.get(test.statistic, 0) > 0
                value = np.where(wrong_side, 0.0, np.maximum(2 * np.subtract(null.nll, other.nll), 0.0))
        converged = np.logical_and(null.converged, other.converged)
        if stops is not None:
            # Above the tested value, no bound on the POI can change q-tilde.
            held = {"ratio": test.alternative, "exclusion": test.null}.get(test.statistic, {})
            stops |= self.stops(null.values[converged], test.null) | self.stops(other.values[converged], held)
        return np.where(converged, value, np.nan)

    def batch_size(self, point: Array, *, hybrid: bool) -> int:
        """How many toys make one batch. It depends on nothing but the model, so seeds fix results."""
        return min(max(1000 // len(self.parameters), 10), 250)

    def counts_outcomes(self, point: Array, *, hybrid: bool) -> bool:
        """Whether toys are drawn as the frequencies of few outcomes, so that their number hardly costs."""
        return False

    def expected_counts(self, point: Array) -> Array | None:
        """The expected count in each bin, where the engine can tell."""
        return None

    @abstractmethod
    def predictor(self, bins: int = DEFAULT_BINS) -> Predictor:
        """The yields of the samples. Single events are put into ``bins`` equal bins."""

    def distributions(self) -> list[Distribution]:
        """The real observables of each channel, where the engine evaluates densities."""
        return []

    @abstractmethod
    def terms(self, data: Data, point: Array, floating: frozenset[str]) -> list[Block]:
        """The channels in order, then the constraints on ``floating`` parameters. The others test nothing."""

    @cached_property
    def priors(self) -> Priors:
        """What the constraints alone say about the floating parameters."""
        found = {
            p.name: (prior.centre, prior.width) for p in self.parameters if not p.fixed and (prior := p.prior)
        }
        centres, widths = np.array(list(found.values())).reshape(-1, 2).T
        return Priors(list(found), centres, independent(widths**2))

    def prefit(self) -> tuple[Array, Covariance]:
        """The stored point with constrained parameters at their centres, and the constraints' covariance."""
        places = np.array([self.position(name) for name in self.priors.names], int)
        point = self.point({})
        point[places] = self.priors.centres
        return point, self.priors.covariance.rearranged(range(len(places)), places, len(point))

    @abstractmethod
    def marginal(self, name: str, profile: list[Minimum]) -> Array:
        """ln of the observed likelihood integrated over few other parameters, up to a constant.

        ``profile`` holds the conditional fit at each wanted value of ``name``. Priors are flat.
        """

    @abstractmethod
    def chain(
        self, name: str, bounds: tuple[float, float], modes: list[Minimum], size: int, seed: int
    ) -> Array:
        """Values of ``name`` along one Markov chain over the posterior with flat priors, after warm-up.

        It starts at the first of ``modes``, and must visit all of them. Its length grows in proportion to
        ``size``, which is the least that it should be.
        """
