"""Least squares over a packing net, on quenches of an Ising chain with unknown couplings.

Four spins start in a bit string and evolve for unit time under J·ΣZZ + h·ΣX + 0.4·ΣZ. The second
spin comes out, and its Z is measured. Each trial draws (J, h) from the family.
"""

from collections.abc import Hashable
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from scipy.linalg import expm

from bellscope.answers.style import COLOURS, GREY, MARKERS
from bellscope.arrays import Complexes
from bellscope.formats.paulis.operators import read_operator
from bellscope.papers.average_case import Problem, packing_samples, quantum_lower_bound
from bellscope.paulis.dense import matrix_of_sum
from bellscope.studies.rows import Row, columns

DELTA = 0.05  # the library's default


def jobs(quick: bool) -> list[Row]:
    epsilons = (0.01, 0.003, 0.001) if quick else (0.01, 0.003, 0.001, 0.0003, 0.0001)
    shared = {"grid": 16 if quick else 50, "trials": 40 if quick else 200}
    return [{"epsilon": epsilon, "seed": k} | shared for k, epsilon in enumerate(epsilons)]


@cache
def _chains(grid: int) -> tuple[dict[Hashable, Complexes], Problem]:
    bonds, transverse, longitudinal = (
        matrix_of_sum(read_operator(dict.fromkeys(terms, 1.0), 4))
        for terms in (["ZZII", "IZZI", "IIZZ"], *([f"{p}{k}" for k in range(4)] for p in "XZ"))
    )
    family: dict[Hashable, Complexes] = {
        (j, h): expm(-1j * (j * bonds + h * transverse + 0.4 * longitudinal))
        for j, h in product(np.linspace(0, 2, grid).tolist(), repeat=2)
    }
    return family, Problem(family, {"Z": 1.0}, outputs=[1])


def run(job: Row) -> list[Row]:
    (family, problem), epsilon = _chains(job["grid"]), job["epsilon"]
    rng, net = np.random.default_rng(job["seed"]), len(problem.net(epsilon))
    # The last size is Proposition 1's. It is far the largest, so only 40 trials take it.
    most = packing_samples(net, epsilon, DELTA)
    sizes = [*(round(2 ** (k / 2)) for k in range(3, int(2 * np.log2(most / 20)))), most]
    errors: dict[int, list[float]] = {size: [] for size in sizes}
    for trial in range(job["trials"]):
        truth = int(rng.integers(len(family)))
        lab = problem.simulate(family[problem.members[truth]], int(rng.integers(1 << 53)))
        distances = (problem.functions - problem.functions[truth]) ** 2 @ problem.weights
        for size in sizes if trial < 40 else sizes[:-1]:
            fit = problem.learn(lab, epsilon, samples=size, seed=int(rng.integers(1 << 53)))
            errors[size].append(distances[problem.members.index(fit.member)])
    return [
        {
            "epsilon": epsilon,
            "net_size": net,
            "samples": size,
            "trials": len(found),
            "mean_error": float(np.mean(found)),
            "worst_error": float(np.max(found)),
            "failure_rate": float(np.mean(np.array(found) >= 12 * epsilon)),
        }
        for size, found in errors.items()
    ]


def samples_needed(rows: list[Row], epsilon: float) -> int:
    """The first size after the last at which more than δ of the errors were 12ε or more."""
    samples, rates = columns(rows, "samples", "failure_rate", epsilon=epsilon)
    return int(samples[np.flatnonzero(rates[:-1] > DELTA).max(initial=-1) + 1])


def draw(rows: list[Row], figure: Any) -> None:
    left, right = figure.subplots(1, 2)
    nets = {row["epsilon"]: row["net_size"] for row in rows}
    for (epsilon, net), colour, marker in zip(nets.items(), COLOURS, MARKERS, strict=False):
        points = columns(rows, "samples", "mean_error", epsilon=epsilon)
        label = f"ε = {epsilon:g}, net of {net}"
        left.loglog(*points, marker, color=colour, markersize=4, label=label)
        start = packing_samples(net, epsilon, DELTA)
        left.plot([start, 5 * start], [12 * epsilon] * 2, "--", color=colour)
    left.plot([], [], "--", color=GREY, label="theory: 12ε, from Proposition 1's size on")
    left.set(xlabel="Single shots", ylabel="Mean prediction error", title="Ising quench, 4 spins")
    left.set_ylim(top=10)
    left.legend(fontsize=8, loc="upper right", ncols=2)
    inverse = [1 / epsilon for epsilon in nets]
    upper = [packing_samples(net, epsilon, DELTA) for epsilon, net in nets.items()]
    lower = [quantum_lower_bound(net, 1) for net in nets.values()]
    needed = [samples_needed(rows, epsilon) for epsilon in nets]
    right.loglog(inverse, upper, "--", color=GREY, label="theory: Proposition 1")
    right.plot(inverse, needed, "o", color=COLOURS[0], label="error below 12ε in 95% of runs")
    right.plot(inverse, lower, "--", color=COLOURS[1], label="theory: quantum lower bound, error ε")
    right.set(xlabel="1/ε", ylabel="Queries", title="Queries needed")
    right.set_ylim(top=10 * max(upper))
    right.legend(fontsize=8, loc="upper left")
