"""A user's regions, samples and systematics, checked and turned into the histograms to fill."""

import glob
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rooflow import _arguments as check
from rooflow._matching import matching
from rooflow.builders.ntuples.columns import Source, is_parquet
from rooflow.builders.ntuples.filling import Request, Selection
from rooflow.builders.templates import Factor, Free, Norm
from rooflow.errors import ModelError, first_few, unknown
from rooflow.spec import Expression, parse_formula
from rooflow.spec.expression import number
from rooflow.spec.factor_values import evaluate
from rooflow.spec.validation import MAX_BINS, check_size

REGION_KEYS = ("cut", "variable", "edges", "overflow", "role", "title")
DATA_KEYS = ("files", "tree", "cut")
SAMPLE_KEYS = (*DATA_KEYS, "weight", "free")
VARIED = ("weight", "tree", "files", "variable")
SYSTEMATIC_KEYS = ("norm", *VARIED, "samples", "regions", "smooth")
SIDES = ("down", "up")


def entries(given: Any, allowed: Collection[str], *required: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping):
        raise check.refused("it", given, f"a mapping with some of {', '.join(allowed)}")
    for key in given.keys() - allowed:
        raise unknown("key", str(key), allowed)
    for key in required:
        if key not in given:
            raise ModelError(f"the key {key!r} is missing; add it")
    return given


def formula(what: str, given: Any) -> Expression:
    """In any branches, which the files are asked for later."""
    if check.is_number(given):
        return number(check.real_number(what, given))
    text = check.name(what, given)
    if re.search(r"(?<![&|])[&|](?![&|])|\b(and|or|not)\b|[\[@]", text):
        raise ModelError(
            f"{what} is {text[:200]!r}; write &&, || and !, with branches of one number for each event"
        )
    parsed = parse_formula(text, [word for word in re.findall(r"[A-Za-z_]\w*", text) if word != "pi"])
    _require_no_chain(parsed, text)
    evaluate(parsed, lambda _: np.zeros(0))  # which refuses the functions that need ROOT
    return parsed


def _require_no_chain(expression: Expression, text: str) -> None:
    comparisons = ("<", "<=", ">", ">=")
    for operand in expression.operands:
        if expression.operation in comparisons and operand.operation in comparisons:
            raise ModelError(f"{text[:200]!r} compares a comparison; write a < x < b as a < x && x < b")
        _require_no_chain(operand, text)


def files_of(given: Any, folder: Path) -> tuple[Path, ...]:
    """Each once. A glob must match."""
    found: list[Path] = []
    for each in given if isinstance(given, list | tuple) else [given]:
        pattern = Path(check.file_path("files", each)).expanduser()
        names = glob.glob(str(pattern), root_dir=folder, recursive=True)  # noqa: PTH207 (it may be absolute)
        names = [str(pattern)] if (folder / pattern).is_file() else sorted(names)
        if not (paths := [path.resolve() for name in names if (path := folder / name).is_file()]):
            raise ModelError(f"no file matches {str(pattern)[:300]!r}; check the path")
        found += paths
    if not found:
        raise ModelError("files is empty; name at least one")
    return tuple(dict.fromkeys(found))


class Region(NamedTuple):
    selection: Selection
    has_axis: bool
    role: Any
    title: str


