"""Find the Paulis above a threshold, then measure them (Caro, Lemma 4.4)."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bellscope.errors import InputError, LimitError, OutOfReachError
from bellscope.estimators.calibration.flips import WAIT_WEIGHT
from bellscope.methods.families import PauliMethod
from bellscope.paulis.lists import PauliList
from bellscope.planning import sizing
from bellscope.planning.drafts import Draft, check_cost, finish, wait_allowance
from bellscope.planning.knowledge import Knowledge, RunState
from bellscope.planning.limits import check_room
from bellscope.planning.method import Forecast
from bellscope.planning.probes import data_block, probe
from bellscope.planning.room import calibration_settings, circuits_of_a_setting
from bellscope.questions.rows.planning import next_draft
from bellscope.questions.rows.question import Rows
from bellscope.runs.record import Record
from bellscope.runs.rounds import Round
from bellscope.runs.setup import AUTO, Setup
from bellscope.search.discovery import BOUND_SHARE, Findings, WorstCase, search_run
from bellscope.stats.binomial import shots_for, sigmas_for

# These are chosen by hand. They change what a run costs, never whether an interval holds.
MOST_MEASURED = 4096
_SPARE_SHOTS = 20
"""Beyond the least that span a stabilizer group, each halves the chance that they fail to."""
_PLANNING_ALPHA = 0.3
"""The screen's calibration has four times the probe's shots, and bounds about as good."""
_WORST_CASE_SHARE, _WAIT_ERROR = 0.025, 0.15
"""The part of delta for the worst factor, and the relative error that a wait may add to it."""
_SIGN_SHARE = 0.1
"""No less of delta is left for the rounds after the screen."""


def next_round(state: RunState[Setup], method: PauliMethod, above: float) -> Round | None:
    task, record = state.task, state.record
    if not state.rounds_for("screen"):
        if task.calibrate and not record.rounds:
            check_cost(2.0 * (shots := _screen_shots(task, above, 1.0)), state)
            return probe(state, method, _calibration(shots))
        screen = finish(_screen(state, above), method, state)
        for_a_sign = circuits_of_a_setting(task) * (1 + calibration_settings(task))
        check_room(len(screen.shots) + for_a_sign, state)
        return screen
    stored, planned = stored_findings(record), None
    searched, found = stored or (len(record.rounds), _search(state, above))
    if len(found.paulis):
        rest = replace(task, method=AUTO, delta=task.delta * (1 - BOUND_SHARE))
        known = Knowledge(Rows(**rest.shared(), listed=found.paulis), record, searched)
        draft = next_draft(known, method, ranked=False)
        # What the search found is stored even if no circuit is left for its signs.
        with suppress(LimitError):
            planned = finish(draft, method, known) if draft else None
    if stored:
        return planned
    facts = {key: getattr(found, key) for key in ("generators", "unlisted_bound", "scope")}
    # Even a search that found nothing is stored, so that it need not be repeated.
    planned = planned or Round((), method.name, "search", share=0.0)
    return replace(planned, chosen=found.paulis.codes, facts=facts)


def stored_findings(record: Record) -> tuple[int, Findings] | None:
    """What the run's own search found, and how many rounds it saw."""
    for index, round_ in enumerate(record.rounds):
        if round_.chosen is not None:
            return index, Findings(PauliList(round_.chosen), **round_.facts)
    return None


def forecast(task: Setup, method: PauliMethod, above: float) -> Forecast:
    """The screen alone; and at most, with a circuit for each Pauli that it could find."""
    most = queries = task.budget or 2.0 * _screen_shots(task, above, 1.0)
    epsilon = task.epsilon or math.sqrt(2 * _sigmas(task) / math.sqrt(0.35 * queries))
    feasible = queries <= task.limit
    if task.budget is None:
        finds = min(MOST_MEASURED, 4**task.width - 1)
        most += finds * float(shots_for(epsilon, 0, task.delta * _SIGN_SHARE / finds))
    return Forecast(method.name, queries, most, min(epsilon, 1), 1, method.wires(task), feasible)


def _search(state: RunState[Setup], above: float) -> Findings:
    found = search_run(state.record, above, state.task.delta, None, generous=True)
    if len(found.paulis) <= MOST_MEASURED:
        return found
    scope = f"{found.scope}; only the largest {MOST_MEASURED:,} were measured"
    return replace(found, paulis=found.paulis[:MOST_MEASURED], unlisted_bound=1.0, scope=scope)


def _screen(state: RunState[Setup], above: float) -> Draft:
    task = state.task
    worst = WorstCase.of(state.record, 0, _PLANNING_ALPHA) if task.calibrate else WorstCase()
    factor = worst.square_for(above) / above**2
    if factor == 0 and task.budget is None:
        raise OutOfReachError(
            "the Bell measurement leaves no signal on some qubit, so no number of shots would "
            "cover all Paulis. Use better qubits, or give --queries"
        )
    shots, ideal = _screen_shots(task, above, factor), _screen_shots(task, above, 1.0)
    calibration = max(_calibration(shots), 4 * _calibration(ideal))

    if task.budget is not None:
        draft = _draft(state, shots, ideal, calibration)
        spare = max(1 - _least_shots(task) / shots, 0)
        return replace(draft, waiting=min(spare, draft.waiting or 0), least_wait=1)

    def uncertainty(size: float) -> float:
        spread, alpha = np.array(worst.spread), task.delta * _WORST_CASE_SHARE
        return float(sizing.calibration_uncertainty(spread, size / WAIT_WEIGHT, alpha, choi=True))

    least_wait = int(sizing.least_within(uncertainty, _WAIT_ERROR, 1e7))
    if task.calibrate and task.choi:
        # The probe has no wait in it. Both references wait, and each lowers the factor's bound.
        waits = min(calibration * WAIT_WEIGHT, wait_allowance(2 * shots, least_wait))
        shots = _screen_shots(task, above, factor * (1 - min(uncertainty(waits), _WAIT_ERROR)) ** 2)
    return replace(_draft(state, shots, ideal, calibration), least_wait=least_wait)


def _draft(state: RunState[Setup], shots: int, ideal: int, calibration: int) -> Draft:
    check_cost(2.0 * shots, state, shots / ideal)
    blocks = [data_block(state.task, shots, copies=2)]
    return Draft(blocks, "screen", sizing.SCREEN_SHARE, calibration, noise_cost=shots / ideal)


def _calibration(shots: int) -> int:
    """The bound on all that is unlisted rests on the worst factor, and on how the copies differ."""
    return min(max(shots // 8, sizing.LEAST_CALIBRATION), 100_000)


def _screen_shots(task: Setup, above: float, factor: float) -> int:
    """Enough that a square of half the threshold's is far from both zero and the threshold."""
    if task.budget is None:
        return math.ceil((2 * _sigmas(task) / above**2 / factor) ** 2) + _SPARE_SHOTS
    if task.budget < 3:
        raise InputError("a search needs at least 3 queries")
    # The least calibration of a wait takes three queries.
    least = _least_shots(task) + 2 * task.calibrate
    return max(int(sizing.BUDGET_FOR_SCREEN * task.budget / 2), least, 1)


def _least_shots(task: Setup) -> int:
    """Singling out a stabilizer takes two shots for each qubit, and its sign one query."""
    return min(2 * task.width + _SPARE_SHOTS, ((task.budget or 0) - task.width) // 2)


def _sigmas(task: Setup) -> float:
    alpha = task.delta * sizing.SCREEN_SHARE * BOUND_SHARE * 0.25**task.width
    return float(sigmas_for(alpha))
