"""The one place that imports ROOT, and the guards that every use of it needs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from rooflow._threads import PROCESS_LOCK, ignoring, with_stack
from rooflow._types import RootObject
from rooflow.errors import ModelError, RooflowError

LABEL_ATTRIBUTE = "rooflow.label"

_STACK_PER_NODE, _STACK_PER_BYTE = 4000, 8


@cache
def root() -> RootObject:
    """Import ROOT on first use."""
    try:
        with PROCESS_LOCK, ignoring(Warning, r"\s*This distribution of ROOT is in alpha stage"):
            import ROOT

            _ = ROOT.RooWorkspace  # the first look-up ends ROOT's set-up, which two threads must not share
    except ImportError as error:
        raise RooflowError(
            "this needs ROOT, which cannot be imported; install it with "
            "`conda install -c conda-forge root` or, outside conda, `pip install --pre root`"
        ) from error
    return ROOT


def owned(created: RootObject) -> RootObject:
    """Let Python delete an object that ROOT allocated for its caller."""
    if created:
        root().SetOwnership(created, True)
    return created


def label(node: RootObject) -> str:
    """The user's name for a node."""
    return str(node.getStringAttribute(LABEL_ATTRIBUTE) or node.GetName())


def node_list(nodes: Iterable[RootObject]) -> RootObject:
    """A RooArgList that does not own its members."""
    made = root().RooArgList()
    for node in nodes:
        made.add(node)
    return made


def as_set(nodes: Iterable[RootObject]) -> RootObject:
    """A RooArgSet that does not own its members."""
    return root().RooArgSet(node_list(nodes))


def writing[Answer](workspace: RootObject, work: Callable[[], Answer]) -> Answer:
    """Stream a workspace. ROOT goes from each node into its neighbours, and so as deep as there are nodes."""
    return with_stack(_STACK_PER_NODE * len(workspace.components()), work)


def reading[Answer](size: int, work: Callable[[], Answer]) -> Answer:
    """As `writing`, from so many uncompressed bytes."""
    return with_stack(_STACK_PER_BYTE * size, work)


def data_member(thing: RootObject, name: str, kind: Any) -> Any:
    """A member that ROOT has no accessor for, as an instance of the `ctypes` type ``kind``."""
    offset = thing.IsA().GetDataMemberOffset(name)
    if offset <= 0:
        raise ModelError(f"this version of ROOT does not tell the settings of a {thing.ClassName()}")
    return kind.from_address(root().addressof(thing) + offset)


@contextmanager
def keeping_ownership(thing: RootObject) -> Iterator[None]:
    """Keep Python's ownership, which PyROOT gives up whenever an object is passed by pointer."""
    is_owned = thing.__python_owns__
    try:
        yield
    finally:
        thing.__python_owns__ = is_owned


def declare(header: Path) -> None:
    """Compile one of the package's own C++ files."""
    if not root().gInterpreter.Declare(header.read_text(encoding="utf-8")):
        raise RooflowError("ROOT's interpreter cannot compile C++; check that ROOT's environment is active")


@cache
def _capture() -> RootObject:
    declare(Path(__file__).with_name("_capture.h"))
    return root().rooflow_capture


class Log:
    """What ROOT has printed inside a `quiet` block. It is often the only sign of a fault."""

    def __init__(self, start: int) -> None:
        self._start = start

    def text(self) -> str:
        """Everything printed so far. Call it inside the block."""
        printed = bytearray(_capture().length() - self._start)
        if printed:
            _capture().copy(self._start, len(printed), printed)
        return printed.decode(errors="replace")


@contextmanager
def quiet() -> Iterator[Log]:
    """Have ROOT to this thread alone, and capture all that it prints, much of it past RooMsgService."""
    with PROCESS_LOCK:
        capture = _capture()
        try:
            yield Log(capture.begin())
        finally:
            capture.end()
