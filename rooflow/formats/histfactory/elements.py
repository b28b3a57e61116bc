"""Parsing the XML, and refusing what ROOT would run as code, skip or misread."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from rooflow._files import MAX_TEXT_BYTES
from rooflow.errors import ModelError, unknown
from rooflow.formats._root_readers import check_name

NUMBER = r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*"

_HISTOGRAM = ("InputFile", "HistoPath", "HistoName")
_VARIED = tuple(f"Histo{part}{side}" for part in ("File", "Path", "Name") for side in ("Low", "High"))
# The attributes that each element needs, and those that it may have.
_ATTRIBUTES: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "Combination": ((), ("OutputFilePrefix",)),
    "Function": (("Name", "Expression", "Dependents"), ()),
    "Input": ((), ()),
    "Measurement": (("Name", "Lumi", "LumiRelErr"), ("BinLow", "BinHigh", "Mode", "ExportOnly")),
    "POI": ((), ()),
    "ParamSetting": ((), ("Val", "Const")),
    "ConstraintTerm": (("Type",), ("RelativeUncertainty",)),
    "Asimov": ((), ("Name", "FixParams")),
    "Channel": (("Name",), _HISTOGRAM),
    "Data": ((), ("Name", *_HISTOGRAM)),
    "StatErrorConfig": ((), ("RelErrorThreshold", "ConstraintType")),
    "Sample": (("Name",), ("NormalizeByTheory", *_HISTOGRAM)),
    "StatError": (("Activate",), _HISTOGRAM),
    "HistoSys": (("Name",), _VARIED),
    "OverallSys": (("Name", "High", "Low"), ()),
    "ShapeSys": (("Name",), ("ConstraintType", *_HISTOGRAM)),
    "NormFactor": (("Name", "Val", "High", "Low"), ()),
    "ShapeFactor": (("Name",), ("Const", *_HISTOGRAM)),
}
_CHILDREN = {
    "Combination": ("Function", "Input", "Measurement"),
    "Measurement": ("POI", "ParamSetting", "ConstraintTerm", "Asimov"),
    "Channel": ("Data", "StatErrorConfig", "Sample"),
    "Sample": ("StatError", "HistoSys", "OverallSys", "ShapeSys", "NormFactor", "ShapeFactor"),
}
_SINGLE = ("StatErrorConfig", "StatError", "Data")  # of which ROOT keeps one, unless they have names
_NUMBERS = (
    "Val",
    "High",
    "Low",
    "Lumi",
    "LumiRelErr",
    "RelErrorThreshold",
    "RelativeUncertainty",
    "BinLow",
    "BinHigh",
)
_TRUTHS = ("Const", "Activate", "NormalizeByTheory", "ExportOnly")


def parsed(path: Path, tag: str) -> Element:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise ModelError(f"larger than the limit of {MAX_TEXT_BYTES // 10**6} MB; split the file")
        tree = ElementTree.parse(path).getroot()
    except OSError as error:
        raise ModelError(f"cannot be read: {error.strerror}; check the path") from None
    except (ElementTree.ParseError, LookupError, UnicodeError) as error:
        raise ModelError(f"not valid XML ({error}); is the file complete?") from None
    if tree.tag != tag:
        raise ModelError(f"it holds a <{tree.tag[:40]}>; here the file with the <{tag}> is needed")
    for element in tree.iter():
        _check(element)
    return tree


def listed(element: Element) -> list[str]:
    """The names in an element's text."""
    return (element.text or "").split()


def _check(element: Element) -> None:
    where = f"<{element.tag} {element.get('Name', '')[:80]}".strip() + ">"
    for child in element:
        if child.tag not in (allowed := _CHILDREN.get(element.tag, ())):
            raise ModelError(f"{where}: {unknown('element', child.tag[:40], allowed)}")
    required, others = _ATTRIBUTES[element.tag]
    for key in element.attrib:
        if key not in (*required, *others):
            raise ModelError(f"{where}: {unknown('attribute', key[:40], (*required, *others))}")
    for key in required:
        if not element.get(key):
            raise ModelError(f"{where} has no {key}; add it")
    for key, text in list(element.attrib.items()):
        if key in _NUMBERS and not (re.fullmatch(NUMBER, text, re.ASCII) and math.isfinite(float(text))):
            raise ModelError(f"{where}: {key} is {text[:40]!r}; give a number such as 1.05")
        if key in _TRUTHS:
            element.set(key, text.capitalize())  # ROOT takes Const="true" for false
            if element.get(key) not in ("True", "False"):
                raise ModelError(f"{where}: {key} is {text[:40]!r}; write True or False")
    if element.tag == "OverallSys" and min(float(element.attrib[side]) for side in ("Low", "High")) < 0:
        raise ModelError(f"{where} has a negative factor; give positive ones, such as 0.9 and 1.1")
    if element.tag != "Sample":
        check_name(element.get("Name", ""), f"the {element.tag}")
    if element.tag in ("POI", "ParamSetting", "ConstraintTerm"):
        element.text = " ".join((element.text or "").replace("\\", " ").split())  # ROOT splits at spaces only
        for name in listed(element):
            check_name(name, f"in {where},")
    check_unique(element)


def check_unique(elements: Iterable[Element]) -> None:
    for (tag, name), count in Counter((each.tag, each.get("Name")) for each in elements).items():
        if (name or tag in _SINGLE) and count > 1:
            raise ModelError(f"the {tag}{f' {name!r}' if name else ''} is listed twice; rename or remove one")
