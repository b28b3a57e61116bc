"""Writing a workspace to a ROOT file."""

from pathlib import Path

from rooflow._files import replacing
from rooflow._root import quiet, root
from rooflow._types import FilePath
from rooflow.errors import ModelError, RooflowError
from rooflow.workspace.root_model import RootModel

FORMAT_KEY = "rooflow_format"
FORMAT_VERSION = 1


def save_workspace(model: RootModel, path: FilePath) -> None:
    """Write the workspace, and beside it the format version. An existing file survives a failure."""
    if Path(path).suffix.lower() != ".root":
        raise ModelError(f"{path}: a workspace file must end in .root; use rooflow.export for other formats")
    with replacing(path) as draft, quiet(), root().TDirectory.TContext():
        file = root().TFile(str(draft), "RECREATE")
        version = root().TNamed(FORMAT_KEY, str(FORMAT_VERSION))
        written = not file.IsZombie() and all(
            file.WriteTObject(item) > 0 for item in (model.workspace, version)
        )
        file.Close()
        if not written or file.TestBit(root().TFile.kWriteError):
            raise RooflowError(f"cannot write {path}; check that the disk has room")
