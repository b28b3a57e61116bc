"""From the path of a card to a model."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace

from rooflow._types import FilePath
from rooflow.errors import first_few
from rooflow.formats.datacard.card_terms import Terms
from rooflow.formats.datacard.grammar import parse_card
from rooflow.formats.datacard.shapes import ShapeFiles
from rooflow.formats.datacard.to_spec import binned_spec, read_channels
from rooflow.formats.datacard.tokens import number
from rooflow.model import Model
from rooflow.workspace.root_model import set_notes


def read_datacard(
    path: FilePath,
    *,
    mass: float | None = None,
    poi_per_signal: bool = False,
    keywords: Mapping[str, object] | None = None,
) -> Model:
    """Read a Combine datacard, with Combine's likelihood.

    Parameters
    ----------
    path
        The card. Its shape files are sought in the working directory, then beside it.
    mass
        Replaces ``$MASS``, and is the value of ``MH``.
    poi_per_signal
        Give each signal process its own POI ``r_PROCESS``, in place of one ``r`` for all.
    keywords
        Values for other ``$WORD`` in the names of files and shapes.

    Raises
    ------
    ModelError
        With the file and line, if the card is faulty or needs something that stock ROOT lacks.
    """
    card = parse_card(path)
    mass = None if mass is None else number(str(mass), "mass")
    with closing(ShapeFiles(card, mass, keywords or {})) as files, card.at(None):
        terms = Terms(card, files, mass, poi_per_signal)
        binned, parametric = read_channels(card, files, terms)
        if not parametric and not terms.functions:
            spec = binned_spec(binned, terms)
            return Model(replace(spec, notes=(*spec.notes, *_keyword_notes(files))))
        from rooflow.formats.datacard.to_workspace import parametric_model

        model = parametric_model(binned, parametric, terms, mass)
        set_notes(model.pdf, [*model.notes, *_keyword_notes(files)])
        return Model(model)


def _keyword_notes(files: ShapeFiles) -> list[str]:
    unused = files.unused_keywords
    return [f"keywords that the card does not use have no effect: {first_few(unused)}"] if unused else []
