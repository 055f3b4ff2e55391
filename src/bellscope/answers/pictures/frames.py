"""Axes on which one direction has the rows, and the other their values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bellscope.arrays import Array

NAMED_ROWS, _LISTED_ROWS = 64, 32
"""Chosen by eye: the most that get names, and the most that still read well one below the other."""


def size_for(names: Sequence[str]) -> tuple[float, float]:
    """The width and height in inches of a panel with these rows."""
    if len(names) <= _LISTED_ROWS:
        return 5.5, 1.3 + 0.17 * sum(name.count("\n") + 1 for name in names)
    return 10.0, 2.9 + 0.07 * max(map(len, names))


class Frame:
    """A few rows go down the page, and many go across it."""

    def __init__(self, axes: Any, rows: int, label: str) -> None:
        self._axes, self._rows, self._across = axes, rows, rows > _LISTED_ROWS
        self._values = "y" if self._across else "x"
        axes.set(**{f"{self._values}label": label})
        axes.ticklabel_format(axis=self._values, useOffset=False)
        axes.locator_params(self._values, nbins=5)

    def name_rows(self, names: Sequence[str]) -> None:
        style, ends = {"family": "monospace", "size": 8}, (-0.6, max(self._rows, 1) - 0.4)
        if self._across:
            self._axes.set_xticks(np.arange(self._rows), names, rotation=90, **style)
            self._axes.set_xlim(ends)
        else:
            self._axes.set_yticks(np.arange(self._rows), names, **style)
            self._axes.set_ylim(ends[::-1])

    def intervals(self, places: Array, low: Array, high: Array, **style: Any) -> None:
        (self._axes.vlines if self._across else self._axes.hlines)(places, low, high, **style)

    def points(self, places: Array, values: Array, marker: str, **style: Any) -> None:
        self._axes.plot(*((places, values) if self._across else (values, places)), marker, **style)

    def band(self, low: float, high: float, **style: Any) -> None:
        (self._axes.axhspan if self._across else self._axes.axvspan)(low, high, **style)

    def zero(self) -> None:
        (self._axes.axhline if self._across else self._axes.axvline)(0, color="black", lw=0.5)

    def legend(self) -> None:
        above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}
        self._axes.legend(ncols=4, frameon=False, fontsize=8, **above)
