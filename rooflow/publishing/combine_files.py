"""Which results have a form in CMS's Combine tool, and the files that hold them."""

import json
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from rooflow import _arguments as check
from rooflow._files import replacing
from rooflow._types import FilePath
from rooflow.engines.selection import select_engine, without_validation
from rooflow.errors import ModelError
from rooflow.model import EXPECTED_DATA, Model
from rooflow.publishing import combine_impacts
from rooflow.publishing import combine_trees as trees
from rooflow.publishing.hidden import refuse_hidden
from rooflow.results import Fit, GoodnessOfFit, Impacts, Interval, Limit, ProfileScan, Result, Significance

# Combine's method for each result: one for all of rooflow's methods, or one for each that has any.
_METHODS: dict[type, str | dict[str, str]] = {
    Limit: {"asymptotic": "AsymptoticLimits", "frequentist": "HybridNew", "bayesian": "MarkovChainMC"},
    Significance: {"asymptotic": "Significance", "frequentist": "HybridNew"},
    Fit: "MultiDimFit",
    Interval: {"profile": "MultiDimFit"},
    ProfileScan: "MultiDimFit",
    GoodnessOfFit: "GoodnessOfFit",
    Impacts: "Impacts",
}
_USUAL_MASS, _USUAL_SEED = 120.0, 123456
_MOST_TOYS = 10**7  # each is an entry
_STAND_IN = "stands in for the data"  # how the note of blind channels ends


def write_combine(
    result: Result,
    model: Model,
    *,
    name: str | None = None,
    mass: float | None = None,
    seed: int | None = None,
    folder: FilePath = ".",
) -> tuple[Path, ...]:
    """Write a result as CMS's Combine tool would, for the scripts that read its output.

    Impacts go into ``NAME.json``, and all else into the tree ``limit`` of
    ``higgsCombineNAME.METHOD.mHMASS.root``. Hidden results are refused. Of a blind model, only
    expected limits and the goodness of fit of its open channels are written.

    Parameters
    ----------
    result
        A limit, significance, fit, profile interval at one sigma, scan, goodness of fit or impacts.
        A limit's band must be at ``quantiles=(0.025, 0.16, 0.5, 0.84, 0.975)``.
    model
        The model that gave it, for its POIs, constraints and groups.
    name
        Combine's ``-n``: by default ``"Test"``, or for impacts ``"impacts"``.
    mass
        Combine's ``-m``, for the file's name and the branch ``mh``; by default 120.
    seed
        Combine's ``-s``, for the file's name and the branch ``iSeed``.
    folder
        An existing folder. Files of the same names in it are replaced.

    Returns
    -------
    tuple of Path
        The files. As in Combine, each expected limit from toys has its own, and so have the toys of a
        goodness of fit.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from rooflow import Asymptotic, counting
    >>> model = counting(observed=5, signal=7, backgrounds=(5, 2))
    >>> limit = Asymptotic(model).upper_limit(quantiles=(0.025, 0.16, 0.5, 0.84, 0.975))
    >>> with TemporaryDirectory() as folder:
    ...     [path.name for path in write_combine(limit, model, mass=125, folder=folder)]
    ['higgsCombineTest.AsymptoticLimits.mH125.root']
    """
    check.instance("the result", result, Result, "a result, such as that of upper_limit")
    output = Output(model, type(result), result.method, name=name, mass=mass, seed=seed, folder=folder)
    return output.write(result)


