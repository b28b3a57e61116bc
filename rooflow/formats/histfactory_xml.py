"""HistFactory XML, built by ROOT as ``hist2workspace`` builds it.

ROOT reads checked copies in a scratch folder, in which every path is absolute.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from rooflow._files import MAX_TEXT_BYTES
from rooflow._root import owned, root
from rooflow._types import Array, RootObject
from rooflow.errors import ModelError, unknown
from rooflow.formats.root_file import model_of
from rooflow.formats.root_readers import check_name, explained
from rooflow.model import Model
from rooflow.spec import parse_formula
from rooflow.workspace.root_model import ABSENT_POIS, RootModel, lift_default_range
from rooflow.workspace.storage import opened

_FILES = ("InputFile", "HistoFileHigh", "HistoFileLow")
_NUMBERS = ("Val", "High", "Low", "Lumi", "LumiRelErr", "RelErrorThreshold", "RelativeUncertainty")
_REQUIRED = {
    **dict.fromkeys(["Channel", "Sample", "HistoSys", "ShapeSys", "ShapeFactor"], ("Name",)),
    "Measurement": ("Name", "Lumi", "LumiRelErr"),
    "Function": ("Name", "Expression", "Dependents"),
    "OverallSys": ("Name", "High", "Low"),
    "NormFactor": ("Name", "Val", "High", "Low"),
    "ConstraintTerm": ("Type",),
}
_NUMBER = r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*"
_DEPENDENT = re.compile(rf"\s*([A-Za-z_]\w*)\s*(\[{_NUMBER}(?:,{_NUMBER}){{0,2}}\])?\s*(?:,|$)", re.ASCII)


def read_histfactory_xml(path: Path, *, measurement: str | None = None, data: str | None = None) -> Model:
    """The model of a top-level XML file, for its first measurement unless one is named."""
    top = _parsed(path, "Combination")
    _check_functions(top)
    _keep_measurement(top, measurement)
    finder, channels = _Finder(path.resolve().parent), []
    with TemporaryDirectory() as scratch:
        for index, entry in enumerate(top.findall("Input")):
            file = finder.find(entry.text or "", finder.folder)
            try:
                channel = _parsed(file, "Channel")
                _locate_histograms(channel, finder, file.parent)
            except ModelError as error:
                raise ModelError(f"{file.name}: {error}") from None
            entry.text = _written(channel, Path(scratch, f"{index}.xml"))
            channels.append(channel)
        _check_unique(channels)
        workspace = _built(_written(top, Path(scratch, "top.xml")))
    _lift_default_ranges(RootModel(workspace), top, channels)
    pois = [name for each in top.iter("POI") for name in (each.text or "").split()]
    if absent := {name: place for place, name in enumerate(pois) if not workspace.var(name)}:
        RootModel(workspace).pdf.setStringAttribute(ABSENT_POIS, json.dumps(absent))
    return model_of(workspace, data=data)


def _lift_default_ranges(model: RootModel, top: Element, channels: list[Element]) -> None:
    """The XML can give ranges to factors and a formula's variables alone. A flat prior needs its range."""
    meant = {each.get("Name") for channel in channels for each in channel.iter("NormFactor")}
    meant |= {
        name for each in top.iter("Function") for name, _ in _DEPENDENT.findall(each.attrib["Dependents"])
    }
    for term in top.iterfind("*/ConstraintTerm[@Type='Uniform']"):
        meant |= {f"alpha_{name}" for name in (term.text or "").split()}
    for name, variable in model.variables().items():
        if name not in meant and variable.hasMax():
            lift_default_range(variable, "HistFactory")


def _parsed(path: Path, tag: str) -> Element:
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
    if tree.find("*/*/*") is not None:
        raise ModelError("its elements are nested more deeply than HistFactory's; check the closing tags")
    for element in tree.iter():
        _check(element)
    return tree


