"""The lines below the rate line: nuisance rows, parameters, groups and autoMCStats."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from rooflow.errors import ModelError, unknown
from rooflow.formats.datacard import default_ranges
from rooflow.formats.datacard.card import Card, Definition, Imported, Line, McStats, Row
from rooflow.formats.datacard.formulas import card_formula
from rooflow.formats.datacard.nuisance_edits import apply_edit
from rooflow.formats.datacard.tokens import (
    ROW_TYPES,
    bounds,
    entry,
    nuisance_name,
    number,
    require,
    row_type,
    whole_number,
)
from rooflow.spec import Expression, Normal, Parameter


def read_directive(card: Card, line: Line, words: list[str]) -> None:
    """Add one line to the card."""
    if len(words) == 1:
        if not any(character.isalnum() for character in words[0]):
            return
        raise ModelError(
            f"{words[0][:60]!r} stands alone; separate words by spaces, or put # before a comment"
        )
    name, kind, *rest = words
    if kind in _DIRECTIVES:
        _DIRECTIVES[kind](card, line, name, rest)
    else:
        _row(card, line, nuisance_name(name), row_type(kind, _DIRECTIVES), rest)


def _row(card: Card, line: Line, name: str, kind: str, words: list[str]) -> None:
    skipped = {"gmN": 1, "unif": 2}.get(kind, 0)
    cells = words[skipped : skipped + len(card.columns)]
    if len(cells) < len(card.columns):
        raise ModelError(
            f"{name!r} has {len(cells)} entries for {len(card.columns)} columns; write - for no effect"
        )
    arguments = tuple(number(word, f"an argument of {name!r}") for word in words[:skipped])
    if kind == "gmN" and whole_number(words[0], f"the count of {name!r}") < 0:
        raise ModelError(
            f"the count of {name!r} is negative; give the number of events in the control region"
        )
    if kind == "unif" and arguments[0] >= arguments[1]:
        raise ModelError(f"the range of {name!r} is empty; write: NAME unif LOW HIGH ENTRY ...")
    parsed = {word: entry(word, kind, name) for word in dict.fromkeys(cells)}
    entries = {index: cell for index, word in enumerate(cells) if (cell := parsed[word])}
    kinds = card.stated_types.setdefault(name, set())
    kinds.add(kind)
    if "lnN" in kinds and kinds & {"shape", "shapeN"}:
        raise ModelError(f"{name!r} is both lnN and a shape; write one row of the type shape?")
    card.rows.append(Row(name, kind, line, entries, arguments))


def _param(card: Card, line: Line, word: str, words: list[str]) -> None:
    require(words, 2, None, "NAME param MEAN SIGMA [low,high]")
    name, mean = nuisance_name(word), number(words[0], f"the mean of {word!r}")
    widths = [number(part, f"the width of {word!r}") for part in words[1].split("/", 1)]
    below = -widths[0] if len(widths) == 2 else None
    if widths[-1] <= 0 or (below is not None and below <= 0):
        raise ModelError(f"the width of {word!r} is {words[1]}; write one above 0, or two like -0.1/+0.2")
    parameter = _variable(name, mean, words[2:], Normal(mean, widths[-1], below))
    first = card.params.setdefault(name, Definition(line, parameter))
    if first.meaning != parameter:
        raise ModelError(f"line {first.line} gives {name!r} another constraint; remove one")


def _variable(name: str, value: float, range_words: list[str], constraint: Normal | None = None) -> Parameter:
    if range_words == ["[const]"] and constraint is None:
        return Parameter(name, value, fixed=True)
    low, high = bounds(range_words)
    if not low <= value <= high:
        raise ModelError(f"{name!r} starts at {value:g}, outside its range [{low:g},{high:g}]; change one")
    if low == high:
        return Parameter(name, value, fixed=True, constraint=constraint)
    usual = default_ranges.of_param(constraint) if constraint and not range_words else None
    return Parameter(name, value, low, high, constraint=constraint, default_range=usual)


def _meaning(name: str, words: list[str]) -> Parameter | Expression | Imported:
    if len(words) == 1 and ".root:" in words[0]:
        file, _, workspace = words[0].removesuffix(":RecycleConflictNodes").rpartition(":")
        return Imported(file, workspace)
    if len(words) == 1 or words[1].startswith("["):
        return _variable(name, number(words[0], f"the value of {name!r}"), words[1:])
    require(words, 2, 2, "VALUE [low,high], or FORMULA a,b,... with no spaces inside either")
    expression = card_formula(words[0], words[1].split(","))
    if not expression.variables():
        raise ModelError(f"{words[1][:60]!r} follows the value of {name!r}; write a range as [low,high]")
    return expression


def _ext_arg(card: Card, line: Line, word: str, words: list[str]) -> None:
    require(words, 1, None, "NAME extArg VALUE [low,high]")
    name = nuisance_name(word)
    card.definitions[name] = card.ext_args[name] = Definition(line, _meaning(name, words))


def _rate_param(card: Card, line: Line, word: str, words: list[str]) -> None:
    require(words, 3, None, "NAME rateParam CHANNEL PROCESS VALUE [low,high]")
    name, is_glob = nuisance_name(word), "*" in words[0] + words[1]
    channels = _named("channel", words[0], card.channels, is_glob)
    processes = _named("process", words[1], card.processes, is_glob)
    definition = Definition(line, _meaning(name, words[2:]))
    card.definitions.setdefault(name, definition)
    columns = card.column_indices(channels, processes)
    for index in sorted(columns, key=lambda index: card.processes.index(card.columns[index].process)):
        if name in card.rate_params.setdefault(index, {}):
            raise ModelError(
                f"{name!r} already scales {card.columns[index]}, and would be squared; remove one line"
            )
        card.rate_params[index][name] = definition


def settle_definitions(card: Card) -> None:
    """Of the lines that define one name, keep the one from which Combine makes it.

    That is the last extArg, or else the first rateParam by column: an import, a number, a formula.
    """
    lines = [pair for own in card.rate_params.values() for pair in own.items()]
    lines.sort(key=lambda pair: (Imported, Parameter, Expression).index(type(pair[1].meaning)))
    card.definitions |= dict(reversed(lines)) | card.ext_args
    for name, ignored in lines:
        # A bare start is how cards usually repeat a name.
        is_bare = isinstance(own := ignored.meaning, Parameter) and own == Parameter(name, own.value)
        kept = card.definitions[name]
        if ignored.meaning != kept.meaning and not (is_bare and name not in card.ext_args):
            card.notes.append(f"{name!r} is defined in several ways; as in Combine, line {kept.line} holds")


def _named(kind: str, pattern: str, names: Iterable[str], is_glob: bool) -> set[str]:
    found = {name for name in names if (fnmatchcase(name, pattern) if is_glob else name == pattern)}
    if not found:
        raise unknown(kind, pattern, names)
    return found


def _flat_param(card: Card, line: Line, word: str, words: list[str]) -> None:
    card.flat_params.add(nuisance_name(word))


def _discrete(card: Card, line: Line, name: str, words: list[str]) -> None:
    card.discrete[name] = line


def _group(card: Card, line: Line, name: str, words: list[str]) -> None:
    if words[:1] not in (["="], ["+="]):
        raise ModelError("a group needs = or +=; write: NAME group = a b ...")
    if words[0] == "=" and name in card.groups:
        raise ModelError(f"the group {name!r} exists already; use += to extend it")
    if words[0] == "+=" and name not in card.groups:
        raise ModelError(f"the group {name!r} does not exist yet; use = to define it")
    card.groups.setdefault(name, []).extend(map(nuisance_name, words[1:]))
    card.lines[f"{name} group"] = line


def _mc_stats(card: Card, line: Line, pattern: str, words: list[str]) -> None:
    require(words, 1, 3, "CHANNEL autoMCStats THRESHOLD [INCLUDE-SIGNAL] [HIST-MODE]")
    include_signal = whole_number(words[1], "include-signal") if words[1:] else 0
    mode = whole_number(words[2], "hist-mode") if words[2:] else 1
    if mode not in (1, 2):
        raise ModelError(f"hist-mode is {mode}; write 1 or 2")
    settings = McStats(line, number(words[0], "the threshold"), bool(include_signal), morphs_raw=mode == 2)
    card.mc_stats |= dict.fromkeys(_named("channel", pattern, card.channels, "*" in pattern), settings)


def _edit(card: Card, line: Line, _: str, words: list[str]) -> None:
    apply_edit(card, line, words)


_DIRECTIVES: dict[str, Callable[[Card, Line, str, list[str]], None]] = {
    "param": _param,
    "rateParam": _rate_param,
    "extArg": _ext_arg,
    "flatParam": _flat_param,
    "discrete": _discrete,
    "group": _group,
    "autoMCStats": _mc_stats,
    "edit": _edit,
}
TYPES = (*ROW_TYPES, *_DIRECTIVES)
