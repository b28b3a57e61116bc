"""Pdfs given by a formula."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from rooflow._arguments import is_number
from rooflow.errors import ModelError


def formula(text: str, /, name: str = "model", **variables: float | Sequence[float]) -> str:
    """The factory string for a pdf that is proportional to a formula, to be given to `parametric`.

    Parameters
    ----------
    text
        The formula, in ROOT's syntax. It may call the functions of the model's macros, and use
        variables that earlier factory strings define.
    name
        The pdf's name, by which later factory strings can use it.
    **variables
        ``(low, high)`` for an observable, ``(start, low, high)`` for a parameter, a number for a constant.

    Returns
    -------
    str
        The factory string.

    Examples
    --------
    >>> formula("exp(-t/tau)", t=(0, 20), tau=(2, 0.1, 10))
    "EXPR::model('exp(-t/tau)', t[0.0,20.0], tau[2.0,0.1,10.0])"
    """
    return formula_string(text, name, variables)


def formula_string(text: str, name: str, variables: Mapping[str, float | Sequence[float]]) -> str:
    """`formula`, for variables of any name."""
    if not isinstance(text, str) or "'" in text:
        raise ModelError(f"formula {str(text)[:200]!r}: must be text without quotation marks")
    declarations = [_declaration(key, numbers) for key, numbers in variables.items()]
    is_by_position = "@" in text or "x[" in text
    for key in set() if is_by_position else variables.keys() - re.findall(r"\w+", text):
        raise ModelError(f"formula {text[:200]!r} does not use the variable {key!r}; correct or remove it")
    arguments = ", ".join([f"'{text}'", *declarations])
    return f"EXPR::{_identifier(name)}({arguments})"


def _declaration(name: str, numbers: float | Sequence[float]) -> str:
    """The factory string for a constant, a range, or a start value with a range."""
    try:
        is_listed = isinstance(numbers, Iterable) and not isinstance(numbers, str | bytes | Mapping | Set)
        listed: list[Any] = list(numbers) if is_listed else [numbers]  # type: ignore[arg-type]
        if not 1 <= len(listed) <= 3 or not all(is_number(n) and n == n for n in listed):
            raise TypeError
        return f"{_identifier(name)}[{','.join(repr(float(number)) for number in listed)}]"
    except TypeError, OverflowError:
        raise ModelError(
            f"variable {name!r} is {str(numbers)[:80]}; give a number, (low, high) or (start, low, high)"
        ) from None


def _identifier(name: str) -> str:
    if not isinstance(name, str) or not name.isidentifier():
        raise ModelError(f"{name!r} cannot be a name in a formula; use a letter, then letters, digits or _")
    return name
