"""The auxiliary measurements that constrain parameters. Each kind is one class."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from math import inf, isfinite, log, sqrt
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array, RootObject


class Constraint(ABC):
    """A frozen dataclass that says what was measured. With these methods it works wherever RooFit does.

    One on several parameters has their names in a last field, ``spans``, and is held by each of them.
    """

    __slots__ = ()
    lowest: ClassVar[float] = -inf
    """The value below which it gives a parameter no probability."""
    spans: tuple[str, ...] = ()

    @abstractmethod
    def is_valid(self, value: float) -> bool:
        """Whether it is a distribution, and allows a parameter this value."""

    @abstractmethod
    def pdf(self, recipe: Any, *variables: RootObject) -> RootObject:
        """Its RooFit pdf, made with a `workspace.recipe.Recipe`."""

    @abstractmethod
    def alone(self, name: str) -> SingleConstraint:
        """What it says about one of its parameters, whatever the others are."""

    def renamed(self, names: Mapping[str, str]) -> Self:
        spans = tuple(names.get(name, name) for name in self.spans)
        return self if spans == self.spans else replace(self, spans=spans)  # type: ignore[type-var]


class SingleConstraint(Constraint):
    """A constraint on one parameter."""

    __slots__ = ()

    @property
    @abstractmethod
    def centre(self) -> float:
        """The value at which it peaks."""

    @property
    @abstractmethod
    def width(self) -> float:
        """The parameter's error before any fit."""

    def at(self, sigmas: Array) -> Array:
        """The values that lie so many standard deviations from the centre."""
        return self.centre + sigmas * self.width

    def alone(self, name: str) -> Self:
        return self


class Kernel(IntEnum):
    """The terms that the compiled likelihood has."""

    NORMAL, POISSON, LOG_NORMAL = 1, 2, 3


class CompiledConstraint(SingleConstraint):
    """One that the compiled likelihood has too. Methods that take arrays also work on `stacked` ones."""

    __slots__ = ()
    kernel: ClassVar[Kernel]
    observed: float

    @property
    @abstractmethod
    def scales(self) -> tuple[float, float]:
        """The kernel's scale above and below the centre."""

    @property
    def numbers(self) -> tuple[float, ...]:
        """Arguments that make the same constraint."""
        return tuple(getattr(self, field.name) for field in fields(self))  # type: ignore[arg-type]

    @property
    def centre(self) -> float:
        return self.observed

    def expected(self, values: Array) -> Array:
        """The measurement that puts the centre at a value."""
        return values

    @abstractmethod
    def draw(self, values: Array, size: int, rng: np.random.Generator) -> Array:
        """Rows of measurements at true values."""

    @abstractmethod
    def draw_values(self, size: int, rng: np.random.Generator) -> Array:
        """Rows of true values for the measurements, with a flat prior."""

    @abstractmethod
    def residual(self, measured: Array, values: Array) -> tuple[Array, Array, Array | None]:
        """The measurement, its expectation and its width on a scale where it is normal; a count has none."""


def _split_normal(positive: Any, negative: Any, size: int, rng: np.random.Generator) -> Array:
    """Offsets whose density is a half Gaussian on each side, continuous at zero."""
    offsets = rng.standard_normal((size, np.size(positive)))
    if np.array_equal(positive, negative):
        return offsets * positive
    is_positive = rng.random(offsets.shape) < positive / (positive + negative)
    return np.abs(offsets) * np.where(is_positive, positive, -negative)


@dataclass(frozen=True, slots=True)
class Normal(CompiledConstraint):
    """Normal(observed | value, sigma). With ``sigma_below``, that width holds where value < observed."""

    observed: float = 0.0
    sigma: float = 1.0
    sigma_below: float | None = None

    kernel = Kernel.NORMAL

    @property
    def scales(self) -> tuple[float, float]:
        return self.sigma, self.sigma if self.sigma_below is None else self.sigma_below

    @property
    def numbers(self) -> tuple[float, ...]:
        return self.observed, *self.scales

    @property
    def width(self) -> float:
        return sum(self.scales) / 2

    def at(self, sigmas: Array) -> Array:
        return self.observed + sigmas * np.where(sigmas > 0, *self.scales)

    def is_valid(self, value: float) -> bool:
        above, below = self.scales
        return isfinite(self.observed) and 0 < above < inf and 0 < below < inf

    def pdf(self, recipe: Any, *variables: RootObject) -> RootObject:
        name, (above, below) = variables[0].GetName(), self.scales
        arguments = [*variables, recipe.measurement(name, self.observed, self.lowest)]
        arguments.append(recipe.number(1) if above == 1 else recipe.constant(f"{name}_sigma", above))
        if below == above:
            return recipe.node("RooGaussian", f"{name}Constraint", *arguments)
        arguments.insert(2, recipe.constant(f"{name}_sigma_below", below))
        return recipe.node("RooBifurGauss", f"{name}Constraint", *arguments)

    def draw(self, values: Array, size: int, rng: np.random.Generator) -> Array:
        above, below = self.scales
        return values + _split_normal(below, above, size, rng)

    def draw_values(self, size: int, rng: np.random.Generator) -> Array:
        return self.observed + _split_normal(*self.scales, size, rng)

    def residual(self, measured: Array, values: Array) -> tuple[Array, Array, Array | None]:
        return measured, values, np.where(values >= measured, *self.scales)


