"""Putting the report together."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rooflow._files import replacing
from rooflow._types import FilePath
from rooflow.engines.selection import EngineName, select_engine
from rooflow.errors import ModelError, RooflowError, RooflowWarning
from rooflow.model import Model
from rooflow.report import page
from rooflow.report.provenance import provenance
from rooflow.report.sections import Sections
from rooflow.runners.base import check_level
from rooflow.runners.toys import whole_number
from rooflow.runners.workers import Workers


def write_report(
    model: Model,
    path: FilePath,
    *,
    title: str = "Model",
    inputs: Sequence[FilePath] = (),
    command: str | None = None,
    cl: float = 0.95,
    toys: int | None = None,
    seed: int = 0,
    poi: str | None = None,
    engine: EngineName = "auto",
    workers: int | None = None,
    executor: Any = None,
) -> None:
    """Write an HTML page that needs no other file. A section that has no answer says why.

    Parameters
    ----------
    inputs, command
        The files whose digests the page gives, and the command that reruns it.
    toys
        For each hypothesis in the check of the asymptotic formulas. By default 4000 for binned models
        of up to 30 floating parameters, and otherwise none.
    """
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ModelError(f"{path}: not the name of a page; end it in .html")
    # A wrong argument is an error, and not a reason that every section would give.
    fitter = select_engine(model, engine)[0]
    if poi is not None:
        fitter.position(poi)
    Workers(workers, executor)
    toys = None if toys is None else toys and whole_number("toys", toys, 10, 10**9)
    cl, seed = check_level(cl), whole_number("seed", seed, 0, 2**63)
    sections = Sections(
        model, cl, toys, seed, {"engine": engine}, {"poi": poi}, {"workers": workers, "executor": executor}
    )
    call = f"rooflow.write_report(model, path, {cl=}, {toys=}, {seed=}, {poi=}, {engine=})"
    with replacing(path) as draft, warnings.catch_warnings():
        warnings.simplefilter("ignore", RooflowWarning)  # each is also a note on the page
        written = {}
        for heading, blocks in sections.in_order().items():
            written[heading] = parts = list[str]()
            try:
                for block in blocks():
                    parts.append(block)  # what came before a failure is kept
            except RooflowError as error:
                parts.append(page.no_answer(str(error)))
        written["Rerun"] = provenance(model, command or call, inputs, seed)
        draft.write_text(
            page.document(title, sections.summary(), written), encoding="utf-8", errors="replace"
        )
