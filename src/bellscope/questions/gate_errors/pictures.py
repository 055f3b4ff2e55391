"""A map of the chip coloured by error, the decays behind it, and the largest errors."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from bellscope.answers.pictures.panels import Panel
from bellscope.answers.pictures.rows import largest_panel, short_name
from bellscope.answers.style import GREY, ORANGE
from bellscope.arrays import Floats, Ints
from bellscope.errors import InputError

if TYPE_CHECKING:
    from bellscope.questions.gate_errors.answer import LayerErrors

_NUMBERED_QUBITS, _CORRELATIONS_DRAWN, _RELAXING_STEPS = 160, 12, 60
"""Chosen by eye."""


def panels(result: LayerErrors, coupling: Ints) -> list[Panel]:
    chip = Panel("chip", partial(_draw_chip, result=result, coupling=coupling), 6.0, 4.2)
    found = [chip, decays_panel(result, None)]
    if result._has_rates:
        names = map(_orbit_name, result._orbits)
        found.append(largest_panel("rates", dict(zip(names, result, strict=True)), "error rate"))
    if result.angles:
        angles = {short_name(angle.pauli): angle for angle in result.angles}
        found.append(largest_panel("angles", angles, "rotation angle in rad"))
    return found


def _orbit_name(orbit: list[str]) -> str:
    names = list(map(short_name, orbit))
    return " + ".join(names if len(names) <= 2 else [names[0], f"{len(names) - 1} more"])


def decays_panel(result: LayerErrors, qubit: int | None) -> Panel:
    if qubit is not None and qubit not in range(result.qubits):
        raise InputError(f"{qubit!r} is not a qubit. They are numbered 0 to {result.qubits - 1}")
    return Panel("decays", partial(_draw_decays, result=result, qubit=qubit), 5.0, 4.2)


def _draw_chip(axes: Any, result: LayerErrors, coupling: Ints) -> None:
    from matplotlib import cm, collections, colors

    sites = [*result.gates, *result.idle]
    pairs = np.array([site.qubits for site in sites if len(site.qubits) == 2], int).reshape(-1, 2)
    spots, size = _positions(result.qubits, np.vstack([coupling, pairs])), 90 / result.qubits**0.5
    values = np.zeros(result.qubits)
    for site in sites:
        values[list(site.qubits)] = np.nan if site.value is None else site.value
    label = "process infidelity"
    if np.isnan(values).all():
        # Records in one basis give no infidelity.
        label = "fastest decay rate"
        for decay in (decay for decay in result.decays if decay.rate is not None):
            values[list(decay.qubits)] = np.fmax(values[list(decay.qubits)], decay.rate or 0)
    most = np.nanmax(values, initial=0) or 1e-3
    scale = cm.ScalarMappable(colors.Normalize(0, most), "viridis")
    shades = np.where(np.isnan(values)[:, None], colors.to_rgba("lightgrey"), scale.to_rgba(values))
    size = min(size, 22)
    axes.add_collection(collections.LineCollection(spots[coupling], colors=GREY, lw=1))
    axes.add_collection(
        collections.LineCollection(spots[pairs], colors=shades[pairs[:, 0]], lw=size)
    )
    for found in result.correlations[:_CORRELATIONS_DRAWN]:
        ends = spots[list(found.qubits)]
        # A bend keeps the line off the qubits in between.
        hub = ends.mean(axis=0) + 0.15 * (ends[-1] - ends[0])[::-1] * [1, -1] + 0.2
        for end in ends:
            axes.plot(*np.c_[hub, end], "--", color=ORANGE, lw=1.3, label="fail together")
    axes.scatter(*spots.T, (1.2 * size) ** 2, shades, edgecolors="white", linewidths=0.6, zorder=3)
    for qubit, spot in enumerate(spots if result.qubits <= _NUMBERED_QUBITS else ()):
        ink = "white" if values[qubit] < 0.6 * most else "black"
        axes.text(*spot, qubit, ha="center", va="center", size=max(size / 2, 5), color=ink)
    if result.correlations:
        axes.legend(axes.lines[:1], ["fail together"], loc="upper right", frameon=False, fontsize=8)
    label += " (grey: unknown)" * bool(np.isnan(values).any())
    axes.figure.colorbar(scale, ax=axes, shrink=0.7, label=label)
    axes.margins(0.1)
    axes.set_aspect("equal", "datalim")
    axes.set_axis_off()


def _positions(qubits: int, edges: Ints) -> Floats:
    """A lattice is laid out by its distances. Chains and loose gates wind through a square."""
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(qubits, qubits))
    distances = shortest_path(graph.tocsr(), directed=False, unweighted=True)
    if (np.abs(np.diff(edges)) == 1).all() or np.isinf(distances).mean() > 0.5:
        columns = 2 * math.ceil(math.sqrt(qubits) / 1.7)
        row, column = np.divmod(np.arange(qubits), columns)
        return np.asarray(np.c_[np.where(row % 2, columns - 1 - column, column), -row], np.float64)
    distances = np.minimum(distances, distances[np.isfinite(distances)].max() + 1)
    centring = np.eye(qubits) - 1 / qubits
    sizes, directions = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    spots = directions[:, :-3:-1] * np.sqrt(np.abs(sizes[:-3:-1]))
    spots += np.random.default_rng(0).normal(0, 0.01, spots.shape)
    weights = (distances + np.eye(qubits)) ** -2 * (distances > 0)
    for _ in range(_RELAXING_STEPS):
        # Stress majorisation (Gansner, Koren and North, 2004), which parts qubits that overlap.
        gaps = spots[:, None] - spots
        targets = spots + gaps * (distances / (np.linalg.norm(gaps, axis=2) + 1e-9))[..., None]
        spots = (weights[..., None] * targets).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    return np.asarray(spots)


def _draw_decays(axes: Any, result: LayerErrors, qubit: int | None) -> None:
    from matplotlib import colormaps

    if qubit is None:
        qubit = max(result.decays, key=lambda decay: decay.rate or 0).qubits[0]
    decays = [decay for decay in result.decays if qubit in decay.qubits]
    for decay, colour in zip(decays, colormaps["tab20"].colors, strict=False):
        depths, means, shots = map(np.array, (decay.depths, decay.means, decay.shots))
        errors = np.sqrt((1 - means**2) / shots)
        # The pilot's points have few shots, and would hide those that the fit rests on.
        main, style = shots > shots.max() / 10, {"fmt": "o", "ms": 3, "color": colour}
        axes.errorbar(depths[main], means[main], errors[main], label=decay.pauli, **style)
        axes.errorbar(depths[~main], means[~main], errors[~main], alpha=0.15, **style)
        if decay.rate is not None:
            shape, grid = np.exp(-decay.rate * depths), np.linspace(0, depths[-1], 60)
            contrast = (shots * shape) @ means / ((shots * shape) @ shape)
            axes.plot(grid, contrast * np.exp(-decay.rate * grid), color=colour, lw=0.8)
    axes.set(xlabel="depth", ylabel="mean, with its shot noise")
    axes.set_title(f"decays on qubits {', '.join(map(str, decays[0].qubits))}", size=10)
    axes.legend(ncols=3, fontsize=7, frameon=False)
