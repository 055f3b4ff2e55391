"""The question of what is large, asked beforehand or of any run with two-copy shots."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from bellscope.answers.result import Result
from bellscope.errors import InputError
from bellscope.estimators.diagnostics import diagnose
from bellscope.estimators.expectations import Expectations, combine
from bellscope.estimators.readings import causes_of, read_rounds
from bellscope.estimators.small_twirl import TwirlRemainder
from bellscope.methods.families import PauliMethod
from bellscope.methods.registry import FOR_PAULIS
from bellscope.paulis.lists import PauliList
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Forecast
from bellscope.questions.answering import result_of, wide_rows
from bellscope.questions.question import Keywords, Question
from bellscope.questions.search import planning
from bellscope.runs.record import Record
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup, check_search
from bellscope.search import cliffords, groups
from bellscope.search.discovery import BOUND_SHARE, Findings, search_run

_LONG_LIST = 2048
"""Chosen by hand: a longer list of commuting Paulis is also summed up by generators."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Search(Question[PauliMethod]):
    asks, stored_keys, keywords = "search", ("above",), ("above",)
    description: ClassVar[str] = "what is large"
    cost_remark = "One setting is taken to measure all that the search finds. More take more shots."

    above: float

    @classmethod
    def read(cls, setup: Setup, given: Keywords) -> Search:
        check_search(setup.width, above := float(given["above"]))
        if setup.epsilon is None and setup.budget is None:
            setup = replace(setup, epsilon=min(above / 4, 0.1))
        return cls(**setup.shared(), above=above)

    @property
    def family(self) -> Sequence[PauliMethod]:
        return [method for method in FOR_PAULIS if method.screens]

    def forecasts(self) -> list[Forecast]:
        return [planning.forecast(self, method, self.above) for method in self.methods]

    def at_accuracy(self, epsilon: float, usual: float) -> Self:
        # Within a budget, the forecast accuracy is the least threshold that can be searched for.
        above = min(epsilon * (1 if self.epsilon is None else self.above / usual), 1)
        return replace(super().at_accuracy(epsilon, usual), above=above)

    def next_round(self, record: Record) -> Round | None:
        return planning.next_round(RunState(self, record), self.chosen, self.above)

    def answer(self, record: Record, planned: Question[Any], delta: float) -> Result:
        if delta < self.delta:
            raise InputError(
                f"this run's search was made for delta {self.delta}. For a smaller one, use "
                "`bellscope discover`"
            )
        waiting = Findings(PauliList.none(self.width), 0, 1.0, "nothing: the search has not run")
        searched, found = planning.stored_findings(record) or (len(record.rounds), waiting)
        return replace(_answer(record, found, searched, self.above, self.delta, True), delta=delta)


def discover(record: Record, above: float, delta: float, time_limit: float | None) -> Result:
    if record.setup.traits.timed:
        raise InputError("a Hamiltonian's run finds its terms itself: use `bellscope estimate`")
    if time_limit is not None and not 0 < time_limit < np.inf:
        raise InputError(f"--time-limit is a positive number of seconds; got {time_limit}")
    found = search_run(record, above, delta, time_limit)
    return _answer(record, found, len(record.rounds), above, delta, planned=False)


def _answer(
    record: Record, found: Findings, searched: int, above: float, delta: float, planned: bool
) -> Result:
    epsilon = record.setup.epsilon if planned else None
    readings = read_rounds(record, found.paulis, delta * (1 - BOUND_SHARE), searched)
    values = combine(readings, len(found.paulis), epsilon)
    caveats = diagnose(record, found.paulis, readings, values)
    caveats += wide_rows(values, epsilon)
    values, causes = TwirlRemainder.of(record, found.paulis, values.value).on_rows(values, delta)
    # A run that was planned for the threshold lists all that it cannot show to be below it.
    large = (
        (values.magnitude_high > above - 1e-12) if planned else (values.magnitude >= above - 1e-9)
    )
    large[: found.generators] = False
    bound = values.magnitude_high[found.generators :][~large[found.generators :]]
    rows = np.flatnonzero(large)[np.argsort(-values.magnitude[large], kind="stable")]
    listed = found.paulis[rows], values[rows]
    result = result_of(Result, record, delta, *listed, caveats, causes | causes_of(readings))
    generators = np.arange(found.generators)
    if not len(generators) and len(rows) > _LONG_LIST:
        spanning = rows[groups.independent(groups.masks_of(result.paulis))]
        generators = spanning if groups.commute(found.paulis[spanning]) else generators
    group = replace(result, paulis=found.paulis[generators], columns=values[generators])
    unlisted = float(bound.max(initial=found.unlisted_bound))
    result = replace(result, generators=group or None, unlisted_bound=unlisted, scope=found.scope)
    shown = np.r_[generators, rows]
    return _with_gate(result, found.paulis[shown], values[shown]) if record.setup.choi else result


def _with_gate(result: Result, entries: PauliList, values: Expectations) -> Result:
    """Add the Clifford gate that a channel's large entries fix, and what it conserves."""
    result = replace(result, tableau=cliffords.tableau_of(entries, values.value))
    exact = values.magnitude == 1
    if np.isnan(signs := values.value[exact]).any():
        return replace(result, conserved_up_to_sign=cliffords.conserved(entries[exact], None))
    return replace(result, conserved=cliffords.conserved(entries[exact], signs))
