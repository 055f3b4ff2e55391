"""What a question would cost with each method, before there is a run."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from bellscope.api import rounds
from bellscope.api.rehearsal import Rehearsal, extrapolated
from bellscope.backends import running, subjects
from bellscope.errors import InputError
from bellscope.paulis.lists import PauliSum
from bellscope.planning.method import Forecast
from bellscope.questions.question import Question
from bellscope.questions.registry import ask
from bellscope.runs.setup import KINDS, Kind, check_size
from bellscope.runs.store import Store

_QUICK_WIDTH, _QUICK_CIRCUITS, _WORTH_COMPARING = 12, 400, 10
"""Chosen by hand: another method is rehearsed too if its circuits are so few and narrow, and its
formula is within this factor of the first's."""
_MOST_REHEARSED_QUBITS = 4


def forecasts_for(
    kind: Kind,
    qubits: int | None,
    paulis: object,
    subject: object,
    backend: object,
    options: Mapping[str, Any],
) -> tuple[Question[Any], list[Forecast]]:
    """The question as `Run.plan` would ask it, and each method's cost with the chosen one first."""
    check_size(kind, 1 if qubits is None else qubits)
    defaults: dict[str, Any] = {"calibrate": True, "seed": 0}
    known = None
    if subject is not None:
        known, qubits = subjects.read(subject, kind, qubits, options.get("mapping"))
    if qubits is None:
        raise InputError("give --qubits, or a --subject")
    if isinstance(known, PauliSum):
        defaults["norm_bound"] = subjects.norm_bound(known)
    if backend is not None and KINDS[kind].timed:
        defaults["decay"] = running.plan_defaults(backend, kind, 0)[1].get("decay") or None
    given = defaults | {name: value for name, value in options.items() if value is not None}
    question = ask(kind, qubits, paulis, given)
    faults, wires = None, math.inf
    if backend is not None:
        runner = running.runner_for(backend, rounds.begin(Store(), question), known)
        faults, wires = runner.faults(), runner.most_wires

    def rehearsal(method: str) -> Rehearsal:
        return Rehearsal(ask(kind, qubits, paulis, given | {"method": method}), faults, known)

    formulas = sorted(question.forecasts(), key=lambda formula: formula.method != question.method)
    first = Rehearsal(question, faults, known).forecast(formulas)
    own = next(formula for formula in formulas if formula.method == first.method)
    others = (_of_another(f, own, first, question, rehearsal) for f in formulas if f is not own)
    too_wide = f"its circuits take more than the device's {wires} qubits"
    return question, [
        found if found.qubits <= wires else replace(found, feasible=False, refusal=too_wide)
        for found in (first, *others)
    ]


def _of_another(
    formula: Forecast,
    first_formula: Forecast,
    first: Forecast,
    question: Question[Any],
    rehearsal: Callable[[str], Rehearsal],
) -> Forecast:
    """Rehearsed if that is quick. Else noise is taken to cost it as much as it costs the first."""
    is_quick = formula.qubits <= _QUICK_WIDTH and formula.circuits <= _QUICK_CIRCUITS
    noise_cost = _price(first) / _price(first_formula) if first.queries else 1.0
    if question.traits.timed:
        # These formulas differ from a rehearsal mostly by what they assume of the terms.
        is_quick, noise_cost = question.qubits <= _MOST_REHEARSED_QUBITS, 1.0
    rough = extrapolated(formula, question, noise_cost)
    is_close = _price(formula) <= _WORTH_COMPARING * _price(first_formula)
    if not (formula.feasible and is_quick and is_close):
        return rough
    try:
        other = rehearsal(formula.method)
    except InputError as refusal:
        return replace(rough, feasible=False, refusal=str(refusal))
    return other.forecast([formula])


def _price(forecast: Forecast) -> float:
    """Comparable both at one accuracy and within one budget."""
    return forecast.queries * forecast.epsilon**2
