"""Rows with their intervals. An unknown sign is orange and hollow; an unmeasured row is grey."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bellscope.answers.estimate import Estimate
from bellscope.answers.pictures.frames import NAMED_ROWS, Frame, size_for
from bellscope.answers.pictures.panels import Panel
from bellscope.answers.style import BLUE, GREY, ORANGE
from bellscope.answers.tables import sparse_name
from bellscope.arrays import Floats, Ints
from bellscope.estimators.expectations import Expectations

_LARGEST_ROWS, _LONGEST_NAME, _RANKS_DRAWN = 15, 30, 1500
"""Chosen by eye: what still reads well on a page."""


def short_name(label: str) -> str:
    """A Pauli or an entry that fits beside an axis. One that is cut says so, with its weight."""
    if " -> " in label:
        return " → ".join(short_name(side) for side in label.split(" -> "))
    sparse = sparse_name(label)
    name = label if len(label) <= max(len(sparse), 8) else sparse
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME // 2]}… (weight {len(label) - label.count('I')})"


def estimates_panel(
    name: str, named: Mapping[str, Estimate], label: str, from_zero: bool = True
) -> Panel:
    """A few estimates by their names. Of too many, the largest are drawn."""
    if len(named) > NAMED_ROWS:
        return largest_panel(name, named, label)
    columns = Estimate._columns(list(named.values()))

    def draw(axes: Any) -> None:
        draw_rows(axes, list(named), columns, label, from_zero)

    return Panel(name, draw, *size_for(list(named)))


def largest_panel(name: str, named: Mapping[str, Estimate], label: str) -> Panel:
    """Those whose intervals lie furthest from zero, and then the largest of the others."""

    def significance(key: str) -> tuple[float, float]:
        return named[key].magnitude_low, named[key].magnitude or 0

    ranked = sorted(named, key=significance, reverse=True)[:_LARGEST_ROWS]
    label += f" (the largest {len(ranked)} of {len(named):,})" * (len(ranked) < len(named))
    return estimates_panel(name, {key: named[key] for key in ranked}, label)


def drawn_ranks(sizes: Floats) -> tuple[Ints, Ints]:
    """The rows from the largest down, and the ranks to draw: all of the first, then ever fewer."""
    order = np.argsort(-np.nan_to_num(sizes, nan=-np.inf), kind="stable")
    if len(order) <= _RANKS_DRAWN:
        return order, np.arange(1, len(order) + 1)
    return order, np.unique(np.geomspace(1, len(order), _RANKS_DRAWN).round().astype(int))


def draw_rows(
    axes: Any,
    names: Sequence[str],
    rows: Expectations,
    label: str,
    from_zero: bool = True,
    unlisted_bound: float | None = None,
) -> None:
    frame, places = Frame(axes, len(rows), label), np.arange(len(rows))
    signed, unmeasured = ~np.isnan(rows.value), np.isnan(rows.magnitude)
    unsigned = ~signed & ~unmeasured
    if unlisted_bound is not None and unlisted_bound < 1:
        frame.band(-unlisted_bound, unlisted_bound, color=GREY, alpha=0.2, label="all unlisted")
    if signed.any():
        at, part = places[signed], rows[signed]
        frame.intervals(at, part.low, part.high, color=BLUE, lw=2)
        frame.points(at, part.value, "o", color=BLUE, ms=4, label="value")
    for sign, key in ((1, "sign unknown"), (-1, None)) if unsigned.any() else ():
        at, part = places[unsigned], rows[unsigned]
        ends = sign * part.magnitude_low, sign * part.magnitude_high
        frame.intervals(at, *ends, color=ORANGE, lw=2)
        frame.points(at, sign * part.magnitude, "D", mec=ORANGE, mfc="white", ms=5, label=key)
    if unmeasured.any():
        at, part = places[unmeasured], rows[unmeasured]
        frame.intervals(at, part.low, part.high, color=GREY, ls=":", label="not measured")
    if from_zero:
        frame.zero()
    frame.name_rows(names)
    if set(axes.get_legend_handles_labels()[1]) - {"value"}:
        frame.legend()


def draw_ranks(axes: Any, rows: Expectations, label: str) -> None:
    """Magnitudes by rank on a logarithmic axis, where the few large ones stay apart."""
    order, ranks = drawn_ranks(rows.magnitude)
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
    for key, (chosen, marker, edge, face) in kinds.items():
        if chosen.any():
            axes.plot(
                ranks[chosen], part.magnitude[chosen], marker, mec=edge, mfc=face, ms=4, label=key
            )
    if missing := int(np.isnan(rows.magnitude).sum()):
        span = len(order) - missing + 0.5, len(order) + 0.5
        axes.axvspan(*span, fc="none", ec=GREY, hatch="//", label=f"not measured ({missing:,})")
    axes.set(xscale="log", xlabel=f"rank among {len(order):,} rows")
    axes.set(ylabel=f"|{label}|", ylim=(0, None))
    axes.legend(fontsize=8)
