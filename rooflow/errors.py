"""The errors and the warning that rooflow raises."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

_NAMED = 8  # items in a message


class RooflowError(Exception):
    """Base of all rooflow's errors. The message names the item, the fault and the remedy."""


class ModelError(RooflowError, ValueError):
    """A model, a file or an argument is not valid, or the question has no answer for it."""


class FitError(RooflowError):
    """A fit, a search or a sampler did not converge, so there is no number to give."""


class BoundError(RooflowError):
    """The answer lies beyond a bound that the model sets on a parameter."""


class RooflowWarning(UserWarning):
    """An answer was given but is doubtful."""


def unknown(kind: str, name: object, known: Iterable[str]) -> ModelError:
    """Build the error for a name that is not among the known ones, listing the closest."""
    choices = list(known)
    if not choices:
        return ModelError(f"unknown {kind} {name!r}; there are none to choose from")
    if len(choices) <= 12:
        return ModelError(f"unknown {kind} {name!r}; choose from {', '.join(map(repr, choices))}")
    closest = get_close_matches(str(name)[:200], choices, n=5, cutoff=0)
    return ModelError(f"unknown {kind} {name!r}; the closest are {', '.join(map(repr, closest))}")


def first_few(items: Sequence[object]) -> str:
    """Names or numbers for a message, of which a long list gives only the first.

    >>> first_few(["a", "b"]), first_few(range(10))
    ("'a', 'b'", '0, 1, 2, 3, 4, 5, 6, 7 and 2 more')
    """
    more = f" and {len(items) - _NAMED} more" if len(items) > _NAMED else ""
    return ", ".join(map(repr, items[:_NAMED])) + more


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put a place, such as a file or a channel, before the faults of a block that do not start with it."""
    try:
        yield
    except ModelError as error:
        if str(error).startswith((f"{place}: ", f"{place}, line ")):
            raise
        raise ModelError(f"{place}: {error}") from None
