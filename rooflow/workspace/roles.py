"""Works out, and checks, which variables of a factory-built model are its observables."""

from collections.abc import Collection, Sequence

from rooflow.errors import ModelError
from rooflow.workspace.call_checks import require_density
from rooflow.workspace.definitions import Argument, Call, Category, Joined, Variable, members, references
from rooflow.workspace.factory_classes import DECAYS, DISTRIBUTIONS
from rooflow.workspace.factory_language import Program

_CONSTRAINING = ("Gaussian", "Lognormal", "Gamma", "MultiVarGaussian")


def factors(program: Program, pdf: str) -> list[str]:
    """The factors of a pdf, through products and the states of simultaneous pdfs."""
    call = program.call(pdf)
    if call.kind not in ("PROD", "SIMUL"):
        return [pdf]
    pdfs = set(program.pdfs())
    parts = dict.fromkeys(name for name in references(call.arguments) if name in pdfs)
    return list(dict.fromkeys(factor for part in parts for factor in factors(program, part)))


def with_constraints(program: Program, pdf: str, constraints: Sequence[str]) -> str:
    """Define the product of a pdf and those constraints that it lacks, and return its name.

    RooFit fits and generates a simultaneous pdf by category only if it is outermost, so there the
    constraints go into each state's pdf. RooFit counts them once.
    """
    call = program.call(pdf)
    if call.kind == "PROD":
        inner = [
            name for name in call.arguments if isinstance(name, str) and program.call(name).kind == "SIMUL"
        ]
        others = [name for name in call.arguments if isinstance(name, str) and name not in inner[:1]]
        if inner and len(others) == len(call.arguments) - 1:
            return with_constraints(program, inner[0], [*others, *constraints])
    lacking = [name for name in dict.fromkeys(constraints) if name not in factors(program, pdf)]
    if not lacking:
        return pdf
    if call.kind == "SIMUL":
        states = [each.parts for each in call.arguments if isinstance(each, Joined)]
        pairs = [
            Joined("=", (state, with_constraints(program, str(part), lacking))) for state, part in states
        ]
        product = Call("SIMUL", (call.arguments[0], *pairs))
    else:
        product = Call("PROD", (pdf, *lacking))
    return program.define(program.unused_name(f"{pdf}_constrained"), product)


def likely_observables(
    program: Program, pdf: str, measured: Collection[str], constraints: Collection[str]
) -> list[str]:
    """The observables as far as the pdf shows them, given its global observables and listed constraints."""
    calls = _calls(program, pdf)
    as_parameter = {
        name
        for call in calls.values()
        if call.kind in ("sum", "prod", "SUM", "RSUM", "ExtendPdf") or call.kind in DISTRIBUTIONS
        for name in references(call.arguments[call.kind in DISTRIBUTIONS :])
    }
    in_formulas = {name for call in calls.values() if call.formula for name in references(call.arguments)}
    found = set(_categories(program, [pdf])) - indices(program, pdf)
    for own, call in calls.items():
        if call.kind in DISTRIBUTIONS:
            may_constrain = own in constraints or call.kind in _CONSTRAINING
            for name in references(call.arguments[:1]):
                is_constrained = name in as_parameter or (name in in_formulas and has_value(program, name))
                if not is_constant(program, name) and not (may_constrain and is_constrained):
                    found.add(name)
    for call in calls.values():
        leaves = _axis(program, call)
        bare = [name for name in leaves if not has_value(program, name)]
        if call.kind == "ASUM":
            found.update(bare)
        elif found.isdisjoint(leaves) and len(bare) == 1 and bare[0] not in as_parameter:
            found.add(bare[0])
    return [name for name in program.leaves([pdf]) if name in found and name not in measured]


