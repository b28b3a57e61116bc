"""Completes the global observables, and keeps counts and measurements from being truncated."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from math import inf

from rooflow._root import label, root
from rooflow._types import RootObject
from rooflow._variables import variables_of
from rooflow.errors import ModelError
from rooflow.workspace.constraint_forms import Form, forms_of, with_measured
from rooflow.workspace.names import Names
from rooflow.workspace.root_model import set_label
from rooflow.workspace.structure import Structure

_GAMMA_END = 1e30  # RooFit's integral of a gamma distribution up to infinity is NaN


def complete_measurements(workspace: RootObject, structure: Structure, pois: Collection[str] = ()) -> None:
    """Add the global observables that were left out, fix them all, and lift the ranges that would truncate.

    Toys vary only the global observables that are declared, and a p-value is wrong without them.
    """
    measured = structure.global_observables
    for pdf in structure.constraints:
        if _lacks_measurement(pdf, structure, pois):
            sides = [form.measured for form in _fixed_sides(pdf, pois) if _is_variable(form.measured)]
            if len(sides) == 1:
                measured[sides[0].GetName()] = sides[0]
        for form in forms_of(pdf):
            if form.measured.GetName() in measured:
                form.measured.setRange(form.lowest, _GAMMA_END if _is_gamma_of(pdf, form) else inf)
        if isinstance(pdf, root().RooMultiVarGaussian):
            for node in (node for node in variables_of(pdf) if node.GetName() in measured):
                node.setRange(-inf, inf)
    for node in measured.values():
        node.setConstant(True)
    observed = {node.GetName() for node in structure.observables}
    for pdf in structure.factors:
        if isinstance(pdf, root().RooPoisson) and pdf.getX().GetName() in observed:
            pdf.getX().setRange(0, inf)
    for pdf in workspace.allPdfs():
        if isinstance(pdf, root().RooPoisson):
            pdf.setNoRounding(True)


def declare_global_observables(
    workspace: RootObject,
    pdf: RootObject,
    observables: Iterable[RootObject],
    declared: Iterable[RootObject],
    external: Sequence[RootObject] = (),
) -> Structure:
    """`complete_measurements` of a new model, in which it must be clear what each factor measures."""
    structure, measured = Structure(pdf, observables, declared, external), []
    uses = Counter(node.GetName() for factor in structure.factors for node in variables_of(factor))
    own = {factor.GetName() for factor in structure.factors}
    for term in structure.outer_constraints:
        if term.ClassName() == "RooHistConstraint":  # which holds the simulated counts
            measured += [node for node in variables_of(term) if "_nominal_bin_" in node.GetName()]
        elif (
            term.GetName() in own and _lacks_measurement(term, structure) and term.ClassName() != "RooUniform"
        ):
            measured.append(_measurement(workspace, term, uses))
    structure = Structure(
        pdf, structure.observables, [*structure.global_observables.values(), *measured], external
    )
    complete_measurements(workspace, structure)
    return structure


def require_finite_ranges(pdf: RootObject, observables: Iterable[RootObject]) -> None:
    """Refuse an endless range, except for the pdfs that RooFit can sample on one. Others crash it."""
    roofit = root()
    direct = (roofit.RooGaussian, roofit.RooPoisson, roofit.RooLognormal, roofit.RooGamma, roofit.RooProdPdf)
    for node in observables:
        if not node.isCategory() and not (node.hasMin() and node.hasMax()):
            for client in node.clients():
                if not isinstance(client, direct) and pdf.dependsOn(client):
                    raise ModelError(
                        f"{label(client)!r} needs a finite range of {label(node)!r}; give it one"
                    )


def _is_gamma_of(pdf: RootObject, form: Form) -> bool:
    return isinstance(pdf, root().RooGamma) and form.measured is pdf.getX()


def _is_variable(node: RootObject) -> bool:
    return isinstance(node, root().RooRealVar)


def _lacks_measurement(pdf: RootObject, structure: Structure, pois: Collection[str] = ()) -> bool:
    nodes = variables_of(pdf)
    floats = any(not node.isConstant() or label(node) in pois for node in nodes)
    return floats and structure.global_observables.keys().isdisjoint(node.GetName() for node in nodes)


def _fixed_sides(pdf: RootObject, pois: Collection[str] = ()) -> list[Form]:
    return [form for form in forms_of(pdf) if form.measured.isConstant() and label(form.measured) not in pois]


def _measurement(workspace: RootObject, term: RootObject, uses: Counter[str]) -> RootObject:
    """The one fixed side of a constraint, as a variable."""
    forms = [form for form in _fixed_sides(term) if _is_variable(form.measured) or form.unit is None]
    floating = [node for node in variables_of(term) if not node.isConstant()]
    if (
        len(forms) != 1
        or uses[forms[0].measured.GetName()] > 1
        or all(uses[n.GetName()] == 1 for n in floating)
    ):
        raise ModelError(
            f"pdf {label(term)!r} depends on no observable, and it is not clear which of its variables "
            f"({', '.join(map(label, variables_of(term)))}) was measured; if one is an observable, "
            "add its column to the data, and if the pdf is a constraint, declare the measured one as a "
            "global observable"
        )
    return forms[0].measured if _is_variable(forms[0].measured) else _named(workspace, term, forms[0])


def _named(workspace: RootObject, term: RootObject, form: Form) -> RootObject:
    """Replace a constraint by one in which a variable stands for the measured number."""
    names = Names(node.GetName() for node in workspace.components())
    measurement = root().RooRealVar(names.new(f"{term.GetName()}_observed"), "", form.measured.getVal())
    name = names.new(f"{term.GetName()}_measured")
    workspace.Import(with_measured(term, form, measurement, name), RecycleConflictNodes=True)
    replacement, marker = workspace.pdf(name), f"ORIGNAME:{term.GetName()}"
    set_label(replacement, label(term))
    replacement.setAttribute(marker)
    for client in list(term.clients()):
        client.redirectServers(root().RooArgSet(replacement), False, True)
    replacement.setAttribute(marker, False)
    return workspace.var(measurement.GetName())
