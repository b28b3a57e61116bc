"""The words of a card: numbers, ranges, entries and patterns."""

import re
from collections.abc import Iterable, Sequence

from rooflow.errors import ModelError, unknown
from rooflow.formats.datacard.card import LINEAR_TYPES, LOG_TYPES, SHAPE_TYPES, Entry

ROW_TYPES = (*LOG_TYPES, "gmN", "gmM", *SHAPE_TYPES, *LINEAR_TYPES)
_SYNONYMS = {"shape2": "shape", "shapeN2": "shapeN", "shape2?": "shape?", "shapeN2?": "shapeN?"}
_REFUSED = {
    **dict.fromkeys(["dFD", "dFD2"], "(a double Fermi-Dirac constraint) is not supported; use lnU or unif"),
    "constr": "(a constraint on a formula) is not supported; constrain parameters with param",
}
LARGEST = 1e30
MAX_PATTERN_LENGTH = 5000
_MAX_PATTERN_WAYS = 10**8
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_PATTERN_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?:|\(\?|\{[0-9,]+\}|.")


def require(words: Sequence[str], least: int, most: int | None, form: str) -> None:
    """Check the number of words on a line."""
    if len(words) < least or (most is not None and len(words) > most):
        raise ModelError(f"too {'few' if len(words) < least else 'many'} words; write: {form}")


def number(word: str, meaning: str) -> float:
    """A decimal number. Python's own float() would also take nan, inf and 1_0."""
    if not _NUMBER.fullmatch(word):
        raise ModelError(f"{meaning} is {word[:40]!r}, which is not a number; write it like 1.05 or 2e-3")
    value = float(word)
    if value and not 1e-300 < abs(value) <= LARGEST:
        raise ModelError(f"{meaning} is {word[:40]}; keep its size from 1e-300 to {LARGEST:g}, or write 0")
    return value


def whole_number(word: str, meaning: str) -> int:
    """A number without a fraction."""
    value = number(word, meaning)
    if not value.is_integer():
        raise ModelError(f"{meaning} is {word}; it must be a whole number")
    return int(value)


def bounds(words: Sequence[str]) -> tuple[float, float]:
    """A range [low,high], which may hold spaces. No words mean no bounds."""
    text = "".join(words)
    if not text:
        return -float("inf"), float("inf")
    if text[0] != "[" or text[-1] != "]" or text.count(",") != 1:
        raise ModelError(
            f"{' '.join(words)[:60]!r} is not a range; write [low,high], and put # before a comment"
        )
    low, high = (number(word, "a bound") for word in text[1:-1].split(","))
    if low > high:
        raise ModelError(f"the range {text} runs backwards; write [low,high]")
    return low, high


def entry(word: str, kind: str, name: str) -> Entry | None:
    """A cell of the nuisance row ``name``, or None if it has no effect."""
    if not word.strip("-"):
        return None
    meaning = f"an entry of {name!r}"
    if "/" in word:
        if kind not in LOG_TYPES and "?" not in kind:
            raise ModelError(
                f"{meaning} is {word[:40]}, but down/up is only for lnN, lnU and shape?; give one number"
            )
        down, up = (number(part, meaning) for part in word.split("/", 1))
        if min(down, up) <= 0:
            raise ModelError(f"{meaning} is {word}; both factors must be above 0, like 0.95/1.05")
        return None if down == up == 1 else Entry(up, down, name)
    value = number(word, meaning)
    if value < 0 and kind not in LINEAR_TYPES:
        raise ModelError(f"{meaning} is negative ({word}); write a factor, such as 0.9 for -10%")
    return None if value == 0 or (value == 1 and kind in LOG_TYPES) else Entry(value, None, name)


def row_type(word: str, directives: Iterable[str] = ()) -> str:
    """The type of a nuisance row. ``directives`` are the other words that could have been meant."""
    kind = _SYNONYMS.get(word, word)
    if kind in _REFUSED:
        raise ModelError(f"the type {kind} {_REFUSED[kind]}")
    if kind not in ROW_TYPES:
        raise unknown("nuisance type", word[:60], [*ROW_TYPES, *directives])
    return kind


def nuisance_name(word: str) -> str:
    """The name that Combine gives to a nuisance."""
    name = word.removesuffix("[nofloat]") or word
    return f"theta{name}" if name[0] in "0123456789" else name


def matching(pattern: str, names: Iterable[str], *, whole: bool = True) -> set[str]:
    """The names that a regular expression matches, as a whole or from the start. A lone * matches all."""
    candidates = set(names)
    if pattern == "*":
        return candidates
    try:
        _refuse_slow(pattern, max(map(len, candidates), default=0))
        compiled = re.compile(pattern)
        return set(filter(compiled.fullmatch if whole else compiled.match, candidates))
    except (re.error, OverflowError, RecursionError, FutureWarning) as error:
        raise ModelError(
            f"{pattern[:60]!r} is not a regular expression ({error}); write .* for any text"
        ) from None


def _refuse_slow(pattern: str, length: int) -> None:
    """Bound the ways in which a backtracking matcher could try the pattern on a text of this length.

    Choices count double, because for them the bound can be reached, while for repeats it is generous.
    """
    slow = ModelError(
        f"matching {pattern[:60]!r} could take for ever; use fewer repeats, and none on a group"
    )
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise slow
    groups, previous = [[1]], ""  # the ways of each alternative, for each open group
    for piece in _PATTERN_PIECE.findall(pattern):
        repeats = piece in ("*", "+") or (piece[0] == "{" and len(piece) > 1)
        if (repeats and previous == ")") or re.fullmatch(r"\\[0-9]", piece):
            raise slow
        if piece == "(?" and re.search(r"\(\?(?![:!=]|<[!=]|i\))", pattern):
            raise slow  # comments, conditions and verbose mode would hide repeats from this count
        if piece[0] == "(":
            groups.append([1])
        elif piece == ")" and len(groups) > 1:
            choices = groups.pop()
            groups[-1][-1] *= sum(choices) * min(2, len(choices))
        elif piece == "|":
            groups[-1].append(1)
        elif repeats or piece == "?":
            groups[-1][-1] *= length + 1 if repeats else 4
        previous = piece
    if sum(groups[0]) > _MAX_PATTERN_WAYS:
        raise slow
