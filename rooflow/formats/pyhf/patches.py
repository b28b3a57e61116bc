"""JSON patches and patchsets."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from copy import copy
from os import PathLike
from typing import Any

from rooflow._arguments import refused
from rooflow._files import read_json
from rooflow.builders.signal_yields import SignalPoint
from rooflow.errors import ModelError, naming, unknown
from rooflow.formats._json_fields import as_json, member, only_keys
from rooflow.formats.pyhf.reader import PyhfReader, check_version
from rooflow.model import Model

_MAX_COPIES = 20  # each can double the document
_DIGESTS = ("md5", "sha256")


def check_patch(option: str, patch: object) -> object:
    if not isinstance(patch, PathLike | Iterable):
        raise refused(option, patch, "a file, a list of operations, or a list of those")
    return patch


def _listed(patch: Any) -> list[tuple[object, Any]]:
    """Each patch or patchset, after the name by which errors call it."""
    items = [patch] if isinstance(patch, str | PathLike | Mapping) else list(patch)
    if items and all(isinstance(item, Mapping) and not is_patchset(dict(item)) for item in items):
        items = [items]  # the operations of one patch
    patches: list[tuple[object, Any]] = []
    for item in items:
        if isinstance(item, str | PathLike):
            patches.append((item, read_json(item)))
        else:
            with naming("the patch"):
                is_listed = isinstance(item, Iterable) and not isinstance(item, Mapping)
                patches.append(("the patch", as_json(list(item) if is_listed else item)))
    return patches


def read_patched(
    document: Any, *, patch: Any = (), patch_name: str | None = None, measurement: str | None = None
) -> Model:
    """The model of a parsed file, with the options of `load`."""
    patches = _listed(patch)
    if patch_name is not None and not any(is_patchset(content) for _, content in patches):
        raise ModelError(f"the patch name {patch_name!r} needs a patchset; give its file as the patch")
    for title, content in patches:
        with naming(title):
            operations = _chosen(content, document, patch_name) if is_patchset(content) else content
            document = patched(document, operations)
    if is_patchset(document) or isinstance(document, list):
        raise ModelError("this is a patch, not a model; open the background file with this as its patch")
    return Model(PyhfReader(measurement).read(document))


def _chosen(patchset: Any, background: Any, name: str | None) -> Any:
    patches = read_patchset(patchset, background)
    if name is None and len(patches) != 1:
        raise ModelError(f"it holds {len(patches)} patches; name one, such as {next(iter(patches), '')!r}")
    if name is not None and name not in patches:
        raise unknown("patch", name, patches)
    return patches[name or next(iter(patches))].source


def is_patchset(document: Any) -> bool:
    return isinstance(document, dict) and "patches" in document


def digest_of(background: Any, algorithm: str) -> str:
    """The digest by which a patchset knows its background, as pyhf computes it."""
    text = json.dumps(background, sort_keys=True, ensure_ascii=False).encode(errors="replace")
    return hashlib.new(algorithm, text).hexdigest()


def read_patchset(patchset: Any, background: Any) -> dict[str, SignalPoint]:
    """The patches by name, after checking that they were made for this background."""
    metadata = member(patchset, "metadata", dict)
    check_version(patchset)
    only_keys(patchset, ("metadata", "patches", "version"))
    for algorithm, digest in member(metadata, "digests", dict).items():
        if algorithm not in _DIGESTS:
            raise unknown("kind of digest", algorithm, _DIGESTS)
        if digest_of(background, algorithm) != digest:
            raise ModelError(
                f"the patchset was made for another background file (its {algorithm} digest differs); "
                "use the background that was published with it"
            )
    patches: dict[str, SignalPoint] = {}
    labels = [str(label) for label in member(metadata, "labels", list)]
    for item in member(patchset, "patches", list):
        about = member(item, "metadata", dict)
        only_keys(item, ("metadata", "patch"))
        name, values = member(about, "name", str), member(about, "values", list)
        if name in patches:
            raise ModelError(f"the patchset holds two patches named {name!r}; rename one")
        if len(values) != len(labels):
            raise ModelError(f"patch {name!r} has {len(values)} values for {len(labels)} labels; correct it")
        patches[name] = SignalPoint(name, dict(zip(labels, values, strict=True)), member(item, "patch", list))
    return patches


def patched(document: Any, operations: Any) -> Any:
    """Apply a JSON patch. The result shares with ``document`` all that the patch leaves alone."""
    import jsonpatch

    if not isinstance(operations, list) or not all(isinstance(operation, dict) for operation in operations):
        raise ModelError("a patch must be a JSON list of operations; is it the right file?")
    if sum(operation.get("op") == "copy" for operation in operations) > _MAX_COPIES:
        raise ModelError(f"the patch has more than the limit of {_MAX_COPIES} copy operations; use 'add'")
    for number, operation in enumerate(operations):
        try:
            for path in (operation[key] for key in ("from", "path") if key in operation):
                document = _copied_along(document, jsonpatch.JsonPointer(path))
            document = jsonpatch.JsonPatch([operation]).apply(document, in_place=True)
        except (
            jsonpatch.JsonPatchException,
            jsonpatch.JsonPointerException,
            TypeError,
            LookupError,
            ValueError,
        ):
            raise ModelError(
                f"patch operation {number} ({operation.get('op')} at {operation.get('path')}) does not fit "
                "this workspace; use the background that the patch was made for"
            ) from None
    return document


def _copied_along(document: Any, pointer: Any) -> Any:
    top = node = copy(document)
    for part in pointer.parts[:-1]:
        key = pointer.get_part(node, part)
        node[key] = copy(node[key])
        node = node[key]
    return top
