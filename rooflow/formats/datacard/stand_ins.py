"""Reads a workspace that holds classes of Combine, without Combine.

ROOT crashes on a class that it lacks, and declaring one under Combine's name would clash with
Combine's library. So the stored bytes are given the name of a stand-in before ROOT reads them.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from rooflow._root import declare, owned, reading, root
from rooflow._types import RootObject
from rooflow.errors import ModelError
from rooflow.formats.datacard.stock_nodes import CLASSES, CombineClass, put_stock_nodes
from rooflow.workspace.storage import check_classes, check_read, opened

_NEW_CLASS = b"\xff\xff\xff\xff%s\0"  # how the bytes name a class where they first use it

_stand_ins: dict[tuple[str, int], str] = {}


def read_shapes(path: Path, content: bytes, key_size: int) -> RootObject:
    """The workspace in a record of a file, with stock nodes in place of those of Combine's classes."""
    with opened(path) as (file, log):
        layouts = owned(file.GetStreamerInfoList())
        _check_multi_pdf(layouts or ())
        foreign = {each.GetName(): (each, kind) for each in layouts or () if (kind := _class_of(each))}
        check_classes(file, but=foreign, remedy="build the workspace from ROOT's own")
        names = {name: _stand_in(*found) for name, found in foreign.items()}
        # Objects refer to each other by their places, which count from the start of the key.
        workspace = _read_renamed(file, bytearray(key_size) + content, key_size, names)
        check_read(workspace, log)
        put_stock_nodes(workspace, {names[name]: kind for name, (_, kind) in foreign.items()})
        return workspace


def _check_multi_pdf(layouts: Iterable[RootObject]) -> None:
    """ROOT has taken this class over from Combine, and crashes on any other version of it."""
    for layout in (each for each in layouts if each.GetName() == "RooMultiPdf"):
        members = root().TClass.GetClass("RooMultiPdf").GetListOfDataMembers()
        own = [
            each.GetName()
            for each in members
            if each.IsPersistent() and not each.Property() & root().kIsStatic
        ]
        stored = [each.GetName() for each in layout.GetElements() if not each.IsBase()]
        if stored != own:
            raise ModelError(
                f"its RooMultiPdf has the members {', '.join(stored):.200}, but ROOT's has {', '.join(own)}; "
                "write the workspace again with ROOT's class"
            )


def _class_of(layout: RootObject) -> CombineClass | None:
    """A class is known by its base and its arguments too, since these names have had several meanings."""
    if layout.ClassName() != "TStreamerInfo" or not (
        kinds := CLASSES.get(layout.GetName().partition("<")[0])
    ):
        return None
    read = {each.GetName() for each in layout.GetElements() if each.IsBase() or "Proxy" in each.GetTypeName()}
    return next((kind for kind in kinds if read == set(kind.members.split())), None)


@cache
def _declare() -> None:
    declare(Path(__file__).with_name("stand_ins.h"))


def _stand_in(layout: RootObject, kind: CombineClass) -> str:
    """The name of a class that ROOT reads in this layout."""
    name, key = str(layout.GetName()), (str(layout.GetName()), layout.GetCheckSum())
    if key not in _stand_ins:
        _declare()
        digits = len(name) - len("RfPdf<>")
        number = 10 ** (digits - 1) + sum(len(other) == len(name) for other, _ in _stand_ins)
        made = f"{kind.stand_in}<{number}>"
        if len(made) != len(name) or not root().TClass.GetClass(made):
            raise ModelError(f"this process cannot read a further version of {name}; use another process")
        renamed = layout.Clone(made)
        root().SetOwnership(renamed, False)  # the class keeps it
        renamed.BuildCheck()
        _stand_ins[key] = made
    return _stand_ins[key]


def _read_renamed(file: RootObject, content: bytearray, start: int, names: Mapping[str, str]) -> RootObject:
    for old, new in names.items():
        content = content.replace(_NEW_CLASS % old.encode(), _NEW_CLASS % new.encode())
    buffer = root().TBufferFile(root().TBuffer.kRead, len(content), content, False)
    buffer.SetParent(file)
    buffer.SetBufferOffset(start)
    workspace = root().RooWorkspace()
    buffer.MapObject(workspace)
    reading(len(content), lambda: workspace.Streamer(buffer))
    return workspace