def _check(element: Element) -> None:
    """Refuse what ROOT would run as code, or would silently read as zero."""
    where = f"<{element.tag} {element.get('Name', '')[:80]}".strip() + ">"
    if not all(re.fullmatch(r"[A-Za-z]+", word) for word in (element.tag, *element.attrib)):
        raise ModelError(f"{where} is not HistFactory's, or has an attribute that is not; remove it")
    for key in _REQUIRED.get(element.tag, ()):
        if not element.get(key):
            raise ModelError(f"{where} has no {key}; add it")
    for key in _NUMBERS:
        text = element.get(key, "0")
        if not (re.fullmatch(_NUMBER, text, re.ASCII) and math.isfinite(float(text))):
            raise ModelError(f"{where}: {key} is {text[:40]!r}; give a number such as 1.05")
    if element.tag == "OverallSys" and min(float(element.attrib[side]) for side in ("Low", "High")) < 0:
        raise ModelError(f"{where} has a negative factor; give positive ones, such as 0.9 and 1.1")
    check_name(element.get("Name", ""), f"the {element.tag}")
    if element.tag in ("POI", "ParamSetting", "ConstraintTerm"):
        element.text = " ".join((element.text or "").replace("\\", " ").split())  # ROOT splits at spaces only
        for name in element.text.split():
            check_name(name, f"in {where},")
    _check_unique(element)


def _check_unique(elements: Iterable[Element]) -> None:
    for (tag, name), count in Counter((each.tag, each.get("Name")) for each in elements).items():
        if name and count > 1:
            raise ModelError(f"the {tag} {name!r} is listed twice; rename or remove one")


def _check_functions(top: Element) -> None:
    """ROOT would run any formula, and would put a free factor in the place of one that it cannot build."""
    defined: set[str] = set()
    for function in top.findall("Function"):
        where, text = f"<Function {function.attrib['Name']}>", function.attrib["Dependents"]
        if _DEPENDENT.sub("", text):
            raise ModelError(f"{where}: Dependents is {text[:80]!r}; write it as 'mu[1,0,10],k[1,0,2]'")
        dependents = _DEPENDENT.findall(text)
        defined |= {name for name, numbers in dependents if numbers}
        names = [name for name, _ in dependents]
        if undefined := set(names) - defined:
            raise ModelError(
                f"{where}: {min(undefined)!r} has no value; write it as {min(undefined)}[1,0,10]"
            )
        parse_formula(function.attrib["Expression"], names)
        defined.add(function.attrib["Name"])


def _keep_measurement(top: Element, name: str | None) -> None:
    measurements = top.findall("Measurement")
    names = [each.attrib["Name"] for each in measurements]
    if not names or top.find("Input") is None:
        raise ModelError("it needs a <Measurement> and an <Input>; add what is missing")
    if name is not None and name not in names:
        raise unknown("measurement", name, names)
    del measurements[names.index(name) if name else 0]
    for other in measurements:
        top.remove(other)


