"""What all figures share: the style, the axes and saving.

A plotting function is decorated with ``@styled()``, gets its axes from `axes`, `side_by_side` or `stacked`,
and passes every name that a user chose through `labels`. The axes come with the `Style`'s heading.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import AutoMinorLocator, ScalarFormatter

from rooflow._arguments import file_path, instance, positive_number
from rooflow._files import replacing
from rooflow._threads import PROCESS_LOCK
from rooflow._types import FilePath
from rooflow.errors import ModelError
from rooflow.plots.heading import with_heading
from rooflow.plots.marks import COLORS

SIZE = (6.0, 4.5)  # inches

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


class _PlainTicks(ScalarFormatter):
    """Only the power of ten beside the axis is set as a formula, which takes 10 ms for each label."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos).removeprefix(r"$\mathdefault{").removesuffix("}$")


@contextmanager
def styled() -> Iterator[None]:
    """Apply rooflow's style within a block or a decorated function, and restore the user's settings."""
    with PROCESS_LOCK, mpl.rc_context(_STYLE):
        yield


def _new_figure(size: tuple[float, float]) -> Figure:
    """Make an empty figure that needs no display and is freed with its last reference."""
    figure = _Figure(figsize=size, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def _dress(ax: Axes) -> Axes:
    """Give axes inward major and minor ticks on all four sides."""
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(_PlainTicks())
        axis.set_minor_locator(AutoMinorLocator())
    ax.tick_params(which="both", direction="in", top=True, right=True, labelsize=11)
    ax.tick_params(which="major", length=6)
    ax.tick_params(which="minor", length=3)
    ax.tick_params(axis="x", pad=6)
    ax.set_axisbelow(False)
    return ax


def axes(ax: Axes | None = None, size: tuple[float, float] = SIZE) -> Axes:
    """Give the user's axes as they are, or those of a new figure."""
    return with_heading(_dress(_new_figure(size).add_subplot()) if ax is None else _checked(ax))


def _checked(ax: object) -> Axes:
    return instance("ax", ax, Axes, "one matplotlib Axes, or leave it out")


def _users_axes(ax: Sequence[Axes], count: int, which: str) -> list[Axes]:
    given = [_checked(one) for one in ax] if isinstance(ax, Iterable) else [ax]
    if len(given) != count:
        raise ModelError(f"ax must hold {count} axes ({which}), not {len(given)}; or leave it out")
    return given


def side_by_side(count: int, size: tuple[float, float], ax: Sequence[Axes] | None = None) -> list[Axes]:
    """Give a row of panels: the user's, or those of a new figure."""
    if ax is None:
        panels = [_dress(panel) for panel in _new_figure(size).subplots(1, count, squeeze=False)[0]]
    else:
        panels = _users_axes(ax, count, "one for each panel")
    with_heading(panels[0])
    return panels


def tiled(count: int, ax: Sequence[Axes] | None = None) -> list[Axes]:
    """Give panels of the usual size, three to a row, or the user's."""
    if ax is not None:
        return [with_heading(panel) for panel in _users_axes(ax, count, "one for each panel")]
    across, down = min(count, 3), -(-count // 3)
    figure = _new_figure((SIZE[0] * across, SIZE[1] * down))
    return [with_heading(_dress(figure.add_subplot(down, across, place + 1))) for place in range(count)]


def stacked(
    columns: int = 1,
    ax: Sequence[Axes] | None = None,
    *,
    heights: tuple[float, float] = (3, 1),
    size: tuple[float, float] = (SIZE[0], 5.4),
) -> list[tuple[Axes, Axes]]:
    """Give a main panel and a low one beneath it, ``columns`` times, three to a row.

    ``ax`` holds the user's own axes instead: main, low, main, low and so on.
    """
    if ax is not None:
        given = _users_axes(ax, 2 * columns, "a main and a lower panel for each part")
        return list(zip(map(with_heading, given[::2]), given[1::2], strict=True))
    across, down = min(columns, 3), -(-columns // 3)
    figure = _new_figure((size[0] * across, size[1] * down))
    cells = figure.add_gridspec(down, across)
    pairs = []
    for index in range(columns):
        rows = cells[divmod(index, across)].subgridspec(2, 1, height_ratios=heights, hspace=0)
        main = with_heading(_dress(figure.add_subplot(rows[0])))
        main.tick_params(labelbottom=False)
        pairs.append((main, _dress(figure.add_subplot(rows[1], sharex=main))))
    return pairs


def headroom(ax: Axes, share: float) -> None:
    """Raise the vertical axis until that share of it is free at the top, for the legend."""
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array(ax.get_ylim()))
    ax.set_ylim(top=scale.inverted().transform(np.array([low + (high - low) / (1 - share)]))[0])


def legend_share(ax: Axes) -> float:
    """The share of the axes' height that a legend at their top needs, with some to spare for the layout."""
    legend = ax.get_legend()
    return (
        0.0 if legend is None else min(0.07 + 1.1 * legend.get_window_extent().height / ax.bbox.height, 0.7)
    )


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
        The figure or the axes that a plotting function returned. The whole figure is written in both cases.
    path
        A ``.pdf``, ``.png``, ``.svg``, ``.eps`` or ``.jpg`` file in an existing folder.
    dpi
        The resolution of pixel formats, in dots per inch.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> import rooflow as rf
    >>> with TemporaryDirectory() as folder:  # doctest: +SKIP
    ...     rf.plots.save(rf.plots.signals([30, 20], {"stop": [1, 4]}), f"{folder}/signals.pdf")
    """
    figure, suffix = figure_of(drawn), file_format(path)
    image = BytesIO()  # matplotlib hides the cause of a failed write behind errors of its own
    # Journals refuse the Type 3 fonts that matplotlib embeds by default.
    with styled(), mpl.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
        figure.savefig(image, format=suffix, dpi=positive_number("dpi", dpi))
    with replacing(path) as draft:
        draft.write_bytes(image.getvalue())
