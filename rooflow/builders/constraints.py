"""The constraints of a parametric model, in each form that a user may give them."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.errors import ModelError, unknown
from rooflow.results import Fit
from rooflow.workspace import roles
from rooflow.workspace.definitions import Argument, Call, Joined, Variable, members
from rooflow.workspace.factory_language import Program


@dataclass(frozen=True, eq=False)
class Correlated:
    """Estimates of parameters, and their covariance in the same order."""

    values: Mapping[str, float]
    covariance: Array


type Constraint = str | Mapping[str, Sequence[float]] | Fit | Correlated
type Constraints = Constraint | Sequence[Constraint] | None


def read_constraints(program: Program, constraints: Constraints) -> list[str]:
    """Define the constraints, and return the names of their pdfs."""
    is_list = isinstance(constraints, Iterable) and not isinstance(constraints, str | bytes | Mapping)
    listed = constraints if is_list else [] if constraints is None else [constraints]
    assert isinstance(listed, Iterable)
    once = {each if isinstance(each, str) else id(each): each for each in listed}
    factors = [name for each in once.values() for name in _pdfs(program, each)]
    pdfs = set(program.pdfs())
    for name in factors:
        if name not in pdfs:
            raise ModelError(
                f"constraint {name!r} is not a pdf; give a pdf, or {{{name!r}: (estimate, uncertainty)}}"
            )
    return factors


def _pdfs(program: Program, constraint: object) -> Iterator[str]:
    if isinstance(constraint, str):
        yield program.read(constraint)
    elif isinstance(constraint, Mapping):
        for name, pair in constraint.items():
            yield _gaussian(program, name, pair)
    elif isinstance(constraint, Fit):
        yield _correlated(program, _estimates(constraint))
    elif isinstance(constraint, Correlated):
        yield _correlated(program, constraint)
    else:
        raise check.refused(
            "an entry of constraints",
            constraint,
            "a pdf's name or factory string, {parameter: (estimate, uncertainty)} or a Fit",
        )


def _parameter(program: Program, name: str) -> Variable:
    variables = {key: each for key, each in program.definitions.items() if isinstance(each, Variable)}
    if name not in variables:
        raise ModelError(f"{unknown('parameter', name, variables)}, or keep fewer with fit.subset(...)")
    return variables[name]


def _measured(program: Program, name: str, value: float) -> str:
    return program.define(program.unused_name(f"{name}_observed"), Variable(float(value), None))


def _gaussian(program: Program, name: str, pair: Sequence[float]) -> str:
    if name not in program.definitions:
        raise unknown("parameter", name, program.definitions)
    is_pair = isinstance(pair, Sequence | np.ndarray) and np.shape(np.array(pair, object)) == (2,)
    if not (is_pair and all(map(check.is_number, pair))):
        raise ModelError(f"the constraint on {name!r} is {str(pair)[:80]}; give (estimate, uncertainty)")
    estimate, uncertainty = map(float, pair)
    if not (math.isfinite(estimate) and 0 < uncertainty < math.inf):
        raise ModelError(f"the constraint on {name!r} needs a finite estimate and a positive uncertainty")
    call = Call("Gaussian", (_measured(program, name, estimate), name, uncertainty))
    return program.define(program.unused_name(f"{name}_constraint"), call)


def estimated(constraints: Constraints) -> list[str]:
    """The parameters that are given an estimate and an uncertainty."""
    listed = constraints if isinstance(constraints, Sequence) else [constraints]
    return [name for each in listed if isinstance(each, Mapping) for name in each]


def _estimates(fit: Fit) -> Correlated:
    """What a fit has measured, if a Gaussian can stand for that."""
    subject = "the fit under constraints"
    if fit.has_stand_ins:
        raise ModelError(f"{subject} is of blind channels, whose data are stand-ins; fit real events")
    if hidden := [name for name in fit.errors if name in fit.hidden]:
        raise ModelError(f"{subject} hides the value of {hidden[0]!r}; leave that out with fit.subset(...)")
    if bounded := [name for name in fit.errors if name in fit.at_bound]:
        raise ModelError(
            f"{subject} has {bounded[0]!r} at its bound, where it is not Gaussian; widen its range or fix "
            "it, and fit again"
        )
    if not fit.converged:
        raise ModelError(f"{subject} did not converge; mend that fit first")
    if not (fit.errors and np.isfinite([*fit.errors.values(), *np.ravel(fit.covariance)]).all()):
        raise ModelError(f"{subject} has no finite errors; fix what its data do not determine, and fit again")
    return Correlated({name: fit.values[name] for name in fit.errors}, fit.covariance)


def _correlated(program: Program, estimates: Correlated) -> str:
    """Also starts the parameters at their estimates, since the Gaussian may be very narrow."""
    for name, value in estimates.values.items():
        parameter = _parameter(program, name)
        low, high = parameter.bounds or (math.inf, -math.inf)
        if not low <= value <= high:
            raise ModelError(
                f"{name!r} is constrained around {value:g}, which it cannot reach; give it a range that "
                f"includes this, as in {name}[start,low,high]"
            )
        program.redefine(name, replace(parameter, value=float(value)))
    names, rows = tuple(estimates.values), np.asarray(estimates.covariance, float).tolist()
    if np.shape(rows) == (1, 1) and len(names) == 1 and rows[0][0] > 0:
        return _gaussian(program, names[0], (estimates.values[names[0]], math.sqrt(rows[0][0])))
    measured = tuple(_measured(program, name, value) for name, value in estimates.values.items())
    matrix = Joined(",", tuple(Joined(",", tuple(row)) for row in rows))
    call = Call("MultiVarGaussian", (Joined(",", measured), Joined(",", names), matrix))
    return program.define(program.unused_name(f"{'_'.join(names[:3])}_constraint"), call)


def name_measurements(program: Program, pdf: str, known: Collection[str]) -> list[str]:
    """Give a variable to each measured number of a Gamma or multivariate constraint, and return those.

    ``known`` are the observables and the declared global observables.
    """
    found: list[str] = []
    for name in roles.factors(program, pdf):
        call = program.call(name)
        if set(program.leaves([name])).isdisjoint(known):
            if call.kind == "MultiVarGaussian":
                found += _measured_vector(program, name, call)
            elif call.kind == "Gamma":
                found += _measured_count(program, name, call)
    return found


def _fixed_value(program: Program, argument: Argument) -> float | None:
    if isinstance(argument, float):
        return argument
    variable = program.definitions[str(argument)]
    return variable.value if isinstance(variable, Variable) and variable.bounds is None else None


def _measured_vector(program: Program, name: str, call: Call) -> list[str]:
    first, second, matrix = call.arguments
    sides = [
        (members(fixed), other)
        for fixed, other in ((first, second), (second, first))
        if all(_fixed_value(program, each) is not None for each in members(fixed))
    ]
    if len(sides) != 1:
        return []
    fixed, centres = sides[0]
    measured = [
        _measured(program, str(centre), each) if isinstance(each, float) else str(each)
        for each, centre in zip(fixed, members(centres), strict=True)
    ]
    program.redefine(name, replace(call, arguments=(Joined(",", tuple(measured)), centres, matrix)))
    return measured


def _measured_count(program: Program, name: str, call: Call) -> list[str]:
    """A gamma distribution of shape N + 1 is the likelihood of a Poisson count N."""
    parameter = call.arguments[0]
    shape, scale, shift = (_fixed_value(program, each) for each in call.arguments[1:])
    if _fixed_value(program, parameter) is not None or shape is None or scale is None or shift != 0:
        return []
    if shape < 1:
        raise ModelError(
            f"the constraint {name!r} has the shape {shape:g}; give a count plus 1, so 1 or more"
        )
    count, given = _measured(program, str(parameter), shape - 1), call.arguments[1]
    total = given if isinstance(given, str) else program.unused_name(f"{name}_shape")
    program.redefine(total, Call("sum", (count, 1.0)))
    program.redefine(name, replace(call, arguments=(parameter, total, *call.arguments[2:])))
    return [count]
