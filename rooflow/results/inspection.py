"""What a model consists of, and what is odd in it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from html import escape
from typing import Any, Literal

from rooflow.errors import unknown
from rooflow.results.base import Result, data_frame, figure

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
    """A model before any fit. Expected events are at the pre-fit values of the parameters."""

    pois: tuple[str, ...]
    channels: tuple[ChannelSummary, ...]
    samples: tuple[SampleSummary, ...]
    parameters: tuple[ParameterSummary, ...]
    findings: tuple[Finding, ...]

    def to_pandas(self, table: str = "findings") -> Any:
        """One of ``"findings"``, ``"channels"``, ``"samples"`` and ``"parameters"``."""
        kinds = {
            "findings": Finding,
            "channels": ChannelSummary,
            "samples": SampleSummary,
            "parameters": ParameterSummary,
        }
        if table not in kinds:
            raise unknown("table", table, kinds)
        return data_frame(map(asdict, getattr(self, table)), columns=list(kinds[table].__annotations__))

    def tables(self, *, findings: int | None = None) -> dict[str, list[Sequence[str]]]:
        """The four tables as text, each with its header, and at most so many ``findings`` of a kind."""
        shown, seen = [], Counter[str]()
        for finding in self.findings:
            seen[finding.kind] += 1
            if findings is None or seen[finding.kind] <= findings:
                shown.append(
                    (
                        str(finding.kind),
                        finding.channel,
                        finding.sample or "",
                        finding.parameter or "",
                        finding.message,
                    )
                )
        for kind, count in seen.items():
            if findings is not None and count > findings:
                shown.append(
                    (kind, "...", "", "", f"{count - findings} more; --json or to_pandas() lists all")
                )
        channels = [
            (
                c.name,
                str(c.bins or "unbinned"),
                "no data" if c.observed is None else figure(c.observed),
                figure(c.expected),
            )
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
            "Findings": [
                ("kind", "channel", "sample", "parameter", ""),
                *sorted(shown, key=lambda row: row[0]),
            ],
        }

    def _parts(self) -> list[Result]:
        tables = self.tables(findings=_SHOWN).items()
        counts = [len(part) for part in (self.channels, self.samples, self.parameters, self.findings)]
        return [
            _Table(
                method=self.method,
                engine=self.engine,
                heading=f"{name}: {count}",
                cells=rows if count else [],
            )
            for (name, rows), count in zip(tables, counts, strict=True)
        ]

    def __repr__(self) -> str:
        return "\n".join([*map(repr, self._parts()), *(f"Note: {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        notes = (f"<p>Note: {escape(note)}</p>" for note in self.notes)
        return "".join([*(part._repr_html_() for part in self._parts()), *notes])


@dataclass(frozen=True, kw_only=True, repr=False)
class _Table(Result):
    heading: str
    cells: Sequence[Sequence[str]]

    def _heading(self) -> str:
        return self.heading

    def rows(self) -> Sequence[Sequence[str]]:
        return self.cells
