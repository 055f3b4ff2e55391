"""What all figures share. The colours are those of Okabe and Ito, for colour-blind readers."""

import io
from typing import Any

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
    from matplotlib.figure import Figure

    class Picture(Figure):  # type: ignore[misc]
        def _repr_png_(self) -> bytes:
            """Notebooks show a figure that pyplot does not know only through this."""
            buffer = io.BytesIO()
            self.savefig(buffer, format="png")
            return buffer.getvalue()

    return Picture(figsize=(width, height), dpi=110, layout="constrained")
