"""What ROOT's writer gives, put into the standard's types where it has them."""

import re
from typing import Any

import numpy as np

from rooflow._types import RootObject
from rooflow.formats._json_fields import Json
from rooflow.formats.hs3.standard_types import plain_expression
from rooflow.formats.hs3.template_writer import axis_of
from rooflow.formats.hs3.variables import POINT
from rooflow.workspace.names import Names, safe_name

_LISTS_OF_NAMES = {"mixture_dist": "coefficients", "sum": "summands", "polynomial_dist": "coefficients"}
_TRANSFORMS = {"_lognormal_log": "log({})", "_exponential_inverted": "-{}"}
_TRANSFORMED_NUMBER = re.compile(rf"([-.\d][-+.\de]*)({'|'.join(_TRANSFORMS)})")


def make_portable(document: Json, workspace: RootObject, names: Names) -> None:
    """Change a document that ROOT wrote for a workspace. ``names`` are those still free."""
    for dataset in document["data"]:
        if dataset["type"] == "unbinned":
            dataset["axes"] = [axis_of(workspace.var(axis["name"])) for axis in dataset["axes"]]
    values = next(point for point in document["parameter_points"] if point["name"] == POINT)["parameters"]
    for entry in (entry for point in document["parameter_points"] for entry in point["parameters"]):
        for key in ("min", "max"):  # the standard has ranges in the domains alone
            entry.pop(key, None)

    def named(term: Any) -> Any:
        """Not all readers take a number in a list."""
        if isinstance(term, str) and term == safe_name(term):
            return term
        values.append({"name": names.new("constant"), "value": float(term), "const": True})
        return values[-1]["name"]

    # ROOT names a transformed number after its digits, which no reader takes for a name.
    renamed = {}
    for item in document.get("functions") or ():
        if found := _TRANSFORMED_NUMBER.fullmatch(item["name"]):
            constant = named(found[1])
            renamed[item["name"]] = constant + found[2]
            item["expression"] = _TRANSFORMS[found[2]].format(constant)
    for section in ("distributions", "functions"):
        items = [_standard(item, workspace) for item in document.get(section) or ()]
        for item in items:
            item |= {
                key: renamed[text] for key, text in item.items() if isinstance(text, str) and text in renamed
            }
            if "expression" in item:
                item["expression"] = plain_expression(item["expression"])
            if (key := _LISTS_OF_NAMES.get(item["type"], "")) in item:
                item[key] = [named(term) for term in item[key]]
        document[section] = items


def _standard(item: Json, workspace: RootObject) -> Json:
    named = {"name": item["name"]}
    match item["type"]:
        case "ARGUS_dist":
            return item | {"type": "argus_dist"}
        case "extend_pdf" if not item.get("range"):
            return named | {
                "type": "mixture_dist",
                "summands": [item["pdf"]],
                "coefficients": [item["norm"]],
                "extended": True,
            }
        case "chebychev_dist":
            return named | {"type": "generic_dist", "expression": _chebyshev(item, workspace.var(item["x"]))}
    return item


def _chebyshev(item: Json, x: RootObject) -> str:
    lower, upper = x.getMin(), x.getMax()
    scaled = f"(({x.GetName()}-({(lower + upper) / 2!r}))/{(upper - lower) / 2!r})"
    terms = ["1"]
    for order, coefficient in enumerate(item["coefficients"], 1):
        powers = np.polynomial.chebyshev.cheb2poly([0] * order + [1]).tolist()
        polynomial = "+".join(f"({factor!r})*pow({scaled},{n})" for n, factor in enumerate(powers) if factor)
        terms.append(f"({coefficient})*({polynomial})")
    return "+".join(terms)
