import random
import re

import pytest

from rooflow.builders.parametric import parametric
from rooflow.errors import ModelError
from rooflow.workspace.factory_classes import PDFS
from rooflow.workspace.factory_language import Program

VALID = [
    "SUM::s(n[5,0,inf]*mu[1,0,3]*Gaussian::g(x[0,9], m[5,0,9], .5), 2e1*Chebychev::c(x, {a[0.1,-1,1], 0.2}))",
    "SIMUL::s(tag[one=1,two], one=Exponential::e(x[0,9], k[-1,-3,0]), two=EXPR::f('1+@0^2/3', {x}))",
    "PROD::p(Poisson::n(k[0,9], sum::t(s[1,0,9], 2*b[1,0,9]), 1), Gaussian(b, 1, expr('sqrt(w)', w[2])))",
]
PIECES = [
    *"()[]{},*|='\";$@#\\\n\0 μ-.",
    "::",
    "x",
    "g",
    "1",
    "1e999",
    "nan",
    "inf",
    "getpid()",
    "PROD",
    "EXPR",
]


def mutations(count, seed):
    rng = random.Random(seed)
    for _ in range(count):
        tokens = re.findall(r"\w+|::|.", rng.choice(VALID))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(tokens))
            tokens[at : at + rng.randint(0, 2)] = rng.choices(
                rng.choice([PIECES, tokens]), k=rng.randint(0, 2)
            )
        yield "".join(tokens)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Gausian::g(x, 1, 1)", "unknown class 'Gausian'; the closest are 'Gaussian'"),
        ("CEXPR::f('x', x)", "unknown class"),
        ("EXPR::f('0*x+getpid()', x)", "unknown function 'getpid'"),
        ("EXPR::f('x;1', x)", "expected an operator"),
        ("EXPR::f(x)", "formula in quotes"),
        ("Gaussian::g(x, getpid(), 1)", "unknown class 'getpid'"),
        ("Gaussian::g(x, '1', 1)", "expected a name"),
        ("Gaussian::g(x, 1)", r"write Gaussian\(m, mean, sigma\)"),
        ("Gaussian::g(x, mean, 1)", "unknown name 'mean'"),
        ("Gaussian::g(x, 1, 1", "found the end"),
        ("Gaussian::g(x, 1, 1))", "unexpected"),
        ("Polynomial::p(x, {1}, x)", "do not fit"),
        ("SUM::s(Uniform(x), 0.5*Uniform(x))", "do not fit"),
        ("SIMUL::s(c[a,b], a=Uniform(x))", "one for each of a, b"),
        ("x[0,5]", "already defined"),
        ("y[20,0,10]", "starts at 20, outside"),
        ("z[5,2]", "is empty"),
        ("y[nan,0,1]", "plain number"),
        ("y[np.float64(2.5),0,10]", "plain number"),
        ("2j_bkg[7]", "expected a name"),
        ("a b[7]", "unexpected 'b'"),
        ("c[a,a]", "repeats"),
        ("$Typedef(Gaussian, G)", "expected a name"),
        pytest.param("sum(" * 999, "nested more", id="deep"),
        pytest.param("1" * 99_000 + "a", "expected a name", id="long number"),
        pytest.param("x" * 200_000, "longer than", id="long"),
    ],
)
def test_refusals(text, message):
    program = Program()
    program.read("x[0,10]")
    with pytest.raises(ModelError, match=message):
        program.read(text)


@pytest.mark.parametrize("kind", PDFS)
def test_roofit_has_every_signature(kind):
    def argument(word):
        return "{x}" if word == "{observables}" else {"{": "{1, 2}", "#": "1"}.get(word[0], "2")

    strings = []
    for signature in PDFS[kind]:
        first, *others = signature.split(", ")
        for words in (others, [word for word in others if not word.endswith("?")]):
            strings.append(f"{kind}({', '.join(['{x}' if '{' in first else 'x', *map(argument, words)])})")
    workspace = parametric("x[0,9]", *strings, observables="x").workspace
    assert [pdf.ClassName() for pdf in workspace.allPdfs()] == [f"Roo{kind}"] * len(strings)


def test_mangled_strings_are_refused_or_become_plain_ones():
    built = 0
    for text in mutations(3000, seed=1):
        try:
            Program().read(text)
            if built < 25:
                strings = parametric(text).factory_strings
                assert re.fullmatch(r"[\w\[\](){},.:*|='@+\-/]+", "".join(strings), re.ASCII)
                assert "getpid(" not in re.sub(r"::\w+", "", "".join(strings))
                built += 1
        except ModelError:
            continue
    assert built == 25
