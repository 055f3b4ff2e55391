"""Lay panels out in a new figure, or on a user's axes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bellscope.answers.style import new_figure
from bellscope.errors import InputError

_PAGE_WIDTH = 12.0
"""In inches. It holds two usual panels."""


class Panel(NamedTuple):
    """One plot, which `draw` puts on matplotlib axes. Its size is in inches."""

    name: str
    draw: Callable[[Any], None]
    width: float = 5.5
    height: float = 4.0
    is_main: bool = False
    """Whether a single `ax` gets this panel. By default it gets the first."""


def figure_of(panels: Sequence[Panel], title: str, ax: Any = None) -> Any:
    """Draw on `ax`, which is one Axes or one for each panel; or else on a new, titled figure."""
    if ax is None:
        return _new_figure(panels, title)
    from matplotlib.axes import Axes

    given = np.ravel(ax).tolist()
    if len(given) == 1:
        panels = [max(panels, key=lambda panel: panel.is_main)]
    if len(given) != len(panels) or not all(isinstance(axes, Axes) for axes in given):
        names = ", ".join(panel.name for panel in panels)
        raise InputError(f"`ax` is one matplotlib Axes, or one for each of these panels: {names}")
    for panel, axes in zip(panels, given, strict=True):
        panel.draw(axes)
    return given[0].figure


def _new_figure(panels: Sequence[Panel], title: str) -> Any:
    rows: list[list[Panel]] = []
    for panel in panels:
        if not rows or sum(other.width for other in rows[-1]) + panel.width > _PAGE_WIDTH:
            rows.append([])
        rows[-1].append(panel)
    heights = [max(panel.height for panel in row) for row in rows]
    width = max(sum(panel.width for panel in row) for row in rows)
    figure = new_figure(width, sum(heights) + 0.5)
    figure.suptitle(title, size=11)
    strips = figure.subfigures(len(rows), height_ratios=heights, squeeze=False)[:, 0]
    for row, strip in zip(rows, strips, strict=True):
        widths = [panel.width for panel in row]
        places = strip.subplots(1, len(row), width_ratios=widths, squeeze=False)[0]
        for panel, axes in zip(row, places, strict=True):
            panel.draw(axes)
    return figure
