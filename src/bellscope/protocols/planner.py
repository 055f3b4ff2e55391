"""The next round of a run, from its question and its shots alone."""

from dataclasses import replace

from bellscope.errors import SignalLostError
from bellscope.methods.clifford_shadows import check_reach, next_for_snapshots
from bellscope.planning.drafts import Draft, check_cost, finish
from bellscope.planning.knowledge import Knowledge
from bellscope.protocols import rows
from bellscope.protocols.above import next_for_search
from bellscope.protocols.chebyshev import next_for_chebyshev
from bellscope.protocols.fidelity import next_for_fidelity
from bellscope.protocols.forecast import Costs
from bellscope.protocols.hamiltonian import Planner
from bellscope.protocols.screen import part_large, probe, probe_shots, scout, screen, second_look
from bellscope.protocols.sums import next_for_sums
from bellscope.runs.record import Record
from bellscope.runs.rounds import Round
from bellscope.runs.setup import CLIFFORD

MAX_ROUNDS = 10
"""Only shots that contradict each other keep a run going this long."""
_LEAST_KEPT = 0.2
"""A screen that stays wider than ε is still chosen if one copy would cost 25 times as much."""
_MIRRORS_COST = 2
"""Each entangling circuit needs its own calibration, whose uncertainty also takes more queries."""


def next_round(record: Record, max_queries: int | None = None) -> Round | None:
    """Plan the round after the last, which is full. None means that the run is finished."""
    question = record.setup
    if max_queries is not None:
        question = replace(question, max_queries=max_queries)
    if question.method == CLIFFORD:
        question = replace(question, entangling=True)
    if not question.asks or len(record.rounds) >= MAX_ROUNDS:
        return None
    known = Knowledge(question, record)
    if question.method == "chebyshev":
        return next_for_chebyshev(known)
    if question.evolves:
        return Planner(known).next_round()
    if question.above is not None:
        return next_for_search(known, question.above)
    if question.samples_fidelity:
        return _round(known, question.methods[0] if question.method == "auto" else question.method)
    if not len(question.paulis):
        return None
    if question.method == CLIFFORD:
        check_reach(question.paulis)
    try:
        if any(round_.purpose not in ("calibrate", "scout") for round_ in record.rounds):
            return _round(_shallow_if_cheaper(known), record.rounds[-1].method)
        return _opening_round(known)
    except SignalLostError:
        if (longer := second_look(known)) is None:
            raise
        return longer


def _opening_round(known: Knowledge) -> Round | None:
    """Choose the method; or first learn the noise, or how many Paulis are large."""
    question, record = known.question, known.record
    costs = Costs(question, known.noise().factor, known.local_noise(2).factor)
    method = _cheapest(known, costs) if question.method == "auto" else question.method
    if not record.rounds:
        check_cost(costs.forecast(method).queries, known)
    if method == "two-copy":
        shots = costs.screen_shots()
        if question.calibrate and not record.rounds:
            return probe(known, probe_shots(shots))
        if costs.screen_is_a_gamble() and not known.rounds_for("scout"):
            check_cost(2 * shots, known)
            return finish(scout(known, shots), method, known)
    return _round(known, method)


def _cheapest(known: Knowledge, costs: Costs) -> str:
    """Copies that differ widen a screen's bounds, so it is priced for making up for that."""
    if mismatch := known.mismatch:
        epsilon = costs.epsilon("two-copy") / (
            2 * known.question.scale if known.question.observables else 1
        )
        kept = max(1 - mismatch * (1 + epsilon) / epsilon, _LEAST_KEPT)
        costs = Costs(known.question, known.noise().factor, kept * known.local_noise(2).factor)
    return costs.best(part_large(known))


def _shallow_if_cheaper(known: Knowledge) -> Knowledge:
    """Give up entangling circuits once calibration shows that their noise undoes their gain."""
    question = known.question
    if not (question.entangling and question.calibrate) or question.method == CLIFFORD:
        return known
    shallow, epsilon = replace(question, entangling=False), question.scale / 100
    deep_cost = Costs(question, known.noise().factor).queries("direct", epsilon)
    shallow_cost = Costs(shallow, known.local_noise(1).factor).queries("direct", epsilon)
    return replace(known, question=shallow) if shallow_cost < _MIRRORS_COST * deep_cost else known


def _round(known: Knowledge, method: str) -> Round | None:
    draft = _draft(known, method)
    return finish(draft, method, known) if draft else None


def _draft(known: Knowledge, method: str) -> Draft | None:
    question = known.question
    if question.takes_snapshots:
        return next_for_snapshots(known)
    if question.samples_fidelity and question.intended is not None:
        return next_for_fidelity(known, question.intended)
    if method == "two-copy" and not known.rounds_for("screen"):
        return screen(known)
    if question.observables is not None:
        return next_for_sums(known, method, question.observables)
    if question.epsilon is not None:
        return rows.to_accuracy(known, method, question.epsilon)
    return rows.within_budget(known, method)
