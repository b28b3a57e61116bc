"""Arithmetic on real numbers, and on complex ones whose vanishing imaginary part carries a derivative."""

from typing import Any

from numba.core import types
from numba.extending import overload

from rooflow.likelihood.jit import kernel


def times(a: Any, b: Any) -> Any:
    """a b. A complex product takes several times as long, since it provides for infinities."""
    return a * b


@overload(times, strict=False, jit_options={"fastmath": {"contract"}})
def _compiled_times(a: Any, b: Any) -> Any:
    if not isinstance(b, types.Complex):
        if isinstance(a, types.Complex):
            return lambda a, b: complex(a.real * b, a.imag * b)
        return lambda a, b: a * b
    if isinstance(a, types.Complex):
        return lambda a, b: complex(a.real * b.real, a.real * b.imag + a.imag * b.real)
    return lambda a, b: complex(a * b.real, a * b.imag)


@kernel
def reciprocal(x: Any) -> Any:
    """1 / x. Unlike complex division, it does not raise at zero."""
    inverse = 1 / x.real
    return times(times(x.conjugate(), inverse), inverse)
