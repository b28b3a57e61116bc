"""The one place that imports ROOT, and the guards that every use of it needs."""

import ctypes
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from tempfile import TemporaryFile
from typing import IO, Any

from rooflow._types import RootObject
from rooflow.errors import RooflowError

LABEL_ATTRIBUTE = "rooflow.label"


@cache
def root() -> RootObject:
    """Import ROOT on first use."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"\s*This distribution of ROOT is in alpha stage")
            import ROOT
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


@contextmanager
def lent(thing: RootObject) -> Iterator[None]:
    """Keep Python's ownership, which PyROOT gives up whenever an object is passed by pointer."""
    is_owned = thing.__python_owns__
    try:
        yield
    finally:
        thing.__python_owns__ = is_owned


@cache
def tie_parts_to_workspaces() -> None:
    """Make what is taken from a workspace keep it alive, where PyROOT would leave it dangling."""

    # cppyy's own lifelines cannot be switched on for a method that has been called before.
    def tying(method: Any) -> Any:
        def tied(workspace: RootObject, *arguments: Any, **options: Any) -> RootObject:
            part = method(workspace, *arguments, **options)
            part.keeps_alive = workspace
            return part

        tied.__doc__ = method.__doc__
        return tied

    kind = root().RooWorkspace
    for name in ("arg", "cat", "data", "factory", "function", "obj", "pdf", "var", "allVars", "set"):
        setattr(kind, name, tying(getattr(kind, name)))


class Log:
    """What ROOT has printed inside a `quiet` block. It is often the only sign of a fault."""

    def __init__(self, sink: IO[bytes]) -> None:
        self._sink = sink

    def text(self) -> str:
        """Everything printed so far. Call it inside the block."""
        _flush()
        descriptor = self._sink.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    _libc().fflush(None)


@contextmanager
def quiet() -> Iterator[Log]:
    """Capture all that ROOT prints, at the descriptors, since much of it bypasses RooMsgService."""
    root()
    _flush()
    with TemporaryFile() as sink:
        saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
        try:
            for descriptor in saved:
                os.dup2(sink.fileno(), descriptor)
            yield Log(sink)
        finally:
            _flush()
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)
                os.close(original)
