"""Which parameters, channels or samples a name, a group, a per-bin family or a glob means."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any

from rooflow.errors import ModelError, unknown

type Groups = Mapping[str, tuple[str, ...]]

_BIN_INDEX = re.compile(r"\[\d+\]$")


def family(name: str) -> str:
    """The name of a per-bin parameter without its bin.

    >>> family("stat_sr[12]"), family("lumi")
    ('stat_sr', 'lumi')
    """
    return _BIN_INDEX.sub("", name)


def matching(
    kind: str,
    patterns: Any,
    names: Collection[str],
    groups: Groups | None = None,
    spared: Collection[str] = (),
) -> list[str]:
    """The names meant by names, groups, per-bin families, globs or lists of these. Globs skip ``spared``."""
    if not isinstance(patterns, str):
        return list(dict.fromkeys(n for p in patterns for n in matching(kind, p, names, groups, spared)))
    if patterns in names:
        return [patterns]
    if groups and patterns in groups:
        return [name for name in groups[patterns] if name in names]
    if members := [name for name in names if family(name) == patterns]:
        return members
    glob = patterns.replace("[", "[[]")  # brackets hold bin numbers, not sets of characters
    if found := [name for name in names if fnmatchcase(name, glob)]:
        return [name for name in found if name not in spared]
    raise unknown(kind, patterns, [*names, *(groups or ())])


def new_names(mapping: Mapping[str, str], **kinds: Collection[str]) -> list[dict[str, str]]:
    """For each kind of name, the part of a renaming that applies to it, with families spelt out."""
    if not isinstance(mapping, Mapping) or not all(isinstance(n, str) and n for n in mapping.values()):
        raise ModelError("a renaming maps old names to new ones, such as {'r': 'mu'}; give both as text")
    known = dict.fromkeys(each for names in kinds.values() for n in names for each in (family(n), n))
    for name in mapping:
        if name not in known:
            raise unknown("name", name, known)
    renamings = []
    for kind, names in kinds.items():
        new = {n: mapping[family(n)] + n[len(family(n)) :] for n in names if family(n) in mapping}
        new |= {n: mapping[n] for n in names if n in mapping}
        origins: dict[str, str] = {}
        for name in names:
            if (other := origins.setdefault(new.get(name, name), name)) != name:
                raise ModelError(
                    f"the {kind}s {other!r} and {name!r} would both be named {new.get(name, name)!r}; "
                    "choose another name"
                )
        renamings.append(new)
    return renamings
