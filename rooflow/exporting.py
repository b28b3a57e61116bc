"""Writing a model to a file that has been shown to hold the same likelihood."""

import warnings
from pathlib import Path

from rooflow._arguments import file_path
from rooflow._files import replacing
from rooflow._types import FilePath
from rooflow.engines.same_model import require_same
from rooflow.engines.selection import check_model
from rooflow.errors import ModelError, RooflowWarning, naming
from rooflow.formats.registry import writer_for
from rooflow.loading import load
from rooflow.model import Model


def export(model: Model, path: FilePath, format: str | None = None) -> None:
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
    """
    check_model(model)
    file = Path(file_path("the path", path))
    with naming(path):
        kind = writer_for(file, format)
    assert kind.write
    with replacing(path) as draft:
        made = draft
        try:
            if not kind.holds_blind_channels and (blind := model.blind_channels):
                raise ModelError(
                    f"channel {blind[0]!r} is blind and would pass for empty (mask it, or give it data)"
                )
            if kind.name != "root" and (unfitted := model.validation_channels):
                raise ModelError(f"channel {unfitted[0]!r} is for validation, and would be fitted (mask it)")
            if kind.name != "root" and not model.spec:
                _require_open(model, holds_windows=kind.holds_blind_channels)
            images = kind.write(model, draft)
            if kind.read:
                made = kind.run(draft) if kind.run else draft
                require_same(model, load(made, compile_macros=True), images)
            else:
                warnings.warn(f"{path} is not checked: rooflow cannot read it back", RooflowWarning, 2)
        except ModelError as error:
            reason = (
                str(error).replace(f"{made}: ", "on reading it back, ").removesuffix("; correct the file")
            )
            remedy = (
                "model.save writes it unchecked" if kind.name == "root" else "a .root file holds any model"
            )
            raise ModelError(
                f"{path}: cannot be written exactly as {kind.name}: {reason}; {remedy}"
            ) from None


def _require_open(model: Model, *, holds_windows: bool) -> None:
    from rooflow.workspace.edits.fit_range import windowed
    from rooflow.workspace.hiding import hidden_names

    if hidden := hidden_names(model.root_model):
        raise ModelError(f"{hidden[0]!r} is hidden, and would be shown as it is (reveal it)")
    if not holds_windows and windowed(model.root_model) is not None:
        raise ModelError("its blind window would pass for empty")
