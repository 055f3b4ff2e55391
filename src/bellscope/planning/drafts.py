"""A round before its calibration and twirl are added, and the check on what it costs."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bellscope.arrays import Floats, Ints
from bellscope.errors import LimitError, OutOfReachError
from bellscope.estimators.calibration.flips import WAIT_WEIGHT
from bellscope.planning import limits
from bellscope.planning.calibrations import waits
from bellscope.planning.designs import whole_shots, with_shots
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Method
from bellscope.planning.sizing import LEAST_CALIBRATION, LEAST_WAIT, QUERY_IN_SHOTS
from bellscope.planning.twirl import waiting_wires
from bellscope.runs.blocks import Block
from bellscope.runs.rounds import Round
from bellscope.runs.setup import MAX_QUERIES, Setup

# These limits are chosen by hand. They change what a run costs, never whether an interval holds.
_MOST_CALIBRATION = 8
"""Within a budget: a round's calibration shots, for each shot of its data."""
_USUAL_WAITING, _MOST_WAITING = 0.25, 0.4
"""The part of a round's queries that goes to calibrating waits: as a rule, and within a budget."""
_NOISE_LIMIT, _NOT_WORTH_REFUSING = 100, 10**7
"""A round is refused if noise makes it so many times dearer, unless it has fewer queries."""


@dataclass(frozen=True)
class Draft:
    blocks: list[Block]
    purpose: str
    share: float
    calibration: int = LEAST_CALIBRATION
    """Shots for each calibration setting."""
    mirror_shots: int | None = None
    noise_cost: float = 1.0
    """How many times more queries this takes than on a perfect device."""
    stake: float | list[float] = 0.0
    waiting: float | None = _USUAL_WAITING
    """The most queries for calibrating waits, as a part of the data's; None where `calibration`
    was chosen with their cost in mind."""
    least_wait: int = LEAST_WAIT
    """The shots for each letter of a wait that `waiting` does not cut."""
    most_circuits: float = math.inf
    """Twirl and calibration included, even where the lab sets no limit."""
    readout_shots: int | None = None
    """In place of the usual ones for the readout's calibration, which heavy Paulis need most."""


def finish(draft: Draft, method: Method[Any], state: RunState[Any]) -> Round:
    """Make a round of a draft: add its calibrations, and twirl them all."""
    setup, blocks = state.task, draft.blocks
    waiting = _waits(draft, setup, method) if setup.calibrate else []
    if setup.queries is not None:
        blocks = _with_fewer(blocks, sum(int(b.shots.sum()) * b.queries_per_shot for b in waiting))
    blocks = [method.circuits(block, setup, state.rng) for block in blocks]
    if setup.calibrate:
        draft = _in_proportion(draft, blocks, setup, method)
        shots = max(draft.calibration, LEAST_CALIBRATION)
        mirror_shots = draft.mirror_shots and max(draft.mirror_shots, LEAST_CALIBRATION)
        extra = method.calibrations(blocks, setup, shots, mirror_shots) + waiting
        if draft.readout_shots is not None:
            more = np.array([draft.readout_shots])
            extra = [replace(b, shots=more) if b.source == "product" else b for b in extra]
        # Most of these shots are no queries, so a low limit on queries does not bind them.
        if (in_all := sum(float(b.shots.sum()) for b in extra)) > MAX_QUERIES:
            check_cost(in_all, state, what="calibration shots")
        terms = draft.purpose, draft.most_circuits, draft.noise_cost
        blocks = list(limits.fitted([*blocks, *extra], state, *terms))
    else:
        blocks = limits.with_fitted_shots(blocks, state)
    note = ""
    if draft.noise_cost > 1.2:
        note = f"Measurement noise makes this round {draft.noise_cost:.1f} times as costly."
    plan = draft.purpose, draft.share, draft.stake, note
    planned = Round(tuple(blocks), method.name, *plan, random_bases=method.random_bases)
    limits.check_round(planned, state)
    return planned


def calibration_cost(
    data: Sequence[Block], setup: Setup, method: Method[Any], mirror_weight: float = 1.0
) -> float:
    """What one more shot of each calibration setting costs, in shots without the subject."""
    data, each = [method.shape(block) for block in data], LEAST_CALIBRATION
    blocks = method.calibrations(data, setup, each, math.ceil(each * mirror_weight))
    free = sum(int(block.shots.sum()) for block in blocks) / each
    return free + (1 + 3 * WAIT_WEIGHT * QUERY_IN_SHOTS) * bool(waiting_wires(data[0]).any())


