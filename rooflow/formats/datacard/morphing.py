"""Turns a column's histograms into a sample that morphs as Combine's does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.formats.datacard.card import SHAPE_TYPES, McStats, Row
from rooflow.formats.datacard.card_terms import Terms
from rooflow.formats.datacard.shapes import Shape, ShapeFiles
from rooflow.formats.datacard.stored import Histogram
from rooflow.spec import SampleSpec, ShapeShift

FLOOR = 1e-9
_NEGLIGIBLE_NORM_CHANGE = 1e-3


@dataclass(frozen=True, eq=False)
class Variation:
    """The templates of one shape row for one column. They stand for 1/``scale`` standard deviations."""

    row: Row
    scale: float
    down: Histogram
    up: Histogram

    @property
    def is_logarithmic(self) -> bool:
        return self.row.kind.startswith("shapeN")


def read_variations(
    index: int, nominal: Shape | None, files: ShapeFiles, terms: Terms
) -> tuple[list[Variation], list[tuple[Row, float, float]]]:
    """A column's varied templates, and the (down, up) factors of the shape? rows that have none."""
    column = terms.card.columns[index]
    variations: dict[str, Variation] = {}
    shifts = []
    for row, cell in terms.cells[index]:
        if row.kind not in SHAPE_TYPES:
            continue
        with terms.card.at(row.line):
            up = files.varied(column.channel, column.process, f"{cell.template}Up", optional="?" in row.kind)
            if up is None:
                shifts.append((row, *cell.kappas))
                continue
            if not isinstance(nominal, Histogram):
                raise ModelError(
                    f"{row.name!r} morphs the pdf of {column}, which needs Combine's classes, such as "
                    "VerticalInterpPdf; use TH1 or RooDataHist, or a param inside the pdf"
                )
            if cell.down is not None:
                raise ModelError(f"{row.name!r} has templates for {column}; give it one number, not down/up")
            if row.name in variations:
                raise ModelError(f"{row.name!r} morphs {column} twice; keep one entry")
            down = files.varied(column.channel, column.process, f"{cell.template}Down")
            variations[row.name] = Variation(row, cell.value, _like(nominal, down), _like(nominal, up))
            if variations[row.name].is_logarithmic != next(iter(variations.values())).is_logarithmic:
                raise ModelError(f"{column} has both shape and shapeN rows; use one type for all of them")
    return list(variations.values()), shifts


def _like(nominal: Histogram, varied: Shape | None) -> Histogram:
    if not isinstance(varied, Histogram) or varied.counts.size != nominal.counts.size:
        name = varied.name if varied else ""
        raise ModelError(
            f"{name!r} must be a histogram with the {nominal.counts.size} bins of {nominal.name!r}"
        )
    return varied


def template_sample(
    index: int, nominal: Histogram, scale: float, files: ShapeFiles, terms: Terms, mc_stats: McStats | None
) -> SampleSpec:
    """The sample whose yields are ``scale`` times the morphed histogram, times the column's factors."""
    variations, shifts = read_variations(index, nominal, files, terms)
    raw = mc_stats is not None and mc_stats.morphs_raw
    if not raw:
        shifts += _norm_shifts(nominal, variations, terms)
    logarithmic = any(variation.is_logarithmic for variation in variations)
    # One scaled nuisance narrows the smooth region of all the others on this process.
    region = min([1.0, *(variation.scale for variation in variations)])

    def change(varied: Histogram) -> Array:
        counts = varied.counts if raw else varied.counts * (nominal.total / varied.total)
        if not logarithmic:
            return scale * (counts - nominal.counts)
        defined = (counts > 0) & (nominal.counts > 0)
        return np.log(np.divide(counts, nominal.counts, out=np.ones_like(counts), where=defined))

    morphs = [
        ShapeShift(v.row.name, v.scale * change(v.down), v.scale * change(v.up), region / v.scale)
        for v in variations
    ]
    yields = scale * nominal.counts
    floor = FLOOR * scale * (1.0 if mc_stats else nominal.total)
    normalised = logarithmic or mc_stats is None
    if logarithmic or not morphs:  # no morph can lift these bins, so the floor is applied once and for all
        yields = np.maximum(yields, floor)
        if normalised:
            yields *= scale * nominal.total / yields.sum()
    return SampleSpec(
        terms.card.columns[index].process,
        yields,
        (*terms.factors(index, shifts), *morphs),
        floor=floor if morphs and not logarithmic else None,
        log_morphing=logarithmic,
        normalised=normalised and bool(morphs),
        errors=scale * nominal.errors if mc_stats else None,
    )


def _norm_shifts(
    nominal: Histogram, variations: Sequence[Variation], terms: Terms
) -> list[tuple[Row, float, float]]:
    shifts = []
    for variation in variations:
        with terms.card.at(variation.row.line):
            for varied in (variation.down, variation.up):
                if varied.total <= 0:
                    raise ModelError(
                        f"the integral of {varied.name!r} is {varied.total:g}; it must be above 0"
                    )
            ratios = np.array([variation.down.total, variation.up.total]) / nominal.total
            if np.abs(ratios - 1).max() < _NEGLIGIBLE_NORM_CHANGE:
                continue
            if np.abs(variation.scale * np.log(ratios)).max() > 14:  # it would round to 0 below
                raise ModelError(
                    f"{variation.row.name!r} changes {nominal.name!r} a millionfold; check its templates"
                )
            down, up = (round(float(ratio**variation.scale), 6) for ratio in ratios)  # as Combine prints them
            shifts.append((variation.row, down, up))
    return shifts
