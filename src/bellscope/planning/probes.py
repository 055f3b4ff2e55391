"""Rounds of calibrations alone. They cost no query, and tell what the next round will cost."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bellscope.paulis.lists import Z
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Method
from bellscope.planning.sizing import LEAST_CALIBRATION
from bellscope.planning.twirl import twirled
from bellscope.runs.blocks import Block
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup

_SECOND_LOOK = 32 * LEAST_CALIBRATION
"""Enough shots to tell a factor of 0.02 from zero at five standard errors."""


def data_block(setup: Setup, shots: int, copies: int) -> Block:
    """One copy read in Z, or two in the Bell basis."""
    bases = np.full((1, setup.width), Z, np.uint8)
    memory = copies == 2 and not setup.equal_copies
    return Block(bases, np.array([shots]), copies, choi=setup.choi, memory=memory)


def probe(
    state: RunState[Any], method: Method[Any], shots: int, copies: Iterable[int] = (2, 1)
) -> Round:
    data = [data_block(state.task, 1, number) for number in copies]
    blocks = method.calibrations(data, state.task, shots)
    return Round(twirled(blocks, state.rng), method.name, "calibrate", share=0.0)


def second_look(state: RunState[Any], method: Method[Any]) -> Round | None:
    """The last round's calibrations again, with enough shots to find a faint signal."""
    last = state.record.rounds[-1].blocks
    plain = [block for block in last if block.source == "product" and block.inputs is None]
    if not plain or min(block.shots.sum() for block in plain) >= _SECOND_LOOK:
        return None
    copies = {block.copies for block in plain if block.width == state.task.width}
    return probe(state, method, _SECOND_LOOK, sorted(copies))
