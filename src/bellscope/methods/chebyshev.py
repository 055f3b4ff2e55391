"""Caro's Theorem 6.3: two-copy shots of the Choi state at Chebyshev times, then the signs."""

import math
from dataclasses import replace

import numpy as np

from bellscope.arrays import Floats
from bellscope.dynamics import chebyshev
from bellscope.dynamics.task import HamiltonianTask
from bellscope.dynamics.terms import Terms
from bellscope.errors import InputError, OutOfReachError
from bellscope.estimators.caveats import Caveat
from bellscope.estimators.readings import subject_pieces
from bellscope.estimators.tally import tally_two_copies
from bellscope.methods.families import HamiltonianMethod
from bellscope.paulis.lists import MAX_QUBITS_FOR_ALL, PauliList
from bellscope.planning import designs, sizing
from bellscope.planning.drafts import Draft, check_cost, finish
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Forecast
from bellscope.planning.probes import data_block
from bellscope.runs.record import Record
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup
from bellscope.stats.binomial import sigmas_for

MOST_QUBITS_UNNAMED = MAX_QUBITS_FOR_ALL - 2
"""Chosen by hand, since all 4^n terms are tallied at each time."""
_MOST_SIGNS, _LIKELY_TERMS_A_QUBIT = 1000, 3
"""Chosen by hand: the terms whose signs are measured, and how many a plan expects."""


class Chebyshev(HamiltonianMethod):
    name = "chebyshev"
    only_by_name = True

    def check(self, task: HamiltonianTask) -> None:
        if task.degree is not None and not 2 <= task.degree <= 40:
            raise InputError(f"--degree is from 2 to 40; got {task.degree}")
        if len(_times(task, 2)) < 2:
            raise InputError("--method chebyshev needs several times. Widen their range")
        # Interpolation needs times well within 1/‖H‖.
        task.clock.check_resolves(4 * task.scale, task.scale)

    def wires(self, setup: Setup) -> int:
        return 2 * setup.width

    def forecast(self, task: HamiltonianTask) -> Forecast:
        degree, queries = _size(task)
        epsilon = task.epsilon or _error(task, degree, queries)
        feasible = queries <= task.limit and (task.degree or task.budget) is not None
        return Forecast(self.name, queries, queries, epsilon, degree, self.wires(task), feasible)

    def next_round(self, state: RunState[HamiltonianTask]) -> Round | None:
        if len(state.record.rounds) > 1:
            return None
        degree, queries = _size(state.task)
        if not state.record.rounds:
            return finish(_screen(state, _times(state.task, degree).tolist(), queries), self, state)
        times = chebyshev.times_of(state.record).tolist()
        left = queries - state.record.queries if state.task.epsilon else state.queries_left
        draft = _signs(state, times, int(left))
        return finish(draft, self, state) if draft else None

    def estimate(
        self, record: Record, task: HamiltonianTask, named: PauliList | None, delta: float
    ) -> Terms:
        asked, nodes = task.terms if named is None else named, chebyshev.times_of(record)
        paulis, shown = (_all_terms(task.qubits), None) if asked is None else asked.unique()
        rows, norm, causes = chebyshev.coefficients(record, paulis, task.scale, delta)
        bound, scope, caveats = max(norm, 1.0), "the named terms", []
        if norm > task.scale:
            message = (
                f"No Hamiltonian with a norm of {task.scale:g} fits the shots, so the intervals "
                f"allow for one of {norm:.3g}. Plan again with a higher bound, or --method auto."
            )
            caveats.append(Caveat("norm-bound", message))
        if shown is None:
            clear = (np.abs(rows.value) > (rows.high - rows.low) / 4) | (rows.magnitude_low > 0)
            bound, scope = float(rows.magnitude_high[~clear].max(initial=0)), "all terms"
            shown = np.flatnonzero(clear)
        terms = Terms(paulis[shown], rows[shown], bound, scope, caveats, causes | {"interpolation"})
        return replace(terms, degree=len(nodes), interpolation_bias=chebyshev.bias(nodes, norm))


def _times(task: HamiltonianTask, degree: int) -> Floats:
    return chebyshev.times_on(task.clock, degree, task.scale)


def _screen(state: RunState[HamiltonianTask], times: list[float], queries: float) -> Draft:
    task, degree = state.task, len(times)
    if task.degree is None and task.epsilon is not None:
        raise OutOfReachError(
            f"with the theorem's own constants this takes {queries:.1e} queries, at degree "
            f"{degree}. Give --degree and --queries that you can afford, or use --method auto"
        )
    check_cost(queries, state)
    if queries < 4 * degree:
        raise InputError(f"degree {degree} needs at least {4 * degree} queries")
    weights = np.abs(chebyshev.derivative_weights(np.array(times))) ** (2 / 3)
    shots = designs.whole_shots(weights, int(queries * _screen_part(task) / 2))
    blocks = [replace(data_block(task, n, 2), time=t) for n, t in zip(shots, times, strict=True)]
    return Draft(blocks, "screen", sizing.SCREEN_SHARE, 16 * sizing.LEAST_CALIBRATION)


