"""What factory strings define."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rooflow.spec.expression import Expression


@dataclass(frozen=True, slots=True)
class Variable:
    """A RooRealVar. ``value`` is None where only a range was given, ``bounds`` where only a value."""

    value: float | None
    bounds: tuple[float, float] | None


@dataclass(frozen=True, slots=True)
class Category:
    """A RooCategory: its states and their indices."""

    states: tuple[tuple[str, int], ...]


@dataclass(frozen=True, slots=True)
class Joined:
    """Parts joined by ``*``, ``|`` or ``=``, or listed in braces (``,``)."""

    sign: str
    parts: tuple[Argument, ...]


@dataclass(frozen=True, slots=True)
class Word:
    """An argument that names no definition: one of a class's choices, or a category's state."""

    text: str


@dataclass(frozen=True, slots=True)
class Call:
    """A pdf or a function. The arguments of one with a formula are that formula's variables."""

    kind: str
    arguments: tuple[Argument, ...]
    formula: Expression | None = None


type Argument = str | float | Joined | Word
type Definition = Variable | Category | Call


def references(arguments: Iterable[Argument]) -> Iterator[str]:
    """The names of the definitions that arguments refer to."""
    for argument in arguments:
        if isinstance(argument, str):
            yield argument
        elif isinstance(argument, Joined):
            yield from references(argument.parts[1:] if argument.sign == "=" else argument.parts)


def members(argument: Argument) -> tuple[Argument, ...]:
    """The parts of a list or a product, or else the argument itself."""
    return argument.parts if isinstance(argument, Joined) else (argument,)
