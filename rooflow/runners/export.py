"""Writing a model to a file that has been shown to hold the same likelihood."""

from rooflow._files import replacing
from rooflow._types import FilePath
from rooflow.engines.comparison import require_same
from rooflow.errors import ModelError
from rooflow.formats.exporting import Format, format_of, write
from rooflow.formats.loading import load
from rooflow.model import Model


def export(model: Model, path: FilePath, format: Format | None = None) -> None:
    """Write a model as a ROOT workspace, as pyhf JSON or as HS3 JSON.

    The file is read back and compared with the model before it is put in place. What the format
    cannot represent exactly raises `ModelError`, and an existing file is then left as it was.

    Parameters
    ----------
    model
        The model to write.
    path
        The file, in an existing folder.
    format
        By default from the ending: ``.root``, ``.json`` (pyhf), ``.hs3.json`` or ``.hs3``.
    """
    if not isinstance(model, Model):
        raise ModelError(f"expected a Model but got {type(model).__name__}; call export(model, path)")
    kind = format_of(path, format)
    with replacing(path) as draft:
        try:
            images = write(model, draft, kind)
            if kind == "root":
                from rooflow.workspace.macros import require_compiled

                require_compiled(model.root_model.workspace)  # so reading it back runs nothing new
            require_same(model, load(draft, compile_macros=True), images)
        except ModelError as error:
            reason = (
                str(error).replace(f"{draft}: ", "on reading it back, ").removesuffix("; correct the file")
            )
            remedy = "model.save writes it unchecked" if kind == "root" else "a .root file holds any model"
            raise ModelError(f"{path}: cannot be written exactly as {kind}: {reason}; {remedy}") from None
