"""Reads factory strings against an allow-list.

RooFit pastes parts of a factory string into C++. So the user's text is never passed on: it is read into
the definitions below, and `from_factory` writes new strings from those.
"""

import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from rooflow.errors import ModelError, naming, unknown
from rooflow.spec.expression import Expression, parse_formula

MAX_CHARACTERS = 100_000
MAX_NESTING = 40
MAX_DEFINITIONS = 20_000

# The arguments of each class. A number may stand for any real argument but `x`, which must be a variable;
# {braces} mark a list, # a whole number, and ? an argument that may be left out.
PDFS = {
    "ArgusBG": ["m, m0, c, p?"],
    "Bernstein": ["x, {coefficients}"],
    "BifurGauss": ["m, mean, sigma_left, sigma_right"],
    "BreitWigner": ["m, mean, width"],
    "BukinPdf": ["m, peak, sigma, xi, rho_left, rho_right"],
    "CBShape": ["m, mean, sigma, alpha, n"],
    "Chebychev": ["x, {coefficients}"],
    "ChiSquarePdf": ["m, ndof"],
    "CrystalBall": [
        "m, mean, sigma, alpha, n, #double_sided?",
        "m, mean, sigma, alpha_left, n_left, alpha_right, n_right",
        "m, mean, sigma_left, sigma_right, alpha_left, n_left, alpha_right, n_right",
    ],
    "DstD0BG": ["dm, dm0, c, a, b"],
    "Exponential": ["m, slope, #negate?"],
    "Gamma": ["m, gamma, beta, mu"],
    "GaussExpTails": ["m, mean, sigma, k_left, k_right"],
    "Gaussian": ["m, mean, sigma"],
    "Johnson": ["m, mu, lambda, gamma, delta"],
    "Landau": ["m, mean, sigma"],
    "Lognormal": ["m, median, kappa"],
    "Novosibirsk": ["m, peak, width, tail"],
    "Poisson": ["n, mean, #no_rounding?"],
    "Polynomial": ["m, {coefficients}?, #lowest_order?"],
    "PowerSum": ["m, {coefficients}, {exponents}"],
    "Uniform": ["x", "{observables}"],
    "Voigtian": ["m, mean, width, sigma"],
}
COMPOSITE_PDFS = {
    "EffProd": ["pdf, efficiency"],
    "ExtendPdf": ["pdf, yield"],
    "FCONV": ["x, pdf, pdf"],
    "PROD": ["pdf, pdf|observable, ..."],
    "RSUM": ["fraction*pdf, ..., pdf"],
    "SIMUL": ["category, state=pdf, ..."],
    "SUM": ["yield*pdf, ...", "fraction*pdf, ..., pdf", "extended pdf, ..."],
    "EXPR": ["'formula', variable, ..."],
}
FUNCTIONS = {
    "PolyVar": ["m, {coefficients}, #lowest_order?"],
    "expr": ["'formula', variable, ..."],
    "prod": ["factor, ..."],
    "sum": ["term, factor*factor, ..."],
}
SIGNATURES = PDFS | COMPOSITE_PDFS | FUNCTIONS
_ALIASES = {"GenericPdf": "EXPR", "FormulaVar": "expr", "FFTConvPdf": "FCONV"}

_NUMBER = r"[-+]?(?>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|inf)"
_TOKEN = re.compile(rf"""{_NUMBER}(?![\w.])|[\w.]+|'[^']*'|"[^"]*"|::|\S""")


@dataclass(frozen=True, slots=True)
class Variable:
    """A RooRealVar. ``value`` is None where only a range was given, ``bounds`` where only a value."""

    value: float | None
    bounds: tuple[float, float] | None


@dataclass(frozen=True, slots=True)
class Category:
    """A RooCategory: its states and their indices."""

    states: tuple[tuple[str, int], ...]


@dataclass(frozen=True, slots=True)
class Joined:
    """Parts joined by ``*``, ``|`` or ``=``, or listed in braces (``,``)."""

    sign: str
    parts: tuple[Argument, ...]


@dataclass(frozen=True, slots=True)
class Call:
    """A pdf or a function. The arguments of one with a formula are that formula's variables."""

    kind: str
    arguments: tuple[Argument, ...]
    formula: Expression | None = None


