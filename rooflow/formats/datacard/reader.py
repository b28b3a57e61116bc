"""From the path of a card to a model."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from os import PathLike

from rooflow._types import FilePath
from rooflow.errors import ModelError
from rooflow.formats.datacard import scaling
from rooflow.formats.datacard.card import Card
from rooflow.formats.datacard.card_terms import Terms
from rooflow.formats.datacard.directives import settle_definitions
from rooflow.formats.datacard.grammar import parse_card
from rooflow.formats.datacard.merging import merged
from rooflow.formats.datacard.shapes import ShapeFiles
from rooflow.formats.datacard.to_spec import binned_spec, read_channels
from rooflow.formats.datacard.tokens import number
from rooflow.model import Model
from rooflow.workspace.root_model import set_notes


def read_datacard(
    path: FilePath | Mapping[str, FilePath] | Sequence[FilePath],
    *,
    mass: float | None = None,
    poi_per_signal: bool = False,
    poi_map: Mapping[str, object] | None = None,
    keywords: Mapping[str, object] | None = None,
) -> Model:
    """Read a Combine datacard, with Combine's likelihood.

    Parameters
    ----------
    path
        The card. Its shape files are sought in the working directory, then beside it. Several cards,
        by label or in a list, become one model, as by ``combineCards.py``.
    mass
        Replaces ``$MASS``, and is the fixed value of ``MH``, unless that has a ``param`` line.
    poi_per_signal
        Give each signal process its own POI ``r_PROCESS``, in place of one ``r`` for all.
    poi_map
        What scales the processes whose ``CHANNEL/PROCESS`` a regular expression matches, as in Combine's
        ``multiSignalModel``: a POI such as ``"r_ggH[1,-5,5]"``, a formula of POIs, 1, or 0 to drop them.
    keywords
        Values for other ``$WORD`` in the names of files and shapes.

    Returns
    -------
    Model
        A binned one if all shapes are histograms, of numbers or of formulas; else one of RooFit's pdfs.

    Raises
    ------
    ModelError
        With the file and line, if the card is faulty or needs something that stock ROOT lacks.
    """
    if poi_per_signal and poi_map is not None:
        raise ModelError("poi_map and poi_per_signal both choose the POIs; give one")
    card = _parsed(path)
    settle_definitions(card)
    mass = None if mass is None else number(str(mass), "mass")
    with closing(ShapeFiles(card, mass, keywords or {})) as files, card.at(None):
        if poi_map is None:
            terms = Terms(card, files, mass, scaling.signal_strengths(card, per_signal=poi_per_signal))
        else:
            terms = Terms(card, files, mass, scaling.mapped(card, poi_map))
        binned, parametric = read_channels(card, files, terms)
        if not parametric and not terms.functions:
            spec = binned_spec(binned, terms)
            return Model(replace(spec, notes=(*card.notes, *files.notes)))
        from rooflow.formats.datacard.to_workspace import parametric_model

        terms.keep_functions()
        model = parametric_model(binned, parametric, terms)
        set_notes(model.pdf, [*card.notes, *files.notes])
        return Model(model)


def _parsed(given: FilePath | Mapping[str, FilePath] | Sequence[FilePath]) -> Card:
    if isinstance(given, str | PathLike):
        return parse_card(given)
    paths = given if isinstance(given, Mapping) else {f"ch{i}": path for i, path in enumerate(given, start=1)}
    if not paths or not all(isinstance(label, str) and label for label in paths):
        raise ModelError("give at least one card, each under a label such as 'sr'")
    return merged({label: parse_card(path) for label, path in paths.items()})
