"""What rows and observables share: the choice of a method, and the order of their rounds."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from bellscope.errors import InputError, LimitError, SignalLostError
from bellscope.methods.families import PauliMethod
from bellscope.methods.registry import FOR_PAULIS
from bellscope.planning.costs import Costs, PauliTask
from bellscope.planning.drafts import Draft, check_cost, finish
from bellscope.planning.knowledge import Knowledge
from bellscope.planning.method import Forecast
from bellscope.planning.probes import in_place_of_pilot, second_look
from bellscope.questions.question import Question
from bellscope.runs.record import Record
from bellscope.runs.rounds import Round

_MIRRORS_COST = 2
"""Chosen by hand: each entangling circuit needs its own calibration, whose error takes queries."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PauliQuestion(Question[PauliMethod], PauliTask):
    overestimate: ClassVar[float] = 1.0
    """How many times its forecast may pass the limit before a run is refused without a pilot."""
    compares_depths: ClassVar[bool] = False
    """Whether `next_draft` itself weighs entangling circuits against their noise."""

    @property
    def family(self) -> Sequence[PauliMethod]:
        return FOR_PAULIS

    @abstractmethod
    def next_draft(self, known: Knowledge, method: PauliMethod) -> Draft | None:
        """The next one-copy round."""

    def check(self) -> None:
        super().check()
        if chosen := self.method_named(self.method):
            chosen.check(self)

    def forecasts(self) -> list[Forecast]:
        if not len(self.paulis):
            raise InputError("the identity is known without measuring; ask for another Pauli")
        best = self._best(costs := self.costs(), None)
        return [m.forecast(costs) for m in sorted(self.methods, key=lambda m: m is not best)]

    def next_round(self, record: Record) -> Round | None:
        if not len(self.paulis):
            return None
        chosen = self.method_named(self.method)
        deep = chosen is not None and chosen.always_deep
        known = Knowledge(replace(self, entangling=True) if deep else self, record)
        if chosen is not None:
            chosen.check_reach(self.paulis)
        last = self.method_named(record.rounds[-1].method) if record.rounds else None
        try:
            if last and any(r.purpose not in ("calibrate", "scout") for r in record.rounds):
                as_it_is = deep or self.compares_depths
                return self._round(known if as_it_is else _shallow_if_cheaper(known), last)
            return self._opening_round(known, chosen)
        except SignalLostError:
            if last is None or (longer := second_look(known, last)) is None:
                raise
            return longer

    @property
    def _candidates(self) -> list[PauliMethod]:
        return [method for method in self.methods if not method.always_deep]

    def _best(self, costs: Costs, known: Knowledge | None) -> PauliMethod:
        return min(self._candidates, key=lambda method: method.rank(costs, known))

    def _opening_round(self, known: Knowledge, chosen: PauliMethod | None) -> Round | None:
        costs = known.task.costs(known.noise().factor, known.local_noise(2).factor)
        method = chosen or self._best(costs, known)
        if not known.record.rounds:
            queries = method.forecast(costs).queries
            if queries > self.overestimate * self.limit:
                check_cost(queries, known)
            has_room = known.affords_pilot(method.least_settings(costs))
            if self.calibrate and self.epsilon and not (has_room or method.screens):
                return in_place_of_pilot(known, method, queries)
        rivals = [rival for rival in self._candidates if rival is not method]
        return method.opening_round(known, costs, rivals) or self._round(known, method)

    def _round(self, known: Knowledge, method: PauliMethod) -> Round | None:
        draft = method.screen(known) or self.next_draft(known, method)
        try:
            return finish(draft, method, known) if draft else None
        except LimitError:
            # Clifford settings are fewer, but each takes a larger twirl and a mirror.
            if method.always_deep or not known.task.entangling:
                raise
            return self._round(replace(known, task=replace(known.task, entangling=False)), method)


def _shallow_if_cheaper(known: Knowledge) -> Knowledge:
    """Give up entangling circuits once calibration shows that their noise undoes their gain."""
    task = known.task
    if not (task.entangling and task.calibrate):
        return known
    deep = task.costs(known.noise().factor).of_groups(entangling=True)
    shallow = task.costs(known.local_noise(1).factor).of_groups(entangling=False)
    if shallow.units < _MIRRORS_COST * deep.units:
        return replace(known, task=replace(task, entangling=False))
    return known
