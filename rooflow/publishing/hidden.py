"""The rule that no value with an offset goes to a program that would take it for the true one."""

from collections.abc import Iterable

from rooflow.errors import ModelError


def refuse_hidden(notes: Iterable[str]) -> None:
    """Refuse a result, or an engine, by its notes."""
    if any(note.startswith("hidden: ") for note in notes):
        raise ModelError("some values are hidden by an offset; reveal them first")