def wait_allowance(queries: int, least: int, part: float = _USUAL_WAITING) -> float:
    """The most shots for each of a wait's three letters, beside so many queries of data."""
    return max(part * queries / 3, least)


def _waits(draft: Draft, setup: Setup, method: Method[Any]) -> list[Block]:
    queries: dict[float | None, int] = defaultdict(int)
    for block in draft.blocks:
        queries[block.time] += int(block.shots.sum()) * block.copies
    wanted, shots = math.ceil(draft.calibration * WAIT_WEIGHT), {}
    for time, count in queries.items():
        part = draft.waiting
        most = math.inf if part is None else wait_allowance(count, draft.least_wait, part)
        if setup.epsilon is None:
            most = min(most, _MOST_WAITING * count / 3)
        shots[time] = max(int(min(wanted, most)), 1)
    rest = max(int(max(shots.values()) / WAIT_WEIGHT), LEAST_CALIBRATION)
    return waits(method.shape(draft.blocks[0]), shots, rest)


def _with_fewer(blocks: list[Block], queries: int) -> list[Block]:
    """The same settings in the same proportions, with at least so many queries fewer."""
    if not queries:
        return blocks
    shots = np.concatenate([block.shots for block in blocks])
    if (left := int(shots.sum()) - math.ceil(queries / blocks[0].copies)) < 1:
        raise LimitError(
            f"calibrating the qubits that wait for the subject takes {queries} queries, which "
            "leaves none to measure it. Raise --queries"
        )
    return with_shots(blocks, whole_shots(shots - 0.999, left))


def _in_proportion(draft: Draft, blocks: list[Block], setup: Setup, method: Method[Any]) -> Draft:
    """A budget counts queries alone, but a device charges for calibration shots as well."""
    if setup.queries is None:
        return draft
    allowed = _MOST_CALIBRATION * sum(int(block.shots.sum()) for block in blocks)
    weight = max((draft.mirror_shots or 0) / max(draft.calibration, 1), 1)
    most = int(allowed / calibration_cost(blocks, setup, method, weight))
    mirror_shots = draft.mirror_shots and min(draft.mirror_shots, int(weight * most))
    return replace(draft, calibration=min(draft.calibration, most), mirror_shots=mirror_shots)


def affordable(shots: Floats, state: RunState[Any], noise_cost: float = 1.0) -> Ints:
    """One-copy shots rounded up, if they may be asked for."""
    check_cost(float(shots.sum()), state, noise_cost)
    return np.ceil(shots - 1e-6).astype(np.int64)


def check_cost(
    cost: float,
    state: RunState[Any],
    noise_cost: float = 1.0,
    what: str = "queries",
    shots: float | None = None,
) -> None:
    """Refuse a round, before any of it is spent, that passes the limit or that noise has ruined.

    Where a shot holds many queries, the usual limit is on the `shots` that would take as long.
    """
    setup = state.task
    total = cost + state.record.queries if shots is None or setup.max_queries else shots
    ruined = noise_cost > _NOISE_LIMIT and cost > _NOT_WORTH_REFUSING
    if total <= setup.limit and not (ruined and setup.max_queries is None):
        return
    cause = f", {noise_cost:,.0f} times what a perfect measurement needs" if noise_cost >= 2 else ""
    if setup.epsilon is None:
        raise OutOfReachError(
            f"the next round would take {cost:.2g} {what}, which passes the limit. None of them "
            "has been asked for. Lower the budget, or accept the cost with --max-queries"
        )
    raise OutOfReachError(
        f"this accuracy is out of reach: the next round would take {cost:.2g} {what}{cause}, or "
        f"{_duration(shots or cost)} at 1,000 shots a second. None of them has been asked for. "
        "Raise --epsilon, ask for less, or accept the cost with --max-queries"
    )


def _duration(shots: float) -> str:
    hours = shots / 3.6e6
    if hours < 48:
        return f"{hours:.1f} hours"
    return f"{hours / 24:.0f} days" if hours < 24 * 730 else f"{hours / 8766:.2g} years"
