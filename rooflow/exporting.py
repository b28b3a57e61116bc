"""Writing a model to a file that has been shown to hold the same likelihood."""

import warnings
from pathlib import Path

from rooflow._arguments import file_path, flag
from rooflow._files import replacing
from rooflow._threads import ignoring
from rooflow._types import FilePath
from rooflow.engines.same_model import require_same
from rooflow.engines.selection import check_model
from rooflow.errors import ModelError, RooflowError, RooflowWarning, naming
from rooflow.formats.registry import Format, writer_for
from rooflow.loading import load
from rooflow.model import Model
from rooflow.results.written import Export
from rooflow.runners.asymptotic import Asymptotic


def export(model: Model, path: FilePath, format: str | None = None, *, exact: bool = True) -> Export:
    """Write a model as a ROOT workspace, as a ROOT macro, as pyhf JSON or as HS3 JSON.

    The file is read back and compared with the model before it is put in place. What the format
    cannot represent exactly raises `ModelError`, and an existing file is then left as it was.
    A macro is run for this in a scratch folder.

    Parameters
    ----------
    model
        The model to write.
    path
        The file, in an existing folder.
    format
        Its name, such as ``"root"``, ``"macro"``, ``"pyhf"`` or ``"hs3"``. By default from the ending:
        ``.root``, ``.C``, ``.json`` (pyhf), ``.hs3.json`` or ``.hs3``.
    exact
        If False, a model that pyhf cannot say exactly is written as the nearest one that it can, with a
        `RooflowWarning`. The other formats are always exact.

    Returns
    -------
    Export
        Its ``changes`` say how the file differs from the model, and its ``shifts`` how far that moves
        the observed and the expected limit.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from rooflow import Channel, templates
    >>> model = templates({"sr": Channel([12], signal=[3], backgrounds={"top": [10]})})
    >>> with TemporaryDirectory() as folder:
    ...     written = export(model, f"{folder}/model.json")
    >>> written.format, written.exact
    ('pyhf', True)
    """
    check_model(model)
    file, exact = Path(file_path("the path", path)), flag("exact", exact)
    with naming(path):
        kind = writer_for(file, format)
    with replacing(path) as draft:
        try:
            result = write_checked(model, draft, kind, exact=exact)
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from None
        if not kind.read:
            warnings.warn(f"{path} is not checked: rooflow cannot read it back", RooflowWarning, 2)
    if not result.exact:
        warnings.warn(f"{path} holds the nearest pyhf model: {result.summary()}", RooflowWarning, 2)
    return result


def write_checked(model: Model, draft: Path, kind: Format, *, exact: bool) -> Export:
    """Write a scratch file as `export` does, without a warning. An error does not name the file."""
    try:
        _write_same(model, draft, kind)
    except ModelError as error:
        remedy = "model.save writes it unchecked" if kind.name == "root" else "a .root file holds any model"
        if kind.name == "pyhf" and model.spec:
            try:
                changes = _write_nearest(model, draft, kind)
            except ModelError as remaining:
                if not exact:
                    raise ModelError(
                        f"cannot be written as pyhf, even nearly: {remaining}; {remedy}"
                    ) from None
            else:
                if not exact:
                    return _compared(model, load(draft), changes)
                remedy += ", and exact=False or --inexact writes the nearest that pyhf has"
        raise ModelError(f"cannot be written exactly as {kind.name}: {error}; {remedy}") from None
    return Export(format=kind.name, method="export", engine="none")


def _write_same(model: Model, draft: Path, kind: Format) -> None:
    assert kind.write
    _require_fitted(model, kind)
    if kind.name != "root" and not model.spec:
        _require_open(model, holds_windows=kind.holds_blind_channels)
    made = draft
    try:
        images = kind.write(model, draft)
        if kind.read:
            made = kind.run(draft) if kind.run else draft
            require_same(model, load(made, compile_macros=True), images)
    except ModelError as error:
        reason = str(error).replace(f"{made}: ", "on reading it back, ")
        raise ModelError(reason.removesuffix("; correct the file")) from None


def _write_nearest(model: Model, draft: Path, kind: Format) -> tuple[str, ...]:
    from rooflow.formats.pyhf.nearest import nearest

    _require_fitted(model, kind)
    spec, changes = nearest(model.require_spec())
    _write_same(Model(spec) if changes else model, draft, kind)
    return changes


def _compared(model: Model, written: Model, changes: tuple[str, ...]) -> Export:
    try:
        with ignoring(RooflowWarning):  # each is among its limit's notes
            ours, theirs = (Asymptotic(each).upper_limit() for each in (model, written))
    except RooflowError as error:
        note = f"the effect on the limit is not known: {error}"
        return Export(format="pyhf", changes=changes, notes=(note,), method="export", engine="none")
    return Export(
        format="pyhf",
        changes=changes,
        model_limit=ours,
        file_limit=theirs,
        method="export",
        engine=ours.engine,
    )


def _require_fitted(model: Model, kind: Format) -> None:
    """Refuse channels whose data a reader of the file would fit, though the model does not."""
    if not kind.holds_blind_channels and (blind := model.blind_channels):
        raise ModelError(f"channel {blind[0]!r} is blind and would pass for empty (mask it, or give it data)")
    if kind.name != "root" and (unfitted := model.validation_channels):
        raise ModelError(f"channel {unfitted[0]!r} is for validation, and would be fitted (mask it)")


def _require_open(model: Model, *, holds_windows: bool) -> None:
    from rooflow.workspace.edits.fit_range import windowed
    from rooflow.workspace.hiding import hidden_names

    if hidden := hidden_names(model.root_model):
        raise ModelError(f"{hidden[0]!r} is hidden, and would be shown as it is (reveal it)")
    if not holds_windows and windowed(model.root_model) is not None:
        raise ModelError("its blind window would pass for empty")
