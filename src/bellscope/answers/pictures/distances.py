"""How far rows lie from their ideal values, which an axis from 0 to 1 is too coarse to show."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bellscope.answers.pictures.frames import NAMED_ROWS, Frame
from bellscope.answers.pictures.rows import drawn_ranks
from bellscope.answers.style import BLUE, GREY
from bellscope.arrays import Bools
from bellscope.estimators.expectations import Expectations

_LINEAR_RANKS = 1000
"""Chosen by eye: among more rows, only a logarithmic axis keeps the worst few apart."""


def draw_distances(
    axes: Any, names: Sequence[str], distances: Expectations, significant: Bools, label: str
) -> None:
    """A row that surely differs from its ideal is filled. One that may not is grey and hollow."""
    frame, is_named = Frame(axes, len(distances), label), len(distances) <= NAMED_ROWS
    if is_named:
        places = np.arange(len(distances))
        frame.name_rows(names)
    else:
        order, places = drawn_ranks(distances.value)
        scale = "linear" if len(distances) <= _LINEAR_RANKS else "log"
        axes.set(xscale=scale, xlabel=f"rank among {len(distances):,} rows")
        distances, significant = distances[order[places - 1]], significant[order[places - 1]]
    kinds = {"significant": (significant, BLUE, BLUE), "not significant": (~significant, GREY, "w")}
    for name, (chosen, edge, face) in kinds.items():
        if chosen.any():
            at, part = places[chosen], distances[chosen]
            frame.intervals(at, part.low, part.high, color=edge, alpha=1 if is_named else 0.3)
            frame.points(at, part.value, "o", mec=edge, mfc=face, ms=4, label=name)
    frame.zero()
    frame.legend()
