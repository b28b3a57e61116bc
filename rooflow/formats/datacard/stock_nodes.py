"""What each of Combine's classes is, in stock RooFit."""

import json
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from rooflow._root import as_set, root
from rooflow._types import Array, RootObject
from rooflow._variables import bin_edges, set_bin_edges
from rooflow.errors import ModelError
from rooflow.spec.expression import Expression, number, parse_formula, variable
from rooflow.workspace.attributes import EDGES, SPLINE_RANGE
from rooflow.workspace.formula_nodes import FormulaNodes
from rooflow.workspace.norm_formulas import joined
from rooflow.workspace.recipe import Recipe

_SMOOTH_SIGN = "u * (15 - 10*u^2 + 3*u^4) / 8"


class CombineClass(NamedTuple):
    """``stock`` makes a node of the same meaning from a class with this base and these proxies."""

    members: str
    stock: Callable[[Recipe, RootObject], RootObject]
    stand_in: str = "RfPdf"


def put_stock_nodes(workspace: RootObject, kinds: Mapping[str, CombineClass]) -> None:
    """Replace the stand-ins, whose classes are the keys of ``kinds``, under their own names."""
    if not kinds:
        return
    recipe = Recipe(workspace)
    for old in [node for node in workspace.components() if node.ClassName() in kinds]:
        new = kinds[old.ClassName()].stock(recipe, old)
        new.SetName(old.GetName())
        for client in list(old.clients()):
            client.redirectServers(as_set([new]))
        workspace.RecursiveRemove(old)
        recipe.hand_over()


def _double_crystal_ball(recipe: Recipe, old: RootObject) -> RootObject:
    mean, tails = old.mean.arg(), (each.arg() for each in (old.alpha1, old.n1, old.alpha2, old.n2))
    if offset := old.xp.absArg():
        mean = recipe.combined("sum", f"{old.GetName()}_mean", [mean, offset])
    return recipe.node("RooCrystalBall", old.GetName(), old.x.arg(), mean, old.width.arg(), *tails)


def _as_its_base(recipe: Recipe, old: RootObject) -> RootObject:
    return recipe.keep(root().RooCrystalBall(old, old.GetName()))


def _bernstein(recipe: Recipe, old: RootObject) -> RootObject:
    first = recipe.constant(f"{old.GetName()}_first", 1)
    return recipe.node("RooBernstein", old.GetName(), old._x.arg(), [first, *old._coefList])


def _power(recipe: Recipe, old: RootObject) -> RootObject:
    factor = recipe.constant(f"{old.GetName()}_factor", 1)
    return recipe.node("RooPowerSum", old.GetName(), old.x.arg(), [factor], [old.c.arg()])


def _spline(recipe: Recipe, old: RootObject) -> RootObject:
    name, method = old.GetName(), str(old.type_)
    knots, values = np.array(list(old.x_)), np.array(list(old.y_))
    if method not in _SPLINES:
        raise ModelError(f"the spline {name!r} is of the kind {method[:40]}; use CSPLINE or LINEAR")
    if len(knots) < 2 or not (np.diff(knots) > 0).all() or not np.isfinite(values).all():
        raise ModelError(f"the spline {name!r} needs finite values at two or more rising points; correct it")
    made = _SPLINES[method](recipe, name, old.xvar_.arg(), knots, values)
    made.setStringAttribute(SPLINE_RANGE, json.dumps([old.xvar_.arg().GetName(), knots[0], knots[-1]]))
    return made


def _natural_spline(recipe: Recipe, name: str, x: RootObject, knots: Array, values: Array) -> RootObject:
    from scipy.interpolate import CubicSpline

    # ROOT's spline is one cubic over the two intervals at each end, so more points there make it natural.
    points = np.union1d(knots, np.linspace(knots[[0, -2]], knots[[1, -1]], 4)[1:3])
    # ROOT 6.38 does not take the arrays themselves.
    graph = root().TGraph(len(points), points, CubicSpline(knots, values, bc_type="natural")(points))
    return recipe.node("RooSpline", name, x, graph)


