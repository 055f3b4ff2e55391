"""The two-copy screen: Bell shots that show most Paulis to be small (HKP, Appendix E.2)."""

import math

import numpy as np

from bellscope.errors import InputError
from bellscope.paulis.lists import Z
from bellscope.protocols import sizing
from bellscope.protocols.drafts import Draft, check_cost
from bellscope.protocols.forecast import Costs
from bellscope.protocols.knowledge import Knowledge
from bellscope.protocols.twirl import calibrations, twirled
from bellscope.runs.plan import Block, Round
from bellscope.runs.question import Question

_SCOUT_PART = 0.04
_SCOUT_SHARE = 0.01
_SECOND_LOOK = 16 * sizing.LEAST_CALIBRATION


def data_block(question: Question, shots: int, copies: int) -> Block:
    bases = np.full((1, question.width), Z, np.uint8)
    return Block(bases, np.array([shots]), copies, choi=question.choi)


def probe(known: Knowledge, screen_shots: float) -> Round:
    """Calibrations alone. They cost no query, and tell what the screen will cost on this device."""
    shots = int(np.clip(screen_shots / 30, sizing.LEAST_CALIBRATION, 100_000))
    blocks = calibrations([data_block(known.question, 1, copies) for copies in (2, 1)], shots)
    return Round(twirled(blocks, known.rng), "two-copy", "calibrate", share=0.0)


def second_look(known: Knowledge) -> Round | None:
    """The last round's calibrations again, with enough shots to find a faint signal."""
    last = known.record.rounds[-1]
    plain = [block for block in last.blocks if block.source == "product"]
    local = plain and last.method != "prepare-measure"
    if not local or min(block.shots.sum() for block in plain) >= _SECOND_LOOK:
        return None
    copies = sorted({block.copies for block in plain})
    blocks = calibrations([data_block(known.question, 1, own) for own in copies], _SECOND_LOOK)
    return Round(twirled(blocks, known.rng), last.method, "calibrate", share=0.0)


def scout(known: Knowledge, screen_shots: float) -> Draft:
    """A sliver of the screen, which tells whether most Paulis are small enough for it to pay."""
    blocks = [data_block(known.question, math.ceil(screen_shots * _SCOUT_PART), copies=2)]
    return Draft(blocks, "scout", _SCOUT_SHARE)


def part_large(known: Knowledge) -> float:
    """A zero square reads positive half of the time, and a large one always."""
    return max(float(np.nan_to_num(np.sign(known.values.square)).mean()), 0.0)


def screen(known: Knowledge) -> Draft:
    question, noise = known.question, known.local_noise(2)
    if question.epsilon is None:
        if known.queries_left < 3:
            raise InputError("the two-copy method needs at least 3 queries")
        shots = max(int(sizing.BUDGET_FOR_SCREEN * known.queries_left / 2), 1)
        ideal = float(shots)
    else:
        ideal = Costs(question).screen_shots()
        shots = int(ideal)
        if np.median(noise.factor) == 0:
            raise known.signal_lost(int(noise.factor.argmin()), 2 * ideal, copies=2)
        if question.calibrate:
            noisy = Costs(question, known.noise().factor, noise.factor)
            shots = int(noisy.screen_shots())
    alpha = known.delta * sizing.SCREEN_SHARE / len(question.paulis)
    spread = np.median(noise.spread, keepdims=True)

    def inflation(calibration: float) -> float:
        doubt = sizing.calibration_doubt(spread, calibration, alpha, question.choi)[0]
        return float(1 / max(1 - doubt, 1e-3) ** 2)

    calibration = sizing.cheapest_calibration(lambda size: shots * inflation(size) + 3 * size)
    if question.calibrate and question.epsilon is not None:
        shots = int(shots * inflation(calibration))
    check_cost(2.0 * shots, known, shots / ideal)
    blocks = [data_block(question, shots, copies=2)]
    return Draft(blocks, "screen", sizing.SCREEN_SHARE, calibration, noise_cost=shots / ideal)
