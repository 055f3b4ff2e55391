"""Which panels show an answer's Paulis or entries best."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bellscope.answers.intended import differences, intended_values, read_intended, sure_distances
from bellscope.answers.pictures.distances import draw_distances
from bellscope.answers.pictures.frames import NAMED_ROWS, size_for
from bellscope.answers.pictures.heat_maps import Grid
from bellscope.answers.pictures.panels import Panel
from bellscope.answers.pictures.rows import (
    draw_ranks,
    draw_rows,
    estimates_panel,
    short_name,
)
from bellscope.arrays import Bools, Floats
from bellscope.estimators.expectations import Expectations
from bellscope.runs.setup import KINDS

if TYPE_CHECKING:
    from bellscope.answers.result import Result

_NEAR_ONE = 0.9
"""Chosen by eye: magnitudes above this crowd at the end of an axis."""


def panels_of(result: Result, intended: object) -> list[Panel]:
    if result.totals:
        return [_totals_panel(result), *_term_panels(result, intended)]
    ideal = _ideal(result, intended)
    if KINDS[result.kind].has_entries and len(result) and (grid := Grid(result.paulis)).is_filled:
        entries = partial(grid.draw_entries, rows=result.columns)
        panels = [Panel("entries", entries, 5.8, 5.0)]
        if ideal is not None:
            differences = partial(grid.draw_differences, rows=result.columns, intended=ideal)
            panels.append(Panel("differences", differences, 5.8, 5.0, is_main=True))
        return panels
    return _row_panels(result, ideal)


def values_panel(result: Result, label: str = "value") -> Panel:
    """Each row with its name, or many rows by rank."""
    rows, bound = result.columns, result.unlisted_bound
    if len(result) > NAMED_ROWS:
        return Panel("values", partial(draw_ranks, rows=rows, label=label))
    names = list(map(short_name, result.labels))
    draw = partial(draw_rows, names=names, rows=rows, label=label, unlisted_bound=bound)
    return Panel("values", draw, *size_for(names))


def _ideal(result: Result, intended: object) -> Floats | None:
    if intended is None or not len(result):
        return None
    target = read_intended(intended, result.qubits, result.kind)
    return intended_values(target, result.kind, result.paulis)


def _totals_panel(result: Result) -> Panel:
    if (fidelity := result.fidelity) is None:
        totals = result._named_totals("observable")
        return estimates_panel("observables", totals, "value", from_zero=False)
    named = {"process" if result.process_fidelity else "state": fidelity}
    if result.average_gate_fidelity is not None:
        named["average gate"] = result.average_gate_fidelity
    infidelities = {name: found._complement() for name, found in named.items()}
    return estimates_panel("infidelity", infidelities, "infidelity, 1 − F")


def _term_panels(result: Result, intended: object) -> list[Panel]:
    """A fidelity's terms show where it is lost. They may be none, if it was sampled."""
    if not len(result):
        return []
    if result.fidelity is None:
        return [values_panel(result, "value of a term")]
    *_, finest = _row_panels(result, _ideal(result, intended))
    return [finest._replace(is_main=False)]


def _row_panels(result: Result, ideal: Floats | None) -> list[Panel]:
    """The values, and their distances from the ideal. Without one, from ±1 if most are near it."""
    rows, values = result.columns, values_panel(result)
    # The identity is exactly 1, and tells nothing.
    measured = ~np.isnan(rows.magnitude) & (rows.low < rows.high)
    if ideal is not None and (shown := measured & ~np.isnan(rows.value)).any():
        distances, significant = differences(rows, ideal), sure_distances(rows, ideal) > 0
        return [values, _distance_panel(result, shown, distances, significant, "value − intended")]
    near = measured & (rows.magnitude > _NEAR_ONE)
    if near.sum() < max(2, np.count_nonzero(measured & (rows.magnitude_low > 0)) / 2):
        return [values]
    ends = 1 - rows.magnitude, 1 - rows.magnitude_high, 1 - rows.magnitude_low
    has_others = bool((near != measured).any())
    label = "distance from ±1" + f", for magnitudes above {_NEAR_ONE}" * has_others
    panel = _distance_panel(result, near, Expectations.signed(*ends), ends[1] > 0, label)
    if has_others:
        return [values, panel._replace(is_main=False)]
    return [values, panel] if len(result) <= NAMED_ROWS else [panel]


def _distance_panel(
    result: Result, shown: Bools, distances: Expectations, significant: Bools, label: str
) -> Panel:
    names = list(map(short_name, result._with(shown).labels)) if shown.sum() <= NAMED_ROWS else []

    def draw(axes: Any) -> None:
        draw_distances(axes, names, distances[shown], significant[shown], label)

    panel = Panel("distances", draw, *size_for(names)) if names else Panel("distances", draw)
    return panel._replace(is_main=True)
