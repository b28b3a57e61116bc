"""A ``histfactory_dist``, put as ROOT's reader needs it. That skips several of the standard's keys."""

import math
from typing import Any

from rooflow._root import LABEL_ATTRIBUTE, root
from rooflow._types import RootObject
from rooflow.errors import ModelError, naming, unknown
from rooflow.formats._json_fields import Json, member, numbers
from rooflow.formats._root_readers import SampleNames
from rooflow.formats.hs3.document import Document, check_keys, edges_of, named_items, names, optional
from rooflow.workspace.attributes import ROLE

CLIPPED = "rooflow.clipped"  # a tag on the shape shifts of a sample that stops at zero

_CONSTRAINT_KEYS = ("constraint", "constraint_type", "constraint_name")
_KEYS = {
    "normfactor": ("parameter", *_CONSTRAINT_KEYS),
    "normsys": ("parameter", "data", "interpolation", *_CONSTRAINT_KEYS),
    "histosys": ("parameter", "data", "interpolation", *_CONSTRAINT_KEYS),
    "shapefactor": ("parameter", "parameters"),
    "shapesys": ("parameter", "parameters", "data", *_CONSTRAINT_KEYS[:2]),
    "staterror": ("parameters", *_CONSTRAINT_KEYS[:2]),
    "custom": (),
}
# ROOT's code for each name that the standard, pyhs3 or ROOT gives to an interpolation that ROOT can build.
_INTERPOLATIONS = {
    "normsys": {"log": 1, "code1": 1, "code4": 4, **{str(code): code for code in range(7)}},
    "histosys": {"poly6": 4, "code4p": 4, "4": 4},
}


def translate(document: Document) -> dict[str, float]:
    """Replace each ``histfactory_dist``, and give the nominal values of their parameters."""
    nominal: dict[str, float] = {}
    sample_names = SampleNames()
    for name, item in list(document.items["distributions"].items()):
        if item["type"] == "histfactory_dist":
            check_keys("histfactory_dist", item, ("axes", "samples", "staterror"))
            with naming(f"histfactory_dist {name!r}"):
                document.items["distributions"][name] = _Channel(document, item, nominal).translated(
                    sample_names
                )
    return nominal


def unclip(workspace: RootObject, document: Document) -> None:
    """ROOT stops a morphed sample at zero. The standard does not, so only ROOT's own files mean that."""
    if not document.is_from_root:
        for node in workspace.allFunctions():
            is_built = (
                isinstance(node, root().PiecewiseInterpolation) and node.GetName() not in document.nodes
            )
            if is_built:
                node.setPositiveDefinite(node.getAttribute(CLIPPED))


