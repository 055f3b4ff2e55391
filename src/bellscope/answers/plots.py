"""Pictures of answers. An unknown sign is orange and hollow, and an unmeasured row is grey."""

from __future__ import annotations

from typing import Any

import numpy as np

from bellscope.answers.result import Result
from bellscope.answers.style import BLUE, GREY, ORANGE, new_figure
from bellscope.api.channels import MAX_DENSE_QUBITS, read_intended, transfer_entries
from bellscope.arrays import Array, Floats
from bellscope.estimators.expectations import Expectations
from bellscope.paulis.dense import places
from bellscope.paulis.lists import PauliList

_NAMED_ROWS = 64
_NAMED_CELLS = 16
_MOST_CELLS = 256
_LONGEST_NAME = 24
_RANKS_DRAWN = 1500
_UNMEASURED = "#BBBBBB"


def plot_result(result: Result, gate: object) -> Any:
    shown = result.generators if result.generators and not len(result) else result
    title = f"{result.kind.capitalize()} of {result.qubits} qubits, {result.queries:,} queries"
    if result.kind == "channel" and not result.totals and _fills_a_grid(shown):
        intended = None
        if gate is not None and result.qubits <= MAX_DENSE_QUBITS:
            intended = transfer_entries(read_intended(gate, result.qubits))[places(shown.paulis)]
        figure = new_figure(11 if intended is not None else 6.5, 5.6)
        _heat_maps(figure, shown, intended)
    else:
        height = 5.0 if len(shown) > _NAMED_ROWS else max(1.8 + 0.15 * len(shown), 3.0)
        if result.kind == "hamiltonian":
            figure = new_figure(11, max(height, 5))
            left, right = figure.subplots(1, 2)
            _coupling_graph(right, result)
        else:
            figure = new_figure(7, height)
            left = figure.subplots()
        (_named_rows if len(shown) <= _NAMED_ROWS else _ranked_rows)(left, shown)
    figure.suptitle(f"{title}\nsum: {result.total!r}" if len(result.totals) == 1 else title)
    return figure


def short_name(label: str) -> str:
    """A label that fits beside an axis."""
    if " -> " in label:
        return " → ".join(short_name(side) for side in label.split(" -> "))
    sparse = " ".join(f"{letter}{k}" for k, letter in enumerate(label) if letter != "I") or "I"
    name = label if len(label) <= max(len(sparse), 8) else sparse
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def _named_rows(axes: Any, result: Result) -> None:
    if (bound := result.details.get("unlisted_bound", 1)) < 1:
        axes.axvspan(-bound, bound, color=GREY, alpha=0.2, lw=0, label="all unlisted")
    draw_rows(axes, [short_name(label) for label in result.labels], result.columns)


def draw_rows(axes: Any, names: list[str], rows: Expectations) -> None:
    place = np.arange(len(names))
    signed, unmeasured = ~np.isnan(rows.value), np.isnan(rows.magnitude)
    unsigned = ~signed & ~unmeasured
    if signed.any():
        axes.hlines(place[signed], rows.low[signed], rows.high[signed], BLUE, lw=2)
        axes.plot(rows.value[signed], place[signed], "o", color=BLUE, ms=4, label="value")
    for sign, label in ((1, "sign unknown"), (-1, None)) if unsigned.any() else ():
        own = rows[unsigned]
        axes.hlines(
            place[unsigned], sign * own.magnitude_low, sign * own.magnitude_high, ORANGE, lw=2
        )
        axes.plot(
            sign * own.magnitude, place[unsigned], "D", mec=ORANGE, mfc="white", ms=5, label=label
        )
    if unmeasured.any():
        own = rows[unmeasured]
        axes.hlines(place[unmeasured], own.low, own.high, GREY, ":", label="not measured")
    axes.axvline(0, color="black", lw=0.5)
    axes.set_yticks(place, names, family="monospace", size=8)
    axes.set(xlabel="value and interval", ylim=(max(len(names), 1) - 0.4, -0.6))
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False, fontsize=8)


