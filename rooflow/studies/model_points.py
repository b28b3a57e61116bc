"""The points of a grid that are whole models."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from rooflow import _arguments as check
from rooflow.builders.signal_yields import SignalPoint
from rooflow.errors import ModelError
from rooflow.loading import load
from rooflow.model import Model


def model_points(models: Mapping[Any, Any], coordinates: Any) -> list[SignalPoint]:
    """From models or their files, by name or by coordinates."""
    places = [_place(key) for key in models]
    sizes = {len(place) for place in places}
    if len(sizes) > 1:
        raise ModelError("the keys differ in form; give all as names, or all with as many coordinates")
    names = _coordinate_names(coordinates, sizes.pop()) if sizes else ()
    points = []
    for (key, source), place in zip(models.items(), places, strict=True):
        if isinstance(source, str | PathLike):
            source = Path(source).absolute()  # workers may run in another folder
        elif not isinstance(source, Model):
            wanted = "a model or its file, or else a background first and these as signals"
            raise check.refused(f"the point {key!r}", source, wanted)
        name = "_".join(v if isinstance(v, str) else f"{v:.12g}" for v in place) or key
        points.append(SignalPoint(str(name), dict(zip(names, place, strict=True)), source))
    return points


def opened(source: Model | Path, measurement: str | None) -> Model:
    """The model for the ``source`` of a point."""
    return source if isinstance(source, Model) else load(source, measurement=measurement)


def _place(key: Any) -> tuple[Any, ...]:
    if isinstance(key, str):
        check.name("the name of a point", key)
        return ()
    if not (isinstance(key, tuple) and key) and not check.is_number(key):
        raise check.refused("the key of a point", key, "a name, a number or a tuple of coordinates")
    return tuple(
        str(part) if isinstance(part, str) else check.real_number(f"a coordinate of {key!r}", part)
        for part in (key if isinstance(key, tuple) else (key,))
    )


def _coordinate_names(given: Any, size: int) -> tuple[str, ...]:
    if given is None:
        return tuple("xyz"[:size]) if size <= 3 else tuple(f"x{i}" for i in range(size))
    if isinstance(given, set | frozenset):
        raise check.refused("coordinates", given, "a list, which has an order")
    names = check.names("coordinates", given)
    if len(names) != size or len(set(names)) != size:
        raise ModelError(f"the keys have {size} coordinates and the names are {names}; give each its own")
    return names
