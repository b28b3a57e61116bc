"""What the headings of a table of yields mean."""

import re
import unicodedata
from typing import Any, Literal, NamedTuple

type Role = Literal[
    "region", "bin", "sample", "value", "observed", "signal", "total", "comment", "derived", "background"
]

_BACKGROUND = r"(?:backgrounds?|bkgs?|bkgd|bg|b|sm|mc)"
_ROLES: dict[Role, str] = {
    "region": r"(?:signal |search )?(?:regions?|channels?|category|selection|sr)(?: name)?|name|label",
    "bin": r"bins?(?: (?:number|no|index|id|name|label))?|index|unnamed \d+",
    "sample": r"(?:samples?|process(?:es)?|source|component)(?: name)?",
    "value": r"yields?|events|values?|counts?|rate|estimate|n",
    "observed": r"(?:n ?)?(?:obs|observed|observation|data)(?: (?:obs|data|events|counts?|yields?))?",
    "signal": r"(?:n ?|exp |expected |total )?(?:s|sig|signals?)(?: (?:events|yields?))?|"
    r"sig(?:nal)?(?:\d| ).*",
    "total": rf"(?:.* )?(?:totals?|tot|sum)(?: .*)?|(?:all|total|tot) ?{_BACKGROUND}?|s b|"
    rf"(?:n ?)?(?:exp|expected|predicted|prediction|fitted)(?: (?:{_BACKGROUND}|events))*|{_BACKGROUND}",
    "comment": r"comments?|notes?|remarks?|description",
    "derived": r"(?:.* )?(?:ratio|significance|pull|purity|fraction|eff|efficiency|acceptance|sqrt|limit|cls|"
    r"p value|low|high|min|max|edges?|width|cent(?:er|re)|cut|gev|tev|mass|lumi|luminosity|xsec|"
    r"cross section|weight|year|date|id|up|down|diff|difference|excess|deficit|residual|mu|sf|tf|nf|"
    r"(?:scale|transfer|k|norm|normali[sz]ation|fake) ?factor|fake rate|(?:pre|post) ?fit)(?: .*)?|"
    rf"(?:data|obs) (?:{_BACKGROUND}|exp|pred)",
}
_ERROR = (
    r"(?:err(?:or)?s?|unc(?:ert(?:aint(?:y|ies))?)?|sigma|stat(?:istical)?|sys(?:t(?:ematic)?)?|pm|delta)"
)
_ERRORS = rf"(?:(?:total|abs|rel|relative) )?{_ERROR}(?: {_ERROR})*(?: (?:rel|relative|abs))?"


class Uncertainty(NamedTuple):
    """A column of uncertainties. Without an ``owner``, they belong to the yields before them."""

    owner: str
    unit: float | None
    """What a cell's 1 is as a fraction of the yield, if they are relative."""
    is_part: bool
    """Whether they are the statistical or the systematic part alone."""


def words(heading: Any) -> str:
    """A heading without its case and punctuation.

    >>> words(" Total_Bkg. (fit)")
    'total bkg fit'
    """
    text = unicodedata.normalize("NFKC", str(heading)[:200]).casefold()
    text = re.sub(r"±|\+/?-|\N{GREEK SMALL LETTER SIGMA}|\N{GREEK SMALL LETTER DELTA}", " pm ", text)
    return " ".join(re.findall(r"[^\W_]+", text))


def role(heading: Any) -> Role:
    """What a column of this name holds. Backgrounds have any name."""
    text = words(heading)
    if text == "s b" and "/" in str(heading):
        return "derived"
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, text)), "background")


def uncertainty(heading: Any) -> Uncertainty | None:
    """The meaning of a heading such as ``top_err``, ``syst. unc. top`` or ``error (%)``."""
    text = words(heading)
    found = re.fullmatch(rf"(?:(.*?) )??{_ERRORS}", text) or re.fullmatch(
        rf"{_ERRORS} (?:on |of )?(.*)", text
    )
    if not found and not (found := re.fullmatch(r"(.+?)(?:err|error|unc)", text)):
        return None
    owner = found[1] or ""
    rest = text.replace(owner, "", 1)
    unit = 0.01 if "%" in str(heading) else 1.0 if "rel" in rest else None
    return Uncertainty(owner, unit, ("stat" in rest) != ("sys" in rest))
