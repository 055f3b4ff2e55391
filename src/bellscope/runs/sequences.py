"""A block's circuits as one sequence of steps, which files, devices and simulators all follow.

Register c is wires c·width to (c + 1)·width - 1.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Bytes
from bellscope.circuits.gates import (
    SLOT,
    Circuit,
    Gate,
    basis_change,
    bell_measurement,
    inverse,
    pauli_gates,
)
from bellscope.circuits.pulses import pulse_gates, quarter_turns
from bellscope.paulis.lists import PauliList, X, Z
from bellscope.runs.blocks import Block


class Layer(NamedTuple):
    """One-qubit gates on the first wires, with a row of codes for each circuit.

    Each wire gets its Pauli and then the turn from its basis to Z; or if the layer `prepares`, the
    turn from Z and then the Pauli. Either way the Pauli faces the subject, and so twirls the errors
    of the layer's own pulses.
    """

    paulis: Bytes
    bases: Bytes
    prepares: bool = False

    def quarter_turns(self, rows: int | slice | np.ndarray = slice(None)) -> Bytes:
        return quarter_turns(self.paulis[rows], self.bases[rows], self.prepares)


class Phases(NamedTuple):
    """A Z, which takes no pulse, on each wire whose bit is set."""

    bits: Bytes


class Fixed(NamedTuple):
    """Gates that all circuits of the block share."""

    gates: tuple[Gate, ...]
    undone: bool = False
    """Whether it is their inverse that is applied."""

    @property
    def played(self) -> list[Gate]:
        return inverse(self.gates) if self.undone else list(self.gates)


class Slots(NamedTuple):
    """The calls of the subject at one moment; none in most calibrations."""

    gates: tuple[Gate, ...]


Step = Layer | Phases | Fixed | Slots


def circuit_of(block: Block, row: int) -> Circuit:
    """One circuit of a block, with its slots empty.

    Barriers keep a compiler from cancelling a calibration against itself, or merging its pulses.
    """
    fence, pulsed = Gate("barrier", tuple(range(block.wires))), block.frames is not None
    gates: list[Gate] = []
    for step in steps(block.take(np.array([row]))):
        for part in _spelled(step, pulsed):
            gates += [*part, fence] if part or pulsed else []
    return Circuit(block.wires, tuple(gates[:-1]))


def steps(block: Block) -> list[Step]:
    return list(_Sequence(block).steps())


def flipping(bases: Bytes) -> Bytes:
    """A Pauli that inverts the outcome of each basis."""
    return np.where(bases == Z, X, Z).astype(np.uint8)


def memory_swap(width: int) -> tuple[Gate, ...]:
    """Three CNOTs, since two would let the second register's |0> spoil the stored copy."""
    forth = tuple(Gate("cx", (k, width + k)) for k in range(width))
    return (*forth, *(Gate("cx", gate.qubits[::-1]) for gate in forth), *forth)


class _Sequence:
    def __init__(self, block: Block) -> None:
        self._block, self._twirled = block, block.frames is not None
        self._nothing = np.zeros((len(block), block.wires), np.uint8)
        self._unturned = self._nothing + np.uint8(Z)
        self._held = self._nothing.copy()
        """The Pauli that each wire holds while it waits, and that its next layer takes off."""

    def steps(self) -> Iterator[Step]:
        block = self._block
        if block.source in ("transfer", "echo"):
            for number in range(1 + (block.source == "echo")):
                yield Phases(self._given(block.inner_frames) >> np.uint8(number) & np.uint8(1))
                yield Fixed(block.gates)
        elif block.source in ("wait", "rest"):
            self._held = self._given(block.wait_frames)
            yield Layer(self._held, block.bases, prepares=True)
            yield self._slots(block.subject_wires)
        elif block.memory:
            yield from self._through_memory()
        else:
            yield from self._copies(range(block.copies))
        yield from self._measurement()

    def _copies(self, numbers: range) -> Iterator[Step]:
        """Make these copies side by side, from the first register on."""
        block, half = self._block, self._block.width // 2
        if block.source == "mirror":
            yield Layer(self._nothing, block.bases, prepares=True)
            yield Fixed(block.gates, undone=True)
        elif block.inputs is not None and block.source != "product":
            bases = block.bases[:, :half]
            signs = block.inputs * flipping(bases)
            yield Layer(signs ^ self._given(block.pair_frames), bases, prepares=True)
        elif block.choi and block.inputs is None:
            firsts = range(0, len(numbers) * block.width, block.width)
            yield Fixed(tuple(g for k in firsts for g in inverse(bell_measurement(half, k))))
            if block.pair_frames is not None:
                by_copy = block.pair_frames.reshape(len(block), block.copies, half)[:, numbers]
                paulis = np.tile(by_copy, 2).reshape(len(block), -1)
                wires = np.s_[:, : paulis.shape[1]]
                self._held[wires] = self._given(block.wait_frames)[wires]
                yield Layer(paulis ^ self._held[wires], self._unturned[wires], prepares=True)
        yield self._slots([block.subject_wires[number] for number in numbers])

    def _through_memory(self) -> Iterator[Step]:
        block, width = self._block, self._block.wires // 2
        inner, first = self._given(block.inner_frames), np.s_[:, :width]
        # Eigenstates are made by the twirl's own layers, so that they take no further pulse.
        prepares, bases = block.source == "product", self._unturned.copy()
        if prepares:
            bases[first] = block.bases
        yield from self._copies(range(1))
        if self._twirled or prepares:
            yield Layer(inner ^ self._held, bases, prepares)
        yield Fixed(memory_swap(width))
        swapped, self._held = np.roll(inner, width, axis=1), self._given(block.wait_frames).copy()
        self._held[first] = 0
        if prepares:
            swapped[first] = PauliList(swapped[first]).x * flipping(block.bases)
        if self._twirled or prepares:
            yield Layer(swapped ^ self._held, bases, prepares=True)
        yield from self._copies(range(block.copies - 1, block.copies))

    def _measurement(self) -> Iterator[Step]:
        block = self._block
        paulis, bases = self._given(block.frames) ^ self._held, block.bases[:, -block.wires :]
        if not block.entangler:
            yield Layer(paulis, bases)
            return
        if block.source == "product" and block.copies == 2 and not block.memory:
            yield Layer(paulis, np.tile(block.bases, 2), prepares=True)
        elif self._twirled:
            yield Layer(paulis, self._unturned)
        yield Fixed(block.entangler)
        if block.copies == 1:
            yield Layer(self._nothing, bases)

    def _slots(self, places: list[tuple[int, ...]]) -> Slots:
        block = self._block
        params = () if block.time is None else (block.time,)
        return Slots(tuple(Gate(SLOT, wires, params) for wires in places if block.queries_per_shot))

    def _given(self, frames: Bytes | None) -> Bytes:
        return self._nothing if frames is None else frames


def _spelled(step: Step, pulsed: bool) -> list[list[Gate]]:
    """The gates of a step's first row, in parts that must stay apart."""
    if isinstance(step, Fixed):
        return [step.played]
    if isinstance(step, Slots):
        return [list(step.gates)]
    if isinstance(step, Phases):
        angles = (step.bits[0] * np.pi).tolist()
        return [[Gate("rz", (wire,), (angle,)) for wire, angle in enumerate(angles)]]
    if pulsed:
        return pulse_gates(step.quarter_turns(0), step.prepares)
    gates = pauli_gates(step.paulis[0].tolist()) + basis_change(step.bases[0].tolist())
    return [inverse(gates) if step.prepares else gates]
