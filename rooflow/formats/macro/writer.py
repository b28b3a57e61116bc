"""Writes the macro of a model.

It is a macro without a name, which ROOT runs whatever its file is called.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from rooflow._root import as_set, owned, quiet, root
from rooflow._types import RootObject
from rooflow._variables import states
from rooflow.errors import ModelError
from rooflow.formats.macro import cpp, settings
from rooflow.model import Model
from rooflow.workspace import macros
from rooflow.workspace.names import safe_name
from rooflow.workspace.root_model import BACKGROUND_CONFIG, RootModel
from rooflow.workspace.storage import FORMAT_KEY, FORMAT_VERSION
from rooflow.workspace.to_factory import BIN_WIDTH, HISTOGRAMS, NORM_SHIFTS, Graph, state_pdfs

# At these sizes a macro runs for about a minute, or has 50 MB. The time grows faster than the nodes.
MAX_NODES = 25_000
MAX_NUMBERS = 2_000_000

_ROLES = (
    *("Observables", "ConditionalObservables", "GlobalObservables", "ParametersOfInterest"),
    *("NuisanceParameters", "ConstraintParameters", "ExternalConstraints"),
)

_HEAD = """\
// A RooFit model with its data and ModelConfigs, written by rooflow. To run it:
//    root -l -b -q THIS_FILE
// It writes the workspace beside itself, to a file of the same name that ends in .root.
"""
_START = """\
RooMsgService::instance().getStream(1).minLevel = RooFit::WARNING;
RooMsgService::instance().clearErrorCount();
auto check = [] { // the factory reports a failure only in the log
   if (RooMsgService::instance().errorCount())
      throw std::runtime_error("RooFit reported the errors above");
};"""
_HELPERS = {
    "RooHistFunc": """\
auto histFunc = [&](const char *name, const char *axes, std::initializer_list<double> contents) {
   RooDataHist table(TString(name) + "DHist", "", w.argSet(axes));
   for (std::size_t bin = 0; bin < contents.size(); ++bin)
      table.set(bin, contents.begin()[bin], 0.0);
   w.import(RooHistFunc(name, name, w.argSet(axes), table), RooFit::Silence());
};""",
    NORM_SHIFTS: """\
