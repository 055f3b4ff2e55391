"""Caro's Theorem 4.1: the queries that give all 16^n entries with their signs, against n.

The gates are random Cliffords with T gates between them. No learner is told so, and each one's
queries follow from ε, δ and its own shots. The true matrix only scores the answer.
"""

from typing import Any

import numpy as np

from bellscope.answers.result import Result
from bellscope.answers.style import COLOURS, MARKERS
from bellscope.api.gentle import learn_gently
from bellscope.api.run import Run
from bellscope.backends.simulators.simulator import Simulator
from bellscope.keywords import GENTLE_VOTE
from bellscope.paulis.dense import transfer_matrices
from bellscope.studies.rows import Row, columns, grouped

EPSILON, DELTA = 0.25, 0.05
ROUTES = {
    GENTLE_VOTE: "gentle votes on stored copies",
    "entangling": "fresh copies, entangling bases",
    "local": "fresh copies, local bases",
}
"""Where the signs come from. All three take the magnitudes from Bell shots."""
T_GATES = (0, 2)
"""With a third, the votes on most gates reach more dimensions than a register can simulate."""


def jobs(quick: bool) -> list[Row]:
    most, trials = (4, 2) if quick else (5, 5)
    return [
        {"route": route, "t_gates": t_gates, "qubits": qubits, "seed": [t_gates, qubits, trial]}
        for route in ROUTES
        for t_gates in T_GATES
        for qubits in range(1, most + 1)
        for trial in range(trials)
    ]


def run(job: Row) -> list[Row]:
    """The seed leaves out the route, so that all routes learn the same gates."""
    from qiskit.quantum_info import Operator

    rng = np.random.default_rng(job["seed"])
    gate = _random_gate(job["qubits"], job["t_gates"], rng)
    result, sign_queries = _learn(gate, job["route"], int(rng.integers(1 << 53)))
    true = transfer_matrices(Operator(gate).reverse_qargs().data)
    measured = {
        "epsilon": EPSILON,
        "delta": DELTA,
        "queries": result.queries,
        "sign_queries": sign_queries,
        "worst_error": float(np.abs(result.transfer_matrix() - true).max()),
    }
    return [{key: job[key] for key in ("route", "t_gates", "qubits")} | measured]


def _random_gate(qubits: int, t_gates: int, rng: np.random.Generator) -> Any:
    from qiskit.quantum_info import random_clifford

    gate = random_clifford(qubits, rng).to_circuit()
    for _ in range(t_gates):
        gate.t(0)
        gate.compose(random_clifford(qubits, rng).to_circuit(), inplace=True)
    return gate


def _learn(gate: object, route: str, seed: int) -> tuple[Result, int]:
    """The answer, and the queries that it took besides its Bell shots."""
    if route == GENTLE_VOTE:
        voted = learn_gently(gate, "all", EPSILON, kind="channel", delta=DELTA, seed=seed)
        return voted, voted.register_copies
    simulator, ideal = Simulator().plan_defaults("channel", seed)
    asked: Any = {"epsilon": EPSILON, "delta": DELTA, "entangling": route == "entangling"}
    planned = Run.plan("channel", gate, "all", method="two-copy", **asked, **ideal)
    result = planned.execute(simulator).estimate()
    return result, sum(r["queries"] for r in planned.rounds if r["purpose"] != "screen")


def summarise(rows: list[Row]) -> list[Row]:
    """The mean queries over each case's gates, their range, and how the answers scored."""
    summary = []
    for trials in grouped(rows, "route", "t_gates", "qubits").values():
        queries, signs, errors = columns(trials, "queries", "sign_queries", "worst_error")
        measured = {
            "queries": float(queries.mean()),
            "sign_queries": float(signs.mean()),
            "worst_error": float(errors.max()),
            "least_queries": int(queries.min()),
            "most_queries": int(queries.max()),
            "trials": len(trials),
            "correct": int((errors <= trials[0]["epsilon"]).sum()),
        }
        summary.append(trials[0] | measured)
    return summary


def draw(rows: list[Row], figure: Any) -> None:
    *totals, signs = figure.subplots(1, 3)
    totals[1].sharey(totals[0])
    for axes, t_gates, fill in zip(totals, T_GATES, ("none", "full"), strict=True):
        for (route, label), colour, marker in zip(ROUTES.items(), COLOURS, MARKERS, strict=False):
            keys = "qubits", "queries", "least_queries", "most_queries", "sign_queries"
            n, mean, least, most, for_signs = columns(rows, *keys, route=route, t_gates=t_gates)
            style = {"marker": marker, "color": colour, "fillstyle": fill, "lw": 1}
            bars = np.array([mean - least, most - mean])
            axes.errorbar(n, mean / 1000, bars / 1000, capsize=2, label=label, **style)
            signs.semilogy(n, for_signs, **style)
        gates = f"Cliffords with {t_gates} T gates" if t_gates else "Clifford gates"
        axes.set(title=gates, ylabel="All queries, in thousands")
    totals[0].set_ylim(bottom=0)
    signs.set(title="Signs alone (filled: with T)", ylabel="Queries besides the Bell shots")
    for axes in figure.axes:
        axes.set(xlabel="Qubits n", xticks=n)
    correct, trials = (int(column.sum()) for column in columns(rows, "correct", "trials"))
    figure.suptitle(
        f"All $16^n$ entries of a random gate, with signs, at ε = {EPSILON} and δ = {DELTA} "
        f"({correct} of {trials} runs within ε)"
    )
    figure.legend(
        *totals[1].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=3,
        title=f"Source of the signs. Markers are means over {rows[0]['trials']} gates, and bars "
        "their range. Lines only join the markers.",
        fontsize=9,
        title_fontsize=9,
    )
