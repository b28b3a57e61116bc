"""Putting the report together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rooflow import _arguments as check
from rooflow._files import replacing
from rooflow._threads import ignoring
from rooflow._types import FilePath
from rooflow.engines.selection import EngineName, select_engine
from rooflow.errors import ModelError, RooflowError, RooflowWarning
from rooflow.model import Model
from rooflow.report import page
from rooflow.report.provenance import file_digests, provenance
from rooflow.report.sections import Sections
from rooflow.runners.base import check_level
from rooflow.runners.toy_scheduler import check_seed, optional_toys
from rooflow.runners.workers import Workers


def write_report(
    model: Model,
    path: FilePath,
    *,
    title: str = "Model",
    inputs: FilePath | Sequence[FilePath] = (),
    command: str | None = None,
    cl: float = 0.95,
    toys: int | None = None,
    seed: int = 0,
    poi: str | None = None,
    engine: EngineName = "auto",
    cross_check: bool = False,
    workers: int | None = None,
    executor: Any = None,
) -> None:
    """Write a report on a model, as an HTML page that needs no other file.

    A section that has no answer says why, and does not stop the others.

    Parameters
    ----------
    model
        The model to report on.
    path
        The ``.html`` file to write.
    title
        The page's heading.
    inputs
        The files that the model came from, whose checksums the page lists. Of an absolute path, the page
        shows only the file's name.
    command
        The command that the page gives for making it again. By default it gives this call.
    cl
        The confidence level of the limit.
    toys
        The number of toys for each hypothesis in the check of the asymptotic formulas. The default is 4000
        for binned models of up to 30 floating parameters, and otherwise none.
    seed
        The seed of the toys. The same seed gives the same toys.
    poi
        The parameter to test. By default each POI is tested in turn.
    engine
        The engine that makes the fits: ``"newton"``, ``"roostats"``, or ``"auto"`` to choose for the model.
    cross_check
        Whether to add the RooStats calculators' answers beside Newton's, as `compare_methods` gives them.
        Their toys are slow, so without ``toys`` only small binned models get any.
    workers, executor
        How many cores, or which executor, share the fits.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from rooflow import on_off
    >>> model = on_off(on=57, off=447, tau=10)
    >>> with TemporaryDirectory() as folder:  # doctest: +SKIP
    ...     write_report(model, f"{folder}/report.html", title="On/off search", toys=500, workers=1)
    """
    if Path(check.file_path("path", path)).suffix.lower() not in (".html", ".htm"):
        raise ModelError(f"{path}: not the name of a page; end it in .html")
    # A wrong argument is an error, and not a reason that every section would give.
    fitter = select_engine(model, engine)[0]
    if poi is not None:
        fitter.position(check.name("poi", poi))
    Workers(workers, executor)
    toys, cl, seed = optional_toys(toys), check_level(cl), check_seed(seed)
    title, digests = check.text("title", title), file_digests(inputs)
    command = None if command is None else check.text("command", command)
    sections = Sections(
        model,
        cl,
        toys,
        seed,
        {"engine": engine},
        {"poi": poi},
        {"workers": workers, "executor": executor},
        check.flag("cross_check", cross_check),
    )
    call = f"rooflow.write_report(model, path, {cl=}, {toys=}, {seed=}, {poi=}, {engine=}, {cross_check=})"
    with replacing(path) as draft, ignoring(RooflowWarning):  # each is also a note on the page
        written = {}
        for heading, blocks in sections.in_order().items():
            written[heading] = parts = list[str]()
            try:
                for block in blocks():
                    parts.append(block)  # what came before a failure is kept
            except RooflowError as error:
                parts.append(page.no_answer(str(error)))
        written["Rerun"] = provenance(model, command or call, digests, seed)
        draft.write_text(
            page.document(title, sections.summary(), written), encoding="utf-8", errors="replace"
        )
