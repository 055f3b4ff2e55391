"""A round before its calibration and twirl are added, and the check on what it costs."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bellscope.arrays import Floats, Ints
from bellscope.errors import OutOfReachError
from bellscope.estimators.calibration.flips import WAIT_WEIGHT
from bellscope.planning.calibrations import calibrations, waits
from bellscope.planning.designs import whole_shots
from bellscope.planning.inputs import without_reference
from bellscope.planning.knowledge import Knowledge
from bellscope.planning.sizing import LEAST_CALIBRATION, LEAST_WAIT, QUERY_IN_SHOTS
from bellscope.planning.twirl import twirled, waiting_wires
from bellscope.runs.blocks import Block
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup

_MOST_CALIBRATION = 8
"""Within a budget: a round's calibration shots, for each shot of its data."""
_USUAL_WAITING = 0.25
_MOST_WAITING = 0.4
"""Within a budget: the part of a round's queries that may go to calibrating waits."""
_NOISE_LIMIT = 100
_NOT_WORTH_REFUSING = 10**7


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


def finish(draft: Draft, method: str, known: Knowledge) -> Round:
    """Make a round of a draft."""
    question, blocks = known.question, draft.blocks
    waiting = _waits(draft, question) if method != "prepare-measure" else []
    if question.queries is not None:
        blocks = _with_fewer(blocks, sum(int(b.shots.sum()) * b.queries_per_shot for b in waiting))
    if method == "prepare-measure":
        blocks = [without_reference(b, question.queries is not None, known.rng) for b in blocks]
    if question.calibrate:
        draft = _in_proportion(draft, blocks, question, method)
        shots = max(draft.calibration, LEAST_CALIBRATION)
        mirror_shots = draft.mirror_shots and max(draft.mirror_shots, LEAST_CALIBRATION)
        extra = calibrations(blocks, question, method, shots, mirror_shots) + waiting
        check_cost(sum(float(b.shots.sum()) for b in extra), known, what="calibration shots")
        blocks = list(twirled([*blocks, *extra], known.rng))
    note = ""
    if draft.noise_cost > 1.2:
        note = f"Measurement noise makes this round {draft.noise_cost:.1f} times as costly."
    return Round(
        tuple(blocks),
        method,
        draft.purpose,
        draft.share,
        draft.stake,
        note,
        random_bases=method == "shadows",
    )


def calibration_cost(
    data: Sequence[Block], question: Setup, method: str, mirror_weight: float = 1.0
) -> float:
    """What one more shot of each calibration setting costs, in shots without the subject."""
    if method == "prepare-measure":
        data = [replace(data[0], inputs=np.zeros((1, question.qubits), np.uint8))]
    each = LEAST_CALIBRATION
    blocks = calibrations(data, question, method, each, math.ceil(each * mirror_weight))
    free = sum(int(block.shots.sum()) for block in blocks) / each
    return free + (1 + 3 * WAIT_WEIGHT * QUERY_IN_SHOTS) * bool(waiting_wires(data[0]).any())


def wait_allowance(queries: int, least: int, part: float = _USUAL_WAITING) -> float:
    """The most shots for each of a wait's three letters, beside so many queries of data."""
    return max(part * queries / 3, least)


def _waits(draft: Draft, question: Setup) -> list[Block]:
    if not question.calibrate:
        return []
    queries: dict[float | None, int] = defaultdict(int)
    for block in draft.blocks:
        queries[block.time] += int(block.shots.sum()) * block.copies
    wanted, shots = math.ceil(draft.calibration * WAIT_WEIGHT), {}
    for time, own in queries.items():
        part = draft.waiting
        most = math.inf if part is None else wait_allowance(own, draft.least_wait, part)
        if question.queries is not None:
            most = min(most, _MOST_WAITING * own / 3)
        shots[time] = max(int(min(wanted, most)), 1)
    rest = max(int(max(shots.values()) / WAIT_WEIGHT), LEAST_CALIBRATION)
    return waits(draft.blocks, shots, rest)


def _with_fewer(blocks: list[Block], queries: int) -> list[Block]:
    """The same settings in the same proportions, with at least so many queries fewer."""
    if not queries:
        return blocks
    shots = np.concatenate([block.shots for block in blocks])
    left = whole_shots(shots - 0.999, int(shots.sum()) - math.ceil(queries / blocks[0].copies))
    parts = np.split(left, np.cumsum([len(block) for block in blocks])[:-1])
    pairs = zip(blocks, parts, strict=True)
    return [replace(block, shots=own).take(own > 0) for block, own in pairs if own.any()]


def _in_proportion(draft: Draft, blocks: list[Block], question: Setup, method: str) -> Draft:
    """A budget counts queries alone, but a device charges for calibration shots as well."""
    if question.queries is None:
        return draft
    allowed = _MOST_CALIBRATION * sum(int(block.shots.sum()) for block in blocks)
    weight = max((draft.mirror_shots or 0) / max(draft.calibration, 1), 1)
    most = int(allowed / calibration_cost(blocks, question, method, weight))
    mirror_shots = draft.mirror_shots and min(draft.mirror_shots, int(weight * most))
    return replace(draft, calibration=min(draft.calibration, most), mirror_shots=mirror_shots)


def affordable(shots: Floats, known: Knowledge, noise_cost: float = 1.0) -> Ints:
    """One-copy shots rounded up, if they may be asked for."""
    check_cost(float(shots.sum()), known, noise_cost)
    return np.ceil(shots - 1e-6).astype(np.int64)


def check_cost(
    cost: float, known: Knowledge, noise_cost: float = 1.0, what: str = "queries"
) -> None:
    """Refuse a round, before any of it is spent, that passes the limit or that noise has ruined."""
    question = known.question
    ruined = noise_cost > _NOISE_LIMIT and cost > _NOT_WORTH_REFUSING
    if cost + known.record.queries <= question.limit and not (
        ruined and question.max_queries is None
    ):
        return
    cause = f", {noise_cost:,.0f} times what a perfect measurement needs" if noise_cost >= 2 else ""
    raise OutOfReachError(
        f"this accuracy is out of reach: the next round would take {cost:.2g} {what}{cause}, or "
        f"{duration(cost)} at 1,000 shots a second. None of them has been asked for. Raise "
        "--epsilon, ask for fewer Paulis, or accept the cost with --max-queries"
    )


def duration(shots: float) -> str:
    hours = shots / 3.6e6
    if hours < 48:
        return f"{hours:.1f} hours"
    return f"{hours / 24:.0f} days" if hours < 24 * 730 else f"{hours / 8766:.2g} years"
