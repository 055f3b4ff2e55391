"""Error against queries, for Caro's interpolation and for the default method."""

from typing import Any

import numpy as np

from bellscope.answers.style import COLOURS, GREY, MARKERS
from bellscope.api.learning import learn_hamiltonian
from bellscope.paulis.lists import PauliList
from bellscope.studies.rows import Row, columns

_METHODS = ("interference", "chebyshev")
_COSTS = {"queries": "Budget of queries", "evolution_time": "Total evolution time"}
_QUBITS, _TERMS = 3, 6


def jobs(quick: bool) -> list[Row]:
    powers, seeds = (range(4, 7), range(2)) if quick else (range(4, 9), range(5))
    return [
        {"method": m, "queries": 10**p, "seed": s} for m in _METHODS for p in powers for s in seeds
    ]


def run(job: Row) -> list[Row]:
    """Neither method is told the terms. An unlisted one counts as zero."""
    rng, everything = np.random.default_rng(job["seed"]), PauliList.all(_QUBITS).labels()[1:]
    sizes = rng.uniform(0.1, 1, _TERMS) * rng.choice([-1, 1], _TERMS)
    terms = dict(zip(rng.choice(everything, _TERMS, replace=False).tolist(), sizes, strict=True))
    result = learn_hamiltonian(terms, **job)
    found = dict(zip(result.labels, np.nan_to_num(result.columns.value), strict=True))
    error = max(abs(found.get(label, 0) - terms.get(label, 0)) for label in everything)
    return [job | {"error": float(error), "evolution_time": result.evolution_time}]


def draw(rows: list[Row], figure: Any) -> None:
    panels = figure.subplots(1, 2, sharey=True)
    slope = "theory: slope -1/2 of shot noise, at an arbitrary height"
    for axes, cost in zip(panels, _COSTS, strict=True):
        for method, colour, marker in zip(_METHODS, COLOURS, MARKERS, strict=False):
            points = columns(rows, cost, "error", method=method)
            axes.loglog(*points, marker, color=colour, alpha=0.7, label=f"{method}, one run")
        costs, errors = columns(rows, cost, "error")
        span, level = np.array([costs.min(), costs.max()]), 0.5 * min(errors * costs**0.5)
        axes.loglog(span, level / span**0.5, "--", color=GREY, label=slope)
        axes.set(xlabel=_COSTS[cost], ylabel="Worst error of any coefficient")
        axes.label_outer()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(f"Learning {_TERMS} unknown terms on {_QUBITS} qubits")
