"""What was written to files, and how it differs from the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rooflow.results.base import Result, data_frame
from rooflow.results.intervals import Limit


@dataclass(frozen=True, kw_only=True, repr=False)
class Export(Result):
    """``changes`` say how a file differs from its model; an exact one has none.

    With changes, ``model_limit`` and ``file_limit`` are the asymptotic 95% upper limits of the two.
    They are None if there is no limit to compare, and ``notes`` then say why.
    """

    format: str
    changes: tuple[str, ...] = ()
    model_limit: Limit | None = None
    file_limit: Limit | None = None

    @property
    def exact(self) -> bool:
        """Whether the file has the model's likelihood."""
        return not self.changes

    def _pairs(self) -> dict[str, tuple[float, float]]:
        ours, theirs = self.model_limit, self.file_limit
        if not (ours and theirs and ours.observed and theirs.observed and ours.expected and theirs.expected):
            return {}
        return {
            "observed": (ours.observed, theirs.observed),
            "expected": (ours.expected.median, theirs.expected.median),
        }

    @property
    def shifts(self) -> dict[str, float]:
        """The fractions by which the file's ``"observed"`` and ``"expected"`` limits exceed the model's."""
        return {name: theirs / ours - 1 for name, (ours, theirs) in self._pairs().items()}

    def _moves(self) -> list[str]:
        return [
            f"the {name} limit moves from {ours:.5g} to {theirs:.5g} ({self.shifts[name]:+.2%})"
            for name, (ours, theirs) in self._pairs().items()
        ]

    def summary(self) -> str:
        """The changes and their effect in one line."""
        return "; ".join([*self.changes, *self._moves(), *self.notes])

    def _heading(self) -> str:
        return f"Written exactly as {self.format}" if self.exact else f"The nearest {self.format} model"

    def rows(self) -> Sequence[Sequence[str]]:
        return [[line] for line in (*self.changes, *self._moves())]

    def to_pandas(self) -> Any:
        """A row for each limit that was compared."""
        rows = [(name, *pair, self.shifts[name]) for name, pair in self._pairs().items()]
        return data_frame(rows, columns=["limit", "model", "file", "shift"]).set_index("limit")


@dataclass(frozen=True, kw_only=True, repr=False)
class Submission(Result):
    """The ``tables`` and ``files`` of a HEPData submission. ``notes`` say what was changed or left out.

    ``likelihood`` is the `Export` of the model, and ``patches`` has that of each patch, by table and name.
    """

    tables: tuple[str, ...]
    files: tuple[str, ...]
    likelihood: Export | None
    patches: dict[str, dict[str, Export]]

    def _heading(self) -> str:
        return "HEPData submission"

    def to_pandas(self) -> Any:
        """A row for each file."""
        return data_frame({"file": self.files})