def _polyline(recipe: Recipe, name: str, x: RootObject, knots: Array, values: Array) -> RootObject:
    slopes, parts = np.diff(values) / np.diff(knots), [recipe.constant(f"{name}_start", values[0])]
    for numbers in zip(slopes, knots, knots[1:], strict=False):
        constants = [recipe.constant(f"{name}_number", each) for each in numbers]
        parts.append(recipe.formula(f"{name}_piece", "@1*(min(max(@0,@2),@3)-@2)", [x, *constants]))
    return recipe.combined("sum", name, parts)


def _parametric_histogram(recipe: Recipe, old: RootObject) -> RootObject:
    name, x, edges = old.GetName(), old.x.arg(), np.array(list(old.bins))
    if not isinstance(x, root().RooRealVar) or len(edges) != len(old.pars) + 1:
        raise ModelError(f"the histogram {name!r} needs a plain variable, and a function for each bin")
    contents, own_edges = _morphed_contents(recipe, old), bin_edges(x)
    set_bin_edges(x, edges)  # new histograms take their bins from the variable
    per_width = recipe.finish(recipe.histogram(f"{name}_per_width", x, 1 / np.diff(edges)))
    bins = recipe.node("ParamHistFunc", f"{name}_contents", [x], contents)
    set_bin_edges(x, own_edges)
    made = recipe.step_pdf(name, [per_width, bins])
    made.setFloor(True)
    made.setStringAttribute(EDGES, json.dumps(edges.tolist()))
    return made


def bin_contents(pdf: RootObject) -> tuple[Array, list[RootObject]] | None:
    """The edges and the contents of a pdf that was a RooParametricHist."""
    if pdf.ClassName() != "RooRealSumPdf" or not (edges := pdf.getStringAttribute(EDGES)):
        return None
    return np.array(json.loads(edges)), list(pdf.funcList()[0].realComponents()[1].paramList())


def _morphed_contents(recipe: Recipe, old: RootObject) -> list[RootObject]:
    """Each morph changes a bin by a number of events, and their relative changes multiply."""
    if not len(old._coeffList):
        return list(old.pars)
    nodes = {node.GetName(): node for node in (*old.pars, *old._coeffList)}
    pulls = [variable(node.GetName()) for node in old._coeffList]
    rounded = [_smooth_size(pull, old._smoothRegion) for pull in pulls]
    change = parse_formula("1 + (x*odd + size*even) / content", ["x", "odd", "size", "even", "content"])
    formulas = []
    for node, differences, sums in zip(old.pars, old._diffs, old._sums, strict=True):
        content = variable(node.GetName())
        changes = (
            change.substituted(
                {"x": x, "odd": number(odd / 2), "size": size, "even": number(even / 2), "content": content}
            )
            for x, size, odd, even in zip(pulls, rounded, differences, sums, strict=True)
            if odd or even
        )
        formulas.append(joined("*", [content, *changes]))
    maker = FormulaNodes(recipe, nodes, formulas)
    return [maker.node(f"{old.GetName()}_morphed", formula) for formula in formulas]


def _smooth_size(x: Expression, region: float) -> Expression:
    if not region > 0:
        return Expression("abs", (x,))
    inside = parse_formula("max(-1, min(1, x/region))", ["x", "region"])
    u = inside.substituted({"x": x, "region": number(region)})
    return joined("*", [x, parse_formula(_SMOOTH_SIGN, ["u"]).substituted({"u": u})])


_SPLINES = {"CSPLINE": _natural_spline, "LINEAR": _polyline}
_CRYSTAL_BALLS = [
    CombineClass("RooAbsPdf x mean width alpha1 n1 alpha2 n2", _double_crystal_ball),
    CombineClass("RooAbsPdf x xp mean width alpha1 n1 alpha2 n2", _double_crystal_ball),
    CombineClass("RooCrystalBall", _as_its_base, "RfCry"),
]
CLASSES = {
    "RooDoubleCB": _CRYSTAL_BALLS,
    "RooDoubleCBFast": _CRYSTAL_BALLS,
    "RooBernsteinFast": [CombineClass("RooAbsPdf _x _coefList", _bernstein)],
    "RooPower": [CombineClass("RooAbsPdf x c", _power)],
    "RooSpline1D": [CombineClass("RooAbsReal xvar_", _spline, "RfFun")],
    "RooParametricHist": [
        CombineClass("RooAbsPdf x pars", _parametric_histogram),
        CombineClass("RooAbsPdf x pars _coeffList", _parametric_histogram),
    ],
}
"""The versions of each class."""
