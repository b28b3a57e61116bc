"""Pdfs from histograms and events, which factory strings use by name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rooflow import _arguments as check
from rooflow._root import label, quiet, root
from rooflow._types import Array
from rooflow.builders.smoothing import kernel_estimate, rebinned
from rooflow.converters import to_dataset, to_pandas
from rooflow.converters.data import WEIGHT
from rooflow.errors import ModelError, naming
from rooflow.spec.histograms import as_histogram
from rooflow.workspace.constructed import Table
from rooflow.workspace.datasets.columns import as_columns, is_table_of_bins
from rooflow.workspace.definitions import Call, Joined, Variable
from rooflow.workspace.factory_classes import SHAPE
from rooflow.workspace.factory_language import Program
from rooflow.workspace.root_model import set_label

_KEY = re.compile(r"\s*(\w+)\s*(?:\((.*)\))?\s*", re.DOTALL)
_ARGUMENT = re.compile(r"(?:[^,\[]|\[[^\]]*\]?)+")
_SMOOTH_BINS = {1: 1000, 2: 150}  # along each axis, by their number; RooFit interpolates in no more than two
_ROUNDING = 1e-6  # of a bin's width; ROOT's histograms may have edges in single precision
_UNNAMED = ("", "xaxis", "yaxis", "zaxis")


@dataclass
class _Shape:
    source: Any
    axes: list[str]
    is_smooth: bool = False
    scale: float | None = None


class Shapes:
    """The shapes of a model. They are declared before the strings are read, and then find their axes."""

    def __init__(self, program: Program, shapes: Mapping[str, Any] | None) -> None:
        self._program = program
        self._shapes: dict[str, _Shape] = {}
        self._columns: dict[str, dict[str, Any]] = {}
        if shapes is not None and not isinstance(shapes, Mapping):
            raise check.refused("shapes", shapes, "a mapping of names to histograms or events")
        for key, source in (shapes or {}).items():
            self._declare(check.name("a key of shapes", key), source)

    @property
    def names(self) -> list[str]:
        return list(self._shapes)

    def _declare(self, key: str, source: Any) -> None:
        parts = _KEY.fullmatch(key)
        if not (parts and parts[1].isidentifier()) or parts[1] in self._shapes:
            raise check.refused("a key of shapes", key, "a name of its own, as 'bkg' or 'bkg(mass, smooth)'")
        shape = self._shapes[parts[1]] = _Shape(source, [])
        for text in map(str.strip, _ARGUMENT.findall(parts[2] or "")):
            if text == "smooth":
                shape.is_smooth = True
            elif re.fullmatch(r"-?(\d+\.?\d*|\.\d+)", text):
                shape.scale = check.positive_number(f"the width of the kernels of {parts[1]!r}", float(text))
            else:
                shape.axes.append(text if text.isidentifier() else self._program.read(text))
        self._program.define(parts[1], Call(SHAPE, ()))

    def find_axes(self, pdf: str, observables: Sequence[str]) -> None:
        """Read each shape. ``observables`` are those that it may describe, if it names none itself."""
        used = self._program.reached([pdf])
        for shape in self._shapes.values():
            shape.axes = shape.axes or _named_axes(shape.source)
        # Those that name their axes come first, since they may define the observable of the others.
        for name, shape in sorted(self._shapes.items(), key=lambda item: not item[1].axes):
            with naming(f"shape {name!r}"):
                if name not in used:
                    raise ModelError("it is not part of the model; use it in a factory string, or remove it")
                shape.axes = shape.axes or self._own_axes(name, shape.source, observables)
                self._columns[name] = self._read(shape)
                self._program.redefine(name, Call(SHAPE, (Joined(",", tuple(shape.axes)),)))
                observables = observables or shape.axes

    def _own_axes(self, name: str, source: Any, observables: Sequence[str]) -> list[str]:
        known = self._program.definitions
        bare = [key for key, each in known.items() if isinstance(each, Variable) and each.value is None]
        reals = [key for key in observables if isinstance(known.get(key), Variable | None)] or bare
        found = reals
        if _is_histogram(source):
            found = reals if len(source.axes) == 1 else []
        elif not (isinstance(source, Sequence) or getattr(source, "ndim", None) == 1):
            wanted = list(dict.fromkeys([*reals, *bare]))
            columns = as_columns(source, wanted, reals)
            found = [key for key in wanted if key in columns or f"{key}_low" in columns]
        if len(found) != 1:
            raise ModelError(
                f"cannot tell which observable it describes; say so in its key, as in "
                f"'{name}({(found or reals or ['x[0,10]'])[0]})'"
            )
        return found

    def _read(self, shape: _Shape) -> dict[str, Any]:
        """The columns of a shape. A histogram defines an observable that the strings do not."""
        known = self._program.definitions
        columns = as_columns(shape.source, [*shape.axes, WEIGHT], shape.axes)
        for axis in shape.axes:
            if axis not in known and axis.isidentifier() and is_table_of_bins(columns, [axis]):
                edges = _edges_in(columns, axis)
                self._program.define(axis, Variable(None, (float(edges[0]), float(edges[-1]))))
            variable = known.get(axis)
            if not (
                isinstance(variable, Variable) and variable.bounds and np.isfinite(variable.bounds).all()
            ):
                raise ModelError(f"its observable {axis!r} needs a finite range; define it, as in x[0,10]")
            if shape.axes.count(axis) > 1:
                raise ModelError(f"it has {axis!r} twice; give each axis an observable of its own")
        return columns

    def _range(self, axis: str) -> tuple[float, float]:
        variable = self._program.definitions[axis]
        assert isinstance(variable, Variable)
        assert variable.bounds
        return variable.bounds

    def tables(self, data: Mapping[str, Any]) -> dict[str, Table]:
        """The shapes within their observables' ranges. All steps have the same bins: the data's, if any."""
        tables = {}
        for name, shape in self._shapes.items():
            with naming(f"shape {name!r}"):
                is_histogram = is_table_of_bins(self._columns[name], shape.axes)
                tables[name] = (self._template if is_histogram else self._estimate)(
                    shape, self._columns[name]
                )
        steps: dict[str, list[Array]] = {}
        for name, table in tables.items():
            for axis, edges in zip(self._shapes[name].axes, table.edges, strict=True):
                steps.setdefault(axis, []).extend([] if table.is_smooth else [edges])
        for name, table in tables.items():
            axes = self._shapes[name].axes
            if table.is_smooth:
                wanted = [np.linspace(*self._range(axis), _SMOOTH_BINS[len(axes)] + 1) for axis in axes]
            else:
                wanted = [
                    _within(
                        [_edges_in(data, axis)] if is_table_of_bins(data, [axis]) else steps[axis],
                        *self._range(axis),
                    )
                    for axis in axes
                ]
            if is_table_of_bins(self._columns[name], axes):
                tables[name] = _in_bins(table, wanted)
            if not tables[name].contents.sum() > 0:
                raise ModelError(f"shape {name!r} is empty within the range of {axes[0]!r}; fill it")
        return tables

    def _template(self, shape: _Shape, columns: Mapping[str, Any]) -> Table:
        if shape.scale is not None:
            raise ModelError("a histogram has no kernels to widen; to interpolate it, write 'smooth'")
        if shape.is_smooth and len(shape.axes) not in _SMOOTH_BINS:
            raise ModelError("only a histogram of one or two axes can be smooth; leave that word out")
        edges = [_edges_in(columns, axis) for axis in shape.axes]
        places, inside = [], np.array(True)
        for axis, own in zip(shape.axes, edges, strict=True):
            (low, high), margin = self._range(axis), _ROUNDING * np.diff(own).min()
            if own[0] > low + margin or own[-1] < high - margin:
                raise ModelError(
                    f"it spans [{own[0]:g}, {own[-1]:g}], but {axis!r} has the range [{low:g}, {high:g}]; "
                    "narrow that range, or widen the histogram"
                )
            place = np.searchsorted(own, _numbers(columns, f"{axis}_low") - margin)
            inside = inside & (own[place + 1] > low + margin) & (own[place] < high - margin)
            places.append(place)
        weights, contents = _numbers(columns, WEIGHT), np.zeros([len(own) - 1 for own in edges])
        if len(weights) != contents.size or len(set(zip(*places, strict=True))) != contents.size:
            raise ModelError(
                "its rows are not the bins of one histogram in its observables; give each bin once"
            )
        if (weights[inside] < 0).any():
            raise ModelError("it has negative bins, which no pdf can have; merge them with their neighbours")
        contents[tuple(places)] = weights.clip(0)
        return Table(edges, contents, shape.is_smooth)

    def _estimate(self, shape: _Shape, columns: Mapping[str, Any]) -> Table:
        if len(shape.axes) > 1:
            raise ModelError("a kernel estimate has one observable; fill a histogram, and make that smooth")
        (axis,), (low, high) = shape.axes, self._range(shape.axes[0])
        with quiet():
            variable = root().RooRealVar("x", "", low, high)
            set_label(variable, axis)
            events = to_pandas(to_dataset(columns, [variable]))
        weights = events[WEIGHT].to_numpy() if WEIGHT in events else np.ones(len(events))
        edges, contents = kernel_estimate(events[axis].to_numpy(), weights, low, high, shape.scale or 1.0)
        return Table([edges], contents, is_smooth=True)


def _is_histogram(source: Any) -> bool:
    return as_histogram("a shape", source) is not None


def _named_axes(source: Any) -> list[str]:
    """The observables of a histogram, if it names them all."""
    if isinstance(source, root().RooDataHist) and source:
        return [label(node) for node in source.get()]
    names = [str(getattr(axis, "name", "")) for axis in source.axes] if _is_histogram(source) else []
    return names if set(names).isdisjoint(_UNNAMED) else []


def _numbers(columns: Mapping[str, Any], name: str) -> Array:
    try:
        values = np.array(columns[name], float, ndmin=1)
    except KeyError, TypeError, ValueError:
        values = np.zeros(0)
    if not (values.size and np.isfinite(values).all()):
        raise ModelError(f"a table of bins needs a column {name!r} of finite numbers; add it")
    return values


def _edges_in(columns: Mapping[str, Any], axis: str) -> Array:
    """The edges of a table of bins."""
    lows, highs = (np.unique(_numbers(columns, f"{axis}_{side}")) for side in ("low", "high"))
    edges = np.append(lows, highs[-1])
    widths = np.diff(edges)
    if len(lows) != len(highs) or not (np.abs(edges[1:] - highs) < _ROUNDING * widths).all():
        raise ModelError(f"the bins of {axis!r} overlap or have gaps; give each bin, also an empty one")
    return edges


def _within(binnings: Sequence[Array], low: float, high: float) -> Array:
    """The edges of all the binnings, from ``low`` to ``high``."""
    margin = _ROUNDING * min(np.diff(edges).min() for edges in binnings)
    inner = np.unique(np.concatenate(binnings))
    inner = inner[(inner > low + margin) & (inner < high - margin)]
    return np.array([low, *inner[np.diff(inner, prepend=low) > margin], high])


def _in_bins(table: Table, wanted: list[Array]) -> Table:
    contents = table.contents
    for axis, (edges, new) in enumerate(zip(table.edges, wanted, strict=True)):
        contents = rebinned(contents, edges, new, axis, smooth=table.is_smooth)
    return Table(wanted, contents, table.is_smooth)
