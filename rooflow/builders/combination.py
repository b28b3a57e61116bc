"""Several models as one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from rooflow._arguments import flag, names
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.spec import BinnedSpec, Parameter, combination
from rooflow.spec.negative_bins import EMPTY_BIN


def combine(
    models: Mapping[str, Model] | Sequence[Model],
    *,
    shared: str | Sequence[str] = (),
    separate: str | Sequence[str] = (),
    share_poi: bool = True,
) -> Model:
    """Combine models of independent data by multiplying their likelihoods. A shared constraint counts once.

    Parameters
    ----------
    models
        Models of any kind, by name. Those of a list are called ``model1``, ``model2``, ...
        A channel or a separate parameter whose name occurs twice gets its model's name in front.
    shared
        The parameters that are one quantity in all the models that have them, as names, groups or globs.
        A floating parameter that several models have must be listed here or under ``separate``, and so
        must the index of a ``MultiPdf``.
    separate
        The parameters that stay independent, although several models have their name. A name outranks a
        glob, and otherwise ``shared`` wins. Constrained parameters of single bins, such as statistical
        errors, are separate unless they are named.
    share_poi
        Whether POIs of one name become one parameter. If each model has one POI and their nominal values
        are equal, they become one even if their names differ.

    Returns
    -------
    Model
        A model with the channels of all. It is binned if all the models are.

    Examples
    --------
    >>> from rooflow import counting
    >>> both = combine({"ee": counting(5, 3, (2, 0.5)), "mm": counting(7, 4, (3, 0.5))}, separate="*")
    >>> both.channels, [parameter.name for parameter in both.parameters]
    (('ee_sr', 'mm_sr'), ['mu', 'ee_background', 'mm_background'])
    """
    shared, separate = names("shared", shared), names("separate", separate)
    share_poi = flag("share_poi", share_poi)
    if not isinstance(models, Mapping):
        listed = models if isinstance(models, Iterable) else ()
        models = {f"model{number}": model for number, model in enumerate(listed, 1)}
    if not models or not all(isinstance(n, str) and isinstance(m, Model) for n, m in models.items()):
        raise ModelError("combine needs a list of models, or a mapping of names to models; load files first")
    if len(set(map(id, models.values()))) < len(models):
        raise ModelError("one model is given twice, so its data would count twice; give each once")
    specs = {name: spec for name, m in models.items() if (spec := m.spec)}
    is_binned = len(specs) == len(models)
    models = {name: Model(specs[name]) if name in specs else model for name, model in models.items()}
    members = {
        name: combination.Member(
            # In a workspace, constraints are compared as the pdfs that they are.
            [p if is_binned else replace(p, constraint=None) for p in _parameters(model)],
            model.pois,
            model.channels,
            model.groups,
            _local(specs[name]) if name in specs else (),
        )
        for name, model in models.items()
    }
    plan = combination.make_plan(members, shared, separate, share_poi)
    if is_binned:
        return Model(combination.combined(specs, plan))
    from rooflow.workspace.edits.combination import combined

    return Model(combined({name: model.root_model for name, model in models.items()}, plan))


def _parameters(model: Model) -> Sequence[Parameter]:
    """The indices that choose among functions are shared or kept apart as the parameters are."""
    if model.spec:
        return model.parameters
    from rooflow.workspace.edits.choices import index_parameters

    return [*model.parameters, *index_parameters(model.root_model)]


def _local(spec: BinnedSpec) -> set[str]:
    """The parameters that belong to single bins. Those of empty bins are shifts, known only by name."""
    return combination.local_parameters(spec) | {p.name for p in spec.parameters if EMPTY_BIN.search(p.name)}