class _Channel:
    def __init__(self, document: Document, item: Json, nominal: dict[str, float]) -> None:
        self._document, self._item, self._nominal = document, item, nominal
        self._axes = named_items(item, "axes")
        self._bins = math.prod(len(edges_of(axis)) - 1 for axis in self._axes.values())
        self._stat_errors: set[tuple[str, tuple[str, ...]]] = set()

    def translated(self, sample_names: SampleNames) -> Json:
        samples = [self._sample(sample, sample_names) for sample in member(self._item, "samples", list)]
        if len(self._stat_errors) > 1:
            raise ModelError("its staterror modifiers differ in constraint or parameters; make them agree")
        settings = dict(optional(self._item, "staterror"))
        for constraint, _ in self._stat_errors:
            settings |= {"constraint": constraint, "constraint_type": constraint}
        return self._item | {"samples": samples} | ({"staterror": settings} if settings else {})

    def _sample(self, sample: Any, sample_names: SampleNames) -> Json:
        data = member(sample, "data", dict)
        given = member(sample, "name", str) if "name" in sample else "sample"
        check_keys("sample", sample, ("data", "modifiers"))
        check_keys("the data of sample", data | {"name": given}, ("contents", "errors"))
        name = sample_names.new(self._item["name"], given)
        self._document.internal["attributes"].setdefault(
            f"{self._item['name']}_{name}_shapes", {"dict": {LABEL_ATTRIBUTE: given, ROLE: "sample"}}
        )
        listed = member(sample, "modifiers", list) if sample.get("modifiers") is not None else []
        with naming(f"sample {given!r}"):
            modifiers = [self._modifier(modifier, data) for modifier in listed]
        return {"name": name, "data": data, "modifiers": modifiers}

    def _modifier(self, modifier: Any, data: Json) -> Json:
        kind = member(modifier, "type", str)
        if kind not in _KEYS:
            raise unknown("modifier type", kind, _KEYS)
        check_keys(kind, modifier, _KEYS[kind])
        constraint = next(
            (member(modifier, key, str) for key in _CONSTRAINT_KEYS[::-1] if modifier.get(key)), None
        )
        if kind == "custom":
            return dict(modifier)
        if kind == "staterror":
            numbers(data, "errors", self._bins)
            return self._stat_error(modifier, constraint)
        given = names(modifier, "name", "parameter") or names(modifier, "parameters")[:1]
        if not given:
            raise ModelError(f"a {kind} has no 'parameter'; name one")
        if kind in ("shapefactor", "shapesys"):
            return self._per_bin(modifier, given[0], constraint)
        parameter = given[-1] if "parameter" in modifier or kind == "normfactor" else f"alpha_{given[0]}"
        if kind == "normfactor" and parameter in self._document.items["functions"] and not constraint:
            return {"type": "custom", "name": parameter}
        self._nominal[parameter] = float(kind == "normfactor")
        result: Json = {"type": kind, "name": parameter, "parameter": parameter}
        if kind == "histosys":
            result["name"] = self._document.fresh.new(parameter)  # after which ROOT names the variations
        if constraint in self._document.items["distributions"]:
            result["constraint_name"] = constraint
        elif constraint is not None and (constraint != "Gauss" or kind == "normfactor"):
            raise ModelError(
                f"the {kind} {given[0]!r} has the constraint {constraint!r}, which ROOT cannot build; "
                "define it as a distribution, and give that one's name"
            )
        return result if kind == "normfactor" else result | self._variations(modifier)

    def _variations(self, modifier: Json) -> Json:
        kind, data = modifier["type"], member(modifier, "data", dict)
        check_keys(f"the data of a {kind}", data, ("hi", "lo", "interpolation"))
        interpolation = str(modifier.get("interpolation", data.get("interpolation", 4)))
        if interpolation not in _INTERPOLATIONS[kind]:
            raise unknown(f"interpolation of a {kind}", interpolation, _INTERPOLATIONS[kind])
        return {"data": data, "interpolation": _INTERPOLATIONS[kind][interpolation]}

    def _parameters(self, modifier: Json, title: str) -> list[str]:
        parameters = names(modifier, "parameters") or [f"gamma_{title}_bin_{i}" for i in range(self._bins)]
        if len(parameters) != self._bins:
            raise ModelError(
                f"{title!r} has {len(parameters)} parameters for {self._bins} bins; give one each"
            )
        self._nominal |= dict.fromkeys(parameters, 1.0)
        return parameters

    def _stat_error(self, modifier: Json, constraint: str | None) -> Json:
        usual = names(optional(self._item, "staterror"), "constraint_type", "constraint")
        parameters = self._parameters(modifier, f"stat_{self._item['name'].removeprefix('model_')}")
        self._stat_errors.add((_bin_constraint(constraint or next(iter(usual), None)), tuple(parameters)))
        return {"type": "staterror", "name": "staterror", "parameters": parameters}

    def _per_bin(self, modifier: Json, title: str, constraint: str | None) -> Json:
        parameters = self._parameters(modifier, title)
        if modifier["type"] == "shapesys":
            kind = _bin_constraint(constraint)
            numbers(member(modifier, "data", dict), "vals", self._bins)
            settings = {"parameters": parameters, "constraint": kind, "constraint_type": kind}
            return modifier | settings | {"name": self._document.fresh.new(title)}
        step = {"axes": list(self._axes.values()), "variables": list(self._axes), "parameters": parameters}
        name = self._document.add("functions", f"{self._item['name']}_{title}", step | {"type": "step"})
        return {"type": "custom", "name": name}


def _bin_constraint(constraint: str | None) -> str:
    known = ("Poisson", "Gauss", "Const")
    if constraint is not None and constraint not in known:
        raise unknown("constraint", constraint, known)
    return constraint or known[0]
