"""A round before its calibration and twirl are added, and the check on what it costs."""

from dataclasses import dataclass, replace

import numpy as np

from bellscope.arrays import Floats, Ints
from bellscope.errors import OutOfReachError
from bellscope.protocols.inputs import without_reference
from bellscope.protocols.knowledge import Knowledge
from bellscope.protocols.sizing import LEAST_CALIBRATION
from bellscope.protocols.twirl import calibrations, twirled
from bellscope.runs.plan import Block, Round

_MOST_CALIBRATION = 4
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
    stake: float = 0.0


def finish(draft: Draft, method: str, known: Knowledge) -> Round:
    """Make a round of a draft."""
    blocks = tuple(draft.blocks)
    if method == "prepare-measure":
        exact = known.question.queries is not None
        blocks = tuple(without_reference(block, exact, known.rng) for block in blocks)
    if known.question.calibrate:
        draft = _in_proportion(draft) if known.question.queries is not None else draft
        extra = calibrations(blocks, draft.calibration, draft.mirror_shots)
        if method == "pauli":
            # This circuit gives all zeros without its subject, so it calibrates itself whole.
            extra = [replace(blocks[0], source="identity", shots=np.array([draft.calibration]))]
        check_cost(
            sum(float(block.shots.sum()) for block in extra), known, what="calibration shots"
        )
        blocks = twirled([*blocks, *extra], known.rng)
    note = ""
    if draft.noise_cost > 1.2:
        note = f"Measurement noise makes this round {draft.noise_cost:.1f} times as costly."
    return Round(blocks, method, draft.purpose, draft.share, draft.stake, note)


def _in_proportion(draft: Draft) -> Draft:
    """A budget counts queries alone, but a device charges for calibration shots as well."""
    allowed = _MOST_CALIBRATION * sum(int(block.shots.sum()) for block in draft.blocks)
    settings = sum(len(block) for block in calibrations(draft.blocks, 1, 1) if not block.gates)
    mirrors = len({block.gates for block in draft.blocks if block.gates})
    most = max(allowed // (settings + mirrors), LEAST_CALIBRATION)
    mirror_shots = draft.mirror_shots and min(draft.mirror_shots, most)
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
