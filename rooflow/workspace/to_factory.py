"""Reads a graph of RooFit nodes as it is now, and gives the factory string that makes each node."""

import ctypes
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from rooflow._root import data_member, label, root
from rooflow._types import RootObject
from rooflow._variables import states
from rooflow.errors import ModelError
from rooflow.workspace.factory_classes import PDFS, words_of
from rooflow.workspace.names import Names, safe_name

MAX_CHARACTERS = 63_000  # RooFit cuts a string off at 64,000, without a word
NO_BOUND = 1e30  # the factory takes no infinity

NORM_SHIFTS = "RooStats::HistFactory::FlexibleInterpVar"
SHAPE_SHIFTS = "PiecewiseInterpolation"
BIN_WIDTH = "RooBinWidthFunction"
HISTOGRAMS = ("RooHistFunc", "RooHistPdf")


class _Joined(NamedTuple):
    """Arguments in the places of a template."""

    template: str
    parts: tuple[Any, ...]


def _inputs(node: RootObject) -> list[Any]:
    """The nodes and lists of nodes that a node reads, in the order in which its class declares them."""
    proxies = [node.getProxy(index) for index in range(node.numProxies())]
    return [list(each) if isinstance(each, root().RooAbsCollection) else each.absArg() for each in proxies]


def _formula(node: RootObject) -> list[Any]:
    nodes, text = list(node.dependents()), re.sub(r"\bx\[(\d+)\]", r"@\1", str(node.expression()))
    places = {each.GetName(): f"@{index}" for index, each in enumerate(nodes)}
    if names := sorted((name for name in places if not name[0].isdigit()), key=len, reverse=True):
        pattern = rf"(?<![\w@.:])({'|'.join(map(re.escape, names))})(?![\w(:])"
        text = re.sub(pattern, lambda found: places[found[0]], text)
    if re.search("['\"]", text):
        raise ModelError(f"the formula of {label(node)!r} has quotes, which a factory string cannot hold")
    return [f"'{''.join(text.split())}'", *(nodes or ["0"])]


def _sum_of_pdfs(node: RootObject) -> tuple[str, list[Any]]:
    pdfs, shares = list(node.pdfList()), list(node.coefList())
    if not shares:
        return "AddPdf", [pdfs]
    if is_recursive := data_member(node, "_recursive", ctypes.c_bool).value:
        shares = [shares[0], *(share.variables()[0] for share in shares[1:-1])]
    terms = [_Joined("{}*{}", pair) for pair in zip(shares, pdfs, strict=False)]
    return "RSUM" if is_recursive else "SUM", [*terms, *pdfs[len(shares) :]]


def _factor(product: RootObject, pdf: RootObject) -> Any:
    if not len(listed := product.findPdfNSet(pdf)):
        return pdf
    sign = "|" if listed.GetName() == "cset" else "|~"
    if len(listed) == 1:
        return _Joined(f"{{}}{sign}{{}}", (pdf, listed[0]))
    if sign != "|":
        raise ModelError(f"the factory has no form for the conditional factor {label(pdf)!r}")
    # RooFit crashes on a list in braces here.
    return _Joined(f"{{}}|set::{{}}_given({','.join(['{}'] * len(listed))})", (pdf, pdf, *listed))


def state_pdfs(node: RootObject) -> dict[str, RootObject]:
    """The pdfs of a simultaneous one, by state."""
    return {state: pdf for state in states(node.indexCat()) if (pdf := node.getPdf(state))}


def _plain_states(category: RootObject) -> dict[str, str]:
    return Names().new_for_all(states(category))


def _simultaneous(node: RootObject) -> list[Any]:
    plain = _plain_states(node.indexCat())
    return [node.indexCat(), *(_Joined("{}={}", (plain[s], pdf)) for s, pdf in state_pdfs(node).items())]


def _crystal_ball(node: RootObject) -> list[Any]:
    x, mean, left, right, *tails = _inputs(node)
    return [x, mean, left, right, *tails] if node.hasAlphaR() else [x, mean, left, *tails]


def _if_set(value: Any, default: Any = False) -> list[str]:
    """The last argument of a constructor, where it is not the default."""
    return [] if value == default else [repr(value if isinstance(value, float) else int(value))]


def _extended(node: RootObject) -> list[Any]:
    return [*_inputs(node), *([f"'{name.GetName()}'"] if (name := node.getRangeName()) else [])]


