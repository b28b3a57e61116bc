"""JSON patches and patchsets."""

import hashlib
import json
from copy import copy
from typing import Any, NamedTuple

from rooflow.errors import ModelError, unknown
from rooflow.formats.pyhf.fields import check_version, member, only_keys

_MAX_COPIES = 20  # each can double the document
_DIGESTS = ("md5", "sha256")


class Patch(NamedTuple):
    """A patch's operations, with the coordinates that its patchset gives it."""

    operations: list[Any]
    coordinates: dict[str, Any]


def is_patchset(document: Any) -> bool:
    return isinstance(document, dict) and "patches" in document


def read_patchset(patchset: Any, background: Any) -> dict[str, Patch]:
    """The patches by name, after checking that they were made for this background."""
    metadata = member(patchset, "metadata", dict)
    check_version(patchset)
    only_keys(patchset, ("metadata", "patches", "version"))
    text = json.dumps(background, sort_keys=True, ensure_ascii=False).encode(errors="replace")
    for algorithm, digest in member(metadata, "digests", dict).items():
        if algorithm not in _DIGESTS:
            raise unknown("kind of digest", algorithm, _DIGESTS)
        if hashlib.new(algorithm, text).hexdigest() != digest:
            raise ModelError(
                f"the patchset was made for another background file (its {algorithm} digest differs); "
                "use the background that was published with it"
            )
    patches: dict[str, Patch] = {}
    labels = [str(label) for label in member(metadata, "labels", list)]
    for item in member(patchset, "patches", list):
        about = member(item, "metadata", dict)
        only_keys(item, ("metadata", "patch"))
        name, values = member(about, "name", str), member(about, "values", list)
        if name in patches:
            raise ModelError(f"the patchset holds two patches named {name!r}; rename one")
        if len(values) != len(labels):
            raise ModelError(f"patch {name!r} has {len(values)} values for {len(labels)} labels; correct it")
        patches[name] = Patch(member(item, "patch", list), dict(zip(labels, values, strict=True)))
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
