"""The likelihoods of a submission, as pyhf files."""

from collections.abc import Mapping
from contextlib import suppress
from math import isclose
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rooflow._files import read_json
from rooflow._progress import progress_bar
from rooflow._threads import ignoring
from rooflow.errors import ModelError, RooflowWarning, first_few, naming
from rooflow.exporting import write_checked
from rooflow.formats._json_fields import Json, write_json
from rooflow.formats.pyhf import FORMAT
from rooflow.formats.pyhf.patchset_writer import difference, patchset, plain_names, without_signal
from rooflow.loading import load
from rooflow.model import EXPECTED_DATA, Model
from rooflow.publishing.records import Resource, file_stem
from rooflow.results import Grid
from rooflow.results.written import Export
from rooflow.runners.asymptotic import Asymptotic
from rooflow.spec import edits
from rooflow.spec.shared_errors import idle_factors

_TYPE = "HistFactory"  # by which HEPData finds likelihoods
_SAME_CLS = 5e-3  # relative; the grid may come from the other engine


class Likelihoods:
    """Writes into a folder, and collects the ``resources`` for the index and ``notes`` for the author."""

    def __init__(self, folder: Path, *, exact: bool, inspire: int | None) -> None:
        self._folder, self._exact, self._inspire = folder, exact, inspire
        self.resources: list[Resource] = []
        self.notes: list[str] = []

    def _write(self, model: Model, file: Path) -> Export:
        if any(note.startswith(EXPECTED_DATA) for note in model.notes):
            raise ModelError("its data are expected ones, and would pass for observed; give the real model")
        if (spec := model.spec) and (idle := idle_factors(spec)):
            model = Model(edits.pruned(spec, idle, ()))
        if unfitted := model.validation_channels:
            self.notes.append(f"the likelihood lacks the validation channels {first_few(unfitted)}")
            model = model.masked(unfitted)
        self.notes += model.notes
        return write_checked(model, file, FORMAT, exact=self._exact)

    def add_model(self, model: Model) -> Export:
        file, description = "likelihood.json", "The likelihood, as a pyhf workspace."
        with naming("the model"):
            result = self._write(model, self._folder / file)
        if not result.exact:
            self.notes.append(f"{file} holds the nearest pyhf model: {result.summary()}")
            description += f" It is an approximation: {result.summary()}."
        self.resources.append(Resource(file, description, _TYPE))
        return result

    def add_grid(self, name: str, grid: Grid) -> dict[str, Export]:
        """Write a background, and a patch from it to each point."""
        if not grid.builders:
            raise ModelError("this grid was not made by rooflow.grid, so it has no models")
        tested = [pair for pair in zip(grid.points, grid.builders, strict=True) if pair[0]["error"] is None]
        if not tested:
            raise ModelError("all its points failed; see the grid's column 'error'")
        background_file, patch_file = (
            f"{kind}_{file_stem(name)}.json" for kind in ("background", "patchset")
        )
        background, patches, results, sizes = None, {}, {}, {}
        with TemporaryDirectory() as scratch, progress_bar("patches", len(tested), "point") as bar:
            file = Path(scratch, "point.json")
            labels = plain_names([row["name"] for row, _ in tested])
            for label, (row, build) in zip(labels, tested, strict=True):
                with naming(f"point {row['name']!r}"):
                    model = build()
                    results[label] = self._write(model, file)
                    sizes[label] = _tested_size(model, row)
                    if background is None:
                        background, about = self._background(grid, file, label, background_file)
                patches[label] = difference(background, read_json(file))
                bar.update()
        assert background is not None
        remarks = [remark for remark in (_approximation(results), _other_sizes(sizes)) if remark]
        self.notes += [f"in {patch_file}, {remark}" for remark in remarks]
        if self._inspire is None:
            self.notes.append(
                "pyhf's patchsets must name their paper, so ins0000000 stands in; give inspire="
            )
        description = "; ".join([f"The signals of the table {name}, for {background_file}", *remarks]) + "."
        coordinates = {axis: [row[axis] for row, _ in tested] for axis in grid.coordinates}
        document = patchset(
            background, patches, coordinates, description=description, inspire=self._inspire or 0
        )
        write_json(document, self._folder / patch_file)
        self.resources += [Resource(background_file, about, _TYPE), Resource(patch_file, description, _TYPE)]
        return results

    def _background(self, grid: Grid, point: Path, label: str, name: str) -> tuple[Json, str]:
        """Write the grid's own background, or else a point's file without the signal; give it, described."""
        spec, about = None, "The background-only pyhf workspace."
        if grid.unpatched:
            with suppress(ModelError):  # it may be complete only with a patch
                spec = grid.unpatched().require_spec()
        if spec is None:
            spec = load(point).require_spec()
            about = f"The pyhf workspace of the signal {label} without that signal."
        write_checked(Model(without_signal(spec)), self._folder / name, FORMAT, exact=True)
        return read_json(self._folder / name), about


def _tested_size(model: Model, row: Mapping[str, Any]) -> float:
    """The POI's value at which a row has its CLs. The model's file or yields may have changed since."""
    with ignoring(RooflowWarning):
        found = Asymptotic(model).cls()
    pairs = (found.observed, row["cls_observed"]), (found.median, row["cls_expected"])
    if any(a is None or b is None or not isclose(a, b, rel_tol=_SAME_CLS, abs_tol=1e-7) for a, b in pairs):
        raise ModelError("its model no longer gives the grid's CLs; run the grid again")
    return found.value


def _other_sizes(sizes: Mapping[str, float]) -> str | None:
    others = [f"{name}: {size:g}" for name, size in sizes.items() if size != 1]
    return f"the table's CLs is at other values of the POI than 1 ({', '.join(others)})" if others else None


def _approximation(results: Mapping[str, Export]) -> str | None:
    inexact = {name: result for name, result in results.items() if not result.exact}
    if not inexact:
        return None
    worst = max(inexact, key=lambda name: max(map(abs, inexact[name].shifts.values()), default=float("inf")))
    return (
        f"{len(inexact)} of {len(results)} patches give the nearest pyhf model, of which {worst} "
        f"differs most: {inexact[worst].summary()}"
    )
