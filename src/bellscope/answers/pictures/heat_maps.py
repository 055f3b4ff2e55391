"""A channel's entries on a grid of inputs and outputs. What was not measured is grey."""

from typing import Any

import numpy as np

from bellscope.answers.intended import sure_distances
from bellscope.answers.pictures.rows import short_name
from bellscope.arrays import Array, Floats
from bellscope.estimators.expectations import Expectations
from bellscope.paulis.lists import PauliList

_NAMED_CELLS, _MARKED_CELLS, _MOST_CELLS = 16, 32, 256
"""Along one side. Chosen by eye: what still reads well on a page."""
_UNMEASURED = "#BBBBBB"


class Grid:
    """The place of each entry, with outputs as rows."""

    def __init__(self, entries: PauliList) -> None:
        (self._inputs, self._column), (self._outputs, self._row) = (
            _names_and_places(PauliList(half)) for half in np.hsplit(entries.codes, 2)
        )
        self._shape = len(self._outputs), len(self._inputs)

    @property
    def is_filled(self) -> bool:
        """Whether a map shows more than a list. A diagonal, with one entry a row, does not."""
        entries, cells = len(self._row), np.prod(self._shape)
        is_dense = entries >= max(16, 2 * max(self._shape))
        return bool(is_dense and cells <= max(2 * entries, _MARKED_CELLS**2))

    def draw_entries(self, axes: Any, rows: Expectations) -> None:
        self._draw(axes, rows.value, 1.0, "entry")
        self._draw_unsigned(axes, rows.value, rows.magnitude)
        self._label(axes, "transfer matrix", rows)

    def draw_differences(self, axes: Any, rows: Expectations, intended: Floats) -> None:
        """Only what the intervals show to differ gets a colour. Shot noise stays white."""
        differs = sure_distances(rows, intended) > 0
        gaps = np.where(differs | np.isnan(rows.magnitude), rows.value - intended, 0)
        widest = float(np.nanmax(np.abs(gaps), initial=0))
        limit = widest or 1.0
        self._draw(axes, gaps, limit, "entry − intended" if widest else None)
        self._mark(axes, gaps / limit, "+")
        self._mark(axes, -gaps / limit, "_")
        self._draw_unsigned(axes, gaps, rows.magnitude)
        title = f"significant differences from the intended gate: {differs.sum():,}"
        self._label(axes, title, rows)

    def _draw(self, axes: Any, values: Floats, limit: float, label: str | None) -> None:
        image = self._image(axes, self._cells(values), "RdBu", -limit, limit)
        if label is not None:
            axes.figure.colorbar(image, ax=axes, shrink=0.8, label=label)

    def _draw_unsigned(self, axes: Any, signed: Floats, magnitudes: Floats) -> None:
        """Fill in the magnitudes where `signed` is unknown."""
        magnitudes = np.where(np.isnan(signed), magnitudes, np.nan)
        if np.isnan(magnitudes).all():
            return
        cells = self._cells(magnitudes)
        # A block of a large map can hold both sorts, and shows the larger.
        cells[np.abs(self._cells(signed)) > cells] = np.nan
        image = self._image(axes, cells, "Greens", -0.15, 1)
        self._mark(axes, (magnitudes + 0.15) / 1.15, "$\\pm$")
        label = "magnitude, sign unknown"
        axes.figure.colorbar(image, ax=axes, location="bottom", shrink=0.6, label=label)

    def _cells(self, values: Floats) -> Floats:
        grid = np.full(self._shape, np.nan)
        grid[self._row, self._column] = values
        return _pooled(grid)

    def _image(self, axes: Any, cells: Floats, colours: str, low: float, high: float) -> Any:
        extent = (-0.5, self._shape[1] - 0.5, self._shape[0] - 0.5, -0.5)
        style = {"extent": extent, "interpolation": "nearest", "aspect": "auto"}
        return axes.imshow(cells, colours, vmin=low, vmax=high, **style)

    def _mark(self, axes: Any, shades: Floats, marker: str) -> None:
        """Put a sign in each cell whose shade is positive. The darkest shade is 1."""
        if max(self._shape) > _MARKED_CELLS:
            return
        for chosen, ink in (((shades > 0) & (shades <= 0.6), "black"), (shades > 0.6, "white")):
            cells = self._column[chosen], self._row[chosen]
            axes.plot(*cells, ls="none", marker=marker, color=ink, mew=0.3 if "$" in marker else 1)

    def _label(self, axes: Any, title: str, rows: Expectations) -> None:
        axes.set_facecolor(_UNMEASURED)
        for axis, names, angle in ((axes.xaxis, self._inputs, 90), (axes.yaxis, self._outputs, 0)):
            step = -(-len(names) // _NAMED_CELLS)
            ticks = range(0, len(names), step), map(short_name, names[::step])
            axis.set_ticks(*ticks, rotation=angle, family="monospace", size=8)
        if np.count_nonzero(~np.isnan(rows.magnitude)) < np.prod(self._shape):
            title += "\n(grey: not listed or not measured)"
        axes.set(xlabel="input", ylabel="output")
        axes.set_title(title, size=10)


def _names_and_places(paulis: PauliList) -> tuple[list[str], Array]:
    names, places = np.unique(paulis.labels(), return_inverse=True)
    return names.tolist(), places


def _pooled(grid: Floats) -> Floats:
    """Shrink a large grid, keeping the largest cell of each block, so that none vanishes."""
    step = -(-max(grid.shape) // _MOST_CELLS)
    padded = np.pad(grid, [(0, -size % step) for size in grid.shape], constant_values=np.nan)
    blocks = (
        padded.reshape(len(padded) // step, step, -1, step)
        .swapaxes(1, 2)
        .reshape(len(padded) // step, -1, step**2)
    )
    largest = np.nan_to_num(np.abs(blocks), nan=-1).argmax(axis=2)
    return np.take_along_axis(blocks, largest[..., None], axis=2)[..., 0]