def _convolution(node: RootObject) -> list[Any]:
    if node.getPdfConvVar():
        raise ModelError(f"the factory has no form for {label(node)!r}, a convolution in a function")
    return [node.getConvVar(), node.getPdf1(), node.getPdf2()]


def _decay(node: RootObject, *order: int) -> list[Any]:
    """``order`` has the places of the constructor's arguments among the class's own inputs."""
    resolution, _, _, *own = _inputs(node)
    sides = words_of("Decay")[data_member(node, "_type", ctypes.c_int).value]
    return [*(own[place] for place in order), resolution, sides]


def _hypatia(node: RootObject) -> list[Any]:
    _, shape, zeta, beta, *_ = inputs = _inputs(node)
    if zeta.getVal() == beta.getVal() == 0 and not isinstance(shape, root().RooRealVar):
        raise ModelError(f"plain RooFit would crash on {label(node)!r}; make its lambda a variable, as l[-2]")
    return inputs


def _histogram(node: RootObject) -> list[Any]:
    if not all(axis.isFundamental() for axis in node.variables()):
        raise ModelError(f"the histogram {label(node)!r} has a function for an axis")
    return [list(node.variables()), str(node.dataHist().GetName()), *_if_set(node.getInterpolationOrder(), 0)]


_ARGUMENTS: dict[str, Callable[[RootObject], list[Any]]] = {
    **{f"Roo{kind}": _inputs for kind in (*PDFS, "EffProd", "GaussModel", "IntegralMorph", "TruthModel")},
    **dict.fromkeys(HISTOGRAMS, _histogram),
    "ParamHistFunc": _inputs,
    "RooAddition": lambda n: list(n.list()),
    "RooAddModel": lambda n: [list(n.pdfList()), list(n.coefList())],
    "RooBDecay": lambda n: _decay(n, 0, 1, 2, 3, 4, 5, 6, 7),
    "RooBMixDecay": lambda n: _decay(n, 6, 2, 3, 4, 5, 0, 1),
    "RooConstVar": lambda n: [repr(n.getVal())],
    "RooCrystalBall": _crystal_ball,
    "RooDecay": lambda n: _decay(n, 0, 1),
    "RooEfficiency": lambda n: [n.effFunc(), n.cat(), f"'{_plain_states(n.cat())[str(n.sigCatName())]}'"],
    "RooExponential": lambda n: [*_inputs(n), *_if_set(n.negateCoefficient())],
    "RooExtendPdf": _extended,
    "RooFFTConvPdf": _convolution,
    "RooFormulaVar": _formula,
    "RooGenericPdf": _formula,
    "RooHypatia2": _hypatia,
    "RooJohnson": lambda n: [
        *_inputs(n),
        *_if_set(max(data_member(n, "_massThreshold", ctypes.c_double).value, -NO_BOUND), -NO_BOUND),
    ],
    "RooLognormal": lambda n: [*_inputs(n), *_if_set(n.useStandardParametrization())],
    "RooNovosibirsk": lambda n: [_inputs(n)[index] for index in (0, 2, 1, 3)],
    "RooPoisson": lambda n: [*_inputs(n), *_if_set(n.getNoRounding())],
    "RooPolyVar": lambda n: [*_inputs(n), *_if_set(n.lowestOrder(), 0)],
    "RooPolynomial": lambda n: [*_inputs(n), *_if_set(n.lowestOrder(), 1)],
    "RooProdPdf": lambda n: [_factor(n, pdf) for pdf in n.pdfList()],
    "RooProduct": lambda n: [*n.realComponents(), *n.categoricalComponents()],
    "RooRealSumPdf": lambda n: [list(n.funcList()), list(n.coefList()), str(int(n.canBeExtended()))],
    "RooSimultaneous": _simultaneous,
    "RooVoigtian": lambda n: [*_inputs(n), *_if_set(data_member(n, "_doFast", ctypes.c_bool).value)],
    SHAPE_SHIFTS: lambda n: [n.nominalHist(), list(n.lowList()), list(n.highList()), list(n.paramList())],
    # The factory cannot call the constructors of these two. They are here for the nodes that they read.
    NORM_SHIFTS: lambda n: list(n.variables()),
    BIN_WIDTH: lambda n: [n.histFunc()],
}
_OPERATORS = {
    "RooAddition": "sum",
    "RooFFTConvPdf": "FCONV",
    "RooFormulaVar": "expr",
    "RooGenericPdf": "EXPR",
    "RooProdPdf": "PROD",
    "RooProduct": "prod",
    "RooSimultaneous": "SIMUL",
}


