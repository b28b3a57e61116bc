"""Which parameters of a binned model can give its likelihood several minima by the form of its yields.

The NLL is convex in the bins' yields, and so in parameters in which these are linear.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from rooflow.spec.binned import BinnedSpec, SampleSpec
from rooflow.spec.expression import Expression, parts_of, variable
from rooflow.spec.modifiers import BinFormulas, Factor, FormulaFactor, formulas_of

_ROOTS = ("sqrt", "log", "pow")

_bent: WeakKeyDictionary[BinnedSpec, set[str]] = WeakKeyDictionary()


type _Powers = frozenset[tuple[str, int]]


class _Form(NamedTuple):
    """A function's degree, infinite unless it is a polynomial; and the products of which it is a sum.

    It has no ``terms`` if a variable meets itself in a product, or is inside another function.
    """

    degree: float
    terms: frozenset[_Powers] | None


_CONSTANT = _Form(0, frozenset([frozenset()]))
_MOST_TERMS = 64


def _factors(sample: SampleSpec) -> Iterator[Expression]:
    for modifier in sample.modifiers:
        if isinstance(modifier, Factor):
            yield variable(modifier.parameter)
        elif isinstance(modifier, FormulaFactor):
            yield modifier.expression


def _names(terms: Iterable[_Powers]) -> set[str]:
    return {name for term in terms for name, _ in term}


def _product(left: _Form, right: _Form, sign: int = 1) -> _Form:
    degree = left.degree + (right.degree if sign > 0 or right.degree == 0 else np.inf)
    if left.terms is None or right.terms is None or _names(left.terms) & _names(right.terms):
        return _Form(degree, None)
    if len(left.terms) * len(right.terms) > _MOST_TERMS or (sign < 0 and len(right.terms) > 1):
        return _Form(degree, None)
    return _Form(
        degree, frozenset(a | {(n, sign * k) for n, k in b} for a in left.terms for b in right.terms)
    )


def _form(expression: Expression, variables: Collection[str]) -> _Form:
    if not any(name in variables for name in expression.variables()):
        return _CONSTANT
    if expression.operation == "variable":
        return _Form(1, frozenset([frozenset([(expression.name, 1)])]))
    parts = [_form(operand, variables) for operand in expression.operands]
    if expression.operation in ("*", "/"):
        return _product(parts[0], parts[1], 1 if expression.operation == "*" else -1)
    if expression.operation in ("+", "-", "negate"):
        known = [part.terms for part in parts if part.terms is not None]
        terms = frozenset[_Powers]().union(*known) if len(known) == len(parts) else None
        return _Form(max(part.degree for part in parts), terms)
    return _Form(np.inf, None)


def _sample_form(sample: SampleSpec, variables: Collection[str]) -> _Form:
    form = _CONSTANT
    for factor in _factors(sample):
        form = _product(form, _form(factor, variables))
    return form


def nonlinear_parameters(spec: BinnedSpec, floating: Collection[str]) -> list[str]:
    """Those of the floating parameters that a fit must search along: POIs, free ones, then the others.

    A constrained parameter counts only where a formula bends it, since it stays near its centre.
    """
    free = {p.name for p in spec.parameters if p.constraint is None and p.name in floating}
    free |= set(spec.pois) & set(floating)
    samples = [sample for channel in spec.channels for sample in channel.samples]
    forms = {sample: _sample_form(sample, free) for sample in samples}
    found, products = set[str](), set[str]()
    for sample, form in forms.items():
        names = {name for factor in _factors(sample) for name in factor.variables() if name in floating}
        if form.degree > 1:
            (found if form.terms is None else products).update(names & free)
        found.update(name for name in names - free if _sample_form(sample, {name}).degree > 1)
    if products and (found & free or not _are_harmless(spec, forms, products)):
        found |= products
    found |= _bent_in_bins(spec).intersection(floating)
    ranks = {name: (name not in spec.pois, name not in free) for name in found}
    return sorted((p.name for p in spec.parameters if p.name in found), key=ranks.__getitem__)


class _Roles(NamedTuple):
    """The variables in which a formula is not linear, and those of them in which it is not monotonic either.

    Monotonic means a multiple of one rising or falling function of something linear. A sum of those,
    such as two exponentials, can fit the data in several ways.
    """

    curved: frozenset[str]
    bent: frozenset[str]


def _roles(expression: Expression, done: dict[int, _Roles]) -> _Roles:
    if id(expression) not in done:
        operation, operands = expression.operation, expression.operands
        parts, reads = [_roles(each, done) for each in operands], [each.variables() for each in operands]
        curved, bent = (frozenset[str]().union(*(part[i] for part in parts)) for i in range(2))
        twice = frozenset(reads[0]).intersection(reads[1]) if len(reads) == 2 else frozenset()
        if operation in ("+", "-"):
            bent = curved
        elif operation == "*":
            curved, bent = curved | twice, bent | twice
        elif operation == "/":
            curved, bent = curved.union(reads[1]), bent | twice
        elif operation == "pow":
            curved, bent = frozenset(expression.variables()), bent.union(reads[0])
        elif operands and operation != "negate":
            curved = frozenset(expression.variables())
            is_clipped = operation in ("max", "min") and not all(reads)
            bent = bent if is_clipped or operation in ("exp", "log", "sqrt") else curved
        done[id(expression)] = _Roles(curved, bent)
    return done[id(expression)]


def _bent_in_bins(spec: BinnedSpec) -> set[str]:
    """Of the parameters in the formulas of single bins, which are far too many to search along them all."""
    if spec not in _bent:
        done: dict[int, _Roles] = {}
        formulas = (each for m in spec.modifiers if isinstance(m, BinFormulas) for each in m.expressions)
        _bent[spec] = {name for formula in formulas for name in _roles(formula, done).bent}
    return _bent[spec]


def _are_harmless(spec: BinnedSpec, forms: dict[SampleSpec, _Form], products: set[str]) -> bool:
    """Whether products of factors that keep their signs leave one minimum.

    They do if they are independent, since each can then stand for a parameter of its own, as for an
    efficiency and a total. They do too if no channel has more than one, as in the ABCD method: the
    NLL is then convex in the logarithms.
    """
    stored = {p.name: p.value for p in spec.parameters}
    positive, channels = {p.name for p in spec.parameters if p.lower >= 0}, []
    for channel in spec.channels:
        terms = {sample: forms[sample].terms or frozenset() for sample in channel.samples}
        channels.append({term for own in terms.values() if _names(own) & products for term in own})
        plain = {sample: dict(next(iter(own))) if len(own) == 1 else {} for sample, own in terms.items()}
        sizes = {
            sample: sample.nominal.sum() * np.prod([abs(stored[name]) for name in own if own[name] > 0])
            for sample, own in plain.items()
            if not own.keys() & set(spec.pois)
        }
        # A factor on most of a channel's background cannot turn negative.
        for sample, size in sizes.items():
            if len(plain[sample]) == 1 and 2 * size > sum(sizes.values()):
                positive.update(plain[sample])
    others = (sample for sample, form in forms.items() if form.terms is None)
    if any(products.intersection(factor.variables()) for sample in others for factor in _factors(sample)):
        return False
    # A factor that starts at zero hides its partner.
    if not products <= positive or any(stored[name] == 0 for name in products - set(spec.pois)):
        return False
    if all(len(own) <= 1 for own in channels):
        return True
    powers = [dict(term) for term in set().union(*channels) if _names([term]) & products]
    return bool(np.linalg.matrix_rank([[t.get(name, 0) for name in products] for t in powers]) == len(powers))


def undefined_below_zero(spec: BinnedSpec) -> set[str]:
    """The parameters of which a formula takes the root, the logarithm or a fractional power."""
    names: set[str] = set()
    for expression in parts_of(formula for m in spec.modifiers for formula in formulas_of(m)):
        if expression.operation in _ROOTS and expression.operands[0].operation == "variable":
            is_whole = expression.operation == "pow" and expression.operands[1].number.is_integer()
            names.update(() if is_whole else [expression.operands[0].name])
    return names
