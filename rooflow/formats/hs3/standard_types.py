"""The standard's distributions and functions, put as ROOT's reader needs them to mean the same."""

import math
from typing import Any

from rooflow.errors import ModelError, naming
from rooflow.formats._json_fields import Json, member
from rooflow.formats.hs3.document import WORD, Document, check_keys
from rooflow.spec import parse_formula
from rooflow.spec.expression import number

_CONSTANTS = {"PI": number(math.pi), "EULER": number(math.e), "TRUE": number(1), "FALSE": number(0)}
_TAILS = ("sigma", "alpha", "n")
_SIDES = tuple(f"{key}_{side}" for key in _TAILS for side in "LR")
_KEYS = {
    **dict.fromkeys(["gaussian_dist", "normal_dist", "landau_dist"], ("x", "mean", "sigma")),
    **dict.fromkeys(["generic_dist", "generic_function"], ("expression",)),
    **dict.fromkeys(["density_function_dist", "log_density_function_dist"], ("function",)),
    "argus_dist": ("mass", "resonance", "slope", "power"),
    "crystalball_dist": ("m", "m0", *_TAILS, *_SIDES),
    "exponential_dist": ("x", "c"),
    "lognormal_dist": ("x", "mu", "sigma"),
    "mixture_dist": ("x", "summands", "coefficients", "extended"),
    "multivariate_normal_dist": ("x", "mean", "covariances", "standard_deviations", "correlations"),
    "poisson_dist": ("x", "mean", "integer"),
    "polynomial_dist": ("x", "coefficients"),
    "product": ("factors",),
    "product_dist": ("x", "factors"),
    "rate_extended_dist": ("rate", "dist", "distribution"),
    "sum": ("summands",),
    "uniform_dist": ("x",),
}


def plain_expression(text: str) -> str:
    """A checked formula in the words that the standard and C++ share, with every number a double."""
    formula = parse_formula(text.replace("===", "==").replace("!==", "!="), WORD.findall(text))
    return formula.substituted(_CONSTANTS).text(str)


def translate(document: Document) -> None:
    """Replace the items that ROOT would refuse or misread."""
    for section in ("distributions", "functions"):
        for name, item in list(document.items[section].items()):
            if (kind := member(item, "type", str)) in _KEYS:
                check_keys(kind, item, _KEYS[kind])
            with naming(f"{kind} {name!r}"):
                document.items[section][name] = _translated(item, document)


def _translated(item: Json, document: Document) -> Json:
    named = {"name": item["name"]}
    match item["type"]:
        case "argus_dist":
            return item | {"type": "ARGUS_dist"}
        case "crystalball_dist" if not item.keys().isdisjoint(_SIDES):
            sides = {key: _one_of(item, key, key[:-2]) for key in _SIDES}
            return item | sides | {"type": "crystalball_doublesided_dist"}
        case "density_function_dist" | "log_density_function_dist":
            function = member(item, "function", str)
            density = f"exp({function})" if item["type"].startswith("log") else function
            return named | {"type": "generic_dist", "expression": plain_expression(density)}
        case "rate_extended_dist":
            parts = {
                "summands": [_one_of(item, "dist", "distribution")],
                "coefficients": [_one_of(item, "rate")],
            }
            return named | parts | {"type": "mixture_dist", "extended": True}
        case "poisson_dist":
            return {"integer": False} | item  # ROOT's own key, without which it cannot read the type
        case "mixture_dist":
            return _mixture(item, document)
    if "expression" in item:
        return item | {"expression": plain_expression(member(item, "expression", str))}
    return item


def _one_of(item: Json, *keys: str) -> Any:
    if len(given := [key for key in keys if key in item]) != 1:
        raise ModelError(f"it has {len(given)} of the keys {', '.join(map(repr, keys))}; give one")
    return item[given[0]]


def _mixture(item: Json, document: Document) -> Json:
    """ROOT takes the coefficients for yields exactly if each summand has one, whatever ``extended`` says."""
    if not item.get("coefficients"):
        return item
    summands, coefficients = member(item, "summands", list), member(item, "coefficients", list)
    has_all = len(coefficients) == len(summands)
    extended = member(item, "extended", bool) if "extended" in item else has_all
    if len(summands) - len(coefficients) not in ((0,) if extended else (0, 1)):
        raise ModelError(
            f"it has {len(coefficients)} coefficients for {len(summands)} summands; "
            "give one for each, or one fewer if it is not extended"
        )
    if has_all and not extended:
        total = "+".join(map(str, coefficients))
        shares = [plain_expression(f"({each})/({total})") for each in coefficients[:-1]]
        coefficients = [
            document.add(
                "functions", f"{item['name']}_share", {"type": "generic_function", "expression": share}
            )
            for share in shares
        ]
    return item | {"coefficients": coefficients, "extended": extended}