def _ranked_rows(axes: Any, result: Result) -> None:
    """Magnitudes by rank on a logarithmic axis, where the few large ones stay apart."""
    rows = result.columns
    order = np.argsort(-np.nan_to_num(rows.magnitude, nan=-1), kind="stable")
    ranks = np.unique(np.geomspace(1, len(order), _RANKS_DRAWN).round().astype(int))
    rows = rows[order]
    low, high = (
        bound.reduceat(ends, ranks - 1)
        for bound, ends in ((np.minimum, rows.magnitude_low), (np.maximum, rows.magnitude_high))
    )
    own, known = rows[ranks - 1], ~np.isnan(rows.magnitude[ranks - 1])
    axes.fill_between(
        ranks[known],
        low[known],
        high[known],
        color=BLUE,
        alpha=0.2,
        lw=0,
        step="mid",
        label="intervals",
    )
    kinds = {
        "positive": (own.value > 0, "^", BLUE, BLUE),
        "negative": (own.value < 0, "v", "black", "black"),
        "below epsilon": (own.value == 0, ".", GREY, GREY),
        "sign unknown": (np.isnan(own.value) & known, "D", ORANGE, "white"),
    }
    for label, (chosen, marker, edge, face) in kinds.items():
        if chosen.any():
            axes.plot(
                ranks[chosen], own.magnitude[chosen], marker, mec=edge, mfc=face, ms=4, label=label
            )
    if missing := int(np.isnan(rows.magnitude).sum()):
        span = len(order) - missing + 0.5, len(order) + 0.5
        axes.axvspan(*span, fc="none", ec=GREY, hatch="//", label=f"not measured ({missing:,})")
    axes.set(
        xscale="log", xlabel=f"rank among {len(order):,} rows", ylabel="magnitude", ylim=(0, None)
    )
    axes.legend(fontsize=8)


def _sides(result: Result) -> list[tuple[list[str], Array]]:
    """For inputs and for outputs: the distinct labels in order, and each row's place among them."""
    halves = (PauliList(half).labels() for half in np.hsplit(result.paulis.codes, 2))
    return [
        (names.tolist(), own) for names, own in (np.unique(h, return_inverse=True) for h in halves)
    ]


def _fills_a_grid(result: Result) -> bool:
    cells = np.prod([len(names) for names, _ in _sides(result)]) if len(result) else np.inf
    return bool(len(result) >= 16 and cells <= max(2 * len(result), 32**2))


def _heat_maps(figure: Any, result: Result, intended: Floats | None) -> None:
    (inputs, column), (outputs, row) = _sides(result)
    rows: Expectations = result.columns
    unsigned = np.isnan(rows.value) & ~np.isnan(rows.magnitude)
    panels = {"entries": (np.where(unsigned, rows.magnitude, rows.value), 1.0)}
    if intended is not None:
        gaps = rows.value - intended
        panels["minus the intended gate"] = (
            gaps,
            max(float(np.nanmax(np.abs(gaps), initial=0)), 1e-3),
        )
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
            sizes = axes.imshow(
                _pooled(np.where(hollow == 1, grid, np.nan)),
                "Greens",
                vmin=-0.15,
                vmax=1,
                **options,
            )
            if grid.size <= 32**2:
                axes.plot(
                    column[unsigned],
                    row[unsigned],
                    ls="none",
                    marker="$\\pm$",
                    color="white",
                    mew=0.3,
                )
            figure.colorbar(sizes, location="bottom", shrink=0.6, label="magnitude, sign unknown")
        axes.set_facecolor(_UNMEASURED)
        for axis, names, turn in ((axes.xaxis, inputs, 90), (axes.yaxis, outputs, 0)):
            step = -(-len(names) // _NAMED_CELLS)
            axis.set_ticks(
                range(0, len(names), step),
                map(short_name, names[::step]),
                rotation=turn,
                family="monospace",
                size=8,
            )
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


def _coupling_graph(axes: Any, result: Result) -> None:
    """Qubits on a ring. Only terms that are surely not zero are drawn."""
    angles = np.pi / 2 - 2 * np.pi * np.arange(result.qubits) / result.qubits
    spots = np.c_[np.cos(angles), np.sin(angles)]
    real = result.columns.magnitude_low > 0
    supports, group = PauliList(np.minimum(result.paulis.codes[real], 1)).unique()
    sizes = np.sqrt(np.bincount(group, result.columns.magnitude[real] ** 2))
    sizes, fields = sizes / sizes.max(initial=1e-300), np.zeros(result.qubits)
    for support, size in zip(supports.codes, sizes, strict=True):
        ends = spots[support == 1]
        if len(ends) == 1:
            fields[support == 1] = size
        elif len(ends) == 2:
            axes.plot(*ends.T, color=BLUE, lw=0.7 + 5 * size, label="two-qubit terms")
        for end in ends if len(ends) > 2 else ():
            hub = 0.8 * ends.mean(axis=0)
            axes.plot(
                *np.c_[hub, end],
                "--",
                color=ORANGE,
                lw=0.5 + 3 * size,
                marker=".",
                label="more qubits",
            )
    room = min(1.0, 14 / result.qubits) ** 1.5
    axes.scatter(*spots.T, (30 + 700 * fields) * room + 5, "white", edgecolors="black", zorder=3)
    for qubit, place in enumerate(spots):
        axes.text(
            *place * (1.09 + 0.13 * room), str(qubit), ha="center", va="center", size=7 + 3 * room
        )
    handles = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    if handles:
        axes.legend(
            handles.values(),
            handles,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=2,
            frameon=False,
            fontsize=8,
        )
    axes.set(aspect="equal", xlim=(-1.3, 1.3), ylim=(-1.3, 1.3))
    axes.set_title("couplings by width, fields by area", size=10)
    axes.set_axis_off()
