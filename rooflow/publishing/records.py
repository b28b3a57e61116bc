"""The YAML files and images of a submission, written with hepdata_lib and checked by HEPData's validator."""

import io
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from rooflow import _arguments as check
from rooflow._root import root
from rooflow._threads import PROCESS_LOCK
from rooflow.errors import ModelError, RooflowError
from rooflow.publishing.folder import INDEX
from rooflow.publishing.tables import Column, Table, cell

_DIGITS = 10  # hepdata_lib's five would round large counts and close edges
_THUMBNAIL = (240, 179)  # pixels, as hepdata_lib makes them
_DOTS_PER_INCH = 200
_GEV_PER_TEV = 1000


class Resource(NamedTuple):
    file: str
    description: str
    type: str | None = None


@cache
def library() -> Any:
    """The module hepdata_lib."""
    with PROCESS_LOCK:
        root()  # hepdata_lib imports ROOT, which must be set up first
        before = list(warnings.filters)
        try:
            import hepdata_lib
        except ImportError as error:
            raise RooflowError(
                f"a submission needs hepdata_lib ({error}); run pip install 'rooflow[hepdata]'"
            ) from None
        filters: Any = warnings.filters
        for added in [each for each in filters if each not in before]:
            filters.remove(added)
    return hepdata_lib


def file_stem(name: str) -> str:
    """As hepdata_lib names a table's file."""
    return name.lower().replace(" ", "_")


def write_header(folder: Path, abstract: str, resources: Sequence[Resource], inspire: int | None) -> None:
    """Start the index. Submission.create_files would also put an archive into the working directory."""
    submission = library().Submission()
    for resource in resources:
        submission.add_additional_resource(resource.description, resource.file, file_type=resource.type)
    header = {
        "comment": abstract,
        "data_license": submission.get_license(),
        "additional_resources": submission.additional_resources,
    } | ({"record_ids": [{"id": inspire, "type": "inspire"}]} if inspire else {})
    (folder / INDEX).write_text(yaml.safe_dump(header, explicit_start=True), encoding="utf-8")


def write_table(
    folder: Path, table: Table, resources: Sequence[Resource], energy: float | None, units: Mapping[str, str]
) -> None:
    """Write a table's file, and add it to the index."""
    written = library().Table(table.name)
    written.description, written.location = table.description, ""
    in_gev = None if energy is None else round(energy * _GEV_PER_TEV, 6)
    if in_gev:
        written.keywords["cmenergies"] = [in_gev]
    for column in table.independent:
        written.add_variable(_variable(column, units, is_independent=True))
    for column in table.dependent:
        variable = _variable(column, units, is_independent=False)
        for name, value in column.qualifiers.items():
            variable.add_qualifier(name, value)
        if in_gev:
            variable.add_qualifier("SQRT(S)", in_gev, "GeV")
        written.add_variable(variable)
    for resource in resources:
        written.add_additional_resource(resource.description, resource.file)
    written.write_yaml(str(folder))


def _variable(column: Column, units: Mapping[str, str], *, is_independent: bool) -> Any:
    variable = library().Variable(
        str(column.name),
        is_independent=is_independent,
        is_binned=column.is_binned,
        units=units.get(column.name, column.units),
        values=list(column.values if column.is_binned else map(cell, column.values)),
        zero_uncertainties_warning=False,
    )
    variable.digits = _DIGITS
    if column.errors is not None:
        uncertainty = library().Uncertainty("total", is_symmetric=False)  # it writes equal sides as one
        uncertainty.values = [(0.0, 0.0) if is_unknown(e) or e is None else _sides(e) for e in column.errors]
        variable.add_uncertainty(uncertainty)
    return variable


def _sides(error: Any) -> tuple[float, float]:
    return error if isinstance(error, tuple) else (-error, error)


def is_unknown(error: Any) -> bool:
    """Whether an error is there but has no finite size, which HEPData cannot hold."""
    return error is not None and not np.isfinite(np.array(error, float)).all()


def write_image(folder: Path, table: str, figure: Any) -> list[Resource]:
    """Write a figure and its thumbnail. hepdata_lib would need ImageMagick for that."""
    from PIL import Image

    source = figure
    if not isinstance(figure, str | PathLike):
        with suppress(AttributeError, IndexError, TypeError):  # axes, or several
            figure = (figure if hasattr(figure, "figure") else np.ravel(figure)[0]).figure
        if not hasattr(figure, "savefig"):
            raise check.refused("its figure", source, "a matplotlib figure, its axes, or a PNG file")
        source = io.BytesIO()
        figure.savefig(source, format="png", dpi=_DOTS_PER_INCH, bbox_inches="tight")
    try:
        with Image.open(source) as opened:
            image = opened.convert("RGBA")
    except OSError:
        raise ModelError(f"cannot read {figure} as an image; give a PNG file, or the figure itself") from None
    name = f"figure_{file_stem(table)}.png"
    image.save(folder / name)
    image.thumbnail(_THUMBNAIL)
    image.save(folder / f"thumb_{name}")
    return [Resource(name, "Image file"), Resource(f"thumb_{name}", "Thumbnail image file")]


def require_valid(folder: Path) -> None:
    """Raise for what HEPData would reject. Nothing is fetched."""
    from hepdata_validator.full_submission_validator import FullSubmissionValidator

    validator = FullSubmissionValidator(autoload_remote_schemas=False)
    if not validator.validate(directory=str(folder)):
        faults = [
            f"{Path(file).name}: {each.message}".replace(f"{folder}/", "")
            for file, messages in validator.get_messages().items()
            for each in messages
        ]
        raise ModelError(f"HEPData would reject the submission ({'; '.join(faults[:3])}); correct that table")
