"""The tables of a search's paper: its regions, their uncertainties by source, and limits on any signal."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import batched
from math import ceil
from typing import Any, ClassVar

from rooflow.results.base import Band, Result, band_columns, data_frame, frame_of, observed_figure
from rooflow.results.rounding import asymmetric, figure

_COLUMNS_ON_A_PAGE = 6


def pages[Column](columns: Sequence[Column]) -> list[tuple[Column, ...]]:
    """The columns of a wide table, in even parts that fit across a page."""
    return list(batched(columns, ceil(len(columns) / ceil(len(columns) / _COLUMNS_ON_A_PAGE)), strict=False))


@dataclass(frozen=True)
class RegionCount:
    """A region's count against its background. ``z`` is negative for a deficit, and None if it is blind."""

    name: str
    observed: float | None
    background: float
    error: float
    z: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class RegionSummary(Result):
    """Each channel's count against its background, as `Yields.regions` returns it.

    Attributes
    ----------
    regions
        For each channel, its ``name``, the ``observed`` count, the ``background`` with its ``error``, and the
        significance ``z`` of their difference by the formula of ATL-PHYS-PUB-2020-025. That is negative for a
        deficit, and None for a blind channel.

    Examples
    --------
    >>> import rooflow as rf
    >>> region = rf.yields(rf.on_off(on=57, off=447, tau=10), fit=False).regions().regions[0]
    >>> region.observed, round(region.background, 1), round(region.z, 1)
    (57.0, 44.7, 1.7)
    """

    regions: tuple[RegionCount, ...]

    def title(self) -> str:
        return "Regions"

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [
            (
                r.name,
                observed_figure(r.observed),
                figure(r.background, r.error),
                "" if r.z is None else f"{r.z:+z.1f}",
            )
            for r in self.regions
        ]
        return [("region", "observed", "background", "significance"), *rows]

    def to_pandas(self) -> Any:
        """A row for each region."""
        return frame_of(self.regions, RegionCount, "region")


@dataclass(frozen=True, kw_only=True, repr=False)
class Uncertainties(Result):
    """The error of each channel's expected events by source, as `Yields.uncertainties` returns it.

    After a fit the sources are correlated, so they need not add up to the whole error in quadrature.

    Attributes
    ----------
    totals
        The expected events of the chosen samples, by channel.
    errors
        Their whole error in events, by channel.
    sources
        By source and then by channel, the error in events that this source alone gives. The largest sources
        come first.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.counting(observed=50, signal=5, backgrounds=(50, 4), constraint="normal")
    >>> round(rf.yields(model, fit=False).uncertainties().sources["background"]["sr"], 1)
    4.0
    """

    totals: dict[str, float]
    errors: dict[str, float]
    sources: dict[str, dict[str, float]]

    def title(self) -> str:
        return "Uncertainties by source"

    def _rows_of(self, regions: Sequence[str]) -> list[list[str]]:
        def shares(errors: dict[str, float]) -> list[str]:
            found = (100 * errors[name] / (abs(self.totals[name]) or float("nan")) for name in regions)
            return [f"{share:.1f}%" if share >= 0.05 else "< 0.1%" if share > 0 else "" for share in found]

        return [
            ["", *regions],
            ["expected", *(figure(self.totals[name], self.errors[name]) for name in regions)],
            ["all sources", *shares(self.errors)],
            *([source, *own] for source, errors in self.sources.items() if any(own := shares(errors))),
        ]

    def rows(self) -> Sequence[Sequence[str]]:
        return self._rows_of(list(self.totals))

    def _blocks(self) -> Sequence[Sequence[Sequence[str]]]:
        parts = map(self._rows_of, pages(list(self.totals)))
        return [block for rows in parts for block in (rows[:1], rows[1:3], rows[3:])]

    def to_pandas(self) -> Any:
        """In events: a row for each source, after one for ``"(all)"``, and a column for each region."""
        return data_frame({"(all)": self.errors} | self.sources).T.rename_axis("source")


@dataclass(frozen=True)
class DiscoveryRegion:
    """``limit`` and ``expected`` are in events, and ``cross_section`` in events for each unit of luminosity.

    ``p_value`` is at most 0.5. ``method`` says whether formulas or toys gave the numbers.
    """

    name: str
    observed: float | None
    background: float
    error: float
    cross_section: float | None
    limit: float | None
    expected: Band
    clb: float | None
    p_value: float | None
    z: float | None
    method: str


@dataclass(frozen=True, kw_only=True, repr=False)
class DiscoveryTable(Result):
    """Model-independent limits and p-values for signal regions, as `rooflow.discovery_table` returns them.

    Attributes
    ----------
    regions
        For each region, the ``observed`` count and the ``background`` with its ``error``; the observed
        ``limit`` and its ``expected`` band in events; the limit on the visible ``cross_section`` in
        femtobarns; ``clb`` at the limit; and the background's ``p_value``, which is at most 0.5, with its
        ``z``.
    luminosity
        The integrated luminosity in inverse femtobarns. If it is None, so are the cross sections.
    cl
        The confidence level of the limits.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.counting(observed=50, signal=1, backgrounds=(50, 5), constraint="normal")
    >>> region = rf.discovery_table(model, "sr", luminosity=139).regions[0]
    >>> round(region.limit), round(region.cross_section, 2)
    (18, 0.13)
    """

    regions: tuple[DiscoveryRegion, ...]
    luminosity: float | None
    cl: float

    _labels: ClassVar[dict[str, str]] = {
        "visible [fb]": r"$\langle\epsilon\sigma\rangle_{\mathrm{obs}}$ [fb]",
        "S obs": r"$S_{\mathrm{obs}}$",
        "S exp": r"$S_{\mathrm{exp}}$",
        "CLb": r"$\mathrm{CL}_b$",
        "p0": "$p_0$",
        "Z": "$Z$",
    }

    def title(self) -> str:
        return f"Limits on any signal at {100 * self.cl:g}%"

    def rows(self) -> Sequence[Sequence[str]]:
        def shown(number: float | None, form: str) -> str:
            return "" if number is None else format(number, form).removesuffix(".")

        rows = [["region", "observed", "background", "visible [fb]", "S obs", "S exp", "CLb", "p0", "Z"]]
        for r in self.regions:
            _, below, median, above, _ = r.expected
            counts = [r.name, observed_figure(r.observed), figure(r.background, r.error)]
            limits = [shown(r.cross_section, "#.3g"), shown(r.limit, ".1f")]
            tests = [shown(r.clb, ".2f"), shown(r.p_value, "#.2g"), shown(r.z, ".1f")]
            rows.append([*counts, *limits, asymmetric(median, below - median, above - median), *tests])
        return rows if self.luminosity else [row[:3] + row[4:] for row in rows]

    def to_pandas(self) -> Any:
        """A row for each region."""
        names = [each.name for each in fields(DiscoveryRegion) if each.name != "expected"]
        rows = [
            {n: getattr(r, n) for n in names} | band_columns("expected", r.expected) for r in self.regions
        ]
        return data_frame(rows).set_index("name").rename_axis("region")
