"""What all figures share. The colours are those of Okabe and Ito, for colour-blind readers."""

from typing import Any

from bellscope.errors import require

BLUE, ORANGE, GREEN, PURPLE, SKY, GREY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#777777",
)
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY)
MARKERS = ("o", "s", "^", "D", "v")


def new_figure(width: float, height: float) -> Any:
    """A matplotlib figure that needs no display."""
    figures = require("matplotlib.figure", "matplotlib")
    return figures.Figure(figsize=(width, height), dpi=110, layout="constrained")
