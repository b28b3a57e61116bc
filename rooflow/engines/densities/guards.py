"""Keeps ROOT's objects alive for as long as they are needed, and its global state as it was."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from rooflow._root import node_list, quiet, root
from rooflow._types import RootObject

_retired: list[object] = []


class Keeper:
    """Owns ROOT objects and deletes the newest first, which Python's collector would not promise.

    Call it with an object to hand that over. As a context manager it deletes them at the end.
    """

    def __init__(self) -> None:
        self._objects: list[RootObject] = []
        self._finalizer = weakref.finalize(self, _delete, self._objects)
        self._finalizer.atexit = False  # ROOT may be gone by then

    def __call__(self, created: RootObject) -> RootObject:
        if created is not None and root().addressof(created):
            root().SetOwnership(created, False)
            self._objects.append(created)
        return created

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._finalizer()

    def node(self, class_name: str, name: str, *arguments: object) -> RootObject:
        """Make a RooFit node whose name clashes with no other. Lists hold nodes."""
        unique = f"rooflow_{name}_{id(self):x}_{len(self._objects)}"
        converted = [node_list(each) if isinstance(each, list) else each for each in arguments]
        return self(getattr(root(), class_name)(unique, unique, *converted))


def _delete(objects: list[RootObject]) -> None:
    while objects:
        last = objects.pop()
        root().SetOwnership(last, True)
        last.__destruct__()


class Guard:
    """Keeps what a Python function raises while C++ calls it, since that must not unwind the C++."""

    def __init__(self) -> None:
        self._raised: list[BaseException] = []

    def guarded(self, function: Callable[..., Any], meanwhile: object) -> Callable[..., Any]:
        """The function, which gives ``meanwhile`` from a failure until `reraise`."""
        raised = self._raised

        def call(*arguments: Any) -> Any:
            try:
                return meanwhile if raised else function(*arguments)
            except BaseException as error:
                raised.append(error)
                return meanwhile

        return call

    def reraise(self) -> None:
        if self._raised:
            raise self._raised.pop()


def outlive(calculator: RootObject, *needed: object) -> RootObject:
    """Keep what a calculator points to until after its destructor has run."""
    _retired.clear()
    weakref.finalize(calculator, _retired.append, needed).atexit = False
    return calculator


@contextmanager
def session() -> Iterator[None]:
    """Work in silence. Evaluation errors show as values that are not finite, and are not logged."""
    reals = root().RooAbsReal
    with quiet(), np.errstate(all="ignore"):
        mode = reals.evalErrorLoggingMode()
        reals.setEvalErrorLoggingMode(reals.Ignore)
        try:
            yield
        finally:
            reals.setEvalErrorLoggingMode(reals.CollectErrors)
            reals.clearEvalErrorLog()
            reals.setEvalErrorLoggingMode(mode)