def region_of(given: Any) -> Region:
    own = entries(given, REGION_KEYS)
    if ("variable" in own) != ("edges" in own):
        raise ModelError("variable and edges go together; give both, or neither for a single count")
    edges = np.ravel(check.numbers("edges", own.get("edges", [0, 1])))
    if not (len(edges) > 1 and np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise check.refused("edges", own["edges"], "at least two, finite and rising; overflow takes the rest")
    check_size(len(edges) - 1, MAX_BINS, "bins")
    cuts = (formula("cut", own["cut"]),) if "cut" in own else ()
    variable, overflow = (
        formula("variable", own.get("variable", 0)),
        check.flag("overflow", own.get("overflow", False)),
    )
    role = check.choice("role", own.get("role", "fit"), ("fit", "validation"))
    title = check.text("title", own.get("title", str(own.get("variable", ""))))
    return Region(Selection(cuts, variable, tuple(edges.tolist()), overflow), "edges" in own, role, title)


@dataclass(frozen=True)
class Process:
    """The data, a simulated sample, or one side of a systematic of that."""

    files: tuple[Path, ...]
    tree: str | None
    cuts: tuple[Expression, ...]
    weight: Expression
    factors: tuple[Free | Factor, ...] = ()
    variable: Expression | None = None

    def request(self, region: Region) -> Request:
        sources = tuple(Source(path, None if is_parquet(path) else self.tree) for path in self.files)
        own = region.selection
        return Request(
            sources,
            own._replace(cuts=own.cuts + self.cuts, variable=self.variable or own.variable),
            self.weight,
        )


def process_of(given: Any, keys: Collection[str], tree: str | None, folder: Path) -> Process:
    own = entries({"files": given} if isinstance(given, str | PathLike | list) else given, keys, "files")
    free = own.get("free", [])
    factors = (
        each if isinstance(each, Free | Factor) else Free(check.name("free", each))
        for each in (free if isinstance(free, list | tuple) else [free])
    )
    return Process(
        files=files_of(own["files"], folder),
        tree=check.name("tree", own["tree"]) if "tree" in own else tree,
        cuts=(formula("cut", own["cut"]),) if "cut" in own else (),
        weight=formula("weight", own.get("weight", 1)),
        factors=tuple(factors),
    )


class Systematic(NamedTuple):
    """``sides`` has, for down and up if they are given, the fields of a `Process` that change."""

    samples: list[str]
    regions: list[str]
    norm: Norm | None
    sides: dict[str, dict[str, Any]]
    smooth: bool

    def varied(self, process: Process) -> dict[str, Process]:
        return {side: replace(process, **changes) for side, changes in self.sides.items()}


def systematic_of(
    name: str, given: Any, samples: Mapping[str, Process], regions: Mapping[str, Region], folder: Path
) -> Systematic:
    own = entries(given, SYSTEMATIC_KEYS)
    on = matching("sample", check.names("samples", own.get("samples", "*")), samples)
    within = matching("region", check.names("regions", own.get("regions", "*")), regions)
    if ("norm" in own) == any(key in own for key in VARIED):
        raise ModelError(f"give either norm, or some of {', '.join(VARIED)}")
    readers: dict[str, Callable[[Any], Any]] = {
        "weight": lambda each: formula("weight", each),
        "variable": lambda each: formula("variable", each),
        "tree": lambda each: check.name("tree", each),
        "files": lambda each: files_of(each, folder),
    }
    sides: dict[str, dict[str, Any]] = {}
    for key in (key for key in VARIED if key in own):
        if not isinstance(own[key], Mapping) or not own[key]:
            raise check.refused(key, own[key], "{up: ..., down: ...}, or one of these to be mirrored")
        for side, value in entries(own[key], SIDES).items():
            sides.setdefault(side, {})[key] = readers[key](value)
    _require_one_meaning(own, [samples[each] for each in on], [regions[each] for each in within], on)
    size = own.get("norm")
    norm = (
        Norm(name, **entries(size, SIDES, *SIDES))
        if isinstance(size, Mapping)
        else None
        if size is None
        else Norm(name, size)
    )
    return Systematic(on, within, norm, sides, check.flag("smooth", own.get("smooth", False)))


def _require_one_meaning(
    own: Mapping[str, Any], samples: list[Process], regions: list[Region], names: list[str]
) -> None:
    """What a variation replaces must be the same everywhere that it applies."""
    for key in ("weight", "files"):
        if key in own and len({getattr(sample, key) for sample in samples}) > 1:
            raise ModelError(
                f"its {key} would replace the different ones of {first_few(names)}; list the systematic "
                "once for each, with samples"
            )
    if (
        "variable" in own
        and len(
            {(r.selection.variable, r.has_axis) for r in regions} | {(regions[0].selection.variable, True)}
        )
        > 1
    ):
        raise ModelError("its variable would replace different ones; name those that have it with regions")
    if "tree" in own and any(is_parquet(path) for sample in samples for path in sample.files):
        raise ModelError("parquet files have no trees; vary files instead")
