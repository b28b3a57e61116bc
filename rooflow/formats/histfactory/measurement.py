"""A measurement's settings. HistFactory skips some without a word, so they are checked or applied here."""

import re
from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from rooflow._root import as_set, root
from rooflow._types import RootObject
from rooflow.errors import ModelError, unknown
from rooflow.formats.histfactory.elements import NUMBER, listed
from rooflow.spec import parse_formula
from rooflow.workspace.edits.parameters import set_value
from rooflow.workspace.root_model import RootModel, lift_default_range, set_notes

_DEPENDENT = re.compile(rf"\s*([A-Za-z_]\w*)\s*(?:\[({NUMBER}(?:,{NUMBER}){{0,2}})\])?\s*(?:,|$)", re.ASCII)
_BUILT_BY_ROOT = ("Gamma", "LogNormal")
_FLAT = ("Uniform", "NoConstraint")
_CONSTRAINTS = ("Gaussian", *_BUILT_BY_ROOT, *_FLAT)


class Measurement:
    """The one measurement that is left in ``top``, whose XML is made ready for ROOT."""

    def __init__(self, top: Element, name: str | None, channels: list[Element]) -> None:
        self._element, self._channels = _only_measurement(top, name), channels
        self._stated: dict[str, list[tuple[float, ...]]] = defaultdict(list)  # each start and range, by name
        self._read_functions(top)
        for factor in self._all("NormFactor"):
            numbers = tuple(float(factor.attrib[key]) for key in ("Val", "Low", "High"))
            self._stated[factor.attrib["Name"]].append(numbers)
        self._terms: dict[str, Element] = {}
        for term in self._element.findall("ConstraintTerm"):
            self._read_term(term)
        self.pois = [name for each in self._element.iter("POI") for name in listed(each)]

    def _all(self, tag: str) -> list[Element]:
        return [element for channel in self._channels for element in channel.iter(tag)]

    def _read_functions(self, top: Element) -> None:
        """ROOT would run any formula, and would put a free factor in place of one that it cannot build."""
        defined: set[str] = set()
        for function in top.findall("Function"):
            where, text = f"<Function {function.attrib['Name']}>", function.attrib["Dependents"]
            if _DEPENDENT.sub("", text):
                raise ModelError(f"{where}: Dependents is {text[:80]!r}; write it as 'mu[1,0,10],k[1,0,2]'")
            dependents = _DEPENDENT.findall(text)
            for name, numbers in dependents:
                if numbers:
                    self._stated[name].append(tuple(map(float, numbers.split(","))))
                elif name not in defined and name not in self._stated:
                    raise ModelError(f"{where}: {name!r} has no value; write it as {name}[1,0,10]")
            formula = parse_formula(function.attrib["Expression"], [name for name, _ in dependents])
            function.set("Expression", formula.text(str))  # in which 1/2 is not 0
            defined.add(function.attrib["Name"])

    def _read_term(self, term: Element) -> None:
        kind = term.attrib["Type"]
        if kind not in _CONSTRAINTS:
            raise unknown("type of ConstraintTerm", kind[:40], _CONSTRAINTS)
        where = f"<ConstraintTerm {kind}>"
        norms, shapes = (
            {each.attrib["Name"] for each in self._all(tag)} for tag in ("OverallSys", "HistoSys")
        )
        for name in listed(term):
            if name not in norms | shapes:
                raise ModelError(
                    f"{where}: {unknown('OverallSys or HistoSys', name, sorted(norms | shapes))}"
                )
            if self._terms.setdefault(name, term) is not term:
                raise ModelError(f"{name!r} has two ConstraintTerms; remove one")
            if (kind == "Gamma" and name in shapes) or (kind == "LogNormal" and name not in norms):
                raise ModelError(
                    f"{where}: HistFactory would leave the HistoSys {name!r} Gaussian; "
                    "use this type for an OverallSys with a name of its own"
                )
        if kind not in _BUILT_BY_ROOT:
            self._element.remove(term)
        elif float(term.get("RelativeUncertainty", "0")) <= 0:
            raise ModelError(f"{where} needs a RelativeUncertainty above 0; add one")

    def check_bins(self, channel: str, bins: int) -> None:
        """HistFactory fits all bins, whatever BinLow and BinHigh say."""
        low, high = float(self._element.get("BinLow", 0)), float(self._element.get("BinHigh", bins))
        if low > 0 or high < bins:
            raise ModelError(
                f"BinLow and BinHigh leave out some of the {bins} bins of channel {channel!r}, but "
                "HistFactory fits them all; remove both attributes, and unwanted bins from the histograms"
            )

    def complete(self, model: RootModel, notes: Sequence[str]) -> None:
        """Finish the workspace that HistFactory has built. ``notes`` are those on its histograms."""
        # The XML can give a range to factors and a formula's variables alone. A flat prior needs its range.
        meant = {
            *self._stated,
            *(f"alpha_{n}" for n, term in self._terms.items() if term.get("Type") == "Uniform"),
        }
        for name, variable in model.variables().items():
            if name not in meant and variable.hasMax():
                lift_default_range(variable, "HistFactory")
        for name, term in self._terms.items():
            if term.get("Type") in _FLAT:
                _remove_constraint(model, f"alpha_{name}")
            elif term.get("Type") == "Gamma":
                count = model.workspace.var(f"nom_beta_{name}")
                count.removeMax()  # HistFactory cuts the count off at 10
                count.setVal(float(term.attrib["RelativeUncertainty"]) ** -2)
        for setting in self._element.findall("ParamSetting"):
            for name in listed(setting):
                _apply(setting, name, model)
        set_notes(model.pdf, [*self._notes(model), *notes])

    def _notes(self, model: RootModel) -> list[str]:
        notes = []
        for name, stated in self._stated.items():
            if len(set(stated)) > 1 and (variable := model.workspace.var(name)):
                taken = f"{variable.getVal():g} in [{variable.getMin():g}, {variable.getMax():g}]"
                notes.append(f"the XML gives {name!r} several values or ranges; HistFactory takes {taken}")
        if not self._all("Data"):
            notes.append("the XML has no Data, so the expected yields stand in for them")
        return notes


def _only_measurement(top: Element, name: str | None) -> Element:
    measurements = {each.attrib["Name"]: each for each in top.findall("Measurement")}
    if not measurements or top.find("Input") is None:
        raise ModelError("it needs a <Measurement> and an <Input>; add what is missing")
    if name is not None and name not in measurements:
        raise unknown("measurement", name, measurements)
    chosen = measurements.pop(name or next(iter(measurements)))
    for other in measurements.values():
        top.remove(other)
    return chosen


def _remove_constraint(model: RootModel, name: str) -> None:
    constraint: RootObject = model.workspace.pdf(f"{name}Constraint")
    for product in list(constraint.clients()):
        if isinstance(product, root().RooProdPdf):
            product.removePdfs(root().RooArgSet(constraint))
    kept = [node for node in model.config.GetGlobalObservables() if node.GetName() != f"nom_{name}"]
    model.config.SetGlobalObservables(as_set(kept))


def _apply(setting: Element, name: str, model: RootModel) -> None:
    if not (variable := model.workspace.var(name)):
        raise ModelError(f"<ParamSetting>: {unknown('parameter', name, model.variables())}")
    if setting.get("Const") == "False" and variable.isConstant():
        raise ModelError(
            f"<ParamSetting> frees {name!r}, which HistFactory keeps fixed; remove what fixes it"
        )
    if "Val" in setting.attrib:
        set_value(variable, float(setting.attrib["Val"]))
