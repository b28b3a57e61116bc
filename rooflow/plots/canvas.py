"""What all figures share: the style, the axes, users' text and saving.

A plotting function is decorated with ``@styled()``, gets its axes from `axes`, `stacked` or `new_figure`,
and passes every name that a user chose through `plain`.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import AutoMinorLocator

from rooflow._arguments import file_path, positive_number
from rooflow._files import replacing
from rooflow._threads import PROCESS_LOCK
from rooflow._types import FilePath
from rooflow.errors import ModelError

# Petroff's ten colours (arXiv:2107.02270), which readers with a colour-vision deficiency can tell apart.
COLORS = (
    *("#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#832db6"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd"),
)
BLUE, ORANGE, RED, GREY = COLORS[:4]
GREEN, YELLOW = "#3cb44b", "#ffdf3f"  # the 1 and 2 sigma bands
SIZE = (6.0, 4.5)  # inches
POINTS: dict[str, Any] = {"fmt": "o", "color": "black", "markersize": 4, "elinewidth": 1, "zorder": 5}

_STYLE: dict[Any, Any] = {
    "text.usetex": False,
    "text.parse_math": True,
    "font.size": 11,
    "axes.labelsize": 13,
    "axes.titlesize": 12,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.formatter.use_mathtext": True,
    "legend.frameon": False,
    "legend.fontsize": 10,
    "lines.linewidth": 1.8,
}
_FORMATS = ("pdf", "png", "svg", "eps", "jpg", "jpeg")


class _Figure(Figure):
    """A figure that pyplot does not hold on to, and that a notebook shows all the same."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


@contextmanager
def styled() -> Iterator[None]:
    """Apply rooflow's style within a block or a decorated function, and restore the user's settings."""
    with PROCESS_LOCK, mpl.rc_context(_STYLE):
        yield


def new_figure(size: tuple[float, float] = SIZE) -> Figure:
    """Make an empty figure that needs no display and is freed with its last reference."""
    figure = _Figure(figsize=size, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def dress(ax: Axes) -> Axes:
    """Give axes inward major and minor ticks on all four sides."""
    ax.xaxis.set_minor_locator(AutoMinorLocator())
    ax.yaxis.set_minor_locator(AutoMinorLocator())
    ax.tick_params(which="both", direction="in", top=True, right=True, labelsize=11)
    ax.tick_params(which="major", length=6)
    ax.tick_params(which="minor", length=3)
    ax.tick_params(axis="x", pad=6)
    ax.set_axisbelow(False)
    return ax


def axes(ax: Axes | None = None, size: tuple[float, float] = SIZE) -> Axes:
    """Give the user's axes as they are, or those of a new figure."""
    if ax is None:
        return dress(new_figure(size).add_subplot())
    if not isinstance(ax, Axes):
        raise ModelError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}; or leave it out")
    return ax


def stacked(
    columns: int = 1, ax: Sequence[Axes] | None = None, *, heights: tuple[float, float] = (3, 1)
) -> list[tuple[Axes, Axes]]:
    """Give a main panel and a low one beneath it, ``columns`` times, three to a row.

    ``ax`` holds the user's own axes instead: main, low, main, low and so on.
    """
    if ax is not None:
        given = [ax] if isinstance(ax, Axes) else [axes(one) for one in ax]
        if len(given) != 2 * columns:
            raise ModelError(
                f"ax must hold {2 * columns} axes (a main and a lower panel for each part), not {len(given)}"
            )
        return list(zip(given[::2], given[1::2], strict=True))
    across, down = min(columns, 3), -(-columns // 3)
    figure = new_figure((SIZE[0] * across, 5.4 * down))
    cells = figure.add_gridspec(down, across)
    pairs = []
    for index in range(columns):
        rows = cells[divmod(index, across)].subgridspec(2, 1, height_ratios=heights, hspace=0)
        main = dress(figure.add_subplot(rows[0]))
        main.tick_params(labelbottom=False)
        pairs.append((main, dress(figure.add_subplot(rows[1], sharex=main))))
    return pairs


def plain(text: object) -> str:
    r"""Escape a user's name, so that it is shown as typed.

    Two dollar signs would start mathtext, and a legend leaves out a label that starts with an underscore.

    Examples
    --------
    >>> plain("$t$ + jets")
    '\\$t\\$ + jets'
    """
    escaped = re.sub(r"[\x00-\x1f\x7f]", " ", str(text)).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + escaped if escaped.startswith("_") else escaped


def figure_of(drawn: Figure | Axes) -> Figure:
    """Give the whole figure to which axes belong."""
    figure = drawn.get_figure(root=True) if isinstance(drawn, Axes | Figure) else None
    if not isinstance(figure, Figure):
        raise ModelError(f"expected a matplotlib figure or axes, not a {type(drawn).__name__}")
    return figure


def file_format(path: FilePath) -> str:
    """Give the image format that a file's name asks for, or refuse it."""
    suffix = Path(file_path("the path", path)).suffix[1:].lower()
    if suffix not in _FORMATS:
        raise ModelError(f"{path}: not the name of a figure; end it in .pdf, .png, .svg, .eps or .jpg")
    return suffix


def save(drawn: Figure | Axes, path: FilePath, *, dpi: float = 200) -> None:
    """Write a figure in the format of the file's suffix. A failure leaves an existing file as it was.

    Parameters
    ----------
    drawn
        What a plotting function returned.
    path
        A ``.pdf``, ``.png``, ``.svg``, ``.eps`` or ``.jpg`` file in an existing folder.
    dpi
        The resolution of pixel formats.
    """
    figure, suffix = figure_of(drawn), file_format(path)
    image = BytesIO()  # matplotlib hides the cause of a failed write behind errors of its own
    # Journals refuse the Type 3 fonts that matplotlib embeds by default.
    with styled(), mpl.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
        figure.savefig(image, format=suffix, dpi=positive_number("dpi", dpi))
    with replacing(path) as draft:
        draft.write_bytes(image.getvalue())