def _signs(state: RunState[HamiltonianTask], times: list[float], queries: int) -> Draft | None:
    if not len(terms := _survivors(state)) or queries < len(times):
        return None
    needs, task = np.ones(len(terms)), state.task
    aim = designs.Aim.for_rows(chebyshev.entries_for(terms)[0], needs)
    design = designs.cheapest(aim, choi=True, entangling=task.entangling)
    each, weights = design.for_each(needs), np.abs(chebyshev.derivative_weights(np.array(times)))
    blocks = [
        replace(block, time=time)
        for shots, time in zip(designs.whole_shots(weights, queries), times, strict=True)
        for block in designs.with_shots(design.blocks, designs.whole_shots(each, int(shots)))
    ]
    calibration = max(int(queries / len(each)), sizing.LEAST_CALIBRATION)
    return Draft(blocks, "measure", state.share_left, calibration)


def _all_terms(qubits: int) -> PauliList:
    if qubits > MOST_QUBITS_UNNAMED:
        raise InputError(
            f"beyond {MOST_QUBITS_UNNAMED} qubits, the chebyshev method needs its terms named "
            "with --paulis, before or after measuring"
        )
    return PauliList.all(qubits)[1:]


def _size(task: HamiltonianTask) -> tuple[int, float]:
    """The degree, and the queries in all."""
    norm, epsilon, degree = task.scale, task.epsilon, task.degree
    if epsilon is None:
        queries = float(task.budget or 0)
        return degree or _best_degree(task, queries), queries
    if degree is None:
        queries = chebyshev.theorem_queries(task.qubits, norm, epsilon, task.delta)
        return chebyshev.theorem_degree(norm, epsilon), queries
    if (bias := chebyshev.bias(_times(task, degree), norm)) >= epsilon:
        raise InputError(f"degree {degree} may be off by {bias:.2g} whatever the shots. Raise it")
    cost = sizing.least_within(
        lambda q: _error(task, degree, q) - bias, epsilon - bias, 1e40, 1e-39
    )
    return degree, math.ceil(cost)


def _best_degree(task: HamiltonianTask, queries: float) -> int:
    """Terms that a search finds get one-copy shots, which bear a higher degree than squares do."""
    searched = task.terms is None and task.qubits <= MOST_QUBITS_UNNAMED
    found = _LIKELY_TERMS_A_QUBIT * task.qubits if searched else 0
    return min(range(2, 13), key=lambda degree: _error(task, degree, queries, found))


def _error(task: HamiltonianTask, degree: int, queries: float, found: int = 0) -> float:
    """The forecast half-width of the widest interval, or of those of `found` signed terms."""
    if len(nodes := _times(task, degree)) < 2:
        return task.scale
    weights = np.abs(chebyshev.derivative_weights(nodes)) / 2
    screen = queries * _screen_part(task)
    count = found if task.terms is None else len(task.terms)
    if not count:
        shots = screen / 2 * weights ** (2 / 3) / np.sum(weights ** (2 / 3))
        sigmas = sigmas_for(max(task.delta / 4 / degree * 0.25**task.width, 1e-300))
        noise = weights @ np.sqrt(2 * sigmas / np.sqrt(shots))
    else:
        evidence = math.log(4 * count / task.delta)
        noise = weights.sum() * math.sqrt(2 * evidence * count / (queries - screen))
    return float(noise) + chebyshev.bias(nodes, task.scale)


def _screen_part(task: HamiltonianTask) -> float:
    return 0.5 if task.terms is not None else sizing.BUDGET_FOR_SCREEN


def _survivors(state: RunState[HamiltonianTask]) -> PauliList:
    """The named terms, or those whose entries are surely not zero at the latest times."""
    task = state.task
    if task.terms is not None:
        return task.terms
    if task.qubits > MOST_QUBITS_UNNAMED:
        return PauliList.none(task.qubits)
    terms, nodes = _all_terms(task.qubits), chebyshev.times_of(state.record).tolist()
    pieces = [
        p for p in subject_pieces(state.record, 0, 2) if p.shape.time in nodes[len(nodes) // 2 :]
    ]
    tally = tally_two_copies(chebyshev.entries_for(terms)[0], pieces)
    order = np.argsort(-tally.mean, kind="stable")[:_MOST_SIGNS]
    return terms[order[tally.interval(task.delta / len(terms))[0][order] > 0]]
