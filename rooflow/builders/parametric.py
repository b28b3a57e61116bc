"""Models written in RooFit's factory language."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rooflow import _arguments as check
from rooflow._arguments import file_path
from rooflow._root import label, quiet, root
from rooflow._types import FilePath, RootObject
from rooflow.builders.constraints import Constraints, estimated, name_measurements, read_constraints
from rooflow.builders.shapes import Shapes
from rooflow.converters.data import WEIGHT, Weights
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.workspace import roles
from rooflow.workspace.datasets.columns import as_columns
from rooflow.workspace.datasets.filling import set_data, take_global_observables
from rooflow.workspace.definitions import Variable
from rooflow.workspace.factory_language import Program
from rooflow.workspace.fit_ranges import set_fit_range
from rooflow.workspace.from_factory import fill_workspace
from rooflow.workspace.macros import add_macros
from rooflow.workspace.measurements import declare_global_observables, require_finite_ranges
from rooflow.workspace.model_configs import add_model_configs
from rooflow.workspace.root_model import RootModel

type Names = str | Sequence[str] | None
type Pair = Sequence[float]
type Intervals = Pair | Sequence[Pair]

# A range that ends this many widths from a single reading cuts off 3e-5 of its Gaussian.
_HARMLESS_TRUNCATION = 4


def parametric(
    *factory_strings: str,
    data: Any = None,
    observables: Names = None,
    poi: Names = None,
    global_observables: Names = None,
    constraints: Constraints = None,
    shapes: Mapping[str, Any] | None = None,
    weights: Weights = None,
    fit_range: Intervals | Mapping[str, Intervals] | None = None,
    conditional: Names = None,
    macros: FilePath | Sequence[FilePath] | None = None,
) -> Model:
    """Build a model from RooFit factory strings. The last pdf that is not under `constraints` is the model.

    Parameters
    ----------
    *factory_strings
        Variables, functions and pdfs, each defined before its use. `formula` writes such a string.
    data
        A DataFrame, a mapping of columns, an array, a TTree, an RDataFrame, an uproot tree or a RooDataSet;
        or, for a binned fit, a RooDataHist or a histogram of hist, boost-histogram, uproot or ROOT.
        A row that is not finite or is out of range is an error.
    observables
        By default, the variables that the pdfs describe and that the data have columns for.
    poi
        The parameter of interest, or several. By default ``mu``, or else the only free parameter.
    global_observables
        The measured values in constraints, needed only where the constraint does not show which that is.
    constraints
        A pdf that multiplies the model, as a name or a factory string; ``{parameter: (estimate,
        uncertainty)}`` for Gaussians; a `Fit`, for a multivariate Gaussian with its values and covariance,
        at which those parameters then start; or a list of any of these.
    shapes
        Pdfs that the strings may use, by name. A histogram gives a template, and events give a kernel
        estimate. A key may say more: ``"bkg(mass)"`` names the observable, ``"bkg(smooth)"`` interpolates
        a template, and ``"bkg(mass, 2)"`` makes the kernels twice as wide.
    weights
        The name of a column, or an array. By default the column ``weight``, if there is one.
    fit_range
        ``(low, high)`` or a list of those, or a mapping from observables to such. Only the data in there
        are fitted.
    conditional
        Observables that the model does not describe, such as an error for each event. A variable that has
        only a range and a column in the data is one too, if ``observables`` leaves it out.
    macros
        C++ files whose functions formulas may call. They are compiled now, and stored in the workspace.

    Returns
    -------
    Model
        It holds a new RooWorkspace.

    Examples
    --------
    >>> model = parametric("Gaussian::peak(x[0,10], mean[5,0,10], 0.5)", data=[4.8, 5.3])
    >>> [parameter.name for parameter in model.parameters]
    ['mean']
    """
    files = macros if isinstance(macros, Iterable) and not isinstance(macros, str) else [macros]
    paths = [] if macros is None else [file_path("a macro", file) for file in files]
    with quiet():
        workspace = root().RooWorkspace("w")
        functions = add_macros(workspace, paths)
    program = Program(functions)
    tabulated = Shapes(program, shapes)
    pdf, listed = _read(program, factory_strings, constraints, tabulated.names)
    named = () if observables is None else check.names("the observable", observables)
    tabulated.find_axes(pdf, named or roles.likely_observables(program, pdf, (), listed))
    leaves = program.leaves([pdf])
    measured = _chosen("global observable", global_observables, leaves)
    observed = _chosen("observable", observables, leaves) or roles.likely_observables(
        program, pdf, measured, listed
    )
    given = _chosen("conditional observable", conditional, leaves)
    observed, columns = [name for name in observed if name not in given], None
    if data is not None:
        columns = as_columns(
            data, [*leaves, weights if isinstance(weights, str) else WEIGHT], [*observed, *given]
        )
        if observables is None:
            observed = roles.observables_among(program, pdf, columns, observed, given)
        choosing = roles.indices(program, pdf)
        bare = [n for n in leaves if n in columns and n not in choosing and not roles.has_value(program, n)]
        given += [name for name in bare if name not in (*observed, *given)]
    elif weights is not None:
        raise ModelError("weights are given without data; give the data too")
    if not observed:
        raise ModelError(f"cannot tell the observables of {pdf!r}; choose observables=[...] from {leaves!r}")
    variables = [name for name in leaves if isinstance(program.definitions[name], Variable)]
    pois = _chosen("parameter", poi, variables)
    observed = [*observed, *given]
    _check_distinct(observed, measured, pois)
    roles.check_structure(program, pdf, observed, given)
    measured += name_measurements(program, pdf, [*observed, *measured])
    tables = tabulated.tables(columns or {})

    with quiet():
        nodes = fill_workspace(workspace, program, functions, tables)
        if (
            poi is None
            and "mu" in leaves
            and "mu" not in [*observed, *measured]
            and not nodes["mu"].isCategory()
        ):
            pois = ["mu"]
        for name in [*observed, *pois]:
            nodes[name].setConstant(False)
        axes = [nodes[name] for name in observed]
        structure = declare_global_observables(workspace, nodes[pdf], axes, [nodes[n] for n in measured])
        free = [name for name in variables if name not in observed and not nodes[name].isConstant()]
        if poi is None and not pois and len(free) == 1:
            pois = free
        for name in estimated(constraints):
            if nodes[name].isConstant():
                raise ModelError(
                    f"{name!r} is a constant, so its constraint would do nothing; give it a range, "
                    f"as in {name}[start,low,high]"
                )
        require_finite_ranges(nodes[pdf], axes)
        _check_yields(nodes[pdf], [nodes[name] for name in program.reached([pdf])])
        if fit_range is not None:
            set_fit_range(axes, fit_range)
        tested, conditions = ([nodes[name] for name in names] for names in (pois, given))
        add_model_configs(
            workspace, nodes[pdf], axes, structure.global_observables.values(), tested, conditions
        )
        model = RootModel(workspace, data_name=None)
        if columns is not None:
            take_global_observables(model, data)
            model = set_data(model, columns, weights, binned=False)
            _check_single_readings(model)
    return Model(model)


def _read(
    program: Program, texts: Iterable[str], constraints: Constraints, shapes: Sequence[str]
) -> tuple[str, list[str]]:
    """Read all definitions. Return the names of the complete pdf and of the listed constraints."""
    outermost = [*shapes, *map(program.read, texts)]
    factors, pdfs = read_constraints(program, constraints), set(program.pdfs())
    candidates = [name for name in outermost if name in pdfs and name not in factors]
    if not candidates:
        raise ModelError(
            "no factory string defines a pdf; give one, such as 'Gaussian::g(x[0,10], m[5,0,10], 1)'"
        )
    return roles.with_constraints(program, candidates[-1], factors), factors


def _chosen(kind: str, names: Names, known: Sequence[str]) -> list[str]:
    listed = () if names is None else check.names(f"the {kind}", names)
    return [check.choice(kind, name, known) for name in dict.fromkeys(listed)]


def _check_distinct(*groups: Sequence[str]) -> None:
    names = [name for group in groups for name in group]
    for name in names:
        if names.count(name) > 1:
            raise ModelError(
                f"{name!r} can be only one of an observable, a global observable and a POI; choose"
            )


def _check_yields(pdf: RootObject, nodes: Iterable[RootObject]) -> None:
    """RooFit drops the yields, with at most a warning, where it cannot make one of them."""
    for node in nodes:
        if isinstance(node, root().RooProdPdf):
            extended = [label(factor) for factor in node.pdfList() if factor.canBeExtended()]
            if len(extended) > 1:
                raise ModelError(f"the factors {extended!r} of {label(node)!r} each have a yield; keep one")
        elif node.ClassName() in ("RooMultiPdf", "RooIntegralMorph"):
            if any(isinstance(part, root().RooAbsPdf) and part.canBeExtended() for part in node.servers()):
                raise ModelError(
                    f"{label(node)!r} would drop the yields of its pdfs; leave them out, and give it one"
                )
        elif isinstance(node, root().RooSimultaneous):
            parts = [part for part in pdf.servers() if isinstance(part, root().RooAbsPdf)]
            plain = [label(part) for part in parts if not part.canBeExtended()]
            if 0 < len(plain) < len(parts):
                raise ModelError(f"in {label(node)!r}, {plain!r} have no yield but others do; give all one")


def _check_single_readings(model: RootModel) -> None:
    """RooFit renormalises a Gaussian to its range. Nobody means that for a single reading."""
    assert model.data is not None
    if model.data.numEntries() != 1 or model.pdf.canBeExtended():
        return
    row = model.data.get(0)
    for term in model.structure.factors:
        if isinstance(term, root().RooGaussian) and (reading := row.find(term.getX().GetName())):
            margin = min(reading.getVal() - reading.getMin(), reading.getMax() - reading.getVal())
            if margin < _HARMLESS_TRUNCATION * term.getSigma().getVal():
                raise ModelError(
                    f"the range of {label(reading)!r} cuts off the Gaussian {label(term)!r} near the single "
                    f"reading {reading.getVal():g}, which biases it; write {label(reading)}[-inf,inf]"
                )