def observables_among(
    program: Program, pdf: str, columns: Collection[str], likely: Sequence[str], given: Collection[str]
) -> list[str]:
    """The variables that have a column in the data, unless that may be a coincidence."""
    others = {*given, *indices(program, pdf)}
    matched = [name for name in program.leaves([pdf]) if name in columns and name not in others]
    if not matched:
        wanted = ", ".join(map(repr, likely)) or "any variable of the model"
        found = ", ".join(repr(name[:60]) for name in list(columns)[:20]) or "none of its variables"
        raise ModelError(
            f"the data have no column for {wanted}; they have {found}. Name them alike, in case too"
        )
    calls = _calls(program, pdf).values()
    counts = {name for call in calls if call.kind == "Poisson" for name in references(call.arguments[:1])}
    in_formulas = {name for call in calls if call.kind in ("EXPR", "ASUM") for name in _axis(program, call)}
    bare = [name for name in program.leaves([pdf]) if name in in_formulas and not has_value(program, name)]
    for name in matched:
        if likely and name not in likely and name not in counts and name not in bare:
            raise ModelError(
                f"the data have a column {name!r}, but in the model that looks like a parameter; "
                f"say which is meant with observables={list(likely)!r}"
            )
    for name in bare:
        if name not in matched and name not in given:
            raise ModelError(
                f"{name!r} has only a range, like an observable, but the data have no such column; "
                "add the column, or give it a start value to make it a parameter"
            )
    return matched


def check_structure(program: Program, pdf: str, observables: Sequence[str], given: Collection[str]) -> None:
    """Refuse a model that RooFit would fit as something other than it appears to be."""
    leaves = program.leaves([pdf])
    require_density(pdf, program.definitions)
    choosing = indices(program, pdf)
    for name in _categories(program, [pdf]):
        if name in choosing and name in observables:
            raise ModelError(
                f"{name!r} chooses a pdf, so it is no observable; give the MultiPdf another index"
            )
        if name not in choosing and name not in observables:
            raise ModelError(f"category {name!r} must be an observable; give the data a column for it")
    outer, calls, described = factors(program, pdf), _calls(program, pdf), set()
    for name, call in calls.items():
        if call.kind == "SIMUL" and name != pdf:
            raise ModelError(f"the simultaneous pdf {name!r} is part of another; make it the outermost pdf")
        axis = _axis(program, call)
        if call.kind in ("Gaussian", "MultiVarGaussian") and not set(axis) & set(observables):  # symmetric
            axis += program.leaves(call.arguments[1:2])
        described |= set(axis)
        is_constraint = name in outer and not set(program.leaves([name])) & set(observables)
        if (call.kind in DISTRIBUTIONS or axis) and not set(axis) & set(observables) and not is_constraint:
            raise ModelError(
                f"pdf {name!r} describes {', '.join(map(repr, axis[:1])) or 'a number'}, which is not an "
                f"observable ({', '.join(observables)}); add that column to the data or, if the pdf is a "
                "constraint, list it under constraints"
            )
    for name in observables:
        if name not in described and name not in given:
            raise ModelError(
                f"observable {name!r} has no pdf of its own; multiply by one, as in "
                f"PROD(pdf|{name}, its_pdf), or list it under conditional"
            )
    reached = set(calls)
    for name in program.pdfs():
        its_leaves = set(program.leaves([name])) if name not in reached else set()
        if (
            its_leaves & set(leaves)
            and not its_leaves & set(observables)
            and program.call(name).kind != "PROD"
        ):
            raise ModelError(
                f"pdf {name!r} is not part of the model; list it under constraints, or remove it"
            )


def _calls(program: Program, pdf: str) -> dict[str, Call]:
    return {n: call for n in program.reached([pdf]) if isinstance(call := program.definitions[n], Call)}


def _axis(program: Program, call: Call) -> list[str]:
    """The variables of which a call may be the distribution."""
    if call.kind == "EXPR":
        return program.leaves(call.arguments)
    if call.kind == "ASUM":
        return program.leaves(members(term)[-1] for term in call.arguments)
    if call.kind == "Efficiency":
        return program.leaves(call.arguments[1:2])
    if call.kind in DECAYS:  # a tag may also come in through the formulas of the coefficients
        return [str(call.arguments[0]), *_categories(program, call.arguments[:-2])]
    return program.leaves(call.arguments[:1]) if call.kind in DISTRIBUTIONS or call.kind == "SIMUL" else []


def _categories(program: Program, arguments: Sequence[Argument]) -> list[str]:
    return [name for name in program.leaves(arguments) if isinstance(program.definitions[name], Category)]


def indices(program: Program, pdf: str) -> set[str]:
    """The categories that choose among the pdfs of a MultiPdf."""
    return {str(call.arguments[0]) for call in _calls(program, pdf).values() if call.kind == "MultiPdf"}


def has_value(program: Program, name: str) -> bool:
    definition = program.definitions[name]
    return isinstance(definition, Variable) and definition.value is not None


def is_constant(program: Program, name: str) -> bool:
    definition = program.definitions[name]
    return isinstance(definition, Variable) and definition.bounds is None
