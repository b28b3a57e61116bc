"""The factors of a pdf that read no observable, as constraints on parameters."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from rooflow._root import label
from rooflow._types import RootObject
from rooflow.recognition.scalars import Scalars, Unrecognised, foreign
from rooflow.spec import Constraint
from rooflow.workspace.constraint_forms import Form, forms_of


class Measurement(NamedTuple):
    """A constraint's pdf, the node that holds what was measured, and that value."""

    pdf: RootObject
    measured: RootObject
    value: float
    constraint: Constraint


def read_constraints(
    pdfs: Sequence[RootObject], scalars: Scalars, declared: Collection[str], with_data: Mapping[str, float]
) -> dict[str, Measurement]:
    """The measurement of each constrained parameter. Call it once the yields have been read.

    Toys draw each measured value by itself, so none may have another use.

    Parameters
    ----------
    declared
        The names of the global observables.
    with_data
        The values of those that the data set carries, which go before the workspace's.
    """
    found: dict[str, Measurement] = {}
    for pdf in pdfs:
        if pdf.ClassName() == "RooUniform":
            continue
        form = _form(pdf, scalars, declared)
        variable, scale = scalars.scaled(form.centre)
        for node in (*form.widths, *([] if form.unit is None else [form.unit])):
            scalars.number(node)
        value = with_data.get(form.measured.GetName(), form.measured.getVal())
        measurement = Measurement(pdf, form.measured, value, form.constraint(value, scale))
        if found.setdefault(scalars.parameter(variable), measurement) is not measurement:
            raise Unrecognised(f"the parameter {label(variable)!r} has several constraints")
    taken = scalars.folded | {node.GetName() for node in scalars.parameters.values()}
    for node in (each.measured for each in found.values() if each.measured.ClassName() == "RooRealVar"):
        if node.GetName() in taken:
            raise Unrecognised(f"the global observable {label(node)!r} is used outside its constraint")
        taken.add(node.GetName())
    return found


def _form(pdf: RootObject, scalars: Scalars, declared: Collection[str]) -> Form:
    if not (forms := [form for form in forms_of(pdf) if form.kind != "other"]):
        raise foreign(pdf, "a constraint")
    fitting = [form for form in forms if form.measured.GetName() in declared] or [
        form
        for form in forms
        if scalars.is_fixed(form.measured) and label(form.measured) not in scalars.parameters
    ]
    if not fitting:
        raise Unrecognised(f"the constraint {label(pdf)!r} is not the distribution of a global observable")
    return fitting[0]
