"""Rounds of calibrations alone. For few queries or none, they tell what the next round costs."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bellscope.paulis.lists import Z
from bellscope.planning.calibrations import waits
from bellscope.planning.knowledge import RunState
from bellscope.planning.limits import fitted
from bellscope.planning.method import Method
from bellscope.planning.sizing import LEAST_CALIBRATION
from bellscope.runs.blocks import Block
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup

_SECOND_LOOK = 32 * LEAST_CALIBRATION
"""Enough shots to tell a factor of 0.02 from zero at five standard errors."""
_PART_OF_A_RUN = 0.025
"""Chosen by hand: the shots of each setting of a probe that is the only look at the noise."""


def data_block(setup: Setup, shots: int, copies: int) -> Block:
    """One copy read in Z, or two in the Bell basis."""
    bases = np.full((1, setup.width), Z, np.uint8)
    memory = copies == 2 and not setup.equal_copies
    return Block(bases, np.array([shots]), copies, choi=setup.choi, memory=memory)


def probe(
    state: RunState[Any], method: Method[Any], shots: int, copies: Iterable[int] = (2, 1)
) -> Round:
    data = [data_block(state.task, 1, number) for number in copies]
    return _round(method.calibrations(data, state.task, shots), state, method)


def in_place_of_pilot(state: RunState[Any], method: Method[Any], queries: float) -> Round:
    """The noise of one copy, for a run of so many queries whose circuits reach for one round."""
    data = method.shape(data_block(state.task, 1, copies=1))
    shots = int(np.clip(_PART_OF_A_RUN * queries, LEAST_CALIBRATION, _SECOND_LOOK))
    waiting = waits(data, {None: shots // 4}, shots)
    return _round([*method.calibrations([data], state.task, shots), *waiting], state, method)


def _round(blocks: list[Block], state: RunState[Any], method: Method[Any]) -> Round:
    return Round(fitted(blocks, state, "calibrate"), method.name, "calibrate", share=0.0)


def second_look(state: RunState[Any], method: Method[Any]) -> Round | None:
    """The last round's calibrations again, with enough shots to find a faint signal."""
    last = state.record.rounds[-1].blocks
    plain = [block for block in last if block.source == "product" and block.inputs is None]
    if not plain or min(block.shots.sum() for block in plain) >= _SECOND_LOOK:
        return None
    copies = {block.copies for block in plain if block.width == state.task.width}
    return probe(state, method, _SECOND_LOOK, sorted(copies))
