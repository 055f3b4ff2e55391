"""How many settings fit in a lab's limits, for plans that can choose their number."""

import math

import numpy as np

from bellscope.planning.calibrations import calibrations, uniform_bases, waits
from bellscope.planning.twirl_sizes import ONE_WIRE_PATTERNS
from bellscope.runs.blocks import Block
from bellscope.runs.setup import Setup


def circuits_of_a_setting(setup: Setup) -> int:
    """The fewest, for a setting in local bases."""
    return ONE_WIRE_PATTERNS if setup.calibrate else 1


def local_settings_for_a_clifford(setup: Setup) -> int:
    """With its larger twirl and its mirror, it takes as many circuits as so many of them."""
    return 16 if setup.calibrate else 1


def calibration_settings(setup: Setup, copies: int = 1) -> int:
    """Those of a round in local bases, or of Bell shots."""
    if not setup.calibrate:
        return 0
    memory = copies == 2 and not setup.equal_copies
    bases, one = uniform_bases(setup.width)[2:], np.array([1])
    data = Block(bases, one, copies, choi=setup.choi, memory=memory)
    return sum(map(len, [*calibrations([data], setup, 1), *waits(data, {None: 1}, 1)]))


def room_for_settings(setup: Setup, circuits: float, queries: float) -> float:
    """In a round of at most so many circuits and queries; infinite where the lab sets no limit."""
    each, room = circuits_of_a_setting(setup), math.inf
    if math.isfinite(circuits):
        room = circuits // each - calibration_settings(setup)
    if setup.min_shots > 1 and math.isfinite(queries):
        room = min(room, queries // (each * setup.min_shots) - 3 * (setup.choi and setup.calibrate))
    return max(room, 0)


def fits_limits(setup: Setup, settings: float) -> bool:
    """Whether a whole run has room for so many settings."""
    circuits, queries = setup.max_circuits or math.inf, setup.budget or math.inf
    return settings <= room_for_settings(setup, circuits, queries)


def fits_circuits(setup: Setup, circuits: float) -> bool:
    """Whether a whole run has room for so many circuits, each with its least shots."""
    shots = circuits * setup.min_shots if setup.min_shots > 1 else 0
    budget = setup.shots or setup.queries or math.inf
    return circuits <= (setup.max_circuits or math.inf) and shots <= budget


def usual_circuits(setup: Setup, settings: float) -> float:
    """Roughly those of a whole run with so many settings, for a forecast that is not rehearsed."""
    rounds = 1 if setup.epsilon is None or setup.traits.timed else 2
    twirl = max(2 * settings, min(32 * settings, 512)) if setup.calibrate else settings
    usual = rounds * (twirl + 32 * calibration_settings(setup))
    is_in_reach = fits_limits(setup, settings)
    return min(usual, setup.max_circuits or usual) if is_in_reach else usual
