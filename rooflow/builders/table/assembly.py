"""A table of yields as a counting model with a channel for each region."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rooflow import _arguments
from rooflow.builders.counting import CHANNEL, STRENGTH, ConstraintName, counting_part
from rooflow.builders.table.cells import NumberReader, has_number
from rooflow.builders.table.headings import role, uncertainty, words
from rooflow.builders.table.layouts import Table, by_bin
from rooflow.builders.table.processes import Process, error_columns, found_backgrounds, read_process
from rooflow.errors import ModelError, naming, unknown
from rooflow.model import Model
from rooflow.spec import BinnedSpec, ChannelSpec
from rooflow.spec.validation import MAX_BINS, check_size

MAX_CELLS = 1_000_000


def table_model(
    frame: Any,
    *,
    signal: str | Sequence[str] | None = None,
    backgrounds: str | Sequence[str] | None = None,
    constraint: ConstraintName = "poisson",
    points_may_group: bool = False,
) -> Model:
    """The model in a frame. With ``points_may_group``, 1.234 is not taken for a decimal without evidence."""
    table = by_bin(_grid(frame))
    check_size(len(table.rows), MAX_BINS, "bins")
    region, bin_ = table.find("region"), table.find("bin")
    if region is None and bin_ != 0 and _holds_names(table, 0):
        region = 0
    labels = [
        i for i, heading in enumerate(table.headings) if i in (region, bin_) or role(heading) == "comment"
    ]
    labels += [0] if not table.headings[0] else []  # the index that pandas writes
    numeric = [i for i in range(len(table.headings)) if i not in labels]
    reader = NumberReader((row[i] for row in table.rows for i in numeric), points_may_group=points_may_group)
    columns = [i for i in numeric if not uncertainty(table.headings[i])]
    errors = error_columns(table, columns)
    regions, places = _regions(table, region, bin_)

    def read(chosen: Sequence[int]) -> dict[str, Process]:
        return {table.headings[i]: read_process(table, i, errors[i], reader, places) for i in chosen}

    observed_at, signal_at, background_at = _roles(table, columns, signal, backgrounds)
    (observed,), signals, others = read([observed_at]).values(), read(signal_at), read(background_at)
    totals = _total_rows(regions, table, bin_, [observed, *others.values()])
    notes: tuple[str, ...] = ()
    if backgrounds is None:
        others = found_backgrounds(others, signals, are_samples=table.lists_samples)
    else:
        unused = [i for i in columns if i not in (observed_at, *signal_at, *background_at)]
        if left_out := [repr(table.headings[i]) for i in unused if any(has_number(r[i]) for r in table.rows)]:
            notes = (f"not among the chosen backgrounds, and so left out: {', '.join(left_out)}",)
    rows_of: dict[str, list[int]] = {}
    for row in sorted(set(range(len(regions))) - set(totals)):
        rows_of.setdefault(regions[row], []).append(row)
    channels, parameters = list[ChannelSpec](), [STRENGTH] if signals else []
    for name, rows in rows_of.items():
        prefix = f"{name}_" if len(rows_of) > 1 else ""
        with naming(f"region {name!r}"):
            part = counting_part(
                name, observed.values[rows], _yields(signals, rows), _yields(others, rows), constraint, prefix
            )
        channels += part.channels
        parameters += part.parameters
    return Model(BinnedSpec(tuple(channels), tuple(parameters), (STRENGTH.name,), notes=notes))


def _yields(processes: Mapping[str, Process], rows: Any) -> dict[str, Any]:
    return {name: (p.values[rows], p.errors[rows]) for name, p in processes.items()}


def _grid(frame: Any) -> list[list[Any]]:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame | Mapping):
        raise ModelError(f"a table is a DataFrame or the path of a CSV file, not {type(frame).__name__}")
    try:
        frame = pd.DataFrame(frame)
    except ValueError as error:
        raise ModelError(f"the columns make no table ({error}); give lists of equal length") from None
    check_size(frame.size, MAX_CELLS, "cells")
    rows = [list(frame.columns), *frame.astype(object).where(frame.notna(), "").to_numpy().tolist()]
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        index = frame.index.to_frame().to_numpy().tolist()
        rows = [
            [*key, *row]
            for key, row in zip([[n or "" for n in frame.index.names], *index], rows, strict=True)
        ]
    return [[" ".join(cell.split()) if isinstance(cell, str) else cell for cell in row] for row in rows]


def _holds_names(table: Table, column: int) -> bool:
    return role(table.headings[column]) not in ("observed", "signal", "comment") and all(
        isinstance(row[column], str) and any(map(str.isalpha, row[column].lower().replace("e", "")))
        for row in table.rows
    )


def _regions(table: Table, region: int | None, bin_: int | None) -> tuple[list[str], list[str]]:
    """The region of each row, and the row's name for messages."""
    regions: list[str] = []
    places: list[str] = []
    for number, row in enumerate(table.rows, 1):
        name = CHANNEL if region is None else str(row[region])
        if not name and (bin_ is None or not regions):
            raise ModelError(f"row {number} below the headings names no region; name it, or remove the row")
        if words(name) in ("average", "mean", "median"):
            raise ModelError(f"the row {name!r} sums up others, and is no region; remove or rename it")
        regions.append(name or regions[-1])  # a merged cell has its text in the first row
        place = [] if region is None else [f"region {regions[-1]!r}"]
        places.append(", ".join(place if bin_ is None else [*place, f"bin {row[bin_]}"]) or f"row {number}")
    for repeated, count in Counter(places).items():
        if count > 1:
            raise ModelError(f"{repeated} has {count} rows; give it once, or number them in a column 'bin'")
    return regions, places


