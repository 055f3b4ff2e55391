"""Least squares over a packing net, on quenches of an Ising chain with unknown couplings.

Four spins start in a bit string and evolve for unit time under J·ΣZZ + h·ΣX + 0.4·ΣZ. The second
spin comes out, and its Z is measured. Each trial draws (J, h) from the family.

A row's `purpose` is `scan`, for the trials that choose a size; `check`, for that size on fresh
trials; or `proposition`, for the size that Proposition 1 proves.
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
from bellscope.studies.success import successes_needed

DELTA = 0.05  # the library's default
_PROVED_TRIALS = 40
"""Proposition 1's size is far the largest, so it gets fewer trials."""


def jobs(quick: bool) -> list[Row]:
    epsilons = (0.01, 0.003, 0.001) if quick else (0.01, 0.003, 0.001, 0.0003, 0.0001)
    shared = {
        "grid": 16 if quick else 50,
        "trials": 100 if quick else 200,
        "target_rate": 1 - DELTA,
    }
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

    def rows(purpose: str, sizes: list[int], trials: int) -> list[Row]:
        errors = np.array([_errors(family, problem, epsilon, sizes, rng) for _ in range(trials)])
        return [
            {
                "epsilon": epsilon,
                "net_size": net,
                "samples": size,
                "trials": trials,
                "mean_error": float(found.mean()),
                "worst_error": float(found.max()),
                "failure_rate": float(np.mean(found >= 12 * epsilon)),
                "purpose": purpose,
                "target_rate": job["target_rate"],
            }
            for size, found in zip(sizes, errors.T, strict=True)
        ]

    proved, trials = packing_samples(net, epsilon, DELTA), job["trials"]
    sizes = [round(2 ** (k / 2)) for k in range(3, int(2 * np.log2(proved / 20)))]
    scan, needed = rows("scan", sizes, trials), successes_needed(trials, job["target_rate"])
    short = [row["samples"] for row in scan if round(trials * (1 - row["failure_rate"])) < needed]
    chosen = next((size for size in sizes if size > max(short, default=0)), proved)
    return [*scan, *rows("check", [chosen], trials), *rows("proposition", [proved], _PROVED_TRIALS)]


def _errors(
    family: dict[Hashable, Complexes],
    problem: Problem,
    epsilon: float,
    sizes: list[int],
    rng: np.random.Generator,
) -> list[float]:
    """The prediction error on one random member of the family, from new shots at each size."""
    truth = int(rng.integers(len(family)))
    lab = problem.simulate(family[problem.members[truth]], int(rng.integers(1 << 53)))
    distances = (problem.functions - problem.functions[truth]) ** 2 @ problem.weights
    fits = (problem.learn(lab, epsilon, samples=n, seed=int(rng.integers(1 << 53))) for n in sizes)
    return [distances[problem.members.index(fit.member)] for fit in fits]


def samples_needed(rows: list[Row], epsilon: float) -> int:
    """The size that the scan chose, for an error below 12ε at the target rate."""
    return int(columns(rows, "samples", epsilon=epsilon, purpose="check")[0][0])


def draw(rows: list[Row], figure: Any) -> None:
    left, right = figure.subplots(1, 2)
    nets = {row["epsilon"]: row["net_size"] for row in rows}
    shown = [row for row in rows if row["purpose"] != "check"]
    for (epsilon, net), colour, marker in zip(nets.items(), COLOURS, MARKERS, strict=False):
        points = columns(shown, "samples", "mean_error", epsilon=epsilon)
        label = f"ε = {epsilon:g}, net of {net}"
        left.loglog(*points, marker, color=colour, markersize=4, label=label)
        start = packing_samples(net, epsilon, DELTA)
        left.plot([start, 5 * start], [12 * epsilon] * 2, "--", color=colour)
    left.plot([], [], "--", color=GREY, label="theory: 12ε, from Proposition 1's size on")
    left.set(xlabel="Single shots", ylabel="Mean squared error", title="Ising quench, 4 spins")
    figure.legend(*left.get_legend_handles_labels(), loc="outside lower left", ncols=3, fontsize=8)
    inverse = [1 / epsilon for epsilon in nets]
    upper = [packing_samples(net, epsilon, DELTA) for epsilon, net in nets.items()]
    lower = [quantum_lower_bound(net, 1) for net in nets.values()]
    needed = [samples_needed(rows, epsilon) for epsilon in nets]
    measured = f"error below 12ε in at least {1 - DELTA:.0%} of runs"
    right.loglog(inverse, upper, "--", color=GREY, label="theory: Proposition 1")
    right.plot(inverse, needed, "o", color=COLOURS[0], label=measured)
    right.plot(inverse, lower, "--", color=COLOURS[1], label="theory: quantum lower bound, error ε")
    right.set(xlabel="1/ε", ylabel="Queries", title="Queries that suffice, and bounds")
    figure.legend(*right.get_legend_handles_labels(), loc="outside lower right", fontsize=8)
