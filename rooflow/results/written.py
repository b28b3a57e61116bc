"""What was written to files, and how it differs from the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rooflow.results.base import Result, data_frame
from rooflow.results.intervals import Limit


@dataclass(frozen=True, kw_only=True, repr=False)
class Export(Result):
    """How a written file differs from its model, as `rooflow.export` returns it.

    Attributes
    ----------
    format
        The name of the file's format, such as ``"pyhf"``.
    changes
        What had to be changed to write the model. An exact file has none.
    model_limit, file_limit
        The asymptotic 95% upper limits of the model and of the file, if there are changes. Where they cannot
        be found they are None, and ``notes`` say why.

    Examples
    --------
    >>> import tempfile, rooflow as rf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result = rf.export(rf.counting(observed=5, signal=3, backgrounds=4), f"{folder}/model.json")
    >>> result.format, result.exact
    ('pyhf', True)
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
    """What a HEPData submission holds, as `rooflow.hepdata` returns it.

    Its ``notes`` say what was changed or left out.

    Attributes
    ----------
    tables
        The names of the tables.
    files
        The names of the files that were written into the folder.
    likelihood
        How the published likelihood differs from the model, or None if no model was given.
    patches
        The same for each signal patch, by the name of its grid's table and then by its own.

    Examples
    --------
    >>> import rooflow as rf
    >>> limit = rf.Asymptotic(rf.on_off(on=57, off=447, tau=10)).upper_limit()
    >>> rf.hepdata("submission", {"Limit": limit}).tables  # doctest: +SKIP
    ('Limit',)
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
