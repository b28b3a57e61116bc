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
    """Each region alone, with the significance of ATL-PHYS-PUB-2020-025."""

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
    """By region, the ``totals`` and their ``errors``; and by source, the error that each alone gives them.

    After a fit the sources are correlated, so they need not add up to the whole error in quadrature.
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
    """For each region, limits on a signal that is there alone, and the p-value of the background."""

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