@dataclass(frozen=True, slots=True)
class Poisson(CompiledConstraint):
    """Poisson(observed | scale * value), where the count is not rounded."""

    observed: float
    scale: float

    kernel, lowest = Kernel.POISSON, 0.0

    @property
    def scales(self) -> tuple[float, float]:
        return self.scale, self.scale

    @property
    def centre(self) -> float:
        return self.observed / self.scale

    @property
    def width(self) -> float:
        # With no count the NLL is a straight line, and one count sets the scale.
        return sqrt(self.observed or 1) / self.scale

    def at(self, sigmas: Array) -> Array:
        shape = self.observed + 1  # of a gamma distribution, whose cube root is nearly normal
        return shape * np.maximum(1 - 1 / (9 * shape) + sigmas / (3 * sqrt(shape)), 0) ** 3 / self.scale

    def is_valid(self, value: float) -> bool:
        return 0 <= self.observed < inf and 0 < self.scale < inf and value >= 0

    def pdf(self, recipe: Any, *variables: RootObject) -> RootObject:
        name = variables[0].GetName()
        count = recipe.measurement(name, self.observed, self.lowest)
        factors = [*variables, recipe.constant(f"{name}_tau", self.scale)]
        mean = recipe.combined("prod", f"{name}_poisMean", factors)
        return recipe.node("RooPoisson", f"{name}Constraint", count, mean, True)

    def expected(self, values: Array) -> Array:
        return np.maximum(values * self.scale, 0.0)

    def draw(self, values: Array, size: int, rng: np.random.Generator) -> Array:
        return rng.poisson(self.expected(values), (size, len(values))).astype(float)

    def draw_values(self, size: int, rng: np.random.Generator) -> Array:
        return rng.gamma(self.observed + 1, 1 / self.scale, (size, np.size(self.scale)))

    def residual(self, measured: Array, values: Array) -> tuple[Array, Array, Array | None]:
        return measured, self.expected(values), None


@dataclass(frozen=True, slots=True)
class LogNormal(CompiledConstraint):
    """Normal(ln observed | ln value, ln kappa)."""

    observed: float
    kappa: float

    kernel, lowest = Kernel.LOG_NORMAL, 0.0

    @property
    def scales(self) -> tuple[float, float]:
        return np.log(self.kappa), np.log(self.kappa)

    @property
    def width(self) -> float:
        return self.observed * log(self.kappa)

    def at(self, sigmas: Array) -> Array:
        return self.observed * self.kappa**sigmas

    def is_valid(self, value: float) -> bool:
        return 0 < self.observed < inf and 1 < self.kappa < inf and value > 0

    def pdf(self, recipe: Any, *variables: RootObject) -> RootObject:
        name = variables[0].GetName()
        measured = recipe.measurement(name, self.observed, self.lowest)
        kappa = recipe.constant(f"{name}_kappa", self.kappa)
        return recipe.node("RooLognormal", f"{name}Constraint", measured, *variables, kappa)

    def draw(self, values: Array, size: int, rng: np.random.Generator) -> Array:
        return values * np.exp(_split_normal(*self.scales, size, rng))

    def draw_values(self, size: int, rng: np.random.Generator) -> Array:
        # A flat prior on the value moves its logarithm up by sigma squared.
        return self.observed * np.exp(_split_normal(*self.scales, size, rng) + self.scales[0] ** 2)

    def residual(self, measured: Array, values: Array) -> tuple[Array, Array, Array | None]:
        return np.log(measured), np.log(values), self.scales[0] * np.ones(len(values))


def stacked(constraints: Iterable[Constraint | None]) -> list[tuple[NDArray[np.intp], CompiledConstraint]]:
    """For each kernel, where its constraints are, and one constraint whose fields are arrays of theirs."""
    compiled = {i: each for i, each in enumerate(constraints) if isinstance(each, CompiledConstraint)}
    stacks = []
    for kind in sorted({type(each) for each in compiled.values()}, key=lambda kind: kind.kernel):
        members = {i: each.numbers for i, each in compiled.items() if type(each) is kind}
        stacks.append((np.array(list(members)), kind(*np.array(list(members.values()), float).T)))
    return stacks
