"""HistFactory XML, built by ROOT as ``hist2workspace`` builds it.

ROOT reads checked copies in a scratch folder, in which every path is absolute.
"""

import math
import re
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from rooflow._files import MAX_TEXT_BYTES
from rooflow._root import owned, root
from rooflow._types import RootObject
from rooflow.errors import ModelError, unknown
from rooflow.formats.root_file import model_of
from rooflow.formats.root_readers import check_name, explained
from rooflow.model import Model
from rooflow.spec import parse_formula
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
_DEPENDENT = re.compile(rf"\s*([A-Za-z_]\w*)\s*(?:\[{_NUMBER}(?:,{_NUMBER}){{0,2}}\])?\s*(?:,|$)", re.ASCII)


def read_histfactory_xml(path: Path, *, measurement: str | None = None, data: str | None = None) -> Model:
    """The model of a top-level XML file, for its first measurement unless one is named."""
    top = _parsed(path, "Combination")
    _keep_measurement(top, measurement)
    finder = _Finder(path.resolve().parent)
    with TemporaryDirectory() as scratch:
        for index, entry in enumerate(top.findall("Input")):
            file = finder.find(entry.text or "", finder.folder)
            try:
                channel = _parsed(file, "Channel")
                _locate_histograms(channel, finder, file.parent)
            except ModelError as error:
                raise ModelError(f"{file.name}: {error}") from None
            entry.text = _written(channel, Path(scratch, f"{index}.xml"))
        workspace = _built(_written(top, Path(scratch, "top.xml")))
    return model_of(workspace, data=data)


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
    check_name(element.get("Name", ""), f"the {element.tag}")
    if element.tag in ("POI", "ParamSetting", "ConstraintTerm"):
        element.text = " ".join((element.text or "").replace("\\", " ").split())  # ROOT splits at spaces only
        for name in element.text.split():
            check_name(name, f"in {where},")
    if element.tag == "Function":
        dependents = element.attrib["Dependents"]
        if _DEPENDENT.sub("", dependents):
            raise ModelError(f"{where}: Dependents is {dependents[:80]!r}; write it as 'mu[1,0,10],k'")
        parse_formula(element.attrib["Expression"], _DEPENDENT.findall(dependents))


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
    with explained("HistFactory"), root().TDirectory.TContext():
        measurements = histfactory.ConfigParser().GetMeasurementsFromXML(top)
        measurement = measurements[0]
        measurement.CollectHistograms()
        return owned(histfactory.HistoToWorkspaceFactoryFast.MakeCombinedModel(measurement))