class Output:
    """The files for one kind of result. It can be made, and so checked, before there is a result."""

    def __init__(
        self,
        model: Model,
        kind: type,
        method: str | None,
        *,
        name: str | None = None,
        mass: float | None = None,
        seed: int | None = None,
        folder: FilePath = ".",
    ) -> None:
        self._model, self._kind, self._method = without_validation(model), kind, _combine_method(kind, method)
        self._name = ("impacts" if kind is Impacts else "Test") if name is None else check.text("name", name)
        if {"/", os.sep, "\0"} & set(self._name):
            raise check.refused("the name of Combine's output", name, "a part of a file's name, not a path")
        self._mass = _USUAL_MASS if mass is None else check.real_number("mass", mass)
        self._seed = _USUAL_SEED if seed is None else check.whole_number("seed", seed, 0, 2**31 - 1)
        self._folder = Path(check.file_path("the folder", folder))
        if not (self._folder.is_dir() and os.access(self._folder, os.W_OK)):
            raise ModelError(f"{self._folder.resolve()} is no folder that can be written; choose another")

    @property
    def pois(self) -> list[str]:
        """Those that float."""
        floating = {parameter.name for parameter in self._model.parameters if not parameter.fixed}
        return [poi for poi in self._model.pois if poi in floating]

    @property
    def quantiles(self) -> tuple[float, ...] | None:
        """Those at which the band must be, if there is one."""
        has_band = self._kind is Limit and self._method != "MarkovChainMC"
        return trees.QUANTILES if has_band else None

    def check_plan(self, pois: Sequence[str], *, cl: float | None, toys: int | None) -> None:
        """Refuse what `write` would, as far as that is known before the work."""
        if self._kind is not GoodnessOfFit:
            self._check_notes(select_engine(self._model, "auto")[1])
        self._check_settings(pois, cl, toys)

    def _check_notes(self, notes: Sequence[str]) -> None:
        refuse_hidden(notes)
        if not self.quantiles and any(note.endswith(_STAND_IN) for note in notes):
            raise ModelError(
                "the model is blind, and in Combine's form this result would pass for an observed one; "
                "use expected data (--asimov 1), or mask the blind channels"
            )

    def _check_settings(self, pois: Sequence[str], cl: float | None, toys: int | None) -> None:
        if self._method == "MultiDimFit":
            trees.check_branches(pois)
        if self._kind is Fit and not pois:
            raise ModelError("Combine's tree holds the POIs of a fit, and the model has none; name one")
        if self._kind is Impacts:
            for poi in pois:
                combine_impacts.check_poi(poi)
        if self._kind is Interval and cl is not None and not 0.68 <= cl <= 0.683:
            raise ModelError(
                f"Combine's intervals are at one sigma, not at {cl:g}; use that level, or a scan"
            )
        if self._kind is GoodnessOfFit and (toys or 0) > _MOST_TOYS:
            raise ModelError(f"Combine's tree has an entry for each toy; use at most {_MOST_TOYS} toys")

    def write(self, result: Any) -> tuple[Path, ...]:
        """Put the files in place, once all of them have been written."""
        if self._kind is not GoodnessOfFit:  # which holds no parameter, and leaves blind channels out
            self._check_notes(result.notes)
        self._check_settings(self._named(result), getattr(result, "cl", None), getattr(result, "toys", None))
        if isinstance(result, Impacts):
            record = combine_impacts.impacts_record(result, self._model)
            path = self._folder / f"{self._name.removesuffix('.json') or 'impacts'}.json"
            with replacing(path) as draft:
                draft.write_text(json.dumps(record, indent=2, allow_nan=False) + "\n", encoding="utf-8")
            return (path,)
        is_asimov = any(note.startswith(EXPECTED_DATA) for note in result.notes)
        common = {"mh": self._mass, "iSeed": self._seed, "iToy": -1 if is_asimov else 0}
        stem = f"higgsCombine{self._name}.{self._method}.mH{self._mass:g}"
        files = {self._folder / f"{stem}{end}.root": own for end, own in self._trees(result).items()}
        with ExitStack() as drafts:
            for path, entries in files.items():
                trees.write_tree(drafts.enter_context(replacing(path)), common | entries)
        return tuple(files)

    def _named(self, result: Any) -> list[str]:
        """The parameters whose names the file holds."""
        if isinstance(result, Fit):
            return [poi for poi in self._model.pois if poi in result.values]
        if isinstance(result, ProfileScan):
            return list(result.axes)
        return [result.poi] if isinstance(result, Interval | Impacts) else []

    def _trees(self, result: Any) -> dict[str, trees.Entries]:
        """By what follows the mass in a file's name, its entries."""
        seeded = "" if self._seed == _USUAL_SEED else f".{self._seed}"
        match result:
            case Limit(method="frequentist"):
                rows = {row["quantileExpected"]: row for row in trees.limit_entries(result)}
                return {seeded + f".quant{q:.3f}" * (q != trees.OBSERVED): row for q, row in rows.items()}
            case Limit():
                each = trees.limit_entries(result)
                return {seeded: {branch: [row[branch] for row in each] for branch in each[0]}}
            case Significance():
                return {seeded: trees.significance_entries(result)}
            case Fit():
                return {seeded: trees.fit_entries(result, self._named(result))}
            case Interval():
                return {seeded: trees.interval_entries(result)}
            case ProfileScan():
                return {seeded: trees.scan_entries(result, self.pois)}
        files: dict[str, trees.Entries] = {"": {"limit": result.deviance}}
        if toys := result.deviance_toys:
            values = np.repeat(toys.values, toys.counts)
            files[f".{self._seed}"] = {"limit": values, "iToy": np.arange(1, len(values) + 1)}
        return files


def _combine_method(kind: type, method: str | None) -> str:
    if kind not in _METHODS:
        known = ", ".join(each.__name__ for each in _METHODS)
        raise ModelError(f"Combine has no form for a {kind.__name__}; give one of {known}")
    if isinstance(own := _METHODS[kind], str):
        return own
    if method not in own:
        what, known = kind.__name__.lower(), " or ".join(own)
        raise ModelError(f"Combine has no form for this {what} by the method {method}; use {known}")
    return own[method]
