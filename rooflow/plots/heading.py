"""The line with the experiment, energy and luminosity."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.offsetbox import HPacker, TextArea
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from rooflow.plots.style import current_style

_GAP = 5  # points


class _Heading(HPacker):
    """Stands above the axes and their titles, even those that are set later, so it covers nothing."""

    def get_offset(self, bbox: Bbox, renderer: Any) -> tuple[float, float]:  # type: ignore[override]
        ax: Any = self.axes
        titles = [one for one in ax.get_children() if isinstance(one, Text) and one not in ax.texts]
        boxes = [ax.bbox, *(title.get_window_extent(renderer) for title in titles if title.get_text())]
        twins = (one for one in ax.get_shared_y_axes().get_siblings(ax) if one.bbox.bounds == ax.bbox.bounds)
        boxes += [twin.xaxis.get_tightbbox(renderer) for twin in twins]
        if (power := ax.yaxis.get_offset_text()).get_text():
            boxes.append(power.get_window_extent(renderer))
        gap = renderer.points_to_pixels(_GAP)
        left = max(min(ax.bbox.x0, ax.figure.bbox.x1 - bbox.width - gap), 0)
        return left - bbox.x0, max(box.y1 for box in boxes if box) + gap - bbox.y0

    def get_tightbbox(self, renderer: Any = None) -> Bbox:
        """Only its height asks for room, since its width would squeeze a narrow panel."""
        ax: Any = self.axes
        box = self.get_window_extent(renderer)
        return Bbox.from_extents(ax.bbox.x0, box.y0, ax.bbox.x1, box.y1)


def with_heading(ax: Axes) -> Axes:
    """Write the current style's heading above the axes, unless they have one."""
    style = current_style()
    parts: list[tuple[str, dict[str, Any]]] = [
        (style.experiment, {"size": 14, "weight": "bold"}),
        (style.status, {"size": 12, "style": "italic"}),
        (", ".join(filter(None, (style.energy, style.luminosity))), {"size": 11}),
    ]
    words: list[Any] = [TextArea(text, textprops=font) for text, font in parts if text]
    if words and not any(isinstance(artist, _Heading) for artist in ax.artists):
        ax.add_artist(_Heading(pad=0, sep=8, align="baseline", children=words))
    return ax
