"""The Python examples of the README and the manual, run page by page.

An example quotes its result in a comment after an expression or a ``print``. The comment starts
with the numbers, separated by commas, and any words follow a colon::

    limit.observed, limit.cl  # 26.31, 0.95: in events

Each value must round to the number that is quoted for it.
"""

import ast
import io
import re
import shutil
import tokenize
from dataclasses import astuple, is_dataclass
from decimal import Decimal

import numpy as np
import pytest
from reference_data import PROJECT

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
NUMBER = r"-?\d+(?:\.\d+)?(?:e-?\d+)?"
QUOTE = re.compile(rf"# ({NUMBER}(?:, {NUMBER})*)(?:: \D*)?")


def quotes_by_line(code):
    """Find the quoted numbers. No other comment may hold a digit, since nothing would check it."""
    quotes = {}
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        if token.type == tokenize.COMMENT and re.search(r"\d", token.string):
            quote = QUOTE.fullmatch(token.string)
            assert quote, f"line {token.start[0]}: write numbers in a comment as '# 1.5, 2: words'"
            quotes[token.start[0]] = quote[1].split(", ")
    return quotes


def evaluate(expression, filename, names):
    """Give the numbers that an expression, or the arguments of a print, consist of."""
    match expression:
        case ast.Call(func=ast.Name("print"), args=parts) | ast.Tuple(elts=parts):
            pass
        case _:
            parts = [expression]
    values = [eval(compile(ast.Expression(part), filename, "eval"), names) for part in parts]
    return np.hstack([astuple(value) if is_dataclass(value) else value for value in values])


def rounds_to(value, quoted):
    last_digit = 10.0 ** Decimal(quoted).as_tuple().exponent
    return abs(value - float(quoted)) <= last_digit / 2


def run_example(code, filename, names):
    """Run each statement once, and compare the values with the numbers quoted for them."""
    quotes = quotes_by_line(code)
    for statement in ast.parse(code).body:
        if isinstance(statement, ast.Expr) and statement.end_lineno in quotes:
            quoted = quotes.pop(statement.end_lineno)
            values = evaluate(statement.value, filename, names)
            agrees = len(values) == len(quoted) and all(map(rounds_to, values, quoted, strict=True))
            assert agrees, f"line {statement.end_lineno} quotes {', '.join(quoted)}, but gives {values}"
        else:
            exec(compile(ast.Module([statement]), filename, "exec"), names)
    assert not quotes, f"lines {list(quotes)} quote numbers, but end no unindented expression"


def anchors(page):
    """Give the names by which links reach the headings of a page."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run_and_give_the_quoted_numbers(page, tmp_path, monkeypatch):
    for folder in ("workspaces", "macros"):
        shutil.copytree(PROJECT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"__name__": "__main__"}
    text = page.read_text()
    for example in EXAMPLE.finditer(text):
        blank_lines = "\n" * text.count("\n", 0, example.start(1))  # so that errors name the page's line
        run_example(blank_lines + example[1], str(page), names)


@pytest.mark.parametrize(
    "code",
    [
        "1.676  # 1.675",
        "1.674  # 1.680",
        "print(1, 2)  # 1, 3: words",
        "1, 2  # 1",
        "2.6e-4  # 2e-4",
        "float('nan')  # 0",
        "z = 1.675  # 1.675",
        "1.675  # Z = 1.675",
    ],
)
def test_wrong_or_unchecked_numbers_fail(code):
    with pytest.raises(AssertionError, match="line"):
        run_example(code, "example", {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