type Argument = str | float | Joined
type Definition = Variable | Category | Call


def references(arguments: Iterable[Argument]) -> Iterator[str]:
    """The names of the definitions that arguments refer to."""
    for argument in arguments:
        if isinstance(argument, str):
            yield argument
        elif isinstance(argument, Joined):
            yield from references(argument.parts[1:] if argument.sign == "=" else argument.parts)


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
            if not self._fits(definition):
                usage = " or ".join(f"{definition.kind}({each})" for each in SIGNATURES[definition.kind])
                raise ModelError(f"the arguments of {name!r} do not fit; write {usage}")
            if definition.kind == "SIMUL":
                self._check_states(name, definition)
            self._depths[name] = 1 + max((self._depths.get(each, 0) for each in used), default=0)
            if self._depths[name] > MAX_NESTING:
                raise ModelError(f"{name!r} is nested more than {MAX_NESTING} deep; simplify the model")
        self.definitions[name] = definition
        return name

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
        return [name for name in self.definitions if self._shape(name) == "p"]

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

    def _check_states(self, name: str, call: Call) -> None:
        category = self.definitions[str(call.arguments[0])]
        assert isinstance(category, Category)
        given = [str(each.parts[0]) for each in call.arguments if isinstance(each, Joined)]
        if sorted(given) != sorted(dict(category.states)):  # RooFit would ignore the events of the others
            states = ", ".join(dict(category.states))
            raise ModelError(f"{name!r} has pdfs for {', '.join(given)}; give one for each of {states}")

    def _shape(self, argument: Argument) -> str:
        """A letter for each kind of item: whole (i) or other number, variable, function, pdf, category."""
        if isinstance(argument, float):
            return "i" if argument in range(100) else "n"
        if isinstance(argument, Joined):
            if argument.sign == "=":
                return f"={self._shape(argument.parts[1])}"
            shapes = [self._shape(part) for part in argument.parts]
            return f"<{''.join(shapes)}>" if argument.sign == "," else argument.sign.join(shapes)
        definition = self.definitions[argument]
        if isinstance(definition, Call):
            return "f" if definition.kind in FUNCTIONS else "p"
        return "v" if isinstance(definition, Variable) else "c"

    def _fits(self, call: Call) -> bool:
        shapes = "".join(self._shape(argument) + "," for argument in call.arguments)
        patterns = [_VARIADIC[call.kind]] if call.kind in _VARIADIC else map(_pattern, SIGNATURES[call.kind])
        return any(re.fullmatch(pattern.replace("R", "[invf]"), shapes) for pattern in patterns)


_VARIADIC = {
    "PROD": r"(p(\|(v|<v+>))?,)+",
    "RSUM": r"((R\*)+p,)+p,",
    "SIMUL": r"c,(=p,)+",
    "SUM": r"((R\*)+p,)+(p,)?|(p,)+",
    "Uniform": r"v,|<v+>,",
    "EXPR": r"(R,)+",
    "expr": r"(R,)+",
    "prod": r"(R,)+",
    "sum": r"(R(\*R)*,)+",
}


def _pattern(signature: str) -> str:
    """The regular expression for the shapes of the arguments that a signature allows."""
    special = {"x": "v", "pdf": "p", "{": "<R+>", "#": "i"}
    return "".join(
        f"({special.get(word if word[0].isalpha() else word[0], 'R')},){'?' * word.endswith('?')}"
        for word in signature.split(", ")
    )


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
        name = self._name()
        if self._accept("["):
            is_category = self._peek().isidentifier() and self._peek() not in ("inf", "nan", "np")
            return self._program.define(name, self._category(name) if is_category else self._variable(name))
        if self._peek() not in ("::", "("):
            return name
        kind = name.removeprefix("Roo")
        kind = _ALIASES.get(kind, kind)
        if kind not in SIGNATURES:
            raise unknown("class", name, SIGNATURES)
        given = self._name() if self._accept("::") else None
        self._expect("(")
        call = self._formula(kind, depth) if kind.lower() == "expr" else Call(kind, self._listed(")", depth))
        return self._program.define(given or self._program.unused_name(f"unnamed_{kind}"), call)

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
        if any(isinstance(argument, Joined) for argument in listed):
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
