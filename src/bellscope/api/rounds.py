"""Begin a run's record, and open its rounds one after another."""

from typing import Any

from bellscope.questions import registry
from bellscope.questions.question import Question
from bellscope.runs.record import Record
from bellscope.runs.store import Store

_MOST_ROUNDS = 10
"""Only shots that contradict each other keep a run going this long."""


def begin(store: Store, question: Question[Any]) -> Record:
    Record.begin(store, question, registry.stored_form(question))
    return Record(store)


def advance(record: Record, question: Question[Any]) -> bool:
    """Open a round if none is waiting, and say whether any circuit now waits."""
    record.refresh()
    # A round may only store what a search found, and hold no circuit.
    while not record.missing().any() and (known := len(record.rounds)) < _MOST_ROUNDS:
        if (planned := question.round_within_limits(record)) is None:
            break
        with record.editing():
            # Another process may have opened the round while this one was planning.
            if len(record.rounds) == known:
                record.add_round(planned)
    return bool(record.missing().any())
