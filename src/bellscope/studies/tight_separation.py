"""Appendix D's maps: the queries that each learner takes to name the map in 2/3 of its runs."""

from typing import Any

import numpy as np

from bellscope.answers.style import COLOURS, GREY, MARKERS
from bellscope.papers import average_case_separation as maps
from bellscope.studies.rows import Row, columns


def jobs(quick: bool) -> list[Row]:
    sizes = (3, 6, 9, 12) if quick else (2, 4, 6, 8, 10, 12, 14, 16)
    cases = [(bits, epsilon) for epsilon in (0.1, 0.03, 0.01) for bits in sizes]
    return [
        {"qubits": bits, "epsilon": epsilon, "trials": 100 if quick else 400, "seed": k}
        for k, (bits, epsilon) in enumerate(cases)
    ]


def run(job: Row) -> list[Row]:
    bits, epsilon, trials = job["qubits"], job["epsilon"], job["trials"]
    rng = np.random.default_rng(job["seed"])
    labels = [f"{label:0{bits}b}" for label in rng.integers(1 << bits, size=trials)]
    processes = [maps.separation_map(label, epsilon) for label in labels]

    def seed() -> int:
        return int(rng.integers(1 << 53))

    def success_rate(guesses: list[str]) -> float:
        return float(np.mean(np.array(guesses) == np.array(labels)))

    def classical(count: int) -> float:
        shots = (maps.classical_queries(process, count, seed()) for process in processes)
        return success_rate([maps.least_squares_label(*sample) for sample in shots])

    # Double until it works, then halve the gap down to 5%. Every size gets fresh shots.
    low, high = 0, 1
    while classical(high) < 2 / 3:
        low, high = high, 2 * high
    while high - low > max(1, high // 20):
        middle = (low + high) // 2
        low, high = (middle, high) if classical(middle) < 2 / 3 else (low, middle)
    quantum = success_rate([maps.quantum_query(process, seed()) for process in processes])
    facts = {"qubits": bits, "epsilon": epsilon, "trials": trials}
    return [
        {"learner": "quantum", **facts, "queries": 1, "success_rate": quantum},
        {"learner": "restricted", **facts, "queries": high, "success_rate": classical(high)},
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
    right.plot(bits, scaled, "--", color=GREY, label="theory: classical lower bound")
    left.set(xlabel="Input qubits n", ylabel="Queries", title="To name the map in 2/3 of runs")
    right.set(xlabel="Input qubits n", ylabel="Queries × ε", title="Classical queries go as n/ε")
    left.legend(fontsize=8, loc="lower right", bbox_to_anchor=(1, 0.1))
    right.legend(fontsize=8)