def _call(node: RootObject) -> tuple[str, list[Any]]:
    kind = node.ClassName()
    if kind == "RooAddPdf":
        return _sum_of_pdfs(node)
    if kind == "RooRealVar" and any(node.getBinning(n).isParameterized() for n in binning_names(node)):
        raise ModelError(f"the range of {label(node)!r} is a function, which a factory string cannot say")
    if kind in ("RooRealVar", "RooCategory"):
        return kind, []
    if kind not in _ARGUMENTS:
        raise ModelError(f"{label(node)!r} is a {kind}, for which rooflow has no factory string")
    return _OPERATORS.get(kind, kind.removeprefix("Roo")), _ARGUMENTS[kind](node)


def binning_names(variable: RootObject) -> list[str]:
    """The names of a variable's ranges and binnings. The default one has the empty name."""
    return sorted(map(str, variable.getBinningNames()))


def _nodes_in(arguments: Iterable[Any]) -> Iterator[RootObject]:
    for argument in arguments:
        if isinstance(argument, list | _Joined):
            yield from _nodes_in(argument if isinstance(argument, list) else argument.parts)
        elif not isinstance(argument, str):
            yield argument


def _inline(node: RootObject) -> str | None:
    """The number for a nameless constant. RooFit would take two that agree in six digits for one."""
    if node.ClassName() != "RooConstVar" or safe_name(node.GetName()) == node.GetName():
        return None
    text = f"{node.getVal():g}"
    return text if float(text) == node.getVal() and math.isfinite(node.getVal()) else None


class Graph:
    """Some nodes and all that they read. `ModelError` names the first node that has no string.

    Attributes
    ----------
    variables, functions
        The variables and categories; and the other nodes, each after those that it reads.
    names
        Hands out names that none of them has.
    """

    def __init__(self, tops: Iterable[RootObject]) -> None:
        self.variables: list[RootObject] = []
        self.functions: list[RootObject] = []
        self._calls: dict[str, tuple[str, list[Any]]] = {}
        self._numbers: dict[str, str] = {}
        for node in tops:
            self._visit(node)
        self.names = Names()
        self._spelling = self.names.new_for_all(self._calls) | self._numbers

    def _visit(self, node: RootObject) -> None:
        if (name := node.GetName()) in self._calls or name in self._numbers:
            return
        if number := _inline(node):
            self._numbers[name] = number
            return
        kind, arguments = self._calls[name] = _call(node)
        for each in _nodes_in(arguments):
            self._visit(each)
        (self.variables if kind in ("RooRealVar", "RooCategory") else self.functions).append(node)

    def name(self, node: RootObject) -> str:
        """What strings call a node: its name, unless the factory would misread that."""
        return self._spelling[node.GetName()]

    def string(self, node: RootObject) -> str:
        """The string of a node. That of a constant variable leaves out its range."""
        name = self.name(node)
        kind, arguments = self._calls[node.GetName()]
        if kind == "RooCategory":
            plain = _plain_states(node)
            return f"{name}[{','.join(f'{plain[state]}={index}' for state, index in states(node).items())}]"
        if kind == "RooRealVar":
            value = node.getVal()
            if not math.isfinite(value):
                raise ModelError(f"{label(node)!r} has the value {value}")
            bounds = max(node.getMin(), min(value, -NO_BOUND)), min(node.getMax(), max(value, NO_BOUND))
            return f"{name}[{','.join(map(repr, (value,) if node.isConstant() else (value, *bounds)))}]"
        return self.call(kind, name, *arguments)

    def call(self, kind: str, name: str, *arguments: Any) -> str:
        """A string whose arguments are nodes, text, or lists of those."""
        text = f"{kind}::{name}({','.join(map(self._spelled, arguments))})"
        if len(text) > MAX_CHARACTERS:
            raise ModelError(
                f"the factory string of {name!r} is beyond the limit of {MAX_CHARACTERS} characters"
            )
        return text

    def _spelled(self, argument: Any) -> str:
        if isinstance(argument, _Joined):
            return argument.template.format(*map(self._spelled, argument.parts))
        if isinstance(argument, list):
            return "{" + ",".join(map(self._spelled, argument)) + "}"
        return argument if isinstance(argument, str) else self.name(argument)
