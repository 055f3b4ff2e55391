"""Answers whose rows come from a search."""

from dataclasses import replace
from typing import Any

import numpy as np

from bellscope.answers.result import Result
from bellscope.answers.structure import clifford_details
from bellscope.api import answering
from bellscope.errors import InputError
from bellscope.estimators.diagnostics import diagnose
from bellscope.estimators.expectations import combine
from bellscope.estimators.readings import causes_of, read_rounds
from bellscope.paulis.lists import PauliList
from bellscope.protocols.above import stored_findings
from bellscope.runs.record import Record
from bellscope.search import groups
from bellscope.search.discovery import BOUND_SHARE, Findings, search_run

_LONG_LIST = 4096
"""A list of commuting Paulis that is this long is also summed up by generators."""


def discover(record: Record, above: float, delta: float, time_limit: float | None) -> Result:
    if record.setup.evolves:
        raise InputError("a Hamiltonian's run finds its terms itself: use `bellscope estimate`")
    if time_limit is not None and not 0 < time_limit < np.inf:
        raise InputError(f"--time-limit is a positive number of seconds; got {time_limit}")
    found = search_run(record, above, delta, time_limit)
    return _answer(record, found, len(record.rounds), above, delta, own=False)


def answer_search(record: Record, delta: float) -> Result:
    """The answer to a run's own `--above`."""
    question = record.setup
    assert question.above is not None
    if delta < question.delta:
        raise InputError(
            f"this run's search was made for delta {question.delta}. For a smaller one, use "
            "`bellscope discover`"
        )
    waiting = Findings(PauliList.none(question.width), 0, 1.0, "nothing: the search has not run")
    searched, found = stored_findings(record) or (len(record.rounds), waiting)
    return replace(
        _answer(record, found, searched, question.above, question.delta, True), delta=delta
    )


def _answer(
    record: Record, found: Findings, searched: int, above: float, delta: float, own: bool
) -> Result:
    epsilon = record.setup.epsilon if own else None
    readings = read_rounds(record, found.paulis, delta * (1 - BOUND_SHARE), searched)
    values = combine(readings, len(found.paulis), epsilon)
    caveats = diagnose(record, found.paulis, readings, values)
    caveats += answering.wide_rows(values, epsilon)
    # A run that was planned for the threshold lists all that it cannot show to be below it.
    large = (values.magnitude_high > above - 1e-12) if own else (values.magnitude >= above - 1e-9)
    large[: found.generators] = False
    bound = values.magnitude_high[found.generators :][~large[found.generators :]]
    rows = np.flatnonzero(large)[np.argsort(-values.magnitude[large], kind="stable")]
    details: dict[str, Any] = {
        "unlisted_bound": float(bound.max(initial=found.unlisted_bound)),
        "scope": found.scope,
    }
    result = answering.result_of(
        record, delta, found.paulis[rows], values[rows], caveats, causes_of(readings)
    )
    generators = np.arange(found.generators)
    if not len(generators) and len(rows) > _LONG_LIST // 2:
        spanning = rows[groups.independent(groups.masks_of(result.paulis))]
        generators = spanning if groups.commute(found.paulis[spanning]) else generators
    group = replace(result, paulis=found.paulis[generators], columns=values[generators])
    result = replace(result, generators=group if len(group) else None)
    return replace(result, details=details | clifford_details(result))
