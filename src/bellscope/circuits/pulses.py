"""One-qubit layers that play the same two pulses on every wire, whatever they do.

A Pauli and then a change of basis are rz·h·rz·h, up to a last Z rotation that no readout sees. Only
the angles differ between data and calibration, and devices turn about Z without a pulse. The twirl
adds π to each angle on its own, so that it also cancels the errors of the pulses themselves.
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

    A layer that `prepares` is the inverse, h·rz·h·rz: the turn from Z, and then the Pauli.
    """
    turns = _table()[paulis, bases]
    return np.asarray(-turns[..., ::-1] % 4 if prepares else turns, np.uint8)


def pulse_gates(turns: Bytes, prepares: bool) -> list[list[Gate]]:
    """A layer's two halves, from a row of `quarter_turns` for each wire."""
    halves = []
    for angles in (turns.T * QUARTER_TURN).tolist():
        rotations = [Gate("rz", (wire,), (angle,)) for wire, angle in enumerate(angles)]
        pulses = [Gate("h", gate.qubits) for gate in rotations]
        halves.append(pulses + rotations if prepares else rotations + pulses)
    return halves


@cache
def _table() -> Bytes:
    table = np.zeros((4, 4, 2), np.uint8)
    for pauli, basis in itertools.product(range(4), repeat=2):
        wanted = product(pauli_gates([pauli]) + basis_change([basis]), 1)
        for last, *turns in itertools.product(range(4), repeat=3):
            early, late = pulse_gates(np.array([turns], np.uint8), prepares=False)
            unseen = Gate("rz", (0,), (last * QUARTER_TURN,))
            if equal_up_to_phase(product([*early, *late, unseen], 1), wanted):
                table[pauli, basis] = turns
                break
    return table
