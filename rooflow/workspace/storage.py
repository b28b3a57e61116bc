"""Writing a workspace to a ROOT file, and reading one back."""

import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from rooflow._files import replacing
from rooflow._root import Log, owned, quiet, reading, root, writing
from rooflow._types import FilePath, RootObject
from rooflow.errors import ModelError, RooflowError, unknown
from rooflow.workspace.file_records import has_whole_index
from rooflow.workspace.fit_ranges import adopt_named_ranges
from rooflow.workspace.root_model import RootModel

FORMAT_KEY = "rooflow_format"
FORMAT_VERSION = 2

_INNER_NAME = "workspace.root"
_READ_FAULT = re.compile(r"R__unzip|(?:Error|Fatal) in <T(?:File|Key|Buffer|Directory|StreamerInfo)")


def save_workspace(model: RootModel, path: FilePath) -> None:
    """Write the workspace, and beside it the format version. An existing file survives a failure."""
    if Path(path).suffix.lower() != ".root":
        raise ModelError(f"{path}: a workspace file must end in .root; use rooflow.export for other formats")
    content = _file_content(model.workspace)
    if content is None:
        raise RooflowError(f"cannot write {path}: ROOT cannot store the workspace; is it larger than 1 GB?")
    with replacing(path) as draft:
        draft.write_bytes(content)


def _file_content(workspace: RootObject) -> bytearray | None:
    """The bytes of a ROOT file. On a disk, ROOT would record the file's path in it and hide why it failed."""
    with quiet(), root().TDirectory.TContext():
        file = root().TMemFile(_INNER_NAME, "RECREATE")
        try:
            version = root().TNamed(FORMAT_KEY, str(FORMAT_VERSION))
            if not writing(
                workspace, lambda: all(file.WriteTObject(item) > 0 for item in (workspace, version))
            ):
                return None
            file.Write()
            content = bytearray(file.GetEND())
            file.CopyTo(content, len(content))
            return content
        finally:
            file.Close()


def read_workspace(path: FilePath, name: str | None = None) -> RootObject:
    """The workspace of that name in a file, or its only one. Errors leave the file's name to the caller."""
    with opened(path) as (file, log):
        version = _version(file)
        check_classes(file)
        keys = dict(_workspace_keys(file))
        if not keys:
            kinds = sorted({key.GetClassName() for key in file.GetListOfKeys()} - {"TProcessID"})
            raise ModelError(
                f"it holds no RooWorkspace, but {', '.join(kinds[:8]) or 'nothing'}; "
                "open the datacard, XML or model file that uses it"
            )
        if name is None and len(keys) > 1:
            raise ModelError(
                f"it holds several workspaces; choose workspace= from {', '.join(map(repr, keys))}"
            )
        if name is not None and name not in keys:
            raise unknown("workspace", name, keys)
        key = keys[name or next(iter(keys))]
        workspace = owned(reading(key.GetObjlen(), key.ReadObj))
        check_read(workspace, log)
        if version == 1:
            adopt_named_ranges(workspace)
        return workspace


def check_read(workspace: RootObject, log: Log) -> None:
    """Refuse a workspace that ROOT has read only in part."""
    if not workspace or _READ_FAULT.search(log.text()):
        raise _damaged("its workspace cannot be read")


@contextmanager
def opened(path: FilePath) -> Iterator[tuple[RootObject, Log]]:
    """A ROOT file that is whole, open for reading, and what ROOT prints meanwhile."""
    try:
        if not has_whole_index(path):
            raise _damaged("it is cut short, or its index is not in order")
    except OSError as error:
        raise ModelError(f"cannot be read: {error.strerror}; check the path") from None
    with quiet() as log, root().TDirectory.TContext():
        try:
            file = root().TFile(str(Path(path).resolve()), "READ")
        except OSError:
            raise _damaged("ROOT cannot open it") from None
        try:
            if file.IsZombie() or file.TestBit(root().TFile.kRecovered) or _READ_FAULT.search(log.text()):
                raise _damaged("ROOT cannot open it")
            yield file, log
        except UnicodeDecodeError, ReferenceError:
            raise _damaged("the names in its index are garbled") from None
        finally:
            file.Close()


def _damaged(fault: str) -> ModelError:
    return ModelError(f"{fault}, so it is damaged or not a ROOT file; copy or write it again")


def _version(file: RootObject) -> int | None:
    """None for a file that rooflow did not write."""
    if not (key := file.GetKey(FORMAT_KEY)):
        return None
    stamp = owned(key.ReadObj()) if key.GetClassName() == "TNamed" else None
    if not stamp:
        raise _damaged("its format version cannot be read")
    if stamp.GetTitle() not in ("1", str(FORMAT_VERSION)):
        raise ModelError(
            f"it has rooflow's format {stamp.GetTitle()[:20]!r}, not {FORMAT_VERSION}; update rooflow"
        )
    return int(stamp.GetTitle())


def check_classes(file: RootObject, but: Container[str] = (), remedy: str = "open the datacard") -> None:
    """Refuse RooFit classes without a library. Reading them crashes, or compiles code from the file."""
    names = [
        info.GetName() for info in file.GetStreamerInfoCache() or () if info.ClassName() == "TStreamerInfo"
    ]
    classes = [root().TClass.GetClass(name, True, True) for name in names if name not in but]
    if missing := [c.GetName() for c in classes if c and not c.IsLoaded() and c.InheritsFrom("RooAbsArg")]:
        raise ModelError(
            f"it needs the C++ classes {', '.join(sorted(missing)[:12])}, which are not part of ROOT; "
            f"load their library with ROOT.gSystem.Load first or, if they are Combine's, {remedy}"
        )


def _workspace_keys(folder: RootObject, prefix: str = "") -> Iterator[tuple[str, RootObject]]:
    for name in dict.fromkeys(key.GetName() for key in folder.GetListOfKeys()):
        key = folder.GetKey(name)  # the latest cycle
        if key.GetClassName() == "RooWorkspace":
            yield prefix + name, key
        elif key.GetClassName() == "TDirectoryFile" and (inner := folder.GetDirectory(name)):
            yield from _workspace_keys(inner, f"{prefix}{name}/")
