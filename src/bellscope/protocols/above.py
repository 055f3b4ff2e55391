"""Find the Paulis above a threshold, then measure them (Caro, Lemma 4.4)."""

import math
from dataclasses import replace

import numpy as np

from bellscope.errors import InputError, OutOfReachError
from bellscope.estimators.calibration.flips import WAIT_WEIGHT
from bellscope.paulis.lists import PauliList
from bellscope.planning import sizing
from bellscope.planning.drafts import Draft, check_cost, finish, wait_allowance
from bellscope.planning.knowledge import Knowledge
from bellscope.protocols import rows
from bellscope.protocols.forecast import Forecast
from bellscope.protocols.screen import data_block, probe
from bellscope.runs.record import Record
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup
from bellscope.search.discovery import BOUND_SHARE, Findings, WorstCase, search_run
from bellscope.stats.binomial import shots_for, sigmas_for

MOST_MEASURED = 4096
_SPARE_SHOTS = 20
_PLANNING_ALPHA = 0.3
"""The screen's calibration has four times the probe's shots, and bounds about as good."""
_WORST_CASE_SHARE, _WAIT_DOUBT = 0.025, 0.15
"""The part of delta for the worst factor, and the relative error that a wait may add to it."""
_SIGN_SHARE = 0.1
"""No less of delta is left for the rounds after the screen."""


def next_for_search(known: Knowledge, above: float) -> Round | None:
    question, record = known.question, known.record
    if not known.rounds_for("screen"):
        if question.calibrate and not record.rounds:
            check_cost(2.0 * _screen_shots(question, 1.0), known)
            return probe(known, _calibration(_screen_shots(question, 1.0)))
        return finish(_screen(known), "two-copy", known)
    stored = stored_findings(record)
    searched, found = stored or (len(record.rounds), _search(known, above))
    draft = None
    if len(found.paulis):
        listed = replace(question, above=None, listed=found.paulis, method="auto")
        known = Knowledge(
            replace(listed, delta=question.delta * (1 - BOUND_SHARE)), record, searched
        )
        if question.epsilon is None:
            draft = rows.within_budget(known, "direct")
        else:
            draft = rows.to_accuracy(known, "two-copy", question.epsilon)
    planned = finish(draft, "two-copy", known) if draft else None
    if stored:
        return planned
    facts = {key: getattr(found, key) for key in ("generators", "unlisted_bound", "scope")}
    # Even a search that found nothing is stored, so that it need not be repeated.
    planned = planned or Round((), "two-copy", "search", share=0.0)
    return replace(planned, chosen=found.paulis.codes, facts=facts)


def stored_findings(record: Record) -> tuple[int, Findings] | None:
    """What the run's own search found, and how many rounds it saw."""
    for index, round_ in enumerate(record.rounds):
        if round_.chosen is not None:
            return index, Findings(PauliList(round_.chosen), **round_.facts)
    return None


def search_forecast(question: Setup) -> Forecast:
    """The screen alone; and at most, with a circuit for each Pauli that it could find."""
    most = queries = question.queries or 2.0 * _screen_shots(question, 1.0)
    epsilon = question.epsilon or math.sqrt(2 * _sigmas(question) / math.sqrt(0.35 * queries))
    feasible = queries <= question.limit
    if question.queries is None:
        finds = min(MOST_MEASURED, 4**question.width - 1)
        most += finds * float(shots_for(epsilon, 0, question.delta * _SIGN_SHARE / finds))
    return Forecast("two-copy", queries, most, min(epsilon, 1), 1, 2 * question.width, feasible)


def _search(known: Knowledge, above: float) -> Findings:
    found = search_run(known.record, above, known.question.delta, None, generous=True)
    if len(found.paulis) <= MOST_MEASURED:
        return found
    scope = f"{found.scope}; only the largest {MOST_MEASURED:,} were measured"
    return replace(found, paulis=found.paulis[:MOST_MEASURED], unlisted_bound=1.0, scope=scope)


def _screen(known: Knowledge) -> Draft:
    question = known.question
    assert question.above is not None
    worst = WorstCase.of(known.record, 0, _PLANNING_ALPHA) if question.calibrate else WorstCase()
    factor = worst.square_for(question.above) / question.above**2
    if factor == 0 and question.queries is None:
        raise OutOfReachError(
            "the Bell measurement leaves no signal on some qubit, so no number of shots would "
            "cover all Paulis. Use better qubits, or give --queries"
        )
    shots, ideal = _screen_shots(question, factor), _screen_shots(question, 1.0)
    calibration = max(_calibration(shots), 4 * _calibration(ideal))

    if question.queries is not None:
        draft = _draft(known, shots, ideal, calibration)
        spare = max(1 - _least_shots(question) / shots, 0)
        return replace(draft, waiting=min(spare, draft.waiting or 0), least_wait=1)

    def uncertainty(size: float) -> float:
        spread, alpha = np.array(worst.spread), question.delta * _WORST_CASE_SHARE
        return float(sizing.calibration_uncertainty(spread, size / WAIT_WEIGHT, alpha, choi=True))

    least_wait = int(sizing.least_within(uncertainty, _WAIT_DOUBT, 1e7))
    if question.calibrate and question.choi:
        # The probe has no wait in it. Both references wait, and each lowers the factor's bound.
        waits = min(calibration * WAIT_WEIGHT, wait_allowance(2 * shots, least_wait))
        shots = _screen_shots(question, factor * (1 - min(uncertainty(waits), _WAIT_DOUBT)) ** 2)
    return replace(_draft(known, shots, ideal, calibration), least_wait=least_wait)


def _draft(known: Knowledge, shots: int, ideal: int, calibration: int) -> Draft:
    check_cost(2.0 * shots, known, shots / ideal)
    blocks = [data_block(known.question, shots, copies=2)]
    return Draft(blocks, "screen", sizing.SCREEN_SHARE, calibration, noise_cost=shots / ideal)


def _calibration(shots: int) -> int:
    """The bound on all that is unlisted rests on the worst factor, and on how the copies differ."""
    return min(max(shots // 8, sizing.LEAST_CALIBRATION), 100_000)


def _screen_shots(question: Setup, factor: float) -> int:
    """Enough that a square of half the threshold's is far from both zero and the threshold."""
    assert question.above is not None
    if question.queries is None:
        return math.ceil((2 * _sigmas(question) / question.above**2 / factor) ** 2) + _SPARE_SHOTS
    if question.queries < 3:
        raise InputError("a search needs at least 3 queries")
    # The least calibration of a wait takes three queries.
    least = _least_shots(question) + 2 * question.calibrate
    return max(int(sizing.BUDGET_FOR_SCREEN * question.queries / 2), least, 1)


def _least_shots(question: Setup) -> int:
    """Singling out a stabilizer takes two shots for each qubit, and its sign one query."""
    return min(2 * question.width + _SPARE_SHOTS, ((question.queries or 0) - question.width) // 2)


def _sigmas(question: Setup) -> float:
    alpha = question.delta * sizing.SCREEN_SHARE * BOUND_SHARE * 0.25**question.width
    return float(sigmas_for(alpha))