auto flexibleInterpVar = [&](const char *name, const char *parameters, double nominal,
                             std::initializer_list<double> low, std::initializer_list<double> high,
                             std::initializer_list<int> codes) {
   RooArgList shifts;
   for (auto const &parameter : ROOT::Split(parameters, ",", true))
      shifts.add(w.argSet(parameter));
   check();
   w.import(RooStats::HistFactory::FlexibleInterpVar(name, name, shifts, nominal, low, high, codes),
            RooFit::RecycleConflictNodes(), RooFit::Silence());
};""",
}
_HELPERS["RooHistPdf"] = _HELPERS["RooHistFunc"].replace("histFunc", "histPdf").replace("HistFunc", "HistPdf")
_SAVE = f"""\
check();
TString path = __FILE__;
path = path.Remove(path.Last('.')) + ".root";
const TString draft = path + ".part"; // so that a failure leaves no half of a file
TFile file(draft, "RECREATE");
TNamed format("{FORMAT_KEY}", "{FORMAT_VERSION}");
const bool written = !file.IsZombie() && file.WriteTObject(&w) > 0 && file.WriteTObject(&format) > 0;
file.Close();
if (!written || file.TestBit(TFile::kWriteError) || gSystem->Rename(draft, path) != 0) {{
   gSystem->Unlink(draft);
   throw std::runtime_error(("cannot write " + path).Data());
}}
std::cout << "Wrote " << path << std::endl;"""
_FAIL = """\
} catch (const std::exception &error) {
   std::cerr << "Error: no workspace was written: " << error.what() << std::endl;
   gSystem->Exit(1);
}"""


def write_macro(model: Model, path: Path) -> None:
    source = model.root_model
    macros.require_compiled(source.workspace)  # so that the check runs nothing new
    with quiet():
        body = list(_Writer(source).statements())
    lines = ["{", "try {", *cpp.indented(body), _FAIL, "}"]
    path.write_text(_HEAD + "\n".join(lines) + "\n", encoding="ascii")


def _section(title: str, lines: Iterable[str]) -> list[str]:
    listed = list(lines)
    return ["", f"// {title}", *listed] if listed else []


def _has_odd_states(category: RootObject) -> bool:
    return any(state != safe_name(state) for state in states(category))


class _Writer:
    def __init__(self, model: RootModel) -> None:
        self._model, workspace = model, model.workspace
        names = dict.fromkeys([model.config_name, BACKGROUND_CONFIG])
        self._configs = [config for name in names if (config := workspace.obj(name)) and config.GetPdf()]
        self._columns = [workspace.arg(node.GetName()) for node in model.data.get()] if model.data else []
        own = ("CACHE_", *(f"{each.GetName()}_" for each in workspace.allGenericObjects()))
        sets = {str(name): list(members) for name, members in workspace.sets()}
        self._sets = {name: members for name, members in sets.items() if not name.startswith(own)}
        tops = [*model.variables().values(), *self._columns]
        for config in self._configs:
            tops += [pdf for pdf in (config.GetPdf(), config.GetPriorPdf()) if pdf]
            tops += [node for role in _ROLES for node in getattr(config, f"Get{role}")() or ()]
        self._graph = Graph([*tops, *(node for members in self._sets.values() for node in members)])
        self._histograms = [node for node in self._graph.functions if node.ClassName() in HISTOGRAMS]
        self._check_size()

    def _check_size(self) -> None:
        nodes = len(self._graph.variables) + len(self._graph.functions)
        numbers = sum(node.dataHist().numEntries() for node in self._histograms)
        if data := self._model.data:
            numbers += data.numEntries() * (len(self._columns) + data.isWeighted())
        for count, limit, what in (
            (nodes, MAX_NODES, "nodes"),
            (numbers, MAX_NUMBERS, "numbers of data and bins"),
        ):
            if count > limit:
                raise ModelError(f"it has {count} {what}, beyond a macro's limit of {limit}")

    def statements(self) -> Iterator[str]:
        graph, workspace = self._graph, self._model.workspace
        yield f"RooWorkspace w({cpp.text(workspace.GetName())});"
        yield from _START.splitlines()
        for kind in sorted({node.ClassName() for node in graph.functions} & _HELPERS.keys()):
            yield from _HELPERS[kind].splitlines()
        yield from _section("Functions in C++", self._source())
        yield from _section("Variables", [*self._made(graph.variables), "check();"])
        yield from _section("Their ranges, bins and first steps", self._variable_settings())
        yield from _section("Histograms", self._made(self._histograms))
        functions = [node for node in graph.functions if node.ClassName() not in HISTOGRAMS]
        yield from _section("Functions and pdfs", [*self._made(functions), "check();"])
        yield from _section("Their settings", self._function_settings())
        yield from _section(
            "Attributes. Those of rooflow hold names, notes and default bounds", self._attributes()
        )
        sets = [f"w.defineSet({cpp.text(name)}, {self._set(nodes)});" for name, nodes in self._sets.items()]
        yield from _section("Named sets", sets)
        if self._model.data:
            yield from _section("Data", cpp.block(self._data()))
        yield from _section(
            "ModelConfigs", [line for c in self._configs for line in cpp.block(self._config(c))]
        )
        yield from _section("The file", _SAVE.splitlines())

    def _name(self, node: RootObject) -> str:
        return cpp.text(self._graph.name(node))

    def _names(self, nodes: Iterable[RootObject]) -> str:
        return cpp.text(",".join(map(self._graph.name, nodes)))

    def _set(self, nodes: Iterable[RootObject]) -> str:
        listed = list(nodes)
        return f"w.argSet({self._names(listed)})" if listed else "RooArgSet()"

    def _source(self) -> Iterator[str]:
        if (source := macros.macro_source(self._model.workspace)) is None:
            return
        yield f"TNamed source({cpp.text(macros.STORED_SOURCE)},"
        yield from cpp.indented(map(cpp.text, source.splitlines(keepends=True)))
        yield ");"
        yield "if (!gInterpreter->Declare(source.GetTitle()))"
        yield '   throw std::runtime_error("the functions do not compile");'
        yield "w.import(source);"

    def _made(self, nodes: Iterable[RootObject]) -> Iterator[str]:
        for node in nodes:
            yield from self._constructed(node) or [f"w.factory({cpp.text(self._graph.string(node))});"]

    def _constructed(self, node: RootObject) -> list[str]:
        """The statements that make a node, if its factory string alone does not."""
        kind, name = node.ClassName(), self._name(node)
        imported = "w.import({}, RooFit::RecycleConflictNodes(), RooFit::Silence());".format
        if kind in HISTOGRAMS:
            table, axes = node.dataHist(), list(node.variables())
            contents = cpp.numbers(table.weight(index) for index in range(table.numEntries()))
            helper = "histFunc" if kind == "RooHistFunc" else "histPdf"
            return self._in_bins(axes, table, f"{helper}({name}, {self._names(axes)}, {contents});")
        if kind == "ParamHistFunc":
            made = f"w.factory({cpp.text(self._graph.string(node))});"
            return self._in_bins(list(node.dataVars()), node.dataHist(), made)
        if kind == NORM_SHIFTS:
            values = f"{cpp.number(node.nominal())}, {cpp.numbers(node.low())}, {cpp.numbers(node.high())}"
            codes = ", ".join(map(str, node.interpolationCodes()))
            return [f"flexibleInterpVar({name}, {self._names(node.variables())}, {values}, {{{codes}}});"]
        if kind == BIN_WIDTH:
            bins = f"*static_cast<RooHistFunc *>(w.function({self._name(node.histFunc())}))"
            return [imported(f"RooBinWidthFunction({name}, {name}, {bins}, {int(node.divideByBinWidth())})")]
        if kind == "RooCategory" and _has_odd_states(node):
            defined = [f"w.cat({name})->defineType({cpp.text(s)}, {i});" for s, i in states(node).items()]
            return [imported(f"RooCategory({name}, {name})"), *defined]
        if kind == "RooSimultaneous" and _has_odd_states(node.indexCat()):
            pdfs = [f"{{{cpp.text(s)}, w.pdf({self._name(pdf)})}}" for s, pdf in state_pdfs(node).items()]
            listed = f"std::map<std::string, RooAbsPdf *>{{{', '.join(pdfs)}}}"
            category = f"*w.cat({self._name(node.indexCat())})"
            return ["check();", imported(f"RooSimultaneous({name}, {name}, {listed}, {category})")]
        return []

    def _in_bins(self, axes: list[RootObject], table: RootObject, statement: str) -> list[str]:
        """A statement that takes its bins from variables, which for that time have those of a table."""
        before, after = [], []
        for axis, own in zip(axes, table.get(), strict=True):
            if not axis.isCategory() and cpp.binning(own) != cpp.binning(axis):
                variable = f"w.var({self._name(axis)})"
                before.append(f"{variable}->setBinning({cpp.binning(own)});")
                after.append(f"{variable}->setBinning({cpp.binning(axis)});")
                after.append(f"{variable}->setVal({cpp.number(axis.getVal())});")
        return [*before, statement, *after]

    def _variable_settings(self) -> Iterator[str]:
        for node in self._graph.variables:
            for call in settings.variable_settings(node):
                yield f"w.{'cat' if node.isCategory() else 'var'}({self._name(node)})->{call};"

    def _function_settings(self) -> Iterator[str]:
        for node in self._graph.functions:
            for call in settings.function_settings(node, self._graph.name):
                found = f"w.function({self._name(node)})"
                is_common = hasattr(root().RooAbsReal, call.partition("(")[0])
                yield f"{found if is_common else f'static_cast<{node.ClassName()} *>({found})'}->{call};"

    def _attributes(self) -> Iterator[str]:
        for node in (*self._graph.variables, *self._graph.functions):
            for call in settings.attribute_settings(node, self._graph.name):
                yield f"w.arg({self._name(node)})->{call};"

    def _data(self) -> Iterator[str]:
        data, rows, nodes = self._model.data, self._model.rows, self._columns
        assert data
        assert rows
        name, columns = cpp.text(data.GetName()), [rows.column(node) for node in nodes]
        if rows.is_histogram:
            yield from self._in_bins(nodes, data, f'RooDataHist data({name}, "", {self._set(nodes)});')
            columns += [rows.weights, *([] if rows.variances is None else [rows.variances])]
        elif data.isWeighted():
            weight = f"RooFit::WeightVar({cpp.text(data.weightVar().GetName())})"
            yield f'RooDataSet data({name}, "", {self._set(nodes)}, {weight});'
            columns.append(rows.weights)
        else:
            yield f'RooDataSet data({name}, "", {self._set(nodes)});'
        if data.numEntries():
            yield f"static const double rows[][{len(columns)}] = {{"
            yield from cpp.indented(f"{cpp.numbers(row)}," for row in np.transpose(columns).tolist())
            yield from ("};", "RooArgSet event;", "data.get()->snapshot(event);")
            filling = [
                f"event.set{'CatIndex' if node.isCategory() else 'RealValue'}({self._name(node)}, row[{i}]);"
                for i, node in enumerate(nodes)
            ]
            weights = [f"row[{index}]" for index in range(len(nodes), len(columns))]
            if rows.is_histogram and rows.variances is None:
                weights *= 2  # a count is its own variance
            filling.append(f"data.add({', '.join(['event', *weights])});")
            yield from cpp.block(filling, "for (auto const &row : rows)")
        if measured := self._model.measured_values:
            yield from self._values("measured", [data.getGlobalObservables()[name] for name in measured])
            yield "data.setGlobalObservables(measured);"
        yield "w.import(data);"

    def _values(self, name: str, variables: Iterable[RootObject]) -> Iterator[str]:
        """A set with other values for some of the workspace's variables."""
        yield f"RooArgSet {name};"
        for node in variables:
            made = f'RooRealVar({self._name(node)}, "", {cpp.number(node.getVal())})'
            floated = "" if node.isConstant() else '->setAttribute("Constant", false)'
            yield f"{name}.addClone({made}){floated};"

    def _config(self, config: RootObject) -> Iterator[str]:
        yield f"RooStats::ModelConfig config({cpp.text(config.GetName())}, &w);"
        for role in ("Pdf", "PriorPdf"):
            if pdf := getattr(config, f"Get{role}")():
                yield f"config.Set{role}({self._name(pdf)});"
        for role in _ROLES:
            if (nodes := getattr(config, f"Get{role}")()) != root().nullptr:
                yield f"config.Set{role}({self._set(nodes)});"
        # Reading a snapshot, like setting one, changes the workspace's own variables.
        variables = as_set(self._model.workspace.allVars())
        state = owned(variables.snapshot())
        snapshot = owned(config.GetSnapshot())
        variables.assign(state)
        if snapshot:
            yield from self._values("point", snapshot)
            yield from ("RooArgSet start;", f"{self._set(snapshot)}.snapshot(start);")
            yield from ("config.SetSnapshot(point);", "w.allVars().assign(start);")
        yield "w.import(config);"
