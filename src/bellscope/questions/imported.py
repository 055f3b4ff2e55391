"""The question of shots that were taken elsewhere: none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from bellscope.answers.result import Result
from bellscope.errors import InputError
from bellscope.methods.imports import NOTHING
from bellscope.paulis.lists import PauliList
from bellscope.planning.method import Forecast
from bellscope.questions.gate_errors.question import GateErrors
from bellscope.questions.question import Question
from bellscope.questions.rows.question import Rows
from bellscope.questions.search.question import discover
from bellscope.runs.record import Record

_SEARCHED_ABOVE = 0.1
"""Chosen by hand: a threshold that some ten thousand Bell shots can resolve."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Imported(Question[Any]):
    asks = NOTHING
    family: ClassVar[Sequence[Any]] = ()
    description: ClassVar[str] = "nothing: it was imported"

    def next_round(self, record: Record) -> None:
        return None

    def forecasts(self) -> list[Forecast]:
        return []

    def answer(self, record: Record, planned: Question[Any], delta: float) -> Result:
        if record.only_repeats:
            return self.overview(record)
        raise InputError(
            "imported shots come with no question: give --paulis, --observable or --all"
        )

    def overview(self, record: Record) -> Result:
        """What such shots are usually taken for."""
        if record.only_repeats:
            return GateErrors(**self.shared()).answer(record, self, self.delta)
        if next(record.blocks).copies == 2:
            return discover(record, _SEARCHED_ABOVE, self.delta, None)
        weight = 2 if self.width <= 100 else 1
        listed = None if self.width <= 4 else PauliList.light(self.width, weight)
        return Rows(**self.shared(), listed=listed).answer(record, self, self.delta)
