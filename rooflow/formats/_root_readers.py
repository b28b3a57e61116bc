"""Guards for ROOT's own readers, which paste names into factory strings and explain faults only in print."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from rooflow._root import quiet
from rooflow.errors import ModelError, RooflowError
from rooflow.workspace.names import safe_name

_NAME = re.compile(r"[\w .+/#-]{0,1000}")
_COMPLAINT = re.compile(r"^(?:.*\b(?:ERROR|FATAL)\b|\s*Error\b|.*\berror:).*$", re.MULTILINE)
_PREFIX = re.compile(r"\[#\d+\] \w+:\w* *-- *")


def check_name(text: str, where: str) -> None:
    """Refuse a name that ROOT could take for code."""
    if not _NAME.fullmatch(text):
        raise ModelError(
            f"{where} {text[:80]!r} is not a plain name; use only letters, digits, spaces and _ . + - / #"
        )


class SampleNames:
    """Plain names for samples. ROOT joins each to its channel's, and takes equal results for one node."""

    def __init__(self) -> None:
        self._joined: set[str] = set()

    def new(self, channel: str, sample: str) -> str:
        name, channel = safe_name(sample), channel.removeprefix("model_")
        while not self._joined.isdisjoint(joined := {f"{channel}_{name}_", f"_{name}_{channel}"}):
            name += "x"
        self._joined |= joined
        return name


@contextmanager
def explained(reader: str) -> Iterator[None]:
    """Silence a reader, and turn its failure into an error with its own words."""
    with quiet() as log:
        try:
            yield
        except RooflowError:
            raise
        except Exception as error:  # PyROOT turns a C++ exception into any of several types
            complaints = dict.fromkeys(_PREFIX.sub("", line) for line in _COMPLAINT.findall(log.text()))
            words = " ".join(list(complaints)[:3]) or str(error).rpartition("=>")[2]
            raise ModelError(
                f"{reader} refuses it: {' '.join(words.split())[:600]}; correct the file"
            ) from None
