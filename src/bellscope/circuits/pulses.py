"""One-qubit layers that play the same two pulses on every wire, whatever they do.

A Pauli and then a change of basis are rz·h·rz·h, up to a last Z rotation that no readout sees. Only
the angles differ between data and calibration, and devices rotate about Z without a pulse. The
twirl adds π to each angle separately, so that it also cancels the errors of the pulses themselves.
"""

import itertools
from functools import cache

import numpy as np

from bellscope.arrays import Bytes
from bellscope.circuits.gates import Gate, basis_change, pauli_gates
from bellscope.circuits.library import equal_up_to_phase, product

QUARTER_TURN = np.pi / 2


def quarter_turns(paulis: Bytes, bases: Bytes, prepares: bool) -> Bytes:
    """The two angles for each Pauli and basis, in the order in which they are played.

    A layer that `prepares` is the inverse, h·rz·h·rz: the rotation from Z, and then the Pauli.
    """
    quarters = _table()[paulis, bases]
    return np.asarray(-quarters[..., ::-1] % 4 if prepares else quarters, np.uint8)


def pulse_gates(quarters: Bytes, prepares: bool) -> list[list[Gate]]:
    """A layer's two halves, from a row of `quarter_turns` for each wire."""
    pulses = _gates(len(quarters))[0]
    return [[*pulses, *z] if prepares else [*z, *pulses] for z in map(z_rotations, quarters.T)]


def z_rotations(quarters: Bytes) -> list[Gate]:
    """Rotate each wire about Z by its number of quarter turns."""
    rotations = _gates(len(quarters))[1]
    return [rotations[wire][count] for wire, count in enumerate(quarters.tolist())]


@cache
def _gates(wires: int) -> tuple[list[Gate], list[list[Gate]]]:
    """Each wire's pulse and its four rotations, which all circuits share."""
    rotations = [[Gate("rz", (k,), (j * QUARTER_TURN,)) for j in range(4)] for k in range(wires)]
    return [Gate("h", (k,)) for k in range(wires)], rotations


@cache
def _table() -> Bytes:
    table = np.zeros((4, 4, 2), np.uint8)
    for pauli, basis in itertools.product(range(4), repeat=2):
        wanted = product(pauli_gates([pauli]) + basis_change([basis]), 1)
        for last, *quarters in itertools.product(range(4), repeat=3):
            early, late = pulse_gates(np.array([quarters], np.uint8), prepares=False)
            unseen = Gate("rz", (0,), (last * QUARTER_TURN,))
            if equal_up_to_phase(product([*early, *late, unseen], 1), wanted):
                table[pauli, basis] = quarters
                break
    return table
