"""Compiler options, the cache of compiled code, and records that compiled functions share."""

import logging
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, dataclass_transform
from zlib import crc32

from numba import njit
from numba.core import caching as numba_caching
from numba.core import config, serialize, types
from numba.core.runtime.nrt import rtsys
from numba.experimental import structref

_compiler: Any = njit  # numba's annotations leave out options and settings
_settings: Any = config
caching: Any = numba_caching
_CONSTANTS = ("layout.py", "tape.py")  # modules whose constants are compiled in


@cache
def _cache_folder() -> str:
    # numba watches only the file of the cached function, and would miss a change in one that it calls.
    package = Path(__file__).parents[1]
    sources = sorted([*package.glob("likelihood/*.py"), *package.glob("engines/newton/*.py")])
    texts = [text for source in sources if b"likelihood.jit" in (text := source.read_bytes())]
    digest = crc32(b"".join([*texts, *(package.joinpath("likelihood", n).read_bytes() for n in _CONSTANTS)]))
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    return str(Path(_settings.CACHE_DIR or user_cache, "rooflow", f"{digest:08x}"))


class _Locator(caching.UserProvidedCacheLocator):
    """Puts compiled code into rooflow's own folder, whatever numba's settings say for other code."""

    def get_cache_path(self) -> str:
        return str(Path(_cache_folder(), self.get_suitable_cache_subpath(self._py_file)))

    @classmethod
    def from_function(cls, function: Any, source: str) -> Any:
        return super(caching.UserProvidedCacheLocator, cls).from_function(function, source)


class _CheckedCode(caching.CompileResultCacheImpl):
    """Stores code with a checksum, since damaged machine code would crash or give wrong numbers."""

    _locator_classes = (_Locator, caching.InTreeCacheLocator, caching.UserWideCacheLocator)

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        content = serialize.dumps(super().reduce(compiled))
        return crc32(content), content

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, content = stored
        if crc32(content) != checksum:
            raise ValueError("the checksum differs")
        return super().rebuild(context, pickle.loads(content))


class _Cache(caching.FunctionCache):
    """A cache whose faults cost a compilation and nothing else."""

    _impl_class = _CheckedCode

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import all that compiling needs, which takes longer than most jobs.
        rtsys.initialize(context)
        try:
            compiled = self._load_overload(signature, context)
        except Exception:  # unpickling damaged bytes can raise anything
            compiled = None
            with suppress(OSError):
                self.flush()
        if compiled is None:
            _announce("later runs reuse the result")
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception as error:  # a full disk, or a damaged index that cannot be replaced
            logging.getLogger("rooflow").debug("compiled code is not kept: %s", error)


class _NoCache(caching.NullCache):
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce("set XDG_CACHE_HOME to a folder that can be written, so that later runs need not")


@cache
def _announce(outlook: str) -> None:
    logging.getLogger("rooflow").warning("rooflow is compiling its solver; %s", outlook)


def _compiled[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    dispatcher = _compiler(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    # It would import every package that extends numba, such as awkward, and no kernel needs those.
    dispatcher._compilation_chain_init_hook = lambda: None
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # no folder can be written
        dispatcher._cache = _NoCache()
    return dispatcher


def entry[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. Other threads run meanwhile."""
    return _compiled(function, nogil=True)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only compiled code calls. NaN and infinity keep their meaning."""
    return _compiled(function, no_cpython_wrapper=True, fastmath={"contract"})


def reduction[Function: Callable[..., Any]](function: Function) -> Function:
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
