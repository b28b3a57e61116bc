"""What a model consists of, and what is odd in it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import starmap
from typing import Any, Literal

from rooflow import _arguments as check
from rooflow.results.base import Result, data_frame, notes_html, observed_figure, table_html, table_text
from rooflow.results.rounding import figure

_SHOWN = 8  # findings of each kind, when printed


@dataclass(frozen=True)
class ChannelSummary:
    """``observed`` is None for a channel that is blind or has no data, and ``bins`` for single events."""

    name: str
    bins: int | None
    observed: float | None
    expected: float


@dataclass(frozen=True)
class SampleSummary:
    channel: str
    name: str
    expected: float
    is_signal: bool


@dataclass(frozen=True)
class ParameterSummary:
    """``prefit_error`` is the width of a constraint."""

    name: str
    role: Literal["POI", "free", "constrained", "fixed"]
    value: float
    prefit_error: float | None
    lower: float
    upper: float


@dataclass(frozen=True)
class Finding:
    kind: Literal["empty", "negative", "one-sided", "duplicated"]
    channel: str
    sample: str | None
    parameter: str | None
    message: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Inspection(Result):
    """What a model consists of before any fit, as `rooflow.inspect` returns it.

    Expected events are at the pre-fit values of the parameters.

    Attributes
    ----------
    pois
        The names of the parameters of interest.
    channels
        For each channel, its number of bins and its observed and expected events.
    samples
        For each sample in each channel, its expected events and whether it is signal.
    parameters
        For each parameter, its role, value, range and the width of any constraint.
    findings
        The templates that look like mistakes. Each has a ``message``, and a ``kind``: ``"empty"``,
        ``"negative"``, ``"one-sided"`` or ``"duplicated"``.

    Examples
    --------
    >>> import rooflow as rf
    >>> result = rf.inspect(rf.on_off(on=57, off=447, tau=10))
    >>> [(parameter.name, parameter.role) for parameter in result.parameters]
    [('s', 'POI'), ('b', 'constrained')]
    """

    pois: tuple[str, ...]
    channels: tuple[ChannelSummary, ...]
    samples: tuple[SampleSummary, ...]
    parameters: tuple[ParameterSummary, ...]
    findings: tuple[Finding, ...]

    def to_pandas(self, table: str = "findings") -> Any:
        """Give one of the four tables as a frame.

        Parameters
        ----------
        table
            ``"findings"``, ``"channels"``, ``"samples"`` or ``"parameters"``.

        Returns
        -------
        pandas.DataFrame
            A row for each entry of the attribute of that name.
        """
        kinds = {
            "findings": Finding,
            "channels": ChannelSummary,
            "samples": SampleSummary,
            "parameters": ParameterSummary,
        }
        check.choice("table", table, kinds)
        return data_frame(map(asdict, getattr(self, table)), columns=list(kinds[table].__annotations__))

    def tables(self, *, findings: int | None = None) -> dict[str, list[Sequence[str]]]:
        """Give the four tables as cells of text.

        Parameters
        ----------
        findings
            List at most this many findings of each kind; by default all.

        Returns
        -------
        dict
            The rows of ``"Channels"``, ``"Samples"``, ``"Parameters"`` and ``"Findings"``, each with its
            header first.
        """
        found: list[Sequence[str]] = []
        for kind in sorted({finding.kind for finding in self.findings}):
            alike = [f for f in self.findings if f.kind == kind]
            shown = alike[:findings]
            found += [(kind, f.channel, f.sample or "", f.parameter or "", f.message) for f in shown]
            if left_out := len(alike) - len(shown):
                found.append((kind, "...", "", "", f"{left_out} more; --json or to_pandas() lists all"))
        channels = [
            (c.name, str(c.bins or "unbinned"), observed_figure(c.observed), figure(c.expected))
            for c in self.channels
        ]
        samples = [
            (s.channel, s.name, figure(s.expected), "signal" if s.is_signal else "") for s in self.samples
        ]
        parameters = [
            (p.name, p.role, figure(p.value, p.prefit_error), f"[{p.lower:g}, {p.upper:g}]")
            for p in self.parameters
        ]
        return {
            "Channels": [("channel", "bins", "observed", "expected"), *channels],
            "Samples": [("channel", "sample", "expected", ""), *samples],
            "Parameters": [("parameter", "role", "value", "range"), *parameters],
            "Findings": [("kind", "channel", "sample", "parameter", ""), *found],
        }

    def _parts(self) -> Iterator[tuple[str, Sequence[Sequence[str]]]]:
        """The heading and the rows of each table."""
        for name, rows in self.tables(findings=_SHOWN).items():
            count = len(getattr(self, name.lower()))
            yield f"{name}: {count}", rows if count else []

    def __repr__(self) -> str:
        return "\n".join([*starmap(table_text, self._parts()), *(f"Note: {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        return "".join(starmap(table_html, self._parts())) + notes_html(self.notes)
