"""Appendix D's maps: the queries that each learner takes to name the map in 2/3 of its runs.

A search chooses the classical learner's queries. Its success rate is from fresh maps and shots.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from bellscope.answers.style import COLOURS, GREY, MARKERS
from bellscope.circuits.gates import Circuit
from bellscope.papers import average_case_separation as maps
from bellscope.studies.rows import Row, columns
from bellscope.studies.success import successes_needed

TARGET_RATE = 2 / 3


def jobs(quick: bool) -> list[Row]:
    sizes = (3, 6, 9, 12) if quick else (2, 4, 6, 8, 10, 12, 14, 16)
    cases = [(bits, epsilon) for epsilon in (0.1, 0.03, 0.01) for bits in sizes]
    shared = {"trials": 100 if quick else 400, "target_rate": TARGET_RATE}
    return [{"qubits": n, "epsilon": e, "seed": k} | shared for k, (n, e) in enumerate(cases)]


def run(job: Row) -> list[Row]:
    bits, epsilon, trials = job["qubits"], job["epsilon"], job["trials"]
    rng, needed = np.random.default_rng(job["seed"]), successes_needed(trials, job["target_rate"])

    def successes(learn: Callable[[Circuit, int], str]) -> int:
        labels = [f"{label:0{bits}b}" for label in rng.integers(1 << bits, size=trials)]
        return sum(
            learn(maps.separation_map(label, epsilon), int(rng.integers(1 << 53))) == label
            for label in labels
        )

    def classical(count: int) -> int:
        return successes(
            lambda process, seed: maps.least_squares_label(
                *maps.classical_queries(process, count, seed)
            )
        )

    # Double until it works, then halve the gap down to 5%.
    low, high = 0, 1
    while classical(high) < needed:
        low, high = high, 2 * high
    while high - low > max(1, high // 20):
        middle = (low + high) // 2
        low, high = (middle, high) if classical(middle) < needed else (low, middle)
    fresh = ("quantum", 1, successes(maps.quantum_query)), ("restricted", high, classical(high))
    return [
        {"learner": learner, "qubits": bits, "epsilon": epsilon, "trials": trials}
        | {"queries": queries, "success_rate": right / trials, "target_rate": job["target_rate"]}
        for learner, queries, right in fresh
    ]


def draw(rows: list[Row], figure: Any) -> None:
    left, right = figure.subplots(1, 2)
    epsilons = dict.fromkeys(row["epsilon"] for row in rows)
    for epsilon, colour, marker in zip(epsilons, COLOURS, MARKERS, strict=False):
        bits, queries = columns(rows, "qubits", "queries", learner="restricted", epsilon=epsilon)
        label = f"restricted classical, ε = {epsilon:g}"
        left.semilogy(bits, queries, marker, color=colour, label=label)
        left.plot(bits, [maps.classical_lower_bound(n, epsilon) for n in bits], "--", color=colour)
        right.plot(bits, queries * epsilon, marker, color=colour, label=label)
    quantum = columns(rows, "qubits", "queries", learner="quantum")
    left.plot(*quantum, MARKERS[3], color=COLOURS[3], label="quantum, each ε")
    left.plot([], [], "--", color=GREY, label="theory: classical lower bounds")
    scaled = [maps.classical_lower_bound(n, epsilon) * epsilon for n in bits]
    right.plot(bits, scaled, "--", color=GREY)
    left.set(ylabel="Queries", title="To name the map in at least 2/3 of runs")
    right.set(ylabel="Queries × ε", title="Classical queries grow as n/ε")
    for axes in (left, right):
        axes.set(xlabel="Input qubits n", xticks=bits)
    figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=3)
