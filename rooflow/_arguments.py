"""Checks of users' arguments. Each returns the value in its plain type, or raises a `ModelError`.

Python would take a `Fit` for True, True for 1, and a name for a list of letters. These do not.
"""

from collections.abc import Iterable, Mapping, Set
from math import inf, isfinite, isnan
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np

from rooflow._types import Array, FilePath
from rooflow.errors import ModelError, unknown

_LONGEST = 60  # characters of a wrong value that a message repeats


def refused(what: str, value: object, wanted: str) -> ModelError:
    """Build the error for an argument that is not what is ``wanted``."""
    shown = repr(value)
    if len(shown) > _LONGEST or "\n" in shown:
        shown = f"of the type {type(value).__name__}"
    return ModelError(f"{what} is {shown}; give {wanted}")


def is_number(value: object) -> bool:
    """Whether it is a real number, which True and False are not."""
    return isinstance(value, Real) and not isinstance(value, bool)


def flag(what: str, value: object) -> bool:
    """True or False."""
    if not isinstance(value, bool | np.bool_):
        raise refused(what, value, "True or False")
    return bool(value)


def whole_number(what: str, value: Any, least: int, most: float = inf) -> int:
    """An integer, which may be written as 1e6."""
    is_whole = is_number(value) and (isinstance(value, Integral) or float(value).is_integer())
    if not is_whole or not least <= int(value) <= most:
        raise refused(what, value, f"a whole number from {least}" + (f" to {most:g}" if most < inf else ""))
    return int(value)


def real_number(what: str, value: Any, *, finite: bool = True) -> float:
    """A number. It is never NaN, and infinite only if it need not be ``finite``."""
    if not is_number(value) or isnan(value) or (finite and not isfinite(value)):
        raise refused(what, value, "a finite number" if finite else "a number")
    return float(value)


def positive_number(what: str, value: Any) -> float:
    """A finite number above zero."""
    if not (is_number(value) and 0 < value < inf):
        raise refused(what, value, "a positive number")
    return float(value)


def fraction(what: str, value: Any) -> float:
    """A number strictly between 0 and 1, such as a confidence level."""
    if not (is_number(value) and 0 < value < 1):
        raise refused(what, value, "a number between 0 and 1")
    return float(value)


def numbers(what: str, value: Any, length: int | None = None) -> Array:
    """One finite number or a list of them, of the given length if there is one."""
    error = refused(what, value, f"a list of {length or 'some'} finite numbers")
    try:
        array = np.array(value, ndmin=1)
        if array.dtype.kind not in "iufO":
            raise TypeError
        array = array.astype(float)
    except TypeError, ValueError:
        raise error from None
    if array.ndim != 1 or not array.size or not np.isfinite(array).all() or length not in (None, array.size):
        raise error
    return array


def text(what: str, value: object) -> str:
    """A string, which may be empty."""
    if not isinstance(value, str):
        raise refused(what, value, "a string")
    return str(value)


def name(what: str, value: object) -> str:
    """A string that is not empty."""
    if not (isinstance(value, str) and value):
        raise refused(what, value, "a name")
    return str(value)


def names(what: str, value: object) -> tuple[str, ...]:
    """One name or several. A mapping is refused, since its values would be lost."""
    if isinstance(value, str):
        return (name(what, value),)
    if not isinstance(value, Iterable) or isinstance(value, Mapping | bytes):
        raise refused(what, value, "names as text, one or a list")
    return tuple(name(f"an entry of {what}", each) for each in value)


def choice(what: str, value: object, known: Iterable[str]) -> str:
    """One of the ``known`` names."""
    choices = list(known)
    if not (isinstance(value, str) and value in choices):
        raise unknown(what, value, choices)
    return value


def numbers_by_name(what: str, value: object) -> dict[str, float]:
    """A mapping of names to finite numbers."""
    if not isinstance(value, Mapping):
        raise refused(what, value, "a mapping of names to numbers")
    return {
        name(f"a key of {what}", key): real_number(f"{key!r} in {what}", number)
        for key, number in value.items()
    }


def names_by_name(what: str, value: object) -> dict[str, tuple[str, ...]]:
    """A mapping of names to one name or several each."""
    if not isinstance(value, Mapping):
        raise refused(what, value, "a mapping of names to lists of names")
    return {name(f"a key of {what}", key): names(f"{key!r} in {what}", each) for key, each in value.items()}


def file_path(what: str, value: object) -> FilePath:
    """A string or a path object."""
    if not isinstance(value, str | PathLike) or value == "":
        raise refused(what, value, "the path of a file")
    return value


def instance[Kind](what: str, value: object, kind: type[Kind], wanted: str) -> Kind:
    """An object of a class. ``wanted`` tells the user where to get one."""
    if not isinstance(value, kind):
        raise refused(what, value, wanted)
    return value


def pair(given: Any, subject: str, form: str) -> tuple[float, float]:
    """Two numbers. ``form`` says what they stand for."""
    numbers = list(given) if isinstance(given, Iterable) and not isinstance(given, Mapping | Set) else []
    if len(numbers) != 2 or not all(map(is_number, numbers)):
        raise ModelError(f"{subject} is {str(given)[:80]}; give {form}")
    return float(numbers[0]), float(numbers[1])
