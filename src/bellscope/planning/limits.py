"""A lab's limits on a whole run: its circuits, its shots, and the fewest shots of a circuit."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bellscope.arrays import Floats, Ints
from bellscope.errors import LimitError, OutOfReachError
from bellscope.planning import twirl_sizes
from bellscope.planning.knowledge import RunState
from bellscope.planning.room import fits_circuits
from bellscope.planning.twirl import twirled
from bellscope.runs.blocks import Block
from bellscope.runs.record import Record
from bellscope.runs.rounds import Round
from bellscope.wording import flag_of

_PREPARATORY = ("calibrate", "scout", "pilot", "rough", "search")
"""The purposes of the rounds that only make ready for a measurement."""

# These are chosen by hand. They change what a run costs, never whether an interval holds.
_CIRCUITS_TO_PROBE, _CIRCUITS_TO_PREPARE, _CIRCUITS_TO_MEASURE = 0.03, 0.1, 0.7
"""The parts of the circuits left that a round's twirl may take, if it can do with so few."""
_SHOTS_TO_PROBE = 0.05
_MOST_CALIBRATION, _LEAST_CALIBRATION = 1.2, 32
"""Within a budget of shots: for each shot of a round's data, and for each setting."""


def fitted(
    blocks: Sequence[Block],
    state: RunState[Any],
    purpose: str,
    most_circuits: float = math.inf,
    noise_cost: float = 1.0,
) -> tuple[Block, ...]:
    """A round's settings as twirled circuits, within the limits as far as they can be."""
    task = state.task
    if task.is_limited:
        floors = [_least_shots(b, task.min_shots, purpose) for b in blocks]
        blocks = with_fitted_shots(blocks, state, floors)
    usual = [
        np.minimum(patterns, twirl_sizes.power_of_two(block.shots // task.min_shots))
        for block, patterns in zip(blocks, twirl_sizes.usual_patterns(blocks), strict=True)
    ]
    least = [
        np.minimum(patterns, _least_patterns(block, block.shots, purpose, noise_cost))
        for block, patterns in zip(blocks, usual, strict=True)
    ]
    room = min(_circuits_for(purpose, state, sum(int(p.sum()) for p in least)), most_circuits)
    return twirled(blocks, state.rng, twirl_sizes.fewer_patterns(usual, least, room))


def with_fitted_shots(
    blocks: Sequence[Block], state: RunState[Any], floors: Sequence[Ints] | None = None
) -> list[Block]:
    """Give each row its floor of shots, by default a circuit's, and keep to a budget."""
    task, sizes = state.task, [len(block) for block in blocks]
    if not (task.is_limited and blocks):
        return list(blocks)
    shots = np.concatenate([block.shots for block in blocks]).astype(np.float64)
    least = np.full(len(shots), task.min_shots) if floors is None else np.concatenate(floors)
    calls = np.repeat([block.queries_per_shot for block in blocks], sizes)
    if task.shots is not None:
        is_data = np.repeat([block.source == "subject" for block in blocks], sizes)
        shots, total = _within_shots(shots, is_data, calls * is_data, state)
        shots = _shared(shots, least, np.ones(len(shots)), total)
    elif task.queries is not None and calls.any():
        total, paid = min(float(shots @ calls), state.queries_left), calls > 0
        shots[paid] = _shared(shots[paid], least[paid], calls[paid], total)
    parts = np.split(np.maximum(shots, least).astype(np.int64), np.cumsum(sizes)[:-1])
    return [replace(block, shots=part) for block, part in zip(blocks, parts, strict=True)]


def has_measured(record: Record) -> bool:
    """Whether the run has an answer to give, even if no further round fits."""
    return any(round_.purpose not in _PREPARATORY for round_ in record.rounds)


def check_round(planned: Round, state: RunState[Any]) -> None:
    """Refuse a round that passes a limit, whichever question or method has planned it."""
    task, shots = state.task, planned.shots
    if not (task.is_limited and len(shots)):
        return
    _check_circuits(len(shots), state)
    if shots.min() < task.min_shots:
        raise LimitError(
            f"the circuits of {planned.method} have as few as {shots.min()} shots here. Lower "
            "--min-shots, or choose another --method"
        )
    in_all = state.shots_planned + int(shots.sum()), state.record.queries + planned.queries
    rounded_up = f", with --min-shots {task.min_shots:,} for each circuit" * (task.min_shots > 1)
    for name, total in zip(("shots", "queries"), in_all, strict=True):
        if total > (getattr(task, name) or math.inf):
            raise LimitError(
                f"{planned.method} takes {flag_of(name)} of at least {total:,} for this "
                f"question{rounded_up}",
                **{name: total},
            )
    # By default the limit is on shots, since a shot may repeat the subject many times.
    if rounded_up and (total := in_all[task.max_queries is not None]) > task.limit:
        raise OutOfReachError(
            f"this run would take {total:.2g} {'queries' if task.max_queries else 'shots'}"
            f"{rounded_up}. Lower that, or accept the cost with --max-queries"
        )


def check_room(circuits: int, state: RunState[Any]) -> None:
    """Refuse to start a run that takes at least so many circuits, unless they fit."""
    task = state.task
    _check_circuits(circuits, state)
    if not fits_circuits(task, circuits):
        budget, total = "queries" if task.shots is None else "shots", circuits * task.min_shots
        raise LimitError(
            f"this question takes {flag_of(budget)} of at least {total:,}, for {circuits:,} "
            f"circuits of --min-shots {task.min_shots:,}",
            **{budget: total},
        )


def _check_circuits(circuits: float, state: RunState[Any]) -> None:
    """Refuse to go on if so many more circuits pass the limit."""
    if (excess := circuits - state.circuits_left) > 0:
        needed = math.ceil(state.task.max_circuits + excess)
        raise LimitError(
            f"this question takes --max-circuits of at least {needed:,}, twirl and calibration "
            "included. Raise that limit, ask for less, or compare the methods with "
            "`bellscope budget`",
            max_circuits=needed,
        )


def _least_patterns(block: Block, shots: Ints, purpose: str, noise_cost: float = 1.0) -> Ints:
    """A round of calibrations alone enters no interval, so balanced flips are enough there."""
    least = twirl_sizes.least_patterns(block, shots, max(noise_cost, 1))
    return np.minimum(least, 2) if purpose == "calibrate" else least


def _least_shots(block: Block, min_shots: int, purpose: str) -> Ints:
    """Of each setting. More shots need a larger twirl, which in turn needs more shots."""
    shots = np.full(len(block), min_shots)
    while ((more := min_shots * _least_patterns(block, shots, purpose)) > shots).any():
        shots = more
    return shots if block.source == "subject" else np.maximum(shots, _LEAST_CALIBRATION)


def _circuits_for(purpose: str, state: RunState[Any], least: int) -> float:
    """A round leaves circuits for a later one, unless too few would be left to be of use."""
    left = state.circuits_left
    if purpose in _PREPARATORY:
        return left * (_CIRCUITS_TO_PROBE if purpose == "calibrate" else _CIRCUITS_TO_PREPARE)
    if purpose != "measure":
        return left / 2
    is_last = state.task.epsilon is None or least > _CIRCUITS_TO_MEASURE * left
    return left if is_last else _CIRCUITS_TO_MEASURE * left


def _within_shots(
    shots: Floats, is_data: Floats, calls: Floats, state: RunState[Any]
) -> tuple[Floats, float]:
    """The rows' proportions, and their total: the part of the budget that the plan meant."""
    left = state.shots_left
    if not is_data.any():
        return shots, min(float(shots.sum()), _SHOTS_TO_PROBE * left)
    data = float(shots @ is_data)
    excess = max((shots.sum() - data) / (_MOST_CALIBRATION * data), 1)
    shots = np.where(is_data, shots, shots / excess)
    meant = float(shots @ calls) / max(state.queries_left, 1) * left
    return shots, min(max(float(shots.sum()), meant), left)


def _shared(wanted: Floats, least: Ints, price: Floats, total: float) -> Floats:
    """Whole shots near the `wanted` proportions that cost at most `total`, or else the `least`."""
    above = np.maximum(wanted * total / (wanted @ price) - least, 0)
    spare = max(total - float(least @ price), 0)
    return np.asarray(least + np.floor(above * spare / max(float(above @ price), 1e-9) + 1e-9))
