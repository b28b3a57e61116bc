"""The HTML of the report. Every function escapes the text that it is given."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from io import BytesIO
from typing import Any

from matplotlib import rc_context

from rooflow import __version__
from rooflow.plots.canvas import figure_of, styled

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MOST_ROWS = 2000
_UNFOLDED = 14  # rows


def _text(cell: str) -> str:
    return escape(re.sub(r"(?<=[\d%]) \+- (?=\d)", " ± ", cell))


def paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'


def no_answer(reason: str) -> str:
    return paragraph(f"No answer: {reason}.", "missing")


def code(text: str) -> str:
    return f"<pre>{escape(text)}</pre>"


def table(caption: str, rows: Sequence[Sequence[str]], *, header: bool = True) -> str:
    """A table, which a long one's caption unfolds. A very long one is cut."""
    left_out, rows = len(rows) - header - _MOST_ROWS, rows[: _MOST_ROWS + header]
    if left_out > 0:
        caption += f"; {left_out} further rows are left out, which the same call in Python gives"

    def line(cells: Iterable[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>"

    lines = "\n".join(line(row, "th" if header and not index else "td") for index, row in enumerate(rows))
    state, count = (" open", "") if len(rows) <= _UNFOLDED else ("", f" ({len(rows) - header} rows)")
    body = f'<div class="wide"><table>{lines}</table></div>'
    return f"<details{state}><summary>{_text(caption)}{count}</summary>{body}</details>"


def image(drawn: Any, description: str) -> str:
    figure, content = figure_of(drawn), BytesIO()
    # A fixed salt and no date make a rerun's page the same, byte for byte.
    with styled(), rc_context({"svg.hashsalt": "rooflow", "svg.fonttype": "path"}):
        if layout := figure.get_layout_engine():  # left to savefig, it would cost a second drawing
            layout.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{b64encode(content.getvalue()).decode()}"
    return f'<img alt="{escape(description)}" src="{source}">'


def document(title: str, summary: Sequence[str], sections: Mapping[str, Sequence[str]]) -> str:
    """The page, from blocks that the other functions made."""
    links = "".join(f'<a href="#part{i}">{escape(heading)}</a>' for i, heading in enumerate(sections))
    body = "\n".join(
        f'<section id="part{i}"><h2>{escape(heading)}</h2>\n' + "\n".join(blocks) + "</section>"
        for i, (heading, blocks) in enumerate(sections.items())
    )
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="rooflow {__version__}">
<title>{escape(title)}</title>
<style>{files(__package__).joinpath("style.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<nav>{links}</nav>
<main>
<h1>{escape(title)}</h1>
{"".join(summary)}
{body}
</main>
</body>
</html>
"""


def cards(entries: Iterable[tuple[str, str, str]]) -> str:
    """Headline numbers, each with a label above and a remark below."""
    boxes = (
        f"<div><span>{escape(a)}</span><b>{escape(b)}</b><span>{escape(c)}</span></div>"
        for a, b, c in entries
    )
    return f'<div class="cards">{"".join(boxes)}</div>'
