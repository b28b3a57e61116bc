"""What a datacard says, before any shape file is opened."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import NamedTuple, Self

from rooflow.errors import ModelError
from rooflow.spec import Expression, Parameter

DATA = "data_obs"
FROM_HISTOGRAM = -1.0  # as a rate or an observation
LOG_TYPES = ("lnN", "lnU")
LINEAR_TYPES = ("trG", "unif")
SHAPE_TYPES = ("shape", "shapeN", "shape?", "shapeN?", "shapeU")


class Line(int):
    """The number of a line, which knows its file, since several cards can become one."""

    path: Path

    def __new__(cls, number: int, path: Path) -> Self:
        line = super().__new__(cls, number)
        line.path = path
        return line


@dataclass(frozen=True, slots=True)
class Column:
    """One process in one channel."""

    channel: str
    process: str
    signal: bool
    rate: float

    @property
    def title(self) -> str:
        """What the keys of a `poi_map` match."""
        return f"{self.channel}/{self.process}"

    def __str__(self) -> str:
        return f"process {self.process!r} in channel {self.channel!r}"


class Entry(NamedTuple):
    """A cell of a nuisance row. ``template`` is the name under which it was written, which edits keep."""

    value: float
    down: float | None
    template: str

    @property
    def kappas(self) -> tuple[float, float]:
        """The factors at -1 and +1, if the entry is read as a log-normal."""
        return 1 / self.value if self.down is None else self.down, self.value


@dataclass(slots=True)
class Row:
    """A nuisance row. It holds only the entries that have an effect, by the index of their column."""

    name: str
    kind: str
    line: Line
    entries: dict[int, Entry] = field(default_factory=dict)
    arguments: tuple[float, ...] = ()


@dataclass(frozen=True, slots=True)
class ShapeRule:
    """A ``shapes`` line. ``file`` is None for FAKE."""

    line: Line
    file: str | None
    nominal: str = ""
    varied: str | None = None


@dataclass(frozen=True, slots=True)
class Imported:
    """A parameter or function that is taken from a workspace."""

    file: str
    workspace: str


@dataclass(frozen=True, slots=True)
class Definition:
    """What a param, rateParam or extArg line makes, or a `poi_map`, which has no line."""

    line: Line | None
    meaning: Parameter | Expression | Imported

    @property
    def place(self) -> str:
        return f"{self.line.path}, line {self.line}" if self.line else "poi_map"


@dataclass(frozen=True, slots=True)
class McStats:
    """An autoMCStats line."""

    line: Line
    threshold: float
    include_signal: bool
    morphs_raw: bool


@dataclass(slots=True)
class Card:
    """A whole card. ``observed`` lacks the channels that have no data."""

    path: Path
    channels: list[str] = field(default_factory=list)
    processes: list[str] = field(default_factory=list)
    observed: dict[str, float] = field(default_factory=dict)
    columns: list[Column] = field(default_factory=list)
    index: dict[tuple[str, str], int] = field(default_factory=dict)  # of the columns, by (channel, process)
    shapes: dict[tuple[str, str], ShapeRule] = field(default_factory=dict)  # by (channel, process)
    rows: list[Row] = field(default_factory=list)
    stated_types: dict[str, set[str]] = field(default_factory=dict)  # of the rows as written, by name
    params: dict[str, Definition] = field(default_factory=dict)
    definitions: dict[str, Definition] = field(default_factory=dict)
    ext_args: dict[str, Definition] = field(default_factory=dict)
    rate_params: dict[int, dict[str, Definition]] = field(default_factory=dict)  # by the index of the column
    discrete: dict[str, Line] = field(default_factory=dict)
    general_edits: dict[tuple[str, ...], Line] = field(default_factory=dict)  # those that name no channel
    flat_params: set[str] = field(default_factory=set)
    renamed_params: dict[str, str] = field(default_factory=dict)  # from the name in the workspace
    frozen: set[str] = field(default_factory=set)
    groups: dict[str, list[str]] = field(default_factory=dict)
    mc_stats: dict[str, McStats] = field(default_factory=dict)
    lines: dict[str, Line] = field(default_factory=dict)  # of the header's keywords, and of "NAME group"
    notes: list[str] = field(default_factory=list)

    def header_line(self, keyword: str, channel: str) -> Line | None:
        """The line with a channel's rates or its observation."""
        return self.lines.get(f"{keyword} {channel}") or self.lines.get(keyword)

    def shape_rule(self, channel: str, process: str) -> ShapeRule | None:
        """The line that applies, or None for a plain count."""
        for key in ((channel, process), (channel, "*"), ("*", process), ("*", "*")):
            if rule := self.shapes.get(key):
                return None if rule.file is None else rule
        if self.shapes:
            raise ModelError(
                f"no shapes line covers {process!r} in channel {channel!r}; add one, "
                f"or for a plain count: shapes * {channel} FAKE"
            )
        return None

    def column_indices(self, channels: Iterable[str], processes: Iterable[str]) -> list[int]:
        """The columns of these processes in these channels, in order."""
        return sorted(self.index[key] for key in product(channels, processes) if key in self.index)

    @contextmanager
    def at(self, line: Line | None) -> Iterator[None]:
        """Put the file and a line before the errors of a block, unless an inner block already has."""
        try:
            yield
        except ModelError as error:
            paths = {self.path, *(each.path for each in self.lines.values())}
            if str(error).startswith(tuple(f"{path}{end}" for path in paths for end in (", line ", ": "))):
                raise
            raise ModelError(
                f"{line.path}, line {line}: {error}" if line else f"{self.path}: {error}"
            ) from None
