"""Pictures of answers. An unknown sign is orange and hollow, and an unmeasured row is grey."""

from __future__ import annotations

from typing import Any

import numpy as np

from bellscope.answers.style import BLUE, GREY, ORANGE
from bellscope.answers.tables import sparse_name
from bellscope.arrays import Array, Floats
from bellscope.estimators.expectations import Expectations
from bellscope.paulis.lists import PauliList

NAMED_ROWS, _NAMED_CELLS, _MOST_CELLS, _LONGEST_NAME, _RANKS_DRAWN = 64, 16, 256, 24, 1500
"""Chosen by eye: what still reads well on a page."""
_UNMEASURED = "#BBBBBB"


def short_name(label: str) -> str:
    """A label that fits beside an axis."""
    if " -> " in label:
        return " → ".join(short_name(side) for side in label.split(" -> "))
    sparse = sparse_name(label)
    name = label if len(label) <= max(len(sparse), 8) else sparse
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def draw_rows(axes: Any, names: list[str], rows: Expectations) -> None:
    place = np.arange(len(names))
    signed, unmeasured = ~np.isnan(rows.value), np.isnan(rows.magnitude)
    unsigned = ~signed & ~unmeasured
    if signed.any():
        axes.hlines(place[signed], rows.low[signed], rows.high[signed], BLUE, lw=2)
        axes.plot(rows.value[signed], place[signed], "o", color=BLUE, ms=4, label="value")
    for sign, label in ((1, "sign unknown"), (-1, None)) if unsigned.any() else ():
        part = rows[unsigned]
        axes.hlines(
            place[unsigned], sign * part.magnitude_low, sign * part.magnitude_high, ORANGE, lw=2
        )
        axes.plot(
            sign * part.magnitude, place[unsigned], "D", mec=ORANGE, mfc="white", ms=5, label=label
        )
    if unmeasured.any():
        part = rows[unmeasured]
        axes.hlines(place[unmeasured], part.low, part.high, GREY, ":", label="not measured")
    axes.axvline(0, color="black", lw=0.5)
    axes.set_yticks(place, names, family="monospace", size=8)
    axes.set(xlabel="value and interval", ylim=(max(len(names), 1) - 0.4, -0.6))
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False, fontsize=8)


def draw_ranks(axes: Any, rows: Expectations) -> None:
    """Magnitudes by rank on a logarithmic axis, where the few large ones stay apart."""
    order = np.argsort(-np.nan_to_num(rows.magnitude, nan=-1), kind="stable")
    ranks = np.unique(np.geomspace(1, len(order), _RANKS_DRAWN).round().astype(int))
    rows = rows[order]
    low, high = (
        bound.reduceat(ends, ranks - 1)
        for bound, ends in ((np.minimum, rows.magnitude_low), (np.maximum, rows.magnitude_high))
    )
    part, known = rows[ranks - 1], ~np.isnan(rows.magnitude[ranks - 1])
    band = ranks[known], low[known], high[known]
    axes.fill_between(*band, color=BLUE, alpha=0.2, lw=0, step="mid", label="intervals")
    kinds = {
        "positive": (part.value > 0, "^", BLUE, BLUE),
        "negative": (part.value < 0, "v", "black", "black"),
        "below epsilon": (part.value == 0, ".", GREY, GREY),
        "sign unknown": (np.isnan(part.value) & known, "D", ORANGE, "white"),
    }
    for label, (chosen, marker, edge, face) in kinds.items():
        if chosen.any():
            axes.plot(
                ranks[chosen], part.magnitude[chosen], marker, mec=edge, mfc=face, ms=4, label=label
            )
    if missing := int(np.isnan(rows.magnitude).sum()):
        span = len(order) - missing + 0.5, len(order) + 0.5
        axes.axvspan(*span, fc="none", ec=GREY, hatch="//", label=f"not measured ({missing:,})")
    axes.set(
        xscale="log", xlabel=f"rank among {len(order):,} rows", ylabel="magnitude", ylim=(0, None)
    )
    axes.legend(fontsize=8)


def _sides(entries: PauliList) -> list[tuple[list[str], Array]]:
    """For inputs and for outputs: the distinct labels in order, and each row's place among them."""
    halves = (PauliList(half).labels() for half in np.hsplit(entries.codes, 2))
    sides = (np.unique(half, return_inverse=True) for half in halves)
    return [(names.tolist(), places) for names, places in sides]


def fills_a_grid(entries: PauliList) -> bool:
    cells = np.prod([len(names) for names, _ in _sides(entries)]) if len(entries) else np.inf
    return bool(len(entries) >= 16 and cells <= max(2 * len(entries), 32**2))


def draw_heat_maps(
    figure: Any, entries: PauliList, rows: Expectations, intended: Floats | None
) -> None:
    (inputs, column), (outputs, row) = _sides(entries)
    unsigned = np.isnan(rows.value) & ~np.isnan(rows.magnitude)
    panels = {"entries": (np.where(unsigned, rows.magnitude, rows.value), 1.0)}
    if intended is not None:
        gaps = rows.value - intended
        widest = float(np.nanmax(np.abs(gaps), initial=0))
        panels["minus the intended gate"] = gaps, max(widest, 1e-3)
    for axes, (title, (values, limit)) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        grid, hollow = np.full((2, len(outputs), len(inputs)), np.nan)
        grid[row, column], hollow[row, column] = values, unsigned
        extent = (-0.5, len(inputs) - 0.5, len(outputs) - 0.5, -0.5)
        options = {"extent": extent, "interpolation": "nearest", "aspect": "auto"}
        image = axes.imshow(
            _pooled(np.where(hollow == 1, np.nan, grid)), "RdBu", vmin=-limit, vmax=limit, **options
        )
        figure.colorbar(image, shrink=0.8)
        if unsigned.any() and title == "entries":
            magnitudes = _pooled(np.where(hollow == 1, grid, np.nan))
            sizes = axes.imshow(magnitudes, "Greens", vmin=-0.15, vmax=1, **options)
            if grid.size <= 32**2:
                cells = column[unsigned], row[unsigned]
                axes.plot(*cells, ls="none", marker="$\\pm$", color="white", mew=0.3)
            figure.colorbar(sizes, location="bottom", shrink=0.6, label="magnitude, sign unknown")
        axes.set_facecolor(_UNMEASURED)
        for axis, names, angle in ((axes.xaxis, inputs, 90), (axes.yaxis, outputs, 0)):
            step = -(-len(names) // _NAMED_CELLS)
            ticks = range(0, len(names), step), map(short_name, names[::step])
            axis.set_ticks(*ticks, rotation=angle, family="monospace", size=8)
        absent = " (grey: not listed or not measured)" if np.isnan(grid).any() else ""
        axes.set(xlabel="input", ylabel="output")
        axes.set_title(title + absent, size=10)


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