class _Finder:
    """Finds files whose paths were written for another working directory, or before a move."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.whole: set[Path] = set()
        self._found: dict[tuple[str, Path], Path] = {}
        self._shortened: dict[Path, tuple[str, ...]] = {}

    def find(self, written: str, beside: Path) -> Path:
        if (written, beside) not in self._found:
            self._found[written, beside] = self._search(written.strip(), beside)
        return self._found[written, beside]

    def _search(self, written: str, beside: Path) -> Path:
        parts = PurePosixPath(written).parts
        bases = (self.folder, beside, *self.folder.parents[:2])
        here = Path(written).resolve()
        for start in range(len(parts)):
            files = {file.resolve() for base in bases if (file := base.joinpath(*parts[start:])).is_file()}
            if start == 0 and here.is_file() and (here in files or not files):
                return here
            if len(files) > 1:
                raise ModelError(
                    f"{written!r} could be {' or '.join(sorted(map(str, files)))}; give its full path"
                )
            for file in files:
                if start and self._shortened.setdefault(file, parts) != parts:
                    raise ModelError(
                        f"{written!r} and another missing file both end as {file}; correct the paths"
                    )
                return file
        raise ModelError(f"cannot find {written!r}, nor its end, in or above {self.folder}; correct the path")


def _locate_histograms(channel: Element, finder: _Finder, folder: Path) -> None:
    for element in channel.iter():
        for key in _FILES:
            if written := element.get(key):
                file = finder.find(written, folder)
                element.set(key, str(file))
                if file not in finder.whole:
                    try:
                        with opened(file):
                            finder.whole.add(file)
                    except ModelError as error:
                        raise ModelError(f"{file}: {error}") from None


def _written(tree: Element, path: Path) -> str:
    """Write a document with a schema of its own: ROOT insists on one, and checks the content itself."""
    attributes: dict[str, set[str]] = {}
    for element in tree.iter():
        attributes.setdefault(element.tag, set()).update(element.attrib)
    rules = "".join(
        f"<!ELEMENT {tag} ANY><!ATTLIST {tag} {' '.join(f'{key} CDATA #IMPLIED' for key in keys)}>"
        for tag, keys in attributes.items()
    )
    path.write_text(
        f"<!DOCTYPE {tree.tag} [{rules}]>\n{ElementTree.tostring(tree, 'unicode')}", encoding="utf-8"
    )
    return str(path)


def _built(top: str) -> RootObject:
    histfactory = root().RooStats.HistFactory
    if not hasattr(histfactory, "ConfigParser"):
        raise ModelError(
            "this build of ROOT has no XML reader, as with its PyPI wheel; use conda-forge's ROOT, or "
            "convert the model with hist2workspace or `pyhf xml2json`"
        )
    with explained("HistFactory"), root().TDirectory.TContext():
        measurements = histfactory.ConfigParser().GetMeasurementsFromXML(top)
        measurement = measurements[0]
        measurement.CollectHistograms()
        values = {str(pair.first): pair.second for pair in measurement.GetParamValues()}
        for channel in measurement.GetChannels():
            _check_histograms(channel, values)
        return owned(histfactory.HistoToWorkspaceFactoryFast.MakeCombinedModel(measurement))


def _check_histograms(channel: RootObject, values: dict[str, float]) -> None:
    """Refuse bins that disagree, and a negative total, on which HistFactory crashes."""
    where, samples = f"channel {str(channel.GetName())!r}", list(channel.GetSamples())
    if not samples:
        raise ModelError(f"{where} has no <Sample>; add one")
    first = samples[0].GetHisto()

    def contents(histogram: RootObject) -> Array:
        if (histogram.GetDimension(), histogram.GetNcells()) != (first.GetDimension(), first.GetNcells()):
            raise ModelError(
                f"{where}: the histograms {histogram.GetName()!r} and {first.GetName()!r} have different "
                "numbers of bins; make them agree"
            )
        if not np.isfinite(found := np.array(histogram.values(), float).ravel()).all():
            raise ModelError(f"{where}: the histogram {histogram.GetName()!r} is not finite; correct it")
        return found

    total = np.zeros_like(contents(first))
    for sample in samples:
        shapes, nominal = list(sample.GetHistoSysList()), contents(sample.GetHisto())
        for histogram in (side for shape in shapes for side in (shape.GetHistoLow(), shape.GetHistoHigh())):
            contents(histogram)
        scale = math.prod(values.get(str(f.GetName()), f.GetVal()) for f in sample.GetNormFactorList())
        total += scale * (np.maximum(nominal, 0) if shapes else nominal)
    observed = contents(data) if (data := channel.GetData().GetHisto()) else np.zeros(1)
    for what, counts in (("total yield", total), ("observed count", observed)):
        if counts.min() < 0:
            raise ModelError(
                f"{where}: bin {counts.argmin()} has a negative {what} of {counts.min():g}; "
                "merge the bin with a neighbour"
            )
