"""What a class asks of its arguments beyond their kinds. RooFit would crash, or give a wrong density."""

from collections.abc import Callable, Mapping
from math import inf, prod

import numpy as np

from rooflow.errors import ModelError, unknown
from rooflow.workspace.definitions import Argument, Call, Category, Definition, Variable, Word, members
from rooflow.workspace.factory_classes import DECAYS, RESOLUTIONS, words_of

type _Known = Mapping[str, Definition]

_NARROWEST = 5e-6  # a resolution, as a share of the range of times
_ROUNDING = 1e-9  # of a correlation, between the two halves of a matrix


def check_call(name: str, call: Call, known: _Known) -> None:
    """Refuse arguments that are of the right kinds, but do not go together."""
    if check := _CHECKS.get(call.kind):
        check(name, call, known)
    last = call.arguments[-1] if call.arguments else None
    if isinstance(last, Word) and (words := words_of(call.kind)) and last.text not in words:
        raise unknown("choice", last.text, words)
    if call.kind not in (*DECAYS, "AddModel"):
        for part in (part for argument in call.arguments for part in members(argument)):
            require_density(part, known)


def require_density(argument: Argument, known: _Known) -> None:
    """Refuse a resolution with an infinitely narrow part, where a pdf is wanted."""
    if any(model.kind == "TruthModel" for model in _resolutions(argument, known)):
        raise ModelError(
            f"{argument!r} has a TruthModel, which has no width and so no density; give it to a Decay, "
            "or use a GaussModel"
        )


def _resolutions(argument: Argument, known: _Known) -> list[Call]:
    """The terms of a resolution. Any other argument has none."""
    call = known.get(argument) if isinstance(argument, str) else None
    if not (isinstance(call, Call) and call.kind in RESOLUTIONS):
        return []
    if call.kind != "AddModel":
        return [call]
    return [term for part in members(call.arguments[0]) for term in _resolutions(part, known)]


def _states(argument: Argument, known: _Known) -> dict[str, int]:
    category = known[str(argument)]
    assert isinstance(category, Category)
    return dict(category.states)


def _simultaneous(name: str, call: Call, known: _Known) -> None:
    states, given = _states(call.arguments[0], known), [str(members(each)[0]) for each in call.arguments[1:]]
    if sorted(given) != sorted(states):  # RooFit would ignore the events of the others
        raise ModelError(
            f"{name!r} has pdfs for {', '.join(given)}; give one for each of {', '.join(states)}"
        )


def _choice(name: str, call: Call, known: _Known) -> None:
    index, *pdfs = call.arguments
    if list(_states(index, known).values()) != list(range(len(pdfs))):
        raise ModelError(
            f"{name!r} has {len(pdfs)} pdfs, so {index!r} needs as many states, numbered from 0; "
            "or give a new name, and the category is made"
        )


def _efficiency(name: str, call: Call, known: _Known) -> None:
    _, category, passed = call.arguments
    assert isinstance(passed, Word)
    states = _states(category, known)
    if len(states) != 2:
        raise ModelError(f"{category!r} has {len(states)} states; {name!r} needs two, to pass and to fail")
    if passed.text not in states:
        raise unknown("state", passed.text, states)


def _decay(name: str, call: Call, known: _Known) -> None:
    time, resolution = call.arguments[0], call.arguments[-2]
    if any(model.arguments[0] != time for model in _resolutions(resolution, known)):
        raise ModelError(f"{name!r} describes {time!r}, but {resolution!r} does not; give both one variable")
    variable = known[str(time)]
    low, high = (isinstance(variable, Variable) and variable.bounds) or (0.0, 0.0)
    for model in _resolutions(resolution, known):
        factors = [model.arguments[2], *model.arguments[3:][-1:]] if model.kind == "GaussModel" else []
        if factors and prod(_largest(each, known) for each in factors) < _NARROWEST * (high - low):
            raise ModelError(f"{resolution!r} is too narrow for RooFit's digits; use TruthModel({time})")


def _largest(argument: Argument, known: _Known) -> float:
    """The greatest value of a number or a variable. That of a function is not known."""
    if isinstance(argument, float):
        return argument
    variable = known.get(str(argument))
    if not isinstance(variable, Variable):
        return inf
    return variable.bounds[1] if variable.bounds else variable.value or 0.0


def _sum_of_resolutions(name: str, call: Call, known: _Known) -> None:
    models, fractions = map(members, call.arguments)
    if len(fractions) != len(models) - 1:
        raise ModelError(f"{name!r} has {len(models)} resolutions; give a fraction for each but the last")
    if len({term.arguments[0] for model in models for term in _resolutions(model, known)}) > 1:
        raise ModelError(f"the resolutions of {name!r} describe different variables; give all the same")


def _morph(name: str, call: Call, known: _Known) -> None:
    alpha = known.get(str(call.arguments[3]))
    if not (
        isinstance(alpha, Variable) and all(0 <= end <= 1 for end in alpha.bounds or (alpha.value or 0,))
    ):
        raise ModelError(f"the last argument of {name!r} must be a variable within [0, 1], as alpha[0.5,0,1]")


def _legendre(name: str, call: Call, known: _Known) -> None:
    orders = np.array(call.arguments[1:], float)
    if any(order > degree for degree, order in zip(orders[::2], orders[1::2], strict=False)):
        raise ModelError(f"{name!r} has an order m above its degree l; give l first")
    x = known[str(call.arguments[0])]
    assert isinstance(x, Variable)
    if not all(-1 <= end <= 1 for end in x.bounds or (x.value or 0,)):
        raise ModelError(f"the variable of {name!r} is a cosine; give it a range within [-1, 1]")


def _multivariate(name: str, call: Call, _: _Known) -> None:
    variables, means, matrix = map(members, call.arguments)
    rows, size = list(map(members, matrix)), len(variables)
    if {len(set(variables)), len(means), len(rows), *map(len, rows)} != {size}:
        raise ModelError(
            f"{name!r} needs {size} different variables, {size} means and {size} rows of {size} covariances"
        )
    covariance = np.array(rows, float)
    if (np.diag(covariance) > 0).all():
        errors = np.sqrt(np.diag(covariance))
        correlation = covariance / np.outer(errors, errors)
        if np.abs(correlation - correlation.T).max() < _ROUNDING < np.linalg.eigvalsh(correlation).min():
            return
    raise ModelError(
        f"the covariance of {name!r} is not symmetric and positive definite; check its entries, and leave "
        "out a variable that the others determine"
    )


_CHECKS: dict[str, Callable[[str, Call, _Known], None]] = {
    **dict.fromkeys(DECAYS, _decay),
    "AddModel": _sum_of_resolutions,
    "Efficiency": _efficiency,
    "IntegralMorph": _morph,
    "Legendre": _legendre,
    "MultiPdf": _choice,
    "MultiVarGaussian": _multivariate,
    "SIMUL": _simultaneous,
}
