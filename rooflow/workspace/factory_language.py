"""Reads factory strings against an allow-list.

RooFit pastes parts of a factory string into C++. So the user's text is never passed on: it is read into
`definitions`, and `from_factory` writes new strings from those.
"""

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from rooflow.errors import ModelError, naming, unknown
from rooflow.spec.expression import parse_formula
from rooflow.workspace.call_checks import check_call
from rooflow.workspace.definitions import (
    Argument,
    Call,
    Category,
    Definition,
    Joined,
    Variable,
    Word,
    members,
    references,
)
from rooflow.workspace.factory_classes import (
    ALIASES,
    FUNCTIONS,
    RESOLUTIONS,
    SIGNATURES,
    takes,
    usage,
    words_of,
)
from rooflow.workspace.names import Names

MAX_CHARACTERS = 100_000
MAX_NESTING = 40
MAX_DEFINITIONS = 20_000

_NUMBER = r"[-+]?(?>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|inf)"
_TOKEN = re.compile(rf"""{_NUMBER}(?![\w.])|[\w.]+|'[^']*'|"[^"]*"|::|\S""")


@dataclass
class Program:
    """Definitions under the user's names, each after those that it uses."""

    functions: Collection[str] = ()
    definitions: dict[str, Definition] = field(default_factory=dict)
    _depths: dict[str, int] = field(default_factory=dict)

    def read(self, text: str) -> str:
        """Add what a factory string defines, and return the name of its outermost item.

        >>> program = Program()
        >>> program.read("Gaussian::g(x[0,10], mean[5,0,10], 0.5)"), list(program.definitions)
        ('g', ['x', 'mean', 'g'])
        """
        if not isinstance(text, str):
            raise ModelError(f"a factory string must be text, not {type(text).__name__}; give each by itself")
        with naming(f"factory string {text[:200]!r}"):
            if len(text) > MAX_CHARACTERS:
                raise ModelError(f"longer than the limit of {MAX_CHARACTERS} characters; split it")
            return _Reader(text, self).outermost()

    def define(self, name: str, definition: Definition) -> str:
        """Add a definition. Repeating one is harmless; changing one is an error."""
        if self.definitions.get(name, definition) != definition:
            raise ModelError(
                f"{name!r} is already defined otherwise; refer to it by name alone, or rename one"
            )
        if len(self.definitions) >= MAX_DEFINITIONS:
            raise ModelError(f"the model has more than the limit of {MAX_DEFINITIONS} items; simplify it")
        if isinstance(definition, Call):
            used = list(references(definition.arguments))
            for reference in used:
                if reference not in self.definitions:
                    raise ModelError(f"{unknown('name', reference, self.definitions)}, or define it first")
            if not takes(definition.kind, "".join(f"{self._shape(each)}," for each in definition.arguments)):
                raise ModelError(f"the arguments of {name!r} do not fit; write {usage(definition.kind)}")
            check_call(name, definition, self.definitions)
            self._depths[name] = 1 + max((self._depths.get(each, 0) for each in used), default=0)
            if self._depths[name] > MAX_NESTING:
                raise ModelError(f"{name!r} is nested more than {MAX_NESTING} deep; simplify the model")
        self.definitions[name] = definition
        return name

    def redefine(self, name: str, definition: Definition) -> None:
        """Change a definition. What it now uses moves before it."""
        self.definitions[name] = definition
        ordered: dict[str, Definition] = {}

        def place(each: str) -> None:
            if each not in ordered:
                own = self.definitions[each]
                for used in references(own.arguments if isinstance(own, Call) else ()):
                    place(used)
                ordered[each] = own

        for each in self.definitions:
            place(each)
        self.definitions = ordered

    def unused_name(self, wanted: str) -> str:
        """``wanted``, with a number if that is taken."""
        name, count = wanted, 1
        while name in self.definitions:
            count += 1
            name = f"{wanted}_{count}"
        return name

    def call(self, name: str) -> Call:
        """The definition of a pdf or a function."""
        definition = self.definitions[name]
        assert isinstance(definition, Call)
        return definition

    def pdfs(self) -> list[str]:
        """The names of all pdfs."""
        return [name for name in self.definitions if self._shape(name) in ("p", "r")]

    def reached(self, arguments: Iterable[Argument]) -> list[str]:
        """The names of all that arguments use, directly or not, in order of definition."""
        found = set(references(arguments))
        for name, definition in reversed(self.definitions.items()):
            if name in found and isinstance(definition, Call):
                found.update(references(definition.arguments))
        return [name for name in self.definitions if name in found]

    def leaves(self, arguments: Iterable[Argument]) -> list[str]:
        """The variables and categories among `reached`."""
        return [name for name in self.reached(arguments) if not isinstance(self.definitions[name], Call)]

    def _shape(self, argument: Argument) -> str:
        """The letters by which `takes` knows the kind of an argument."""
        if isinstance(argument, Word):
            return "w"
        if isinstance(argument, float):
            return "i" if argument in range(100) else "n"
        if isinstance(argument, Joined):
            if argument.sign == "=":
                return f"={self._shape(argument.parts[1])}"
            shapes = [self._shape(part) for part in argument.parts]
            return f"<{''.join(shapes)}>" if argument.sign == "," else argument.sign.join(shapes)
        definition = self.definitions[argument]
        if isinstance(definition, Call):
            return "f" if definition.kind in FUNCTIONS else "r" if definition.kind in RESOLUTIONS else "p"
        if isinstance(definition, Variable):
            return "v"
        return "s" if {index for _, index in definition.states} == {-1, 1} else "c"


