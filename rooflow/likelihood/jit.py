"""Compiler options, the cache of compiled code, and records that compiled functions share."""

import logging
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, dataclass_transform
from zlib import crc32

from numba import njit
from numba.core import caching, config, event, types
from numba.core.runtime.nrt import rtsys
from numba.experimental import structref

_compiler: Any = njit  # numba's annotations leave out options and settings
_settings: Any = config
_CONSTANTS = ("layout.py", "tape.py")  # modules whose constants are compiled in

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _cache_folder() -> str:
    # numba watches only the file of the cached function, and would miss a change in one that it calls.
    package = Path(__file__).parents[1]
    sources = sorted([*package.glob("likelihood/*.py"), *package.glob("engines/newton/*.py")])
    texts = [text for source in sources if b"likelihood.jit" in (text := source.read_bytes())]
    digest = crc32(b"".join([*texts, *(package.joinpath("likelihood", n).read_bytes() for n in _CONSTANTS)]))
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    return str(Path(_settings.CACHE_DIR or user_cache, "rooflow", f"{digest:08x}"))


class _QuickCache(caching.FunctionCache):
    """Loads without first importing all that compiling would need, which takes longer than most jobs."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)  # type: ignore[no-untyped-call]


def _compiled(function: Function, **options: Any) -> Function:
    dispatcher = _compiler(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    folder, previous = _cache_folder(), _settings.CACHE_DIR
    _settings.CACHE_DIR = folder
    try:
        dispatcher._cache = _QuickCache(function)  # type: ignore[no-untyped-call]
    except RuntimeError:
        logging.getLogger("rooflow").debug("no folder can be written: compiling in every process")
    finally:
        _settings.CACHE_DIR = previous
    return dispatcher


def entry(function: Function) -> Function:
    """Compile a function that Python calls. Other threads run meanwhile."""
    return _compiled(function, nogil=True)


def kernel(function: Function) -> Function:
    """Compile a function that only compiled code calls. NaN and infinity keep their meaning."""
    return _compiled(function, no_cpython_wrapper=True, fastmath={"contract"})


def reduction(function: Function) -> Function:
    """Compile a kernel whose sums may be taken in any order, and so be vectorised."""
    return _compiled(function, no_cpython_wrapper=True, fastmath={"contract", "reassoc"})


@structref.register
class _RecordType(types.StructRef):
    def preprocess_fields(self, fields: Any) -> Any:
        return tuple((name, types.unliteral(kind)) for name, kind in fields)


structref.define_boxing(_RecordType, structref.StructRefProxy)


@dataclass_transform()
def record(cls: type[Any]) -> type[Any]:
    """Make an annotated class a mutable record that compiled code builds and passes by reference."""
    structref.define_constructor(cls, _RecordType, list(cls.__annotations__))
    return cls


class _Announcer(event.Listener):
    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("rooflow."):
            self.announced = True
            logging.getLogger("rooflow").warning(
                "rooflow is compiling its solver; later runs reuse the result"
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
