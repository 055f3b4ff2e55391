"""A Hamiltonian's terms, the graph of its couplings, and its decay."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bellscope.answers.estimate import Estimate
from bellscope.answers.pictures.choosing import values_panel
from bellscope.answers.pictures.panels import Panel
from bellscope.answers.pictures.rows import largest_panel, short_name
from bellscope.answers.style import BLUE, ORANGE
from bellscope.paulis.lists import PauliList

if TYPE_CHECKING:
    from bellscope.questions.hamiltonian.answer import HamiltonianResult


def panels(result: HamiltonianResult) -> list[Panel]:
    graph = Panel("couplings", partial(_draw_couplings, result=result), 4.5)
    found = [values_panel(result, "coefficient"), graph]
    rates: dict[str, Estimate] = {f"{row.rate} {row.qubit}": row for row in result.decay or ()}
    for row in result.dissipators or ():
        name = f"c({', '.join(map(short_name, row.paulis))})"
        rates[f"Re {name}"] = row
        if row.paulis[0] != row.paulis[1]:
            rates[f"Im {name}"] = row.imaginary
    if any(row.magnitude_low > 0 for row in rates.values()):
        found.append(largest_panel("decay", rates, "decay rate"))
    return found


def _draw_couplings(axes: Any, result: HamiltonianResult) -> None:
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
            spoke = np.c_[0.8 * ends.mean(axis=0), end]
            axes.plot(*spoke, ".--", color=ORANGE, lw=0.5 + 3 * size, label="more qubits")
    room = min(1.0, 14 / result.qubits) ** 1.5
    axes.scatter(*spots.T, (30 + 700 * fields) * room + 5, "white", edgecolors="black", zorder=3)
    for qubit, place in enumerate(spots):
        axes.text(
            *place * (1.09 + 0.13 * room), str(qubit), ha="center", va="center", size=7 + 3 * room
        )
    handles = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    if handles:
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
        axes.legend(handles.values(), handles, ncols=2, frameon=False, fontsize=8, **below)
    axes.set(aspect="equal", xlim=(-1.3, 1.3), ylim=(-1.3, 1.3))
    axes.set_title("couplings by width, fields by area", size=10)
    axes.set_axis_off()
