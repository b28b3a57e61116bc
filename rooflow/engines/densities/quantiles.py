"""Draws one number from a constraint of any form."""

from collections.abc import Callable

import numpy as np

from rooflow.errors import ModelError

_TAIL = 25.0  # the rise of the NLL at which a table ends
_CELLS = 600  # to each side


def quantile_function(
    nll: Callable[[float], float], start: float, bounds: tuple[float, float], name: str
) -> Callable[[float], float]:
    """Of exp(-``nll``) within bounds. ``start`` is a value that is not unlikely."""
    least, edges = nll(start), [np.array([start])]
    for sign, bound in zip((-1, 1), bounds, strict=True):
        steps = 1e-9 * (abs(start) or 1.0) * 2.0 ** np.arange(80)
        core = None
        for step in np.minimum(steps, abs(bound - start)):
            rise = nll(start + sign * step) - least
            core = core or (step if abs(rise) > 0.5 else None)
            if step == abs(bound - start) or rise > _TAIL:
                break
        else:
            raise ModelError(f"toys cannot draw {name!r} from a flat constraint; bound it")
        if core := core or step:  # even cells in the core, and growing ones in a long tail
            edges.append(start + sign * core * np.sinh(np.linspace(0, np.arcsinh(step / core), _CELLS)))
    cuts = np.unique(np.concatenate(edges))
    values = np.array([nll(middle) for middle in (cuts[1:] + cuts[:-1]) / 2])
    shares = np.cumsum([0.0, *(np.exp(values.min() - values) * np.diff(cuts))])
    return lambda share: float(np.interp(share * shares[-1], shares, cuts))
