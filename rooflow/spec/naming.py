"""Saying where in a model or a file a fault lies."""

from collections.abc import Iterator
from contextlib import contextmanager

from rooflow.errors import ModelError


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put a place, such as a file or a channel, before the faults of a block that do not start with it."""
    try:
        yield
    except ModelError as error:
        if str(error).startswith((f"{place}: ", f"{place}, line ")):
            raise
        raise ModelError(f"{place}: {error}") from None
