"""The errors of preparation and readout, which are fitted together with the dynamics."""

from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Floats, Ints

PER_QUBIT = 4
SCALE, OFFSET, PREPARATION, TOGETHER = range(PER_QUBIT)
PRIOR_WIDTHS = np.array([0.2, 0.15, 0.04, 0.02])
"""Chosen by hand, above what labs have: a readout error of 10%, and one of preparation of 2%."""


@dataclass(frozen=True, eq=False)
class Spam:
    """All `parameters` are 0 on a perfect chip. There is one of each kind for each qubit.

    The last qubit has no next one to fail together with. Its place holds the `scrambling` rate.
    """

    parameters: Floats

    @property
    def qubits(self) -> int:
        return len(self.parameters) // PER_QUBIT

    def columns(self, kind: int) -> Ints:
        return kind * self.qubits + np.arange(self.qubits - (kind == TOGETHER))

    @property
    def scale(self) -> Floats:
        """The readout turns a mean of ±1 into `scale` times it, plus `offset`."""
        return np.exp(self.parameters[self.columns(SCALE)])

    @property
    def offset(self) -> Floats:
        return self.parameters[self.columns(OFFSET)]

    @property
    def lengths(self) -> Floats:
        """Of the inputs' Bloch vectors."""
        return np.exp(self.parameters[self.columns(PREPARATION)])

    @property
    def together(self) -> Floats:
        """The part by which the parity of two neighbouring bits exceeds what their scales leave."""
        return self.parameters[self.columns(TOGETHER)]

    @property
    def scrambling(self) -> float:
        """The rate at which the whole register becomes maximally mixed."""
        return float(self.parameters[-1])
