"""A HEPData submission from results and their likelihoods."""

import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rooflow import _arguments as check
from rooflow._types import FilePath
from rooflow.engines.selection import check_model
from rooflow.errors import ModelError, RooflowWarning, first_few, naming
from rooflow.model import Model
from rooflow.publishing import records
from rooflow.publishing.folder import INDEX, install, pack, require_replaceable, seal
from rooflow.publishing.likelihoods import Likelihoods
from rooflow.publishing.tables import LONGEST_NAME, Table, tables_of
from rooflow.results import Grid, Result
from rooflow.results.written import Submission

_NOT_FOR_A_FILE = re.compile(r'[/\\:*?"<>|\x00-\x1f]|^[. ]')
_HIGHEST_ENERGY = 200  # TeV; a larger number is meant in GeV


def hepdata(
    folder: FilePath,
    results: Mapping[str, Any],
    *,
    model: Model | None = None,
    exact: bool = True,
    patchsets: bool | None = None,
    abstract: str = "",
    descriptions: Mapping[str, str] | None = None,
    figures: Mapping[str, Any] | None = None,
    units: Mapping[str, str] | None = None,
    energy: float | None = None,
    inspire: int | None = None,
    archive: FilePath | None = None,
) -> Submission:
    """Write results and their likelihoods as a HEPData submission. It needs the extra ``hepdata``.

    The files pass HEPData's validator before any is put in place. What was changed or left out is said in
    a `RooflowWarning`.

    Parameters
    ----------
    folder
        The folder to write into, which is made if need be. An earlier submission of rooflow's is replaced,
        unless it has been edited. No other file is touched.
    results
        A mapping from the name of each table to a result or a pandas frame. `Yields` also give a table for
        each region with several bins, and a `Fit` one of its correlations. A frame's independent variable
        is its index, or its first column if the index only counts rows.
    model
        The model to publish. It goes in as ``likelihood.json``, in pyhf's format, without its validation
        channels. A blind model is refused.
    exact
        If False, likelihoods that pyhf cannot say exactly are written as the nearest, as in `export`.
    patchsets
        Whether each grid's models go in, as a background-only workspace and a pyhf patchset.
        By default they do if there is a ``model``.
    abstract
        The text that heads the record.
    descriptions
        Captions, by the name of their table.
    figures
        Images, by the name of their table. Each is a matplotlib figure, its axes, or a PNG file.
    units
        Units, by the name of their column, such as a grid's coordinate.
    energy
        The centre-of-mass energy in TeV.
    inspire
        The number of the paper's INSPIRE record.
    archive
        A ``.tar.gz`` file to write as well, for uploading. It holds the submission alone.

    Returns
    -------
    Submission
        The tables and files, how far each likelihood is from its model, and all notes.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from rooflow import Asymptotic, on_off
    >>> limit = Asymptotic(on_off(on=57, off=447, tau=10)).upper_limit()
    >>> with TemporaryDirectory() as folder:  # doctest: +SKIP
    ...     hepdata(folder, {"Limit": limit}, abstract="A search in one bin.", energy=13.6).tables
    ('Limit',)
    """
    target = Path(check.file_path("the folder", folder))
    if not isinstance(results, Mapping) or not results:
        raise check.refused("results", results, "a mapping of tables' names to results, with at least one")
    if model is not None:
        check_model(model)
    exact, abstract = check.flag("exact", exact), check.text("abstract", abstract)
    patchsets = model is not None if patchsets is None else check.flag("patchsets", patchsets)
    if energy is not None and (energy := check.positive_number("energy", energy)) > _HIGHEST_ENERGY:
        raise check.refused("energy", energy, "it in TeV")
    inspire = None if inspire is None else check.whole_number("inspire", inspire, 1, 9_999_999)
    if archive is not None and not str(check.file_path("archive", archive)).endswith(".tar.gz"):
        raise check.refused("archive", archive, "a path that ends in .tar.gz")
    if archive is not None:
        require_replaceable(Path(archive))
    tables = _tables(results)
    names = [table.name for table in tables]
    columns = dict.fromkeys(c.name for table in tables for c in (*table.independent, *table.dependent))
    descriptions = _texts("descriptions", descriptions, "table", names)
    figures, units = _keyed("figures", figures, "table", names), _texts("units", units, "column", columns)
    records.library()

    with TemporaryDirectory() as scratch:
        draft = Path(scratch)
        likelihoods = Likelihoods(draft, exact=exact, inspire=inspire)
        likelihood, patches = None if model is None else likelihoods.add_model(model), {}
        for name, result in results.items():
            if patchsets and isinstance(result, Grid):
                with naming(f"table {name!r}"):
                    patches[name] = likelihoods.add_grid(name, result)
        records.write_header(draft, abstract, likelihoods.resources, inspire)
        for table in tables:
            with naming(f"table {table.name!r}"):
                images = (
                    records.write_image(draft, table.name, figures[table.name])
                    if table.name in figures
                    else []
                )
            described = replace(
                table, description=descriptions.get(table.name, table.description) + table.caveat
            )
            records.write_table(draft, described, images, energy, units)
        seal(draft)
        records.require_valid(draft)
        others = install(draft, target)
        if archive is not None:
            pack(draft, archive)
        files = tuple(sorted(file.name for file in draft.iterdir()))

    notes = [
        *likelihoods.notes,
        *(f"in {table.name!r}, {note}" for table in tables for note in _notes(table)),
    ]
    if others and archive is None:
        notes.append(f"HEPData takes no other files, such as {first_few(others)}; archive= packs it without")
    if notes := list(dict.fromkeys(notes)):
        warnings.warn(f"{folder}: {'; '.join(notes)}", RooflowWarning, 2)
    own = (f"in {n!r}, {note}" for n, r in results.items() if isinstance(r, Result) for note in r.notes)
    return Submission(
        tables=tuple(names),
        files=files,
        likelihood=likelihood,
        patches=patches,
        notes=(*notes, *own),
        method="hepdata",
        engine="none",
    )


def _tables(results: Mapping[str, Any]) -> list[Table]:
    tables, owners = [], {Path(INDEX).stem: "the index"}
    for name, result in results.items():
        if len(check.name("the name of a table", name)) > LONGEST_NAME or _NOT_FOR_A_FILE.search(name):
            wanted = (
                f"at most {LONGEST_NAME} characters that can name a file, and the rest as its description"
            )
            raise check.refused("the name of a table", name, wanted)
        with naming(f"table {name!r}"):
            tables += tables_of(str(name), result)
    for table in tables:
        if (stem := records.file_stem(table.name)) in owners:
            raise ModelError(f"the table {table.name!r} would have the file of {owners[stem]}; rename it")
        owners[stem] = f"the table {table.name!r}"
    return tables


def _notes(table: Table) -> list[str]:
    unknown = [c.name for c in table.dependent if any(map(records.is_unknown, c.errors or ()))]
    return [*table.notes, *[f"errors of {first_few(unknown)} are not finite, and left out"] * bool(unknown)]


def _keyed(what: str, given: Any, kind: str, known: Collection[str]) -> dict[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise check.refused(what, given, f"a mapping by the name of a {kind}")
    with naming(what):
        return {check.choice(kind, key, known): value for key, value in (given or {}).items()}


def _texts(what: str, given: Any, kind: str, known: Collection[str]) -> dict[str, str]:
    return {k: check.text(f"{k!r} in {what}", text) for k, text in _keyed(what, given, kind, known).items()}
