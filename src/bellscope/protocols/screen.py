"""The two-copy screen: Bell shots that show most Paulis to be small (HKP, Appendix E.2)."""

import math
from collections.abc import Iterable

import numpy as np

from bellscope.errors import InputError
from bellscope.paulis.lists import Z
from bellscope.planning import sizing
from bellscope.planning.calibrations import calibrations
from bellscope.planning.drafts import Draft, calibration_cost, check_cost
from bellscope.planning.knowledge import Knowledge
from bellscope.planning.twirl import twirled
from bellscope.protocols.forecast import Costs
from bellscope.runs.blocks import Block
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup

_SCOUT_PART = 0.04
_SCOUT_SHARE = 0.01
_MOST_DOUBT = 0.3
_SECOND_LOOK = 32 * sizing.LEAST_CALIBRATION


def data_block(question: Setup, shots: int, copies: int) -> Block:
    bases = np.full((1, question.width), Z, np.uint8)
    memory = copies == 2 and not question.equal_copies
    return Block(bases, np.array([shots]), copies, choi=question.choi, memory=memory)


def probe(known: Knowledge, shots: int) -> Round:
    """Calibrations alone. They cost no query, and tell what the screen will cost on this device."""
    return _calibrations_alone(known, "two-copy", (2, 1), shots)


def probe_shots(screen_shots: float) -> int:
    return int(np.clip(screen_shots / 60, sizing.LEAST_CALIBRATION, 50_000))


def _calibrations_alone(known: Knowledge, method: str, copies: Iterable[int], shots: int) -> Round:
    data = [data_block(known.question, 1, own) for own in copies]
    blocks = calibrations(data, known.question, method, shots)
    return Round(twirled(blocks, known.rng), method, "calibrate", share=0.0)


def second_look(known: Knowledge) -> Round | None:
    """The last round's calibrations again, with enough shots to find a faint signal."""
    last = known.record.rounds[-1]
    plain = [block for block in last.blocks if block.source == "product"]
    local = plain and last.method != "prepare-measure"
    if not local or min(block.shots.sum() for block in plain) >= _SECOND_LOOK:
        return None
    copies = {block.copies for block in plain if block.width == known.question.width}
    return _calibrations_alone(known, last.method, sorted(copies), _SECOND_LOOK)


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

    unit = calibration_cost([data_block(question, 1, copies=2)], question, "two-copy")

    def inflation(calibration: float) -> float:
        # The factor's error scales a bound that is near epsilon², and so adds in quadrature.
        uncertainty = sizing.calibration_uncertainty(spread, calibration, alpha, choi=True)[0]
        return (
            float(1 / max(1 - uncertainty**2, 1e-6) ** 2) if uncertainty < _MOST_DOUBT else np.inf
        )

    queries = 2 * sizing.QUERY_IN_SHOTS * shots
    calibration = sizing.cheapest_calibration(lambda size: queries * inflation(size) + unit * size)
    if question.calibrate and question.epsilon is not None:
        shots = int(shots * min(inflation(calibration), 2))
    check_cost(2.0 * shots, known, shots / ideal)
    blocks, calibration = (
        [data_block(question, shots, copies=2)],
        max(calibration, probe_shots(4 * shots)),
    )
    return Draft(blocks, "screen", sizing.SCREEN_SHARE, calibration, noise_cost=shots / ideal)
