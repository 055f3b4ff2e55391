"""Caro's Theorem 6.3: two-copy shots of the Choi state at Chebyshev times, then the signs."""

import math
from dataclasses import replace

import numpy as np

from bellscope.dynamics import chebyshev
from bellscope.errors import InputError, OutOfReachError
from bellscope.estimators.readings import subject_pieces
from bellscope.estimators.tally import tally_two_copies
from bellscope.paulis.lists import MAX_QUBITS_FOR_ALL, PauliList
from bellscope.planning import designs, sizing
from bellscope.planning.drafts import Draft, check_cost, finish
from bellscope.planning.knowledge import Knowledge
from bellscope.protocols.forecast import Forecast
from bellscope.protocols.screen import data_block
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup
from bellscope.stats.binomial import sigmas_for

MOST_QUBITS_UNNAMED = MAX_QUBITS_FOR_ALL - 2
_MOST_SIGNS = 1000
_LIKELY_TERMS_A_QUBIT = 3


def next_for_chebyshev(known: Knowledge) -> Round | None:
    question, record = known.question, known.record
    if len(record.rounds) > 1:
        return None
    degree, queries = _size(question)
    nodes = chebyshev.times(degree, question.scale)
    weights = np.abs(chebyshev.slope_weights(nodes))
    if not record.rounds:
        if question.degree is None and question.epsilon is not None:
            raise OutOfReachError(
                f"with the theorem's own constants this takes {queries:.1e} queries, at degree "
                f"{degree}. Give --degree and --queries that you can afford, or use --method auto"
            )
        check_cost(queries, known)
        if queries < 4 * degree:
            raise InputError(f"degree {degree} needs at least {4 * degree} queries")
        shots = designs.whole_shots(weights ** (2 / 3), int(queries * _screen_part(question) / 2))
        blocks = [
            replace(data_block(question, own, 2), time=t)
            for own, t in zip(shots, nodes.tolist(), strict=True)
        ]
        draft = Draft(blocks, "screen", sizing.SCREEN_SHARE, 16 * sizing.LEAST_CALIBRATION)
        return replace(finish(draft, "chebyshev", known), facts={"times": nodes.tolist()})
    terms, left = _survivors(known), int(queries - record.queries)
    if not len(terms) or left < degree:
        return None
    entries = chebyshev.entries_for(terms)[0]
    design = designs.cheapest_for_rows(entries, np.ones(len(entries)), question, "direct")
    each = design.for_each(np.ones(len(entries)))
    blocks = [
        replace(block, time=t)
        for own, t in zip(designs.whole_shots(weights, left), nodes.tolist(), strict=True)
        for block in design.blocks_with(designs.whole_shots(each, int(own)))
    ]
    calibration = max(int(left / len(each)), sizing.LEAST_CALIBRATION)
    return finish(Draft(blocks, "measure", known.share_left, calibration), "chebyshev", known)


def all_terms(qubits: int) -> PauliList:
    if qubits > MOST_QUBITS_UNNAMED:
        raise InputError(
            f"beyond {MOST_QUBITS_UNNAMED} qubits, the chebyshev method needs its terms named "
            "with --paulis, before or after measuring"
        )
    return PauliList.all(qubits)[1:]


def chebyshev_forecast(question: Setup) -> Forecast:
    degree, queries = _size(question)
    epsilon = question.epsilon or _error(question, degree, queries)
    feasible = queries <= question.limit and (question.degree or question.queries) is not None
    return Forecast("chebyshev", queries, queries, epsilon, degree, 2 * question.width, feasible)


def _size(question: Setup) -> tuple[int, float]:
    """The degree, and the queries in all."""
    norm, epsilon, degree = question.scale, question.epsilon, question.degree
    if epsilon is None:
        queries = float(question.queries or 0)
        return degree or _best_degree(question, queries), queries
    if degree is None:
        queries = chebyshev.theorem_queries(question.qubits, norm, epsilon, question.delta)
        return chebyshev.theorem_degree(norm, epsilon), queries
    if (bias := chebyshev.bias(degree, norm)) >= epsilon:
        raise InputError(f"degree {degree} may be off by {bias:.2g} whatever the shots. Raise it")
    cost = sizing.least_within(
        lambda q: _error(question, degree, q) - bias, epsilon - bias, 1e40, 1e-39
    )
    return degree, math.ceil(cost)


def _best_degree(question: Setup, queries: float) -> int:
    """Terms that a search finds get one-copy shots, which bear a higher degree than squares do."""
    searched = question.listed is None and question.qubits <= MOST_QUBITS_UNNAMED
    found = _LIKELY_TERMS_A_QUBIT * question.qubits if searched else 0
    return min(range(2, 13), key=lambda degree: _error(question, degree, queries, found))


def _error(question: Setup, degree: int, queries: float, found: int = 0) -> float:
    """The forecast half-width of the widest interval, or of those of `found` signed terms."""
    weights = np.abs(chebyshev.slope_weights(chebyshev.times(degree, question.scale))) / 2
    screen = queries * _screen_part(question)
    count = found if question.listed is None else len(question.paulis)
    if not count:
        shots = screen / 2 * weights ** (2 / 3) / np.sum(weights ** (2 / 3))
        sigmas = sigmas_for(max(question.delta / 4 / degree * 0.25**question.width, 1e-300))
        noise = weights @ np.sqrt(2 * sigmas / np.sqrt(shots))
    else:
        evidence = math.log(4 * count / question.delta)
        noise = weights.sum() * math.sqrt(2 * evidence * count / (queries - screen))
    return float(noise) + chebyshev.bias(degree, question.scale)


def _screen_part(question: Setup) -> float:
    return 0.5 if question.listed is not None else sizing.BUDGET_FOR_SCREEN


def _survivors(known: Knowledge) -> PauliList:
    """The named terms, or those whose entries are surely not zero at the latest times."""
    question = known.question
    if question.listed is not None:
        return question.paulis
    if question.qubits > MOST_QUBITS_UNNAMED:
        return PauliList.none(question.qubits)
    terms, nodes = all_terms(question.qubits), known.record.rounds[0].facts["times"]
    pieces = [
        p for p in subject_pieces(known.record, 0, 2) if p.shape.time in nodes[len(nodes) // 2 :]
    ]
    tally = tally_two_copies(chebyshev.entries_for(terms)[0], pieces)
    order = np.argsort(-tally.mean, kind="stable")[:_MOST_SIGNS]
    return terms[order[tally.interval(question.delta / len(terms))[0][order] > 0]]