class _Reader:
    def __init__(self, text: str, program: Program) -> None:
        self._tokens = list(reversed(_TOKEN.findall(text)))
        self._program = program

    def outermost(self) -> str:
        item = self._item(0)
        if self._tokens:
            raise ModelError(f"unexpected {self._peek()[:60]!r}; check the brackets, and define one item")
        if not isinstance(item, str):
            raise ModelError("defines nothing; write name[value, low, high] or Class::name(arguments)")
        if item not in self._program.definitions:
            raise unknown("name", item, self._program.definitions)
        return item

    def _peek(self) -> str:
        return self._tokens[-1] if self._tokens else ""

    def _accept(self, token: str) -> bool:
        return self._peek() == token and self._tokens.pop() == token

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._unexpected(repr(token))

    def _unexpected(self, wanted: str) -> ModelError:
        return ModelError(
            f"expected {wanted} but found {repr(self._peek()[:60]) if self._tokens else 'the end'}"
        )

    def _name(self) -> str:
        if not self._peek().isidentifier():
            raise self._unexpected("a name (a letter, then letters, digits or _) or a number")
        return self._tokens.pop()

    def _number(self) -> float | None:
        return float(self._tokens.pop()) + 0.0 if re.fullmatch(_NUMBER, self._peek()) else None

    def _listed(self, closer: str, depth: int) -> tuple[Argument, ...]:
        arguments: list[Argument] = []
        while not self._accept(closer):
            if arguments and not self._accept(","):
                raise self._unexpected(f"',' or {closer!r}")
            parts, sign = [self._item(depth + 1)], self._peek()
            while sign in ("*", "|", "=") and (sign == "*" or len(parts) < 2) and self._accept(sign):
                parts.append(self._item(depth + 1))
            arguments.append(Joined(sign, tuple(parts)) if len(parts) > 1 else parts[0])
        return tuple(arguments)

    def _item(self, depth: int) -> Argument:
        if depth > MAX_NESTING:
            raise ModelError(f"nested more than {MAX_NESTING} deep; split it")
        if (value := self._number()) is not None:
            if not math.isfinite(value):
                raise ModelError("only a bound can be infinite; give a finite number")
            return value
        if self._accept("{"):
            return Joined(",", self._listed("}", depth))
        if re.fullmatch(r"""(['"])[A-Za-z]\w*\1""", self._peek()):
            return Word(self._tokens.pop()[1:-1])
        name = self._name()
        if self._accept("["):
            is_category = self._peek().isidentifier() and self._peek() not in ("inf", "nan", "np")
            return self._program.define(name, self._category(name) if is_category else self._variable(name))
        if self._peek() not in ("::", "("):
            return name
        kind = name.removeprefix("Roo")
        kind = ALIASES.get(kind, kind)
        if kind not in SIGNATURES:
            raise ModelError(
                f"{unknown('class', name, SIGNATURES)}. For another class of RooFit, build the workspace in "
                "PyROOT and use rf.Model.from_workspace"
            )
        given = self._name() if self._accept("::") else None
        self._expect("(")
        call = self._formula(kind, depth) if kind.lower() == "expr" else self._call(kind, depth)
        return self._program.define(given or self._program.unused_name(f"unnamed_{kind}"), call)

    def _call(self, kind: str, depth: int) -> Call:
        arguments, known = list(self._listed(")", depth)), self._program.definitions
        if arguments and isinstance(last := arguments[-1], str):
            is_choice = words_of(kind) and (last in words_of(kind) or last not in known)
            if is_choice or kind == "Efficiency":
                arguments[-1] = Word(last)
        if kind == "MultiPdf":
            arguments[1:] = members(arguments[1]) if len(arguments) == 2 else arguments[1:]
            if len(arguments) > 1 and isinstance(index := arguments[0], str) and index not in known:
                names = Names()
                states = tuple((names.new(str(pdf)), place) for place, pdf in enumerate(arguments[1:]))
                self._program.define(index, Category(states))
        return Call(kind, tuple(arguments))

    def _variable(self, name: str) -> Variable:
        numbers: list[float] = []
        while not numbers or self._accept(","):
            if (value := self._number()) is None:
                raise self._unexpected(f"a plain number for {name!r}")
            numbers.append(value)
        self._expect("]")
        if len(numbers) > 3:
            raise ModelError(f"{name!r} has {len(numbers)} numbers; give [value], [low, high] or all three")
        value = None if len(numbers) == 2 else numbers[0]
        if value is not None and not math.isfinite(value):
            raise ModelError(f"the value of {name!r} is infinite; give a finite one")
        if len(numbers) == 1:
            return Variable(value, None)
        low, high = numbers[-2:]
        if not low < high:
            raise ModelError(
                f"the range [{low:g}, {high:g}] of {name!r} is empty; give the lower bound first"
            )
        if value is not None and not low <= value <= high:
            raise ModelError(
                f"{name!r} starts at {value:g}, outside [{low:g}, {high:g}]; give [value, low, high]"
            )
        return Variable(value, (low, high))

    def _category(self, name: str) -> Category:
        states: list[tuple[str, int]] = []
        while not states or self._accept(","):
            state = self._name()
            if not re.fullmatch(r"[A-Za-z]\w*", state, re.ASCII):
                raise ModelError(f"state {state!r} of {name!r}: use ASCII, and begin with a letter")
            index = self._number() if self._accept("=") else float(states[-1][1] + 1 if states else 0)
            if index is None or not index.is_integer() or abs(index) > 1e9:
                raise ModelError(f"state {state!r} of {name!r} needs a whole number as its index")
            states.append((state, int(index)))
        self._expect("]")
        if not len(states) == len(dict(states)) == len(set(dict(states).values())):
            raise ModelError(f"category {name!r} repeats a state or an index; give each once")
        return Category(tuple(states))

    def _formula(self, kind: str, depth: int) -> Call:
        if len(self._peek()) < 2 or self._peek()[0] not in "'\"":
            raise self._unexpected("a formula in quotes")
        text = self._tokens.pop()[1:-1]
        if self._peek() != ")":
            self._expect(",")
        listed = self._listed(")", depth)
        if len(listed) == 1 and isinstance(listed[0], Joined) and listed[0].sign == ",":
            listed = listed[0].parts
        if any(isinstance(argument, Joined | Word) for argument in listed):
            raise ModelError("the arguments of a formula must be names or numbers")
        by_key = {each if isinstance(each, str) else repr(each): each for each in listed}
        keys = [each if isinstance(each, str) else repr(each) for each in listed]
        if not re.search(r"@|\[", text):  # what is defined already need not be listed again
            words = dict.fromkeys(re.findall(r"\b\w+\b(?!\s*\()", text))
            keys += [word for word in words if word in self._program.definitions and word not in by_key]
        positions = {key: f"@{index}" for index, key in enumerate(keys) if not key.isascii()}
        spelt = re.sub(r"\w+", lambda word: positions.get(word[0], word[0]), text)
        formula = parse_formula(spelt, keys, functions=self._program.functions)
        if not formula.variables():
            raise ModelError(f"formula {text[:200]!r} has no variable; write a number, or use Uniform")
        return Call(kind, tuple(by_key.get(key, key) for key in formula.variables()), formula)
