"""Results as tables of independent and dependent columns, which is HEPData's form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from rooflow import _arguments as check
from rooflow.errors import ModelError, first_few
from rooflow.model import EXPECTED_DATA
from rooflow.publishing.hidden import refuse_hidden
from rooflow.results import (
    DiscoveryTable,
    Fit,
    Grid,
    Interval,
    Limit,
    RegionSummary,
    Result,
    Uncertainties,
    Yields,
)
from rooflow.results.base import Band, band_columns, edge_names

LONGEST_NAME = 64  # HEPData's limit
_MOST_CORRELATED = 200  # parameters, whose matrix stays well below HEPData's 10 MB for a table
# By how a result's note begins, what the record must say whatever its caption is.
_CAVEATS = {
    EXPECTED_DATA: " These are expected results: Asimov data stand in for all that is called observed.",
    "blind: ": " Some data are blind, and are not in these results.",
}


def _band_titles(quantiles: Sequence[float] | None = None) -> list[str]:
    return ["expected" if i == 2 else f"expected {name}" for i, name in enumerate(edge_names(quantiles))]


@dataclass(frozen=True)
class Column:
    """``errors`` are sizes, or pairs of shifts down and up. If ``is_binned``, values are pairs of edges."""

    name: str
    values: Sequence[Any]
    errors: Sequence[Any] | None = None
    units: str = ""
    qualifiers: dict[str, str] = field(default_factory=dict)
    is_binned: bool = False


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    independent: Sequence[Column]
    dependent: Sequence[Column]
    notes: Sequence[str] = ()
    """For the author, not for the record."""
    caveat: str = ""


def tables_of(name: str, result: Any) -> list[Table]:
    """The table of this name, and any that go with it."""
    notes = list(result.notes) if isinstance(result, Result) else []
    if isinstance(result, Grid):
        notes += [note for point in result.points for note in (point.get("notes") or "").split("; ")]
    refuse_hidden(notes)
    caveat = "".join(
        text for start, text in _CAVEATS.items() if any(note.startswith(start) for note in notes)
    )
    return [replace(table, caveat=caveat) for table in _tables_of(name, result)]


def _tables_of(name: str, result: Any) -> list[Table]:
    match result:
        case Grid():
            return [_grid(name, result)]
        case Yields():
            return _yields(name, result)
        case Limit():
            return [_limit(name, result)]
        case Interval():
            lower, upper = zip(*result.pieces, strict=True)
            edges = [
                Column(f"{side} edge of {result.poi}", own, qualifiers=_level(result.cl))
                for side, own in (("Lower", lower), ("Upper", upper))
            ]
            description = f"{result.title()} ({result.method}), with the best fit at {result.best:.6g}."
            return [Table(name, description, [Column("Piece", range(1, len(lower) + 1))], edges)]
        case Fit():
            return _fit(name, result)
        case RegionSummary():
            return [_regions(name, result)]
        case Uncertainties():
            return [_uncertainties(name, result)]
        case DiscoveryTable():
            return [_discovery(name, result)]
        case Result():
            return [_frame(name, result.to_pandas(), f"{result.title()}.")]
        case pd.DataFrame():
            return [_frame(name, result, f"{name}.")]
    raise check.refused("its content", result, "a result of rooflow or a pandas DataFrame")


def _part_name(name: str, part: str) -> str:
    part = re.sub(r"[^\w+-]+", " ", part).strip()[-LONGEST_NAME // 2 :]
    return f"{name[: LONGEST_NAME - len(part) - 1]} {part}".strip()


def _level(cl: float) -> dict[str, str]:
    return {"CL": f"{100 * cl:g}%"}


def _grid(name: str, grid: Grid) -> Table:
    def values(key: str) -> list[Any]:
        return [point[key] for point in grid.points]

    columns, has_limits = [], "limit_observed" in grid.points[0]
    for prefix, title in [("cls", "CLs"), *[("limit", "Upper limit")] * has_limits]:
        keys = {f"{prefix}_observed": "observed", **band_columns(f"{prefix}_expected", _band_titles())}
        level = _level(grid.cl) if prefix == "limit" else {}
        columns += [Column(f"{title}, {which}", values(key), qualifiers=level) for key, which in keys.items()]
    names = Column("Signal", values("name"))
    places = [Column(coordinate, values(coordinate)) for coordinate in grid.coordinates]
    quantity = "strength" if set(grid.strengths) <= {1.0} else "parameter of interest"
    failed = [point["name"] for point in grid.points if point["error"] is not None]
    return Table(
        name,
        f"Asymptotic CLs of each signal{f', and upper limits on its {quantity}' * has_limits}.",
        places or [names],
        [*columns, names] if places else columns,
        [f"the points {first_few(failed)} failed, so they lack values and have no patch"] if failed else [],
    )


def _yields(name: str, yields: Yields) -> list[Table]:
    stages = {"prefit": "before the fit", "postfit": "after the fit"}
    when = stages[yields.last_stage]
    sums = [("Total background", yields.backgrounds, stage) for stage in reversed(yields.predictions)]
    sums = sums if yields.backgrounds else []
    sums += [(sample, [sample], yields.last_stage) for sample in (*yields.backgrounds, *yields.pure_signals)]

    def column(title: str, stage: str, values: Any, errors: Any) -> Column:
        return Column(title, list(values), list(errors), "events", {"Prediction": stages[stage]})

    regions = [region.name for region in yields.channels]
    counts = [None if region.observed is None else region.observed.sum() for region in yields.channels]
    columns = [Column("Observed", counts, units="events")]
    for title, samples, stage in sums:
        totals = [yields.total(samples, region, stage=stage) for region in regions]
        columns.append(column(title, stage, *zip(*totals, strict=True)))
    tables = [Table(name, f"Observed and predicted events, {when}.", [Column("Region", regions)], columns)]
    for region in (region for region in yields.channels if region.bins > 1):
        axis = Column("Bin", range(region.bins))
        if region.edges is not None:
            title = region.title or region.observable or "Bin"
            axis = Column(title, list(pairwise(region.edges.tolist())), is_binned=True)
        counts = [None] * region.bins if region.observed is None else list(region.observed)
        columns = [Column("Observed", counts, units="events")] + [
            column(title, stage, *yields.bins(region.name, samples, stage=stage))
            for title, samples, stage in sums
            if set(samples) & set(region.samples)
        ]
        description = f"Observed and predicted events in the bins of {region.name}, {when}."
        tables.append(Table(_part_name(name, region.name), description, [axis], columns))
    return tables


def _limit(name: str, limit: Limit) -> Table:
    kinds = ["observed", *(_band_titles(limit.quantiles) if limit.expected else ())]
    values = [limit.observed, *(limit.expected or ())]
    errors = [limit.observed_error, *(limit.expected_error or [None] * len(limit.expected or ()))]
    column = Column(f"Upper limit on {limit.poi}", values, errors, qualifiers=_level(limit.cl))
    return Table(name, f"{limit.title()} ({limit.method}).", [Column("Limit", kinds)], [column])


def _fit(name: str, fit: Fit) -> list[Table]:
    names = [each for each in fit.errors if each not in fit.unused]
    down, up = fit.errors_down or {}, fit.errors_up or {}
    errors = [(down[each], up[each]) if each in down else fit.errors[each] for each in names]
    description = "The best fit of the floating parameters."
    description += f" At a bound: {', '.join(fit.at_bound)}." if fit.at_bound else ""
    description += "".join(f" {index} is {chosen}." for index, chosen in fit.choices.items())
    notes = [] if fit.converged else ["the fit did not converge"]
    if len(names) > _MOST_CORRELATED:
        notes.append(f"the correlations of more than {_MOST_CORRELATED} parameters are left out; use subset")
    values = Column("Best fit", [fit.values[each] for each in names], errors)
    tables = [Table(name, description, [Column("Parameter", names)], [values], notes)]
    if 1 < len(names) <= _MOST_CORRELATED:
        first, second = zip(*product(names, names), strict=True)
        matrix = Column("Correlation", list(fit.correlation().loc[names, names].to_numpy().ravel()))
        pairs = [Column("Parameter 1", first), Column("Parameter 2", second)]
        tables.append(Table(_part_name(name, "correlations"), "The fit's correlations.", pairs, [matrix]))
    return tables


def _counts(regions: Sequence[Any]) -> list[Column]:
    return [
        Column("Observed", [r.observed for r in regions], units="events"),
        Column("Total background", [r.background for r in regions], [r.error for r in regions], "events"),
    ]


def _regions(name: str, summary: RegionSummary) -> Table:
    regions = summary.regions
    return Table(
        name,
        "Each region's count against its background, with the significance of the difference.",
        [Column("Region", [r.name for r in regions])],
        [*_counts(regions), Column("Significance", [r.z for r in regions])],
    )


def _uncertainties(name: str, result: Uncertainties) -> Table:
    rows = [result.totals, result.errors, *result.sources.values()]
    return Table(
        name,
        "Each region's expected events, and the uncertainty that each source alone gives them. "
        "Correlated sources need not add up to the total in quadrature.",
        [Column("Source", ["Expected events", "Total uncertainty", *result.sources])],
        [Column(region, [row[region] for row in rows], units="events") for region in result.totals],
    )


def _discovery(name: str, table: DiscoveryTable) -> Table:
    regions, level = table.regions, _level(table.cl)
    limits = {"observed": [r.limit for r in regions]} | {
        title: [getattr(r.expected, side) for r in regions]
        for title, side in zip(_band_titles(), Band._fields, strict=True)
    }
    visible = Column(
        "Limit on the visible cross section", [r.cross_section for r in regions], None, "fb", level
    )
    columns = [
        *_counts(regions),
        *([visible] if table.luminosity else []),
        *(Column(f"Upper limit, {title}", own, None, "events", level) for title, own in limits.items()),
        Column("CLb", [r.clb for r in regions]),
        Column("p0", [r.p_value for r in regions]),
        Column("Z", [r.z for r in regions]),
        Column("Method", [r.method for r in regions]),
    ]
    return Table(name, f"{table.title()}.", [Column("Region", [r.name for r in regions])], columns)


def _frame(name: str, frame: Any, description: str) -> Table:
    """The index is independent, or the first column if the index only counts rows."""
    if frame.empty:
        raise ModelError("the frame is empty; leave it out")
    columns = [Column(str(title), values.tolist()) for title, values in frame.items()]
    index = frame.index
    if any(index.names) or not pd.api.types.is_integer_dtype(index) or len(columns) == 1:
        levels = enumerate(index.names)
        independent = [Column(str(title or "Row"), index.get_level_values(i).tolist()) for i, title in levels]
        return Table(name, description, independent, columns)
    return Table(name, description, columns[:1], columns[1:])


def cell(value: Any) -> float | str:
    """A value as HEPData holds it, where a dash stands for none."""
    if np.ndim(value) == 0 and pd.isna(value):
        return "-"
    if check.is_number(value) and np.isfinite(value):
        return int(value) if isinstance(value, int | np.integer) else float(value)
    return str(value)