def _total_rows(regions: list[str], table: Table, bin_: int | None, processes: list[Process]) -> list[int]:
    """The rows that sum others: all regions, or the bins of their own."""
    of_all = np.array([role(name) == "total" and len(name) > 2 for name in regions])
    of_bins = np.array(
        [bin_ is not None and role(row[bin_]) == "total" and len(row[bin_]) > 2 for row in table.rows]
    )
    plain = ~(of_all | of_bins)
    totals = np.flatnonzero(~plain).tolist() if plain.any() else []
    for row in totals:
        rows = plain if of_all[row] else plain & (np.array(regions) == regions[row])
        for p in processes:
            slack = p.value_rounding[rows].sum() + p.value_rounding[row] + 1e-9 * abs(p.values[row])
            if abs(p.values[rows].sum() - p.values[row]) > slack:
                raise ModelError(
                    f"row {row + 1} below the headings is named as a total, but is not the sum of the other "
                    "rows; remove or rename it"
                )
    return totals


def _roles(
    table: Table, columns: list[int], signal: Any, backgrounds: Any
) -> tuple[int, list[int], list[int]]:
    """The columns of the observation, the signals and the backgrounds."""
    named: dict[str, int] = {}
    for i in columns:
        if not table.headings[i]:
            raise ModelError(f"column {i + 1} has no heading; name it, or remove it")
        if named.setdefault(table.headings[i].casefold(), i) != i:
            raise ModelError(f"two columns are named {table.headings[i]!r}; rename or remove one")

    def chosen(option: str, given: Any) -> list[int]:
        names = _arguments.names(option, given)
        for name in names:
            if name.casefold() not in named:
                raise unknown("column", name, [table.headings[i] for i in columns])
        return [named[name.casefold()] for name in names]

    observed = table.find("observed")
    if observed is None:
        raise ModelError("no sample is named 'observed' or 'data'; add the observed counts")
    marked = [i for i in columns if role(table.headings[i]) == "signal"]
    signals = marked if signal is None else chosen("signal", signal)
    if signal is None and len(signals) != 1:
        names = [table.headings[i] for i in signals or columns if i != observed]
        raise ModelError(
            f"{'several columns are' if signals else 'no column is'} named as the signal; name just one of "
            f"{names} 'signal', or choose with signal= (--signal in a command)"
        )
    rest = [i for i in columns if i not in (observed, *marked, *signals)]
    others = rest if backgrounds is None else chosen("backgrounds", backgrounds)
    if len({observed, *signals, *others}) != 1 + len(signals) + len(others):
        raise ModelError("a column is chosen twice, or is the observation; give each one role")
    for i in others if backgrounds is None else ():
        if role(table.headings[i]) == "derived":
            raise ModelError(
                f"the column {table.headings[i]!r} does not look like the yield of a background; remove or "
                "rename it, or choose the columns with backgrounds=[...]"
            )
    return observed, signals, others
