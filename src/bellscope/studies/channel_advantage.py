"""Caro's Theorem 5.7: the queries that give all entries of a hard channel, with or without memory.

Each learner is one of the library's methods. It is not told that the channel is sparse, and stops
when its own intervals put every entry within epsilon.
"""

from typing import Any, NamedTuple

import numpy as np

from bellscope.answers.style import COLOURS, GREY, MARKERS
from bellscope.api.learning import learn_channel
from bellscope.papers.hard_channels import hard_channel
from bellscope.paulis.lists import PauliList
from bellscope.studies.rows import Row, columns, grouped

DELTA = 1 / 3
"""The theorem's chance of failing."""
EPSILON = 0.25
"""The accuracy while the qubits vary. Chosen by hand, within the theorem's range."""


class _Learner(NamedTuple):
    label: str
    most_qubits: int
    trials: int = 3
    memory: bool = False
    entangling: bool = False


_LEARNERS = {
    "two-copy": _Learner("memory: two Choi states", 5, memory=True),
    "direct": _Learner("no memory: unbiased bases", 5, entangling=True),
    # Thousands of circuits make random Cliffords the slowest to simulate.
    "clifford-shadows": _Learner("no memory: random Cliffords", 3, trials=1),
    "prepare-measure": _Learner("no memory, no reference qubits", 3),
}


def jobs(quick: bool) -> list[Row]:
    most, fixed = (4, 2) if quick else (5, 3)
    epsilons = (0.33, 0.15) if quick else (0.33, 0.18, 0.12, 0.08, 0.05)
    cases = [(n, EPSILON) for n in range(1, most + 1)] + [(fixed, e) for e in epsilons]
    return [
        {"method": method, "qubits": qubits, "epsilon": epsilon, "seed": 100 * case + trial}
        for method, learner in _LEARNERS.items()
        for case, (qubits, epsilon) in enumerate(cases)
        for trial in range(1 if quick else learner.trials)
        if qubits <= learner.most_qubits - quick
    ]


def run(job: Row) -> list[Row]:
    method, qubits, epsilon = job["method"], job["qubits"], job["epsilon"]
    learner, rng = _LEARNERS[method], np.random.default_rng(job["seed"])
    ends, entry = rng.integers(1, 4**qubits, 2), 3 * epsilon * float(rng.choice([-1, 1]))
    source, image = PauliList.all(qubits)[ends].labels()
    result = learn_channel(
        hard_channel(source, image, entry),
        "all",
        epsilon=epsilon,
        delta=DELTA,
        method=method,
        entangling=learner.entangling,
        seed=job["seed"],
    )
    true = np.zeros((4**qubits, 4**qubits))
    true[0, 0], true[ends[1], ends[0]] = 1, entry
    error = float(np.abs(result.transfer_matrix() - true).max())
    case = {"method": method, "memory": learner.memory, "qubits": qubits, "epsilon": epsilon}
    return [case | {"queries": result.queries, "worst_error": error}]


def summarise(rows: list[Row]) -> list[Row]:
    """The mean queries of each case, and the worst error of any entry in any of its trials."""
    summary = []
    for _, trials in sorted(grouped(rows, "method", "qubits", "epsilon").items()):
        queries, errors = columns(trials, "queries", "worst_error")
        means = {"queries": float(queries.mean()), "worst_error": float(errors.max())}
        summary.append(trials[0] | means | {"trials": len(trials)})
    return summary


def draw(rows: list[Row], figure: Any) -> None:
    left, right = figure.subplots(1, 2)
    fixed = next(row["qubits"] for row in rows if row["epsilon"] != EPSILON)
    for axes, varied, held, value in (
        (left, "qubits", "epsilon", EPSILON),
        (right, "epsilon", "qubits", fixed),
    ):
        shown = [row for row in rows if row[held] == value]
        for place, (method, learner) in enumerate(_LEARNERS.items()):
            points = columns(shown, varied, "queries", method=method)
            axes.plot(*points, MARKERS[place], color=COLOURS[place], label=learner.label)
        n, epsilon = np.array(sorted(grouped(shown, "qubits", "epsilon"))).T
        across = n if varied == "qubits" else epsilon
        for growth, colour, label in (
            (4**n / epsilon**2, COLOURS[1], "$4^n/ε^2$, lower bound without memory"),
            (n / epsilon**4, COLOURS[0], "$n/ε^4$, upper bound with memory"),
            (n / epsilon**2, GREY, "$n/ε^2$, lower bound with memory"),
        ):
            axes.plot(across, growth, "--", color=colour, lw=1, label=f"theory: {label}")
        axes.set(yscale="log", ylabel="Mean queries")
        axes.set(xscale="linear" if varied == "qubits" else "log")
        axes.set_xticks(across, [f"{tick:g}" for tick in across])
        axes.set_xticks([], minor=True)
    left.set(xlabel="Qubits n", title=f"All $16^n$ entries within ε = {EPSILON}, at δ = 1/3")
    right.set(xlabel="Accuracy ε", title=f"{fixed} qubits")
    figure.legend(
        *left.get_legend_handles_labels(),
        loc="outside lower center",
        ncols=2,
        fontsize=8,
        title="Markers are measured. Dashed lines are growth rates, with constant 1.",
        title_fontsize=8,
    )
